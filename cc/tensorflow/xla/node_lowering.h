// Lowers one node of a pool or resize: works out the result's shape and bound, and picks an
// emitter.
#pragma once

#include <string>
#include <vector>

#include "cc/tensorflow/bridge.h"
#include "cc/tensorflow/xla/emitters.h"
#include "cc/tensorflow/xla/lowering.h"

namespace tf_dynpool {

// The node's operands are the first inputs of `context`, and its `xla_constants` the next.
class NodeLowering {
 public:
  NodeLowering(tensorflow::XlaOpKernelContext* context, const Node& node, const std::string& device)
      : context_(context), node_(node), device_(device), operands_(node.OperandCount()) {}

  // Takes each operand as XLA has it, with any dynamic axes of XLA's own.
  absl::Status ReadOperands();

  // Says that only the first `size` slices of an operand's buffer count, along `axis`.
  absl::Status SetSize(int input, int axis, xla::XlaOp size);

  // Gives the result as XLA would have it, with a dynamic axis for each size that it cannot fold.
  absl::StatusOr<Padded> ToTensor(bool is_validity_read) const;

  // Gives the result in a static buffer. `shape` has kUnknown on each bounded axis.
  absl::StatusOr<Padded> ToBuffer(const Shape& shape, const Shape& capacity) const;

 private:
  absl::Status Describe(int input, Operand* operand) const;
  absl::Status CapacityAtConstants(Call call, const Shape& shape, Shape* capacity) const;
  absl::StatusOr<Padded> Emit(const Shape& shape, const Shape& capacity,
                              bool is_validity_read) const;

  tensorflow::XlaOpKernelContext* const context_;
  const Node& node_;
  const Operation& operation_ = node_.operation;
  const std::string& device_;
  std::vector<Operand> operands_;
  std::vector<Padded> padded_;
};

}  // namespace tf_dynpool
