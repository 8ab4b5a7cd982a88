// For the reference: the inputs that each output takes along one axis.
#pragma once

#include "tests/core/reference.h"

namespace tf_dynpool::testing {

struct Tap {
  int64_t position;
  Number weight;
};
// One list for each output. Those of a plain bilinear resize have one or two entries.
using AxisTaps = std::vector<std::vector<Tap>>;

// For an image that has `extent` valid positions along `axis`. `real` is the type of positions.
AxisTaps TapsAlong(const Call& call, const ReferenceGeometry& geometry, int axis, int64_t extent,
                   DType real);

}  // namespace tf_dynpool::testing
