#include "cc/core/cpu/max/windows.h"

#include <numeric>

namespace tf_dynpool {
namespace {

// Four passes of flat_max.h. Beyond that, scans keep the cost from growing.
constexpr int64_t kLongestFlatWindow = 256;

WindowTable MakeWindowTable(const PoolAxis& axis, Window* windows) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t step = std::min(axis.dilation, std::max<int64_t>(axis.input, 1));
  WindowTable table = {axis, windows, step, axis.Period(), 0, false, false};
  for (int64_t phase = 0; phase < table.period; ++phase) {
    int64_t pivot = 0;
    for (int64_t output = phase; output < axis.output; output += table.period) {
      const auto [first, count] = axis.TapsOf(output);
      if (first >= pivot) pivot = first + count * table.step;
      const int64_t head = table.step == 1 ? pivot - first : (pivot - first) / table.step;
      windows[output] = {static_cast<int32_t>(first), static_cast<int32_t>(head),
                         static_cast<int32_t>(count - head)};
      table.taps = std::max(table.taps, count);
    }
  }
  table.reads_fours = Allows(Path::kMaxInFours) && axis.stride == 1 && axis.dilation == 1 &&
                      !axis.is_adaptive && axis.ksize >= 4;
  // A scan costs about as much as two reads per input and five per output, or as nine taps that
  // four windows share.
  table.slides = table.reads_fours ? table.taps > 9 : (table.taps - 4) / 2 > axis.stride / common;
  table.slides &= Allows(Path::kMaxByScans);
  return table;
}

}  // namespace

Status MaxPoolPlan::Tabulate(const PoolAxis& down, const PoolAxis& along, Scratch& scratch) {
  Window* windows;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(down.output + along.output, &windows));
  rows = MakeWindowTable(down, windows);
  cols = MakeWindowTable(along, windows + down.output);
  return {};
}

bool MaxPoolPlan::HasSmallWindows() const {
  const auto is_small = [](const PoolAxis& axis) {
    return axis.ksize <= kSmallWindow && axis.dilation == 1 && axis.input > 0;
  };
  return is_small(rows.axis) && is_small(cols.axis);
}

bool MaxPoolPlan::SuitsFlatRows() const {
  const PoolAxis& axis = cols.axis;
  const int64_t pixel_bytes = input.channels * lane_bytes;
  // Computing twice the windows beats strips only in one pass, and over a long row.
  const bool halves = axis.stride == 2 && gives_extremes && input.channels == 1 &&
                      axis.ksize <= 4 && axis.output >= 64;
  return (axis.stride == 1 || halves) && axis.dilation == 1 && !axis.is_adaptive &&
         axis.ksize > 1 && axis.ksize <= std::min(kLongestFlatWindow, 2 * axis.input) &&
         pixel_bytes < kPackBytes && axis.output * pixel_bytes >= kMaxVectorBytes;
}

Layout MaxPoolPlan::LayoutOf(int64_t min_rows, int64_t min_cols) const {
  // Indices are written one by one, so their type does not choose the kernels.
  Layout layout(input, result, values.Bytes());
  layout.instruction_set = InstructionSetFor(input.dtype, input.dtype, layout.traffic);
  // A strip takes a vector's worth of rows, so tiles hold a whole number of strips.
  layout.min_rows = RoundUp(min_rows, strips.are_used ? kMaxVectorBytes / lane_bytes : 1);
  // Rows of fewer elements would leave vectors partly empty.
  layout.min_cols = std::max({min_cols, 64 / input.channels, int64_t{8}});
  layout.needs_whole_pixels = strips.are_used || SuitsFlatRows();
  layout.flushes_subnormals = false;
  return layout;
}

Buffer MaxPoolPlan::TakeLine(Carver& carver, const TileSize& plane, int64_t down,
                             int64_t along) const {
  const int64_t pixel = plane.channels * lane_bytes;
  const int64_t along_bytes = strips.are_used ? plane.channels * kMaxVectorBytes : pixel;
  return carver.Take(std::max(down * std::min(plane.cols * pixel, kPackBytes),
                              along * std::min(along_bytes, kPackBytes)));
}

}  // namespace tf_dynpool
