// Bilinear resizing along rows of narrow pixels. Several rows share each look at the table.
#pragma once

#include "cc/core/cpu/passes.h"
#include "cc/core/quads.h"

namespace tf_dynpool::DYNPOOL_ISA {

inline constexpr int kSharingRows = 4;

// Calls `body(targets, sources)` with the starts of kSharingRows rows. The last may repeat.
template <typename In, typename Body>
DYNPOOL_INLINE void ForEachGroupOfRows(const Block<Plain<float>>& out, const Block<In>& in,
                                       Body body) {
  const int64_t height = out.tile.rows.size();
  for (int64_t image = 0; image < out.tile.images.size(); ++image) {
    for (int64_t row = 0; row < height; row += kSharingRows) {
      std::array<float*, kSharingRows> targets;
      std::array<const typename In::Stored*, kSharingRows> sources;
#pragma GCC unroll 4
      for (int i = 0; i < kSharingRows; ++i) {
        targets[i] = out.Row(image, std::min(row + i, height - 1));
        sources[i] = in.Row(image, std::min(row + i, height - 1));
      }
      body(targets, sources);
    }
  }
}

// For pixels of at most N channels. The surplus lanes reach into the next pixel, so the first
// `count` columns neither are nor read the last.
template <int N, typename In>
[[gnu::noinline, gnu::flatten]] void LerpPixels(const Lerp<float>* lerps, int64_t count,
                                                const Block<Plain<float>>& out,
                                                const Block<In>& in) {
  const int64_t channels = in.col_stride, origin = in.tile.cols.begin;
  lerps += out.tile.cols.begin;
  ForEachGroupOfRows(out, in, [=](auto targets, auto sources) {
    for (int64_t col = 0; col < count; ++col) {
      const int64_t low = (lerps[col].low - origin) * channels,
                    high = (lerps[col].high - origin) * channels;
      const auto weight = Splat<float, N>(lerps[col].weight);
#pragma GCC unroll 4
      for (int i = 0; i < kSharingRows; ++i) {
        const auto a = In::template Load<N>(sources[i] + low),
                   b = In::template Load<N>(sources[i] + high);
        StoreUnaligned(targets[i] + col * channels, a + (b - a) * weight);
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
