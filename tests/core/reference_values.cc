#include <numeric>

#include "tests/core/reference_taps.h"

namespace tf_dynpool::testing {
namespace {

// Roundings that a sum may pile up, in units of its terms' magnitudes.
constexpr int kRoundings = 8;

int64_t Product(const std::vector<int64_t>& shape, size_t first, size_t last) {
  return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1},
                         std::multiplies());
}

template <typename Item>
struct Array {
  // Replaces each line along `axis` by `reduce(taps, read)` for each list of taps.
  template <typename Reduce>
  void Along(int axis, const AxisTaps& table, Reduce reduce) {
    const int64_t outer = Product(shape, 0, axis), inner = Product(shape, axis + 1, shape.size());
    std::vector<Item> reduced;
    for (int64_t i = 0; i < outer; ++i) {
      for (const std::vector<Tap>& taps : table) {
        for (int64_t j = 0; j < inner; ++j) {
          reduced.push_back(reduce(taps, [&](const Tap& tap) {
            return items[(i * shape[axis] + tap.position) * inner + j];
          }));
        }
      }
    }
    items = std::move(reduced);
    shape[axis] = table.size();
  }

  std::vector<int64_t> shape;
  std::vector<Item> items;
};

AxisTaps Transposed(const AxisTaps& table, int64_t extent) {
  AxisTaps transposed(extent);
  for (size_t output = 0; output < table.size(); ++output) {
    for (const Tap& tap : table[output])
      transposed[tap.position].push_back({static_cast<int64_t>(output), tap.weight, tap.doubt});
  }
  return transposed;
}

struct Candidate {
  // NaN ranks below all numbers, and the earlier of equals wins.
  bool Beats(const Candidate& other) const {
    if (index < 0 || other.index < 0) return index >= 0;
    if (std::isnan(value) != std::isnan(other.value)) return std::isnan(other.value);
    return value > other.value || (!(value < other.value) && index < other.index);
  }

  Number value = NAN;
  int64_t index = -1;
};

// Works on one example of the batch at a time.
class Reference {
 public:
  Reference(const Call& call, const ReferenceGeometry& geometry,
            const std::vector<std::vector<Number>>& values)
      : call_(call),
        geometry_(geometry),
        values_(values),
        operation_(call.operation),
        is_grad_(operation_.role == Role::kGrad),
        is_crop_(operation_.family == Family::kCrop),
        real_(RealOf(is_grad_ ? call.Values().dtype : call.result_type)) {}

  // For crops, `example` counts the boxes.
  std::vector<Expected> Example(int64_t example) {
    example_ = is_crop_ && !is_grad_ ? ImageOf(example) : example;
    Tabulate(example);
    std::vector<Expected> result = Compute();
    if (operation_.role != Role::kForward || !operation_.geometry.Has(Input::kFillValue) ||
        call_.options.row_slopes || call_.options.col_slopes)
      return result;
    const std::vector<char> has_taps = AlongEach(
        Read(0, [](Number, int64_t) { return char{1}; }), [](const auto& taps, auto read) {
          return static_cast<char>(!taps.empty() && read(taps[0]));
        });
    const Number fill = ValuesOf(Input::kFillValue)[0];
    for (size_t i = 0; i < result.size(); ++i) {
      if (!has_taps[i]) result[i] = {is_crop_ ? RoundTo(real_, fill) : fill};
    }
    return result;
  }

  int64_t ImageOf(int64_t box) const { return ValuesOf(Input::kBoxIndices)[box]; }

 private:
  const std::vector<Number>& ValuesOf(Input input) const {
    return values_[operation_.IndexOf(input)];
  }

  std::vector<Expected> Compute() const {
    const Options& options = call_.options;
    if (operation_.engine == Engine::kWindowMax) return FollowWinners();
    if (is_crop_ &&
        (is_grad_ || operation_.geometry.Has(Input::kSamplingRatio) || options.row_slopes ||
         options.col_slopes || options.method == Method::kNearest)) {
      return Sum();
    }
    if (operation_.family != Family::kResize && !is_crop_) return Sum();
    const bool is_bilinear = options.IsPlainBilinear();
    const DType given = call_.Values().dtype;
    if (is_bilinear && is_unchanged_) return Copy(given == call_.result_type ? given : real_);
    if (is_grad_) return Sum();
    if (call_.options.method == Method::kNearest) {
      return Copy(IsInteger(given) && IsInteger(call_.result_type) ? given : DType::kFloat64);
    }
    return !is_bilinear || options.spatial_rank == 3 ? Sum()
           : real_ == DType::kFloat64                ? Interpolate<double>()
                                                     : Interpolate<float>();
  }

  int64_t ExtentOf(int64_t example, int axis) const {
    if (!operation_.geometry.Has(Input::kValidSize) || ValuesOf(Input::kValidSize).empty())
      return geometry_.input[axis];
    return ValuesOf(
        Input::kValidSize)[example * call_.options.spatial_rank + axis - geometry_.first];
  }

  ExampleAxis AxisOf(int64_t example, int axis) const {
    ExampleAxis own = {ExtentOf(example, axis), geometry_.output[axis]};
    const int side = axis - geometry_.first, other = geometry_.first + 1 - side;
    if (is_crop_ || operation_.geometry.Has(Input::kBox)) {
      const std::vector<Number>& boxes = ValuesOf(is_crop_ ? Input::kBoxes : Input::kBox);
      const size_t start = 4 * example % boxes.size() + side;
      own.box = {static_cast<float>(boxes[start]), static_cast<float>(boxes[start + 2])};
    } else if (operation_.geometry.Has(Input::kFillValue)) {
      // The size at which the other axis fills its target.
      const int64_t numerator = own.extent * geometry_.output[other],
                    denominator = ExtentOf(example, other);
      if (numerator >= own.size * denominator) return own;
      own.margin = (own.size * denominator - numerator) / (2 * denominator);
      own.size = std::max<int64_t>(numerator / denominator, 1);
    }
    return own;
  }

  void Tabulate(int64_t example) {
    const Options& options = call_.options;
    const bool is_pool = operation_.family == Family::kPool;
    const DType positions = options.method != Method::kNearest ? real_
                            : options.float64_positions        ? DType::kFloat64
                                                               : DType::kFloat32;
    tables_.clear();
    is_unchanged_ = true;
    for (int axis = static_cast<int>(geometry_.input.size()) - 1; axis >= geometry_.batch_rank;
         --axis) {
      const int spatial = axis - geometry_.first;
      if (!is_pool && (spatial < 0 || spatial >= options.spatial_rank)) continue;
      const ExampleAxis own = AxisOf(example, axis);
      is_unchanged_ &= own.extent == own.size && !own.box;
      const AxisTaps taps = TapsAlong(call_, geometry_, axis, own, positions);
      tables_.push_back(
          {axis - geometry_.batch_rank, is_grad_ && operation_.engine == Engine::kWeightedSum
                                            ? Transposed(taps, geometry_.input[axis])
                                            : taps});
    }
  }

  // This example of an operand, as `make(value, index)` for each element.
  template <typename Make>
  Array<std::invoke_result_t<Make, Number, int64_t>> Read(int operand, Make make) const {
    const Shape& shape = call_.operands[operand].shape;
    Array<decltype(make(0, 0))> array = {{shape.begin() + geometry_.batch_rank, shape.end()}, {}};
    const int64_t size = Product(array.shape, 0, array.shape.size());
    for (int64_t i = 0; i < size; ++i)
      array.items.push_back(make(values_[operand][example_ * size + i], i));
    return array;
  }
  Array<Expected> ReadRounded(DType dtype) const {
    return Read(operation_.IndexOf(operation_.Moved()),
                [&](Number value, int64_t) { return Expected{RoundTo(dtype, value)}; });
  }

  // From the last axis to the first.
  template <typename Item, typename Reduce>
  std::vector<Item> AlongEach(Array<Item> array, Reduce reduce) const {
    for (const auto& [axis, table] : tables_) array.Along(axis, table, reduce);
    return array.items;
  }

  std::vector<Expected> Copy(DType through) const {
    return AlongEach(ReadRounded(through), [](const auto& taps, auto read) {
      const auto heaviest = std::max_element(taps.begin(), taps.end(),
                                             [](Tap a, Tap b) { return a.weight < b.weight; });
      return taps.empty() ? Expected{} : read(*heaviest);
    });
  }

  template <typename Real>
  std::vector<Expected> Interpolate() const {
    return AlongEach(ReadRounded(real_), [](const auto& taps, auto read) {
      if (taps.empty()) return Expected{};
      const Real a = read(taps.front()).value, b = read(taps.back()).value;
      return Expected{a + (b - a) * static_cast<Real>(taps.back().weight)};
    });
  }

  std::vector<Expected> Sum() const {
    const bool is_resize = operation_.family == Family::kResize || is_crop_;
    // A subnormal term, or partial sum, may count as zero.
    const Number flushed = real_ == DType::kFloat64 ? 0x1p-1022 : 0x1p-126;
    return AlongEach(ReadRounded(real_), [&](const auto& taps, auto read) {
      // Crops are summed term by term, and their gradient box by box.
      const int64_t terms = is_crop_ ? taps.size() * (is_grad_ ? geometry_.output[0] : 1) : 0;
      const Number rounding = (kRoundings + terms / 2) * Epsilon(real_);
      Expected sum;
      for (const Tap& tap : taps) {
        const auto [value, error] = read(tap);
        // A weight's error is absolute: a cubic's terms reach 8, and cancel. Even its sign may
        // flip.
        const Number weight = std::abs(tap.weight), slack = is_resize ? 4.0L / taps.size() : 0;
        sum.value += tap.weight * value;
        sum.error += 2 * flushed;
        if (is_resize || std::isfinite(value))
          sum.error += (weight + rounding * slack + tap.doubt) * error +
                       (rounding * (weight + slack) + tap.doubt) * std::abs(value);
      }
      if (!std::isfinite(sum.error)) sum.error = INFINITY;
      return sum;
    });
  }

  std::vector<Expected> FollowWinners() const {
    const int sign = operation_.extreme == Extreme::kMaximum ? 1 : -1;
    const auto input =
        Read(0, [&](Number value, int64_t index) { return Candidate{sign * value, index}; });
    const std::vector<Candidate> winners = AlongEach(input, [](const auto& taps, auto read) {
      Candidate best;
      for (const Tap& tap : taps) best = read(tap).Beats(best) ? read(tap) : best;
      return best;
    });
    const auto moved = ReadRounded(call_.operands[0].dtype).items;
    const int64_t base = call_.options.include_batch_in_index ? example_ * input.items.size() : 0;
    const auto [lowest, highest] = ExtremesOf(call_.result_type);
    std::vector<Expected> result(is_grad_ ? input.items.size() : winners.size());
    for (size_t i = 0; i < winners.size(); ++i) {
      const auto [max, index] = winners[i];
      if (operation_.role == Role::kForward)
        result[i].value = !std::isnan(max) ? sign * max : sign > 0 ? lowest : highest;
      if (operation_.role == Role::kArgmax) result[i].value = index < 0 ? -1 : base + index;
      if (operation_.role == Role::kGradGrad && index >= 0) result[i] = moved[index];
      if (!is_grad_ || index < 0) continue;
      const Number value = moved[i].value;
      result[index].value += value;
      if (std::isfinite(value))
        result[index].error += kRoundings * Epsilon(real_) * std::abs(value);
    }
    return result;
  }

  const Call& call_;
  const ReferenceGeometry& geometry_;
  const std::vector<std::vector<Number>>& values_;
  const Operation& operation_;
  const bool is_grad_, is_crop_;
  const DType real_;
  int64_t example_ = 0;
  std::vector<std::pair<int, AxisTaps>> tables_;
  bool is_unchanged_ = false;
};

}  // namespace

bool Expected::Admits(Number actual, DType dtype) const {
  if (std::isinf(error)) {
    const auto [lowest, highest] = ExtremesOf(dtype);
    return actual == lowest || actual == highest ||
           (IsInteger(dtype) ? actual == 0 : std::isnan(actual));
  }
  if (std::isnan(value) && !IsInteger(dtype)) return std::isnan(actual);
  return actual >= RoundTo(dtype, value - error) && actual <= RoundTo(dtype, value + error);
}

std::vector<Expected> ResultOf(const Call& call, const ReferenceGeometry& geometry,
                               const std::vector<std::vector<Number>>& values) {
  if (call.operation.family == Family::kWarp) return WarpResultOf(call, geometry, values);
  if (call.operation.family == Family::kUnpool) return *UnpoolResultOf(call, geometry, values);
  Reference reference(call, geometry, values);
  std::vector<Expected> result;
  const bool adds_boxes =
      call.operation.family == Family::kCrop && call.operation.role == Role::kGrad;
  if (adds_boxes) result.resize(Product(geometry.input, 0, 4));
  for (int64_t example = 0; example < Product(geometry.output, 0, geometry.batch_rank); ++example) {
    const std::vector<Expected> part = reference.Example(example);
    if (!adds_boxes) result.insert(result.end(), part.begin(), part.end());
    for (size_t i = 0; adds_boxes && i < part.size(); ++i) {
      Expected& sum = result[reference.ImageOf(example) * part.size() + i];
      sum = {sum.value + part[i].value, sum.error + part[i].error};
    }
  }
  // Less than a level, so that it rounds to the same level or a neighbour.
  for (Expected& element : result) element.error += 0.95L * call.options.fixed_point;
  return result;
}

}  // namespace tf_dynpool::testing
