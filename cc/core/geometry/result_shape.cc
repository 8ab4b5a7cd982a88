#include "cc/core/geometry/result_shape.h"

#include "cc/core/geometry/call_geometry.h"

namespace tf_dynpool {
namespace {

// The largest output for any input within its capacity, as far as the geometry limits it.
Status LargestOutput(const Call& call, Shape* largest) {
  const Options& options = call.options;
  const Family family = call.operation.family;
  *largest = call.Source().capacity;
  if (family != Family::kPool && call.ScaleParts().count == 0) {
    const Operand& size = call[call.operation.Size()];
    for (int i = 0; i < options.SpatialRank(); ++i) {
      (*largest)[options.FirstSpatialAxis(largest->rank()) + i] =
          size.integers[size.shape.rank() == 0 ? 0 : i].value_or(kUnknown);
    }
    if (family == Family::kCrop) (*largest)[0] = call[Input::kBoxes].capacity[0];
    return {};
  }
  std::array<Operand, kMaxOperands> operands;
  std::copy_n(call.operands.first, call.operands.count, operands.begin());
  operands[0].shape = *largest;
  KnownParts resolver;
  KnownGeometry resolved;
  const Call at_capacity = {
      call.operation, options, {operands.data(), call.operands.count}, call.result_type};
  DYNPOOL_RETURN_IF_ERROR(CallResolution(resolver, at_capacity, &resolved).ResolveOutput());
  *largest = ToShape(resolved.output);
  return {};
}

// Checks the values that are in host memory.
Status CheckBoxes(const Call& call, const Shape& input) {
  const Operand &boxes = call[Input::kBoxes], &indices = call[Input::kBoxIndices];
  for (int64_t i = 0; boxes.data != nullptr && i < boxes.Rows(); ++i) {
    if (IsFinite(boxes.BoxAt(i))) continue;
    return InvalidArgument("boxes must be finite, but box ", i, " is ", boxes.BoxAt(i),
                           ". Replace it, as with tf.where.");
  }
  const int64_t batch = input[0] == kUnknown ? kMaxExtent : input[0];
  for (int64_t i = 0; indices.data != nullptr && i < indices.Length(); ++i) {
    if (IsInBatch(indices.IntegerAt(i), batch)) continue;
    return InvalidArgument("box_indices must be at least 0 and less than the batch size, ",
                           ToExtents(input)[0], ", but entry ", i, " is ", indices.IntegerAt(i),
                           ". Give a padding box the index 0.");
  }
  return {};
}

Status CheckBox(const Call& call, const Shape& input) {
  const Operand &box = call[Input::kBox], &valid_size = call[Input::kValidSize];
  if (box.data == nullptr || input.rank() == kUnknown) return {};
  const bool has_sizes = call.HasValidSize() && valid_size.data != nullptr;
  const int first = call.options.FirstSpatialAxis(input.rank());
  for (int64_t i = 0; i < (has_sizes ? valid_size : box).Rows(); ++i) {
    const Shape size =
        has_sizes ? valid_size.Row(i) : Shape::Of(std::array{input[first], input[first + 1]});
    const auto limit = [&](int axis) { return size[axis] == kUnknown ? kMaxExtent : size[axis]; };
    if (IsWithin(box.BoxAt(i), limit(0), limit(1))) continue;
    return InvalidArgument("box must be [y1, x1, y2, x2] in pixels, with 0 <= y1 < y2 <= height ",
                           "and 0 <= x1 < x2 <= width, but is ", box.BoxAt(i), " for image ", i,
                           " of size ", size, ". Clip it to the image.");
  }
  return {};
}

}  // namespace

Status Resolve(const Call& call, KnownGeometry* geometry) {
  for (int i = 0; i < call.operands.count; ++i) {
    const Shape& shape = call.operands[i].shape;
    if (shape.rank() > kMaxRank) {
      return InvalidArgument("Input ", i, " has rank ", shape.rank(), ", more than the limit of ",
                             kMaxRank, ". Merge its batch axes with tf.reshape.");
    }
    DYNPOOL_RETURN_IF_ERROR(CheckIndexable("An input", shape));
  }
  const Operation& operation = call.operation;
  const bool averages =
      operation.engine == Engine::kWeightedSum && !operation.data.Has(Input::kImages);
  for (Input input : operation.data) {
    if ((averages || operation.IsGradient()) && IsInteger(call[input].dtype)) {
      return InvalidArgument(operation.name, " has an integer ", NameOf(input),
                             ". Cast it to a float.");
    }
  }
  const DType given = call.Source().dtype;
  if (call.options.fixed_point && (given != DType::kUInt8 || call.result_type != given)) {
    return InvalidArgument("fixed_point resizes uint8 to uint8, but images is ", given,
                           " and dtype is ", call.result_type,
                           ". Make both uint8, or leave fixed_point false.");
  }
  KnownParts resolver;
  DYNPOOL_RETURN_IF_ERROR(CallResolution(resolver, call, geometry).Resolve());
  if (operation.family == Family::kCrop) return CheckBoxes(call, ToShape(geometry->input));
  return operation.HasBox() ? CheckBox(call, ToShape(geometry->input)) : Status();
}

PoolGeometry KnownWindows(const KnownGeometry& geometry) {
  PoolGeometry axes;
  for (int i = 0; i < geometry.input.rank; ++i) {
    const auto& axis = geometry.windows[i];
    axes[i] = {axis.input.Or(0),    axis.output.Or(0),     axis.ksize.Or(0),    axis.stride.Or(0),
               axis.dilation.Or(0), axis.pad_before.Or(0), axis.pad_after.Or(0)};
  }
  return axes;
}

Status ForwardShape(const Call& call, Shape* shape) {
  KnownGeometry geometry;
  DYNPOOL_RETURN_IF_ERROR(Resolve(call, &geometry));
  *shape = ToShape(geometry.output);
  return {};
}

Status ResultShape(const Call& call, Shape* shape) {
  DYNPOOL_RETURN_IF_ERROR(ForwardShape(call, shape));
  if (call.operation.role == Role::kOutputShape) {
    *shape = Shape::Of(std::array{shape->rank()});
  } else if (call.operation.IsGradient()) {
    const Shape& like = call.ShapedLike().shape;
    *shape = like.rank() == kUnknown ? Shape::OfRank(shape->rank()) : like;
  }
  return CheckIndexable("The output", *shape);
}

Status ResultCapacity(const Call& call, const Shape& shape, Shape* capacity) {
  *capacity = shape;
  if (shape.IsFullyKnown()) return {};
  Shape largest;
  if (call.operation.IsGradient()) {
    largest = call.ShapedLike().capacity;
  } else {
    DYNPOOL_RETURN_IF_ERROR(LargestOutput(call, &largest));
    const Shape& bound = call.options.size_bound;
    for (int i = 0; i < bound.rank(); ++i) {
      int64_t& extent = largest[call.options.FirstSpatialAxis(shape.rank()) + i];
      extent = extent == kUnknown ? bound[i] : std::min(extent, bound[i]);
    }
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kUnknown) (*capacity)[axis] = largest[axis];
  }
  return CheckIndexable("The output's bound", *capacity);
}

}  // namespace tf_dynpool
