"""Resizing in stock ops."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._stock import sizes
from tf_dynpool._stock.carriers import carried
from tf_dynpool._stock.integers import are_known, clamp, count_to, extents, less
from tf_dynpool._stock.samples import SampledAxis
from tf_dynpool._stock.taps import Axis
from tf_dynpool._stock.windows import spatial_axes

Arguments = Mapping[str, Any]

# On a longer axis, float32 positions are so coarse that the runtimes' resizes read different
# pixels.
_LONGEST_STOCK_AXIS = 2**16
_GATHERED_BY_TFLITE = (tf.float32, tf.uint8, tf.int8, tf.int16, tf.int32, tf.int64)


def resize(
    x: tf.Tensor, known: Sequence[int | None], geometry: Arguments, attrs: Arguments
) -> tf.Tensor:
    """Resizes an input that has one batch axis.

    `known` has each output size that is known while tracing, and None for the others. In
    `geometry`, `valid_size` and `box` are each None, or a list of their entries.
    """
    valid_size, box, shape = geometry["valid_size"], geometry["box"], extents(x)
    is_per_image = bool(valid_size or (box and box[0].shape.rank))
    axes = [Axis(number, len(shape), is_per_image) for number in spatial_axes(attrs)]
    inputs = valid_size or [shape[axis.number] for axis in axes]
    size = sizes.resized(inputs, known, geometry, attrs)
    if "fill_value" in geometry:
        y = _resize_with_pad(x, axes, inputs, size, geometry["fill_value"], attrs)
    else:
        y = _resize(x, axes, inputs, size, box, attrs)
    return tf.cast(y, attrs.get("dtype", tf.float32))


def _resize(
    x: tf.Tensor,
    axes: list[Axis],
    inputs: list[Any],
    size: list[Any],
    box: list[tf.Tensor] | None,
    attrs: Arguments,
    outputs: list[tf.Tensor] | None = None,
) -> tf.Tensor:
    """Returns the resized images in the carrier of the result's dtype (see carriers.py).

    If `outputs` is given, it has the indices of the outputs to compute along each axis.
    """
    dtype, is_nearest = attrs.get("dtype", tf.float32), attrs.get("method") == "nearest"
    is_long = attrs.get("float64_positions") if is_nearest else dtype == tf.float64
    real = tf.float64 if is_long else tf.float32
    # Every runtime can gather 8-bit values, so nearest converts only the ones that it keeps.
    converts_first = is_nearest and x.dtype.size > 1
    y = carried(x, dtype) if converts_first else x if is_nearest else tf.cast(x, real)
    is_whole = not (box or axes[0].is_per_image)
    if is_whole and y.dtype == real == tf.float32 and _suits_a_stock_resize(inputs, size, attrs):
        y = _stock_resize(y, size, attrs)
    else:
        if x.dtype not in _GATHERED_BY_TFLITE:
            # TFLite cannot gather this dtype, and its converter would move the cast to after the
            # gather. Padding by one unused column keeps the two ops apart.
            y = tf.pad(y, [[0, int(i == axes[-1].number)] for i in range(y.shape.rank)])
        for i, axis in reversed(list(enumerate(axes))):
            sampled = SampledAxis(axis, inputs[i], size[i], box and box[i::2], attrs, real)
            y = sampled.resize(y, outputs[i] if outputs else count_to(size[i]))
    return y if converts_first else carried(y, dtype)


def _suits_a_stock_resize(inputs: list[Any], size: list[Any], attrs: Arguments) -> bool:
    method: str = attrs.get("method", "bilinear")

    def suits(extent: Any, count: Any) -> bool:
        if any(are_known(n) and n > _LONGEST_STOCK_AXIS for n in (extent, count)):
            return False
        if not are_known(extent, count):
            return method == "bilinear"
        # tf2onnx replaces the size with a float32 factor, which must not lose a pixel.
        if float(np.float32(count / extent)) * extent < count:
            return False
        # Each runtime breaks a tie between two nearest pixels in its own way. Enlarging by a whole
        # factor has no ties.
        is_repetition = count % extent == 0 and not attrs.get("align_corners")
        return method == "bilinear" or (is_repetition and not attrs.get("pytorch_sampling"))

    is_plain = method == "nearest" or (method == "bilinear" and not attrs.get("antialias"))
    return is_plain and len(size) == 2 and all(map(suits, inputs, size))


def _stock_resize(y: tf.Tensor, size: list[Any], attrs: Arguments) -> tf.Tensor:
    v1, corners = tf.compat.v1.image, attrs.get("align_corners", False)
    stock = v1.resize_nearest_neighbor if attrs.get("method") == "nearest" else v1.resize_bilinear
    is_channels_first = attrs.get("data_format") == "NCHW"
    y = tf.transpose(y, [0, 2, 3, 1]) if is_channels_first else y
    pair = size if are_known(*size) else tf.cast(tf.stack(size), tf.int32)
    y = stock(y, pair, corners, None, attrs.get("half_pixel_centers", not corners))
    return tf.transpose(y, [0, 3, 1, 2]) if is_channels_first else y


def _resize_with_pad(
    x: tf.Tensor,
    axes: list[Axis],
    inputs: list[Any],
    target: list[Any],
    fill_value: Any,
    attrs: Arguments,
) -> tf.Tensor:
    size, margins = sizes.fitted(inputs, target)
    filler = carried(fill_value, attrs["dtype"])
    if not axes[0].is_per_image:
        paddings = [[0, 0]] * 4
        for axis, room, count, before in zip(axes, target, size, margins, strict=True):
            paddings[axis.number] = [before, room - count - before]
        y = _resize(x, axes, inputs, size, None, attrs)
        return tf.pad(y, tf.convert_to_tensor(paddings, tf.int64), constant_values=filler)
    # Each image is resized to its own size. To form one batch, each is extended to the target size
    # by repeating its last row and column.
    numbers = [count_to(room) for room in target]
    outputs = [clamp(own, count - 1) for own, count in zip(numbers, size, strict=True)]
    y = _resize(x, axes, inputs, size, None, attrs, outputs)
    for axis, own, count, before in zip(axes, numbers, size, margins, strict=True):
        y = axis.take_or(y, own - before, less(before - 1, own) & less(own, before + count), filler)
    return y
