#include "cc/tensorflow/xla/node_lowering.h"

#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/value_inference.h"
#include "xla/shape_util.h"

namespace tf_dynpool {
namespace {

using tensorflow::XlaOpKernelContext;

absl::Span<const int64_t> AsSpan(const Shape& shape) {
  return absl::MakeConstSpan(shape.begin(), shape.end());
}

Padded Unbound(xla::XlaOp tensor, const Shape& shape) {
  Padded padded = {tensor, {}};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kUnknown) {
      padded.extents.push_back(xla::ConstantR0<int64_t>(tensor.builder(), shape[axis]));
      continue;
    }
    padded.extents.push_back(
        xla::ConvertElementType(xla::GetDimensionSize(tensor, axis), xla::S64));
    padded.buffer = xla::RemoveDynamicDimension(padded.buffer, axis);
  }
  return padded;
}

xla::XlaOp Bound(const Padded& padded, const Shape& shape) {
  xla::XlaOp tensor = padded.buffer;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kUnknown) continue;
    const xla::XlaOp extent = xla::ConvertElementType(padded.extents[axis], xla::S32);
    tensor = xla::SetDimensionSize(tensor, extent, axis);
  }
  return tensor;
}

// XLA fails on the gradient of a run-time slice that comes straight from setting a size. This puts
// an op in between, which changes nothing and which XLA cannot see through.
xla::XlaOp Detached(xla::XlaOp tensor, const Padded& padded) {
  xla::XlaOp total = padded.extents[0];
  for (xla::XlaOp extent : padded.extents) total = total + extent;
  return xla::Select(xla::Ge(total, xla::ScalarLike(total, 0)), tensor, xla::Neg(tensor));
}

// Notes each entry of a geometry input that XLA can fold.
void FoldValues(XlaOpKernelContext* context, int input, Operand* operand) {
  const int64_t length = operand->Length();
  const bool is_box = operand->dtype == DType::kFloat32;
  if (length <= 0 || length > Operand::kMaxValues || is_box) return;
  const auto folded = context->value_inference().AnalyzeConstant(context->Input(input),
                                                                 xla::ValueInferenceMode::kValue);
  // The analysis gives up on some ops, which only means that the run will tell.
  if (!folded.ok()) return;
  for (int64_t i = 0; i < length; ++i) {
    const absl::Span<const int64_t> index(&i, operand->shape.rank());
    if (operand->dtype == DType::kFloat64) {
      operand->floats[i] = folded->Get<double>(index);
    } else if (operand->dtype == DType::kInt64) {
      operand->integers[i] = folded->Get<int64_t>(index);
    } else {
      operand->integers[i] = folded->Get<int32_t>(index);
    }
  }
}

}  // namespace

absl::Status NodeLowering::ReadOperands() {
  for (int i = 0; i < node_.OperandCount(); ++i) {
    TF_RETURN_IF_ERROR(Describe(i, &operands_[i]));
    padded_.push_back(Unbound(context_->Input(i), operands_[i].shape));
  }
  return absl::OkStatus();
}

absl::Status NodeLowering::SetSize(int input, int axis, xla::XlaOp size) {
  Operand& operand = operands_[input];
  if (axis >= std::min(operand.shape.rank(), kMaxRank)) {
    return absl::InvalidArgumentError("A size is given for an axis that its operand lacks.");
  }
  operand.shape[axis] = kUnknown;
  operand.integers = {};
  padded_[input].extents[axis] =
      xla::Clamp(xla::ScalarLike(size, 0), size, xla::ScalarLike(size, operand.capacity[axis]));
  return absl::OkStatus();
}

absl::StatusOr<Padded> NodeLowering::ToTensor(bool is_validity_read) const {
  const Call call = node_.CallOn(operands_.data());
  Shape shape, capacity;
  if (operation_.role == Role::kOutputShape) {
    // As a constant, later ops may take it as a shape.
    TF_RETURN_IF_ERROR(ToTensorFlow(ForwardShape(call, &shape)));
    if (shape.IsFullyKnown()) {
      const xla::XlaOp values = xla::ConstantR1(context_->builder(), AsSpan(shape));
      return Padded{xla::ConvertElementType(values, context_->output_xla_type(0)),
                    {},
                    xla::ConstantR0(context_->builder(), true)};
    }
  }
  TF_RETURN_IF_ERROR(ToTensorFlow(ResultShape(call, &shape)));
  TF_RETURN_IF_ERROR(ToTensorFlow(ResultCapacity(call, shape, &capacity)));
  if (!capacity.IsFullyKnown() &&
      node_.xla_constants == call.operands.count - operation_.data.size()) {
    TF_RETURN_IF_ERROR(CapacityAtConstants(call, shape, &capacity));
  }
  if (!capacity.IsFullyKnown()) {
    return ToTensorFlow(InvalidArgument(
        "The output's shape, ", shape,
        ", depends on a value that XLA cannot know before the run, such as a random number "
        "or a loop counter. Pass size_bound, the largest spatial size that the output can have, "
        "as in dp.resize(x, size, size_bound=512). Or do not compile: give jit_compile=False to "
        "tf.function, or to Keras's compile(), which on a GPU compiles by default."));
  }
  TF_ASSIGN_OR_RETURN(Padded result, Emit(shape, capacity, is_validity_read));
  result.buffer = Bound(result, shape);
  if (operation_.IsGradient() && !shape.IsFullyKnown())
    result.buffer = Detached(result.buffer, result);
  return result;
}

absl::StatusOr<Padded> NodeLowering::ToBuffer(const Shape& shape, const Shape& capacity) const {
  Shape known;
  TF_RETURN_IF_ERROR(ToTensorFlow(ResultShape(node_.CallOn(operands_.data()), &known)));
  if (known.rank() != capacity.rank() || !known.IsCompatibleWith(shape) ||
      *std::min_element(capacity.begin(), capacity.end()) < 0) {
    return ToTensorFlow(InvalidArgument("A result of shape ", known,
                                        " does not fit the buffer for it, ", capacity, "."));
  }
  TF_RETURN_IF_ERROR(ToTensorFlow(CheckIndexable("The output's bound", capacity)));
  return Emit(shape, capacity, /*is_validity_read=*/true);
}

absl::Status NodeLowering::Describe(int input, Operand* operand) const {
  const auto shape = context_->InputXlaShape(input);
  TF_RETURN_IF_ERROR(shape.status());
  operand->dtype = node_.input_types[input];
  operand->shape = operand->capacity = Shape::Of(shape->dimensions());
  for (int axis = 0; axis < std::min(operand->shape.rank(), kMaxRank); ++axis) {
    if (shape->is_dynamic_dimension(axis)) operand->shape[axis] = kUnknown;
  }
  // A gradient op leaves its geometry to the run: in the gradient of a branch
  // that is not taken, TensorFlow puts zeros in its place.
  if (input >= operation_.data.size() && !operation_.IsGradient()) {
    FoldValues(context_, input, operand);
  }
  return absl::OkStatus();
}

// With one of `xla_constants` for each geometry input, they are where the output is largest.
absl::Status NodeLowering::CapacityAtConstants(Call call, const Shape& shape,
                                               Shape* capacity) const {
  std::vector<Operand> operands(call.operands.first, call.operands.first + call.operands.count);
  for (int i = operation_.data.size(); i < call.operands.count; ++i) {
    if (operation_.InputAt(i) == Input::kBoxes) continue;
    operands[i] = {};
    TF_RETURN_IF_ERROR(Describe(i + node_.xla_constants, &operands[i]));
  }
  call.operands.first = operands.data();
  return ToTensorFlow(ResultCapacity(call, shape, capacity));
}

absl::StatusOr<Padded> NodeLowering::Emit(const Shape& shape, const Shape& capacity,
                                          bool is_validity_read) const {
  const int64_t memory = MemoryOf(device_ == tensorflow::DEVICE_CPU_XLA_JIT);
  TF_RETURN_IF_ERROR(CheckFitsInMemory(capacity, node_.result_type, memory));
  TF_ASSIGN_OR_RETURN(const xla::Shape buffer, xla::ShapeUtil::MakeValidatedShape(
                                                   context_->output_xla_type(0), AsSpan(capacity)));
  LoweredCall lowered = {node_.CallOn(operands_.data()), padded_, shape, buffer, is_validity_read};
  bool is_portable;
  TF_RETURN_IF_ERROR(ToTensorFlow(ReadPortableSetting(&is_portable)));
  if (!is_portable && device_ == tensorflow::DEVICE_CPU_XLA_JIT) return EmitCustomCall(lowered);
  // A shape is a few scalars, which XLA fuses into whatever uses them.
  if (is_portable || device_ != tensorflow::DEVICE_GPU_XLA_JIT || EmitCudaCall == nullptr ||
      operation_.role == Role::kOutputShape) {
    return EmitPortable(lowered);
  }
  // What is known picks the launches, so a gradient op folds too, unless that gives zeros.
  Operands& operands = lowered.call.operands;
  const Operands unfolded = operands;
  std::vector<Operand> folded(operands.first, operands.first + operands.count);
  if (operation_.IsGradient()) {
    for (int i = operation_.data.size(); i < operands.count; ++i) {
      if (folded[i].shape.IsFullyKnown()) FoldValues(context_, i, &folded[i]);
    }
    operands.first = folded.data();
    if (Shape known; !ResultShape(lowered.call, &known).ok()) operands = unfolded;
  }
  return EmitCudaCall(lowered);
}

}  // namespace tf_dynpool
