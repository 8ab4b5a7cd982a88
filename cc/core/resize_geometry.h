// What size a resize gives, and where it samples its input.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cc/core/operand.h"

namespace tf_dynpool {

// Validates `arguments` (size, valid_size, and the parts of scale) against the
// shape of the images, and gives as much of the output's shape as they decide.
Status ResolveResize(const Options& options, const Shape& images, Operands arguments,
                     Shape* output);

struct ImageSize {
  int64_t height;
  int64_t width;
};

// Calls `visit(index, size)` for each image that `valid_size` describes, until
// one fails. `index` counts images in a buffer with the extents `capacity`.
template <typename Visitor>
Status ForEachValidSize(const Operand& valid_size, const Shape& capacity, Visitor visit) {
  const int batch_rank = valid_size.shape.rank() - 1;
  const int64_t count = valid_size.shape.Product(0, batch_rank);
  for (int64_t example = 0; example < count; ++example) {
    const int64_t offset = PaddedIndex(example, valid_size.shape, valid_size.capacity, batch_rank) *
                           valid_size.capacity[batch_rank];
    DYNPOOL_RETURN_IF_ERROR(
        visit(PaddedIndex(example, valid_size.shape, capacity, batch_rank),
              ImageSize{valid_size.IntegerAt(offset), valid_size.IntegerAt(offset + 1)}));
  }
  return {};
}

// An op is told "no valid_size" by an empty vector.
inline bool IsAbsent(const Operand& operand) { return operand.Length() == 0; }

// An output is `a + (b - a) * weight`, of the inputs `a` at `low` and `b` at `high`.
template <typename Real>
struct Lerp {
  int32_t low;
  int32_t high;
  Real weight;
};

// Bilinear sampling along one axis. Each step rounds as in stock TensorFlow,
// which makes the results bit-identical.
template <typename Real>
class BilinearAxis {
 public:
  BilinearAxis(const Options& options, int64_t input, int64_t output)
      : last_(input - 1),
        shift_(options.half_pixel_centers ? 0.5 : 0),
        ratio_(options.align_corners && output > 1
                   ? static_cast<Real>(input - 1) / static_cast<Real>(output - 1)
                   : static_cast<Real>(input) / static_cast<Real>(output)) {}

  Lerp<Real> At(int64_t output_position) const {
    const Real center = (static_cast<Real>(output_position) + shift_) * ratio_ - shift_;
    const Real below = std::floor(center);
    const Real weight = center - below;
    const auto low = static_cast<int64_t>(below);
    return {Clamp(low), Clamp(low + (weight > 0)), weight};
  }

 private:
  int32_t Clamp(int64_t position) const {
    return static_cast<int32_t>(std::clamp<int64_t>(position, 0, last_));
  }

  int64_t last_;
  Real shift_;
  Real ratio_;
};

}  // namespace tf_dynpool
