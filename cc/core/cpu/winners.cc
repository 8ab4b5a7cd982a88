// Moves values to and from the winners of windows of any size.
//
// Reducing along rows first and down columns second, keeping the earlier on a
// tie, finds the first maximum in row-major order. Values follow it one axis
// at a time.
#include "cc/core/cpu/flat_winners.h"
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/reverse_scans.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

struct GatherLine {
  template <typename Out, typename Ranks, typename Values>
  [[gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                   Line<Values> values) const {
    using Rank = typename Ranks::Lane;
    WithLanes<Rank>(width, [&](auto lanes) {
      constexpr int N = lanes;
      using Item = Carried<Vec<Rank, N>, Vec<typename Values::Lane, N>>;
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min(next, width - N);
        Slide(
            table, out.positions, Item{Splat<Rank, N>(kLowest<Rank>), {}},
            static_cast<Item*>(scratch),
            [=](int64_t position) {
              return Item{ranks.template Load<N>(position, offset),
                          values.template Load<N>(position, offset)};
            },
            [=](int64_t position, Item winner) {
              out.template Store<N>(position, offset, winner.value);
            });
      }
    });
  }

  const WindowTable& table;
  void* scratch;
};

}  // namespace

void ScatterTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithCols(plan.cols.axis.OutputsOver(tile.cols));
  const Tile outputs = between.WithRows(plan.rows.axis.OutputsOver(tile.rows));
  const Tile wide = tile.WithCols(plan.cols.RivalsOf(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Values = Block<AsReal<T, RealFor<T>>>;
    const auto rivals =
        Block<Ranked<T>>::Of(plan.input, wide.WithRows(plan.rows.RivalsOf(tile.rows)));
    const auto input = Block<Ranked<T>>::Of(plan.input, wide);
    const auto ranks = Block<Plain<typename Ranked<T>::Lane>>::InPlane(
        workspace.planes[0], rivals.tile.WithCols(between.cols));
    const auto sums = Block<Plain<RealFor<T>>>::InPlane(workspace.planes[1], between);
    const auto result = Values::Of(plan.result, tile);
    const auto scatter_down = [&] {
      DownColumns(ScatterLine{plan.rows, workspace.line}, sums, ranks,
                  Values::Of(plan.values, outputs));
    };
    if (plan.HasFlatRows()) {
      const FlatWinners<T> winners(plan.cols, between.cols, tile.channels.size(),
                                   workspace.strips[0]);
      ForEachRow([&](int64_t, auto... lines) { winners.FindBest(lines...); }, ranks, rivals);
      scatter_down();
      const auto scatter_along = [&](int64_t, auto out, auto in, auto values) {
        const auto next_row = [](const auto& block, const auto* row) {
          return block.RowsBelow(row, 1, 1, kLanes<RealFor<T>> * sizeof(*row));
        };
        winners.Scatter(
            out, in, values,
            {next_row(input, in.data), next_row(sums, values.data), next_row(result, out.data)});
      };
      return ForEachRow(scatter_along, result, input, sums);
    }
    AlongRows(MaxLine{plan.cols, workspace.line}, plan.UsesStrips(), workspace, ranks, rivals);
    scatter_down();
    AlongRows(ScatterLine{plan.cols, workspace.line}, plan.UsesStrips(), workspace, result, input,
              sums);
  });
}

void GatherTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithRows(plan.rows.axis.InputsOf(tile.rows));
  const Tile source = between.WithCols(plan.cols.axis.InputsOf(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Values = Block<AsReal<T, RealFor<T>>>;
    const auto input = Block<Ranked<T>>::Of(plan.input, source);
    const auto ranks =
        Block<Plain<typename Ranked<T>::Lane>>::InPlane(workspace.planes[0], between);
    AlongRows(MaxLine{plan.cols, workspace.line}, plan.UsesStrips(), workspace, ranks, input);
    const auto chosen = Block<Plain<RealFor<T>>>::InPlane(workspace.planes[1], between);
    AlongRows(GatherLine{plan.cols, workspace.line}, plan.UsesStrips(), workspace, chosen, input,
              Values::Of(plan.values, source));
    DownColumns(GatherLine{plan.rows, workspace.line}, Values::Of(plan.result, tile), ranks,
                chosen);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
