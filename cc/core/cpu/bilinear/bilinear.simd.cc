// Bilinear resizing: along the rows first, since that is how stock rounds.
#include "cc/core/cpu/bilinear/bilinear.h"

#include "cc/core/cpu/bilinear/lerp_flat.h"
#include "cc/core/cpu/simd/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Fetches the next tile's input while this one's result is written. Memory is faster when it reads
// and writes at once than when the two passes take turns.
template <typename Real>
Lookahead InputOfTileBelow(const BilinearPlan<Real>& plan, const Tile& source, const Tile& tile,
                           int64_t lanes) {
  const Images& input = plan.input;
  if (tile.cols.size() < plan.result.width || tile.images.size() > 1) return {};
  const int64_t row_bytes = input.row_stride * SizeOf(input.dtype);
  const int64_t vectors =
      tile.rows.size() * CeilDiv(tile.cols.size() * tile.channels.size(), lanes);
  const uintptr_t step = CeilDiv(source.rows.size() * row_bytes, vectors);
  if (step > 64 || input.height > 2 * plan.result.height) return {};
  const int64_t next = tile.images.begin * input.image_stride * SizeOf(input.dtype) +
                       (plan.sampled_rows[source.rows.end - 1] + 1) * row_bytes;
  return {reinterpret_cast<uintptr_t>(input.data) + next, 0, step, 1};
}

template <typename Real>
struct LerpLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    ComputeLine(*this, width, out, in);
  }

  Range InputsOf(Range outputs) const { return tf_dynpool::InputsOf(lerps, outputs); }

  template <int N, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void Compute(int64_t width, Line<Out> out, Line<In> in) const {
    const Lerp<Real>* const table = lerps;
    const auto blend = [=](Lerp<Real> lerp, int64_t offset) {
      const auto a = in.template Load<N>(lerp.low, offset);
      const auto b = in.template Load<N>(lerp.high, offset);
      return a + (b - a) * lerp.weight;
    };
    const auto [begin, end] = out.positions;
    if constexpr (!kIsCommon<typename In::Stored> || !kIsCommon<typename Out::Stored>) {
      for (int64_t position = begin; position < end; ++position) {
        for (int64_t next = 0; next < width; next += N) {
          const int64_t offset = std::min(next, width - N);
          out.template Store<N>(position, offset, blend(table[position], offset));
        }
      }
      return;
    }
    if (width == N) {
#pragma GCC unroll 2
      for (int64_t position = begin; position < end; ++position) {
        out.template Store<N>(position, 0, blend(table[position], 0));
      }
      return;
    }
    // Only the pass down columns looks ahead or writes past the cache.
    constexpr bool kMayBeLast = std::is_same_v<In, Plain<Real>> && N == kLanes<Real>;
    out.stream &= kMayBeLast;
    Lookahead ahead = kMayBeLast ? lookahead.OneRow() : Lookahead{};
    for (int64_t position = begin; position < end; ++position) {
      const Lerp<Real> lerp = table[position];
      if (ahead.step == 0) {
        out.template Fill<N>(position, width, [&](int64_t offset) { return blend(lerp, offset); });
        continue;
      }
      out.template Fill<N>(position, width, [&](int64_t offset) {
        ahead.Advance();
        return blend(lerp, offset);
      });
    }
  }

  const Lerp<Real>* lerps;
  Lookahead lookahead = {};
};

// Several rows of narrow pixels at a time. The first `count` columns neither are nor read the last.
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

template <typename Real, typename In>
void LerpRows(const LerpByAxis<Real>& job, const LerpLine<Real>& along, Workspace workspace,
              const Block<Plain<Real>>& out, const Block<In>& in) {
  if constexpr (std::is_same_v<Real, float> && kVectorBytes > 16) {
    if (job.flat.lines) {
      NoteRun(Path::kLerpFlatRows);
      return (job.flat.picks_from_both ? LerpFlatRows<true, In>
                                       : LerpFlatRows<false, In>)(job.flat.lines, out, in);
    }
  }
  Range rest = out.tile.cols;
  if constexpr (kIsCommon<typename In::Stored>) {
    if (job.side_by_side) {
      NoteRun(Path::kLerpSideBySide);
      rest.begin = FirstAtEnd(along, out.tile.cols, in.tile.cols);
      WithPixelVectors<2>(in.col_stride, [&](auto lanes, auto width) {
        LerpPixels<lanes>(along.lerps, rest.begin - out.tile.cols.begin, width, out, in);
      });
    }
  }
  AlongRows(along, job.strips, workspace, out.Columns(rest), in);
}

template <typename Real>
void Interpolate(const LerpByAxis<Real>& job, const Tile& tile, Workspace workspace) {
  LerpLine<Real> down{job.rows};
  const LerpLine<Real> along{job.cols};
  const Tile between = tile.WithRows(down.InputsOf(tile.rows));
  const Tile source =
      between.WithCols(job.flat.lines ? Range{0, job.input.width} : along.InputsOf(tile.cols));
  const auto plane = Block<Plain<Real>>::InPlane(workspace.At(job.plane), between);
  WithSummand<Real, /*kEveryType=*/true>(job.input.dtype, [&](auto zero) {
    using Source = Block<AsReal<decltype(zero), Real>>;
    LerpRows(job, along, workspace, plane, Source::Of(job.input, source, job.sampled_rows));
  });
  down.lookahead = InputOfTileBelow(job, source, tile, kLanes<Real>);
  WithType(job.result.dtype, [&](auto zero) {
    if constexpr (std::is_same_v<RealFor<decltype(zero)>, Real>) {
      return DownColumns(down, Block<AsReal<decltype(zero), Real>>::Of(job.result, tile), plane);
    }
    Unplanned("dtype");
  });
}

}  // namespace

template <>
void ComputeTile(const LerpByAxis<float>& job, const Tile& tile, Workspace workspace) {
  Interpolate(job, tile, workspace);
}

template <>
void ComputeTile(const LerpByAxis<double>& job, const Tile& tile, Workspace workspace) {
  Interpolate(job, tile, workspace);
}

}  // namespace tf_dynpool::DYNPOOL_ISA
