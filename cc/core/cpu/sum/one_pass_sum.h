// Plans a weighted sum of up to 3 x 3 taps, or an average of 2 x 2 x 2, in one pass.
#pragma once

#include <optional>

#include "cc/core/cpu/sum/weighted_sum.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

struct SumInOnePass : WeightedSumPlan {
  static constexpr Path kPath = Path::kSumInOnePass;
  // Fewer elements than this are summed one by one.
  static constexpr int kFewestLanes = 8;

  void Carve(const TileSize&, Carver&) {}

  // Images are the planes of volumes. This takes pairs of them, or is the identity.
  PoolAxis depth;
  // Columns with equal weights, whose inputs lie one pixel apart. They count as one wide pixel.
  Range flat_cols;
};

// Does nothing where two passes are faster.
std::optional<Status> TryToSumInOnePass(const WeightedSumPlan& plan, const PoolAxis& depth,
                                        Host& host);

}  // namespace tf_dynpool
