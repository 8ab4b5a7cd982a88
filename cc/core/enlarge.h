// Plans a bilinear resize that widens float32 rows of narrow pixels, as runs of numbers.
//
// When a row grows, eight neighbouring numbers of the result take their left inputs from among
// eight neighbouring numbers, and so their right inputs too. That makes two loads and two shuffles.
#pragma once

#include "cc/core/images.h"
#include "cc/core/sampling.h"

namespace tf_dynpool {

// For one cache line of a result's row. The last overlaps the one before it.
struct alignas(32) LineShuffles {
  static constexpr int kLanes = 8, kVectors = 2, kElements = kLanes * kVectors;

  // Where among its vector's inputs each element finds its own.
  int32_t low_lanes[kElements], high_lanes[kElements];
  float weights[kElements];
  // Where in the row those inputs start.
  int32_t low_starts[kVectors], high_starts[kVectors];
};

struct EnlargePlan {
  Images input, result;
  const Lerp<float>* rows;
  const LineShuffles* cols;
};

// Given a Lerp for each row and column. Sets `*is_done` only for images that suit this method.
Status TryToEnlarge(const Lerp<float>* rows, const Lerp<float>* cols, const Images& input,
                    const Images& result, Host& host, bool* is_done);

}  // namespace tf_dynpool
