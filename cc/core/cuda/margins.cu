// Fills what a resize with padding leaves around each image.
#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"

namespace tf_dynpool::cuda {
namespace {

struct MarginsJob {
  Options options;
  GeometrySource geometry;
  AnyBuffer result;
  // Of all images.
  int64_t rows;
  int64_t height, channels, row_length, images_per_example;
};

// A block takes a row at a time.
__global__ void FillRows(const __grid_constant__ MarginsJob job) {
  if (!job.geometry.get().is_valid) return;
  const Pack<double, 1> fill = {job.geometry.get().fill};
  const int first = job.options.FirstSpatialAxis(4);
  for (int64_t row = blockIdx.x; row < job.rows; row += gridDim.x) {
    const int64_t example = row / job.height / job.images_per_example, y = row % job.height;
    const Range rows = job.geometry.Placed(job.options, first, example);
    const Range cols = y >= rows.begin && y < rows.end
                           ? job.geometry.Placed(job.options, first + 1, example)
                           : Range{};
    const int64_t before = cols.begin * job.channels, inside = cols.size() * job.channels;
    for (int64_t i = threadIdx.x; i < job.row_length - inside; i += kThreads) {
      Pointer<void>(job.result, row * job.row_length + (i < before ? i : i + inside)).Store(fill);
    }
  }
}

}  // namespace

Status FillMargins(const Options& options, const GeometrySource& geometry, const Tensor& result,
                   const Device& device) {
  const Shape& capacity = result.capacity;
  const int first = options.FirstSpatialAxis(4);
  const MarginsJob job = {options,
                          geometry,
                          result,
                          capacity.Product(0, first + 1),
                          capacity[first],
                          capacity.Product(first + 2, 4),
                          capacity.Product(first + 1, 4),
                          capacity.Product(1, first)};
  return Launch(FillRows, job.rows, device, job);
}

}  // namespace tf_dynpool::cuda
