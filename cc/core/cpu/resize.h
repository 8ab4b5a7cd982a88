// Resizing on the CPU: a weighted sum, with paths of their own for bilinear and nearest.
//
// Arithmetic is float64 if the resized image is, and else float32.
#pragma once

#include "cc/core/cpu/tiling/images.h"
#include "cc/core/cpu/tiling/sampled_axis.h"

namespace tf_dynpool {

Status Resize(const Sampling& sampling, const Images& input, const Images& result, Host& host);

// The transpose of a resize from the size of `result` to that of `gradient`.
Status ResizeTransposed(const Sampling& sampling, const Images& gradient, const Images& result,
                        Host& host);

}  // namespace tf_dynpool
