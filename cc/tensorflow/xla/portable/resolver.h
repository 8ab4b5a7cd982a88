// The portable lowering's resolver; see cc/core/geometry/resolver.h.
#pragma once

#include "cc/core/geometry/resolver.h"
#include "cc/tensorflow/xla/emitters.h"
#include "cc/tensorflow/xla/portable/hlo.h"
#include "xla/hlo/builder/lib/constants.h"

namespace tf_dynpool {

// Crops or pads a buffer. Tensors of one shape may each have their own bounds.
inline xla::XlaOp WithCapacity(xla::XlaOp buffer, const Operand& operand, const Shape& capacity) {
  xla::PaddingConfig padding;
  for (int axis = 0; axis < capacity.rank(); ++axis) {
    padding.add_dimensions()->set_edge_padding_high(capacity[axis] - operand.capacity[axis]);
  }
  return xla::Pad(buffer, xla::ScalarLike(buffer, 1), padding);
}

// Reads geometry in the compiled program, and notes there whether it is valid. What
// is wrong for any values has been raised before, by KnownParts.
class HloResolver {
 public:
  template <typename T>
  using Number = Hlo<T>;

  explicit HloResolver(const LoweredCall& lowered) : lowered_(lowered) {}

  const Mask& is_valid() const { return is_valid_; }

  Extents<Index> ShapeOf(const Operand& operand) const {
    Extents<Index> shape = {operand.shape.rank()};
    for (int axis = 0; axis < shape.rank; ++axis)
      shape[axis] = Index(lowered_.Of(operand).extents[axis]);
    return shape;
  }
  Index Integer(const Operand& operand, int64_t index) const {
    return Cast<int64_t>(Entry(operand, index));
  }
  Hlo<double> Float(const Operand& operand, int64_t index) const {
    return Cast<double>(Entry(operand, index));
  }

  template <typename... Parts>
  Status Require(const Mask& condition, const Parts&...) {
    Note(condition);
    return {};
  }
  void Note(const Mask& condition) { is_valid_ = is_valid_ && All(condition); }

  // Checks all rows at once. Those in the padding of a bounded batch count as ones.
  template <typename Check>
  Status CheckEachRow(const Operand& table, Check check) {
    const int last = table.shape.rank() - 1;
    Index values = Cast<int64_t>(Array(lowered_.Of(table).buffer));
    for (int axis = 0; axis < last; ++axis) {
      const Index row = Positions(last + 1, axis, table.capacity[axis]);
      values = Select(row < ShapeOf(table)[axis], values, 1);
    }
    Shape capacity = table.capacity;
    for (int axis = 0; axis < last; ++axis) capacity[axis] = lowered_.buffer.dimensions(axis);
    const xla::XlaOp per_image = WithCapacity(values.op(), table, capacity);
    Extents<Index> columns = {valid_size_.rank = static_cast<int>(capacity[last])};
    for (int i = 0; i < columns.rank; ++i) {
      columns[i] = Index(xla::SliceInDim(values.op(), i, i + 1, 1, last));
      valid_size_[i] = Index(xla::SliceInDim(per_image, i, i + 1, 1, last));
    }
    return check(0, columns);
  }

  // A column for each spatial axis, or an unknown rank if the call has no valid_size.
  const Extents<Index>& valid_size() const { return valid_size_; }

 private:
  Array Entry(const Operand& operand, int64_t index) const {
    const xla::XlaOp buffer = lowered_.Of(operand).buffer;
    if (operand.shape.rank() == 0) return Array(buffer);
    return Array(xla::Reshape(xla::SliceInDim(buffer, index, index + 1, 1, 0), {}));
  }

  const LoweredCall& lowered_;
  Mask is_valid_ = true;
  Extents<Index> valid_size_;
};

}  // namespace tf_dynpool
