// Max pooling in two passes.
#include "cc/core/cpu/max/window_max.h"

#include "cc/core/cpu/max/flat_max.h"
#include "cc/core/cpu/max/max_line.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <>
void ComputeTile(const MaxByAxis& job, const Tile& tile, Workspace workspace) {
  const Tile source = job.SourceOf(tile), between = source.WithRows(tile.rows);
  void* const suffixes = workspace.At(job.suffixes);
  const MaxLine down{job.rows, suffixes}, along{job.cols, suffixes};
  VisitDType(job.input.dtype, [&](auto zero) {
    using Format = Ordered<decltype(zero)>;
    const auto input = Block<Format>::Of(job.input, source);
    const auto result = Block<Format>::Of(job.result, tile);
    if (job.cols.axis.IsIdentity()) return DownColumns(down, result, input);
    if (job.rows.axis.IsIdentity()) return AlongRows(along, job.strips, workspace, result, input);
    const auto plane = Block<Format>::InPlane(workspace.At(job.plane), between);
    DownColumns(down, plane, input);
    AlongRows(along, job.strips, workspace, result, plane);
  });
}

template <>
void ComputeTile(const MaxOfFlatRows& job, const Tile& tile, Workspace workspace) {
  const Tile source = job.SourceOf(tile);
  const Range span = job.cols.SpanOf(tile.cols), inside = source.cols;
  VisitDType(job.input.dtype, [&](auto zero) {
    using Format = Ordered<decltype(zero)>;
    using Lane = typename Format::Lane;
    const auto result = Block<Format>::Of(job.result, tile);
    const auto plane = Block<Format>::InPlane(
        workspace.At(job.plane), tile.WithCols({span.begin, span.end + job.SpareCols()}));
    DownColumns(MaxLine{job.rows, workspace.At(job.suffixes)}, plane.Columns(inside),
                Block<Format>::Of(job.input, source));
    typename Format::Stored lowest;
    Format::template Store<1>(&lowest, Splat<Lane, 1>(kLowest<Lane>));
    const auto pool_row = [&](int64_t channels, Line<Format> out, Line<Format> row) {
      FillWith(row.data, row.At(inside.begin), lowest);
      FillWith(row.At(inside.end), row.At(span.end), lowest);
      WithCount<1, 2>(job.cols.axis.stride, [&](auto stride) {
        FlatMax<Format>::template Run<stride>(job.cols.axis.ksize, channels, row.data,
                                              result.RowLength(), out.data);
      });
    };
    ForEachRow(pool_row, result, plane);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
