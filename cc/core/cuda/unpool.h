// The kernels of a Family::kUnpool.
#pragma once

#include "cc/core/cuda/geometry.h"

namespace tf_dynpool::cuda {

// The data of `call` is in device memory, as is `geometry`. An index that is out of range makes
// that invalid. `compiled` is null for a call that is not.
Status RunUnpool(const Call& call, const Operand& result, Geometry* geometry,
                 const Buffers* compiled, Device& device);

}  // namespace tf_dynpool::cuda
