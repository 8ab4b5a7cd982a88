#include "cc/core/cpu/max/window_max.h"

#include "cc/core/cpu/max/mirror.h"

namespace tf_dynpool {
namespace {

// Two passes share the work of overlapping windows, and fill their vectors with any pixels.
bool SuitsOnePass(const MaxPoolPlan& plan, bool is_flat) {
  if (!plan.HasSmallWindows() || plan.cols.axis.IsIdentity()) return false;
  const int64_t pixel_bytes = plan.input.channels * plan.lane_bytes;
  if (is_flat)
    return plan.cols.axis.stride == 1 && std::max(plan.rows.taps, plan.cols.taps) <= 2 &&
           plan.result.width * pixel_bytes >= 512;
  // In a lone pass, it only spares narrow pixels their look at the table.
  if (plan.rows.axis.IsIdentity() && (plan.cols.taps > 2 || pixel_bytes > 32)) return false;
  return pixel_bytes >= (plan.WindowsOverlap() ? 32 : 16);
}

int64_t MinimumRows(const WindowTable& rows) {
  if (!rows.slides) return rows.reads_fours ? 4 : 1;
  // With a stride of 1, tiles of this height are cut between the runs that share a pivot, and so
  // repeat no scans. Short runs go in pairs, to share the cost of starting.
  const int64_t run = rows.OutputsPerOverlap(1);
  return rows.axis.stride > 1 ? rows.OutputsPerOverlap(2) : run < 24 ? 2 * run : run;
}

}  // namespace

Status WindowMax(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                 const Images& result, Host& host) {
  if (result.Bytes() == 0) return {};
  MaxPoolPlan plan = {input, {}, result, SizeOf(input.dtype), extreme};
  plan.gives_extremes = true;
  Scratch scratch(host);
  DYNPOOL_RETURN_IF_ERROR(plan.Tabulate(rows, cols, scratch));
  const bool is_flat = Allows(Path::kMaxOfFlatRows) && plan.SuitsFlatRows();
  plan.strips.are_used = !is_flat && PrefersStrips(result, plan.lane_bytes, kStripPixelBytes);
  Layout layout = plan.LayoutOf(MinimumRows(plan.rows), plan.cols.OutputsPerOverlap(4));
  layout.instruction_set = WidestFor(layout.traffic);
  if (Allows(Path::kMaxInOnePass) && SuitsOnePass(plan, is_flat)) {
    return RunOverWindows(MaxInOnePass{plan, is_flat}, layout, host);
  }
  return is_flat ? RunOverWindows(MaxOfFlatRows{{plan}}, layout, host)
                 : RunOverWindows(MaxByAxis{plan}, layout, host);
}

void Gather::Carve(const TileSize& size, Carver& carver) {
  const TileSize between = {size.images, rows.MostInputs(size.rows), size.cols, size.channels};
  const int64_t width = cols.MostInputs(size.cols);
  input_ranks = carver.TakePlane({size.images, between.rows, width, size.channels}, lane_bytes);
  for (Buffer* plane : {&ranks, &chosen}) *plane = carver.TakePlane(between, lane_bytes);
  carver.TakeStrips(strips, size.channels, size.cols, width, width);
  suffixes = TakeLine(carver, between, 2 * (rows.taps + 1), 2 * (cols.taps + 1));
  if (index_layout) positions = carver.TakePlane(size, lane_bytes);
}

Status GatherFromWinners(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols,
                         const Images& input, const Images& values, const Images& result,
                         Host& host, const IndexLayout* indices) {
  if (result.Bytes() == 0) return {};
  Gather job = {{input, values, result, SizeOf(input.dtype) == 8 ? 8 : 4, extreme}, indices};
  Scratch scratch(host);
  DYNPOOL_RETURN_IF_ERROR(job.Tabulate(rows, cols, scratch));
  job.strips.are_used = PrefersStrips(input, job.lane_bytes, 2 * kStripPixelBytes);
  const Layout layout = job.LayoutOf(job.rows.OutputsPerOverlap(4), job.cols.OutputsPerOverlap(4));
  return RunOverWindows(job, layout, host);
}

}  // namespace tf_dynpool
