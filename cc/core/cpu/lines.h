// Views that give a pool along one axis enough rows to fill strips, and a short table.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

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

// A forward pass cuts a few long lines into pieces of this many outputs.
inline constexpr int64_t kPieceOfLine = 128;

inline bool HasLongLines(const PoolAxis& cols, const Images& result) {
  return result.count == 1 && result.height < 64 && !cols.is_adaptive &&
         cols.output >= 18 * kPieceOfLine && cols.Span() <= kPieceOfLine / 2 &&
         cols.stride <= kPieceOfLine;
}

// Calls `pool(cols, input, result, host)` for the two ends of the lines, and for the pieces between
// them. The pieces of a line are the rows of an image, and their inputs overlap.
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
    DYNPOOL_RETURN_IF_ERROR(pool(axis, from, to, host));
  }
  return RunParts(all.end, input.Bytes() + result.Bytes(), host, [&](int64_t line, Host& share) {
    const Range outputs = {first, first + kPieceOfLine};
    auto [axis, from, to] = part({line, line + 1}, outputs, cols.InputsOf(outputs));
    from.height = to.height = pieces;
    from.row_stride = kPieceOfLine * cols.stride * from.channels;
    to.row_stride = kPieceOfLine * to.channels;
    return pool(axis, from, to, share);
  });
}

}  // namespace tf_dynpool
