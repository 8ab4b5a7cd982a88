// Plans a nearest-neighbour resize, which only copies.
#pragma once

#include "cc/core/cpu/tiling/sampled_axis.h"
#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

// Makes several narrow pixels of a row from one block of its input. The next overwrites the
// surplus.
struct BlockShuffle {
  static constexpr int kBytes = 16;

  uint8_t lanes[kBytes];
  int32_t source, target;
};

struct NearestJob {
  static constexpr Path kPath = Path::kNearest;

  void Carve(const TileSize&, Carver&) {}

  // As bytes.
  Images input, result;
  // The input's row for each row of the result, and its column for each column.
  const int32_t *rows, *cols;
  // They make the columns before `shuffled_cols`. With any, tiles have whole rows.
  const BlockShuffle* shuffles = nullptr;
  int64_t shuffle_count = 0, shuffled_cols = 0;
};

Status ResizeNearest(const Sampling& sampling, const Images& input, const Images& result,
                     Host& host);

}  // namespace tf_dynpool
