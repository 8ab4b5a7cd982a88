// Max pooling: down the columns first, which leaves fewer rows for the slower pass.
#include "cc/core/cpu/doubling.h"
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/small_window.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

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

constexpr size_t kNarrowestOnePassBytes = 16;

// Two passes share the work of overlapping windows, and fill their vectors with any pixels.
bool SuitsOnePass(const MaxPoolPlan& plan, size_t pixel_bytes) {
  const size_t narrowest = (plan.WindowsOverlap() ? 2 : 1) * kNarrowestOnePassBytes;
  return plan.has_small_windows && pixel_bytes >= std::min<size_t>(narrowest, kVectorBytes);
}

template <typename Codec>
void MaxOfSmallWindows(const MaxPoolPlan& plan, const Block<Codec>& result,
                       const Block<Codec>& input) {
  using Lane = typename Codec::Lane;
  WithLanes<Lane>(result.tile.channels.size(), [&](auto lanes) {
    if constexpr (lanes * sizeof(Lane) >= kNarrowestOnePassBytes) {
      std::max(plan.rows.taps, plan.cols.taps) <= 2
          ? SmallWindowMax<2, Codec, lanes>::Run(plan, result, input)
          : SmallWindowMax<3, Codec, lanes>::Run(plan, result, input);
    }
  });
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
    if (SuitsOnePass(plan, tile.channels.size() * sizeof zero)) {
      return MaxOfSmallWindows(plan, result, input);
    }
    const auto plane = Block<Codec>::InPlane(workspace.planes[0], between);
    DownColumns(down, plane, input);
    AlongRows(along, plan.UsesStrips(), workspace, result, plane);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
