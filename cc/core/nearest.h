// Plans a nearest-neighbour resize, which only copies.
#pragma once

#include "cc/core/images.h"
#include "cc/core/options.h"

namespace tf_dynpool {

struct NearestPlan {
  // As bytes.
  Images input, result;
  // The input's row for each row of the result, and its column for each column.
  const int32_t *rows, *cols;
};

Status ResizeNearest(const Options& options, const Images& input, const Images& result, Host& host);

}  // namespace tf_dynpool
