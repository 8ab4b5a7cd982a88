// Plans the commonest average, of 2 x 2 or 2 x 2 x 2 wide pixels, in one pass.
#pragma once

#include <optional>

#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

struct SumOfPairs {
  static constexpr Path kPath = Path::kSumOfPairs;
  static constexpr int kFewestChannels = 8;
  static_assert(kFewestChannels <= kChannelGroup);

  void Carve(const TileSize&, Carver&) {}

  Images input, result;
  // Images are the planes of volumes. This takes pairs of them, or is the identity.
  PoolAxis depth;
};

inline bool TakesPairs(const PoolAxis& axis) {
  return axis.ksize == 2 && axis.stride == 2 && axis.dilation == 1 && !axis.is_adaptive &&
         axis.pad_before == 0 && 2 * axis.output <= axis.input;
}

// Does nothing for other windows, or for images that do not suit this path.
inline std::optional<Status> TryToAveragePairs(const PoolAxis& rows, const PoolAxis& cols,
                                               const PoolAxis& depth, const Images& input,
                                               const Images& result, Host& host) {
  if (!Allows(Path::kSumOfPairs) || !TakesPairs(rows) || !TakesPairs(cols) ||
      input.dtype != result.dtype || input.channels < SumOfPairs::kFewestChannels) {
    return {};
  }
  return RunTiles(SumOfPairs{input, result, depth}, Layout(input, result), host);
}

}  // namespace tf_dynpool
