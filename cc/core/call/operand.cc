#include "cc/core/call/operand.h"

#include "cc/core/base/maybe.h"

namespace tf_dynpool {

Operand Operand::At(DType dtype, const Shape& shape, const Shape& capacity, const void* data) {
  return {dtype, shape, capacity, const_cast<void*>(data), {}, {}};
}

Operand Operand::InMemory(DType dtype, const Shape& shape, const Shape& capacity,
                          const void* data) {
  Operand operand = At(dtype, shape, capacity, data);
  operand.is_on_host = true;
  const int64_t length = std::min<int64_t>(operand.Length(), kMaxValues);
  for (int i = 0; i < length; ++i) {
    if (dtype == DType::kFloat64) {
      operand.floats[i] = static_cast<const double*>(data)[i];
    } else if (dtype == DType::kInt32 || dtype == DType::kInt64) {
      operand.integers[i] = operand.IntegerAt(i);
    }
  }
  return operand;
}

Status CheckSamePadding(const Operand& a, const Operand& b, int first, int count) {
  for (int axis = 1; axis < a.capacity.rank(); ++axis) {
    if ((axis < first || axis >= first + count) && a.capacity[axis] != b.capacity[axis]) {
      return InvalidArgument("Tensors with the XLA bounds ", a.capacity, " and ", b.capacity,
                             " differ on axis ", axis, ". Give that axis a static size.");
    }
  }
  return {};
}

Message& operator<<(Message& message, const Operand& operand) {
  const int64_t length = operand.Length();
  const auto is_known = [](auto value) { return value.has_value(); };
  const bool has_values = std::any_of(operand.integers.begin(), operand.integers.end(), is_known) ||
                          std::any_of(operand.floats.begin(), operand.floats.end(), is_known);
  if (!has_values || length > Operand::kMaxValues) {
    return message << "a tensor of shape " << operand.shape;
  }
  const auto write = [&](int i) -> Message& {
    return operand.floats[i] ? message << *operand.floats[i]
                             : message << Maybe<int64_t>(operand.integers[i]);
  };
  return operand.shape.rank() == 1 ? message.List(length, write) : write(0);
}

}  // namespace tf_dynpool
