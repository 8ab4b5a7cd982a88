// For the reference: the warps, a position at a time.
#include "tests/core/reference.h"

namespace tf_dynpool::testing {
namespace {

using Sizes = std::vector<int64_t>;

Sizes SizesOf(const Operand& operand) { return {operand.shape.begin(), operand.shape.end()}; }

bool HasAtMost(const Sizes& sizes, Wide most) {
  Wide elements = 1;
  for (int64_t extent : sizes)
    elements = std::min(elements * std::max<int64_t>(extent, 1), most + 1);
  return elements <= most;
}

struct WarpTap {
  // -1 outside.
  int64_t index;
  // The rounding of a weight is in proportion to its `size`.
  Number weight, size;
};

// Positions are rounded as the documentation says, in `Real`. All else is exact.
template <typename Real>
class WarpReference {
 public:
  WarpReference(const Call& call, const ReferenceGeometry& geometry,
                const std::vector<std::vector<Number>>& values)
      : call_(call),
        options_(call.options),
        geometry_(geometry),
        values_(values),
        rank_(options_.SpatialRank()),
        channels_(geometry.input[options_.ChannelAxis(rank_ + 2)]),
        is_grid_(call.operation.data.Has(Input::kGrid)) {
    for (int axis = 0; axis < rank_; ++axis) {
      extents_[axis] = geometry.input[geometry.first + rank_ - 1 - axis];
      inputs_ *= extents_[axis];
      outputs_ *= geometry.output[geometry.first + axis];
    }
  }

  std::vector<Expected> Result() {
    const Role role = call_.operation.role;
    const int64_t each = role == Role::kGrad      ? inputs_ * channels_
                         : role == Role::kForward ? outputs_ * channels_
                                                  : outputs_ * rank_;
    result_.resize(geometry_.input[0] * each);
    terms_.resize(result_.size());
    for (int64_t example = 0; example < geometry_.input[0]; ++example) {
      for (int64_t pixel = 0; pixel < outputs_; ++pixel) AddPixel(example, pixel);
    }
    for (size_t i = 0; i < result_.size(); ++i) {
      Number& error = result_[i].error;
      error *= (8 + terms_[i] / 2) * std::numeric_limits<Real>::epsilon();
      // A subnormal term may count as zero.
      if (error != 0) error += terms_[i] * 2 * std::numeric_limits<Real>::min();
      if (!std::isfinite(error)) error = INFINITY;
    }
    return result_;
  }

 private:
  const std::vector<Number>& ValuesOf(Input input) const {
    return values_[call_.operation.IndexOf(input)];
  }

  int64_t At(int64_t example, int64_t pixels, int64_t pixel, int64_t channel) const {
    return options_.channels_first ? (example * channels_ + channel) * pixels + pixel
                                   : (example * pixels + pixel) * channels_ + channel;
  }

  void Place(int64_t example, int64_t pixel) {
    const int count = is_grid_ ? rank_ : 9;
    const Number* const given = &ValuesOf(
        call_.operation.Positions())[(is_grid_ ? example * outputs_ + pixel : example) * count];
    is_placed_ = is_finite_ =
        std::all_of(given, given + count, [](Number x) { return std::isfinite(x); });
    const auto entry = [&](int i) {
      return static_cast<Real>(std::clamp(given[i], -0x1p96L, 0x1p96L));
    };
    for (int axis = 0; axis < rank_; ++axis) {
      scales_[axis] = is_grid_ ? Real(extents_[axis] - options_.align_corners) / 2 : 1;
      if (is_grid_) {
        position_[axis] =
            (entry(axis) + 1) * scales_[axis] - Real(options_.align_corners ? 0 : 0.5);
        continue;
      }
      const int64_t width = geometry_.output[geometry_.first + 1];
      const auto row = [&](int i) {
        return entry(i) * Real(pixel % width) + entry(i + 1) * Real(pixel / width) + entry(i + 2);
      };
      is_placed_ = is_finite_ && row(6) != 0;
      position_[axis] =
          is_placed_ ? std::clamp<Real>(row(3 * axis) / row(6), -0x1p122, 0x1p122) : 0;
    }
  }

  Real Inside(Real x, Real extent, int* direction) const {
    const Real last = extent - 1;
    if (options_.fill_mode == FillMode::kReflect) {
      const Real span = options_.align_corners ? std::max<Real>(last, 1) : extent;
      *direction = x < 0 ? -1 : 1;
      x = std::abs(x) - 2 * span * std::trunc(std::abs(x) / (2 * span));
      if (x >= span) x = 2 * span - x, *direction = -*direction;
      if (*direction < 0 && !options_.align_corners) x -= 1;
    } else if (options_.fill_mode == FillMode::kWrap && options_.method == Method::kBicubic) {
      x -= extent * std::floor(x / extent);
    } else if (options_.fill_mode == FillMode::kWrap && (x < 0 || x > last)) {
      x -= extent * (std::trunc(x / std::max<Real>(last, 1)) - (x < 0));
    }
    if (x <= 0 || x >= last) *direction = 0;
    return std::clamp<Real>(x, 0, last);
  }

  static Number Keys(Number distance, bool is_near, int64_t order) {
    const Number a = -0.75, d = distance;
    const Number near[] = {(a + 2) * d * d * d - (a + 3) * d * d + 1,
                           3 * (a + 2) * d * d - 2 * (a + 3) * d, 6 * (a + 2) * d - 2 * (a + 3),
                           6 * (a + 2)};
    const Number far[] = {a * (d * d * d - 5 * d * d + 8 * d - 4), a * (3 * d * d - 10 * d + 8),
                          a * (6 * d - 10), 6 * a};
    return order > 3 ? 0 : (is_near ? near : far)[order];
  }

  std::vector<WarpTap> TapsAlong(int axis, int64_t order) const {
    const bool has_edge = options_.fill_mode == FillMode::kConstant;
    const bool is_cubic = options_.method == Method::kBicubic;
    const Real extent = extents_[axis], farthest = 1.5 / std::numeric_limits<Real>::epsilon();
    int direction = 1, unused = 1;
    const Real x = has_edge || is_cubic ? std::clamp(position_[axis], -farthest, farthest)
                                        : Inside(position_[axis], extent, &direction);
    const Number below = std::floor(x), fraction = x - below;
    const Number factor = std::pow(Number{scales_[axis]} * direction, order);
    std::vector<WarpTap> taps;
    const auto add = [&](Number index, Number weight) {
      if (is_cubic && !has_edge) index = Inside(static_cast<Real>(index), extent, &unused);
      const bool is_inside = is_placed_ && index >= 0 && index < extent;
      taps.push_back({is_inside ? static_cast<int64_t>(index) : -1, weight * factor,
                      (std::abs(weight) + 4 * is_cubic) * std::abs(factor)});
    };
    if (options_.method == Method::kNearest)
      add(is_grid_ ? std::nearbyint(x) : std::round(x), order == 0);
    for (int k = 0; options_.method == Method::kBilinear && k < 2; ++k) {
      // Just below 0, the fraction rounds to 1, so the first weight cannot come from it.
      add(below + k, order > 1 ? 0 : order == 1 ? 2 * k - 1 : k ? fraction : below + 1 - x);
    }
    for (int k = -1; is_cubic && k < 3; ++k) {
      const int sign = k > 0 && order % 2 ? -1 : 1;
      add(below + k, sign * Keys(std::abs(fraction - k), k == 0 || k == 1, order));
    }
    return taps;
  }

  // With one more derivative along the axis `moved`, if there is such an axis.
  std::vector<WarpTap> Taps(int moved = -1) const {
    std::vector<WarpTap> all = {{0, 1, 1}};
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      std::vector<WarpTap> more;
      for (const WarpTap& own : TapsAlong(axis, options_.orders[axis] + (axis == moved))) {
        for (const WarpTap& tap : all) {
          const bool is_outside = tap.index < 0 || own.index < 0;
          more.push_back({is_outside ? -1 : tap.index * extents_[axis] + own.index,
                          tap.weight * own.weight, tap.size * own.size});
        }
      }
      all = more;
    }
    return all;
  }

  Number ValueOf(int64_t example, const WarpTap& tap, int64_t channel) const {
    if (tap.index >= 0) return values_[0][At(example, inputs_, tap.index, channel)];
    return is_grid_ ? 0 : ValuesOf(Input::kFillValue)[channel];
  }

  void Add(int64_t element, const WarpTap& tap, Number value) {
    result_[element].value += tap.weight * value;
    result_[element].error += tap.size * std::abs(value);
    ++terms_[element];
  }

  void AddPixel(int64_t example, int64_t pixel) {
    Place(example, pixel);
    if (!is_finite_) std::fill_n(position_, rank_, 0);
    const Role role = call_.operation.role;
    const bool gives_values = options_.orders[0] + options_.orders[1] + options_.orders[2] == 0;
    const bool copies = options_.method == Method::kNearest && gives_values &&
                        call_.Source().dtype == call_.result_type;
    for (int moved = 0; moved < (role == Role::kPositionGrad ? rank_ : 1); ++moved) {
      for (const WarpTap& tap : Taps(role == Role::kPositionGrad ? moved : -1)) {
        for (int64_t channel = 0; channel < channels_; ++channel) {
          const int64_t own = At(example, outputs_, pixel, channel);
          if (role == Role::kGrad) {
            if (tap.index >= 0) Add(At(example, inputs_, tap.index, channel), tap, values_[1][own]);
            continue;
          }
          const Number value = ValueOf(example, tap, channel), rounded = static_cast<Real>(value);
          if (role == Role::kPositionGrad) {
            if (is_placed_)
              Add((example * outputs_ + pixel) * rank_ + moved, tap, rounded * values_[1][own]);
          } else if (!is_finite_ && gives_values) {
            result_[own].value = NAN;
          } else if (copies) {
            result_[own].value = value;
          } else {
            Add(own, tap, rounded);
          }
        }
      }
    }
  }

  const Call& call_;
  const Options& options_;
  const ReferenceGeometry& geometry_;
  const std::vector<std::vector<Number>>& values_;
  const int rank_;
  const int64_t channels_;
  const bool is_grid_;
  // Along x, y and z.
  int64_t extents_[3] = {}, inputs_ = 1, outputs_ = 1;
  Real position_[3] = {}, scales_[3] = {};
  bool is_finite_ = false, is_placed_ = false;
  std::vector<Expected> result_;
  std::vector<int64_t> terms_;
};

}  // namespace

std::optional<ReferenceGeometry> WarpGeometryOf(const Call& call) {
  constexpr int64_t kLongest = 1 << 23;
  const Operation& operation = call.operation;
  const int rank = call.options.SpatialRank(), first = 1 + call.options.channels_first;
  for (int i = 0; i < call.operands.count; ++i) {
    const Operand& operand = call.operands[i];
    if (operand.shape.rank() > 16 || !HasAtMost(SizesOf(operand), Wide{1} << 52)) return {};
  }
  const Sizes input = SizesOf(call.Source()), given = SizesOf(call[operation.Positions()]);
  if (call.Source().shape.rank() != rank + 2) return {};
  const auto are_within = [&](const int64_t* sizes, int64_t least) {
    return std::all_of(sizes, sizes + rank, [&](int64_t n) { return n >= least && n <= kLongest; });
  };
  bool is_valid =
      are_within(&input[first], 1) && HasAtMost({input.begin() + 1, input.end()}, 2147483647);
  Sizes output = input;
  if (operation.data.Has(Input::kGrid)) {
    if (given.size() != input.size() || given[0] != input[0] || given.back() != rank) return {};
    std::copy_n(&given[1], rank, &output[first]);
  } else if (operation.IsGradient()) {
    if (call.Values().shape.rank() != 4) return {};
    std::copy_n(call.Values().shape.begin() + first, 2, &output[first]);
    is_valid &= are_within(&output[first], 0);
  } else {
    const Operand& size = call[Input::kSize];
    if (SizesOf(size) != Sizes{2}) return {};
    output[first] = size.integers[0].value(), output[first + 1] = size.integers[1].value();
    is_valid &= are_within(&output[first], 1);
  }
  is_valid &= operation.data.Has(Input::kGrid) || given == Sizes{input[0], 3, 3};
  is_valid &= !operation.data.Has(Input::kFillValue) ||
              SizesOf(call[Input::kFillValue]) == Sizes{input[first == 2 ? 1 : 3]};
  is_valid &= !operation.IsGradient() || SizesOf(call.Values()) == output;
  Sizes result = operation.role == Role::kGrad ? input : output;
  if (operation.role == Role::kPositionGrad) result[first == 2 ? 1 : rank + 1] = rank;
  const Shape& bound = call.options.size_bound;
  is_valid &= HasAtMost(result, Wide{1} << 52) && (bound.rank() == 0 || bound.rank() == rank);
  for (int i = 0; is_valid && i < bound.rank(); ++i) {
    is_valid = bound[i] >= output[first + i] && bound[i] <= 2147483647;
  }
  if (!is_valid) return {};
  return ReferenceGeometry{input, output, {}, first, 1};
}

std::vector<Expected> WarpResultOf(const Call& call, const ReferenceGeometry& geometry,
                                   const std::vector<std::vector<Number>>& values) {
  return call[call.operation.Positions()].dtype == DType::kFloat64
             ? WarpReference<double>(call, geometry, values).Result()
             : WarpReference<float>(call, geometry, values).Result();
}

}  // namespace tf_dynpool::testing
