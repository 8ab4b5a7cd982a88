#include "cc/core/weighted_sum.h"

#include "cc/core/cpu_kernels.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

class WeightedSumJob final : public TiledJob {
 public:
  WeightedSumJob(const Images& input, const Images& result, DType real, TapTable rows,
                 TapTable cols)
      : plan_{input, result, real, rows, cols, input.height < result.height, false, false} {
    plan_.takes_one_pass = SuitsOnePass();
    // The number of taps varies from pixel to pixel, a cost that a strip's rows share.
    plan_.use_strips =
        PrefersStrips(plan_.along_rows_first ? input : result, SizeOf(real), 4 * SizeOf(real));
  }

  Status Execute(Host& host) const {
    const Images &input = plan_.input, &result = plan_.result;
    if (result.Bytes() == 0) return {};
    const int64_t rows_per_tile = RowsPerTile(plan_.use_strips, SizeOf(plan_.real));
    Layout layout = ArithmeticLayout(input, result,
                                     plan_.use_strips                         ? rows_per_tile
                                     : input.channels <= kMostSharingChannels ? kSharingRows
                                                                              : 1);
    // Neighbouring tiles repeat the first pass where their inputs overlap.
    if (plan_.along_rows_first) {
      const int64_t overlap = InputsOf(plan_.rows, result.height, 1);
      layout.min_rows = RowsServedBy(RoundUp(4 * overlap + 1, rows_per_tile), result.height,
                                     [&](Range rows) { return plan_.rows.InputsOf(rows); });
    } else if (input.width > 0) {
      layout.min_cols += 4 * (InputsOf(plan_.cols, result.width, 1) * result.width / input.width);
    }
    return Run(layout, host);
  }

  BufferBytes BytesFor(const TileSize& size) const override {
    if (plan_.takes_one_pass) return {};
    const int64_t cols = InputsOf(plan_.cols, plan_.result.width, size.cols);
    TileSize plane = size;
    if (plan_.along_rows_first) {
      plane.rows = InputsOf(plan_.rows, plan_.result.height, size.rows);
    } else {
      plane.cols = cols;
    }
    BufferBytes bytes = {{PlaneBytes(plane, SizeOf(plan_.real))}};
    if (plan_.use_strips) {
      bytes.strips = {StripBytes(size.cols, size.channels), StripBytes(cols, size.channels)};
    }
    return bytes;
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.weighted_sum(plan_, tile, workspace);
  }

 private:
  bool SuitsOnePass() const {
    const Images &input = plan_.input, &result = plan_.result;
    const TapTable &rows = plan_.rows, &cols = plan_.cols;
    if (input.dtype != DType::kFloat32 || result.dtype != DType::kFloat32 ||
        plan_.along_rows_first || input.channels < kSmallSumChannels ||
        std::min(rows.fewest_taps, cols.fewest_taps) < 1 ||
        std::max(rows.most_taps, cols.most_taps) > 3) {
      return false;
    }
    // It starts anew at each change, and reads an input once for each output that it weighs in.
    // Only wide pixels make up for many such reads, and not if two passes can write past the cache.
    const double reads = static_cast<double>(result.Bytes()) * rows.most_taps * cols.most_taps;
    const double most_reads = result.outgrows_cache ? 2.5 : 1 + input.channels / 5.0;
    return cols.changes <= 4 && reads <= most_reads * input.Bytes();
  }

  // The most inputs of any tile, when `extent` outputs are cut into tiles of `step`.
  static int64_t InputsOf(const TapTable& table, int64_t extent, int64_t step) {
    return LongestReach(extent, step, [&](Range range) { return table.InputsOf(range); });
  }

  WeightedSumPlan plan_;
};

}  // namespace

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
  return WeightedSumJob(input, result, real, rows, cols).Execute(host);
}

}  // namespace tf_dynpool
