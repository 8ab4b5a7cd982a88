// The two ways to lower a call: to our kernels, or to plain HLO.
#pragma once

#include <vector>

#include "cc/core/call/operations.h"
#include "xla/hlo/builder/xla_builder.h"

namespace tf_dynpool {

// A tensor as a buffer of static shape, and its true extents as s64 scalars.
struct Padded {
  xla::XlaOp buffer;
  std::vector<xla::XlaOp> extents;
  // Of a result: a predicate that is false if the geometry has proved invalid in the run.
  xla::XlaOp is_valid = {};
};

struct LoweredCall {
  const Padded& Of(const Operand& operand) const {
    return operands[&operand - call.operands.first];
  }

  // What is known of the operands while compiling.
  Call call;
  std::vector<Padded> operands;
  // The result, with kUnknown on each bounded axis, and its buffer.
  Shape shape;
  xla::Shape buffer;
  // Whether the program reads `is_valid` of the result, which keeps the call from being dropped.
  bool is_validity_read = false;
};

// With `gpu_scratch`, a number of bytes, in its form for a GPU.
Padded EmitCustomCall(const LoweredCall& lowered, std::optional<int64_t> gpu_scratch = {});

// Null in a build without CUDA.
[[gnu::weak]] absl::StatusOr<Padded> EmitCudaCall(const LoweredCall& lowered);

// Whether compiled code can raise on a GPU. A build without CUDA has no handler for that.
inline bool CanRaiseOnGpu() { return EmitCudaCall != nullptr; }

// It cannot raise. Geometry that proves invalid in the run gives NaN, or zero in an integer type.
absl::StatusOr<Padded> EmitPortable(const LoweredCall& lowered);

}  // namespace tf_dynpool
