// Views that give a pool along one axis enough rows to fill strips, and a short table.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "cc/core/cpu/sum/average.h"
#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

// For lines that are pooled one by one: those of all images as the rows of one, if they can be.
inline std::optional<Flow<Images>> AsOneImage(const Flow<Images>& lines) {
  const auto is_even = [](const Images& x) { return x.image_stride == x.height * x.row_stride; };
  const int64_t count = lines.result.count;
  // The tables have an entry for each row.
  if (count == 1 || count * lines.result.height > lines.result.width * lines.result.channels ||
      count * lines.result.height > kMaxExtent || !is_even(lines.input) || !is_even(lines.values) ||
      !is_even(lines.result)) {
    return {};
  }
  return lines.Map([](Images x) {
    x.height *= std::exchange(x.count, 1);
    x.image_stride = x.height * x.row_stride;
    return x;
  });
}

// A few long lines are cut into pieces of this many windows.
inline constexpr int64_t kPieceOfLine = 128;

// Short windows that lie one pixel apart need no transposed rows. See AsShiftedRows().
inline bool SuitsShiftedRows(const PoolAxis& cols, const Images& result) {
  return cols.stride == 1 && cols.ksize <= 8 && result.channels * SizeOf(result.dtype) < kPackBytes;
}

inline bool HasLongLines(const PoolAxis& cols, const Images& result) {
  const bool is_long = SuitsShiftedRows(cols, result)
                           ? cols.output >= 8 * kPieceOfLine
                           : cols.output >= 18 * kPieceOfLine && result.height < 64;
  return is_long && result.count == 1 && !cols.is_adaptive && cols.Span() <= kPieceOfLine / 2 &&
         cols.stride <= kPieceOfLine;
}

// Each line as an image of `rows` rows, which are that line shifted by one tap after another. A
// piece is one wide pixel. So a window down those rows is a window along the line.
inline Images AsShiftedRows(const PoolAxis& cols, int64_t rows, int64_t pieces, Images lines) {
  lines.count = std::exchange(lines.height, rows);
  lines.image_stride = std::exchange(lines.row_stride, cols.dilation * lines.channels);
  lines.width = pieces;
  lines.channels *= kPieceOfLine;
  return lines;
}

// Calls `pool(rows, cols, input, result, host)` for `pieces` with whole windows, at the start of
// each line.
template <typename Pool>
Status PoolShiftedRows(const PoolAxis& cols, int64_t pieces, const Images& input,
                       const Images& result, Host& host, Pool pool) {
  return pool({cols.ksize, 1, cols.ksize, cols.ksize}, {pieces, pieces},
              AsShiftedRows(cols, cols.ksize, pieces, input),
              AsShiftedRows(cols, 1, pieces, result), host);
}

// Calls `pool` for the two ends of the lines, and for the pieces between them. The pieces of a line
// are the rows of an image, and their inputs overlap.
template <typename Pool>
Status PoolInPieces(const PoolAxis& cols, const Images& input, const Images& result, Host& host,
                    Pool pool) {
  const auto part = [&](Range lines, Range outputs, Range inputs) {
    PoolAxis axis = cols;
    axis.input = inputs.size();
    axis.output = outputs.size();
    if (outputs.begin > 0) axis.pad_before = 0;
    return std::tuple(axis, input.Part(lines, inputs), result.Part(lines, outputs));
  };
  // These outputs have whole windows, and the last window of the line is not among them.
  const int64_t first = std::max<int64_t>(CeilDiv(cols.pad_before, cols.stride), 1);
  const int64_t pieces = (cols.output - first - cols.Span()) / kPieceOfLine;
  const int64_t end = first + pieces * kPieceOfLine;
  const Range all = {0, result.height};
  for (const auto& [axis, from, to] :
       {part(all, {0, first}, {0, cols.input}),
        part(all, {end, cols.output}, {cols.StartOf(end), cols.input})}) {
    DYNPOOL_RETURN_IF_ERROR(pool({all.end, all.end}, axis, from, to, host));
  }
  if (SuitsShiftedRows(cols, result)) {
    return PoolShiftedRows(cols, pieces, input.Part(all, cols.InputsOf({first, end})),
                           result.Part(all, {first, end}), host, pool);
  }
  return RunParts(all.end, input.Bytes() + result.Bytes(), host, [&](int64_t line, Host& share) {
    const Range outputs = {first, first + kPieceOfLine};
    auto [axis, from, to] = part({line, line + 1}, outputs, cols.InputsOf(outputs));
    from.height = to.height = pieces;
    from.row_stride = kPieceOfLine * cols.stride * from.channels;
    to.row_stride = kPieceOfLine * to.channels;
    return pool({pieces, pieces}, axis, from, to, share);
  });
}

// The same for the gradient of an average. The table of the first piece serves for all.
inline Status SpreadInPieces(const Options& options, const PoolAxis& cols, const Images& values,
                             const Images& result, Host& host) {
  const auto spread = [&](Range inputs, const Images& from, const Images& to, Host& share) {
    return Average(options, {to.height, to.height}, cols, true, from, to, share, inputs);
  };
  // Only whole windows lie over these inputs.
  const int64_t first = cols.Span(), step = kPieceOfLine * cols.stride;
  const int64_t pieces = (cols.input - 2 * first) / step;
  const Range all = {0, result.height}, piece = {first, first + step};
  for (const Range end : {Range{0, first}, Range{first + pieces * step, cols.input}}) {
    DYNPOOL_RETURN_IF_ERROR(
        spread(end, values.Part(all, cols.OutputsOver(end)), result.Part(all, end), host));
  }
  if (SuitsShiftedRows(cols, result)) {
    // With a stride of 1, an average is its own transpose.
    const auto average = [&](const PoolAxis& down, const PoolAxis& along, const Images& from,
                             const Images& to, Host& share) {
      return Average(options, down, along, false, from, to, share);
    };
    return PoolShiftedRows(cols, pieces, values.Part(all, cols.OutputsOver(piece)),
                           result.Part(all, piece), host, average);
  }
  return RunParts(all.end, values.Bytes() + result.Bytes(), host, [&](int64_t line, Host& share) {
    Images from = values.Part({line, line + 1}, cols.OutputsOver(piece)),
           to = result.Part({line, line + 1}, piece);
    from.height = to.height = pieces;
    from.row_stride = kPieceOfLine * from.channels;
    to.row_stride = step * to.channels;
    return spread(piece, from, to, share);
  });
}

}  // namespace tf_dynpool
