// Plans a bilinear resize that widens float32 rows of narrow pixels, as runs of numbers.
//
// When a row grows, a vector of the result takes its left inputs from one vector's worth of
// neighbouring numbers, and so its right inputs too. That makes two loads and two shuffles.
#pragma once

#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/sampling.h"

namespace tf_dynpool {

// For one cache line of a result's row. The last overlaps the one before it.
struct alignas(kMaxVectorBytes) LineShuffles {
  static constexpr int kElements = 16, kMostVectors = 4;

  // Where among its vector's inputs each element finds its own.
  int32_t low_lanes[kElements], high_lanes[kElements];
  float weights[kElements];
  // Where in the row those inputs start.
  int32_t low_starts[kMostVectors], high_starts[kMostVectors];
};

// Its tiles have whole rows.
struct EnlargePlan {
  int64_t RowBytes() const {
    return RoundUp(result.width * result.channels * sizeof(float), kMaxVectorBytes);
  }

  Images input, result;
  const Lerp<float>* rows;
  const LineShuffles* cols;
};

// Both passes at once, so that the arithmetic hides behind the writing.
struct EnlargeInBands : EnlargePlan {
  static constexpr Path kPath = Path::kEnlargeInBands;

  void Carve(const TileSize&, Carver& carver) { above = carver.Take(RowBytes()); }

  // The widened row before a band, and then its last.
  Buffer above = {};
};

// For a result that goes past the cache, which is fast only for one row at a time.
struct EnlargeByRows : EnlargePlan {
  static constexpr Path kPath = Path::kEnlargeByRows;

  void Carve(const TileSize&, Carver& carver) {
    for (Buffer& row : widened) row = carver.Take(RowBytes());
  }

  // The last even row of the input, and the last odd one.
  Buffer widened[2] = {};
};

// Given a Lerp for each row and column. Does nothing for images that do not suit this path.
std::optional<Status> TryToEnlarge(const Lerp<float>* rows, const Lerp<float>* cols,
                                   const Images& input, const Images& result, Host& host);

}  // namespace tf_dynpool
