// Bilinear resizing along rows of narrow pixels, several rows at a time.
#pragma once

#include "cc/core/cpu/row_groups.h"
#include "cc/core/quads.h"

namespace tf_dynpool::DYNPOOL_ISA {

// The first `count` columns neither are nor read the last.
template <int N, typename Width, typename In>
[[gnu::noinline, gnu::flatten]] void LerpPixels(const Lerp<float>* lerps, int64_t count,
                                                Width width, const Block<Plain<float>>& out,
                                                const Block<In>& in) {
  const int64_t channels = in.col_stride, origin = in.tile.cols.begin;
  lerps += out.tile.cols.begin;
  ForEachGroupOfRows(out, in, [=](auto targets, auto sources) {
    for (int64_t col = 0; col < count; ++col) {
      const int64_t low = (lerps[col].low - origin) * channels,
                    high = (lerps[col].high - origin) * channels;
      const auto weight = Splat<float, N>(lerps[col].weight);
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min<int64_t>(next, width - N);
#pragma GCC unroll 4
        for (int i = 0; i < kSharingRows; ++i) {
          const auto a = In::template Load<N>(sources[i] + low + offset),
                     b = In::template Load<N>(sources[i] + high + offset);
          StoreUnaligned(targets[i] + col * channels + offset, a + (b - a) * weight);
        }
      }
    }
  });
}

// The baseline has no shuffle that takes its lanes from a register.
#if defined(__AVX2__)
// For whole rows. `in` starts at their first column.
[[gnu::noinline, gnu::flatten]] inline void LerpQuads(const Quads* table,
                                                      const Block<Plain<float>>& out,
                                                      const Block<Plain<float>>& in) {
  const int64_t length = out.RowLength();
  ForEachGroupOfRows(out, in, [=](auto targets, auto sources) {
    for (int64_t at = 0; at < length; at += 8) {
      const Quads& quads = table[static_cast<uint64_t>(at) / Quads::kElements];
      const int first = at & (Quads::kElements - 1);
      const auto picker = [&](const int32_t* starts, const int32_t* lanes) {
        return [left = starts[first / 4], right = starts[first / 4 + 1],
                lanes = LoadUnaligned<__m256i>(lanes + first)](const float* row) {
          const __m256 both = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(row + left)),
                                                   _mm_loadu_ps(row + right), 1);
          return _mm256_permutevar_ps(both, lanes);
        };
      };
      const auto low = picker(quads.low_starts, quads.low_lanes),
                 high = picker(quads.high_starts, quads.high_lanes);
      const auto weights = LoadUnaligned<__m256>(quads.weights + first);
#pragma GCC unroll 4
      for (int i = 0; i < kSharingRows; ++i) {
        const __m256 a = low(sources[i]), b = high(sources[i]);
        StoreUnaligned(targets[i] + at, a + (b - a) * weights);
      }
    }
  });
}
#endif

}  // namespace tf_dynpool::DYNPOOL_ISA
