// The weighted-sum engine on the CPU: plans a call and hands its tiles to the kernels.
//
// Positions and arithmetic are float64 if the resized image is, and else float32.
// That is the `Real` of the tables below.
#pragma once

#include <cstdint>

#include "cc/core/host.h"
#include "cc/core/images.h"
#include "cc/core/resize_geometry.h"

namespace tf_dynpool {

struct ConvertPlan {
  Images input, result;
  DType real;
};

struct BilinearPlan {
  Images input, result;
  DType real;
  // Lerp<Real> for each row and column of the result.
  const void *rows, *cols;
  // `rows` counts only the input rows that are sampled, and this lists them.
  const int32_t* sampled_rows;
  bool use_strips;
};

template <typename Real>
Range InputsOf(const Lerp<Real>* lerps, Range outputs) {
  return {lerps[outputs.begin].low, lerps[outputs.end - 1].high + int64_t{1}};
}

// One output is the sum of `count` inputs from `first`, times as many weights
// from `offset`. Neither end of that range ever moves back.
struct Taps {
  int32_t first;
  int32_t count;
  int64_t offset;
};

inline Range InputsOf(const Taps* taps, Range outputs) {
  const Taps& last = taps[outputs.end - 1];
  return {taps[outputs.begin].first, int64_t{last.first} + last.count};
}

struct TapTable {
  const Taps* taps;
  // Of type Real.
  const void* weights;
};

struct WeightedSumPlan {
  Images input, result;
  DType real;
  TapTable rows, cols;
  // The pass along rows is the slower one, so it takes the side with fewer rows.
  bool along_rows_first;
  bool use_strips;
};

Status ResizeBilinear(const Options& options, const Images& input, const Images& result,
                      Host& host);

// The transpose of a resize from the size of `result` to that of `gradient`.
Status ResizeBilinearTransposed(const Options& options, const Images& gradient,
                                const Images& result, Host& host);

}  // namespace tf_dynpool
