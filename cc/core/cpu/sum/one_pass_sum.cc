#include "cc/core/cpu/sum/one_pass_sum.h"

#include <cstring>

namespace tf_dynpool {
namespace {

// Whether column `col` is the one before it, moved on by a pixel.
bool RepeatsColumn(const WeightedSumPlan& plan, int64_t col) {
  const Taps &before = plan.cols.taps[col - 1], &taps = plan.cols.taps[col];
  if (taps.count != before.count || taps.first != before.first + 1) return false;
  const int64_t size = SizeOf(plan.real);
  const char* const weights = static_cast<const char*>(plan.cols.weights);
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    const char* const weight = weights + tap * plan.cols.weight_step * size;
    if (std::memcmp(weight + taps.offset * size, weight + before.offset * size, size)) return false;
  }
  return true;
}

// The run of repeated columns around the middle, if pixels are narrow and it has nearly all.
Range FlatColsOf(const WeightedSumPlan& plan) {
  const Images& result = plan.result;
  if (result.channels * SizeOf(plan.real) >= kPackBytes) return {};
  Range run = {result.width / 2, result.width / 2 + 1};
  while (run.begin > 0 && RepeatsColumn(plan, run.begin)) --run.begin;
  while (run.end < result.width && RepeatsColumn(plan, run.end)) ++run.end;
  const int64_t others = result.width - run.size();
  return run.size() >= 8 * std::max<int64_t>(others, 1) ? run : Range{};
}

// Only sums of 2 x 2 have kernels for 16-bit floats and for volumes, which keeps the build short.
bool HasKernel(const WeightedSumPlan& plan, const PoolAxis& depth) {
  const DType dtype = plan.input.dtype;
  const int64_t fewest = std::min(plan.rows.fewest_taps, plan.cols.fewest_taps),
                most = std::max(plan.rows.most_taps, plan.cols.most_taps);
  if (dtype != plan.result.dtype || IsInteger(dtype)) return false;
  return dtype == plan.real && depth.IsIdentity() ? fewest >= 1 && most <= 3
                                                  : fewest == 2 && most == 2;
}

}  // namespace

std::optional<Status> TryToSumInOnePass(const WeightedSumPlan& plan, const PoolAxis& depth,
                                        Host& host) {
  const auto& [input, result, real, rows, cols] = plan;
  // It starts anew at each change in the number of taps.
  if (!Allows(Path::kSumInOnePass) || !HasKernel(plan, depth) || input.height < result.height ||
      cols.changes > 4 || result.Bytes() == 0) {
    return {};
  }
  const SumInOnePass job = {plan, depth, FlatColsOf(plan)};
  const int64_t width = std::max<int64_t>(job.flat_cols.size(), 1) * input.channels;
  // It reads an input once for each output that it weighs in. Only wide pixels make up for many
  // such reads, and not if two passes can write past the cache.
  const double reads =
      static_cast<double>(result.Bytes()) * depth.ksize * rows.most_taps * cols.most_taps;
  const double most_reads =
      result.outgrows_cache ? 2.5 : 1 + width / (job.flat_cols.size() ? 3.0 : 5.0);
  if (width < SumInOnePass::kFewestLanes || reads > most_reads * input.Bytes()) return {};
  Layout layout(input, result);
  layout.needs_whole_pixels = input.channels <= kMostSharingChannels;
  return RunTiles(job, layout, host);
}

}  // namespace tf_dynpool
