// One call of an op, as every adapter describes it to the core.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cc/core/base/dtype.h"
#include "cc/core/base/range.h"
#include "cc/core/base/shape.h"
#include "cc/core/base/status.h"
#include "cc/core/call/options.h"

namespace tf_dynpool {

// Its top and bottom, and its left and right edge.
template <typename Real>
struct BoxOf {
  DYNPOOL_HD const RangeOf<Real>& operator[](int axis) const { return axis == 0 ? rows : cols; }

  RangeOf<Real> rows, cols;
};
using Box = BoxOf<float>;

inline Message& operator<<(Message& message, const Box& box) {
  return message.List(4, [&](int i) { message << (i < 2 ? box[i].begin : box[i - 2].end); });
}

// An input or the result of an op, as far as it is known: a shape function
// sees part of it, a kernel all of it.
struct Operand {
  static constexpr int kMaxValues = 2 * (kMaxSpatialRank + 2);

  // Describes any memory, and reads none of it.
  static Operand At(DType dtype, const Shape& shape, const Shape& capacity, const void* data);
  // Describes host memory, and reads the values if they could be geometry.
  static Operand InMemory(DType dtype, const Shape& shape, const Shape& capacity, const void* data);

  // The number of values in a scalar or a vector, or kUnknown.
  DYNPOOL_HD int64_t Length() const {
    return shape.rank() == 0 ? 1 : shape.rank() == 1 ? shape[0] : kUnknown;
  }

  // An empty vector stands for an argument that was left out. One of unknown shape may yet be that.
  DYNPOOL_HD bool IsGiven() const { return shape.rank() > 1 || Length() > 0; }

  bool IsReadable() const { return is_on_host && data != nullptr; }

  // An element of an int32 or int64 buffer.
  DYNPOOL_HD int64_t IntegerAt(int64_t offset) const {
    return dtype == DType::kInt32 ? static_cast<const int32_t*>(data)[offset]
                                  : static_cast<const int64_t*>(data)[offset];
  }

  // The same buffer as a table, whose last axis is short and holds a row.
  DYNPOOL_HD int64_t Rows() const { return shape.Product(0, shape.rank() - 1); }
  DYNPOOL_HD Shape Row(int64_t index) const {
    const int last = shape.rank() - 1;
    const int64_t offset = PaddedIndex(index, shape, capacity, last) * capacity[last];
    Shape row = Shape::OfRank(static_cast<int>(shape[last]));
    for (int i = 0; i < row.rank(); ++i) row[i] = IntegerAt(offset + i);
    return row;
  }

  // A row of a float32 table of [y1, x1, y2, x2]. A vector serves for any.
  DYNPOOL_HD Box BoxAt(int64_t index) const {
    const int last = shape.rank() - 1;
    const float* const row = static_cast<const float*>(data) +
                             PaddedIndex(index, shape, capacity, last) * capacity[last];
    return {{row[0], row[2]}, {row[1], row[3]}};
  }

  DType dtype = DType::kFloat32;
  Shape shape;
  // The extents of the row-major buffer, which XLA pads beyond a bounded `shape`.
  Shape capacity;
  void* data = nullptr;
  // The known values of a scalar or a short vector: float64 in `floats`.
  std::array<std::optional<int64_t>, kMaxValues> integers;
  std::array<std::optional<double>, kMaxValues> floats;
  // Whether InMemory() has made it.
  bool is_on_host = false;
};

// Views of two operands line up only if they are padded alike on every axis but the
// first and the `count` from `first`.
Status CheckSamePadding(const Operand& a, const Operand& b, int first, int count);

// Prints the values of a short vector, or else the shape.
Message& operator<<(Message& message, const Operand& operand);

// The inputs of an op in order, less its `xla_constants`.
struct Operands {
  const Operand* first;
  int count;

  DYNPOOL_HD const Operand& operator[](int index) const { return first[index]; }
  DYNPOOL_HD Operands Skip(int skipped) const { return {first + skipped, count - skipped}; }
};

}  // namespace tf_dynpool
