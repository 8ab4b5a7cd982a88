#include "cc/core/operations.h"

namespace tf_dynpool {
namespace {

Status CheckSizeBound(const Options& options, const Shape& shape) {
  const Shape& bound = options.size_bound;
  if (bound.rank() == 0) return {};
  if (bound.rank() != 2 || std::min(bound[0], bound[1]) < 1 ||
      std::max(bound[0], bound[1]) > kMaxExtent) {
    return InvalidArgument(
        "size_bound must be empty, or a height and a width from 1 to "
        "2^31 - 1, but is ",
        bound, ".");
  }
  if (shape.rank() == kUnknown) return {};
  const int height = options.HeightAxis(shape.rank());
  if (shape[height] > bound[0] || shape[height + 1] > bound[1]) {
    return InvalidArgument("The output's shape ", shape, " exceeds size_bound ", bound,
                           ". Raise size_bound.");
  }
  return {};
}

}  // namespace

const Operation* FindOperation(std::string_view name) {
  for (const Operation* operation :
       {&kMaxPool, &kMaxPoolGrad, &kMaxPoolGradGrad, &kPoolOutputShape, &kResizeBilinear,
        &kResizeBilinearGrad, &kResizeBilinearGradGrad}) {
    if (operation->name == name) return operation;
  }
  return nullptr;
}

Status ResultShape(const Operation& operation, const Options& options, Operands operands,
                   Shape* shape) {
  for (int i = 0; i < operands.count; ++i) {
    if (operands[i].shape.rank() > kMaxRank) {
      return InvalidArgument("Input ", i, " has rank ", operands[i].shape.rank(),
                             ", more than the limit of ", kMaxRank,
                             ". Merge its batch axes with tf.reshape.");
    }
    DYNPOOL_RETURN_IF_ERROR(CheckIndexable("An input", operands[i].shape));
  }
  DYNPOOL_RETURN_IF_ERROR(operation.result_shape(options, operands, shape));
  DYNPOOL_RETURN_IF_ERROR(CheckIndexable("The output", *shape));
  return CheckSizeBound(options, *shape);
}

Status ResultCapacity(const Operation& operation, const Options& options, Operands operands,
                      const Shape& shape, Shape* capacity) {
  *capacity = shape;
  if (shape.IsFullyKnown()) return {};
  Shape largest;
  if (operation.shaped_like != kNoOperand) {
    largest = operands[operation.shaped_like].capacity;
  } else {
    DYNPOOL_RETURN_IF_ERROR(operation.result_capacity(options, operands, &largest));
    for (int i = 0; i < options.size_bound.rank(); ++i) {
      int64_t& extent = largest[options.HeightAxis(shape.rank()) + i];
      extent = extent == kUnknown ? options.size_bound[i] : std::min(extent, options.size_bound[i]);
    }
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kUnknown) (*capacity)[axis] = largest[axis];
  }
  return CheckIndexable("The output's bound", *capacity);
}

Status Run(const Operation& operation, const Options& options, Operands operands,
           const Operand& result, Host& host) {
  return result.shape.IsEmpty() ? Status() : operation.run(options, operands, result, host);
}

Status CheckShape(const char* name, const Operand& operand, const char* source,
                  const Shape& expected) {
  if (operand.shape.IsCompatibleWith(expected)) return {};
  return InvalidArgument(name, " must have the shape of ", source, ", ", expected,
                         ", but has shape ", operand.shape, ".");
}

}  // namespace tf_dynpool
