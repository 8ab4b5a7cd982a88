#include "cc/core/resize.h"

#include "cc/core/cpu_kernels.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

TiledJob::Layout MakeLayout(const Images& input, const Images& result, int64_t min_rows) {
  return {result, input.Bytes() + result.Bytes(), min_rows, /*min_cols=*/16,
          /*flush_subnormals=*/true};
}

// The most rows of the result that `reach` serves from `input_rows` rows.
template <typename Reach>
int64_t RowsServedBy(int64_t input_rows, int64_t height, Reach reach) {
  int64_t rows = std::min(input_rows * height / reach(Range{0, height}).size() + 1, height);
  while (rows > 1 && LongestReach(height, rows, reach) > input_rows) rows -= rows / 32 + 1;
  return rows;
}

// Tiles overlap by a row or two, which this many rows make up for.
int64_t RowsPerTile(bool use_strips, int64_t lane_bytes) {
  return use_strips ? kMaxVectorBytes / lane_bytes : 8;
}

class ConvertJob final : public TiledJob {
 public:
  ConvertJob(const Images& input, const Images& result, DType real) : plan_{input, result, real} {}

  Status Execute(Host& host) const { return Run(MakeLayout(plan_.input, plan_.result, 1), host); }

  BufferBytes BytesFor(const TileSize& size) const override {
    return {{PlaneBytes(size, SizeOf(plan_.real))}};
  }

  void RunTile(const Tile& tile, const Workspace& workspace) const override {
    ActiveCpuKernels().convert(plan_, tile, workspace);
  }

 private:
  ConvertPlan plan_;
};

template <typename Real>
class BilinearJob final : public TiledJob {
 public:
  BilinearJob(const Images& input, const Images& result, DType real)
      : plan_{input, result, real, nullptr, nullptr, nullptr, UseStrips(input, result)} {}

  Status Execute(const Options& options, Host& host) {
    const Images &input = plan_.input, &result = plan_.result;
    Scratch lerp_scratch(host), row_scratch(host);
    int32_t* sampled_rows;
    DYNPOOL_RETURN_IF_ERROR(lerp_scratch.Borrow(result.height + result.width, &rows_));
    DYNPOOL_RETURN_IF_ERROR(
        row_scratch.Borrow(std::min(input.height, 2 * result.height), &sampled_rows));
    cols_ = rows_ + result.height;
    Fill({options, input.height, result.height}, result.height, rows_);
    Fill({options, input.width, result.width}, result.width, cols_);
    SkipUnsampledRows(sampled_rows);
    plan_.rows = rows_;
    plan_.cols = cols_;
    plan_.sampled_rows = sampled_rows;
    const int64_t min_rows =
        RowsServedBy(RowsPerTile(plan_.use_strips, sizeof(Real)), result.height,
                     [&](Range rows) { return InputsOf(rows_, rows); });
    return Run(MakeLayout(input, result, min_rows), host);
  }

  BufferBytes BytesFor(const TileSize& size) const override {
    const int64_t rows = LongestReach(plan_.result.height, size.rows,
                                      [&](Range range) { return InputsOf(rows_, range); });
    BufferBytes bytes = {{PlaneBytes({size.images, rows, size.cols, size.channels}, sizeof(Real))}};
    if (plan_.use_strips) {
      const int64_t cols = LongestReach(plan_.result.width, size.cols,
                                        [&](Range range) { return InputsOf(cols_, range); });
      bytes.strips = {StripBytes(size.cols, size.channels), StripBytes(cols, size.channels)};
    }
    return bytes;
  }

  void RunTile(const Tile& tile, const Workspace& workspace) const override {
    ActiveCpuKernels().bilinear(plan_, tile, workspace);
  }

 private:
  // A pixel of two or three channels still takes one small vector, and a strip
  // would transpose even the columns that a strong reduction skips.
  static bool UseStrips(const Images& input, const Images& result) {
    return PrefersStrips(input, sizeof(Real), 2 * sizeof(Real)) && input.width <= 3 * result.width;
  }

  static void Fill(const BilinearAxis<Real>& axis, int64_t outputs, Lerp<Real>* lerps) {
    for (int64_t output = 0; output < outputs; ++output) lerps[output] = axis.At(output);
  }

  void SkipUnsampledRows(int32_t* sampled_rows) {
    int32_t count = 0;
    const auto renumber = [&](int32_t row) {
      if (count == 0 || row > sampled_rows[count - 1]) sampled_rows[count++] = row;
      return count - 1 - (sampled_rows[count - 1] - row);
    };
    for (int64_t row = 0; row < plan_.result.height; ++row) {
      rows_[row].low = renumber(rows_[row].low);
      rows_[row].high = renumber(rows_[row].high);
    }
  }

  BilinearPlan plan_;
  Lerp<Real>*rows_ = nullptr, *cols_ = nullptr;
};

// For each input of `axis`, the outputs that it feeds and its weight in each.
// Writes at most two weights per output.
template <typename Real>
TapTable TransposeLerps(const BilinearAxis<Real>& axis, int64_t inputs, int64_t outputs, Taps* taps,
                        Real* weights) {
  int64_t first = 0, offset = 0;
  for (int64_t input = 0; input < inputs; ++input) {
    while (first < outputs && axis.At(first).high < input) ++first;
    int64_t count = 0;
    for (; first + count < outputs; ++count) {
      const Lerp<Real> lerp = axis.At(first + count);
      if (lerp.low > input) break;
      weights[offset + count] = lerp.low == lerp.high ? 1
                                : lerp.low == input   ? 1 - lerp.weight
                                                      : lerp.weight;
    }
    taps[input] = {static_cast<int32_t>(first), static_cast<int32_t>(count), offset};
    offset += count;
  }
  return {taps, weights};
}

class WeightedSumJob final : public TiledJob {
 public:
  WeightedSumJob(const Images& input, const Images& result, DType real, TapTable rows,
                 TapTable cols)
      : plan_{input, result, real, rows, cols, input.height < result.height, false} {
    // The number of taps varies from pixel to pixel, a cost that a strip's rows share.
    plan_.use_strips =
        PrefersStrips(plan_.along_rows_first ? input : result, SizeOf(real), 4 * SizeOf(real));
  }

  Status Execute(Host& host) const {
    int64_t min_rows = plan_.use_strips ? RowsPerTile(true, SizeOf(plan_.real)) : 1;
    if (plan_.along_rows_first) {
      min_rows =
          RowsServedBy(RowsPerTile(plan_.use_strips, SizeOf(plan_.real)), plan_.result.height,
                       [&](Range rows) { return InputsOf(plan_.rows.taps, rows); });
    }
    return Run(MakeLayout(plan_.input, plan_.result, min_rows), host);
  }

  BufferBytes BytesFor(const TileSize& size) const override {
    const auto inputs = [](const TapTable& table, int64_t extent, int64_t step) {
      return LongestReach(extent, step, [&](Range range) { return InputsOf(table.taps, range); });
    };
    const int64_t cols = inputs(plan_.cols, plan_.result.width, size.cols);
    TileSize plane = size;
    if (plan_.along_rows_first) {
      plane.rows = inputs(plan_.rows, plan_.result.height, size.rows);
    } else {
      plane.cols = cols;
    }
    BufferBytes bytes = {{PlaneBytes(plane, SizeOf(plan_.real))}};
    if (plan_.use_strips) {
      bytes.strips = {StripBytes(size.cols, size.channels), StripBytes(cols, size.channels)};
    }
    return bytes;
  }

  void RunTile(const Tile& tile, const Workspace& workspace) const override {
    ActiveCpuKernels().weighted_sum(plan_, tile, workspace);
  }

 private:
  WeightedSumPlan plan_;
};

template <typename Real>
Status SumTransposedLerps(const Options& options, const Images& gradient, const Images& result,
                          DType real, Host& host) {
  Scratch tap_scratch(host), weight_scratch(host);
  Taps* taps;
  Real* weights;
  DYNPOOL_RETURN_IF_ERROR(tap_scratch.Borrow(result.height + result.width, &taps));
  DYNPOOL_RETURN_IF_ERROR(weight_scratch.Borrow(2 * (gradient.height + gradient.width), &weights));
  const auto transpose = [&](int64_t inputs, int64_t outputs) {
    const TapTable table =
        TransposeLerps<Real>({options, inputs, outputs}, inputs, outputs, taps, weights);
    taps += inputs;
    weights += 2 * outputs;
    return table;
  };
  const TapTable rows = transpose(result.height, gradient.height);
  const TapTable cols = transpose(result.width, gradient.width);
  return WeightedSumJob(gradient, result, real, rows, cols).Execute(host);
}

DType RealFor(const Images& resized) {
  return resized.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

bool HaveSameSize(const Images& a, const Images& b) {
  return a.height == b.height && a.width == b.width;
}

}  // namespace

Status ResizeBilinear(const Options& options, const Images& input, const Images& result,
                      Host& host) {
  const DType real = RealFor(result);
  if (HaveSameSize(input, result)) return ConvertJob(input, result, real).Execute(host);
  return real == DType::kFloat64 ? BilinearJob<double>(input, result, real).Execute(options, host)
                                 : BilinearJob<float>(input, result, real).Execute(options, host);
}

Status ResizeBilinearTransposed(const Options& options, const Images& gradient,
                                const Images& result, Host& host) {
  const DType real = RealFor(gradient);
  if (HaveSameSize(gradient, result)) return ConvertJob(gradient, result, real).Execute(host);
  return real == DType::kFloat64 ? SumTransposedLerps<double>(options, gradient, result, real, host)
                                 : SumTransposedLerps<float>(options, gradient, result, real, host);
}

}  // namespace tf_dynpool
