// A vector of floats as a number type for geometry. See cc/core/base/numbers.h.
#pragma once

#include "cc/core/cpu/simd/formats.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <typename Real>
struct LaneMask {
  DYNPOOL_INLINE friend LaneMask operator&&(LaneMask a, LaneMask b) { return {a.bits & b.bits}; }
  DYNPOOL_INLINE friend LaneMask operator!=(LaneMask a, LaneMask b) { return {a.bits ^ b.bits}; }

  DYNPOOL_INLINE bool All() const {
#if defined(__AVX512F__)
    if constexpr (sizeof bits == 64) return _mm512_movepi32_mask(BitCast<__m512i>(bits)) == 0xffff;
#elif defined(__AVX2__)
    if constexpr (sizeof bits == 32) return _mm256_movemask_ps(BitCast<__m256>(bits)) == 0xff;
#endif
    const auto halves = BitCast<Vec<int64_t, kLanes<int64_t>>>(bits);
    int64_t all = -1;
    for (int i = 0; i < kLanes<int64_t>; ++i) all &= halves[i];
    return all == -1;
  }

  Vec<IntegerFor<Real>, kLanes<Real>> bits;
};

template <typename Real>
class Lanes {
 public:
  using Vector = Vec<Real, kLanes<Real>>;
  using Mask = LaneMask<Real>;

  Lanes() = default;
  DYNPOOL_INLINE Lanes(Real value) : vector(Splat<Real, kLanes<Real>>(value)) {}
  DYNPOOL_INLINE explicit Lanes(Vector lanes) : vector(lanes) {}

#define DYNPOOL_LANEWISE(Result, name, expression)               \
  DYNPOOL_INLINE friend Result name(Lanes first, Lanes second) { \
    const Vector a = first.vector, b = second.vector;            \
    return Result{expression};                                   \
  }
  DYNPOOL_LANEWISE(Lanes, operator+, a + b)
  DYNPOOL_LANEWISE(Lanes, operator-, a - b)
  DYNPOOL_LANEWISE(Lanes, operator*, a* b)
  DYNPOOL_LANEWISE(Lanes, operator/, a / b)
  DYNPOOL_LANEWISE(Lanes, RoundedProduct, a* b)
  DYNPOOL_LANEWISE(Mask, operator!=, a != b)
  DYNPOOL_LANEWISE(Mask, operator<, a < b)
  DYNPOOL_LANEWISE(Mask, operator<=, a <= b)
  DYNPOOL_LANEWISE(Mask, operator>, a > b)
  DYNPOOL_LANEWISE(Mask, operator>=, a >= b)
#undef DYNPOOL_LANEWISE

  DYNPOOL_INLINE friend Lanes Min(Lanes a, Lanes limit) {
    const Vector b = Opaque(limit.vector);
    return Lanes(b < a.vector ? b : a.vector);
  }
  DYNPOOL_INLINE friend Lanes Max(Lanes a, Lanes limit) {
    const Vector b = Opaque(limit.vector);
    return Lanes(a.vector < b ? b : a.vector);
  }

  DYNPOOL_INLINE friend Lanes Select(Mask condition, Lanes if_true, Lanes if_false) {
    return Lanes(condition.bits ? if_true.vector : if_false.vector);
  }

  DYNPOOL_INLINE friend Lanes Abs(Lanes x) { return Of(x.bits() & ~kSign); }

  DYNPOOL_INLINE friend Lanes RoundHalfEven(Lanes x) {
    // From here up, a Real has no fraction, so adding this one rounds.
    constexpr Real kWhole = 1 / std::numeric_limits<Real>::epsilon();
    return Select(Abs(x) < kWhole, ((Abs(x) + kWhole) - kWhole).WithSignOf(x), x);
  }

  DYNPOOL_INLINE friend Lanes RoundHalfAway(Lanes x) {
    const Lanes below = Floor(Abs(x));
    return Select(Abs(x) - below >= Real{0.5}, below + 1, below).WithSignOf(x);
  }

  DYNPOOL_INLINE friend Lanes Floor(Lanes x) {
#if defined(__AVX512F__)
    if constexpr (sizeof x == 64 && sizeof(Real) == 4) {
      return Lanes(_mm512_maskz_roundscale_ps(0xffff, x.vector, _MM_FROUND_FLOOR));
    }
#elif defined(__AVX2__)
    if constexpr (sizeof x == 32 && sizeof(Real) == 4) return Lanes(_mm256_floor_ps(x.vector));
#elif defined(__aarch64__)
    if constexpr (sizeof(Real) == 4) return Lanes(vrndmq_f32(x.vector));
#endif
    const Lanes nearest = RoundHalfEven(x);
    return Select(nearest > x, nearest - 1, nearest);
  }

  Vector vector;

 private:
  using Bits = Vec<IntegerFor<Real>, kLanes<Real>>;
  static constexpr auto kSign = std::numeric_limits<IntegerFor<Real>>::min();

  DYNPOOL_INLINE static Lanes Of(Bits bits) { return Lanes(BitCast<Vector>(bits)); }
  DYNPOOL_INLINE Bits bits() const { return BitCast<Bits>(vector); }
  DYNPOOL_INLINE Lanes WithSignOf(Lanes other) const { return Of(bits() | (other.bits() & kSign)); }
};

}  // namespace tf_dynpool::DYNPOOL_ISA
