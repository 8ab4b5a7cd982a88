#include "cc/tensorflow/xla/bounded/frame.h"

#include <numeric>

#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/lib/slicing.h"
#include "xla/shape_util.h"

namespace tf_dynpool {
namespace {

// The product of the static extents from `first` up to a bounded one.
template <typename Iterator>
int64_t StaticRun(Iterator first, Iterator last) {
  int64_t product = 1;
  for (; first != last && !first->is_bounded; ++first) product *= first->capacity;
  return product;
}

// `shape` less a static factor at each end. A shape without a bounded axis loses both from one.
FrameShape Middle(const FrameShape& shape, int64_t outer, int64_t inner) {
  FrameShape middle = {Extent::Static(1)};
  for (const Extent& extent : shape) {
    if (extent.is_bounded) {
      middle.insert(middle.end(), {extent, Extent::Static(1)});
    } else {
      middle.back() = Extent::Static(middle.back().capacity * extent.capacity);
    }
  }
  middle.front() = Extent::Static(middle.front().capacity / outer);
  middle.back() = Extent::Static(middle.back().capacity / inner);
  return middle;
}

// Splits a flat position into coordinates by the extents `from`, and joins them by `to`.
template <typename From, typename To>
Index Recount(Index position, const FrameShape& shape, From from, To to) {
  Index result = 0, stride = 1;
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    const Index radix = Max(from(*extent), Index(1));
    result = result + position % radix * stride;
    position = position / radix;
    stride = stride * to(*extent);
  }
  return result;
}

}  // namespace

int64_t ProductOf(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

Dims CapacityOf(const FrameShape& shape) {
  Dims dims;
  for (const Extent& extent : shape) dims.push_back(extent.capacity);
  return dims;
}

Index CountOf(const FrameShape& shape) {
  Index count = 1;
  for (const Extent& extent : shape) count = count * extent.size;
  return count;
}

Frame::Frame(xla::XlaOp tensor, const xla::Shape& shape) : type_(shape.element_type()) {
  for (int axis = 0; axis < static_cast<int>(shape.dimensions().size()); ++axis) {
    shape_.push_back(Extent::Static(shape.dimensions(axis)));
    if (!shape.is_dynamic_dimension(axis)) continue;
    shape_.back().size = Cast<int64_t>(Array(xla::GetDimensionSize(tensor, axis)));
    shape_.back().is_bounded = true;
    tensor = xla::RemoveDynamicDimension(tensor, axis);
  }
  buffer_ = Data(tensor);
}

Data Frame::Zero() const { return Data(xla::Zero(Scope::Builder(), type_)); }

xla::XlaOp Frame::Finish(const std::optional<Mask>& is_valid) const {
  xla::XlaOp tensor = buffer_.op();
  if (is_valid) {
    const bool has_nan = xla::primitive_util::IsFloatingPointType(type_);
    const Data invalid = has_nan ? Data(xla::NanValue(Scope::Builder(), type_)) : Zero();
    tensor = Select(*is_valid, buffer_, invalid).op();
  }
  for (int axis = 0; axis < rank(); ++axis) {
    const Extent& extent = shape_[axis];
    if (!extent.is_bounded) continue;
    // XLA trusts a size, and would read beyond the buffer.
    Index size = Clamp(extent.size, 0, extent.capacity);
    if (is_valid) size = Select(*is_valid, size, Index(extent.capacity));
    tensor = xla::SetDimensionSize(tensor, Cast<int32_t>(size).op(), axis);
  }
  return tensor;
}

void Frame::FillPadding(const Data& fill) {
  for (int axis = 0; axis < rank(); ++axis) {
    const Extent& extent = shape_[axis];
    if (!extent.is_bounded) continue;
    buffer_ = Select(Positions(rank(), axis, extent.capacity) < extent.size, buffer_, fill);
  }
}

void Frame::Pad(int axis, int64_t before, int64_t capacity) {
  const int64_t after = capacity - before - shape_[axis].capacity;
  if (before == 0 && after == 0) return;
  buffer_ = Data(xla::PadInDim(buffer_.op(), Zero().op(), axis, before, after));
  shape_[axis].capacity = capacity;
}

void Frame::Window(int axis, const Entry& start, const Extent& extent) {
  const int64_t available = shape_[axis].capacity;
  if (start.known || available == 0 || extent.capacity == 0) {
    Pad(axis, -std::clamp(start.known.value_or(0), -extent.capacity, available), extent.capacity);
  } else {
    const Index sources = Positions(rank(), axis, extent.capacity) + start.value;
    const Data taken(xla::TorchIndexSelect(
        buffer_.op(),
        xla::Reshape(Cast<int32_t>(Clamp(sources, 0, available - 1)).op(), {extent.capacity}),
        axis));
    buffer_ = Select(sources >= 0 && sources < available, taken, Zero());
  }
  shape_[axis] = extent;
}

void Frame::Broadcast(int axis, const Extent& extent) {
  const Extent before = shape_[axis];
  const bool may_be_single = before.is_bounded ? before.capacity > 0 : before.capacity == 1;
  const Data first(may_be_single ? xla::SliceInDim(buffer_.op(), 0, 1, 1, axis) : xla::XlaOp());
  Window(axis, {0, 0}, extent);
  if (may_be_single) buffer_ = Select(before.size == 1, first, buffer_);
}

void Frame::SumTo(int axis, const Extent& extent) {
  if (extent.is_bounded ? shape_[axis].capacity > 1 : extent.capacity == 1) {
    Dims dims = CapacityOf(shape_);
    dims[axis] = 1;
    const auto add = xla::CreateScalarAddComputation(type_, Scope::Builder());
    const Data sum(xla::Reshape(xla::Reduce(buffer_.op(), Zero().op(), add, {axis}), dims));
    buffer_ = Select(extent.size == 1, sum, buffer_);
  }
  Window(axis, {0, 0}, extent);
}

void Frame::Reshape(const FrameShape& shape) {
  const Dims result = CapacityOf(shape);
  if (ProductOf(result) == 0 || ProductOf(CapacityOf(shape_)) == 0) {
    buffer_ = Data(BroadcastTo(Zero(), result));
    shape_ = shape;
    return;
  }
  // The static factors at both ends stay in place, so the gather moves whole runs.
  const int64_t inner =
      std::gcd(StaticRun(shape_.rbegin(), shape_.rend()), StaticRun(shape.rbegin(), shape.rend()));
  const int64_t outer =
      std::gcd(Middle(shape_, 1, inner).front().capacity, Middle(shape, 1, inner).front().capacity);
  const FrameShape from = Middle(shape_, outer, inner), to = Middle(shape, outer, inner);
  const auto capacity = [](const Extent& extent) { return Index(extent.capacity); };
  const auto size = [](const Extent& extent) { return extent.size; };
  const Index order = Recount(Positions(3, 1, ProductOf(CapacityOf(to))), to, capacity, size);
  const Data runs(xla::Reshape(buffer_.op(), {outer, ProductOf(CapacityOf(from)), inner}));
  buffer_ = Data(xla::Reshape(Take(runs, Recount(order, from, size, capacity), 1).op(), result));
  shape_ = shape;
}

void Frame::MakeRowMajor() {
  const xla::Shape shape = xla::ShapeUtil::MakeShapeWithDescendingLayout(type_, CapacityOf(shape_));
  const xla::XlaOp buffer = buffer_.op();
  buffer_ = Data(
      xla::CustomCallWithLayout(buffer.builder(), "LayoutConstraint", {buffer}, shape, {shape}));
}

}  // namespace tf_dynpool
