// Average pooling, as a weighted sum.
#pragma once

#include <optional>

#include "cc/core/cpu/tiling/images.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

// The transpose shares out each element of `input`, one per window, among that window's inputs.
// With `part_of_cols`, a transpose gives only those columns, from the windows over them.
Status Average(const Options& options, const PoolAxis& rows, const PoolAxis& cols, bool transpose,
               const Images& input, const Images& result, Host& host,
               std::optional<Range> part_of_cols = {});

// Averages 2 x 2 x 2 pixels of volumes, given as their planes, in one pass. Does nothing for other
// windows, or where separate passes are faster.
std::optional<Status> TryToAverageVolumes(const Options& options, const PoolAxis& depth,
                                          const PoolAxis& rows, const PoolAxis& cols,
                                          const Images& input, const Images& result, Host& host);

}  // namespace tf_dynpool
