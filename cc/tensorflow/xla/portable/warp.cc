// Every array here is [batch, pixels, channels], with the spatial axes of its buffer as one.
#include "cc/tensorflow/xla/portable/warp.h"

#include "cc/core/geometry/warp_sampler.h"
#include "cc/tensorflow/xla/portable/convert.h"
#include "cc/tensorflow/xla/portable/resolver.h"
#include "xla/hlo/builder/lib/arithmetic.h"
#include "xla/hlo/builder/lib/comparators.h"

namespace tf_dynpool {
namespace {

// Adds each row of `terms` to the row of `sums` that its key names, unless that is negative. XLA's
// scatter adds in any order on some devices, so rows with equal keys are first summed by a scan.
template <typename Real>
Hlo<Real> AddRows(const Hlo<Real>& sums, const Index& given_keys, const Hlo<Real>& terms) {
  xla::XlaBuilder* const builder = Scope::Builder();
  const Dims dims = given_keys.dims();
  const Index places(BroadcastTo(Positions(3, 1, dims[1]), dims));
  const xla::XlaOp sorted = xla::Sort({given_keys.op(), places.op()},
                                      xla::CreateScalarLtComputation({xla::S64, xla::S64}, builder),
                                      1, /*is_stable=*/true);
  const Index keys(xla::GetTupleElement(sorted, 0));
  const auto continues = [&](const Index& other) {
    return keys >= 0 && other >= 0 && other < dims[1] && Take(keys, other, 1) == keys;
  };
  Index doublings = 0;
  for (int64_t distance = 1; distance < dims[1]; distance *= 2) {
    doublings = doublings + Largest(Cast<int64_t>(continues(places - distance)));
  }
  Hlo<Real> totals = Take(terms, Index(xla::GetTupleElement(sorted, 1)), 1);
  Index distance = 1;
  Repeat(doublings, {&totals, &distance}, [&](const Index&) {
    const Index earlier = places - distance;
    totals = Select(continues(earlier), totals + Take(totals, earlier, 1), totals);
    distance = distance * 2;
  });
  // A scatter skips what is out of range.
  const Index targets = Select(continues(places + 1), Index(-1), keys);
  xla::ScatterDimensionNumbers axes;
  axes.add_update_window_dims(2);
  axes.set_index_vector_dim(2);
  for (int axis : {0, 1}) {
    axes.add_inserted_window_dims(axis);
    axes.add_scatter_dims_to_operand_dims(axis);
  }
  const xla::XlaOp indices =
      xla::ConcatInDim(builder, {BroadcastTo(Positions(3, 0, dims[0]), dims), targets.op()}, 2);
  return Hlo<Real>(xla::Scatter(sums.op(), indices, totals.op(),
                                xla::CreateScalarAddComputation(kTypeOf<Real>, builder), axes));
}

template <typename Real>
class WarpEmitter {
 public:
  using Reals = Hlo<Real>;

  WarpEmitter(const LoweredCall& lowered, const CallGeometry<Index>& geometry)
      : lowered_(lowered),
        call_(lowered.call),
        geometry_(geometry),
        role_(call_.operation.role),
        rule_(RuleOf(call_)),
        is_first_(call_.options.channels_first),
        x_axis_(rule_.rank + is_first_),
        channel_axis_(call_.options.ChannelAxis(rule_.rank + 2)) {
    const Shape result = Shape::Of(lowered.buffer.dimensions());
    images_ = role_ == Role::kGrad ? result : call_.Source().capacity;
    samples_ = role_ == Role::kForward ? result : call_.Values().capacity;
    if (role_ == Role::kPositionGrad) {
      std::copy_n(result.begin() + 1, rule_.rank, &samples_[1 + is_first_]);
    }
    images_[0] = samples_[0] = result[0];
    images_[channel_axis_] = samples_[channel_axis_] =
        (role_ == Role::kForward ? samples_ : images_)[channel_axis_];
  }

  Data Emit() {
    const xla::PrimitiveType type = lowered_.buffer.element_type();
    const auto dims = lowered_.buffer.dimensions();
    if (images_.IsEmpty() || samples_.IsEmpty()) {
      return Data(xla::Broadcast(xla::Zero(Scope::Builder(), type), dims));
    }
    FindTaps();
    if (role_ == Role::kPositionGrad) return ConvertTo(type, Slopes());
    const Data result = role_ == Role::kGrad ? ConvertTo(type, Transposed())
                        : rule_.Copies(call_.Source().dtype, call_.result_type)
                            ? Copied(type)
                            : ConvertTo(type, Sampled());
    return is_first_ ? Data(xla::Transpose(result.op(), {0, 2, 1})) : result;
  }

 private:
  int64_t PixelsOf(const Shape& shape) const { return shape.Product(1 + is_first_, x_axis_ + 1); }

  Data Flat(const Operand& operand, const Shape& capacity) const {
    const xla::XlaOp buffer = WithCapacity(lowered_.Of(operand).buffer, operand, capacity);
    const int64_t pixels = PixelsOf(capacity), channels = capacity[channel_axis_];
    if (!is_first_) return Data(xla::Reshape(buffer, {capacity[0], pixels, channels}));
    return Data(xla::Transpose(xla::Reshape(buffer, {capacity[0], channels, pixels}), {0, 2, 1}));
  }

  // Of each output pixel, along x, y or z.
  Index PlaceAlong(int axis) const {
    const int own = x_axis_ - axis;
    return Positions(3, 1, PixelsOf(samples_)) / samples_.Product(own + 1, x_axis_ + 1) %
           samples_[own];
  }

  WarpPosition<Reals> Position(const Reals* extents) const {
    const Operand& given = call_[call_.operation.Positions()];
    const Shape capacity = rule_.is_grid ? ToShape(OfPositions(call_.options, ToExtents(samples_)))
                                         : Shape::Of(std::array<int64_t, 3>{samples_[0], 3, 3});
    const Dims dims = {samples_[0], rule_.is_grid ? PixelsOf(samples_) : 1,
                       rule_.is_grid ? rule_.rank : 9};
    const xla::XlaOp table =
        xla::Reshape(WithCapacity(lowered_.Of(given).buffer, given, capacity), dims);
    const auto entry = [&](int i) {
      return Cast<Real>(Array(xla::SliceInDim(table, i, i + 1, 1, 2)));
    };
    if (!rule_.is_grid) {
      return WarpMatrix<Real, Reals>(entry).At(Cast<Real>(PlaceAlong(0)),
                                               Cast<Real>(PlaceAlong(1)));
    }
    Reals axes[kMaxSpatialRank];
    for (int axis = 0; axis < rule_.rank; ++axis) axes[axis] = entry(axis);
    return PositionInGrid<Real>(rule_, axes, extents);
  }

  void FindTaps() {
    Reals extents[kMaxSpatialRank];
    for (int axis = 0; axis < rule_.rank; ++axis) {
      extents[axis] = Cast<Real>(geometry_.input[x_axis_ - axis]);
    }
    position_ = Position(extents);
    for (int axis = 0; axis < rule_.rank; ++axis) {
      const WarpAxis<Real, Reals> line(rule_, position_, axis, extents[axis]);
      for (int k = 0; k < rule_.AxisTaps(); ++k) {
        indices_[axis].push_back(Cast<int64_t>(line.IndexOf(k)));
        weights_[axis].push_back(line.WeightOf(k, rule_.orders[axis]));
        slopes_[axis].push_back(line.WeightOf(k, rule_.orders[axis] + 1));
      }
    }
  }

  // The number of a tap's pixel, or -1 if it lies outside.
  Index PixelOf(int tap) const {
    Index pixel = 0;
    Mask is_inside = true;
    for (int axis = rule_.rank - 1; axis >= 0; --axis) {
      const Index& index = indices_[axis][rule_.Along(axis, tap)];
      pixel = pixel * images_[x_axis_ - axis] + index;
      is_inside = is_inside && index >= 0;
    }
    return Select(is_inside, pixel, -1);
  }

  Hlo<double> Fill() const {
    if (!call_.operation.data.Has(Input::kFillValue)) return 0;
    const Operand& fill = call_[Input::kFillValue];
    const int64_t channels = images_[channel_axis_];
    const xla::XlaOp values =
        WithCapacity(lowered_.Of(fill).buffer, fill, Shape::Of(std::array{channels}));
    return Cast<double>(Array(xla::Reshape(values, {1, 1, channels})));
  }

  Reals ValueOf(const Data& images, int tap) const {
    const Index pixel = PixelOf(tap);
    return Select(pixel >= 0, Cast<Real>(Take(images, pixel, 1)), Cast<Real>(Fill()));
  }

  Data Copied(xla::PrimitiveType type) const {
    const Index pixel = PixelOf(0);
    const Hlo<double> outside = Select(position_.is_finite, Fill(), NAN);
    return Select(pixel >= 0, Take(Flat(call_.Source(), images_), pixel, 1),
                  ConvertTo(type, outside));
  }

  Reals Sampled() const {
    const Data images = Flat(call_.Source(), images_);
    return rule_.Blend([&](int axis, int k) { return weights_[axis][k]; },
                       [&](int tap) { return ValueOf(images, tap); });
  }

  Reals Slopes() const {
    const Data images = Flat(call_.Source(), images_);
    const Reals samples = Cast<Real>(Flat(call_.Values(), samples_));
    const Mask is_channel =
        Positions(3, 2, images_[channel_axis_]) < geometry_.input[channel_axis_];
    const Dims dims = {samples_[0], PixelsOf(samples_), 1};
    std::vector<Reals> dots;
    for (int tap = 0; tap < rule_.Taps(); ++tap) {
      const Reals products = Select(is_channel, ValueOf(images, tap) * samples, 0);
      const auto add = xla::CreateScalarAddComputation(kTypeOf<Real>, Scope::Builder());
      dots.emplace_back(xla::Reshape(xla::Reduce(products.op(), Reals(0).op(), add, {2}), dims));
    }
    std::vector<xla::XlaOp> columns;
    for (int moved = 0; moved < rule_.rank; ++moved) {
      const Reals sum = rule_.Blend(
          [&](int axis, int k) { return (axis == moved ? slopes_ : weights_)[axis][k]; },
          [&](int tap) { return dots[tap]; });
      columns.push_back(Select(position_.is_placed, sum, 0).op());
    }
    return Reals(xla::ConcatInDim(Scope::Builder(), columns, 2));
  }

  // A loop takes the taps in turn, so that no array has the channels of all of them.
  Reals Transposed() const {
    Mask exists = true;
    for (int axis = 0; axis < rule_.rank; ++axis) {
      exists = exists && PlaceAlong(axis) < geometry_.output[x_axis_ - axis];
    }
    const Dims dims = {samples_[0], PixelsOf(samples_), 1};
    std::vector<xla::XlaOp> pixels, weights;
    for (int tap = 0; tap < rule_.Taps(); ++tap) {
      Reals weight = 1;
      for (int axis = 0; axis < rule_.rank; ++axis) {
        weight = weight * weights_[axis][rule_.Along(axis, tap)];
      }
      pixels.push_back(BroadcastTo(Select(exists, PixelOf(tap), -1), dims));
      weights.push_back(BroadcastTo(weight, dims));
    }
    const Array all_pixels(xla::ConcatInDim(Scope::Builder(), pixels, 2));
    const Array all_weights(xla::ConcatInDim(Scope::Builder(), weights, 2));
    const Reals samples = Cast<Real>(Flat(call_.Values(), samples_));
    Reals sums(BroadcastTo(Reals(0), {images_[0], PixelsOf(images_), images_[channel_axis_]}));
    Repeat(rule_.Taps(), {&sums}, [&](const Index& tap) {
      const auto column = [&](const Array& all) {
        return xla::DynamicSlice(all.op(), {Index(0).op(), Index(0).op(), tap.op()}, dims);
      };
      sums = AddRows(sums, Index(column(all_pixels)), Reals(column(all_weights)) * samples);
    });
    return sums;
  }

  const LoweredCall& lowered_;
  const Call& call_;
  const CallGeometry<Index>& geometry_;
  Role role_;
  WarpRule rule_;
  bool is_first_;
  int x_axis_, channel_axis_;
  // The capacities that the operands are brought to.
  Shape images_, samples_;
  WarpPosition<Reals> position_;
  std::vector<Index> indices_[kMaxSpatialRank];
  std::vector<Reals> weights_[kMaxSpatialRank], slopes_[kMaxSpatialRank];
};

}  // namespace

Data EmitWarp(const LoweredCall& lowered, const CallGeometry<Index>& geometry) {
  const Call& call = lowered.call;
  return call[call.operation.Positions()].dtype == DType::kFloat64
             ? WarpEmitter<double>(lowered, geometry).Emit()
             : WarpEmitter<float>(lowered, geometry).Emit();
}

}  // namespace tf_dynpool
