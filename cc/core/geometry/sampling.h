// Where a resize samples its input along one axis, in any number type.
//
// Each step rounds as in stock TensorFlow. Far from the origin a float32 position
// is coarse, and any other order of steps would move a result by much more than rounding.
#pragma once

#include "cc/core/base/dtype.h"
#include "cc/core/base/range.h"
#include "cc/core/geometry/filters.h"

namespace tf_dynpool {

// An output is `a + (b - a) * weight`, of the inputs `a` at `low` and `b` at `high`.
template <typename Real, typename Int = int32_t>
struct Lerp {
  Int low;
  Int high;
  Real weight;
};

// Whether positions are float64, for a resize whose result has the type `resized`.
DYNPOOL_HD inline bool HasFloat64Positions(const Options& options, DType resized) {
  return options.method == Method::kNearest ? options.float64_positions
                                            : resized == DType::kFloat64;
}

// The outputs that an image takes along one axis, when it is centred in a target undistorted.
template <typename Int>
DYNPOOL_HD RangeOf<Int> Fitted(Int input, Int target, Int other_input, Int other_target) {
  // In units of 1 / other_input, which keeps them whole.
  const Int room = target * other_input, covered = Min(input * other_target, room);
  const Int count = Max(covered / other_input, 1);
  const Int first = Min((room - covered) / (2 * other_input), target - count);
  return {first, first + count};
}

template <typename Float, template <typename> class Number = Bare>
class SamplingAxis {
 public:
  using Int = Number<int64_t>;
  using Real = Number<Float>;

  DYNPOOL_HD SamplingAxis(const Options& options, Int input, Int output)
      : SamplingAxis(options, input, output, {Real(0), Cast<Float>(input)}) {}

  // Samples the interval `box` of the input. Filters read beyond it.
  DYNPOOL_HD SamplingAxis(const Options& options, Int input, Int output, RangeOf<Real> box)
      : method_(options.method),
        kind_(KindOf(options)),
        align_corners_(options.align_corners),
        last_(input - 1),
        shift_(ShiftOf(options)),
        origin_(box.begin),
        ratio_(box.size() / Cast<Float>(output)),
        stretch_(1) {
    if (kind_ == Kind::kFilter) {
      ratio_ = 1 / (Cast<Float>(output) / box.size());
      if (options.antialias) stretch_ = Max(ratio_, 1);
    } else if (align_corners_) {
      // A ratio of 0 would leave no area to average over.
      ratio_ = Select(output > 1 && input > (kind_ == Kind::kArea ? 1 : 0),
                      Cast<Float>(last_) / Cast<Float>(Max(output - 1, 1)), ratio_);
    }
  }

  DYNPOOL_HD Lerp<Real, Int> LerpOf(Int output) const {
    const Real center = Center(output);
    const Real below = Floor(center);
    const Real weight = center - below;
    const Int low = Cast<int64_t>(below);
    return {Clamp(low, 0, last_), Clamp(low + Cast<int64_t>(weight > 0), 0, last_), weight};
  }

  DYNPOOL_HD Int NearestOf(Int output) const {
    return Position(align_corners_ ? RoundHalfAway(Scaled(output)) : Floor(Scaled(output)));
  }

  // The inputs of an output. There is at least one, and neither end ever moves back.
  DYNPOOL_HD RangeOf<Int> TapsOf(Int output) const {
    const auto between = [&](Real first, Real last) {
      return RangeOf<Int>{Position(first), Max(Position(first), Position(last)) + 1};
    };
    switch (kind_) {
      case Kind::kLerp: {
        const auto lerp = LerpOf(output);
        return {lerp.low, lerp.high + 1};
      }
      case Kind::kNearest: return {NearestOf(output), NearestOf(output) + 1};
      case Kind::kArea: return between(Floor(Edge(output)), Ceil(Edge(output + 1)) - 1);
      case Kind::kSharpCubic: return between(Floor(Center(output)) - 1, Floor(Center(output)) + 2);
      case Kind::kFilter: break;
    }
    const Real center = Scaled(output);
    const Real reach = RoundedProduct(Real(FilterRadius(method_)), stretch_);
    const Real first = center - reach - Real(0.5), last = center + reach - Real(0.5);
    // The Gaussian ends in a step, and rounding decides on which side of it an input lies.
    if (method_ == Method::kGaussian) return between(Ceil(first), Floor(last));
    // An input at the very end of the reach has no weight, and would only pass a NaN on.
    return between(Floor(first) + 1, Ceil(last) - 1);
  }

  // The weight of one of an output's taps, before Normalizer().
  DYNPOOL_HD Real WeightOf(Int output, Int input) const {
    switch (kind_) {
      case Kind::kLerp: {
        const auto [low, high, weight] = LerpOf(output);
        return Select(low == high, Real(1), Select(input == low, 1 - weight, weight));
      }
      case Kind::kNearest: return 1;
      case Kind::kArea: return Overlap(output, input);
      case Kind::kSharpCubic: return SharpCubic(output, input);
      case Kind::kFilter: break;
    }
    // Whole pixels are subtracted as integers, since a float32 from 2^23 on holds no halves.
    const Real whole = Floor(Scaled(output));
    const Int pixels = input - Min(Cast<int64_t>(whole), last_ + 1);
    const Real distance = Cast<Float>(pixels) + Real(0.5) - (Scaled(output) - whole);
    return Filter(method_, Abs(RoundedProduct(distance, 1 / stretch_)));
  }

  // Whether the weights of an output are multiplied by the Normalizer() of their sum.
  DYNPOOL_HD bool IsNormalized() const { return kind_ == Kind::kFilter || kind_ == Kind::kArea; }
  DYNPOOL_HD static Real Normalizer(Real sum) { return Select(Abs(sum) > Real(1e-35), 1 / sum, 0); }

 private:
  enum class Kind { kLerp, kNearest, kArea, kSharpCubic, kFilter };

  DYNPOOL_HD static Kind KindOf(const Options& options) {
    if (options.IsPlainBilinear()) return Kind::kLerp;
    if (options.method == Method::kNearest) return Kind::kNearest;
    if (options.method == Method::kArea) return Kind::kArea;
    const bool is_pytorch =
        options.pytorch_sampling && options.method == Method::kBicubic && !options.antialias;
    return options.align_corners || is_pytorch ? Kind::kSharpCubic : Kind::kFilter;
  }

  DYNPOOL_HD static Float ShiftOf(const Options& options) {
    const bool takes_corners = options.pytorch_sampling && options.method == Method::kNearest;
    return options.half_pixel_centers && !takes_corners ? 0.5 : 0;
  }

  DYNPOOL_HD Real Scaled(Int output) const {
    return origin_ + RoundedProduct(Cast<Float>(output) + shift_, ratio_);
  }
  DYNPOOL_HD Real Center(Int output) const { return Scaled(output) - shift_; }
  DYNPOOL_HD Real Edge(Int output) const {
    return origin_ + RoundedProduct(Cast<Float>(output), ratio_);
  }
  DYNPOOL_HD Int Position(Real whole) const { return Clamp(Cast<int64_t>(whole), 0, last_); }

  // How much of an output's area lies in an input. The last input takes all beyond it too.
  DYNPOOL_HD Real Overlap(Int output, Int input) const {
    const Real begin = Edge(output), end = Edge(output + 1), cell = Cast<Float>(input);
    const Real stop = Select(input == last_, end, Min(end, cell + 1));
    // An area may be too small for its edges to differ.
    return Max(stop - Max(begin, cell), Real(1e-30));
  }

  // Taps beyond the border repeat the border's pixel.
  DYNPOOL_HD Real SharpCubic(Int output, Int input) const {
    const Real whole = Floor(Center(output)), fraction = Center(output) - whole;
    Real weight = 0;
    for (int tap = -1; tap <= 2; ++tap) {
      // From 2^24 on, taps may round to one position. Their weights must still be their own.
      const Real part = KeysCubic(Abs(Real(tap) - fraction), Real(-0.75));
      weight = weight + Select(Position(whole + Real(tap)) == input, part, 0);
    }
    return weight;
  }

  Method method_;
  Kind kind_;
  bool align_corners_;
  Int last_;
  Real shift_, origin_;
  // Input pixels per output pixel.
  Real ratio_;
  // How much antialiasing widens the filter.
  Real stretch_;
};

}  // namespace tf_dynpool
