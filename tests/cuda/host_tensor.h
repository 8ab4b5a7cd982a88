// A padded tensor in host memory, whose elements of any type are read and written as numbers.
#pragma once

#include <cstring>
#include <vector>

#include "cc/core/operand.h"

namespace tf_dynpool::testing {

// Holds every 64-bit integer exactly.
using Number = long double;

class HostTensor {
 public:
  HostTensor() = default;
  HostTensor(DType dtype, const Shape& shape, const Shape& capacity)
      : dtype(dtype), shape(shape), capacity(capacity), bytes(Size() * SizeOf(dtype)) {}

  // Of the buffer, and of the true shape.
  int64_t Size() const { return capacity.Product(0, capacity.rank()); }
  int64_t Count() const { return shape.Product(0, shape.rank()); }
  int64_t OffsetOf(int64_t index) const {
    return PaddedIndex(index, shape, capacity, shape.rank());
  }

  Operand AsOperand() const { return Operand::InMemory(dtype, shape, capacity, bytes.data()); }

  Number Get(int64_t offset) const {
    return VisitDType(dtype, [&](auto value) {
      std::memcpy(&value, &bytes[offset * sizeof value], sizeof value);
      return Decode(value);
    });
  }

  void Set(int64_t offset, Number number) {
    VisitDType(dtype, [&](auto value) {
      Encode(number, &value);
      std::memcpy(&bytes[offset * sizeof value], &value, sizeof value);
    });
  }

  DType dtype = DType::kFloat32;
  Shape shape, capacity;
  std::vector<char> bytes;

 private:
  template <typename T>
  static Number Decode(T value) {
    return value;
  }
  static Number Decode(Float16 value) {
    return static_cast<float>(__builtin_bit_cast(_Float16, value));
  }
  static Number Decode(BFloat16 value) {
    return __builtin_bit_cast(float, static_cast<uint32_t>(value) << 16);
  }

  template <typename T>
  static void Encode(Number number, T* value) {
    *value = static_cast<T>(number);
  }
  static void Encode(Number number, Float16* value) {
    *value = __builtin_bit_cast(Float16, static_cast<_Float16>(static_cast<float>(number)));
  }
  static void Encode(Number number, BFloat16* value) {
    *value = static_cast<BFloat16>(__builtin_bit_cast(uint32_t, static_cast<float>(number)) >> 16);
  }
};

}  // namespace tf_dynpool::testing
