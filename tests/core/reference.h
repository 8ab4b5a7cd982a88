// Every op in its plainest form, written from the documentation. It shares no code with the core.
#pragma once

#include <optional>
#include <vector>

#include "cc/core/call/operations.h"
#include "tests/core/host_tensor.h"

namespace tf_dynpool::testing {

// No sum or product of two arguments overflows this.
using Wide = __int128;

struct ReferenceWindows {
  Wide ksize = 1, stride = 1, dilation = 1, before = 0, after = 0;
};

struct ReferenceGeometry {
  // The shapes of the forward pass.
  std::vector<int64_t> input, output;
  // For each axis of a Family::kPool.
  std::vector<ReferenceWindows> windows;
  // The first spatial axis, and the number of batch axes.
  int first, batch_rank;
};

// Nothing if the call, which is fully known, must be refused. Of all data it reads only valid_size,
// boxes and their indices.
std::optional<ReferenceGeometry> GeometryOf(const Call& call);

// One element of a result, before it is stored.
struct Expected {
  // A sum may be off by `error`. If that is infinite, any value will do but a finite float.
  bool Admits(Number actual, DType dtype) const;

  Number value = 0, error = 0;
};

// In row-major order. `values` are those of each operand.
std::vector<Expected> ResultOf(const Call& call, const ReferenceGeometry& geometry,
                               const std::vector<std::vector<Number>>& values);

// Those two for a Family::kWarp.
std::optional<ReferenceGeometry> WarpGeometryOf(const Call& call);
std::vector<Expected> WarpResultOf(const Call& call, const ReferenceGeometry& geometry,
                                   const std::vector<std::vector<Number>>& values);

// And for a Family::kUnpool. An index that is out of range gives no result.
std::optional<ReferenceGeometry> UnpoolGeometryOf(const Call& call);
std::optional<std::vector<Expected>> UnpoolResultOf(const Call& call,
                                                    const ReferenceGeometry& geometry,
                                                    const std::vector<std::vector<Number>>& values);

}  // namespace tf_dynpool::testing
