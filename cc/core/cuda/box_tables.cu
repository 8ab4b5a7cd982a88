#include "cc/core/cuda/box_tables.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/geometry/box_axis.h"

namespace tf_dynpool::cuda {
namespace {

struct BoxJob {
  __device__ int32_t ImageOf(int64_t box) const {
    return geometry.get().is_valid ? geometry.box_indices[box] : -1;
  }

  Operation operation;
  Options options;
  GeometrySource geometry;
  BoxTables tables;
};

// An item of a grid that has `rows` and then `cols` items for each box.
struct BoxItem {
  __device__ BoxItem(int64_t item, int64_t rows, int64_t cols)
      : box(item / (rows + cols)),
        side(item % (rows + cols) >= rows),
        index(item % (rows + cols) - side * rows) {}

  int64_t box;
  int side;
  int64_t index;
};

template <typename Real>
__global__ void FillEntries(const __grid_constant__ BoxJob job) {
  const BoxTables& tables = job.tables;
  const int64_t per_box = tables.rows.outputs + tables.cols.outputs;
  for (int64_t item = FirstItem(); item < tables.boxes * per_box; item += ItemStep()) {
    const BoxItem place(item, tables.rows.outputs, tables.cols.outputs);
    const int64_t box = place.box, output = place.index;
    const int side = place.side;
    const BoxTable& table = side == 0 ? tables.rows : tables.cols;
    BoxTable::Entry& entry = table.entries[box * table.outputs + output];
    entry = {};
    const Geometry& geometry = job.geometry.get();
    const PoolAxis& extents = geometry.axes[job.options.FirstSpatialAxis(4) + side];
    if (job.ImageOf(box) < 0 || output >= extents.output) continue;
    const auto fill = [&](const auto& axis) {
      const Range taps = axis.TapsOf(output);
      // Two places further on for each output, since neighbours share at most two inputs.
      const int64_t offset = box * table.WeightsPerBox() +
                             2 * (axis.IsReversed() ? extents.output - 1 - output : output);
      entry = {static_cast<int32_t>(taps.begin), static_cast<int32_t>(taps.size()), offset};
      for (int64_t input = taps.begin; input < taps.end; ++input) {
        static_cast<Real*>(table.weights)[offset + input] =
            static_cast<Real>(axis.WeightOf(output, input));
      }
    };
    WithBoxAxis<Bare>(job.operation, job.options, side, geometry.sampling_ratio, extents.input,
                      extents.output, job.geometry.boxes[box][side], fill);
  }
}

__global__ void FindHolders(const __grid_constant__ BoxJob job) {
  const BoxTables& tables = job.tables;
  const int64_t per_box = tables.rows.inputs + tables.cols.inputs;
  for (int64_t item = FirstItem(); item < tables.boxes * per_box; item += ItemStep()) {
    const auto [box, side, input] = BoxItem(item, tables.rows.inputs, tables.cols.inputs);
    const BoxTable& table = side == 0 ? tables.rows : tables.cols;
    Reach holders = {};
    for (int32_t output = 0; output < table.outputs; ++output) {
      const BoxTable::Entry entry = table.entries[box * table.outputs + output];
      if (input < entry.first || input >= entry.first + entry.count) continue;
      holders = {holders.end == 0 ? output : holders.begin, output + 1};
    }
    table.holders[box * table.inputs + input] = holders;
  }
}

__global__ void LinkBoxes(const __grid_constant__ BoxJob job) {
  const BoxTables& tables = job.tables;
  for (int64_t item = FirstItem(); item < tables.boxes + tables.images; item += ItemStep()) {
    const bool is_box = item < tables.boxes;
    const int64_t image = is_box ? job.ImageOf(item) : item - tables.boxes;
    int64_t next = is_box ? item + 1 : 0;
    while (next < tables.boxes && job.ImageOf(next) != image) ++next;
    (is_box ? tables.next_boxes[item] : tables.first_boxes[image]) =
        next < tables.boxes ? static_cast<int32_t>(next) : -1;
  }
}

Status Borrow(int64_t boxes, DType real, bool is_grad, Device& device, BoxTable& table) {
  const int64_t weights = table.WeightsPerBox();
  DYNPOOL_RETURN_IF_ERROR(CheckIndexable("A table", Shape::Of(std::array{boxes, weights})));
  DYNPOOL_RETURN_IF_ERROR(device.Borrow(boxes * table.outputs, &table.entries));
  if (is_grad) DYNPOOL_RETURN_IF_ERROR(device.Borrow(boxes * table.inputs, &table.holders));
  return device.Allocate(boxes * weights * SizeOf(real), &table.weights);
}

}  // namespace

Status TabulateBoxes(const Plan& plan, DType real, Device& device, BoxTables* tables) {
  const bool is_grad = plan.call.operation.role == Role::kGrad;
  const Shape& images = (is_grad ? plan.result : plan.values).capacity;
  const Shape& crops = (is_grad ? plan.values : plan.result).capacity;
  const int first = plan.call.options.FirstSpatialAxis(4);
  const auto side = [&](int axis) {
    return BoxTable{images[axis], crops[axis], nullptr, nullptr, nullptr};
  };
  const int64_t boxes = crops[0];
  *tables = {boxes, images[0], side(first), side(first + 1), nullptr, nullptr};
  for (BoxTable* table : {&tables->rows, &tables->cols}) {
    DYNPOOL_RETURN_IF_ERROR(Borrow(boxes, real, is_grad, device, *table));
  }
  if (is_grad) {
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(images[0], &tables->first_boxes));
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(boxes, &tables->next_boxes));
  }
  const BoxJob job = {plan.call.operation, plan.call.options, plan.geometry, *tables};
  DYNPOOL_RETURN_IF_ERROR(Launch(real == DType::kFloat64 ? FillEntries<double> : FillEntries<float>,
                                 BlocksFor(boxes * (crops[first] + crops[first + 1])), device,
                                 job));
  if (!is_grad) return {};
  DYNPOOL_RETURN_IF_ERROR(
      Launch(FindHolders, BlocksFor(boxes * (images[first] + images[first + 1])), device, job));
  return Launch(LinkBoxes, BlocksFor(boxes + images[0]), device, job);
}

}  // namespace tf_dynpool::cuda
