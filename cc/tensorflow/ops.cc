// Op definitions and their shape function.
//
// Names, inputs and attributes are stored in users' SavedModels: once released,
// only add attributes with defaults, or new ops. docs/ops.md describes each.
#include <vector>

#include "cc/tensorflow/bridge.h"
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
absl::Status ReadGeometry(InferenceContext* context, int input, bool is_shape_like,
                          Operand* operand) {
  if (const tensorflow::Tensor* constant = context->input_tensor(input)) {
    TF_RETURN_IF_ERROR(ToDType(constant->dtype(), &operand->dtype));
    *operand = ToOperand(*constant, operand->dtype);
    return absl::OkStatus();
  }
  ShapeHandle entries;
  if (is_shape_like && operand->shape.rank() == 1 && operand->Length() != kUnknown &&
      operand->Length() <= Operand::kMaxValues &&
      context->MakeShapeFromShapeTensor(input, &entries).ok()) {
    const Shape values = ToShape(entries);
    for (int i = 0; i < std::min(values.rank(), Operand::kMaxValues); ++i) {
      if (values[i] != kUnknown) operand->integers[i] = values[i];
    }
  }
  return absl::OkStatus();
}

// Does nothing for an attribute that the op lacks.
absl::Status ReadType(InferenceContext* context, const char* name, DType* dtype) {
  tensorflow::DataType type;
  return context->GetAttr(name, &type).ok() ? ToDType(type, dtype) : absl::OkStatus();
}

absl::Status InferShape(const Operation& operation, InferenceContext* context) {
  const Attributes attributes = ReadAttributes(*context);
  const int count = context->num_inputs() - attributes.xla_constants;
  std::vector<Operand> operands(count);
  for (int i = 0; i < count; ++i) {
    operands[i].shape = ToShape(context->input(i));
    if (i < operation.data.size()) continue;
    const Input input = operation.InputAt(i);
    const bool is_shape_like = input != Input::kScale && input != Input::kBox &&
                               input != Input::kBoxIndices && input != Input::kBoxes &&
                               input != Input::kFillValue;
    TF_RETURN_IF_ERROR(ReadGeometry(context, i, is_shape_like, &operands[i]));
  }

  Shape shape;
  Call call = {operation, attributes.options, {operands.data(), count}, {}};
  TF_RETURN_IF_ERROR(ReadType(context, "T", &operands[0].dtype));
  for (const char* name : {"T", "dtype", "output_dtype"}) {
    TF_RETURN_IF_ERROR(ReadType(context, name, &call.result_type));
  }
  TF_RETURN_IF_ERROR(ToTensorFlow(ResultShape(call, &shape)));
  std::vector<DimensionHandle> extents;
  for (int64_t extent : shape) extents.push_back(context->MakeDim(extent));
  context->set_output(
      0, shape.rank() == kUnknown ? context->UnknownShape() : context->MakeShape(extents));
  return absl::OkStatus();
}

std::string MethodAttr() {
  std::string names;
  for (const char* name : kMethodNames)
    absl::StrAppend(&names, names.empty() ? "'" : ", '", name, "'");
  return absl::StrCat("method: {", names, "}");
}

#define FLOAT_TYPES "half, bfloat16, float, double"
#define NUMBER_TYPES FLOAT_TYPES ", int8, int16, int32, int64, uint8, uint16, uint32, uint64"

#define DEFINE_OP(name)         \
  REGISTER_OP(name).SetShapeFn( \
      [](InferenceContext* context) { return InferShape(*FindOperation(name), context); })

// Each input has its own type, so that a caller's tensors need no cast. TensorFlow converts a
// NumPy array to the default type, and would wrap large values around to fit an int32.
#define WINDOWS()                                     \
  Input("ksize: Tksize")                              \
      .Input("strides: Tstrides")                     \
      .Input("dilations: Tdilations")                 \
      .Input("explicit_paddings: Tpaddings")          \
      .Attr("Tksize: {int32, int64} = DT_INT64")      \
      .Attr("Tstrides: {int32, int64} = DT_INT64")    \
      .Attr("Tdilations: {int32, int64} = DT_INT64")  \
      .Attr("Tpaddings: {int32, int64} = DT_INT64")   \
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}") \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'") \
      .Attr("ceil_mode: bool = false")

#define MAX_GEOMETRY() WINDOWS().Attr("spatial_rank: int = 2").Attr("fixed_channels: bool = false")

#define AVERAGE_GEOMETRY() \
  WINDOWS().Attr("spatial_rank: int = 2").Attr("count_include_pad: bool = false")

#define ADAPTIVE_GEOMETRY()                            \
  Input("output_size: Toutput_size")                   \
      .Input("valid_size: Tvalid_size")                \
      .Attr("Toutput_size: {int32, int64} = DT_INT64") \
      .Attr("Tvalid_size: {int32, int64} = DT_INT64")  \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")  \
      .Attr("spatial_rank: int = 2")

#define SIZES(third_input)                            \
  Input("size: Tsize")                                \
      .Input("valid_size: Tvalid_size")               \
      .Input(third_input)                             \
      .Attr("Tsize: {int32, int64} = DT_INT64")       \
      .Attr("Tvalid_size: {int32, int64} = DT_INT64") \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")

#define SIZES_OR_SCALE()                   \
  SIZES("scale: scale_parts * double")     \
      .Attr("scale_parts: int >= 0")       \
      .Attr("align_corners: bool = false") \
      .Attr("preserve_aspect_ratio: bool = false")

#define FILTER()                               \
  Attr(MethodAttr())                           \
      .Attr("antialias: bool = false")         \
      .Attr("float64_positions: bool = false") \
      .Attr("pytorch_sampling: bool = false")

#define BILINEAR_GEOMETRY() SIZES_OR_SCALE().Attr("half_pixel_centers: bool = true")
#define FILTER_GEOMETRY() SIZES_OR_SCALE().FILTER().Attr("spatial_rank: int = 2")
#define BOX_GEOMETRY() SIZES("box: float").FILTER()
#define PAD_GEOMETRY() SIZES("fill_value: double").FILTER()
#define FIXED_POINT() Attr("fixed_point: bool = false")

#define BOXES()                                        \
  Input("boxes: float")                                \
      .Input("box_indices: Tbox_indices")              \
      .Attr("Tbox_indices: {int32, int64} = DT_INT64") \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")

#define CROP_GEOMETRY()                                     \
  BOXES()                                                   \
      .Input("crop_size: Tcrop_size")                       \
      .Input("fill_value: double")                          \
      .Attr("Tcrop_size: {int32, int64} = DT_INT64")        \
      .Attr("method: {'bilinear', 'nearest'} = 'bilinear'") \
      .Attr("row_slopes: bool = false")                     \
      .Attr("col_slopes: bool = false")

#define REGION_GEOMETRY()                                 \
  BOXES()                                                 \
      .Input("output_size: Toutput_size")                 \
      .Input("sampling_ratio: Tsampling_ratio")           \
      .Attr("Toutput_size: {int32, int64} = DT_INT64")    \
      .Attr("Tsampling_ratio: {int32, int64} = DT_INT64") \
      .Attr("aligned: bool = true")

// XLA is told per op which inputs to fold, but which ones decide the shape
// differs per call. So the caller repeats those here, and no kernel reads them.
#define OUTPUT_SHAPE_FOR_XLA()                               \
  Input("xla_constants: Tconstants")                         \
      .Attr("Tconstants: list({int32, int64, double}) >= 0") \
      .Attr("size_bound: list(int) = []")

#define OUTPUT_OF(types) Output("output: T").Attr("T: {" types "}")

#define DEFINE_MAX_POOL(name, geometry)                                                        \
  DEFINE_OP(name).Input("input: T").geometry().OUTPUT_SHAPE_FOR_XLA().OUTPUT_OF(NUMBER_TYPES); \
  DEFINE_OP(name "Grad").Input("input: T").Input("grad: T").geometry().OUTPUT_OF(FLOAT_TYPES); \
  DEFINE_OP(name "GradGrad")                                                                   \
      .Input("input: T")                                                                       \
      .Input("grad: T")                                                                        \
      .Input("like: T")                                                                        \
      .geometry()                                                                              \
      .OUTPUT_OF(FLOAT_TYPES)

#define DEFINE_AVERAGE_POOL(name, geometry)                                                    \
  DEFINE_OP(name).Input("input: T").geometry().OUTPUT_SHAPE_FOR_XLA().OUTPUT_OF(FLOAT_TYPES);  \
  DEFINE_OP(name "Grad").Input("input: T").Input("grad: T").geometry().OUTPUT_OF(FLOAT_TYPES); \
  DEFINE_OP(name "GradGrad").Input("grad: T").Input("like: T").geometry().OUTPUT_OF(FLOAT_TYPES)

// The forward op comes last, so that it can take further attributes.
#define DEFINE_RESIZE(name, geometry)    \
  DEFINE_OP(name "Grad")                 \
      .Input("images: T")                \
      .Input("grad: Tgrad")              \
      .geometry()                        \
      .OUTPUT_OF(FLOAT_TYPES)            \
      .Attr("Tgrad: {" FLOAT_TYPES "}"); \
  DEFINE_OP(name "GradGrad")             \
      .Input("grad: T")                  \
      .Input("like: dtype")              \
      .geometry()                        \
      .Output("output: dtype")           \
      .Attr("T: {" FLOAT_TYPES "}")      \
      .Attr("dtype: {" FLOAT_TYPES "}"); \
  DEFINE_OP(name)                        \
      .Input("images: T")                \
      .geometry()                        \
      .OUTPUT_SHAPE_FOR_XLA()            \
      .Output("output: dtype")           \
      .Attr("T: {" NUMBER_TYPES "}")     \
      .Attr("dtype: {" NUMBER_TYPES "} = DT_FLOAT")

DEFINE_MAX_POOL("MaxPoolDynamic", MAX_GEOMETRY);
DEFINE_MAX_POOL("AdaptiveMaxPoolDynamic", ADAPTIVE_GEOMETRY);
DEFINE_MAX_POOL("MinPoolDynamic", MAX_GEOMETRY);
DEFINE_AVERAGE_POOL("AvgPoolDynamic", AVERAGE_GEOMETRY);
DEFINE_AVERAGE_POOL("AdaptiveAvgPoolDynamic", ADAPTIVE_GEOMETRY);
DEFINE_AVERAGE_POOL("RoiAlignDynamic", REGION_GEOMETRY);
DEFINE_RESIZE("ResizeBilinearDynamic", BILINEAR_GEOMETRY).FIXED_POINT();
DEFINE_RESIZE("ResizeDynamic", FILTER_GEOMETRY).FIXED_POINT();
DEFINE_RESIZE("ResizeBoxDynamic", BOX_GEOMETRY).FIXED_POINT();
DEFINE_RESIZE("ResizeWithPadDynamic", PAD_GEOMETRY).FIXED_POINT();
DEFINE_RESIZE("CropAndResizeDynamic", CROP_GEOMETRY);

#define SAMPLING(fill_modes)                                           \
  Attr("Tpositions: {float, double} = DT_FLOAT")                       \
      .Attr("method: {'bilinear', 'nearest', 'bicubic'} = 'bilinear'") \
      .Attr("fill_mode: {" fill_modes "} = 'constant'")                \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'")                  \
      .Attr("x_order: int >= 0 = 0")                                   \
      .Attr("y_order: int >= 0 = 0")

#define GRID()                                      \
  Input("grid: Tpositions")                         \
      .SAMPLING("'constant', 'nearest', 'reflect'") \
      .Attr("z_order: int >= 0 = 0")                \
      .Attr("align_corners: bool = false")          \
      .Attr("spatial_rank: int = 2")

#define TRANSFORMS() \
  Input("transforms: Tpositions").SAMPLING("'constant', 'nearest', 'reflect', 'wrap'")

#define SAMPLES() \
  Output("output: dtype").Attr("T: {" NUMBER_TYPES "}").Attr("dtype: {" NUMBER_TYPES "} = DT_FLOAT")

#define DEFINE_WARP_GRADIENT(name, source) \
  DEFINE_OP(name).Input(source).Input("grad: Tpositions").Output("output: Tpositions")

DEFINE_OP("GridSampleDynamic").Input("input: T").GRID().SAMPLES();
DEFINE_WARP_GRADIENT("GridSampleDynamicGrad", "input: T").GRID().Attr("T: {" FLOAT_TYPES "}");
DEFINE_WARP_GRADIENT("GridSampleDynamicPositionGrad", "input: Tpositions").GRID();

DEFINE_OP("WarpDynamic")
    .Input("images: T")
    .TRANSFORMS()
    .Input("fill_value: double")
    .Input("size: Tsize")
    .Attr("Tsize: {int32, int64} = DT_INT64")
    .OUTPUT_SHAPE_FOR_XLA()
    .SAMPLES();
DEFINE_WARP_GRADIENT("WarpDynamicGrad", "images: T").TRANSFORMS().Attr("T: {" FLOAT_TYPES "}");
DEFINE_WARP_GRADIENT("WarpDynamicPositionGrad", "images: Tpositions")
    .TRANSFORMS()
    .Input("fill_value: double");

#define UNPOOLING()                                 \
  Attr("Targmax: {int32, int64} = DT_INT64")        \
      .Attr("include_batch_in_index: bool = false") \
      .Attr("accumulate: bool = true")

DEFINE_OP("MaxUnpoolDynamic")
    .Input("values: T")
    .Input("argmax: Targmax")
    .Input("like: Tlike")
    .OUTPUT_OF(NUMBER_TYPES)
    .Attr("Tlike: {" NUMBER_TYPES "}")
    .UNPOOLING();
DEFINE_OP("MaxUnpoolDynamicGrad")
    .Input("argmax: Targmax")
    .Input("grad: T")
    .OUTPUT_OF(FLOAT_TYPES)
    .UNPOOLING();

DEFINE_OP("MaxPoolArgmaxDynamic")
    .Input("input: T")
    .WINDOWS()
    .OUTPUT_SHAPE_FOR_XLA()
    .Output("argmax: output_dtype")
    .Attr("T: {" NUMBER_TYPES "}")
    .Attr("output_dtype: {int32, int64} = DT_INT64")
    .Attr("include_batch_in_index: bool = false")
    .Attr("spatial_rank: int = 2");

DEFINE_OP("PoolOutputShapeDynamic")
    .Input("input_shape: T")
    .MAX_GEOMETRY()
    .Output("output_shape: T")
    .Attr("T: {int32, int64}");

}  // namespace
}  // namespace tf_dynpool
