// Sliding maxima along a dense row of narrow pixels, with a stride of 1.
//
// The row is one run of numbers, and a pixel's neighbour lies a fixed distance on, so every vector
// is full. Each pass makes windows four times as long out of those of the pass before.
// Over one channel, windows of up to four pixels may also have a stride of 2.
#pragma once

#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <typename Format>
class FlatMax {
 public:
  using Stored = typename Format::Stored;
  using Lane = typename Format::Lane;
  static constexpr int N = kLanes<Lane>;

  // `row` holds all that the windows of `result` span, padding included, and has room for one more
  // vector for each step of the stride. It is overwritten.
  template <int kStride = 1>
  [[gnu::noinline, gnu::flatten]] static void Run(int64_t ksize, int64_t channels, Stored* row,
                                                  int64_t length, Stored* result) {
    // The passes keep lanes in place of what was stored, which has the same size.
    Lane* const lanes = reinterpret_cast<Lane*>(row);
    int64_t reach = 1;
    const auto lengthen = [&](auto format, const auto* source) {
      const int64_t gap = reach * channels, end = length + (ksize - 4 * reach) * channels;
      for (int64_t i = 0; i < end; i += N) {
        StoreUnaligned(lanes + i, Largest<4, decltype(format)>(source + i, gap, 3 * gap));
      }
      reach *= 4;
    };
    const auto finish = [&](auto format, const auto* source) {
      const int64_t gap = reach * channels, last = (ksize - reach) * channels;
      Stored* const target = length < N ? row : result;
      WithCount<2, 3, 4>(CeilDiv(ksize, reach), [&](auto taps) {
        ForEachVector<N>(std::max<int64_t>(length, N), [&](int64_t i) {
          PrefetchAhead<N>(target + i);
          const auto largest = [&](int64_t at) DYNPOOL_INLINE_LAMBDA {
            return Largest<taps, decltype(format)>(source + at, gap, last);
          };
          if constexpr (kStride == 1) {
            Format::template Store<N>(target + i, largest(i));
          } else {
            Format::template Store<N>(target + i,
                                      EveryOtherPixel<1, 0>(largest(2 * i), largest(2 * i + N)));
          }
        });
      });
      if (target == row) std::memcpy(result, row, length * sizeof(Stored));
    };
    if constexpr (kStride == 1) {
      if (ksize > 4) {
        lengthen(KeepingNaN<Format>{}, row);
        while (4 * reach < ksize) lengthen(Plain<Lane>{}, lanes);
        return finish(Plain<Lane>{}, lanes);
      }
    }
    finish(KeepingNaN<Format>{}, row);
  }

 private:
  // Of the vectors that lie `gap` apart, but for the last, which may overlap its neighbour.
  template <int kTaps, typename In>
  DYNPOOL_INLINE static Vec<Lane, N> Largest(const typename In::Stored* source, int64_t gap,
                                             int64_t last) {
    Vec<Lane, N> max = In::template Load<N>(source);
#pragma GCC unroll 3
    for (int tap = 1; tap < kTaps; ++tap) {
      max = Winner(max, In::template Load<N>(source + (tap == kTaps - 1 ? last : tap * gap)));
    }
    return max;
  }
};

}  // namespace tf_dynpool::DYNPOOL_ISA
