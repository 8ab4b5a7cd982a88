// Runs any pooling op on images, or on volumes as two passes over images.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/max/engine.h"
#include "cc/core/cpu/volumes.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

Status PoolImages(const Call& call, const PoolAxis& rows, const PoolAxis& cols,
                  const Flow<Images>& images, Host& host);

Status PoolVolumes(const Call& call, const PoolAxis& depth, const PoolAxis& rows,
                   const PoolAxis& cols, const Flow<Volumes>& volumes, Host& host);

// For a Role::kArgmax. `layout` counts volumes as its images.
Status IndexVolumes(const PoolAxis& depth, const PoolAxis& rows, const PoolAxis& cols,
                    const Flow<Volumes>& volumes, const IndexLayout& layout, Host& host);

}  // namespace tf_dynpool
