// Op definitions and their shape function.
//
// Names, inputs and attributes are stored in users' SavedModels: once released,
// only add attributes with defaults, or new ops. docs/ops.md describes each.
#include <vector>

#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tf_dynpool {
namespace {

using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

Shape ToShape(ShapeHandle handle) {
  if (!InferenceContext::RankKnown(handle)) return {};
  std::vector<int64_t> extents(InferenceContext::Rank(handle));
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    extents[axis] = InferenceContext::Value(InferenceContext::DimKnownRank(handle, axis));
  }
  return Shape::Of(extents);
}

// All of a constant, or the known entries of a vector such as [height, 64].
Operand ReadGeometry(InferenceContext* context, int input, bool is_integer) {
  if (const tensorflow::Tensor* constant = context->input_tensor(input)) {
    return ToOperand(*constant);
  }
  Operand operand;
  operand.shape = ToShape(context->input(input));
  ShapeHandle entries;
  if (is_integer && operand.shape.rank() == 1 && operand.Length() != kUnknown &&
      operand.Length() <= Operand::kMaxValues &&
      context->MakeShapeFromShapeTensor(input, &entries).ok()) {
    const Shape values = ToShape(entries);
    for (int i = 0; i < std::min(values.rank(), Operand::kMaxValues); ++i) {
      if (values[i] != kUnknown) operand.integers[i] = values[i];
    }
  }
  return operand;
}

template <const Operation& kOperation>
absl::Status InferShape(InferenceContext* context) {
  const Attributes attributes = ReadAttributes(*context);
  int32_t scale_parts = 0;
  context->GetAttr("scale_parts", &scale_parts).IgnoreError();
  const int count = context->num_inputs() - attributes.xla_constants;
  std::vector<Operand> operands(count);
  for (int i = 0; i < count; ++i) {
    if (i < kOperation.data_operands) {
      operands[i].shape = ToShape(context->input(i));
    } else {
      operands[i] = ReadGeometry(context, i, i < count - scale_parts);
    }
  }

  Shape shape;
  const Status status =
      ResultShape(kOperation, attributes.options, {operands.data(), count}, &shape);
  if (!status.ok()) return ToTensorFlow(status);
  std::vector<DimensionHandle> extents;
  for (int64_t extent : shape) extents.push_back(context->MakeDim(extent));
  context->set_output(
      0, shape.rank() == kUnknown ? context->UnknownShape() : context->MakeShape(extents));
  return absl::OkStatus();
}

#define FLOAT_TYPES "half, bfloat16, float, double"
#define REAL_TYPES FLOAT_TYPES ", int8, int16, int32, int64, uint8, uint16, uint32, uint64"

// Each input has its own type, so that a caller's tensors need no cast.
#define POOL_GEOMETRY()                               \
  Input("ksize: Tksize")                              \
      .Input("strides: Tstrides")                     \
      .Input("dilations: Tdilations")                 \
      .Input("explicit_paddings: Tpaddings")          \
      .Attr("Tksize: {int32, int64} = DT_INT32")      \
      .Attr("Tstrides: {int32, int64} = DT_INT32")    \
      .Attr("Tdilations: {int32, int64} = DT_INT32")  \
      .Attr("Tpaddings: {int32, int64} = DT_INT32")   \
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}") \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'") \
      .Attr("ceil_mode: bool = false")                \
      .Attr("fixed_channels: bool = false")

#define RESIZE_GEOMETRY()                             \
  Input("size: Tsize")                                \
      .Input("valid_size: Tvalid_size")               \
      .Input("scale: scale_parts * double")           \
      .Attr("Tsize: {int32, int64} = DT_INT32")       \
      .Attr("Tvalid_size: {int32, int64} = DT_INT32") \
      .Attr("scale_parts: int >= 0")                  \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'") \
      .Attr("align_corners: bool = false")            \
      .Attr("half_pixel_centers: bool = true")        \
      .Attr("preserve_aspect_ratio: bool = false")

// XLA is told per op which inputs to fold, but which ones decide the shape
// differs per call. So the caller repeats those here, and no kernel reads them.
#define OUTPUT_SHAPE_FOR_XLA()                               \
  Input("xla_constants: Tconstants")                         \
      .Attr("Tconstants: list({int32, int64, double}) >= 0") \
      .Attr("size_bound: list(int) = []")

REGISTER_OP("MaxPoolDynamic")
    .Input("input: T")
    .POOL_GEOMETRY()
    .OUTPUT_SHAPE_FOR_XLA()
    .Output("output: T")
    .Attr("T: {" REAL_TYPES "}")
    .SetShapeFn(InferShape<kMaxPool>);

REGISTER_OP("MaxPoolDynamicGrad")
    .Input("input: T")
    .Input("grad: T")
    .POOL_GEOMETRY()
    .Output("output: T")
    .Attr("T: {" FLOAT_TYPES "}")
    .SetShapeFn(InferShape<kMaxPoolGrad>);

REGISTER_OP("MaxPoolDynamicGradGrad")
    .Input("input: T")
    .Input("grad: T")
    .Input("like: T")
    .POOL_GEOMETRY()
    .Output("output: T")
    .Attr("T: {" FLOAT_TYPES "}")
    .SetShapeFn(InferShape<kMaxPoolGradGrad>);

REGISTER_OP("PoolOutputShapeDynamic")
    .Input("input_shape: T")
    .POOL_GEOMETRY()
    .Output("output_shape: T")
    .Attr("T: {int32, int64}")
    .SetShapeFn(InferShape<kPoolOutputShape>);

REGISTER_OP("ResizeBilinearDynamic")
    .Input("images: T")
    .RESIZE_GEOMETRY()
    .OUTPUT_SHAPE_FOR_XLA()
    .Output("output: dtype")
    .Attr("T: {" REAL_TYPES "}")
    .Attr("dtype: {" REAL_TYPES "} = DT_FLOAT")
    .SetShapeFn(InferShape<kResizeBilinear>);

REGISTER_OP("ResizeBilinearDynamicGrad")
    .Input("images: T")
    .Input("grad: Tgrad")
    .RESIZE_GEOMETRY()
    .Output("output: T")
    .Attr("T: {" FLOAT_TYPES "}")
    .Attr("Tgrad: {" FLOAT_TYPES "}")
    .SetShapeFn(InferShape<kResizeBilinearGrad>);

REGISTER_OP("ResizeBilinearDynamicGradGrad")
    .Input("grad: T")
    .Input("like: dtype")
    .RESIZE_GEOMETRY()
    .Output("output: dtype")
    .Attr("T: {" FLOAT_TYPES "}")
    .Attr("dtype: {" FLOAT_TYPES "}")
    .SetShapeFn(InferShape<kResizeBilinearGradGrad>);

}  // namespace
}  // namespace tf_dynpool
