// How stored elements become the lanes that kernels compute with, and back.
//
// A format names its `Stored` and `Lane` types, and has Load<N> and, if it can
// be an output, Store<N>.
#pragma once

#include "cc/core/base/dtype.h"
#include "cc/core/cpu/simd/vec.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace tf_dynpool::DYNPOOL_ISA {

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// The float in which sums of T are kept, and the integer of its size.
template <typename T>
using RealFor = std::conditional_t<std::is_same_v<T, double>, double, float>;
template <typename Real>
using IntegerFor = std::conditional_t<sizeof(Real) == 8, int64_t, int32_t>;

template <typename T>
inline constexpr bool kIsCompiled =
    kVectorBytes < VectorBytesOf(InstructionSet::kAvx512) || kHasAvx512<T>;

// Calls `visit` with a zero of the type for `dtype`, if this instruction set has kernels for it.
template <bool kWithIntegers = true, typename Visitor>
DYNPOOL_INLINE void WithType(DType dtype, Visitor visit) {
  VisitDType(dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (kIsCompiled<T> && (kWithIntegers || !std::is_integral_v<T>)) {
      visit(zero);
    } else {
      Unplanned("dtype");
    }
  });
}

template <typename Visitor>
DYNPOOL_INLINE void WithFloat(DType dtype, Visitor visit) {
  WithType</*kWithIntegers=*/false>(dtype, visit);
}

// The same for the input of sums in Real. In float64 they take no other type. With kEveryType,
// every instruction set compiles `visit` for all the others.
template <typename Real, bool kEveryType = false, typename Visitor>
DYNPOOL_INLINE void WithSummand(DType dtype, Visitor visit) {
  if constexpr (std::is_same_v<Real, double>) {
    dtype == DType::kFloat64 ? visit(double{}) : Unplanned("dtype");
  } else if constexpr (kEveryType) {
    VisitDType(dtype, visit);
  } else {
    WithType(dtype, visit);
  }
}

// The same for the type of sums.
template <typename Visitor>
DYNPOOL_INLINE void WithReal(DType real, Visitor visit) {
  real == DType::kFloat32 ? visit(float{}) : WithSummand<double>(real, visit);
}

// With a constant in sight, GCC compares and blends where one minimum or maximum would do.
template <typename V>
DYNPOOL_INLINE V Opaque(V vector) {
#if defined(__AVX2__) && !defined(DYNPOOL_VECTOR_BYTES)
  if constexpr (sizeof vector >= 16) asm("" : "+v"(vector));
#endif
  return vector;
}

template <typename T>
struct Plain {
  using Stored = T;
  using Lane = T;

  template <int N>
  DYNPOOL_INLINE static Vec<T, N> Load(const T* source) {
    return LoadUnaligned<Vec<T, N>>(source);
  }
  template <int N>
  DYNPOOL_INLINE static void Store(T* target, Vec<T, N> lanes) {
    StoreUnaligned(target, lanes);
  }
};

// Converts lane by lane. GCC 12 makes one instruction of this, and many of a
// __builtin_convertvector that widens.
template <typename To, int N, typename From>
DYNPOOL_INLINE Vec<To, N> LoadAs(const From* source) {
  if constexpr (sizeof(From) < 4 && std::is_floating_point_v<To>) {
    return __builtin_convertvector(LoadAs<IntegerFor<To>, N>(source), Vec<To, N>);
#if defined(__AVX2__) && !defined(__AVX512F__)
  } else if constexpr (sizeof(From) == 8 && std::is_integral_v<From> && std::is_same_v<To, float> &&
                       N == 8) {
    // AVX2 converts only 32-bit integers, which most 64-bit ones fit.
    const auto first = LoadUnaligned<__m256>(source), second = LoadUnaligned<__m256>(source + 4);
    const auto low = BitCast<Vec<int32_t, 8>>(_mm256_shuffle_ps(first, second, 0x88)),
               high = BitCast<Vec<int32_t, 8>>(_mm256_shuffle_ps(first, second, 0xdd));
    const auto rest =
        BitCast<__m256i>(std::is_signed_v<From> ? high ^ low >> 31 : high | low >> 31);
    Vec<float, 8> lanes = _mm256_cvtepi32_ps(_mm256_permute4x64_epi64(BitCast<__m256i>(low), 0xd8));
    if (_mm256_testz_si256(rest, rest)) return lanes;
    for (int i = 0; i < N; ++i) lanes[i] = static_cast<float>(source[i]);
    return lanes;
#endif
  } else if constexpr (N == 1) {
    return Vec<To, N>{static_cast<To>(*source)};
  } else {
    Vec<To, N> lanes{};
#pragma GCC unroll 32
    for (int i = 0; i < N; ++i) lanes[i] = static_cast<To>(source[i]);
    return lanes;
  }
}

template <int N>
DYNPOOL_INLINE void StoreHalfBits(void* target, Vec<uint32_t, N> bits) {
  StoreUnaligned(target, __builtin_convertvector(bits, Vec<uint16_t, N>));
}

template <int N>
DYNPOOL_INLINE Vec<float, N> LoadHalf(const BFloat16* source) {
  return BitCast<Vec<float, N>>(LoadAs<uint32_t, N>(source) << 16);
}

template <int N>
DYNPOOL_INLINE void StoreHalf(BFloat16* target, Vec<float, N> lanes) {
  const auto bits = BitCast<Vec<uint32_t, N>>(lanes);
  const auto rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  StoreHalfBits<N>(target, lanes == lanes ? rounded : (bits >> 16) | 0x40);
}

template <int N>
DYNPOOL_INLINE Vec<float, N> LoadHalf(const Float16* source) {
#if defined(__AVX512F__)
  if constexpr (N == 16) return _mm512_maskz_cvtph_ps(0xffff, LoadUnaligned<__m256i>(source));
#endif
#if defined(__F16C__)
  if constexpr (N == 8) return _mm256_cvtph_ps(LoadUnaligned<__m128i>(source));
  if constexpr (N <= 4) {
    uint64_t halves = 0;
    std::memcpy(&halves, source, N * sizeof *source);
    const __m128 lanes = _mm_cvtph_ps(_mm_cvtsi64_si128(halves));
    return LoadUnaligned<Vec<float, N>>(&lanes);
  }
#endif
  using Bits = Vec<uint32_t, N>;
  using Signed = Vec<int32_t, N>;
  const Bits half = LoadAs<uint32_t, N>(source);
  const auto magnitude = BitCast<Signed>(half & 0x7fff);
  const auto subnormal =
      BitCast<Signed>(__builtin_convertvector(magnitude, Vec<float, N>) * 0x1p-24f);
  const Signed normal = (magnitude << 13) + ((127 - 15) << 23);
  Signed bits = magnitude < 0x400 ? subnormal : normal;
  bits = magnitude >= 0x7c00 ? bits | 0x7f800000 : bits;
  bits = magnitude > 0x7c00 ? bits | 0x00400000 : bits;
  return BitCast<Vec<float, N>>(BitCast<Bits>(bits) | (half & 0x8000) << 16);
}

template <int N>
DYNPOOL_INLINE void StoreHalf(Float16* target, Vec<float, N> lanes) {
#if defined(__AVX512F__)
  if constexpr (N == 16) {
    return StoreUnaligned(target, _mm512_maskz_cvtps_ph(0xffff, lanes, _MM_FROUND_TO_NEAREST_INT));
  }
#endif
#if defined(__F16C__)
  if constexpr (N == 8) {
    return StoreUnaligned(target, _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
  }
  if constexpr (N <= 4) {
    __m128 four = {};
    for (int i = 0; i < N; ++i) four[i] = lanes[i];
    const int64_t halves = _mm_cvtsi128_si64(_mm_cvtps_ph(four, _MM_FROUND_TO_NEAREST_INT));
    return static_cast<void>(std::memcpy(target, &halves, N * sizeof *target));
  }
#endif
  using Bits = Vec<uint32_t, N>;
  using Signed = Vec<int32_t, N>;
  const auto bits = BitCast<Bits>(lanes);
  const auto magnitude = BitCast<Signed>(bits & 0x7fffffff);
  // Floats near 0.5 are as far apart as subnormal halves, so the sum rounds.
  const Signed subnormal = BitCast<Signed>(BitCast<Vec<float, N>>(magnitude) + 0.5f) - 0x3f000000;
  const Signed normal = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  Signed half = magnitude < 0x38800000 ? subnormal : normal;
  half = half > 0x7c00 ? Splat<int32_t, N>(0x7c00) : half;
  half = magnitude > 0x7f800000 ? ((magnitude >> 13) & 0x3ff) | 0x7e00 : half;
  StoreHalfBits<N>(target, BitCast<Bits>(half) | ((bits >> 16) & 0x8000));
}

// Rounds to nearest even and saturates. NaN gives 0.
template <int N, typename Real, typename Integer>
DYNPOOL_INLINE void StoreRounded(Integer* target, Vec<Real, N> lanes) {
#if defined(__AVX512F__)
  if constexpr (N == 16 && std::is_same_v<Real, float> && std::is_same_v<Integer, uint8_t>) {
    // The maximum gives its second operand for a NaN. What is too large becomes 2^31, without sign.
    const __m512 positive = _mm512_maskz_max_ps(0xffff, lanes, __m512{});
    return StoreUnaligned(
        target, _mm512_maskz_cvtusepi32_epi8(0xffff, _mm512_maskz_cvtps_epi32(0xffff, positive)));
  }
#endif
#if defined(__AVX2__)
  if constexpr (N == 8 && std::is_same_v<Real, float> && std::is_same_v<Integer, uint8_t>) {
    // A NaN passes the minimum, and becomes the lowest integer.
    const __m256i whole = _mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(255), lanes));
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    return StoreUnaligned(target, _mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
  }
#endif
  using Limits = std::numeric_limits<Integer>;
  using V = Vec<Real, N>;
  // From here up, a Real has no fraction, so adding this one rounds.
  constexpr Real kWhole = 1 / std::numeric_limits<Real>::epsilon();
  const V low = Opaque(Splat<Real, N>(Limits::min()));
  const V high = Opaque(Splat<Real, N>(static_cast<Real>(Limits::max())));
  lanes = lanes == lanes ? lanes : V{};
  lanes = lanes > low ? lanes : low;
  lanes = lanes < high ? lanes : high;
  if constexpr (sizeof(Integer) <= 2) {
    const V rounded = (lanes + Real{1.5} * kWhole) - Real{1.5} * kWhole;
    const auto shorts = __builtin_convertvector(__builtin_convertvector(rounded, Vec<int32_t, N>),
                                                Vec<uint16_t, N>);
    StoreUnaligned(target, __builtin_convertvector(shorts, Vec<Integer, N>));
  } else {
    const V shift = lanes < 0 ? Splat<Real, N>(-kWhole) : Splat<Real, N>(kWhole);
    const V rounded = ((lanes > -kWhole) & (lanes < kWhole)) ? (lanes + shift) - shift : lanes;
    // `high` may have been rounded up, out of the integer's range.
    for (int i = 0; i < N; ++i) {
      target[i] = rounded[i] < high[i] ? static_cast<Integer>(rounded[i]) : Limits::max();
    }
  }
}

// Any number as a float of type Real.
template <typename T, typename Real>
struct Converted {
  using Stored = T;
  using Lane = Real;

  template <int N>
  DYNPOOL_INLINE static Vec<Real, N> Load(const T* source) {
    if constexpr (kIsHalf<T>) {
      return __builtin_convertvector(LoadHalf<N>(source), Vec<Real, N>);
    } else {
      return LoadAs<Real, N>(source);
    }
  }
  template <int N>
  DYNPOOL_INLINE static void Store(T* target, Vec<Real, N> lanes) {
    if constexpr (kIsHalf<T>) {
      StoreHalf<N>(target, __builtin_convertvector(lanes, Vec<float, N>));
    } else if constexpr (std::is_integral_v<T>) {
      StoreRounded<N, Real>(target, lanes);
    } else {
      const auto converted = __builtin_convertvector(lanes, Vec<T, N>);
      StoreUnaligned(target, converted);
    }
  }
};

template <typename T, typename Real>
using AsReal = std::conditional_t<std::is_same_v<T, Real>, Plain<T>, Converted<T, Real>>;

// What any element beats or ties in a maximum.
template <typename Lane>
inline constexpr Lane kLowest =
    std::numeric_limits<Lane>::has_infinity ? -std::numeric_limits<Lane>::infinity()
                                            : std::numeric_limits<Lane>::min();

// Floats with NaN replaced by -inf, so that it never wins.
template <typename T>
struct WithoutNaN : Plain<T> {
  template <int N>
  DYNPOOL_INLINE static Vec<T, N> Load(const T* source) {
    const Vec<T, N> lanes = LoadUnaligned<Vec<T, N>>(source);
    const Vec<T, N> lowest = Opaque(Splat<T, N>(kLowest<T>));
    return lanes > lowest ? lanes : lowest;
  }
};

// 16-bit floats as int16 in the same order, with NaN and -inf at the lowest.
template <typename T>
struct HalfAsInteger {
  using Stored = T;
  using Lane = int16_t;
  static constexpr int16_t kInfinity = std::is_same_v<T, Float16> ? 0x7c00 : 0x7f80;

  template <int N>
  DYNPOOL_INLINE static Vec<Lane, N> Load(const T* source) {
    const auto bits = LoadUnaligned<Vec<Lane, N>>(source);
    const Vec<Lane, N> magnitude = bits & 0x7fff;
    return magnitude > kInfinity ? Splat<Lane, N>(kLowest<Lane>) : magnitude ^ (bits >> 15);
  }
  template <int N>
  DYNPOOL_INLINE static void Store(T* target, Vec<Lane, N> lanes) {
    const Vec<Lane, N> negative_infinity = Splat<Lane, N>(~kInfinity);
    lanes = lanes > negative_infinity ? lanes : negative_infinity;
    StoreUnaligned(target, lanes ^ ((lanes >> 15) & 0x7fff));
  }
};

// For taking maxima.
template <typename T>
using Ordered =
    std::conditional_t<kIsHalf<T>, HalfAsInteger<T>,
                       std::conditional_t<std::is_floating_point_v<T>, WithoutNaN<T>, Plain<T>>>;

// For any element of a maximum but the first: there a NaN loses by itself.
template <typename Format>
using KeepingNaN = std::conditional_t<std::is_floating_point_v<typename Format::Lane>,
                                      Plain<typename Format::Lane>, Format>;

// For finding winners: integers in the order of the floats. The two zeros tie,
// and NaN ranks below -inf but above kLowest, which stands for no element.
template <typename T>
struct Ranked {
  using Stored = T;
  using Real = RealFor<T>;
  using Lane = IntegerFor<Real>;

  template <int N>
  DYNPOOL_INLINE static Vec<Lane, N> Load(const T* source) {
    const Vec<Real, N> lanes = AsReal<T, Real>::template Load<N>(source);
    const auto bits = BitCast<Vec<Lane, N>>(lanes);
    const Vec<Lane, N> rank = bits < 0 ? -(bits & std::numeric_limits<Lane>::max()) : bits;
    return lanes == lanes ? rank : Splat<Lane, N>(kLowest<Lane> + 1);
  }
};

}  // namespace tf_dynpool::DYNPOOL_ISA
