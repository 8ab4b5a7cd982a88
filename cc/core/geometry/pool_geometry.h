// Validates the arguments of a pool, and works out its padding and output sizes.
#pragma once

#include <array>
#include <limits>

#include "cc/core/call/operations.h"
#include "cc/core/geometry/pool_axis.h"
#include "cc/core/geometry/resolver.h"

namespace tf_dynpool {

inline constexpr int kMaxPoolRank = kMaxSpatialRank + 2;

// One entry per axis of the input, batch and channels included.
template <typename Int>
using PoolGeometryOf = std::array<PoolAxisOf<Int>, kMaxPoolRank>;
using PoolGeometry = PoolGeometryOf<int64_t>;

DYNPOOL_HD inline const char* SpatialAxes(const Options& options) {
  const char* const axes[] = {"width", "height, width", "depth, height, width"};
  return axes[options.SpatialRank() - 1];
}

// Gives an input of unknown rank the one that it must have.
template <typename Int>
DYNPOOL_HD Status RequirePoolRank(const Options& options, const Shape& shape, Extents<Int>* input,
                                  const char* name = "input") {
  if (input->rank != kUnknown && input->rank != options.PoolRank()) {
    return InvalidArgument(name, " must have rank ", options.PoolRank(), ", [batch, ",
                           options.channels_first ? "channels, " : "", SpatialAxes(options),
                           options.channels_first ? "" : ", channels", "], but has shape ", shape,
                           ".");
  }
  input->rank = options.PoolRank();
  return {};
}

template <typename Resolver>
class PoolResolution {
 public:
  using Int = IntOf<Resolver>;
  using Axis = PoolAxisOf<Int>;

  DYNPOOL_HD PoolResolution(Resolver& resolver, const Call& call, PoolGeometryOf<Int>* geometry)
      : resolver_(resolver),
        options_(call.options),
        ksize_(call[Input::kKsize]),
        strides_(call[Input::kStrides]),
        dilations_(call[Input::kDilations]),
        paddings_(call[Input::kPaddings]),
        axes_(*geometry),
        rank_(options_.PoolRank()),
        first_spatial_(options_.FirstSpatialAxis(rank_)),
        channel_axis_(options_.ChannelAxis(rank_)) {}

  DYNPOOL_HD Status Resolve(const Extents<Int>& input, bool may_pool_channels) {
    for (int axis = 0; axis < rank_; ++axis) axes_[axis].input = axes_[axis].output = input[axis];
    DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("ksize", ksize_, &Axis::ksize));
    DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("strides", strides_, &Axis::stride));
    DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("dilations", dilations_, &Axis::dilation));
    DYNPOOL_RETURN_IF_ERROR(ReadPaddings());
    DYNPOOL_RETURN_IF_ERROR(ResolveChannels(may_pool_channels));
    for (int i = 0; i < options_.SpatialRank(); ++i) {
      const char* const names[] = {"depth", "height", "width"};
      const char* const name = names[kMaxSpatialRank - options_.SpatialRank() + i];
      DYNPOOL_RETURN_IF_ERROR(CheckWindow(name, axes_[first_spatial_ + i]));
      DYNPOOL_RETURN_IF_ERROR(CountWindows(name, axes_[first_spatial_ + i]));
    }
    return {};
  }

 private:
  // Expands ksize, strides or dilations to one value per axis.
  DYNPOOL_HD Status ReadPerAxis(const char* name, const Operand& argument, Int Axis::* field) {
    const int64_t length = argument.Length();
    const int spatial_rank = options_.SpatialRank();
    if (argument.shape.rank() > 1 ||
        (length != kUnknown && length != 1 && length != spatial_rank && length != rank_)) {
      const char* const lengths[] = {"1 or 3", "1, 2 or 4", "1, 3 or 5"};
      return InvalidArgument(name, " must be a scalar or have length ", lengths[spatial_rank - 1],
                             ", but is ", argument, ".");
    }
    for (int i = 0; i < length; ++i) {
      DYNPOOL_REQUIRE(resolver_, resolver_.Integer(argument, i) >= 1, name,
                      " must be at least 1 on every axis, but is ", argument, ".");
    }
    if (length == kUnknown || length == rank_) {
      for (int axis = 0; axis < rank_; ++axis) {
        axes_[axis].*field = resolver_.Integer(argument, axis);
      }
    } else {
      for (int i = 0; i < spatial_rank; ++i) {
        axes_[first_spatial_ + i].*field = resolver_.Integer(argument, length == 1 ? 0 : i);
      }
    }
    return resolver_.Require(axes_[0].*field == 1, name, " is ", argument,
                             ", but pooling across the batch is not supported. Make its "
                             "first entry 1.");
  }

  DYNPOOL_HD Status ReadPaddings() {
    Shape expected = Shape::OfRank(1);
    expected[0] = options_.padding == Padding::kExplicit ? 2 * rank_ : 0;
    if (!paddings_.shape.IsCompatibleWith(expected)) {
      return InvalidArgument("explicit_paddings must hold ", 2 * rank_,
                             " values with padding=\"EXPLICIT\" and none otherwise, but is ",
                             paddings_, ".");
    }
    for (int i = 0; i < expected[0]; ++i) {
      const int axis = i / 2;
      const Int pad = resolver_.Integer(paddings_, i);
      DYNPOOL_REQUIRE(resolver_, pad >= 0 && pad <= kMaxExtent,
                      "padding must be from 0 to the limit of 2^31 - 1, but is ", paddings_, ".");
      if (axis == 0 || axis == channel_axis_) {
        DYNPOOL_REQUIRE(resolver_, pad == 0,
                        "padding must be 0 on the batch and channel axes, but is ", paddings_,
                        ". Give its pairs in the order of data_format.");
      } else {
        (i % 2 == 0 ? axes_[axis].pad_before : axes_[axis].pad_after) = pad;
      }
    }
    return {};
  }

  DYNPOOL_HD Status ResolveChannels(bool may_pool_channels) {
    Axis& axis = axes_[channel_axis_];
    DYNPOOL_REQUIRE(resolver_, axis.dilation == 1,
                    "dilations must be 1 on the channel axis, but is ", dilations_, ".");
    DYNPOOL_REQUIRE(resolver_, axis.ksize == axis.stride,
                    "ksize and strides must be equal on the channel axis, but are ", ksize_,
                    " and ", strides_,
                    ". Use 1 in both, in the order of data_format, to pool over space.");
    const Int window = Agreed(axis.ksize, axis.stride);
    if (!may_pool_channels || options_.fixed_channels) {
      return resolver_.Require(
          window == 1, "ksize ", ksize_, " and strides ", strides_, " pool across channels, ",
          may_pool_channels ? "which did not show when the function was traced. Pass them as "
                              "lists, such as [1, 1, 1, n], or as constants."
                            : "which only a plain max or min pool can. Use 1 on the channel axis.");
    }
    for (int i = 0; i < options_.SpatialRank(); ++i) {
      const Axis& spatial = axes_[first_spatial_ + i];
      DYNPOOL_REQUIRE(resolver_, window == 1 || (spatial.ksize == 1 && spatial.stride == 1),
                      "ksize ", ksize_, " and strides ", strides_,
                      " pool across both channels and space. Do that in two calls.");
    }
    DYNPOOL_REQUIRE(resolver_,
                    window == 1 || (axis.input % window == 0 && axis.input <= kMaxExtent), "ksize ",
                    ksize_, " pools across the input's ", axis.input,
                    " channels. Their number must be a multiple of ", window, ", and below 2^31.");
    axis.output = axis.input / window;
    return {};
  }

  DYNPOOL_HD Status CheckWindow(const char* name, Axis& axis) {
    constexpr int64_t kLongestSpan = std::numeric_limits<int64_t>::max();
    axis.dilation = Select(axis.ksize == 1, Int(1), axis.dilation);
    DYNPOOL_REQUIRE(resolver_, axis.ksize - 1 <= (kLongestSpan - 1) / axis.dilation, "ksize ",
                    axis.ksize, " with dilations ", axis.dilation,
                    " spans more than 2^63 - 1 along the ", name, ". Use a smaller window.");
    const Int pad = Max(axis.pad_before, axis.pad_after);
    DYNPOOL_REQUIRE(resolver_, pad < axis.Span(),
                    "padding must be smaller than the window, but along the ", name, " it is ", pad,
                    " and ksize and dilations span ", axis.Span(), ".");
    return resolver_.Require(axis.input <= kMaxExtent, "input has ", name, " ", axis.input,
                             ", more than the limit of 2^31 - 1. Pool it in parts.");
  }

  DYNPOOL_HD Status CountWindows(const char* name, Axis& axis) {
    if (options_.padding == Padding::kSame) {
      axis.output = Select(axis.input <= 1, axis.input, CeilDiv(axis.input, axis.stride));
      const Int uncovered = axis.input - (axis.output - 1) * axis.stride;
      const Int padding = Max(axis.Span() - uncovered, 0);
      axis.pad_before = padding / 2;
      axis.pad_after = padding - axis.pad_before;
      return {};
    }
    // With ceil_mode a window may hang over the end, if it starts within `reach`.
    const Int reach = axis.input + axis.pad_before;
    const Int slack = reach + axis.pad_after - axis.Span();
    DYNPOOL_REQUIRE(
        resolver_, options_.ceil_mode ? slack > 0 - axis.stride && reach > 0 : slack >= 0, "ksize ",
        axis.ksize, " with dilations ", axis.dilation, " makes a window of ", axis.Span(),
        ", which does not fit the input's ", name, " of ", axis.input, " with padding (",
        axis.pad_before, ", ", axis.pad_after, "). Use a smaller ksize or padding=\"SAME\".");
    axis.output = options_.ceil_mode
                      ? Min(CeilDiv(Max(slack, 0), axis.stride) + 1, CeilDiv(reach, axis.stride))
                      : slack / axis.stride + 1;
    return resolver_.Require(axis.output <= kMaxExtent, "padding (", axis.pad_before, ", ",
                             axis.pad_after, ") makes the output's ", name,
                             " larger than the limit of 2^31 - 1. Use less padding.");
  }

  Resolver& resolver_;
  const Options& options_;
  const Operand &ksize_, &strides_, &dilations_, &paddings_;
  PoolGeometryOf<Int>& axes_;
  int rank_, first_spatial_, channel_axis_;
};

}  // namespace tf_dynpool
