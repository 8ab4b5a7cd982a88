// Copies images, and changes their element type on the way.
#pragma once

#include "cc/core/images.h"

namespace tf_dynpool {

struct ConvertPlan {
  Images input, result;
  DType real;
};

// Elements pass through the float type `real`, unless both types are the same. With
// float64, one 64-bit integer type becomes the other exactly. An integer result rounds to nearest
// even and saturates.
Status Convert(const Images& input, const Images& result, DType real, Host& host);

}  // namespace tf_dynpool
