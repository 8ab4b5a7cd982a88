#include "cc/core/geometry/result_shape.h"

#include "cc/core/geometry/call_geometry.h"

namespace tf_dynpool {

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
    const bool needs_float = (averages || operation.IsGradient()) && input != Input::kArgmax;
    if (needs_float && IsInteger(call[input].dtype)) {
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
  return VisitFamily(operation.family, [&](auto family) {
    return family.CheckValues(call, ToShape(geometry->input));
  });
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
  KnownGeometry geometry;
  DYNPOOL_RETURN_IF_ERROR(Resolve(call, &geometry));
  const int rank = geometry.output.rank;
  *shape = call.operation.role == Role::kOutputShape ? Shape::Of(std::array{rank})
           : geometry.result.rank == kUnknown        ? Shape::OfRank(rank)
                                                     : ToShape(geometry.result);
  return CheckIndexable("The output", *shape);
}

Status ResultCapacity(const Call& call, const Shape& shape, Shape* capacity) {
  *capacity = shape;
  if (shape.IsFullyKnown()) return {};
  Shape largest;
  if (call.operation.HasLike()) {
    largest = call.ShapedLike().capacity;
  } else {
    DYNPOOL_RETURN_IF_ERROR(VisitFamily(
        call.operation.family, [&](auto family) { return family.LargestResult(call, &largest); }));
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
