// The kernels of a Family::kWarp.
#pragma once

#include "cc/core/cuda/geometry.h"

namespace tf_dynpool::cuda {

// The data of `call` is in device memory, and `geometry` has the true extents of all its axes.
Status RunWarp(const Call& call, const Operand& result, const GeometrySource& geometry,
               Device& device);

}  // namespace tf_dynpool::cuda
