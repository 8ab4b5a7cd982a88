// Where pooling windows lie: validation, padding and output sizes.
#pragma once

#include <array>
#include <cstdint>

#include "cc/core/operand.h"
#include "cc/core/range.h"

namespace tf_dynpool {

inline constexpr int kPoolRank = 4;

// The real inputs of one window: `count` of them from `first`, a dilation apart.
struct WindowTaps {
  int64_t first;
  int64_t count;
};

// The windows along one axis. The methods need every field known and valid.
struct PoolAxis {
  int64_t input = kUnknown;
  int64_t output = kUnknown;
  int64_t ksize = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  // The distance that a window covers, gaps included.
  int64_t Span() const { return (ksize - 1) * dilation + 1; }
  bool IsIdentity() const { return ksize == 1 && stride == 1; }

  WindowTaps TapsOf(int64_t output_position) const;
  // The inputs that the windows of `outputs` span.
  Range InputsOf(Range outputs) const;
  // The outputs whose windows span any of `inputs`.
  Range OutputsOver(Range inputs) const;
};

// One entry per axis of the input, batch and channels included.
using PoolGeometry = std::array<PoolAxis, kPoolRank>;

// Validates `arguments` (ksize, strides, dilations, explicit_paddings) against
// the input's shape, and works out all that their known parts decide.
Status ResolvePool(const Options& options, const Shape& input, Operands arguments,
                   PoolGeometry* geometry);

Shape OutputShape(const PoolGeometry& geometry);

}  // namespace tf_dynpool
