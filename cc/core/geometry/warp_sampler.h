// The one sampler of grids and transforms: which pixels a position reads, and with what weights.
//
// `Real` is a bare float on a GPU, a vector of pixels on the CPU, and an array in plain HLO.
// `Scalar` is the type of one of its entries. Axes count x, y and z. The order of the arithmetic
// is that of stock's ImageProjectiveTransformV3, so that the results have the same bits.
#pragma once

#include <limits>

#include "cc/core/call/operations.h"

namespace tf_dynpool {

// The most taps along one axis, and in all.
inline constexpr int kMaxAxisTaps = 4, kMaxTaps = kMaxAxisTaps * kMaxAxisTaps * kMaxAxisTaps;

// What decides the number of taps and their weights.
struct AnyStencil {
  // How often the weights of an axis are differentiated.
  DYNPOOL_HD_INLINE int OrderOf(int axis) const { return orders[axis]; }

  Method method;
  int rank;
  int orders[kMaxSpatialRank];
};

// Kernels have versions for the usual stencils, in which the compiler knows all that.
template <Method kMethod = Method::kBilinear, int kRank = 2>
struct PlainStencil {
  DYNPOOL_HD static constexpr int OrderOf(int) { return 0; }

  static constexpr Method method = kMethod;
  static constexpr int rank = kRank;
};

template <typename Stencil>
struct WarpRuleOf : Stencil {
  DYNPOOL_HD_INLINE int AxisTaps() const {
    return this->method == Method::kNearest ? 1 : this->method == Method::kBicubic ? 4 : 2;
  }
  DYNPOOL_HD_INLINE int Taps() const {
    return AxisTaps() * AxisTaps() * (this->rank == 3 ? AxisTaps() : 1);
  }
  DYNPOOL_HD_INLINE bool IsPlain(Method wanted = Method::kBilinear, int axes = 2) const {
    return this->method == wanted && this->rank == axes &&
           this->OrderOf(0) + this->OrderOf(1) + this->OrderOf(2) == 0;
  }
  // Whether a sample is a copy of a pixel, which needs no float to carry it.
  bool Copies(DType from, DType to) const {
    return this->method == Method::kNearest && gives_values && from == to;
  }

  // The same rule, for a caller that knows its stencil.
  template <typename Known>
  DYNPOOL_HD_INLINE WarpRuleOf<Known> As() const {
    if constexpr (std::is_same_v<Known, Stencil>) {
      return *this;
    } else {
      return {{}, fill_mode, is_grid, align_corners, gives_values};
    }
  }

  DYNPOOL_HD_TEMPLATE
  template <typename Body>
  DYNPOOL_HD_INLINE void ForEachAxis(Body body) const {
    body(0);
    body(1);
    if (this->rank == 3) body(2);
  }

  // The sum of `value(tap)` times `weight(axis, k)` of each axis. Taps count x fastest.
  DYNPOOL_HD_TEMPLATE
  template <typename Weight, typename Value>
  DYNPOOL_HD_INLINE auto Blend(Weight weight, Value value) const {
    const int taps = AxisTaps();
    const auto along = [&](int axis, auto term) DYNPOOL_INLINE_LAMBDA {
      auto sum = weight(axis, 0) * term(0);
      DYNPOOL_UNROLL
      for (int k = 1; k < taps; ++k) sum = sum + weight(axis, k) * term(k);
      return sum;
    };
    const auto plane = [&](int z) DYNPOOL_INLINE_LAMBDA {
      return along(1, [&](int y) DYNPOOL_INLINE_LAMBDA {
        return along(0,
                     [&](int x) DYNPOOL_INLINE_LAMBDA { return value((z * taps + y) * taps + x); });
      });
    };
    return this->rank == 2 ? plane(0) : along(2, plane);
  }

  // Which of the taps along `axis` one of all Taps() is.
  DYNPOOL_HD_INLINE int Along(int axis, int tap) const {
    const int bits = AxisTaps() / 2;
    return tap >> (axis * bits) & (AxisTaps() - 1);
  }

  FillMode fill_mode;
  bool is_grid, align_corners;
  // Or else derivatives of some kind.
  bool gives_values;
};
using WarpRule = WarpRuleOf<AnyStencil>;

inline WarpRule RuleOf(const Call& call) {
  const Options& options = call.options;
  WarpRule rule = {{options.method, options.SpatialRank(), {}},
                   options.fill_mode,
                   call.operation.Positions() == Input::kGrid,
                   options.align_corners,
                   call.operation.role == Role::kForward};
  rule.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
    // From the fourth on, all derivatives are zero.
    rule.orders[axis] = static_cast<int>(Clamp<int64_t>(options.orders[axis], 0, 4));
    rule.gives_values = rule.gives_values && rule.orders[axis] == 0;
  });
  return rule;
}

// In pixels, whose centres are the integers.
template <typename Real>
struct WarpPosition {
  using Mask = decltype(Real() < Real());

  Real coordinates[kMaxSpatialRank];
  // Their derivatives by the numbers that the user gave.
  Real scales[kMaxSpatialRank];
  // One that is not placed reads no pixel. It gives the fill value if it is finite, and else NaN.
  Mask is_finite, is_placed;
};

// Far beyond any image, and still so after it is multiplied by an extent.
inline constexpr double kFarthestEntry = 0x1p96;

template <typename Scalar, typename Real>
DYNPOOL_HD_INLINE auto IsFiniteNumber(const Real& x) {
  return Abs(x) <= std::numeric_limits<Scalar>::max();
}

// A number that nothing will overflow on, and that is 0 unless `is_finite`.
template <typename Scalar, typename Real, typename Mask>
DYNPOOL_HD_INLINE Real Tamed(const Real& x, const Mask& is_finite) {
  return Select(is_finite, Clamp(x, Scalar(-kFarthestEntry), Scalar(kFarthestEntry)), 0);
}

// `given` runs from -1 to 1 across the image.
template <typename Scalar, typename Rule, typename Real>
DYNPOOL_HD_INLINE WarpPosition<Real> PositionInGrid(const Rule& rule, const Real* given,
                                                    const Real* extents) {
  auto is_finite = IsFiniteNumber<Scalar>(given[0]) && IsFiniteNumber<Scalar>(given[1]);
  if (rule.rank == 3) is_finite = is_finite && IsFiniteNumber<Scalar>(given[2]);
  WarpPosition<Real> position = {{0, 0, 0}, {0, 0, 0}, is_finite, is_finite};
  rule.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
    const Real scale = (extents[axis] - Scalar(rule.align_corners)) * Scalar(0.5);
    const Real from_edge = RoundedProduct(Tamed<Scalar>(given[axis], is_finite) + 1, scale);
    position.coordinates[axis] = from_edge - Scalar(rule.align_corners ? 0 : 0.5);
    position.scales[axis] = scale;
  });
  return position;
}

// A 3 x 3 matrix, which takes an output pixel's x, y and 1 to a multiple of the input's.
template <typename Scalar, typename Real>
class WarpMatrix {
 public:
  DYNPOOL_HD_TEMPLATE
  template <typename Entry>
  DYNPOOL_HD_INLINE explicit WarpMatrix(Entry entry)
      : is_finite_(IsFiniteNumber<Scalar>(entry(0))) {
    for (int i = 1; i < 9; ++i) is_finite_ = is_finite_ && IsFiniteNumber<Scalar>(entry(i));
    for (int i = 0; i < 9; ++i) entries_[i] = Tamed<Scalar>(entry(i), is_finite_);
  }

  // `is_affine` promises a last row of 0, 0 and 1, and only saves time.
  DYNPOOL_HD_INLINE WarpPosition<Real> At(const Real& x, const Real& y,
                                          bool is_affine = false) const {
    const auto row = [&](int i) DYNPOOL_INLINE_LAMBDA {
      return RoundedProduct(entries_[i], x) + RoundedProduct(entries_[i + 1], y) + entries_[i + 2];
    };
    WarpPosition<Real> position = {{row(0), row(3), 0}, {1, 1, 1}, is_finite_, is_finite_};
    if (is_affine) return position;
    const Real depth = row(6);
    position.is_placed = depth != 0;
    const auto divided = [&](const Real& coordinate) DYNPOOL_INLINE_LAMBDA {
      const Real quotient = coordinate / Select(position.is_placed, depth, 1);
      // This limit lies beyond all that an affine matrix can give.
      return Select(position.is_placed, Clamp(quotient, Scalar(-0x1p122), Scalar(0x1p122)), 0);
    };
    position.coordinates[0] = divided(position.coordinates[0]);
    position.coordinates[1] = divided(position.coordinates[1]);
    return position;
  }

 private:
  typename WarpPosition<Real>::Mask is_finite_;
  Real entries_[9];
};

// The taps of a position along one axis.
template <typename Scalar, typename Real, typename Rule = WarpRule>
class WarpAxis {
 public:
  DYNPOOL_HD_INLINE WarpAxis(const Rule& rule, const WarpPosition<Real>& position, int axis,
                             const Real& extent)
      : rule_(rule),
        is_finite_(position.is_finite),
        is_placed_(position.is_placed),
        axis_(axis),
        extent_(extent),
        last_(extent - 1),
        slope_(position.scales[axis]) {
    Real x = position.coordinates[axis];
    // A cubic folds each of its taps instead.
    if (rule.fill_mode != FillMode::kConstant && rule.method != Method::kBicubic) {
      x = Folded(x, &slope_);
      slope_ = Select(x > 0 && x < last_, slope_, 0);
    } else {
      // Up to here, each tap's number is exact.
      constexpr Scalar kFarthest = Scalar(1.5) / std::numeric_limits<Scalar>::epsilon();
      x = Clamp(x, -kFarthest, kFarthest);
    }
    below_ = rule.method != Method::kNearest ? Floor(x)
             : rule.is_grid                  ? RoundHalfEven(x)
                                             : RoundHalfAway(x);
    fraction_ = x - below_;
    rest_ = (below_ + 1) - x;
  }

  // The pixel of tap 0, for a position whose taps all lie inside.
  DYNPOOL_HD_INLINE Real First() const {
    return rule_.method == Method::kBicubic ? below_ - 1 : below_;
  }

  // The pixel of tap `k`, or -1 if it lies outside.
  DYNPOOL_HD_INLINE Real IndexOf(int k) const {
    const bool is_cubic = rule_.method == Method::kBicubic;
    Real index = k == is_cubic ? below_ : below_ + Scalar(k - is_cubic);
    if (is_cubic && rule_.fill_mode != FillMode::kConstant) {
      Real unused = slope_;
      index = Folded(index, &unused);
    } else {
      index = Select(index >= 0 && index <= last_, index, -1);
    }
    return axis_ == 0 ? Select(is_placed_, index, -1) : index;
  }

  // Its weight, differentiated `order` times by the number that the user gave.
  DYNPOOL_HD_INLINE Real WeightOf(int k, int order) const {
    Real weight = rule_.method == Method::kBicubic   ? Cubic(k, order)
                  : order >= rule_.AxisTaps()        ? Real(0)
                  : rule_.method == Method::kNearest ? Real(1)
                  : order == 1                       ? Real(Scalar(2 * k - 1))
                  : k == 0                           ? rest_
                                                     : fraction_;
    for (int i = 0; i < order; ++i) weight = weight * slope_;
    if (axis_ > 0) return weight;
    return rule_.gives_values ? Select(is_finite_, weight, std::numeric_limits<Scalar>::quiet_NaN())
                              : weight;
  }

 private:
  // Brings `x` into the image. `slope` changes its sign in a mirror image.
  DYNPOOL_HD_INLINE Real Folded(Real x, Real* slope) const {
    const Real distance = Abs(x);
    if (rule_.fill_mode == FillMode::kReflect) {
      // The mirrors stand on the outer edges of the outer pixels, or else on their centres.
      const Real span = rule_.align_corners ? Max(last_, 1) : extent_, period = span * 2;
      const Real rest = distance - RoundedProduct(period, Floor(distance / period));
      const auto runs_back = rest >= span;
      const auto is_mirrored = runs_back != (x < 0);
      x = Select(runs_back, period - rest, rest);
      if (!rule_.align_corners) x = Select(is_mirrored, x - 1, x);
      *slope = Select(is_mirrored, 0 - *slope, *slope);
    } else if (rule_.fill_mode == FillMode::kWrap && rule_.method == Method::kBicubic) {
      x = x - RoundedProduct(extent_, Floor(x / extent_));
    } else if (rule_.fill_mode == FillMode::kWrap) {
      // Stock counts the turns in lengths that are one pixel short.
      const Real turns = Floor(distance / Max(last_, 1));
      x = Select(x < 0, x + RoundedProduct(extent_, turns + 1),
                 Select(x > last_, x - RoundedProduct(extent_, turns), x));
    }
    return Clamp(x, 0, last_);
  }

  // Keys' cubic with a = -0.75, as a polynomial in the fraction.
  DYNPOOL_HD_INLINE Real Cubic(int k, int order) const {
    // In quarters, from the highest power down.
    const int quarters[] = {-3, 6, -3, 0, 5, -9, 0, 4, -5, 6, 3, 0, 3, -3, 0, 0};
    Real weight = 0;
    DYNPOOL_UNROLL
    for (int power = 3; power >= order; --power) {
      int factor = quarters[4 * k + 3 - power];
      for (int i = 0; i < order; ++i) factor *= power - i;
      weight = weight * fraction_ + Scalar(factor) / 4;
    }
    return weight;
  }

  Rule rule_;
  typename WarpPosition<Real>::Mask is_finite_, is_placed_;
  int axis_;
  Real extent_, last_, slope_;
  Real below_ = 0, fraction_ = 0, rest_ = 0;
};

}  // namespace tf_dynpool
