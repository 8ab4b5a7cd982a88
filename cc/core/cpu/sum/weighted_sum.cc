#include "cc/core/cpu/sum/weighted_sum.h"

#include "cc/core/cpu/sum/one_pass_sum.h"

namespace tf_dynpool {
namespace {

// The most inputs of any tile, when `extent` outputs are cut into tiles of `step`.
int64_t MostInputs(const TapTable& table, int64_t extent, int64_t step) {
  return LongestReach(extent, step, [&](Range range) { return table.InputsOf(range); });
}

}  // namespace

Layout SumByAxis::LayoutOf(bool needs_whole_pixels) const {
  Layout layout(input, result);
  layout.needs_whole_pixels = needs_whole_pixels;
  const int64_t rows_per_tile = RowsPerTile(strips.are_used, SizeOf(real));
  layout.min_rows = strips.are_used ? rows_per_tile : needs_whole_pixels ? kSharingRows : 1;
  // Each tile starts its scans anew.
  if (rows.slides)
    layout.min_rows = RoundUp(rows.most_taps * result.height / input.height + 1, layout.min_rows);
  // Neighbouring tiles repeat the first pass where their inputs overlap.
  if (along_rows_first) {
    const int64_t overlap = MostInputs(rows, result.height, 1);
    layout.min_rows = RowsServedBy(RoundUp(4 * overlap + 1, rows_per_tile), result.height,
                                   [&](Range range) { return rows.InputsOf(range); });
  } else if (input.width > 0) {
    layout.min_cols += 4 * (MostInputs(cols, result.width, 1) * result.width / input.width);
  }
  return layout;
}

void SumByAxis::Carve(const TileSize& size, Carver& carver) {
  const int64_t input_cols = MostInputs(cols, result.width, size.cols);
  TileSize between = size;
  if (along_rows_first) {
    between.rows = MostInputs(rows, result.height, size.rows);
  } else {
    between.cols = input_cols;
  }
  if (!HasOnePass()) plane = carver.TakePlane(between, SizeOf(real));
  carver.TakeStrips(strips, size.channels, size.cols, input_cols);
  heads =
      carver.Take(std::max(rows.slides * (rows.most_taps + 1), cols.slides * (cols.most_taps + 1)) *
                  kPackBytes);
}

TapTable TapStorage::Finish(int64_t inputs, int64_t step, int64_t weight_step) {
  int64_t end = 0, lowest = inputs, changes = 0;
  int32_t fewest_taps = outputs_ > 0 ? taps_[0].count : 0, most_taps = 0;
  for (int64_t output = 0; output < outputs_; ++output) {
    Taps &forwards = taps_[output], &backwards = taps_[outputs_ - 1 - output];
    if (forwards.count > 0) end = std::max(end, forwards.first + (forwards.count - 1) * step + 1);
    if (backwards.count > 0) lowest = std::min<int64_t>(lowest, backwards.first);
    changes += output > 0 && forwards.count != taps_[output - 1].count;
    fewest_taps = std::min(fewest_taps, forwards.count);
    most_taps = std::max(most_taps, forwards.count);
    forwards.end = static_cast<int32_t>(end);
    backwards.lowest = static_cast<int32_t>(lowest);
  }
  return {taps_, weights_, step, weight_step, fewest_taps, most_taps, changes};
}

Status WeightedSum(const TapTable& rows, const TapTable& cols, DType real, const Images& input,
                   const Images& result, Host& host) {
  if (result.Bytes() == 0) return {};
  const WeightedSumPlan plan = {input, result, real, rows, cols};
  if (const auto status = TryToSumInOnePass(plan, {1, 1}, host)) return *status;
  const bool has_few_channels = input.channels <= kMostSharingChannels;
  SumByAxis job = {plan, input.height < result.height};
  job.side_by_side = Allows(Path::kSumSideBySide) && has_few_channels && !cols.slides &&
                     cols.most_taps <= SumByAxis::kLongestRun;
  // The number of taps varies from pixel to pixel, a cost that a strip's rows share. Four float32
  // channels share it as they lie.
  const Images& along_rows = job.along_rows_first ? input : result;
  const int64_t too_many_channels = cols.slides ? 8 : along_rows.dtype == real ? 4 : 5;
  job.strips.are_used = !cols.is_identity &&
                        PrefersStrips(along_rows, SizeOf(real), too_many_channels * SizeOf(real));
  return RunTiles(job, job.LayoutOf(has_few_channels), host);
}

}  // namespace tf_dynpool
