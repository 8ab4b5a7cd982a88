// The maxima of windows of up to 3 x 3, read directly, where two passes do not pay.
#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/max/window_max.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// A window that is smaller than kSide, or cut short by the border, repeats its last taps.
template <int kSide, typename Format, bool kMirrors = false>
class OnePassMax {
 public:
  static void Run(const MaxInOnePass& job, const Block<Format>& result,
                  const Block<Format>& input) {
    const Tile& tile = result.tile;
    const PoolAxis& axis = job.cols.axis;
    const int64_t whole_end =
        std::min((axis.input + axis.pad_before - axis.ksize) / axis.stride + 1, tile.cols.end);
    for (int64_t image = 0; image < tile.images.size(); ++image) {
      for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
        const auto out = result.Along(image, row - tile.rows.begin);
        for (int64_t col = tile.cols.begin; col < tile.cols.end;) {
          const Window down = job.rows.windows[row], along = job.cols.windows[col];
          const bool is_whole = along.Taps() == axis.ksize && !axis.is_adaptive;
          const Range cols = {col, is_whole ? whole_end : col + 1};
          const auto line = input.Along(image, down.first - input.tile.rows.begin);
          const int64_t step = cols.size() > 1 ? axis.stride * line.pitch : 0;
          // In a flat row, alike windows make one wide pixel, which fills its vectors.
          const int64_t merged = job.has_flat_rows ? cols.size() : 1;
          const int64_t width = merged * tile.channels.size();
          WithLanes<Lane>(width, [&](auto lanes) {
            RunAlike<lanes>(out.Part({col, cols.end - merged + 1}), width, line.At(along.first),
                            step, OffsetsOf(down, input.row_stride), OffsetsOf(along, line.pitch),
                            line.stream);
          });
          col = cols.end;
        }
      }
    }
  }

 private:
  using Lane = typename Format::Lane;
  using Stored = typename Format::Stored;
  using Offsets = std::array<int64_t, kSide>;

  static Offsets OffsetsOf(Window window, int64_t pitch) {
    Offsets offsets;
    for (int tap = 0; tap < kSide; ++tap) offsets[tap] = std::min(tap, window.Taps() - 1) * pitch;
    return offsets;
  }

  // For windows that lie `step` apart. It compares in the order of the two passes, so that a zero
  // gets the same sign.
  template <int N>
  [[gnu::noinline, gnu::flatten]] static void RunAlike(Line<Format> out, int64_t channels,
                                                       const Stored* corner, int64_t step,
                                                       Offsets rows, Offsets cols,
                                                       bool outgrows_cache) {
    for (int64_t col = out.positions.begin; col < out.positions.end; ++col, corner += step) {
      out.template Fill<N>(col, channels, [&](int64_t offset) -> Vec<Lane, N> {
        const auto tap = [&](int y, int x) {
          return corner + offset + (y ? rows[y] : 0) + (x ? cols[x] : 0);
        };
        // The hardware's prefetcher cannot keep up with several rows that advance in bursts.
#pragma GCC unroll 6
        for (int i = 0; i < 2 * kSide; ++i) {
          if (outgrows_cache || N * sizeof(Stored) == 64) Prefetch(tap(i / 2, i % 2), 4096);
        }
        const auto load = [&](int i) -> Vec<Lane, N> {
          const auto lanes = KeepingNaN<Format>::template Load<N>(tap(i % kSide, i / kSide));
          if constexpr (kMirrors) return -lanes;
          return lanes;
        };
        Vec<Lane, N> max = Format::template Load<N>(tap(0, 0));
        if constexpr (kMirrors) max = Winner(Splat<Lane, N>(kLowest<Lane>), load(0));
#pragma GCC unroll 8
        for (int i = 1; i < kSide * kSide; ++i) max = Winner(max, load(i));
        if constexpr (kMirrors) return -max;
        return max;
      });
    }
  }
};

}  // namespace

template <>
void ComputeTile(const MaxInOnePass& job, const Tile& tile, Workspace) {
  const Tile source = job.SourceOf(tile);
  const int64_t taps = std::max({job.rows.taps, job.cols.taps, int64_t{2}});
  VisitDType(job.input.dtype, [&](auto zero) {
    using Format = Ordered<decltype(zero)>;
    WithCount<2, kSmallWindow>(taps, [&](auto side) {
      using Mirrored = OnePassMax<side, Format, std::is_same_v<decltype(zero), float>>;
      const auto run = job.MirrorsAsItLoads() ? Mirrored::Run : OnePassMax<side, Format>::Run;
      run(job, Block<Format>::Of(job.result, tile), Block<Format>::Of(job.input, source));
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
