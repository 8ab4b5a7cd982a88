"""Crops in stock ops, as gathers of their samples. See box_axis.h."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._ops import tensors
from tf_dynpool._stock.taps import convert, entries

Arguments = Mapping[str, Any]


class _Samples(NamedTuple):
    """Along one axis, as `[boxes, outputs, samples of an output]`."""

    positions: tf.Tensor
    # Zero for one that lies outside.
    weights: tf.Tensor


def crop(x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    x = x if x.shape.rank else tf.reshape(x, tf.unstack(tf.shape(x), 4))
    is_channels_first = attrs["data_format"] == "NCHW"
    x = tf.transpose(x, [0, 2, 3, 1]) if is_channels_first else x
    dtype, extents = attrs.get("dtype", x.dtype), tensors.extents(x)[1:3]
    boxes = tf.unstack(tf.reshape(geometry["boxes"], [-1, 4, 1, 1]), 4, axis=1)
    name = "crop_size" if "crop_size" in geometry else "output_size"
    place = _place_crop if name == "crop_size" else _place_bins
    size, arguments = entries(name, geometry[name]) * 2, {**geometry, **attrs}
    rows, cols = (place(boxes[i], boxes[i + 2], extents[i], size[i], arguments) for i in (0, 1))

    x = tf.cast(x, tf.float64 if dtype == tf.float64 else tf.float32)
    y = _average(x, tf.cast(geometry["box_indices"], tf.int32), rows, cols)
    if "fill_value" in geometry:
        is_inside = (rows.weights[..., None] * cols.weights[:, None]) > 0
        y = tf.where(is_inside, y, convert(geometry["fill_value"], y.dtype))
    y = convert(y, dtype)
    return tf.transpose(y, [0, 3, 1, 2]) if is_channels_first else y


def _floats(count: Any) -> tf.Tensor:
    return tf.cast(tf.range(count), tf.float32)


def _place_crop(lo: tf.Tensor, hi: tf.Tensor, extent: Any, size: Any, given: Arguments) -> _Samples:
    last, gaps = tf.cast(extent - 1, tf.float32), tf.cast(size - 1, tf.float32)
    origin = tf.where(gaps > 0, lo, (lo + hi) * 0.5) * last
    positions = origin + _floats(size)[:, None] * ((hi - lo) * last / tf.maximum(gaps, 1))
    is_within = (tf.minimum(lo, hi) >= 0) & (tf.maximum(lo, hi) <= 1)
    is_inside = is_within | ((positions >= 0) & (positions <= last))
    if given["method"] == "nearest":
        below = tf.floor(positions)
        positions = below + tf.cast(positions - below >= 0.5, tf.float32)
    return _Samples(positions, tf.cast(is_inside, tf.float32))


def _place_bins(lo: tf.Tensor, hi: tf.Tensor, extent: Any, size: Any, given: Arguments) -> _Samples:
    lo, hi = (tf.stop_gradient(edge) - 0.5 * given["aligned"] for edge in (lo, hi))
    step = (hi - lo if given["aligned"] else tf.maximum(hi - lo, 1)) / tf.cast(size, tf.float32)
    (ratio,) = entries("sampling_ratio", given["sampling_ratio"])
    ratio, limit = tf.cast(ratio, tf.float32), tf.cast(extent, tf.float32)
    count = tf.where(ratio > 0, ratio, tf.maximum(-tf.floor(-step), 0))
    starts, spacing = lo + _floats(size)[:, None] * step, step / tf.maximum(count, 1)
    # Adaptive samples lie over half a pixel apart, so only this many fall on the image.
    most = tf.where(ratio > 0, ratio, tf.minimum(tf.reduce_max(count), 2 * limit + 6))
    skipped = tf.maximum(tf.floor((-2 - starts) / tf.maximum(spacing, 0.5)), 0)
    numbers = skipped * tf.cast(ratio <= 0, tf.float32) + _floats(
        tf.cast(tf.maximum(most, 1), tf.int32)
    )
    positions = starts + (numbers + 0.5) * spacing
    is_inside = (numbers < count) & (positions >= -1) & (positions <= limit)
    return _Samples(positions, tf.cast(is_inside, tf.float32) / tf.maximum(count, 1))


def _average(x: tf.Tensor, images: tf.Tensor, rows: _Samples, cols: _Samples) -> tf.Tensor:
    batch, height, width, channels = tensors.extents(x)
    pixels = tf.reshape(x, [batch * height * width, channels])

    def taps(samples: _Samples, extent: Any) -> list[tuple[tf.Tensor, tf.Tensor]]:
        inside = tf.minimum(tf.maximum(samples.positions, 0), tf.cast(extent - 1, tf.float32))
        low = tf.floor(inside)
        sides = (low, 1 - (inside - low)), (-tf.floor(-inside), inside - low)
        return [(tf.cast(at, tf.int32), tf.cast(w * samples.weights, x.dtype)) for at, w in sides]

    boxes, outputs, samples = tensors.extents(cols.positions)
    down = tensors.extents(rows.positions)[1:]
    total: Any = 0
    for y, row_weights in taps(rows, height):
        starts = tf.reshape(
            (images[:, None, None] * height + y) * width, [boxes, down[0] * down[1], 1]
        )
        line: Any = 0
        for columns, weights in taps(cols, width):
            # No more than 5 axes, which is all that TFLite can broadcast.
            values = tf.gather(pixels, starts + tf.reshape(columns, [boxes, 1, outputs * samples]))
            line += values * tf.reshape(weights, [boxes, 1, outputs * samples, 1])
        line = tf.reduce_sum(
            tf.reshape(line, [boxes, down[0] * down[1], outputs, samples, channels]), 3
        )
        line = tf.reshape(line, [boxes, *down, outputs, channels])
        total += tf.reduce_sum(line * row_weights[..., None, None], 2)
    return total
