// A bounded tensor taken apart, and the ways to move its contents within a buffer.
#pragma once

#include <vector>

#include "cc/tensorflow/xla/portable/hlo.h"

namespace tf_dynpool {

// A number, and its value if XLA knows it while compiling.
struct Entry {
  Index value;
  std::optional<int64_t> known;
};

struct Extent {
  static Extent Static(int64_t size) { return {size, size, false}; }

  Index size;
  int64_t capacity;
  bool is_bounded;
};

using FrameShape = std::vector<Extent>;

int64_t ProductOf(const Dims& dims);
Dims CapacityOf(const FrameShape& shape);
Index CountOf(const FrameShape& shape);

// A buffer of static shape, of which the first `size` slices along each axis count.
class Frame {
 public:
  Frame(xla::XlaOp tensor, const xla::Shape& shape);

  const FrameShape& shape() const { return shape_; }
  int rank() const { return shape_.size(); }
  Data buffer() const { return buffer_; }
  Data Zero() const;

  // The tensor with a bounded shape again. Unless `is_valid`, it is the whole buffer, all NaN
  // or, in a type that has none, zero.
  xla::XlaOp Finish(const std::optional<Mask>& is_valid) const;

  // Sets all that lies beyond the true size.
  void FillPadding(const Data& fill);

  // Keeps `extent` slices from `start` on. Those beyond the buffer are zero.
  void Window(int axis, const Entry& start, const Extent& extent);

  // Also repeats a single slice.
  void Broadcast(int axis, const Extent& extent);

  // Its transpose, for a frame whose padding is zero.
  void SumTo(int axis, const Extent& extent);

  // Keeps the row-major order of the elements that count.
  void Reshape(const FrameShape& shape);

  // Fixes the buffer's layout in memory.
  void MakeRowMajor();

 private:
  void Pad(int axis, int64_t before, int64_t capacity);

  Data buffer_;
  xla::PrimitiveType type_;
  FrameShape shape_;
};

}  // namespace tf_dynpool
