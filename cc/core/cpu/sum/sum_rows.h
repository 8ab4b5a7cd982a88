// Short sums along rows, several lines at a time. They round as SumLine does.
#pragma once

#include "cc/core/cpu/simd/row_groups.h"
#include "cc/core/cpu/sum/weighted_sum.h"

namespace tf_dynpool::DYNPOOL_ISA {

// `out` and `in` give the positions and pitches of every line.
template <int N, size_t kLines, typename Width, typename Real>
[[gnu::noinline, gnu::flatten]] void SumSideBySide(TapTable table, Width width,
                                                   Line<Plain<Real>> out, Line<Plain<Real>> in,
                                                   std::array<Real*, kLines> targets,
                                                   std::array<const Real*, kLines> sources,
                                                   Lookahead& lookahead) {
  using Sums = Pack<Vec<Real, N>, kLines>;
  const int64_t pitch = table.step * in.pitch;
  Lookahead ahead = lookahead;
  for (int64_t output = out.positions.begin; output < out.positions.end; ++output) {
    const Taps taps = table.taps[output];
    const int64_t first = (taps.first - in.positions.begin) * in.pitch;
    const int64_t target = (output - out.positions.begin) * out.pitch;
    ForEachVector<N>(width, [&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
      const Real* weight = static_cast<const Real*>(table.weights) + taps.offset;
      int64_t at = first + offset;
      const auto term = [&](int i) {
        return LoadUnaligned<Vec<Real, N>>(sources[i] + at) * *weight;
      };
      Sums sums = taps.count == 0 ? Sums::Of([](int) { return Vec<Real, N>{}; }) : Sums::Of(term);
      for (int32_t tap = 1; tap < taps.count; ++tap) {
        at += pitch;
        weight += table.weight_step;
        Sums::ForEach([&](int i) { sums[i] += term(i); });
      }
      Sums::ForEach([&](int i) { StoreUnaligned(targets[i] + target + offset, sums[i]); });
    });
    ahead.Advance();
  }
  lookahead = ahead;
}

// For the strips of up to four channels. Each channel is a line.
template <typename Real>
void SumStrip(const TapTable& table, int64_t channels, Line<Plain<Real>> out, Line<Plain<Real>> in,
              Lookahead& ahead) {
  constexpr std::integral_constant<int, kLanes<Real>> kWidth;
  WithCount<1, 2, 3, 4>(channels, [&](auto lines) {
    std::array<Real*, lines> targets;
    std::array<const Real*, lines> sources;
    for (int i = 0; i < lines; ++i) {
      targets[i] = out.data + i * kWidth;
      sources[i] = in.data + i * kWidth;
    }
    SumSideBySide<kWidth>(table, kWidth, out, in, targets, sources, ahead);
  });
}

// For at least four channels. No column of `out` is or reads the last of its row.
inline void SumPixels(const TapTable& table, const Block<Plain<float>>& out,
                      const Block<Plain<float>>& in, Lookahead& ahead) {
  WithPixelVectors<4>(out.tile.channels.size(), [&](auto lanes, auto width) {
    ForEachGroupOfRows(out, in, [&](auto targets, auto sources) {
      SumSideBySide<lanes>(table, width, out.Along(0, 0), in.Along(0, 0), targets, sources, ahead);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
