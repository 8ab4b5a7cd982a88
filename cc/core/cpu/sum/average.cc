#include "cc/core/cpu/sum/average.h"

#include "cc/core/cpu/sum/one_pass_sum.h"
#include "cc/core/cpu/sum/weighted_sum.h"

namespace tf_dynpool {
namespace {

bool TakesPairs(const PoolAxis& axis) {
  return axis.ksize == 2 && axis.stride == 2 && axis.dilation == 1 && !axis.is_adaptive &&
         axis.pad_before == 0 && 2 * axis.output <= axis.input;
}

Status TabulateWindows(const PoolAxis& axis, TapStorage& storage, TapTable* table) {
  DYNPOOL_RETURN_IF_ERROR(storage.BorrowTaps(axis.output));
  for (int64_t output = 0; output < axis.output; ++output) {
    const auto [first, count] = axis.TapsOf(output);
    storage[output] = {static_cast<int32_t>(first), static_cast<int32_t>(count), output};
  }
  *table = storage.Finish(axis.input, std::min(axis.dilation, axis.input), 0);
  return {};
}

Status TabulateTranspose(const PoolAxis& axis, Range inputs, Range windows, TapStorage& storage,
                         TapTable* table) {
  DYNPOOL_RETURN_IF_ERROR(storage.BorrowTaps(inputs.size()));
  for (int64_t i = 0; i < inputs.size(); ++i) {
    const auto [window, count] = axis.WindowsHolding(inputs.begin + i);
    const int64_t first = std::max<int64_t>(window - windows.begin, 0);
    storage[i] = {static_cast<int32_t>(first), static_cast<int32_t>(count), first};
  }
  *table = storage.Finish(windows.size(), axis.Period(), axis.Period());
  return {};
}

// A transpose may be for a `part` of the inputs, and then sees only the windows over that.
Status TabulateAverage(const Options& options, const PoolAxis& axis, bool transpose,
                       std::optional<Range> part, TapStorage& storage, TapTable* table) {
  const Range inputs = part.value_or(Range{0, axis.input}),
              windows = part ? axis.OutputsOver(*part) : Range{0, axis.output};
  // One weight per window, which keeps a table small whatever the window.
  DYNPOOL_RETURN_IF_ERROR(storage.BorrowWeights(windows.size()));
  DYNPOOL_RETURN_IF_ERROR(transpose ? TabulateTranspose(axis, inputs, windows, storage, table)
                                    : TabulateWindows(axis, storage, table));
  const int64_t sums = (transpose ? inputs : windows).size();
  // Scans cost about as much as six taps for each input and output.
  table->slides = Allows(Path::kSumByScans) && table->step == 1 && table->fewest_taps > 0 &&
                  table->most_taps * sums > 6 * (inputs.size() + windows.size());
  table->is_identity = axis.IsIdentity() && axis.input == axis.output;
  for (int64_t sum = 0, pivot = 0; table->slides && sum < sums; ++sum) {
    Taps& taps = storage[sum];
    if (taps.first >= pivot) pivot = taps.first + taps.count;
    taps.pivot = static_cast<int32_t>(pivot);
  }
  for (int64_t i = 0; i < windows.size(); ++i) {
    const auto divisor = static_cast<double>(axis.DivisorOf(windows.begin + i, options));
    storage.SetWeight(i, table->slides ? divisor : 1 / divisor);
  }
  return {};
}

}  // namespace

Status Average(const Options& options, const PoolAxis& rows, const PoolAxis& cols, bool transpose,
               const Images& input, const Images& result, Host& host,
               std::optional<Range> part_of_cols) {
  const DType real = RealOf(result.dtype);
  TapStorage row_storage(host, real), col_storage(host, real);
  TapTable row_table, col_table;
  DYNPOOL_RETURN_IF_ERROR(TabulateAverage(options, rows, transpose, {}, row_storage, &row_table));
  DYNPOOL_RETURN_IF_ERROR(
      TabulateAverage(options, cols, transpose, part_of_cols, col_storage, &col_table));
  return WeightedSum(row_table, col_table, real, input, result, host);
}

std::optional<Status> TryToAverageVolumes(const Options& options, const PoolAxis& depth,
                                          const PoolAxis& rows, const PoolAxis& cols,
                                          const Images& input, const Images& result, Host& host) {
  if (!TakesPairs(depth) || !TakesPairs(rows) || !TakesPairs(cols)) return {};
  WeightedSumPlan plan = {input, result, RealOf(result.dtype), {}, {}};
  TapStorage row_storage(host, plan.real), col_storage(host, plan.real);
  DYNPOOL_RETURN_IF_ERROR(TabulateAverage(options, rows, false, {}, row_storage, &plan.rows));
  DYNPOOL_RETURN_IF_ERROR(TabulateAverage(options, cols, false, {}, col_storage, &plan.cols));
  return TryToSumInOnePass(plan, depth, host);
}

}  // namespace tf_dynpool
