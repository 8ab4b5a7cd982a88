// Max pooling: down the columns first, which leaves fewer rows for the slower pass.
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {

void WindowMaxTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithCols(plan.cols.axis.InputsOf(tile.cols));
  const Tile source = between.WithRows(plan.rows.axis.InputsOf(tile.rows));
  const MaxLine down{plan.rows, workspace.line}, along{plan.cols, workspace.line};
  VisitDType(plan.input.dtype, [&](auto zero) {
    using Codec = Ordered<decltype(zero)>;
    const auto input = Block<Codec>::Of(plan.input, source);
    const auto result = Block<Codec>::Of(plan.result, tile);
    if (plan.cols.axis.IsIdentity()) return DownColumns(down, result, input);
    if (plan.rows.axis.IsIdentity()) {
      return AlongRows(along, plan.use_strips, workspace, result, input);
    }
    const auto plane = Block<Codec>::InPlane(workspace.planes[0], between);
    DownColumns(down, plane, input);
    AlongRows(along, plan.use_strips, workspace, result, plane);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
