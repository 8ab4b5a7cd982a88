// The max-pool gradient for windows of any size. It finds winners as gather.simd.cc does, and
// values go back to them one axis at a time.
#include "cc/core/cpu/max/max_line.h"
#include "cc/core/cpu/max/scatter/flat_winners.h"
#include "cc/core/cpu/max/scatter/reverse_scans.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename T>
struct Passes {
  using Values = Block<AsReal<T, RealFor<T>>>;

  void ScatterDown() const {
    const Tile outputs = between.WithRows(job.rows.axis.OutputsOver(tile.rows));
    DownColumns(ScatterLine{job.rows, job, workspace}, sums, ranks,
                Values::Of(job.values, outputs));
  }

  const ScatterByScans& job;
  const Tile& tile;
  Workspace workspace;
  Tile between = tile.WithCols(job.cols.axis.OutputsOver(tile.cols));
  Block<Ranked<T>> input = input.Of(job.input, tile.WithCols(job.cols.DecidingInputs(tile.cols)));
  Block<Ranked<T>> deciding =
      input.Of(job.input, input.tile.WithRows(job.rows.DecidingInputs(tile.rows)));
  Block<Plain<typename Ranked<T>::Lane>> ranks =
      ranks.InPlane(workspace.At(job.row_ranks), between.WithRows(deciding.tile.rows));
  Block<Plain<RealFor<T>>> sums = sums.InPlane(workspace.At(job.row_sums), between);
  Values result = Values::Of(job.result, tile);
};

}  // namespace

template <>
void ComputeTile(const ScatterByScans& job, const Tile& tile, Workspace workspace) {
  WithFloat(job.input.dtype, [&](auto zero) {
    const Passes<decltype(zero)> passes = {job, tile, workspace};
    AlongRows(MaxLine{job.cols, workspace.At(job.suffixes)}, job.strips, workspace, passes.ranks,
              passes.deciding);
    passes.ScatterDown();
    AlongRows(ScatterLine{job.cols, job, workspace}, job.strips, workspace, passes.result,
              passes.input, passes.sums);
  });
}

template <>
void ComputeTile(const ScatterInFlatRows& job, const Tile& tile, Workspace workspace) {
  const Passes<float> passes = {job, tile, workspace};
  const FlatWinners winners(job, passes.between.cols, workspace);
  ForEachRow([&](int64_t, auto... lines) { winners.FindBest(lines...); }, passes.ranks,
             passes.deciding);
  passes.ScatterDown();
  const auto scatter_along = [&](int64_t, auto out, auto in, auto values) {
    const auto next_row = [](const auto& block, const float* row) {
      return block.RowsBelow(row, 1, 1, kVectorBytes);
    };
    winners.Scatter(out, in, values,
                    {next_row(passes.input, in.data), next_row(passes.sums, values.data),
                     next_row(passes.result, out.data)});
  };
  ForEachRow(scatter_along, passes.result, passes.input, passes.sums);
}

}  // namespace tf_dynpool::DYNPOOL_ISA
