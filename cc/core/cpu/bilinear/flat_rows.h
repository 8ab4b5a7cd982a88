// The table of a bilinear pass along rows of narrow pixels, which takes each as one run of numbers.
//
// Unless a row shrinks much, a vector of the result finds all of its inputs in two vectors of
// neighbouring numbers. That makes two loads and two shuffles.
#pragma once

#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/sampling.h"

namespace tf_dynpool {

// For one cache line of a result's row. The last overlaps the one before it.
struct alignas(kMaxVectorBytes) LineShuffles {
  static constexpr int kElements = 16, kMostVectors = 4;

  // Where among its vector's inputs each element finds its own.
  int32_t low_lanes[kElements], high_lanes[kElements];
  float weights[kElements];
  // Where in the row the two vectors of inputs start.
  int32_t low_starts[kMostVectors], high_starts[kMostVectors];
};

struct FlatRows {
  // Null if the rows do not suit this method.
  const LineShuffles* lines = nullptr;
  // Whether each lane picks from both vectors, as it must in a row that shrinks. If not, the first
  // has the left inputs and the second the right ones.
  bool picks_from_both = false;
};

// Given a Lerp for each column. Tiles must then have whole rows.
Status TabulateFlatRows(const Lerp<float>* cols, const Images& input, const Layout& layout,
                        Scratch& scratch, FlatRows* table);

}  // namespace tf_dynpool
