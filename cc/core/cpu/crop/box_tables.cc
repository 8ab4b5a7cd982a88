#include "cc/core/cpu/crop/box_tables.h"

#include "cc/core/cpu/tiling/subnormals.h"
#include "cc/core/geometry/box_axis.h"

namespace tf_dynpool {
namespace {

BoxReach ReachOf(const BoxTables& tables, int64_t box) {
  const BoxTaps *const rows = tables.RowsOf(box), *const cols = tables.ColsOf(box);
  Range hull;
  for (const BoxTaps* row = rows; row < cols; ++row) {
    if (!row->empty()) hull = Hull({row->low, row->high + int64_t{1}}, hull);
  }
  return {hull, 1.0 * (cols->first - rows->first) * (cols[tables.width - 1].past - cols->first),
          rows->first};
}

}  // namespace

Status BoxStorage::Tabulate(const Call& call, const Images& images, const Images& crops,
                            BoxTables* tables) {
  const Operand& boxes = call[Input::kBoxes];
  const int64_t count = boxes.shape[0], outputs = crops.height + crops.width;
  *tables = {count, crops.height, crops.width, &call[Input::kBoxIndices], nullptr, nullptr};
  const bool has_ratio = call.operation.geometry.Has(Input::kSamplingRatio);
  const int64_t ratio = has_ratio ? *call[Input::kSamplingRatio].integers[0] : 1;
  // A sample has at most two taps.
  const auto room_on = [&](int64_t input, int64_t output) {
    const int64_t dense = input + 2 * output;
    return ratio > 0 && ratio <= dense / (2 * output) ? 2 * output * (ratio + 1) : dense;
  };
  const int64_t room = room_on(images.height, crops.height) + room_on(images.width, crops.width);
  DYNPOOL_RETURN_IF_ERROR(CheckIndexable("A table", Shape::Of(std::array{count, room})));
  BoxTap* taps;
  DYNPOOL_RETURN_IF_ERROR(list_scratch_.Borrow(count * outputs, &tables->lists));
  DYNPOOL_RETURN_IF_ERROR(tap_scratch_.Borrow(count * room, &taps));
  DYNPOOL_RETURN_IF_ERROR(reach_scratch_.Borrow(count, &tables->reaches));

  const auto tabulate = [&](int64_t box, BoxTap*& next) {
    BoxTaps* list = tables->lists + box * outputs;
    for (int side = 0; side < 2; ++side) {
      const int64_t size = side == 0 ? crops.height : crops.width;
      WithBoxAxis<Bare>(
          call.operation, call.options, side, ratio, side == 0 ? images.height : images.width, size,
          boxes.BoxAt(box)[side], [&](const auto axis) __attribute__((flatten)) {
            for (int64_t output = 0; output < size; ++output, ++list) {
              BoxTap* const first = next;
              const Range inputs = axis.TapsOf(output);
              for (int64_t input = inputs.begin; input < inputs.end; ++input) {
                const double weight = axis.WeightOf(output, input);
                if (weight != 0)
                  *next++ = {static_cast<int32_t>(input), static_cast<float>(weight), weight};
              }
              *list = {first, next, 0, 0, next - first == 2 ? first[1].narrow_weight : 0};
              if (next > first) list->low = first->position, list->high = next[-1].position;
            }
          });
    }
    tables->reaches[box] = ReachOf(*tables, box);
  };
  // A tap takes about as long to work out as this many bytes take to move.
  constexpr int64_t kBytesPerOutput = 512;
  const int64_t workers = std::clamp<int64_t>(
      count * outputs * kBytesPerOutput / ActiveTuning().traffic_per_worker, 1, host_.NumThreads());
  const int64_t share = std::max<int64_t>(CeilDiv(count, 4 * workers), 1);
  return RunTasks(host_, static_cast<int>(workers), CeilDiv(count, share), [&](int, int64_t task) {
    const ScopedSubnormals mode(/*flush=*/true);
    // A task's taps lie together, so that small boxes leave most of their room untouched.
    BoxTap* next = taps + task * share * room;
    for (int64_t box = task * share; box < std::min((task + 1) * share, count); ++box) {
      tabulate(box, next);
    }
    return Status();
  });
}

}  // namespace tf_dynpool
