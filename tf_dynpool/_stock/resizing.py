"""Resizing in stock ops."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import tensors
from tf_dynpool._ops.table import Op
from tf_dynpool._stock.samples import SampledAxis
from tf_dynpool._stock.taps import convert, entries

Arguments = Mapping[str, Any]


def resize(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    """A `box` is one for all images."""
    if x.shape.rank is None:
        raise ValueError("Inside stock_ops(), `images` needs a known rank. Use tf.ensure_shape.")
    rank = attrs.get("spatial_rank", 2)
    is_channels_first = attrs.get("data_format") == "NCHW"
    batch, image = tensors.extents(x)[: -rank - 1], tensors.extents(x)[-rank - 1 :]
    y = x if len(batch) == 1 else tf.reshape(x, [tf.reduce_prod(batch or 1), *image])
    y = tf.transpose(y, [0, *range(2, rank + 2), 1]) if is_channels_first else y
    size = _size(tensors.extents(y)[1:-1], geometry, attrs)
    if "fill_value" in geometry:
        y = _resize_with_pad(y, size, geometry["fill_value"], attrs)
    else:
        y = _resize(y, size, geometry.get("box"), attrs)
    y = tf.transpose(y, [0, rank + 1, *range(1, rank + 1)]) if is_channels_first else y
    return y if len(batch) == 1 else tf.reshape(y, [*batch, *tensors.extents(y)[1:]])


def _size(extents: list[Any], geometry: Arguments, attrs: Arguments) -> list[Any]:
    """As in size_geometry.h."""
    if parts := geometry.get("scale"):
        size = _scaled(extents, parts)
    elif attrs.get("preserve_aspect_ratio"):
        original = tf.cast(tf.stack(extents), tf.float32)
        box = tf.cast(tf.stack(entries("size", geometry["size"])), tf.float32)
        size = tf.round(tf.reduce_min(box / original) * original)
    else:
        return entries("size", geometry["size"])
    return entries("size", tf.maximum(tf.cast(size, tf.int32), 1))


def _scaled(extents: list[Any], parts: list[Any]) -> tf.Tensor:
    """TFLite has no float64, so a factor is split in two, whose products float32 holds."""
    halves = []
    for part in parts:
        if isinstance(part, float):
            high = part * 1024 // 1 / 1024
            halves.append(tf.constant([[high], [part - high]], tf.float32))
            continue
        factors = tf.reshape(part if part.dtype == tf.float64 else tf.cast(part, tf.float32), [-1])
        high = tf.floor(factors * 1024) / 1024
        halves.append(tf.cast(tf.stack([high, factors - high]), tf.float32))
    high, low = tf.unstack(tf.cast(tf.stack(extents), tf.float32) * tf.concat(halves, 1), 2)
    nearest = tf.round(high + low)
    return nearest - tf.cast((nearest - high) - low > nearest * 2.0**-23, tf.float32)


def _resize(x: tf.Tensor, size: list[Any], box: Any, attrs: Arguments) -> tf.Tensor:
    method, dtype = attrs.get("method", "bilinear"), attrs.get("dtype", tf.float32)
    is_long = attrs.get("float64_positions") if method == "nearest" else dtype == tf.float64
    real = tf.float64 if is_long else tf.float32
    x = x if method == "nearest" else tf.cast(x, real)
    is_plain = method == "nearest" or (method == "bilinear" and not attrs.get("antialias"))
    if is_plain and box is None and len(size) == 2 and x.dtype == real == tf.float32:
        v1, corners = tf.compat.v1.image, attrs.get("align_corners", False)
        stock = v1.resize_nearest_neighbor if method == "nearest" else v1.resize_bilinear
        is_centred = attrs.get("half_pixel_centers", not (corners or attrs.get("pytorch_sampling")))
        return convert(stock(x, size, corners, None, is_centred), dtype)
    for axis in range(len(size), 0, -1):
        side = None if box is None else (box[axis - 1], box[axis + 1])
        x = SampledAxis(tensors.extents(x)[axis], size[axis - 1], side, attrs, real).resize(x, axis)
    return convert(x, dtype)


def _resize_with_pad(x: tf.Tensor, target: list[Any], fill: Any, attrs: Arguments) -> tf.Tensor:
    """As Fitted() in sampling.h."""
    extents, size, margins = tensors.extents(x)[1:3], [], []
    for own, other in ((0, 1), (1, 0)):
        room = target[own] * extents[other]
        covered = tf.minimum(extents[own] * target[other], room)
        size.append(tf.maximum(covered // extents[other], 1))
        before = (room - covered) // (2 * extents[other])
        margins.append([before, target[own] - size[-1] - before])
    y = _resize(x, entries("size", tf.stack(size)), None, attrs)
    return tf.pad(y, [[0, 0], *margins, [0, 0]], constant_values=convert(fill, y.dtype))
