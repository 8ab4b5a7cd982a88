// Enters the taps of a vector of positions in the rows that tap_table.h describes.
#pragma once

#include "cc/core/cpu/simd/lanes.h"
#include "cc/core/cpu/warp/warp.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <typename Real>
struct TapRows {
  int32_t* offsets;
  Real* weights;
  int64_t pitch;
  bool has_slopes;
};

template <typename Real, typename Rule>
class TapWriter {
 public:
  using Position = WarpPosition<Lanes<Real>>;

  DYNPOOL_INLINE TapWriter(const WarpPlan& plan, const Rule& rule, const TapRows<Real>& rows)
      : rule_(rule),
        rows_(rows),
        extents_{Real(plan.extents[0]), Real(plan.extents[1]), Real(plan.extents[2])},
        steps_{uint32_t(plan.images.steps[0]), uint32_t(plan.images.steps[1]),
               uint32_t(plan.images.steps[2])} {}

  const Lanes<Real>* extents() const { return extents_; }

  DYNPOOL_INLINE void Write(const Position& position, int64_t pixel) const {
    const Real margin = rule_.method == Method::kBicubic;
    auto is_inside = position.is_placed;
    rule_.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
      const Lanes<Real> x = position.coordinates[axis];
      is_inside = is_inside && x > margin && x < extents_[axis] - (1 + margin);
    });
    const bool are_inside = is_inside.All();
    rows_.offsets[(rule_.Taps() + 1) * rows_.pitch + pixel] = are_inside;
    are_inside ? WriteInside(position, pixel) : WriteAnywhere(position, pixel);
    if (rows_.has_slopes) {
      WriteReals(2 * rule_.rank * rule_.AxisTaps(), pixel,
                 Select(position.is_placed, Lanes<Real>(1), 0));
    }
  }

 private:
  static constexpr int N = kLanes<Real>;
  using Offsets = Vec<uint32_t, N>;
  using Axis = WarpAxis<Real, Lanes<Real>, Rule>;

  DYNPOOL_INLINE void WriteInside(const Position& position, int64_t pixel) const {
    // All fill modes agree there, and no position gives NaN.
    Rule plain = rule_;
    plain.fill_mode = FillMode::kConstant;
    plain.gives_values = false;
    Offsets first = {};
    rule_.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
      const Axis line(plain, position, axis, extents_[axis]);
      WriteWeights(line, axis, pixel);
      first += Scaled(line.First(), axis);
    });
    const auto distance = [&](int tap) DYNPOOL_INLINE_LAMBDA {
      uint32_t sum = 0;
      rule_.ForEachAxis(
          [&](int axis) DYNPOOL_INLINE_LAMBDA { sum += rule_.Along(axis, tap) * steps_[axis]; });
      return sum;
    };
    const int taps = rule_.Taps();
    DYNPOOL_UNROLL
    for (int tap = 0; tap < taps; ++tap) WriteOffsets(tap, pixel, first + distance(tap));
    if (rule_.IsPlain()) WriteOffsets(taps, pixel, first);
  }

  DYNPOOL_INLINE void WriteAnywhere(const Position& position, int64_t pixel) const {
    const int along_axis = rule_.AxisTaps(), taps = rule_.Taps();
    Offsets along[kMaxSpatialRank * kMaxAxisTaps], cell = {};
    DYNPOOL_UNROLL
    for (int k = 0; k < kMaxAxisTaps; ++k) along[2 * kMaxAxisTaps + k] = Offsets{};
    rule_.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
      const Axis line(rule_, position, axis, extents_[axis]);
      WriteWeights(line, axis, pixel);
      DYNPOOL_UNROLL
      for (int k = 0; k < kMaxAxisTaps; ++k) {
        along[axis * kMaxAxisTaps + k] = k < along_axis ? Scaled(line.IndexOf(k), axis) : Offsets{};
      }
      if (rule_.IsPlain()) cell += Scaled(Clamp(line.IndexOf(0), 0, extents_[axis] - 2), axis);
    });
    DYNPOOL_UNROLL
    for (int tap = 0; tap < taps; ++tap) {
      Offsets sum = {}, signs = {};
      rule_.ForEachAxis([&](int axis) DYNPOOL_INLINE_LAMBDA {
        sum += along[axis * kMaxAxisTaps + rule_.Along(axis, tap)];
        signs |= along[axis * kMaxAxisTaps + rule_.Along(axis, tap)];
      });
      WriteOffsets(tap, pixel, sum | (signs & 0x80000000));
    }
    if (rule_.IsPlain()) WriteOffsets(taps, pixel, cell);
  }

  DYNPOOL_INLINE void WriteWeights(const Axis& line, int axis, int64_t pixel) const {
    const int taps = rule_.AxisTaps(), order = rule_.OrderOf(axis);
    DYNPOOL_UNROLL
    for (int k = 0; k < taps; ++k) {
      WriteReals(axis * taps + k, pixel, line.WeightOf(k, order));
      if (rows_.has_slopes) {
        WriteReals((rule_.rank + axis) * taps + k, pixel, line.WeightOf(k, order + 1));
      }
    }
  }

  DYNPOOL_INLINE void WriteReals(int row, int64_t pixel, Lanes<Real> lanes) const {
    StoreUnaligned(rows_.weights + row * rows_.pitch + pixel, lanes.vector);
  }
  DYNPOOL_INLINE void WriteOffsets(int row, int64_t pixel, Offsets offsets) const {
    StoreUnaligned(rows_.offsets + row * rows_.pitch + pixel, offsets);
  }

  DYNPOOL_INLINE Offsets Scaled(Lanes<Real> index, int axis) const {
    return BitCast<Offsets>(__builtin_convertvector(index.vector, Vec<int32_t, N>)) * steps_[axis];
  }

  Rule rule_;
  TapRows<Real> rows_;
  Lanes<Real> extents_[kMaxSpatialRank];
  uint32_t steps_[kMaxSpatialRank];
};

}  // namespace tf_dynpool::DYNPOOL_ISA
