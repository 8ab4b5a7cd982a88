#include "cc/core/cpu/crop/crop.h"

#include <algorithm>
#include <numeric>

#include "cc/core/cpu/tiling/channels_last.h"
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

// Calls `run(job, host)`. With channels first, the kernels would take one element at a time. So
// groups of planes become pixels, unless the boxes read too little of the images to pay for that.
template <typename Job, typename Run>
Status RunOnWidePixels(const Job& job, Host& host, Run run) {
  constexpr bool kIsForward = std::is_same_v<Job, SumOfBoxes>;
  if (!Allows(Path::kTranspose) || job.planes < 4 || !AreDensePlanes(job.images) ||
      !AreDensePlanes(job.crops) || (kIsForward && 4 * TrafficOf(job) < job.images.Bytes())) {
    return run(job, host);
  }
  const Images &from = kIsForward ? job.images : job.crops,
               &to = kIsForward ? job.crops : job.images;
  return WithChannelsLast({from, from, to}, false, job.planes, kChannelGroup, host,
                          [&](const Flow<Images>& wide, Host& share) {
                            Job own = job;
                            own.images = kIsForward ? wide.values : wide.result;
                            own.crops = kIsForward ? wide.result : wide.values;
                            own.planes = 1;
                            return run(own, share);
                          });
}

Status RunSumOfBoxes(const SumOfBoxes& job, Host& host) {
  Layout layout(job.images, job.crops);
  layout.traffic = job.crops.Bytes() + TrafficOf(job);
  return RunTiles(job, layout, host);
}

Status RunAddBoxes(AddBoxes job, Host& host) {
  const Images images = job.images, crops = job.crops;
  // Crops that do not exist may be of any size, and need no scratch.
  if (job.tables.boxes == 0) job.crops.height = job.crops.width = 0;
  Layout layout(crops, images, TrafficOf(job));
  // Each tile reads the tables and the crops of its boxes again.
  const int64_t row_bytes = (images.width + crops.width) * images.channels * SizeOf(crops.dtype);
  layout.min_rows = std::clamp<int64_t>(ActiveTuning().cache / 2 / (row_bytes + 1), 1, 32);
  layout.min_cols = images.width;
  layout.needs_whole_pixels = true;
  return RunTiles(job, layout, host);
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
  return RunOnWidePixels(job, host, RunSumOfBoxes);
}

Status CropBoxesTransposed(const Call& call, const Images& crops, const Images& images,
                           int64_t planes, Host& host) {
  AddBoxes job = {{images, crops, planes, {}}, nullptr, nullptr};
  BoxStorage storage(host);
  DYNPOOL_RETURN_IF_ERROR(storage.Tabulate(call, images, crops, &job.tables));
  const BoxTables& tables = job.tables;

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
  return RunOnWidePixels(job, host, RunAddBoxes);
}

}  // namespace tf_dynpool
