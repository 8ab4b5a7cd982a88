// The window-max engine on the CPU.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/tiling/images.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

// How a winner's place becomes a flat index.
struct IndexLayout {
  // Images per example, padding included, and true channels per pixel. One of them is 1.
  int64_t planes, channels;
  // What each earlier example adds.
  int64_t example_size;
};

// The maximum of each window, or its minimum.
Status WindowMax(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                 const Images& result, Host& host);

// Adds each of `values`, one per window, to the position of that window's winner.
Status ScatterToWinners(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols,
                        const Images& input, const Images& values, const Images& result,
                        Host& host);

// Takes from `values`, one per input, the one at each window's winner. With `indices` it gives the
// winner's flat index instead, or -1, for images of fewer than 2^31 pixels.
Status GatherFromWinners(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols,
                         const Images& input, const Images& values, const Images& result,
                         Host& host, const IndexLayout* indices = nullptr);

}  // namespace tf_dynpool
