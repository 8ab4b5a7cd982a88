// The one layout that the kernels see: a batch of channels-last images.
#pragma once

#include <cstdint>

#include "cc/core/base/dtype.h"
#include "cc/core/base/range.h"
#include "cc/core/call/operand.h"
#include "cc/core/cpu/tiling/host.h"
#include "cc/core/cpu/tiling/tuning.h"

namespace tf_dynpool {

// A box within a batch of images.
struct Tile {
  Range images, rows, cols, channels;

  Tile WithRows(Range other) const { return {images, other, cols, channels}; }
  Tile WithCols(Range other) const { return {images, rows, other, channels}; }
};

struct Images {
  // Views an operand whose rows lie along `row_axis` and columns along the next.
  // The axes before them count as the batch and those after as channels, so
  // channels-first is a larger batch of images with one channel. Padding between
  // such axes is computed like data, and stays in the padding of the result.
  static Images Of(const Operand& operand, int row_axis) {
    const Shape& capacity = operand.capacity;
    const int64_t channels = capacity.Product(row_axis + 2, capacity.rank());
    const int64_t row_stride = capacity[row_axis + 1] * channels;
    Images images = {operand.data,
                     operand.dtype,
                     row_axis == 0 ? 1 : operand.shape[0] * capacity.Product(1, row_axis),
                     operand.shape[row_axis],
                     operand.shape[row_axis + 1],
                     channels,
                     capacity[row_axis] * row_stride,
                     row_stride,
                     false};
    images.outgrows_cache = images.Bytes() >= ActiveTuning().streamed_result;
    return images;
  }

  // The same for a lone spatial axis, as images of one row.
  static Images OfLines(const Operand& operand, int axis) {
    const Shape& capacity = operand.capacity;
    const int64_t channels = capacity.Product(axis + 1, capacity.rank());
    Operand lines = operand;
    const int64_t count = axis == 0 ? 1 : operand.shape[0] * capacity.Product(1, axis);
    lines.shape = Shape::Of(std::array{count, int64_t{1}, operand.shape[axis], channels});
    lines.capacity = lines.shape;
    lines.capacity[2] = capacity[axis];
    return Of(lines, 1);
  }

  int64_t Bytes() const { return count * height * width * channels * SizeOf(dtype); }

  Images Slice(Range batch) const {
    Images slice = *this;
    slice.data = static_cast<char*>(data) + batch.begin * image_stride * SizeOf(dtype);
    slice.count = batch.size();
    return slice;
  }

  // The same rectangle of each image.
  Images Part(Range rows, Range cols) const {
    Images part = *this;
    part.data = static_cast<char*>(data) +
                (rows.begin * row_stride + cols.begin * channels) * SizeOf(dtype);
    part.height = rows.size();
    part.width = cols.size();
    return part;
  }

  // With each byte of a pixel as a channel.
  Images AsBytes() const {
    const int64_t size = SizeOf(dtype);
    return {data,
            DType::kUInt8,
            count,
            height,
            width,
            channels * size,
            image_stride * size,
            row_stride * size,
            outgrows_cache};
  }

  // Images of these extents, of which only `tile` exists: in `memory`, with rows `stride` apart.
  Images HeldIn(void* memory, const Tile& tile, int64_t stride) const {
    Images held = {nullptr, dtype, count, height, width, channels, tile.rows.size() * stride,
                   stride,  false};
    const int64_t corner = tile.images.begin * held.image_stride + tile.rows.begin * stride +
                           tile.cols.begin * channels;
    held.data =
        reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(memory) - corner * SizeOf(dtype));
    return held;
  }

  // Becomes images of the same extents and of type `type`, in scratch and without padding.
  Status MoveTo(Scratch& scratch, DType type) {
    DYNPOOL_RETURN_IF_ERROR(CheckIndexable("An intermediate result",
                                           Shape::Of(std::array{count, height, width, channels})));
    dtype = type;
    outgrows_cache = false;
    row_stride = width * channels;
    image_stride = height * row_stride;
    char* memory;
    DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(Bytes(), &memory));
    data = memory;
    return {};
  }

  void* data;
  DType dtype;
  int64_t count, height, width, channels;
  // In elements. The stride of a column is `channels`.
  int64_t image_stride, row_stride;
  // Of the whole tensor, even in a slice.
  bool outgrows_cache;
};

// The tensors of an op: `values` move to `result`, and `input` decides who wins a maximum.
template <typename Tensor>
struct Flow {
  template <typename View>
  auto Map(View view) const {
    return Flow<decltype(view(input))>{view(input), view(values), view(result)};
  }

  Tensor input, values, result;
};

}  // namespace tf_dynpool
