// Transposes a square of vectors in registers.
#pragma once

#include <utility>

#include "cc/core/cpu/simd/vec.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Lane i is lane `Order::Source(i)` of `a` followed by `b`.
template <typename Order, typename V, int... kLane>
DYNPOOL_INLINE V Reorder(V a, V b, std::integer_sequence<int, kLane...>) {
#if defined(__clang__) || __GNUC__ >= 12
  return __builtin_shufflevector(a, b, Order::Source(kLane)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Order::Source(kLane)...});
#endif
}

template <int kChannels, int kParity>
struct PixelsOfParity {
  static constexpr int Source(int lane) { return lane + (lane / kChannels + kParity) * kChannels; }
};

// The even or the odd pixels of `a` followed by `b`.
template <int kChannels, int kParity, typename V>
DYNPOOL_INLINE V EveryOtherPixel(V a, V b) {
  constexpr int N = sizeof(V) / sizeof a[0];
  return Reorder<PixelsOfParity<kChannels, kParity>>(a, b, std::make_integer_sequence<int, N>{});
}

template <int N, int kGroup, int kRun, bool kUpper>
struct Zipped {
  static constexpr int Source(int lane) {
    return lane / kGroup * kGroup + kUpper * kGroup / 2 + lane % kGroup / (2 * kRun) * kRun +
           lane % kRun + lane / kRun % 2 * N;
  }
};

// Within each group of kGroup lanes, or by default of 16 bytes, takes runs of kRun lanes from `a`
// and `b` in turn, out of the group's lower or upper half.
template <int kGroup = 0, int kRun = 1, typename V>
DYNPOOL_INLINE V Zip(V a, V b, bool upper) {
  constexpr int kLaneBytes = sizeof a[0], N = sizeof(V) / kLaneBytes,
                kSpan = kGroup > 0 ? kGroup : 16 / kLaneBytes;
  constexpr auto kEachLane = std::make_integer_sequence<int, N>{};
  return upper ? Reorder<Zipped<N, kSpan, kRun, true>>(a, b, kEachLane)
               : Reorder<Zipped<N, kSpan, kRun, false>>(a, b, kEachLane);
}

// Transposes the kCount x kCount runs in every group, across the vectors that
// lie kStride apart from `rows`. That takes log2(kCount) perfect shuffles.
template <int kCount, int kRun, int kStride, typename V>
DYNPOOL_INLINE void TransposeRuns(V* rows) {
#pragma GCC unroll 4
  for (int done = 1; done < kCount; done *= 2) {
    V shuffled[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount / 2; ++i) {
      const V a = rows[i * kStride], b = rows[(i + kCount / 2) * kStride];
      shuffled[2 * i] = Zip<kCount * kRun, kRun>(a, b, false);
      shuffled[2 * i + 1] = Zip<kCount * kRun, kRun>(a, b, true);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) rows[i * kStride] = shuffled[i];
  }
}

// Calls `write(i, column i)` for the square whose row i is `read(i)`. Shuffles
// within 16 bytes are the cheap ones, so they do all that they can.
template <typename Lane, typename Read, typename Write>
DYNPOOL_INLINE void TransposeSquare(Read read, Write write) {
  constexpr int N = kLanes<Lane>, kPerBlock = 16 / sizeof(Lane), kBlocks = N / kPerBlock;
  Vec<Lane, N> square[N];
#pragma GCC unroll 4
  for (int block = 0; block < N; block += kPerBlock) {
#pragma GCC unroll 16
    for (int i = block; i < block + kPerBlock; ++i) square[i] = read(i);
    TransposeRuns<kPerBlock, 1, 1>(square + block);
  }
#pragma GCC unroll 4
  for (int first = 0; first < kPerBlock; ++first) {
    if constexpr (kBlocks > 1) TransposeRuns<kBlocks, kPerBlock, kPerBlock>(square + first);
#pragma GCC unroll 4
    for (int i = first; i < N; i += kPerBlock) write(i, square[i]);
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
