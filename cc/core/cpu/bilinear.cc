// Bilinear resizing: along the rows first, since that is how stock rounds.
#include "cc/core/cpu/lerp_corners.h"
#include "cc/core/cpu/lerp_rows.h"
#include "cc/core/cpu/tile_kernels.h"
#include "cc/core/cpu/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Fetches the next tile's input while this one's result is written. Memory is faster when it reads
// and writes at once than when the two passes take turns.
Lookahead NextInput(const BilinearPlan& plan, const Tile& source, const Tile& tile, int64_t lanes) {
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
    if (width == N) {
#pragma GCC unroll 2
      for (int64_t position = begin; position < end; ++position) {
        out.template Store<N>(position, 0, blend(table[position], 0));
      }
      return;
    }
    Lookahead ahead = lookahead.OneRow();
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

template <typename Real, typename In>
void LerpRows(const BilinearPlan& plan, const LerpLine<Real>& along, const Workspace& workspace,
              const Block<Plain<Real>>& out, const Block<In>& in) {
  Range rest = out.tile.cols;
  if constexpr (std::is_same_v<Real, float>) {
    const int64_t channels = in.col_stride;
    if (!plan.use_strips && channels > 1 && channels <= kMostSharingChannels) {
      rest.begin = FirstAtEnd(along, out.tile.cols, in.tile.cols);
      WithPixelVectors<2>(channels, [&](auto lanes, auto width) {
        LerpPixels<lanes>(along.lerps, rest.begin - out.tile.cols.begin, width, out, in);
      });
    }
  }
  AlongRows(along, plan.use_strips, workspace, out.Columns(rest), in);
}

// Calls `visit` with a zero of a type that is resized in Real arithmetic.
template <typename Real, typename Visitor>
void VisitResult(DType dtype, Visitor visit) {
  VisitDType(dtype, [&](auto zero) {
    if constexpr (std::is_same_v<RealFor<decltype(zero)>, Real>) visit(zero);
  });
}

}  // namespace

void BilinearTile(const BilinearPlan& plan, const Tile& tile, const Workspace& workspace) {
  if (plan.reads_corners) return LerpCorners(plan, tile);
  VisitReal(plan.real, [&](auto real) {
    using Real = decltype(real);
    LerpLine<Real> down{static_cast<const Lerp<Real>*>(plan.rows)};
    const LerpLine<Real> along{static_cast<const Lerp<Real>*>(plan.cols)};
    const Tile between = tile.WithRows(down.InputsOf(tile.rows));
    const Tile source = between.WithCols(along.InputsOf(tile.cols));
    const auto plane = Block<Plain<Real>>::InPlane(workspace.planes[0], between);
    VisitDType(plan.input.dtype, [&](auto zero) {
      using Input = Block<AsReal<decltype(zero), Real>>;
      LerpRows(plan, along, workspace, plane, Input::Of(plan.input, source, plan.sampled_rows));
    });
    down.lookahead = NextInput(plan, source, tile, kLanes<Real>);
    VisitResult<Real>(plan.result.dtype, [&](auto zero) {
      DownColumns(down, Block<AsReal<decltype(zero), Real>>::Of(plan.result, tile), plane);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
