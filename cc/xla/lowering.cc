// Lowers every op to the custom call of custom_call.h.
//
// The tf2xla headers are slow to compile, so keep their users in this one file.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/ops/bridge.h"
#include "cc/xla/custom_call.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "xla/hlo/builder/value_inference.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla/shape_util.h"

namespace tf_dynpool {
namespace {

using tensorflow::XlaOpKernelContext;

absl::Span<const int64_t> Extents(const Shape& shape) {
  return absl::MakeConstSpan(shape.begin(), shape.end());
}

std::string MlirArray(const Shape& shape) {
  return absl::StrCat("array<i64", shape.rank() > 0 ? ": " : "",
                      absl::StrJoin(Extents(shape), ", "), ">");
}

std::string BackendConfig(const Operation& operation, const Options& options, const Shape& shape) {
  const auto flag = [](const char* name, bool value) {
    return absl::StrCat(", ", name, " = ", value ? "true" : "false");
  };
  return absl::StrCat(
      "{op = \"", operation.name, "\", shape = ", MlirArray(shape),
      ", size_bound = ", MlirArray(options.size_bound),
      ", padding = ", static_cast<int>(options.padding), " : i32",
      flag("channels_first", options.channels_first), flag("ceil_mode", options.ceil_mode),
      flag("fixed_channels", options.fixed_channels), flag("align_corners", options.align_corners),
      flag("half_pixel_centers", options.half_pixel_centers),
      flag("preserve_aspect_ratio", options.preserve_aspect_ratio), "}");
}

// Notes each entry of a geometry input that XLA can fold.
void FoldValues(XlaOpKernelContext* context, int input, Operand* operand) {
  const int64_t length = operand->Length();
  if (length <= 0 || length > Operand::kMaxValues) return;
  const auto folded = context->value_inference().AnalyzeConstant(context->Input(input),
                                                                 xla::ValueInferenceMode::kValue);
  // The analysis gives up on some ops, which only means that the run will tell.
  if (!folded.ok()) return;
  for (int64_t i = 0; i < length; ++i) {
    const absl::Span<const int64_t> index(&i, operand->shape.rank());
    if (operand->dtype == DType::kFloat64) {
      operand->reals[i] = folded->Get<double>(index);
    } else if (operand->dtype == DType::kInt64) {
      operand->integers[i] = folded->Get<int64_t>(index);
    } else {
      operand->integers[i] = folded->Get<int32_t>(index);
    }
  }
}

class Lowering : public tensorflow::XlaOpKernel {
 public:
  explicit Lowering(tensorflow::OpKernelConstruction* context)
      : XlaOpKernel(context),
        operation_(*FindOperation(type_string())),
        attributes_(ReadAttributes(*context)) {}

  void Compile(XlaOpKernelContext* context) override {
    const int count = context->num_inputs() - attributes_.xla_constants;
    std::vector<Operand> operands(count);
    for (int i = 0; i < count; ++i) OP_REQUIRES_OK(context, Describe(context, i, &operands[i]));
    OP_REQUIRES_OK(context, Lower(context, {operands.data(), count}));
  }

 protected:
  virtual absl::Status Lower(XlaOpKernelContext* context, Operands operands) const {
    Shape shape, capacity;
    TF_RETURN_IF_ERROR(ToTensorFlow(ResultShape(operation_, options(), operands, &shape)));
    TF_RETURN_IF_ERROR(
        ToTensorFlow(ResultCapacity(operation_, options(), operands, shape, &capacity)));
    if (!capacity.IsFullyKnown()) {
      return ToTensorFlow(InvalidArgument(
          "Under jit_compile=True the output's shape, ", shape,
          ", depends on a value that XLA cannot know before the run, such as a random number "
          "or a loop counter. Compute that value outside the compiled function and pass it "
          "in as an argument, or call dp.raw_ops.",
          type_string().c_str(), " with a size_bound."));
    }
    TF_RETURN_IF_ERROR(CheckFitsInMemory(capacity, context->expected_output_dtype(0)));
    const auto buffer =
        xla::ShapeUtil::MakeValidatedShape(context->output_xla_type(0), Extents(capacity));
    TF_RETURN_IF_ERROR(buffer.status());

    const xla::XlaOp call = EmitCall(context, operands, shape, *buffer);
    xla::XlaOp result = xla::GetTupleElement(call, 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != kUnknown) continue;
      const xla::XlaOp extent =
          xla::SliceInDim(xla::GetTupleElement(call, 1), axis, axis + 1, 1, 0);
      result = xla::SetDimensionSize(result, xla::Reshape(extent, {}), axis);
    }
    context->SetOutput(0, result);
    return absl::OkStatus();
  }

  const Options& options() const { return attributes_.options; }

 private:
  absl::Status Describe(XlaOpKernelContext* context, int input, Operand* operand) const {
    const auto shape = context->InputXlaShape(input);
    TF_RETURN_IF_ERROR(shape.status());
    operand->dtype = ToDType(context->input_type(input));
    operand->shape = operand->capacity = Shape::Of(shape->dimensions());
    for (int axis = 0; axis < std::min(operand->shape.rank(), kMaxRank); ++axis) {
      if (shape->is_dynamic_dimension(axis)) operand->shape[axis] = kUnknown;
    }
    // A gradient op leaves its geometry to the run: in the gradient of a branch
    // that is not taken, TensorFlow puts zeros in its place.
    if (input >= operation_.data_operands && operation_.shaped_like == kNoOperand) {
      FoldValues(context, input, operand);
    }
    return absl::OkStatus();
  }

  xla::XlaOp EmitCall(XlaOpKernelContext* context, Operands operands, const Shape& shape,
                      const xla::Shape& buffer) const {
    xla::XlaBuilder* builder = context->builder();
    std::vector<xla::XlaOp> buffers, extents;
    std::vector<xla::Shape> layouts;
    for (int i = 0; i < operands.count; ++i) {
      const Operand& operand = operands[i];
      xla::XlaOp input = context->Input(i);
      for (int axis = 0; axis < operand.shape.rank(); ++axis) {
        if (operand.shape[axis] != kUnknown) {
          extents.push_back(xla::ConstantR1<int64_t>(builder, {operand.shape[axis]}));
          continue;
        }
        const xla::XlaOp extent = xla::GetDimensionSize(context->Input(i), axis);
        extents.push_back(xla::Reshape(xla::ConvertElementType(extent, xla::S64), {1}));
        input = xla::RemoveDynamicDimension(input, axis);
      }
      buffers.push_back(input);
      layouts.push_back(
          xla::ShapeUtil::MakeShape(context->input_xla_type(i), Extents(operand.capacity)));
    }
    buffers.push_back(xla::ConcatInDim(builder, extents, 0));
    layouts.push_back(xla::ShapeUtil::MakeShape(xla::S64, {static_cast<int64_t>(extents.size())}));

    // XLA drops an unused call, and would drop the check of the bound with it.
    const bool checks_bound = options().size_bound.rank() > 0;
    return xla::CustomCallWithLayout(
        builder, kCustomCallTarget, buffers,
        xla::ShapeUtil::MakeTupleShape(
            {buffer, xla::ShapeUtil::MakeShape(xla::S32, {shape.rank()})}),
        layouts, BackendConfig(operation_, options(), shape), checks_bound, {}, nullptr,
        xla::SCHEDULE_NONE, xla::API_VERSION_TYPED_FFI);
  }

  const Operation& operation_;
  const Attributes attributes_;
};

// Folds to a constant where it can, so that later ops may take it as a shape.
class OutputShapeLowering final : public Lowering {
 public:
  using Lowering::Lowering;

 private:
  absl::Status Lower(XlaOpKernelContext* context, Operands operands) const override {
    Shape values;
    TF_RETURN_IF_ERROR(ToTensorFlow(PoolOutputShapeValues(options(), operands, &values)));
    if (!values.IsFullyKnown()) return Lowering::Lower(context, operands);
    context->SetOutput(0,
                       xla::ConvertElementType(xla::ConstantR1(context->builder(), Extents(values)),
                                               context->output_xla_type(0)));
    return absl::OkStatus();
  }
};

// XLA turns its registrations into kernels once, at the first op that runs, and
// this library may load later. The plain registration covers that case.
#define REGISTER_LOWERING(name, constants, lowering)                                      \
  REGISTER_XLA_OP(Name(name).Device(tensorflow::DEVICE_CPU_XLA_JIT) constants, lowering); \
  REGISTER_KERNEL_BUILDER(Name(name).Device(tensorflow::DEVICE_CPU_XLA_JIT).Priority(1), lowering)
#define FOLD_CONSTANTS .CompileTimeConstantInput("xla_constants")

REGISTER_LOWERING("MaxPoolDynamic", FOLD_CONSTANTS, Lowering);
REGISTER_LOWERING("MaxPoolDynamicGrad", , Lowering);
REGISTER_LOWERING("MaxPoolDynamicGradGrad", , Lowering);
REGISTER_LOWERING("PoolOutputShapeDynamic", , OutputShapeLowering);
REGISTER_LOWERING("ResizeBilinearDynamic", FOLD_CONSTANTS, Lowering);
REGISTER_LOWERING("ResizeBilinearDynamicGrad", , Lowering);
REGISTER_LOWERING("ResizeBilinearDynamicGradGrad", , Lowering);

}  // namespace
}  // namespace tf_dynpool
