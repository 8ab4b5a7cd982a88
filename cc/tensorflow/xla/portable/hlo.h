// Arrays of HLO as a number type (see cc/core/base/numbers.h), and loops over them.
//
// An array is a scalar or has the rank of the data, with 1 on each axis that it
// does not vary along, so that any two broadcast together.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "cc/core/base/numbers.h"
#include "xla/hlo/builder/xla_builder.h"

namespace tf_dynpool {

using Dims = std::vector<int64_t>;

// The computation that new arrays go into, on this thread and until its destructor.
class Scope {
 public:
  explicit Scope(xla::XlaBuilder* builder);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  static xla::XlaBuilder* Builder();
  // `op` in the current computation. One from an enclosing scope becomes a parameter.
  static xla::XlaOp Use(xla::XlaOp op);

  // What the enclosing scope must pass for the parameters, in order.
  const std::vector<xla::XlaOp>& arguments() const { return arguments_; }

 private:
  xla::XlaOp Import(xla::XlaOp op);

  xla::XlaBuilder* builder_;
  Scope* enclosing_;
  std::vector<xla::XlaOp> arguments_, parameters_;
};

class Array {
 public:
  Array() = default;
  explicit Array(xla::XlaOp op) : op_(op) {}

  xla::XlaOp op() const { return Scope::Use(op_); }
  Dims dims() const;
  xla::PrimitiveType type() const;

 private:
  xla::XlaOp op_;
};

xla::XlaOp BroadcastTo(const Array& array, const Dims& dims);
xla::XlaOp SelectOp(const Array& condition, const Array& if_true, const Array& if_false);

template <typename T>
inline constexpr xla::PrimitiveType kTypeOf = xla::primitive_util::NativeToPrimitiveType<T>();

// The element type of data that is only compared and moved.
struct AnyElement {};

template <typename T>
class Hlo : public Array {
 public:
  Hlo() = default;
  explicit Hlo(xla::XlaOp op) : Array(op) {}
  Hlo(T value) : Array(xla::ConstantR0<T>(Scope::Builder(), value)) {}

#define DYNPOOL_BINARY(Result, name, function) \
  friend Result name(const Hlo& a, const Hlo& b) { return Result(function(a.op(), b.op())); }
  DYNPOOL_BINARY(Hlo, operator+, xla::Add)
  DYNPOOL_BINARY(Hlo, operator-, xla::Sub)
  DYNPOOL_BINARY(Hlo, operator*, xla::Mul)
  DYNPOOL_BINARY(Hlo, operator/, Divide)
  DYNPOOL_BINARY(Hlo, operator%, xla::Rem)
  DYNPOOL_BINARY(Hlo, operator&&, xla::And)
  DYNPOOL_BINARY(Hlo, operator||, xla::Or)
  DYNPOOL_BINARY(Hlo, Min, xla::Min)
  DYNPOOL_BINARY(Hlo, Max, xla::Max)
  DYNPOOL_BINARY(Hlo<bool>, operator==, xla::Eq)
  DYNPOOL_BINARY(Hlo<bool>, operator!=, xla::Ne)
  DYNPOOL_BINARY(Hlo<bool>, operator<, xla::Lt)
  DYNPOOL_BINARY(Hlo<bool>, operator<=, xla::Le)
  DYNPOOL_BINARY(Hlo<bool>, operator>, xla::Gt)
  DYNPOOL_BINARY(Hlo<bool>, operator>=, xla::Ge)
#undef DYNPOOL_BINARY

#define DYNPOOL_UNARY(name, function) \
  friend Hlo name(const Hlo& x) { return Hlo(function(x.op())); }
  DYNPOOL_UNARY(operator!, xla::Not)
  DYNPOOL_UNARY(Abs, xla::Abs)
  DYNPOOL_UNARY(Floor, xla::Floor)
  DYNPOOL_UNARY(Ceil, xla::Ceil)
  DYNPOOL_UNARY(RoundHalfAway, xla::Round)
  DYNPOOL_UNARY(RoundHalfEven, xla::RoundNearestEven)
  DYNPOOL_UNARY(Sin, xla::Sin)
  DYNPOOL_UNARY(Exp, xla::Exp)
#undef DYNPOOL_UNARY

  friend Hlo Select(const Hlo<bool>& condition, const Hlo& if_true, const Hlo& if_false) {
    return Hlo(SelectOp(condition, if_true, if_false));
  }

  // The clamp keeps XLA from fusing a later addition. It needs both ends, since LLVM drops one
  // where it knows the product's sign. They differ, so that opposite overflows do not cancel.
  friend Hlo RoundedProduct(const Hlo& a, const Hlo& b) {
    constexpr T largest = std::numeric_limits<T>::max();
    return Min(Max(a * b, -largest), std::nextafter(largest, T(0)));
  }

  friend Hlo Agreed(const Hlo& a, const Hlo&) { return a; }

 private:
  // XLA may multiply by a reciprocal. In float64 that still rounds to the float32 quotient.
  static xla::XlaOp Divide(xla::XlaOp a, xla::XlaOp b) {
    if constexpr (!std::is_same_v<T, float>) return xla::Div(a, b);
    return xla::ConvertElementType(
        xla::Div(xla::ConvertElementType(a, xla::F64), xla::ConvertElementType(b, xla::F64)),
        xla::F32);
  }
};

using Index = Hlo<int64_t>;
using Mask = Hlo<bool>;
using Data = Hlo<AnyElement>;

template <typename To>
Hlo<To> Cast(const Array& array) {
  return Hlo<To>(xla::ConvertElementType(array.op(), kTypeOf<To>));
}

// 0 to `count` - 1 along `axis`.
Index Positions(int rank, int axis, int64_t count);
Index Largest(const Index& values);
Mask All(const Mask& mask);

// The slices of `array` at `positions`, which vary along `axis` and perhaps axis 0.
// A position out of range takes the nearest slice.
xla::XlaOp TakeOp(const Array& array, const Index& positions, int axis);

template <typename T>
Hlo<T> Take(const Hlo<T>& array, const Index& positions, int axis) {
  return Hlo<T>(TakeOp(array, positions, axis));
}

// Calls `body(step)` for steps from 0 up to the scalar `count`, in an HLO loop. The body
// updates the arrays in `state`, which keep their dimensions, and may read any others.
void Repeat(const Index& count, const std::vector<Array*>& state,
            const std::function<void(const Index& step)>& body);

}  // namespace tf_dynpool
