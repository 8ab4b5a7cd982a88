#include "cc/core/geometry/families.h"

#include "cc/core/geometry/call_geometry.h"

namespace tf_dynpool {
namespace {

// For a call whose input's shape decides that of its output.
Status OutputAtCapacity(const Call& call, Shape* largest) {
  std::array<Operand, kMaxOperands> operands;
  std::copy_n(call.operands.first, call.operands.count, operands.begin());
  operands[0].shape = operands[0].capacity;
  KnownParts resolver;
  KnownGeometry resolved;
  const Call at_capacity = {
      call.operation, call.options, {operands.data(), call.operands.count}, call.result_type};
  DYNPOOL_RETURN_IF_ERROR(CallResolution(resolver, at_capacity, &resolved).ResolveOutput());
  *largest = ToShape(resolved.output);
  return {};
}

// For a call that is told its output's size.
Shape OutputOfGivenSize(const Call& call) {
  Shape largest = call.Source().capacity;
  const Operand& size = call[call.operation.Size()];
  for (int i = 0; i < call.options.SpatialRank(); ++i) {
    largest[call.options.FirstSpatialAxis(largest.rank()) + i] =
        size.integers[size.shape.rank() == 0 ? 0 : i].value_or(kUnknown);
  }
  return largest;
}

}  // namespace

Status PoolFamily::LargestResult(const Call& call, Shape* largest) {
  return OutputAtCapacity(call, largest);
}

Status AdaptivePoolFamily::LargestResult(const Call& call, Shape* largest) {
  *largest = OutputOfGivenSize(call);
  return {};
}

Status ResizeFamily::LargestResult(const Call& call, Shape* largest) {
  if (call.ScaleParts().count > 0) return OutputAtCapacity(call, largest);
  *largest = OutputOfGivenSize(call);
  return {};
}

Status CropFamily::LargestResult(const Call& call, Shape* largest) {
  *largest = OutputOfGivenSize(call);
  (*largest)[0] = call[Input::kBoxes].capacity[0];
  return {};
}

Status WarpFamily::LargestResult(const Call& call, Shape* largest) {
  const Options& options = call.options;
  if (call.operation.role == Role::kPositionGrad) {
    *largest = ToShape(OfPositions(options, ToExtents(call[Input::kGrad].capacity)));
  } else if (call.operation.Positions() == Input::kTransforms) {
    *largest = OutputOfGivenSize(call);
  } else {
    *largest = call.Source().capacity;
    std::copy_n(call[Input::kGrid].capacity.begin() + 1, options.spatial_rank,
                &(*largest)[options.FirstSpatialAxis(largest->rank())]);
  }
  return {};
}

Status UnpoolFamily::LargestResult(const Call& call, Shape* largest) {
  *largest = Unpooled(call).capacity;
  return {};
}

Status UnpoolFamily::CheckIndices(const Call& call) {
  const Operand& argmax = call[Input::kArgmax];
  const int rank = argmax.shape.rank();
  const int64_t limit = Unpooled(call).shape.Product(FirstIndexedAxis(call.options), rank);
  for (int64_t i = 0; i < argmax.shape.Product(0, rank); ++i) {
    const int64_t index = argmax.IntegerAt(PaddedIndex(i, argmax.shape, argmax.capacity, rank));
    if (IsIndexOrNone(index, limit)) continue;
    return InvalidArgument("argmax must be from -1 to ", limit - 1, ", but holds ", index,
                           ". Give the pool's input as like, and its include_batch_in_index.");
  }
  return {};
}

Status CropFamily::CheckValues(const Call& call, const Shape& input) {
  const Operand &boxes = call[Input::kBoxes], &indices = call[Input::kBoxIndices];
  for (int64_t i = 0; boxes.IsReadable() && i < boxes.Rows(); ++i) {
    if (IsFinite(boxes.BoxAt(i))) continue;
    return InvalidArgument("boxes must be finite, but box ", i, " is ", boxes.BoxAt(i),
                           ". Replace it, as with tf.where.");
  }
  const int64_t batch = input[0] == kUnknown ? kMaxExtent : input[0];
  for (int64_t i = 0; indices.IsReadable() && i < indices.Length(); ++i) {
    if (IsInBatch(indices.IntegerAt(i), batch)) continue;
    return InvalidArgument("box_indices must be at least 0 and less than the batch size, ",
                           ToExtents(input)[0], ", but entry ", i, " is ", indices.IntegerAt(i),
                           ". Give a padding box the index 0.");
  }
  return {};
}

Status ResizeFamily::CheckValues(const Call& call, const Shape& input) {
  if (!call.operation.HasBox()) return {};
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

}  // namespace tf_dynpool
