// How the separable kernel cuts a pass into tiles. Any shape gives the same sums in the same order.
#pragma once

#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"

namespace tf_dynpool::cuda {

struct TileShape {
  static constexpr int kInverseShift = 16;
  static constexpr int kWholePixel = 30;

  // A tile has `rows` of targets, and a block has `slots` packs of `lanes` for each.
  static TileShape For(const Pass& pass, int lanes, int rows, int slots);

  DYNPOOL_HD bool IsWholePixel() const { return slot_shift == kWholePixel; }

  // A tile is `cols` wide, and has a group of packs of each pixel.
  int cols, group;
  // Divides a thread's number by `group`.
  int group_inverse;
  // Turns a slot into a column. If a group is the whole pixel, slots lie as in memory.
  int slot_shift;
  // Small tiles share a block. A team has 2^team_shift threads.
  int team_shift, team_slots;
  // The source columns in shared memory at a time.
  int chunk_cols;
  // 2^row_shift threads reduce the columns of one row.
  int row_shift, rows_at_once;
  // In elements.
  int64_t source_row, target_row;
  Radix groups, strips, bands, images_per_example;
  int64_t tiles, blocks;
};

}  // namespace tf_dynpool::cuda
