// The pass along rows that flat_rows.h plans.
#pragma once

#include "cc/core/cpu/bilinear/flat_rows.h"
#include "cc/core/cpu/simd/row_groups.h"

namespace tf_dynpool::DYNPOOL_ISA {

using FloatLanes = Vec<float, kLanes<float>>;
using LaneNumbers = Vec<int32_t, kLanes<float>>;

// Only the low bits of each lane's number count.
DYNPOOL_INLINE FloatLanes PickLanes(FloatLanes from, LaneNumbers lanes) {
#if defined(__AVX512F__)
  // The form without a mask trips -Wuninitialized in GCC's own header.
  return _mm512_maskz_permutexvar_ps(0xffff, BitCast<__m512i>(lanes), from);
#elif defined(__AVX2__) && !defined(DYNPOOL_VECTOR_BYTES)
  return _mm256_permutevar8x32_ps(from, BitCast<__m256i>(lanes));
#else
  FloatLanes picked;
  for (int i = 0; i < kLanes<float>; ++i) picked[i] = from[lanes[i] % kLanes<float>];
  return picked;
#endif
}

DYNPOOL_INLINE FloatLanes PickLanes(FloatLanes first, FloatLanes second, LaneNumbers lanes) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_ps(first, BitCast<__m512i>(lanes), second);
#else
  return lanes < kLanes<float> ? PickLanes(first, lanes) : PickLanes(second, lanes);
#endif
}

// One vector's part of the table, which several rows share.
struct VectorShuffles {
  DYNPOOL_INLINE VectorShuffles(const LineShuffles& line, int part)
      : low(LoadUnaligned<LaneNumbers>(line.low_lanes + part * kLanes<float>)),
        high(LoadUnaligned<LaneNumbers>(line.high_lanes + part * kLanes<float>)),
        weights(LoadUnaligned<FloatLanes>(line.weights + part * kLanes<float>)),
        left(line.low_starts[part]),
        right(line.high_starts[part]) {}

  template <bool kPicksFromBoth, typename In>
  DYNPOOL_INLINE FloatLanes Lerp(const typename In::Stored* row) const {
    const FloatLanes first = In::template Load<kLanes<float>>(row + left),
                     second = In::template Load<kLanes<float>>(row + right);
    const auto a = kPicksFromBoth ? PickLanes(first, second, low) : PickLanes(first, low),
               b = kPicksFromBoth ? PickLanes(first, second, high) : PickLanes(second, high);
    return a + (b - a) * weights;
  }

  LaneNumbers low, high;
  FloatLanes weights;
  int64_t left, right;
};

// Both blocks have whole rows.
template <bool kPicksFromBoth, typename In>
[[gnu::noinline, gnu::flatten]] void LerpFlatRows(const LineShuffles* lines,
                                                  const Block<Plain<float>>& out,
                                                  const Block<In>& in) {
  constexpr int N = kLanes<float>, kElements = LineShuffles::kElements;
  const int64_t length = out.RowLength();
  ForEachGroupOfRows(out, in, [=](auto targets, auto sources) {
    const LineShuffles* line = lines;
    for (int64_t next = 0; next < length; next += kElements, ++line) {
      for (int part = 0; part < kElements / N; ++part) {
        const VectorShuffles shuffles(*line, part);
        const int64_t offset = std::min(next, length - kElements) + part * N;
#pragma GCC unroll 4
        for (int i = 0; i < kSharingRows; ++i) {
          StoreUnaligned(targets[i] + offset, shuffles.Lerp<kPicksFromBoth, In>(sources[i]));
        }
      }
    }
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
