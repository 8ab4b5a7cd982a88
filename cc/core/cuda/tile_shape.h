// How the separable kernel cuts a pass into tiles. Any shape gives the same sums in the same order.
#pragma once

#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"

namespace tf_dynpool::cuda {

struct TileShape {
  static constexpr int kInverseShift = 16;

  // A tile has `rows` of targets, and a block has `slots` packs of `lanes` for each.
  static TileShape For(const Pass& pass, int lanes, int rows, int slots);

  // A tile is `cols` wide, and has a group of packs of each pixel.
  int cols, group;
  // The packs of the last group that the one before has too.
  int repeated_packs;
  // Divides a thread's number by `group`.
  int group_inverse;
  // The elements between the groups of neighbouring pixels. If there are any, a group has
  // 2^slot_shift packs.
  uint32_t gap;
  int slot_shift;
  // Small tiles share a block. A team has 2^team_shift threads.
  int team_shift, team_slots;
  // The source columns in shared memory at a time.
  int chunk_cols;
  // 2^row_shift threads reduce the columns of one row.
  int row_shift, rows_at_once;
  // In elements.
  int64_t source_row, target_row, source_image, target_image;
  Radix groups, strips, bands, images_per_example;
  int64_t tiles_per_image;
};

}  // namespace tf_dynpool::cuda
