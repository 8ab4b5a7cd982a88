// What a resize's planners know of its axes.
#pragma once

#include <optional>

#include "cc/core/geometry/sampling.h"

namespace tf_dynpool {

struct SampledAxis {
  template <typename Float>
  SamplingAxis<Float> In(const Options& options) const {
    if (!box) return {options, input, output};
    return {options, input, output, {box->begin, box->end}};
  }

  int64_t input, output;
  std::optional<RangeOf<float>> box = {};
  // The inputs before the first that the kernels see. Their tables count from there.
  int64_t skipped = 0;
};

struct Sampling {
  const Options& options;
  SampledAxis rows, cols;
};

}  // namespace tf_dynpool
