#include "cc/core/cpu/crop/crop.h"

#include <algorithm>
#include <numeric>

#include "cc/core/geometry/box_axis.h"

namespace tf_dynpool {
namespace {

// What the boxes read or write of the images, which may be far more or less than all.
int64_t TrafficOf(const CropPlan& plan) {
  double pixels = 0;
  for (int64_t box = 0; box < plan.tables.boxes; ++box) pixels += plan.tables.reaches[box].pixels;
  // A narrow pixel takes as long as a vector.
  const int64_t bytes = std::max<int64_t>(plan.images.channels * SizeOf(plan.images.dtype), 32);
  return static_cast<int64_t>(std::min(pixels * plan.planes * bytes, 1.0 * kMaxElements));
}

}  // namespace

Status CropBoxes(const Call& call, const Images& images, const Images& crops, int64_t planes,
                 Host& host) {
  SumOfBoxes job = {{images, crops, planes, {}},
                    CropsByLerps(call.operation, call.options),
                    call.HasFill() ? *call[Input::kFillValue].floats[0] : 0};
  BoxStorage storage(host);
  DYNPOOL_RETURN_IF_ERROR(storage.Tabulate(call, images, crops, &job.tables));
  Scratch order_scratch(host);
  if (images.outgrows_cache) {
    // From the top down, a box finds much of what it reads in the cache.
    const BoxTables& tables = job.tables;
    const auto place = [&](int64_t box) {
      const Range rows = tables.reaches[box].rows;
      return std::pair(tables.ImageOf(box), rows.begin + rows.end);
    };
    int64_t* order;
    DYNPOOL_RETURN_IF_ERROR(order_scratch.Borrow(tables.boxes, &order));
    std::iota(order, order + tables.boxes, 0);
    std::sort(order, order + tables.boxes,
              [&](int64_t a, int64_t b) { return place(a) < place(b); });
    job.order = order;
  }
  Layout layout(images, crops);
  layout.traffic = crops.Bytes() + TrafficOf(job);
  return RunTiles(job, layout, host);
}

Status CropBoxesTransposed(const Call& call, const Images& crops, const Images& images,
                           int64_t planes, Host& host) {
  AddBoxes job = {{images, crops, planes, {}}, nullptr, nullptr};
  BoxStorage storage(host);
  DYNPOOL_RETURN_IF_ERROR(storage.Tabulate(call, images, crops, &job.tables));
  const BoxTables& tables = job.tables;
  // Crops that do not exist may be of any size, and need no scratch.
  if (tables.boxes == 0) job.crops.height = job.crops.width = 0;

  // A counting sort by image. Each entry of `first` moves on to the start of the next.
  const int64_t count = images.count / planes;
  Scratch first_scratch(host), order_scratch(host);
  int64_t *first, *order;
  DYNPOOL_RETURN_IF_ERROR(first_scratch.Borrow(count + 2, &first));
  DYNPOOL_RETURN_IF_ERROR(order_scratch.Borrow(tables.boxes, &order));
  std::fill_n(first, count + 2, 0);
  for (int64_t box = 0; box < tables.boxes; ++box) ++first[tables.ImageOf(box) + 2];
  std::partial_sum(first, first + count + 2, first);
  for (int64_t box = 0; box < tables.boxes; ++box) order[first[tables.ImageOf(box) + 1]++] = box;
  job.order = order;
  job.first_boxes = first;

  Layout layout(crops, images, TrafficOf(job));
  // Each tile reads the tables and the crops of its boxes again.
  const int64_t row_bytes = (images.width + crops.width) * images.channels * SizeOf(crops.dtype);
  layout.min_rows = std::clamp<int64_t>(ActiveTuning().cache / 2 / (row_bytes + 1), 1, 32);
  layout.min_cols = images.width;
  layout.needs_whole_pixels = true;
  return RunTiles(job, layout, host);
}

}  // namespace tf_dynpool
