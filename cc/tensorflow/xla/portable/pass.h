// One axis of a separable op, and the loops over its taps.
//
// A loop handles one tap of every window per step, so no array is larger than
// the data. A transpose gathers too, which keeps it deterministic on any device.
#pragma once

#include <algorithm>
#include <optional>

#include "cc/core/geometry/pool_axis.h"
#include "cc/tensorflow/xla/portable/hlo.h"

namespace tf_dynpool {

// Called with arrays that line up along the pass's axis. `is_tap` is false
// where a window has run out of taps, or lies in the padding.
using TapVisitor = std::function<void(const Index& output, const Index& input, const Mask& is_tap)>;

struct Pass {
  Index Inputs() const { return Positions(rank, axis, input_capacity); }
  Index Outputs() const { return Positions(rank, axis, output_capacity); }

  // `value` in the dimensions of `like`, but for `extent` along this pass's axis.
  template <typename T>
  Hlo<T> Fill(const Hlo<T>& value, const Array& like, int64_t extent) const {
    Dims dims = like.dims();
    dims.resize(rank, 1);
    dims[axis] = extent;
    return Hlo<T>(BroadcastTo(value, dims));
  }

  // Visits the inputs of each output.
  void ForEachInput(const std::vector<Array*>& state, const TapVisitor& visit) const {
    const Index outputs = Outputs();
    const WindowTaps<Index> taps = taps_of(outputs);
    const Index count = Select(outputs < output, Min(taps.count, input_capacity), 0);
    Repeat(Largest(count), state,
           [&](const Index& tap) { visit(outputs, taps.first + tap * step, tap < count); });
  }

  // Visits the outputs of each input.
  void ForEachOutput(const std::vector<Array*>& state, const TapVisitor& visit) const {
    const Index inputs = Inputs();
    const RangeOf<Index> outputs = outputs_over(inputs);
    const Index count = Select(inputs < input, Min(outputs.size(), output_capacity), 0);
    Repeat(Largest(count), state, [&](const Index& i) {
      const Index position = outputs.begin + i;
      const Mask is_on_grid = (inputs - taps_of(position).first) % step == 0;
      visit(position, inputs, i < count && is_on_grid && taps_of(position).count > 0);
    });
  }

  int rank, axis;
  int64_t input_capacity, output_capacity;
  // The true extents. With valid_size or a box, `input` varies along axis 0.
  Index input, output;
  // The interval of the input that a resize samples, if not all.
  std::optional<RangeOf<Hlo<float>>> box = {};
  // The distance between the taps of a window.
  Index step = 1;
  std::function<WindowTaps<Index>(const Index& output)> taps_of = nullptr;
  // The outputs whose windows span an input.
  std::function<RangeOf<Index>(const Index& input)> outputs_over = nullptr;
};

// A sum over the steps of a loop, compensated so that long ones do not drift (Kahan).
template <typename Real>
class Sum {
 public:
  explicit Sum(const Hlo<Real>& zeros) : total_(zeros), excess_(zeros) {}

  std::vector<Array*> State() { return {&total_, &excess_}; }
  const Hlo<Real>& total() const { return total_; }

  void Add(const Hlo<Real>& term) {
    const Hlo<Real> corrected = term - excess_, next = total_ + corrected;
    const Mask is_finite(xla::IsFinite(next.op()));
    excess_ = Select(is_finite, (next - total_) - corrected, 0);
    total_ = next;
  }

 private:
  Hlo<Real> total_, excess_;
};

// `weight_of(output, input)` gives the weight of a tap.
template <typename Real, typename WeightOf>
Hlo<Real> SumTaps(const Pass& pass, bool transpose, const Hlo<Real>& values, WeightOf weight_of,
                  bool skips_zeros = false) {
  Sum<Real> sum(
      pass.Fill(Hlo<Real>(0), values, transpose ? pass.input_capacity : pass.output_capacity));
  const auto add = [&](const Index& output, const Index& input, const Mask& is_tap) {
    const Hlo<Real> value = Take(values, transpose ? output : input, pass.axis);
    const Hlo<Real> weight = Cast<Real>(weight_of(output, input));
    sum.Add(Select(skips_zeros ? is_tap && weight != 0 : is_tap, value * weight, 0));
  };
  transpose ? pass.ForEachOutput(sum.State(), add) : pass.ForEachInput(sum.State(), add);
  return sum.total();
}

// Any order gives the same result, and this one the smallest arrays on the way.
inline void SortShrinkingFirst(std::vector<Pass>& passes) {
  std::stable_sort(passes.begin(), passes.end(), [](const Pass& a, const Pass& b) {
    return a.output_capacity * b.input_capacity < b.output_capacity * a.input_capacity;
  });
}

}  // namespace tf_dynpool
