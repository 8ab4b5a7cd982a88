// The steps of scatter_by_rows.simd.cc along one row of windows.
#pragma once

#include "cc/core/cpu/max/scatter/scatter.h"
#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Among equal maxima the lowest key wins. From the top, a key holds these flags, the tap down
// the window, and the tap along it.
inline constexpr int kTapBits = 14, kTapMask = (1 << kTapBits) - 1;
inline constexpr int kOnlyNaN = 1 << 2 * kTapBits, kPadding = 2 * kOnlyNaN;
static_assert(ScatterByRows::kLongestWindow <= kTapMask);

// Its steps take whole packs, and so run over into the margins of its rows.
template <typename Real>
struct WindowRow {
  using Key = IntegerFor<Real>;
  static constexpr int N = kLanes<Real>, K = kPackVectors;
  using Reals = Pack<Vec<Real, N>, K>;

  // Picks a tap for each of `count` windows, which start `step` elements apart from `first` on.
  // `ahead` moves on by its step for each element of a window.
  template <int kTaps>
  [[gnu::noinline, gnu::flatten]] static void Choose(WindowRow row, int64_t first, int64_t count,
                                                     int64_t step, Lookahead ahead) {
    const int64_t last = first + (count - 1) * step;
    // It may take fewer vectors to choose for every position, as if the stride were 1.
    if (count < K || step <= RoundUp(row.channels, N)) {
      ahead.step = ahead.step * N * K * row.channels / step;
      for (int64_t at = first; at < last + row.channels; at += N * K)
        row.template ChooseAt<kTaps>(at, N, ahead);
      return;
    }
    ahead.step = ahead.step * K * row.channels / CeilDiv(row.channels, int64_t{N});
    for (int64_t next = first; next <= last; next += K * step) {
      const int64_t start = std::min(next, last - (K - 1) * step);
      for (int64_t at = start; at < start + row.channels; at += N)
        row.template ChooseAt<kTaps>(at, step, ahead);
    }
  }

  // What the columns from `at` have won of the windows that start less than `taps` columns before.
  template <int kTaps>
  DYNPOOL_INLINE Reals Collect(int64_t at, int64_t taps) const {
    Reals sum = Reals::Of([](int) { return Vec<Real, N>{}; });
    Vec<Key, N> here{};
    ForTaps<kTaps>(taps, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
      const int64_t from = at - tap * channels;
      const Reals offered = Load(values + from);
      Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        const auto is_chosen = LoadUnaligned<Vec<Key, N>>(choices + from + i * N) == here;
        sum[i] += is_chosen ? offered[i] : Vec<Real, N>{};
      });
      here += 1;
    });
    return sum;
  }

  // For a pack whose vectors lie `gap` apart.
  template <int kTaps>
  DYNPOOL_INLINE void ChooseAt(int64_t at, int64_t gap, Lookahead& ahead) const {
    using Bits = Vec<std::make_unsigned_t<Key>, N>;
    ahead.Advance<K * kVectorBytes>();
    Reals max = Load(maxima + at, gap);
    ForTaps<kTaps - 1>(ksize - 1, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
      max = Winner(max, Load(maxima + at + (tap + 1) * channels, gap));
    });
    auto lowest = Pack<Bits, K>::Of([](int) { return ~Bits{}; });
    Bits here{};
    ForTaps<kTaps>(ksize, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
      const int64_t from = at + tap * channels;
      const Reals others = Load(maxima + from, gap);
      Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        const Bits key =
            LoadUnaligned<Bits>(keys + from + i * gap) | here | BitCast<Bits>(others[i] != max[i]);
        lowest[i] = key < lowest[i] ? key : lowest[i];
      });
      here += 1;
    });
    Reals::ForEach([&](int i) { StoreUnaligned(choices + at + i * gap, lowest[i] & kTapMask); });
  }

  DYNPOOL_INLINE static Reals Load(const Real* source, int64_t gap = N) {
    return Reals::Of([=](int i) { return LoadUnaligned<Vec<Real, N>>(source + i * gap); });
  }

  int64_t ksize, channels;
  // Of each column, counted from the tile's first.
  Real* maxima;
  Key* keys;
  // Of each window, at the column where it starts. All other values are zero.
  Key* choices;
  Real* values;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
