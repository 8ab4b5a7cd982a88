#include "cc/core/pool_geometry.h"

#include <algorithm>
#include <limits>

namespace tf_dynpool {
namespace {

// Sums and products of two int64 arguments cannot overflow in it.
__extension__ using Wide = __int128;

using PerAxis = std::array<int64_t, kPoolRank>;

template <typename... Values>
bool Known(Values... values) {
  return ((values != kUnknown) && ...);
}

int ChannelAxis(const Options& options) { return options.channels_first ? 1 : 3; }

// Expands ksize, strides or dilations to one value per axis.
Status ReadPerAxis(const char* name, const Operand& argument, const Options& options,
                   PerAxis* values) {
  const int64_t length = argument.Length();
  if (argument.shape.rank() > 1 ||
      (Known(length) && length != 1 && length != 2 && length != kPoolRank)) {
    return InvalidArgument(name, " must be a scalar or have length 1, 2 or 4, but is ", argument,
                           ".");
  }
  for (int i = 0; i < length; ++i) {
    if (argument.integers[i].value_or(1) < 1) {
      return InvalidArgument(name, " must be at least 1 on every axis, but is ", argument, ".");
    }
  }
  const auto value = [&](int64_t i) { return argument.integers[i].value_or(kUnknown); };
  if (!Known(length)) {
    values->fill(kUnknown);
  } else if (length == kPoolRank) {
    *values = {value(0), value(1), value(2), value(3)};
  } else {
    const int height = options.HeightAxis(kPoolRank);
    values->fill(1);
    (*values)[height] = value(0);
    (*values)[height + 1] = value(length - 1);
  }
  if (Known((*values)[0]) && (*values)[0] != 1) {
    return InvalidArgument(name, " is ", argument,
                           ", but pooling across the batch is not supported. Make its "
                           "first entry 1.");
  }
  return {};
}

Status ReadPaddings(const Options& options, const Operand& paddings, PoolGeometry* geometry) {
  const bool is_explicit = options.padding == Padding::kExplicit;
  Shape expected = Shape::OfRank(1);
  expected[0] = is_explicit ? 2 * kPoolRank : 0;
  if (!paddings.shape.IsCompatibleWith(expected)) {
    return InvalidArgument(
        "explicit_paddings must hold 8 values with padding=\"EXPLICIT\" "
        "and none otherwise, but is ",
        paddings, ".");
  }
  for (int i = 0; i < expected[0]; ++i) {
    const int axis = i / 2;
    const int64_t pad = paddings.integers[i].value_or(0);
    if (pad < 0) {
      return InvalidArgument("padding must not be negative, but is ", paddings, ".");
    }
    if (axis == 0 || axis == ChannelAxis(options)) {
      if (pad == 0) continue;
      return InvalidArgument("padding must be 0 on the batch and channel axes, but is ", paddings,
                             ". Give its pairs in the order of data_format.");
    }
    PoolAxis& padded = (*geometry)[axis];
    (i % 2 == 0 ? padded.pad_before : padded.pad_after) = paddings.integers[i].value_or(kUnknown);
  }
  return {};
}

Status ResolveSpatialAxis(const Options& options, const char* name, PoolAxis* resolved) {
  PoolAxis& axis = *resolved;
  if (axis.ksize == 1) axis.dilation = 1;
  const bool span_is_known = Known(axis.ksize, axis.dilation);
  if (span_is_known &&
      Wide{axis.ksize - 1} * axis.dilation >= std::numeric_limits<int64_t>::max()) {
    return InvalidArgument("ksize ", axis.ksize, " with dilations ", axis.dilation,
                           " spans more than 2^63 - 1 along the ", name, ". Use a smaller window.");
  }
  if (span_is_known && std::max(axis.pad_before, axis.pad_after) >= axis.Span()) {
    return InvalidArgument("padding must be smaller than the window, but along the ", name,
                           " it is ", std::max(axis.pad_before, axis.pad_after),
                           " and ksize and dilations span ", axis.Span(), ".");
  }
  if (axis.input > kMaxExtent) {
    return InvalidArgument("input has ", name, " ", axis.input,
                           ", more than the limit of 2^31 - 1. Pool it in parts.");
  }

  if (options.padding == Padding::kSame) {
    if (axis.input == 0 || axis.input == 1) axis.output = axis.input;
    if (!Known(axis.input, axis.stride)) return {};
    axis.output = CeilDiv(axis.input, axis.stride);
    if (span_is_known && axis.input > 0) {
      const int64_t uncovered = axis.input - (axis.output - 1) * axis.stride;
      const int64_t padding = std::max<int64_t>(axis.Span() - uncovered, 0);
      axis.pad_before = padding / 2;
      axis.pad_after = padding - axis.pad_before;
    }
    return {};
  }

  if (!span_is_known || !Known(axis.input, axis.pad_before, axis.pad_after)) return {};
  const Wide slack = Wide{axis.input} + axis.pad_before + axis.pad_after - axis.Span();
  Wide output = 0;
  if (!Known(axis.stride)) {
    if (slack >= 0 || options.ceil_mode) return {};
  } else if (options.ceil_mode && slack > -axis.stride) {
    output = (slack + axis.stride - 1) / axis.stride + 1;
    if ((output - 1) * axis.stride >= Wide{axis.input} + axis.pad_before) --output;
  } else if (slack >= 0) {
    output = slack / axis.stride + 1;
  }
  if (output < 1) {
    return InvalidArgument("ksize ", axis.ksize, " with dilations ", axis.dilation,
                           " makes a window of ", axis.Span(), ", which does not fit the input's ",
                           name, " of ", axis.input, " with padding (", axis.pad_before, ", ",
                           axis.pad_after, "). Use a smaller ksize or padding=\"SAME\".");
  }
  if (output > kMaxExtent) {
    return InvalidArgument("padding (", axis.pad_before, ", ", axis.pad_after,
                           ") makes the output's ", name,
                           " larger than the limit of 2^31 - 1. Use less padding.");
  }
  axis.output = static_cast<int64_t>(output);
  return {};
}

Status ResolveChannelAxis(const Options& options, Operands arguments, PoolGeometry* geometry) {
  const Operand &ksize = arguments[0], &strides = arguments[1], &dilations = arguments[2];
  PoolAxis& axis = (*geometry)[ChannelAxis(options)];
  if (axis.dilation > 1) {
    return InvalidArgument("dilations must be 1 on the channel axis, but is ", dilations, ".");
  }
  if (Known(axis.ksize, axis.stride) && axis.ksize != axis.stride) {
    return InvalidArgument("ksize and strides must be equal on the channel axis, but are ", ksize,
                           " and ", strides,
                           ". Use 1 in both, in the order of data_format, to pool over "
                           "space.");
  }
  const int64_t window = std::max(axis.ksize, axis.stride);
  if (window == 1 || (!Known(window) && options.fixed_channels)) {
    axis.output = axis.input;
  }
  if (window <= 1) return {};

  if (options.fixed_channels) {
    return InvalidArgument(
        "ksize ", ksize, " and strides ", strides,
        " pool across channels, which did not show when the function was traced. Pass "
        "them as lists, such as [1, 1, 1, n], or as constants.");
  }
  const int height = options.HeightAxis(kPoolRank);
  for (const PoolAxis& spatial : {(*geometry)[height], (*geometry)[height + 1]}) {
    if (spatial.ksize > 1 || spatial.stride > 1) {
      return InvalidArgument("ksize ", ksize, " and strides ", strides,
                             " pool across both channels and space. Do that in two calls.");
    }
  }
  if (!Known(axis.input)) return {};
  if (axis.input % window != 0 || axis.input > kMaxExtent) {
    return InvalidArgument("ksize ", ksize, " pools across the input's ", axis.input,
                           " channels. Their number must be a multiple of ", window,
                           ", and below 2^31.");
  }
  axis.output = axis.input / window;
  return {};
}

int64_t Clamp(Wide value, int64_t low, int64_t high) {
  return static_cast<int64_t>(std::clamp<Wide>(value, low, high));
}

}  // namespace

WindowTaps PoolAxis::TapsOf(int64_t output_position) const {
  // The start lies between -pad_before and `input`, though the product may not.
  const auto start = static_cast<int64_t>(Wide{output_position} * stride - pad_before);
  if (dilation == 1) {
    const int64_t first = std::max<int64_t>(start, 0);
    return {first, Clamp(Wide{start} + ksize, first, input) - first};
  }
  const int64_t skipped = start < 0 ? CeilDiv(-start, dilation) : 0;
  const int64_t first = start + skipped * dilation;
  if (first >= input) return {0, 0};
  return {first, std::min(ksize - skipped, CeilDiv(input - first, dilation))};
}

Range PoolAxis::InputsOf(Range outputs) const {
  if (outputs.size() == 0) return {};
  return {Clamp(Wide{outputs.begin} * stride - pad_before, 0, input),
          Clamp(Wide{outputs.end - 1} * stride - pad_before + Span(), 0, input)};
}

Range PoolAxis::OutputsOver(Range inputs) const {
  const Wide earliest_start = Wide{inputs.begin} + pad_before - (Span() - 1);
  const Wide latest_start = Wide{inputs.end - 1} + pad_before;
  const int64_t begin = Clamp((earliest_start + stride - 1) / stride, 0, output);
  return {begin, Clamp(latest_start / stride + 1, begin, output)};
}

Status ResolvePool(const Options& options, const Shape& input, Operands arguments,
                   PoolGeometry* geometry) {
  if (!input.IsCompatibleWith(Shape::OfRank(kPoolRank))) {
    return InvalidArgument("input must have rank 4, ",
                           options.channels_first ? "[batch, channels, height, width]"
                                                  : "[batch, height, width, channels]",
                           ", but has shape ", input, ".");
  }
  PerAxis ksize, strides, dilations;
  DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("ksize", arguments[0], options, &ksize));
  DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("strides", arguments[1], options, &strides));
  DYNPOOL_RETURN_IF_ERROR(ReadPerAxis("dilations", arguments[2], options, &dilations));
  for (int axis = 0; axis < kPoolRank; ++axis) {
    const int64_t extent = Known(input.rank()) ? input[axis] : kUnknown;
    (*geometry)[axis] = {extent, kUnknown, ksize[axis], strides[axis], dilations[axis]};
  }
  DYNPOOL_RETURN_IF_ERROR(ReadPaddings(options, arguments[3], geometry));

  (*geometry)[0].output = (*geometry)[0].input;
  DYNPOOL_RETURN_IF_ERROR(ResolveChannelAxis(options, arguments, geometry));
  const int height = options.HeightAxis(kPoolRank);
  DYNPOOL_RETURN_IF_ERROR(ResolveSpatialAxis(options, "height", &(*geometry)[height]));
  return ResolveSpatialAxis(options, "width", &(*geometry)[height + 1]);
}

Shape OutputShape(const PoolGeometry& geometry) {
  Shape shape = Shape::OfRank(kPoolRank);
  for (int axis = 0; axis < kPoolRank; ++axis) shape[axis] = geometry[axis].output;
  return shape;
}

}  // namespace tf_dynpool
