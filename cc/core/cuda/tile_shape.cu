#include "cc/core/cuda/tile_shape.h"

namespace tf_dynpool::cuda {
namespace {

// The fewest channels of a tile that has only some: 128 bytes of float32.
constexpr int kGroupChannels = 32;
// The fewest threads that read side by side.
constexpr int kLeastTeamShift = 3;

int CeilLog2(int64_t value) { return WinnerCode::BitsFor(value); }

// Narrow groups make for wide tiles, which repeat less of their neighbours' work.
int ChooseGroup(const Pass& pass, int lanes, int slots) {
  const int64_t packs = pass.channels / lanes;
  if (pass.channels <= 2 * kGroupChannels) return static_cast<int>(packs);
  int group = kGroupChannels / lanes;
  while (group < packs && 2 * group * pass.cols.targets <= kThreads &&
         2 * group * pass.cols.sources <= slots) {
    group *= 2;
  }
  return static_cast<int>(Min<int64_t>(group, packs));
}

}  // namespace

TileShape TileShape::For(const Pass& pass, int lanes, int rows, int slots) {
  TileShape shape = {};
  const int64_t packs = pass.channels / lanes, width = pass.cols.targets;
  if (pass.images == 0 || pass.rows.targets == 0 || width == 0 || packs == 0) return shape;
  const int group = shape.group = ChooseGroup(pass, lanes, slots);
  shape.group_inverse = static_cast<int>(CeilDiv(int64_t{1} << kInverseShift, group));
  shape.repeated_packs = static_cast<int>(RoundUp(packs, group) - packs);
  shape.gap = static_cast<uint32_t>((packs - group) * lanes);
  shape.slot_shift = CeilLog2(group);

  // As many columns as have threads, or as fit in one chunk if that wastes few threads.
  const double ratio = static_cast<double>(Max<int64_t>(pass.cols.sources, 1)) / width;
  const double overlap = Max(static_cast<double>(pass.expected_reach) - ratio, 0);
  int64_t cols = Min<int64_t>(kThreads / group, width);
  const auto reach = [&] { return Min<int64_t>(Ceil(cols * ratio + overlap), pass.cols.sources); };
  if (const int chunk = slots / group; reach() > chunk && 2 * overlap <= chunk) {
    cols = Clamp(static_cast<int64_t>((chunk - overlap) / ratio), 1, cols);
  }
  cols = CeilDiv(width, CeilDiv(width, cols));
  shape.cols = static_cast<int>(cols);

  const int64_t threads = Max(cols * group, CeilDiv(reach() * group * kThreads, slots));
  shape.team_shift = Clamp(CeilLog2(threads), kLeastTeamShift, CeilLog2(kThreads));
  const int teams = kThreads >> shape.team_shift;
  shape.team_slots = slots / teams;
  // Offsets within a chunk have 32 bits.
  shape.chunk_cols = Clamp(kMaxExtent / pass.channels, 1, shape.team_slots / group);
  shape.row_shift =
      Max(shape.team_shift - CeilLog2(Min<int64_t>(rows, pass.rows.targets)), kLeastTeamShift);
  shape.rows_at_once = 1 << (shape.team_shift - shape.row_shift);

  shape.source_row = pass.cols.sources * pass.channels;
  shape.target_row = width * pass.channels;
  shape.groups = Radix(CeilDiv(packs, group));
  shape.strips = Radix(CeilDiv(width, cols));
  shape.bands = Radix(CeilDiv(pass.rows.targets, rows));
  shape.images_per_example = Radix(pass.images_per_example);
  shape.source_image = pass.rows.sources * shape.source_row;
  shape.target_image = pass.rows.targets * shape.target_row;
  shape.tiles_per_image = shape.bands.size() * shape.strips.size() * shape.groups.size();
  return shape;
}

}  // namespace tf_dynpool::cuda
