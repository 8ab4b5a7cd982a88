#include "cc/core/cpu/crop/crop.h"

#include <algorithm>
#include <numeric>

#include "cc/core/geometry/box_axis.h"

namespace tf_dynpool {
namespace {

// What the boxes read or write of the images, which may be far more or less than all.
int64_t TrafficOf(const CropPlan& plan) {
  const BoxTables& tables = plan.tables;
  double pixels = 0;
  for (int64_t box = 0; box < tables.boxes; ++box) {
    const BoxTaps *rows = tables.RowsOf(box), *cols = tables.ColsOf(box);
    pixels += 1.0 * (cols->first - rows->first) * (cols[tables.width - 1].past - cols->first);
  }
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
      return std::pair(tables.ImageOf(box), tables.RowsOf(box)[tables.height / 2].low);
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
  const auto for_each_use = [&](auto visit) {
    for (int64_t box = 0; box < tables.boxes; ++box) {
      const int64_t top = tables.ImageOf(box) * images.height;
      for (int32_t row = 0; row < crops.height; ++row) {
        for (const BoxTap& tap : tables.RowsOf(box)[row]) {
          visit(top + tap.position, RowUse{box, {row, tap.narrow_weight, tap.weight}});
        }
      }
    }
  };

  // A counting sort by the image's row. Each entry of `first` moves on to the start of the next.
  const int64_t rows = images.count / planes * images.height;
  Scratch first_scratch(host), use_scratch(host);
  int64_t* first;
  DYNPOOL_RETURN_IF_ERROR(first_scratch.Borrow(rows + 2, &first));
  std::fill_n(first, rows + 2, 0);
  for_each_use([&](int64_t row, const RowUse&) { ++first[row + 2]; });
  std::partial_sum(first, first + rows + 2, first);
  RowUse* uses;
  DYNPOOL_RETURN_IF_ERROR(use_scratch.Borrow(first[rows + 1], &uses));
  for_each_use([&](int64_t row, const RowUse& use) { uses[first[row + 1]++] = use; });
  job.uses = uses;
  job.first_uses = first;

  Layout layout(crops, images, TrafficOf(job));
  layout.min_cols = images.width;
  layout.needs_whole_pixels = true;
  return RunTiles(job, layout, host);
}

}  // namespace tf_dynpool
