// The XLA kernel of every pool and resize: works out the result's shape and bound, and picks an
// emitter.
#include "cc/tensorflow/xla/lowering.h"

#include <vector>

#include "cc/tensorflow/bridge.h"
#include "cc/tensorflow/xla/emitters.h"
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

class Lowering final : public tensorflow::XlaOpKernel {
 public:
  explicit Lowering(tensorflow::OpKernelConstruction* context)
      : XlaOpKernel(context),
        node_(context, *this),
        device_(context->device_type().type_string()) {}

  void Compile(XlaOpKernelContext* context) override {
    std::vector<Operand> operands(node_.OperandCount());
    for (int i = 0; i < node_.OperandCount(); ++i) {
      OP_REQUIRES_OK(context, Describe(context, i, &operands[i]));
    }
    OP_REQUIRES_OK(context, Lower(context, node_.CallOn(operands.data())));
  }

 private:
  absl::Status Describe(XlaOpKernelContext* context, int input, Operand* operand) const {
    const auto shape = context->InputXlaShape(input);
    TF_RETURN_IF_ERROR(shape.status());
    operand->dtype = node_.input_types[input];
    operand->shape = operand->capacity = Shape::Of(shape->dimensions());
    for (int axis = 0; axis < std::min(operand->shape.rank(), kMaxRank); ++axis) {
      if (shape->is_dynamic_dimension(axis)) operand->shape[axis] = kUnknown;
    }
    // A gradient op leaves its geometry to the run: in the gradient of a branch
    // that is not taken, TensorFlow puts zeros in its place.
    if (input >= operation_.data.size() && !operation_.IsGradient()) {
      FoldValues(context, input, operand);
    }
    return absl::OkStatus();
  }

  absl::Status Lower(XlaOpKernelContext* context, const Call& call) const {
    Shape shape, capacity;
    if (operation_.role == Role::kOutputShape) {
      // As a constant, later ops may take it as a shape.
      TF_RETURN_IF_ERROR(ToTensorFlow(ForwardShape(call, &shape)));
      if (shape.IsFullyKnown()) {
        const xla::XlaOp values = xla::ConstantR1(context->builder(), AsSpan(shape));
        context->SetOutput(0, xla::ConvertElementType(values, context->output_xla_type(0)));
        return absl::OkStatus();
      }
    }
    TF_RETURN_IF_ERROR(ToTensorFlow(ResultShape(call, &shape)));
    TF_RETURN_IF_ERROR(ToTensorFlow(ResultCapacity(call, shape, &capacity)));
    if (!capacity.IsFullyKnown() &&
        node_.xla_constants == call.operands.count - operation_.data.size()) {
      TF_RETURN_IF_ERROR(CapacityAtConstants(context, call, shape, &capacity));
    }
    if (!capacity.IsFullyKnown()) {
      return ToTensorFlow(InvalidArgument(
          "The output's shape, ", shape,
          ", depends on a value that XLA cannot know before the run, such as a random number "
          "or a loop counter. Pass size_bound, the largest spatial size that the output can have, "
          "as in dp.resize(x, size, size_bound=512). Or do not compile: give jit_compile=False to "
          "tf.function, or to Keras's compile(), which on a GPU compiles by default."));
    }
    const int64_t memory = MemoryOf(device_ == tensorflow::DEVICE_CPU_XLA_JIT);
    TF_RETURN_IF_ERROR(CheckFitsInMemory(capacity, call.result_type, memory));
    const auto buffer =
        xla::ShapeUtil::MakeValidatedShape(context->output_xla_type(0), AsSpan(capacity));
    TF_RETURN_IF_ERROR(buffer.status());

    LoweredCall lowered = {call, {}, shape, *buffer};
    for (int i = 0; i < call.operands.count; ++i) {
      lowered.operands.push_back(Unbound(context->Input(i), call.operands[i].shape));
    }
    const absl::StatusOr<Padded> result = Emit(context, lowered);
    TF_RETURN_IF_ERROR(result.status());
    xla::XlaOp output = Bound(*result, shape);
    if (operation_.IsGradient() && !shape.IsFullyKnown()) output = Detached(output, *result);
    context->SetOutput(0, output);
    return context->builder()->first_error();
  }

  // With one of `xla_constants` for each geometry input, they are where the output is largest.
  absl::Status CapacityAtConstants(XlaOpKernelContext* context, Call call, const Shape& shape,
                                   Shape* capacity) const {
    std::vector<Operand> operands(call.operands.first, call.operands.first + call.operands.count);
    for (int i = 1; i < call.operands.count; ++i) {
      if (operation_.InputAt(i) == Input::kBoxes) continue;
      operands[i] = {};
      TF_RETURN_IF_ERROR(Describe(context, i + node_.xla_constants, &operands[i]));
    }
    call.operands.first = operands.data();
    return ToTensorFlow(ResultCapacity(call, shape, capacity));
  }

  absl::StatusOr<Padded> Emit(XlaOpKernelContext* context, LoweredCall lowered) const {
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
        FoldValues(context, i, &folded[i]);
      }
      operands.first = folded.data();
      if (Shape shape; !ResultShape(lowered.call, &shape).ok()) operands = unfolded;
    }
    return EmitCudaCall(lowered);
  }

  const Node node_;
  const Operation& operation_ = node_.operation;
  const std::string device_;
};

[[maybe_unused]] const bool kRegistered = [] {
  for (const Operation& operation : kOperations) {
    auto registration = tensorflow::XlaOpRegistrationBuilder::Name(operation.name);
    if (operation.HasXlaConstants()) registration.CompileTimeConstantInput("xla_constants");
    RegisterLowering<Lowering>(operation.name, registration);
  }
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
