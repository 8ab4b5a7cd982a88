// Volumes as the stacks of images that the kernels see.
#pragma once

#include <utility>

#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

struct Volumes {
  static Volumes Of(const Operand& operand, int depth_axis) {
    const Images planes = Images::Of(operand, depth_axis + 1);
    return {planes, Images::Of(operand, depth_axis).count, operand.shape[depth_axis],
            operand.capacity[depth_axis]};
  }

  bool HasPadding() const {
    return depth != depth_capacity || planes.row_stride != planes.width * planes.channels;
  }

  Volumes Slice(Range batch) const {
    const int64_t first = batch.begin * depth_capacity;
    return {planes.Slice({first, first + batch.size() * depth}), batch.size(), depth,
            depth_capacity};
  }

  // Each volume as `parts` thinner ones. They have no padding.
  Volumes Split(int64_t parts) const {
    return {planes, count * parts, depth / parts, depth / parts};
  }

  // Images whose rows lie along the depth, for a Slice() with no padding or just one volume.
  Images Sideways() const {
    const bool is_alone = count == 1;
    Images images = planes;
    images.count = is_alone ? planes.height : count;
    images.image_stride = is_alone ? planes.row_stride : depth * planes.image_stride;
    images.height = depth;
    images.row_stride = planes.image_stride;
    images.width = is_alone ? 1 : planes.height;
    images.channels = planes.width * planes.channels;
    return images;
  }

  // Each volume as one image, with its planes one below the other, if they AreDense().
  Images AsTallPlanes() const {
    Images tall = planes;
    tall.count = count;
    tall.height *= depth;
    tall.image_stride *= depth;
    return tall;
  }

  // The way back, for images of that size with any channels.
  Volumes HeldIn(Images tall) const {
    const int64_t volumes = std::exchange(tall.count, tall.count * depth);
    tall.height = planes.height;
    tall.row_stride = tall.width * tall.channels;
    tall.image_stride = tall.height * tall.row_stride;
    return {tall, volumes, depth, depth};
  }

  // Becomes as many volumes of type `dtype`, in scratch and without padding.
  Status MoveTo(Scratch& scratch, DType dtype) {
    depth_capacity = depth;
    planes.count = count * depth;
    return planes.MoveTo(scratch, dtype);
  }

  Images planes;
  int64_t count, depth, depth_capacity;
};

inline bool HasPadding(const Flow<Volumes>& volumes) {
  return volumes.input.HasPadding() || volumes.values.HasPadding() || volumes.result.HasPadding();
}

// Whether there is not even a gap between planes.
inline bool AreDense(const Flow<Volumes>& volumes) {
  const auto has_gaps = volumes.Map([](const Volumes& x) {
    return x.planes.image_stride != x.planes.height * x.planes.row_stride;
  });
  return !HasPadding(volumes) && !has_gaps.input && !has_gaps.values && !has_gaps.result;
}

// Calls `body(chunk, first_volume, host)` for slices that suit Sideways(), and are small enough for
// a second pass to find the results of the first in the cache.
template <typename Body>
Status ForEachChunk(const Flow<Volumes>& volumes, Host& host, Body body) {
  const int64_t count = volumes.result.count;
  const int64_t bytes = volumes.values.planes.Bytes() + volumes.result.planes.Bytes();
  const int64_t step =
      HasPadding(volumes) ? 1 : CeilDiv(count, CeilDiv(bytes, ActiveTuning().chunk));
  return RunParts(CeilDiv(count, step), bytes, host, [&](int64_t chunk, Host& share) {
    const Range batch = {chunk * step, std::min((chunk + 1) * step, count)};
    return body(volumes.Map([&](const Volumes& x) { return x.Slice(batch); }), batch.begin, share);
  });
}

}  // namespace tf_dynpool
