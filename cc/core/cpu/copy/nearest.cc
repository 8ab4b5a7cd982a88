#include "cc/core/cpu/copy/nearest.h"

#include <numeric>
#include <utility>

#include "cc/core/cpu/copy/convert.h"

namespace tf_dynpool {
namespace {

void FindNearest(const Options& options, const SampledAxis& axis, int32_t* positions) {
  const auto fill = [&](const auto& sampler) {
    for (int64_t i = 0; i < axis.output; ++i) {
      positions[i] = static_cast<int32_t>(sampler.NearestOf(i) - axis.skipped);
    }
  };
  options.float64_positions ? fill(axis.In<double>(options)) : fill(axis.In<float>(options));
}

bool SuitsShuffles(const NearestJob& job, [[maybe_unused]] const Layout& layout) {
#if !defined(__aarch64__)
  // The baseline has no shuffle that takes its lanes from a register.
  if (layout.instruction_set == InstructionSet::kBaseline) return false;
#endif
  const Images &input = job.input, &result = job.result;
  const int64_t pixel = input.channels, length = input.width * pixel;
  // One move does as well for a lone pixel of 1, 2, 4 or 8 bytes.
  const bool takes_several = length <= result.width * BlockShuffle::kBytes / 2;
  return Allows(Path::kNearestByShuffles) && pixel < BlockShuffle::kBytes &&
         (takes_several || (pixel & (pixel - 1))) && length >= BlockShuffle::kBytes &&
         std::max(input.width, result.width) <= 1 << 16 && result.count * result.height >= 16;
}

void TabulateShuffles(BlockShuffle* shuffle, NearestJob& job) {
  constexpr int64_t kBytes = BlockShuffle::kBytes;
  const int64_t pixel = job.input.channels, last_source = job.input.width * pixel - kBytes;
  job.shuffles = shuffle;
  int64_t& col = job.shuffled_cols;
  for (; (job.result.width - col) * pixel >= kBytes; ++shuffle, ++job.shuffle_count) {
    *shuffle = {{},
                static_cast<int32_t>(std::min(job.cols[col] * pixel, last_source)),
                static_cast<int32_t>(col * pixel)};
    for (int64_t lane = 0; lane + pixel <= kBytes; lane += pixel, ++col) {
      const int64_t first = job.cols[col] * pixel - shuffle->source;
      if (first < 0 || first + pixel > kBytes) break;
      std::iota(shuffle->lanes + lane, shuffle->lanes + lane + pixel, first);
    }
  }
}

Status CopyRows(const int32_t* rows, const int32_t* cols, const Images& input, const Images& result,
                Host& host) {
  NearestJob job = {input.AsBytes(), result.AsBytes(), rows, cols};
  // It reads only what it writes.
  Layout layout(job.result, job.result);
  // A tile copies the rows that repeat, so it should hold some.
  layout.min_rows = 4 * CeilDiv(result.height, input.height);
  Scratch shuffle_scratch(host);
  if (SuitsShuffles(job, layout)) {
    BlockShuffle* shuffles;
    DYNPOOL_RETURN_IF_ERROR(shuffle_scratch.Borrow(result.width, &shuffles));
    TabulateShuffles(shuffles, job);
    layout.min_cols = result.width;
  }
  return RunTiles(job, layout, host);
}

// Short rows take longer to start than to copy. A table for whole images pays if there are many.
bool SuitsImagesAsRows(const Images& input, const Images& result) {
  const auto is_small = [](const Images& x) {
    return x.row_stride == x.width * x.channels && x.height * x.width <= 4096;
  };
  return is_small(input) && is_small(result) && result.count >= 64 &&
         result.row_stride * SizeOf(result.dtype) <= kPackBytes;
}

// Each image as a single row.
Images AsRows(Images images) {
  images.width *= std::exchange(images.height, 1);
  images.row_stride = images.image_stride;
  return images;
}

Status CopyPixels(const Sampling& sampling, const Images& input, const Images& result, Host& host) {
  Scratch scratch(host), pixel_scratch(host);
  int32_t* rows;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(result.height + result.width, &rows));
  int32_t* const cols = rows + result.height;
  FindNearest(sampling.options, sampling.rows, rows);
  FindNearest(sampling.options, sampling.cols, cols);
  if (!SuitsImagesAsRows(input, result)) return CopyRows(rows, cols, input, result, host);
  int32_t* pixels;
  DYNPOOL_RETURN_IF_ERROR(pixel_scratch.Borrow(result.height * result.width, &pixels));
  for (int64_t row = 0; row < result.height; ++row) {
    for (int64_t col = 0; col < result.width; ++col) {
      pixels[row * result.width + col] = static_cast<int32_t>(rows[row] * input.width + cols[col]);
    }
  }
  const int32_t only_row = 0;
  return CopyRows(&only_row, pixels, AsRows(input), AsRows(result), host);
}

}  // namespace

Status ResizeNearest(const Sampling& sampling, const Images& input, const Images& result,
                     Host& host) {
  if (input.dtype == result.dtype) return CopyPixels(sampling, input, result, host);
  // Converts the smaller of the two, through a float that holds the input exactly.
  const bool fits_float32 = SizeOf(input.dtype) <= 2 || input.dtype == DType::kFloat32;
  const DType real = fits_float32 ? DType::kFloat32 : DType::kFloat64;
  const bool enlarges = input.height * input.width < result.height * result.width;
  Scratch scratch(host);
  Images between = enlarges ? input : result;
  DYNPOOL_RETURN_IF_ERROR(between.MoveTo(scratch, enlarges ? result.dtype : input.dtype));
  if (enlarges) {
    DYNPOOL_RETURN_IF_ERROR(Convert(input, between, real, host));
    return CopyPixels(sampling, between, result, host);
  }
  DYNPOOL_RETURN_IF_ERROR(CopyPixels(sampling, input, between, host));
  return Convert(between, result, real, host);
}

}  // namespace tf_dynpool
