// The compiler's vector extensions, at the width of the instruction set in use.
//
// Each .simd.cc file is compiled once per instruction set, and all its headers define lies
// in the namespace DYNPOOL_ISA: the linker keeps one copy of an inline function,
// and that must not be the AVX-512 copy on a CPU without it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Tests set a width, to take the paths of an instruction set that their machine lacks.
#if defined(DYNPOOL_VECTOR_BYTES)
inline constexpr int kVectorBytes = DYNPOOL_VECTOR_BYTES;
#elif defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <typename T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <typename T, int N>
struct VecOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <typename T, int N>
using Vec = typename VecOf<T, N>::type;

template <typename T, int N>
DYNPOOL_INLINE Vec<T, N> Splat(T value) {
  return static_cast<T>(value) - Vec<T, N>{};
}

template <typename V>
DYNPOOL_INLINE V LoadUnaligned(const void* source) {
  V vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <typename To, typename From>
DYNPOOL_INLINE To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return LoadUnaligned<To>(&from);
}

template <typename V>
DYNPOOL_INLINE void StoreUnaligned(void* target, const V& vector) {
  std::memcpy(target, &vector, sizeof vector);
}

// Neighbouring vectors that share the cost of a loop's branches and tables.
template <typename V, int K>
struct Pack {
  template <typename Body>
  DYNPOOL_INLINE static void ForEach(Body body) {
#pragma GCC unroll 4
    for (int i = 0; i < K; ++i) body(i);
  }
  template <typename Make>
  DYNPOOL_INLINE static Pack Of(Make make) {
    Pack pack;
    ForEach([&](int i) { pack.parts[i] = make(i); });
    return pack;
  }
  DYNPOOL_INLINE V& operator[](int i) { return parts[i]; }
  DYNPOOL_INLINE const V& operator[](int i) const { return parts[i]; }

  V parts[K];
};

// Calls `body` with the lane count, as a type, of the widest vector that fits
// in `width` elements. Below kFewestBytes it has one lane.
template <typename Lane, int kFewestBytes = 8, int N = kLanes<Lane>, typename Body>
DYNPOOL_INLINE void WithLanes(int64_t width, Body body) {
  if (width >= N) {
    body(std::integral_constant<int, N>{});
  } else if constexpr (N > 1) {
    WithLanes<Lane, kFewestBytes, (N * sizeof(Lane) > kFewestBytes ? N / 2 : 1)>(width, body);
  }
}

inline constexpr int kPackVectors = std::min<int>(kPackBytes / kVectorBytes, 4);

// The same, and with the number of vectors in a pack: as many as make two cache lines, or one.
// Its callers leave pixels of less than 16 bytes to strips, as a rule.
template <typename Lane, typename Body>
DYNPOOL_INLINE void WithPacks(int64_t width, Body body) {
  constexpr int N = kLanes<Lane>, K = kPackVectors;
  if (width >= N * K)
    return body(std::integral_constant<int, N>{}, std::integral_constant<int, K>{});
  WithLanes<Lane, 16>(width, [&](auto lanes) { body(lanes, std::integral_constant<int, 1>{}); });
}

// Calls `body` with `count` as a type. It is one of kCounts.
template <int... kCounts, typename Body>
DYNPOOL_INLINE void WithCount(int64_t count, Body body) {
  const bool is_listed =
      (... || (count == kCounts && (body(std::integral_constant<int, kCounts>{}), true)));
  if (!is_listed) Unplanned("number of taps");
}

// Calls `body(tap)` for each of `taps`, which is kKnown if that is positive.
template <int kKnown, typename Body>
DYNPOOL_INLINE void ForTaps(int64_t taps, Body body) {
  if constexpr (kKnown > 0) {
#pragma GCC unroll 5
    for (int tap = 0; tap < kKnown; ++tap) body(tap);
  } else {
    for (int64_t tap = 0; tap < taps; ++tap) body(tap);
  }
}

// Covers `width` >= N elements with vectors. The last overlaps the one before
// it, so `body` must give the same result when it sees an element twice.
template <int N, typename Body>
DYNPOOL_INLINE void ForEachVector(int64_t width, Body body) {
  const int64_t last = width - N;
  for (int64_t offset = 0; offset < last; offset += N) body(offset);
  body(last);
}

}  // namespace tf_dynpool::DYNPOOL_ISA
