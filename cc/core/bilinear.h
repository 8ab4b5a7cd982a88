// Plans a bilinear resize, which rounds as stock TensorFlow does.
#pragma once

#include "cc/core/images.h"
#include "cc/core/sampling.h"

namespace tf_dynpool {

struct BilinearPlan {
  Images input, result;
  DType real;
  // A Lerp of the type `real` for each row and column of the result.
  const void *rows, *cols;
  // `rows` counts only the input rows that are sampled, and this lists them.
  const int32_t* sampled_rows;
  bool use_strips;
  // Whether one pass reads all four inputs of each element.
  bool reads_corners;
};

template <typename Real>
Range InputsOf(const Lerp<Real>* lerps, Range outputs) {
  return {lerps[outputs.begin].low, lerps[outputs.end - 1].high + int64_t{1}};
}

Status ResizeBilinear(const Options& options, const Images& input, const Images& result,
                      Host& host);

}  // namespace tf_dynpool
