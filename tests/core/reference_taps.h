// For the reference: the inputs that each output takes along one axis.
#pragma once

#include "tests/core/reference.h"

namespace tf_dynpool::testing {

struct Tap {
  int64_t position;
  Number weight;
  // How far the weight may be off, beyond its rounding.
  Number doubt = 0;
};
// One list for each output. Those of a plain bilinear resize have one or two entries.
using AxisTaps = std::vector<std::vector<Tap>>;

// Of a box.
struct Side {
  float lo, hi;
};

// What one example has along an axis.
struct ExampleAxis {
  int64_t extent;
  // It makes `size` outputs after `margin` that have no taps.
  int64_t size, margin = 0;
  std::optional<Side> box = {};
};

// `real` is the type of positions.
AxisTaps TapsAlong(const Call& call, const ReferenceGeometry& geometry, int axis,
                   const ExampleAxis& example, DType real);

// For a Family::kCrop, whose rows are side 0.
AxisTaps TapsOfBox(const Call& call, int side, const Side& box, int64_t extent, int64_t size);

}  // namespace tf_dynpool::testing
