#include "cc/core/cpu/bilinear/bilinear.h"

namespace tf_dynpool {
namespace {

bool HalvesRows(const Lerp<float>* cols, const Images& result) {
  if (result.channels > 2 || result.width * sizeof(float) < kMaxVectorBytes) return false;
  for (int64_t col = 0; col < result.width; ++col) {
    if (cols[col].low != 2 * col || cols[col].weight != 0.5f || cols[col].high != 2 * col + 1)
      return false;
  }
  return true;
}

// It reads every row, and writes several at a time, which past the cache is slow.
bool SuitsBands(const Images& input, const Images& result) {
  return Allows(Path::kLerpInBands) && input.dtype == DType::kFloat32 &&
         result.dtype == DType::kFloat32 && !result.outgrows_cache &&
         input.height <= 2 * result.height &&
         (input.width <= result.width || 4 * result.height > 3 * input.height);
}

bool SuitsCorners(const LerpCorners& job) {
  const Images &input = job.input, &result = job.result;
  if (input.dtype != DType::kFloat32 || result.dtype != DType::kFloat32) return false;
  const int64_t pixel_bytes = input.channels * sizeof(float);
  // Narrow pixels cost too much to interpolate an input row more than once.
  if (pixel_bytes < kPackBytes)
    return (input.channels > 2 || job.halves_rows) && 4 * result.height <= 3 * input.height;
  // Only pixels of whole packs can be written past the cache one by one.
  return result.height <= 4 * input.height &&
         (!result.outgrows_cache || pixel_bytes % kPackBytes == 0);
}

template <typename Real>
void Tabulate(const Options& options, const SampledAxis& axis, Lerp<Real>* lerps) {
  const SamplingAxis<Real> sampler = axis.In<Real>(options);
  for (int64_t output = 0; output < axis.output; ++output) {
    const auto [low, high, weight] = sampler.LerpOf(output);
    lerps[output] = {static_cast<int32_t>(low - axis.skipped),
                     static_cast<int32_t>(high - axis.skipped), weight};
  }
}

template <typename Real>
void SkipUnsampledRows(Lerp<Real>* rows, int64_t height, int32_t* sampled_rows) {
  int32_t count = 0;
  const auto renumber = [&](int32_t row) {
    if (count == 0 || row > sampled_rows[count - 1]) sampled_rows[count++] = row;
    return count - 1 - (sampled_rows[count - 1] - row);
  };
  for (int64_t row = 0; row < height; ++row) {
    rows[row].low = renumber(rows[row].low);
    rows[row].high = renumber(rows[row].high);
  }
}

template <typename Real>
Status Interpolate(const Sampling& sampling, const Images& input, const Images& result,
                   Host& host) {
  Scratch lerp_scratch(host), row_scratch(host);
  Lerp<Real>* rows;
  int32_t* sampled_rows;
  DYNPOOL_RETURN_IF_ERROR(lerp_scratch.Borrow(result.height + result.width, &rows));
  DYNPOOL_RETURN_IF_ERROR(
      row_scratch.Borrow(std::min(input.height, 2 * result.height), &sampled_rows));
  Lerp<Real>* const cols = rows + result.height;
  Tabulate(sampling.options, sampling.rows, rows);
  Tabulate(sampling.options, sampling.cols, cols);
  Layout layout(input, result);
  // The input may be of any type.
  layout.instruction_set = InstructionSetFor(result.dtype, result.dtype, layout.traffic);
  Scratch flat_scratch(host);
  FlatRows flat;
  if constexpr (std::is_same_v<Real, float>) {
    DYNPOOL_RETURN_IF_ERROR(TabulateFlatRows(cols, input, layout, flat_scratch, &flat));
    if (flat.lines && SuitsBands(input, result)) {
      // Each tile interpolates one row that its neighbour does too.
      layout.min_rows = CeilDiv(24 * result.height, input.height);
      layout.min_cols = result.width;
      layout.needs_whole_pixels = true;
      return RunTiles(LerpInBands{input, result, rows, flat}, layout, host);
    }
  }
  SkipUnsampledRows(rows, result.height, sampled_rows);

  LerpByAxis<Real> job = {{input, result, rows, cols, sampled_rows}};
  job.flat = flat;
  // A pixel of two or three channels still takes one small vector, and a strip
  // would transpose even the columns that a strong reduction skips.
  job.strips.are_used = !flat.lines && PrefersStrips(input, sizeof(Real), 2 * sizeof(Real)) &&
                        input.width <= 3 * result.width;
  job.side_by_side =
      Allows(Path::kLerpSideBySide) && input.channels > 1 && input.channels <= kMostSharingChannels;
  layout.needs_whole_pixels = flat.lines || job.strips.are_used || job.side_by_side;
  layout.min_rows = RowsServedBy(RowsPerTile(job.strips.are_used, sizeof(Real)), result.height,
                                 [&](Range range) { return InputsOf(rows, range); });
  if (flat.lines) layout.min_cols = result.width;
  if constexpr (std::is_same_v<Real, float>) {
    const LerpCorners corners = {job, HalvesRows(cols, result)};
    if (Allows(Path::kLerpCorners) && SuitsCorners(corners)) {
      if (corners.halves_rows) layout.min_cols = result.width;
      return RunTiles(corners, layout, host);
    }
  }
  return RunTiles(job, layout, host);
}

}  // namespace

Status ResizeBilinear(const Sampling& sampling, const Images& input, const Images& result,
                      Host& host) {
  return (result.dtype == DType::kFloat64 ? Interpolate<double>
                                          : Interpolate<float>)(sampling, input, result, host);
}

}  // namespace tf_dynpool
