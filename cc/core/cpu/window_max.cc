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

constexpr size_t kNarrowestOnePassBytes = 16, kShortestOnePassRowBytes = 512;

int64_t LongerSide(const MaxPoolPlan& plan) { return std::max(plan.rows.taps, plan.cols.taps); }

// Two passes share the work of overlapping windows, and fill their vectors with any pixels.
bool SuitsOnePass(const MaxPoolPlan& plan, int64_t cols, size_t pixel_bytes) {
  if (!plan.has_small_windows) return false;
  if (plan.HasFlatRows()) {
    return LongerSide(plan) <= 2 && cols * pixel_bytes >= kShortestOnePassRowBytes;
  }
  const size_t narrowest = (plan.WindowsOverlap() ? 2 : 1) * kNarrowestOnePassBytes;
  return !plan.rows.axis.IsIdentity() && pixel_bytes >= std::min<size_t>(narrowest, kVectorBytes);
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
    if (SuitsOnePass(plan, tile.cols.size(), tile.channels.size() * sizeof zero)) {
      return LongerSide(plan) <= 2 ? SmallWindowMax<2, Codec>::Run(plan, result, input)
                                   : SmallWindowMax<3, Codec>::Run(plan, result, input);
    }
    if (plan.HasFlatRows()) return MaxOfFlatRows(plan, result, input, workspace);
    if (plan.rows.axis.IsIdentity()) {
      return AlongRows(along, plan.UsesStrips(), workspace, result, input);
    }
    const auto plane = Block<Codec>::InPlane(workspace.planes[0], between);
    DownColumns(down, plane, input);
    AlongRows(along, plan.UsesStrips(), workspace, result, plane);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
