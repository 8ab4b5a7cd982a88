#include "cc/core/bilinear.h"

#include "cc/core/cpu_kernels.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

template <typename Real>
class BilinearJob final : public TiledJob {
 public:
  BilinearJob(const Images& input, const Images& result, DType real)
      : plan_{input,
              result,
              real,
              nullptr,
              nullptr,
              nullptr,
              UseStrips(input, result),
              ReadsCorners(input, result)} {}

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
    if constexpr (std::is_same_v<Real, float>) {
      bool is_done = false;
      DYNPOOL_RETURN_IF_ERROR(TryToEnlarge(rows_, cols_, input, result, host, &is_done));
      if (is_done) return {};
    }
    SkipUnsampledRows(sampled_rows);
    plan_.rows = rows_;
    plan_.cols = cols_;
    plan_.sampled_rows = sampled_rows;
    const int64_t min_rows =
        RowsServedBy(RowsPerTile(plan_.use_strips, sizeof(Real)), result.height,
                     [&](Range rows) { return InputsOf(rows_, rows); });
    return Run(ArithmeticLayout(input, result, min_rows), host);
  }

  BufferBytes BytesFor(const TileSize& size) const override {
    if (plan_.reads_corners) return {};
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

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.bilinear(plan_, tile, workspace);
  }

 private:
  // A pixel of two or three channels still takes one small vector, and a strip
  // would transpose even the columns that a strong reduction skips.
  static bool UseStrips(const Images& input, const Images& result) {
    return PrefersStrips(input, sizeof(Real), 2 * sizeof(Real)) && input.width <= 3 * result.width;
  }

  // Only pixels of whole packs can be written past the cache one by one.
  static bool ReadsCorners(const Images& input, const Images& result) {
    const int64_t pixel_bytes = input.channels * sizeof(float);
    return input.dtype == DType::kFloat32 && result.dtype == DType::kFloat32 &&
           pixel_bytes >= kPackBytes && result.height <= 4 * input.height &&
           (!result.outgrows_cache || pixel_bytes % kPackBytes == 0);
  }

  static void Fill(const SamplingAxis<Real>& axis, int64_t outputs, Lerp<Real>* lerps) {
    for (int64_t output = 0; output < outputs; ++output) {
      const auto [low, high, weight] = axis.LerpOf(output);
      lerps[output] = {static_cast<int32_t>(low), static_cast<int32_t>(high), weight};
    }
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

}  // namespace

Status ResizeBilinear(const Options& options, const Images& input, const Images& result,
                      Host& host) {
  const DType real = RealOf(result.dtype);
  return real == DType::kFloat64 ? BilinearJob<double>(input, result, real).Execute(options, host)
                                 : BilinearJob<float>(input, result, real).Execute(options, host);
}

}  // namespace tf_dynpool
