// Plans a bilinear resize that widens float32 rows of narrow pixels, as runs of numbers.
//
// When a row grows, a vector of the result takes its left inputs from one vector's worth of
// neighbouring numbers, and so its right inputs too. That makes two loads and two shuffles.
#pragma once

#include "cc/core/images.h"
#include "cc/core/sampling.h"

namespace tf_dynpool {

// For one cache line of a result's row. The last overlaps the one before it.
struct alignas(kMaxVectorBytes) LineShuffles {
  static constexpr int kElements = 16, kMostVectors = 2;

  // Where among its vector's inputs each element finds its own.
  int32_t low_lanes[kElements], high_lanes[kElements];
  float weights[kElements];
  // Where in the row those inputs start.
  int32_t low_starts[kMostVectors], high_starts[kMostVectors];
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
