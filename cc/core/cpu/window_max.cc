// Max pooling: down the columns first, which leaves fewer rows for the slower pass.
#include "cc/core/cpu/doubling.h"
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/small_window.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Compares in the order of the two passes, so that a zero gets the same sign.
template <int kSide, typename Codec>
[[gnu::noinline, gnu::flatten]] void SmallWindowMax(const MaxPoolPlan& plan,
                                                    const Block<Codec>& result,
                                                    const Block<Codec>& input) {
  constexpr int N = kLanes<typename Codec::Lane>;
  const Tile tile = result.tile;
  const bool prefetches = input.outgrows_cache;
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      const auto out = result.Along(image, row - tile.rows.begin);
      ForEachSmallWindow<kSide>(plan, input, image, row, tile.cols, [=](int64_t col, auto tap) {
        out.template Fill<N>(col, tile.channels.size(), [&](int64_t offset) {
          if (prefetches) PrefetchLaterWindow<kSide>(tap, offset, 4096);
          auto max = Codec::template Load<N>(tap(0, 0) + offset);
#pragma GCC unroll 8
          for (int i = 1; i < kSide * kSide; ++i) {
            max = Winner(max,
                         Challenger<Codec>::template Load<N>(tap(i % kSide, i / kSide) + offset));
          }
          return max;
        });
      });
    }
  }
}

template <typename Codec>
void MaxOfFlatRows(const MaxPoolPlan& plan, const Block<Codec>& result, const Block<Codec>& input,
                   const Workspace& workspace) {
  using Lane = typename Codec::Lane;
  const Tile& tile = result.tile;
  const int64_t channels = tile.channels.size();
  const Range span = plan.cols.SpanOf(tile.cols), real = input.tile.cols;
  const Range with_room = {span.begin, span.end + CeilDiv(int64_t{kLanes<Lane>}, channels)};
  const auto plane = Block<Codec>::InPlane(workspace.planes[0], tile.WithCols(with_room));
  DownColumns(MaxLine{plan.rows, workspace.line}, plane.Columns(real), input);
  typename Codec::Stored lowest;
  Codec::template Store<1>(&lowest, Splat<Lane, 1>(kLowest<Lane>));
  const auto pool_row = [&](int64_t, Line<Codec> out, Line<Codec> row) {
    FillWith(row.data, row.At(real.begin), lowest);
    FillWith(row.At(real.end), row.At(span.end), lowest);
    Doubling<Codec>::Run(plan.cols.axis.ksize, channels, row.data, result.RowLength(), out.data);
  };
  ForEachRow(pool_row, result, plane);
}

}  // namespace

void WindowMaxTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithCols(plan.cols.axis.InputsOf(tile.cols));
  const Tile source = between.WithRows(plan.rows.axis.InputsOf(tile.rows));
  const MaxLine down{plan.rows, workspace.line}, along{plan.cols, workspace.line};
  VisitDType(plan.input.dtype, [&](auto zero) {
    using Codec = Ordered<decltype(zero)>;
    const auto input = Block<Codec>::Of(plan.input, source);
    const auto result = Block<Codec>::Of(plan.result, tile);
    if (plan.cols.axis.IsIdentity()) return DownColumns(down, result, input);
    if (plan.HasFlatRows()) {
      return MaxOfFlatRows(plan, result, input, workspace);
    }
    if (plan.rows.axis.IsIdentity()) {
      return AlongRows(along, plan.UsesStrips(), workspace, result, input);
    }
    if (plan.has_small_windows && tile.channels.size() >= kLanes<typename Codec::Lane>) {
      return IsTwoByTwo(plan) ? SmallWindowMax<2>(plan, result, input)
                              : SmallWindowMax<3>(plan, result, input);
    }
    const auto plane = Block<Codec>::InPlane(workspace.planes[0], between);
    DownColumns(down, plane, input);
    AlongRows(along, plan.UsesStrips(), workspace, result, plane);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
