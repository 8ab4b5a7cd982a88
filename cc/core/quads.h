// A table for enlarging rows of narrow pixels as runs of floats, four at a time.
//
// When a row grows, four neighbouring numbers of the result take their left inputs from among four
// neighbouring numbers, and so their right inputs too. That makes two loads and two shuffles.
#pragma once

#include "cc/core/images.h"
#include "cc/core/sampling.h"

namespace tf_dynpool {

// For one of the widest vectors.
struct Quads {
  static constexpr int kElements = kMaxVectorBytes / sizeof(float), kCount = kElements / 4;

  // Where in a quad's inputs each element finds its own.
  int32_t low_lanes[kElements], high_lanes[kElements];
  float weights[kElements];
  // Where in the row those inputs start.
  int32_t low_starts[kCount], high_starts[kCount];
};

// Leaves `*table` null for images that quads do not suit.
Status TabulateQuads(const Lerp<float>* lerps, const Images& input, const Images& result,
                     Scratch& scratch, const Quads** table);

}  // namespace tf_dynpool
