// The pooling ops. Their geometry is ksize, strides, dilations, explicit_paddings.
#include "cc/core/max_pool.h"
#include "cc/core/operations.h"

namespace tf_dynpool {
namespace {

constexpr int kGeometryOperands = 4;

Operands GeometryOf(Operands operands) { return operands.Skip(operands.count - kGeometryOperands); }

Status PooledShape(const Options& options, const Shape& input, Operands operands, Shape* shape) {
  PoolGeometry geometry;
  DYNPOOL_RETURN_IF_ERROR(ResolvePool(options, input, GeometryOf(operands), &geometry));
  *shape = OutputShape(geometry);
  return {};
}

Status ForwardShape(const Options& options, Operands operands, Shape* shape) {
  return PooledShape(options, operands[0].shape, operands, shape);
}

Status ForwardCapacity(const Options& options, Operands operands, Shape* capacity) {
  return PooledShape(options, operands[0].capacity, operands, capacity);
}

Status ShapeOf(const Operand& operand, Shape* shape) {
  *shape = operand.shape.rank() == kUnknown ? Shape::OfRank(kPoolRank) : operand.shape;
  return {};
}

Status GradShape(const Options& options, Operands operands, Shape* shape) {
  DYNPOOL_RETURN_IF_ERROR(ForwardShape(options, operands, shape));
  DYNPOOL_RETURN_IF_ERROR(CheckShape("grad", operands[1], "the pooled output", *shape));
  return ShapeOf(operands[0], shape);
}

Status GradGradShape(const Options& options, Operands operands, Shape* shape) {
  DYNPOOL_RETURN_IF_ERROR(CheckShape("grad", operands[1], "input", operands[0].shape));
  DYNPOOL_RETURN_IF_ERROR(ForwardShape(options, operands, shape));
  DYNPOOL_RETURN_IF_ERROR(CheckShape("like", operands[2], "the pooled output", *shape));
  return ShapeOf(operands[2], shape);
}

// Calls `engine(rows, cols, view)`, where `view` turns an operand into the
// images whose rows and columns are the pooled axes.
template <typename Engine>
Status WithPooledAxes(const Options& options, Operands operands, const Operand& result,
                      Engine engine) {
  PoolGeometry geometry;
  DYNPOOL_RETURN_IF_ERROR(ResolvePool(options, operands[0].shape, GeometryOf(operands), &geometry));
  int row_axis = options.HeightAxis(kPoolRank);
  // Channels are pooled as if they were space, along with the axis beside them.
  if (!geometry[options.channels_first ? 1 : 3].IsIdentity()) row_axis = 3 - row_axis;
  for (int i = 0; i < operands.count - kGeometryOperands; ++i) {
    DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(operands[i], result, row_axis));
  }
  return engine(geometry[row_axis], geometry[row_axis + 1],
                [=](const Operand& operand) { return Images::Of(operand, row_axis); });
}

Status RunForward(const Options& options, Operands operands, const Operand& result, Host& host) {
  return WithPooledAxes(options, operands, result, [&](auto& rows, auto& cols, auto view) {
    return WindowMax(rows, cols, view(operands[0]), view(result), host);
  });
}

template <auto kEngine>
Status RunWithValues(const Options& options, Operands operands, const Operand& result, Host& host) {
  return WithPooledAxes(options, operands, result, [&](auto& rows, auto& cols, auto view) {
    return kEngine(rows, cols, view(operands[0]), view(operands[1]), view(result), host);
  });
}

Status ShapeOfShape(const Options& options, Operands operands, Shape* shape) {
  *shape = Shape::OfRank(1);
  (*shape)[0] = kPoolRank;
  Shape values;
  return PoolOutputShapeValues(options, operands, &values);
}

Status RunOutputShape(const Options& options, Operands operands, const Operand& result, Host&) {
  Shape values;
  DYNPOOL_RETURN_IF_ERROR(PoolOutputShapeValues(options, operands, &values));
  if (result.dtype == DType::kInt32) {
    std::copy(values.begin(), values.end(), static_cast<int32_t*>(result.data));
  } else {
    std::copy(values.begin(), values.end(), static_cast<int64_t*>(result.data));
  }
  return {};
}

}  // namespace

Status PoolOutputShapeValues(const Options& options, Operands operands, Shape* values) {
  const Operand& input_shape = operands[0];
  const int64_t length = input_shape.Length();
  bool is_shape = input_shape.shape.rank() <= 1 && (length == kUnknown || length == kPoolRank);
  Shape input = Shape::OfRank(kPoolRank);
  for (int axis = 0; axis < kPoolRank; ++axis) {
    is_shape &= input_shape.integers[axis].value_or(0) >= 0;
    input[axis] = input_shape.integers[axis].value_or(kUnknown);
  }
  if (!is_shape) {
    return InvalidArgument("input_shape must be 4 integers that are not negative, but is ",
                           input_shape, ".");
  }
  return PooledShape(options, input, operands, values);
}

const Operation kMaxPool = {"MaxPoolDynamic", 1,         kNoOperand, ForwardShape,
                            ForwardCapacity,  RunForward};
const Operation kMaxPoolGrad = {"MaxPoolDynamicGrad",           2, 0, GradShape, nullptr,
                                RunWithValues<ScatterToWinners>};
const Operation kMaxPoolGradGrad = {"MaxPoolDynamicGradGrad",        3, 2, GradGradShape, nullptr,
                                    RunWithValues<GatherFromWinners>};
const Operation kPoolOutputShape = {
    "PoolOutputShapeDynamic", 0, kNoOperand, ShapeOfShape, nullptr, RunOutputShape};

}  // namespace tf_dynpool
