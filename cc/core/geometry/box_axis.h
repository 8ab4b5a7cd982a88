// Where a crop samples one side of its box, in any number type.
//
// Both kinds of axis give each output a range of taps, which may be empty, and a weight for each.
// A tap of no weight is not to be read. The ranges move one way, and neighbours share at most two
// inputs, so a box has at most `input + 2 * output` taps.
#pragma once

#include <limits>

#include "cc/core/call/operations.h"

namespace tf_dynpool {

// crop_and_resize: one sample for each output, placed by stock TensorFlow's steps in float32.
template <template <typename> class Number>
class CropAxis {
 public:
  using Int = Number<int64_t>;
  using Float = Number<float>;
  using Wide = Number<double>;

  // With `slopes`, the weights are the derivatives of the usual ones by the sample's position.
  DYNPOOL_HD CropAxis(bool is_nearest, bool slopes, Int input, Int output, RangeOf<Float> box)
      : is_nearest_(is_nearest),
        slopes_(slopes),
        last_(input - 1),
        limit_(Cast<float>(last_)),
        start_(Select(output > 1, box.begin, (box.begin + box.end) * 0.5f)),
        step_(Clamp(box.size() * limit_ / Cast<float>(Max(output - 1, 1)), -kLargest, kLargest)),
        is_within_(Min(box.begin, box.end) >= 0 && Max(box.begin, box.end) <= 1) {}

  DYNPOOL_HD Number<bool> IsReversed() const { return step_ < 0; }

  struct Sample {
    RangeOf<Int> taps;
    // How far it lies beyond the first.
    Float fraction;
  };

  DYNPOOL_HD Sample SampleOf(Int output) const {
    const Float position =
        RoundedProduct(start_, limit_) + RoundedProduct(Cast<float>(output), step_);
    // A huge box can make a position NaN.
    Float inside = Select(position > 0, Min(position, limit_), 0);
    if (is_nearest_) inside = RoundHalfAway(inside);
    const Int floor = Cast<int64_t>(inside), low = Min(floor, last_);
    const Float fraction = inside - Cast<float>(floor);
    const auto is_inside = position >= 0 && position <= limit_ && start_ * limit_ >= -kLargest;
    // Rounding may take the last sample of a box within the image just outside it.
    const Int count = Select(is_within_ || is_inside, Select(fraction > 0, Int(2), 1), 0);
    return {{low, low + count}, fraction};
  }

  DYNPOOL_HD RangeOf<Int> TapsOf(Int output) const { return SampleOf(output).taps; }

  DYNPOOL_HD Wide WeightOf(Int output, Int input) const {
    const Sample sample = SampleOf(output);
    const Wide fraction = Cast<double>(sample.fraction);
    const auto is_high = input > sample.taps.begin;
    if (slopes_) return Select(fraction > 0, Select(is_high, Wide(1), -1), 0);
    return Select(fraction > 0, Select(is_high, fraction, 1 - fraction), 1);
  }

 private:
  static constexpr float kLargest = std::numeric_limits<float>::max();

  bool is_nearest_, slopes_;
  Int last_;
  Float limit_, start_, step_;
  Number<bool> is_within_;
};

// roi_align: the mean of evenly spaced bilinear samples. Those between two inputs are summed as an
// arithmetic series, so the work does not depend on their number.
template <template <typename> class Number>
class RoiAxis {
 public:
  using Int = Number<int64_t>;
  using Float = Number<float>;
  using Wide = Number<double>;

  DYNPOOL_HD RoiAxis(bool aligned, Int sampling_ratio, Int input, Int output, RangeOf<Float> box)
      : last_(input - 1) {
    // The limit keeps the extent finite.
    const auto shifted = [&](Float edge) { return Clamp(edge - 0.5f * aligned, -1e38f, 1e38f); };
    Float extent = shifted(box.end) - shifted(box.begin);
    if (!aligned) extent = Max(extent, 1);
    const Float adaptive = Max(Ceil(extent / Cast<float>(output)), 0);
    samples_ = Select(sampling_ratio > 0, Cast<double>(sampling_ratio), Cast<double>(adaptive));
    origin_ = Cast<double>(shifted(box.begin));
    bin_ = Cast<double>(extent) / Cast<double>(output);
    spacing_ = Max(Abs(bin_) / Max(samples_, 1), 1e-200);
    slack_ = Min((Abs(origin_) + Abs(Cast<double>(extent))) * 0x1p-48, 0x1p-20);
  }

  DYNPOOL_HD Number<bool> IsReversed() const { return bin_ < 0; }

  DYNPOOL_HD RangeOf<Int> TapsOf(Int output) const {
    const auto [first, last] = SamplesOf(output);
    const Wide limit = Cast<double>(last_);
    const Int low = Cast<int64_t>(Clamp(Floor(first), 0, limit));
    const Int high = Max(Cast<int64_t>(Clamp(Ceil(last), 0, limit)), low);
    const auto meets_image = last >= -1 - slack_ && first <= limit + 1 + slack_;
    return {low, Select(samples_ > 0 && meets_image, high + 1, low)};
  }

  DYNPOOL_HD Wide WeightOf(Int output, Int input) const {
    const RangeOf<Wide> ends = SamplesOf(output);
    const auto count = [&](Wide length) { return Clamp(Ceil(length / spacing_), 0, samples_); };
    const auto mean = [&](Wide begin, Wide end) {
      return ends.begin + RoundedProduct(spacing_, (begin + end - 1) * 0.5);
    };
    // The samples from `before` lie less than 1 below the input, and those from `at` on or above
    // it.
    const Wide x = Cast<double>(input);
    const Wide before = count(x - 1 - Select(input == 0, slack_, 0) - ends.begin);
    const Wide at = count(x - ends.begin), beyond = count(ends.end - (x + 1 + slack_));
    const Wide after =
        Select(input == last_, Max(samples_ - beyond, at), count(x + 1 - ends.begin));
    // A sample that only rounding has moved off a pixel must not read the next one.
    const auto share = [](Wide nearness) { return Select(nearness > 1e-9, Min(nearness, 1), 0); };
    const Wide rising = Select(input == 0, Wide(1), share(mean(before, at) - (x - 1)));
    const Wide falling = Select(input == last_, Wide(1), share(x + 1 - mean(at, after)));
    return ((at - before) * rising + (after - at) * falling) / Max(samples_, 1);
  }

 private:
  // The lowest position and the highest.
  DYNPOOL_HD RangeOf<Wide> SamplesOf(Int output) const {
    const auto edge = [&](Int i) { return origin_ + RoundedProduct(Cast<double>(i), bin_); };
    const Wide a = edge(output), b = edge(output + 1), half = RoundedProduct(spacing_, 0.5);
    return {Min(Min(a, b) + half, Max(a, b)), Max(Max(a, b) - half, Min(a, b))};
  }

  Int last_;
  Wide samples_, origin_, bin_, spacing_;
  // The most that rounding moves a position. A sample that lies exactly on a cut-off, at -1 or at
  // the axis's size, still counts.
  Wide slack_;
};

// Calls `visit` with the kind of axis that the op has, for the rows (0) or columns (1) of a box.
DYNPOOL_HD_TEMPLATE
template <template <typename> class Number, typename Visitor>
DYNPOOL_HD auto WithBoxAxis(const Operation& operation, const Options& options, int side,
                            Number<int64_t> sampling_ratio, Number<int64_t> input,
                            Number<int64_t> output, RangeOf<Number<float>> box, Visitor visit) {
  if (operation.geometry.Has(Input::kSamplingRatio)) {
    return visit(RoiAxis<Number>(options.aligned, sampling_ratio, input, output, box));
  }
  const bool slopes = side == 0 ? options.row_slopes : options.col_slopes;
  return visit(CropAxis<Number>(options.method == Method::kNearest, slopes, input, output, box));
}

// Whether the result is `a + (b - a) * t` along the width first, which is how stock rounds.
DYNPOOL_HD inline bool CropsByLerps(const Operation& operation, const Options& options) {
  return !operation.geometry.Has(Input::kSamplingRatio) && options.method == Method::kBilinear &&
         !options.row_slopes && !options.col_slopes;
}

}  // namespace tf_dynpool
