#include "cc/core/nearest.h"

#include "cc/core/convert.h"
#include "cc/core/cpu_kernels.h"
#include "cc/core/sampling.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

class NearestJob final : public TiledJob {
 public:
  explicit NearestJob(const NearestPlan& plan) : plan_(plan) {}

  BufferBytes BytesFor(const TileSize&) const override { return {}; }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.nearest(plan_, tile, workspace);
  }

 private:
  NearestPlan plan_;
};

Images AsBytes(Images images) {
  const int64_t size = SizeOf(images.dtype);
  images.dtype = DType::kUInt8;
  images.channels *= size;
  images.row_stride *= size;
  images.image_stride *= size;
  return images;
}

void FindNearest(const Options& options, int64_t inputs, int64_t outputs, int32_t* positions) {
  const auto fill = [&](const auto& axis) {
    for (int64_t i = 0; i < outputs; ++i) positions[i] = static_cast<int32_t>(axis.NearestOf(i));
  };
  options.float64_positions ? fill(SamplingAxis<double>(options, inputs, outputs))
                            : fill(SamplingAxis<float>(options, inputs, outputs));
}

Status CopyPixels(const Options& options, const Images& input, const Images& result, Host& host) {
  Scratch scratch(host);
  int32_t* rows;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(result.height + result.width, &rows));
  int32_t* const cols = rows + result.height;
  FindNearest(options, input.height, result.height, rows);
  FindNearest(options, input.width, result.width, cols);
  const NearestPlan plan = {AsBytes(input), AsBytes(result), rows, cols};
  // A tile copies the rows that repeat, so it should hold some.
  const int64_t min_rows = 4 * CeilDiv(result.height, input.height);
  return NearestJob(plan).Run({plan.result, 2 * result.Bytes(), min_rows, 16, false}, host);
}

}  // namespace

Status ResizeNearest(const Options& options, const Images& input, const Images& result,
                     Host& host) {
  if (input.dtype == result.dtype) return CopyPixels(options, input, result, host);
  // Converts the smaller of the two, through a float that holds the input exactly.
  const bool fits_float32 = SizeOf(input.dtype) <= 2 || input.dtype == DType::kFloat32;
  const DType real = fits_float32 ? DType::kFloat32 : DType::kFloat64;
  const bool enlarges = input.height * input.width < result.height * result.width;
  Scratch scratch(host);
  Images between = enlarges ? input : result;
  DYNPOOL_RETURN_IF_ERROR(between.MoveTo(scratch, enlarges ? result.dtype : input.dtype));
  if (enlarges) {
    DYNPOOL_RETURN_IF_ERROR(Convert(input, between, real, host));
    return CopyPixels(options, between, result, host);
  }
  DYNPOOL_RETURN_IF_ERROR(CopyPixels(options, input, between, host));
  return Convert(between, result, real, host);
}

}  // namespace tf_dynpool
