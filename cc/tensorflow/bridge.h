// Translates between TensorFlow's types and the core's, for all three adapters.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cc/core/geometry/result_shape.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_dynpool {

absl::Status ToTensorFlow(const Status& status);

absl::Status ToDType(tensorflow::DataType type, DType* dtype);

// The first is for a tensor that may be in device memory.
Operand ToUnreadOperand(const tensorflow::Tensor& tensor, DType dtype);
Operand ToOperand(const tensorflow::Tensor& tensor, DType dtype);

// Refuses an output of more than `memory` bytes. TensorFlow's allocator would keep
// trying for ten seconds, or the system would overcommit.
absl::Status CheckFitsInMemory(const Shape& shape, DType type, int64_t memory);

// What a node's attributes say.
struct Attributes {
  Options options;
  // The inputs at the end that only XLA cares about.
  int xla_constants = 0;
};

// What a kernel or a lowering knows of its node. If that fails, so does `context`.
struct Node : Attributes {
  Node(tensorflow::OpKernelConstruction* context, const tensorflow::OpKernel& kernel);
  // For a node that another stands for. The caller fills in the types.
  Node(const Attributes& attributes, const Operation& row)
      : Attributes(attributes), operation(row) {}

  int OperandCount() const { return static_cast<int>(input_types.size()) - xla_constants; }
  Call CallOn(const Operand* operands) const {
    return {operation, options, {operands, OperandCount()}, result_type};
  }

  const Operation& operation;
  std::vector<DType> input_types;
  DType result_type = {};
};

// `context` is an InferenceContext or an OpKernelConstruction. The op's
// definition has vetted what is there, and an absent attribute is no error.
template <typename Context>
Attributes ReadAttributes(const Context& context) {
  const auto read = [&](const char* name, auto value) {
    context.GetAttr(name, &value).IgnoreError();
    return value;
  };
  Options options;
  options.channels_first = read("data_format", std::string()) == "NCHW";
  const std::string padding = read("padding", std::string());
  options.padding = padding == "SAME"       ? Padding::kSame
                    : padding == "EXPLICIT" ? Padding::kExplicit
                                            : Padding::kValid;
  options.spatial_rank = read("spatial_rank", options.spatial_rank);
  const auto read_choice = [&](const char* name, const auto& choices, auto& field) {
    const auto* found = std::find(choices, std::end(choices), read(name, std::string(choices[0])));
    if (found == std::end(choices)) return;
    field = static_cast<std::decay_t<decltype(field)>>(found - choices);
  };
  read_choice("method", kMethodNames, options.method);
  read_choice("fill_mode", kFillModeNames, options.fill_mode);
  for (int i = 0; i < kMaxSpatialRank; ++i) options.orders[i] = read(kOrderNames[i], int64_t{0});
  // An op without this attribute samples at pixel centres unless it aligns corners.
  options.half_pixel_centers = !read("align_corners", false);
  options.ForEachFlag([&](const char* name, bool& flag) { flag = read(name, flag); });
  options.size_bound = Shape::Of(read("size_bound", std::vector<int64_t>()));
  const auto constants = read("Tconstants", std::vector<tensorflow::DataType>());
  return {options, static_cast<int>(constants.size())};
}

}  // namespace tf_dynpool
