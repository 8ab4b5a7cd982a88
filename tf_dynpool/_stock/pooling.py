"""Pooling in stock ops: their own pools where those suffice, and else gathers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import tensors
from tf_dynpool._ops.table import ARGMAX, FAMILIES, OPS, Op
from tf_dynpool._stock.taps import Taps, along, ceil_div, entries

Arguments = Mapping[str, Any]


@dataclass
class _Axis:
    """The windows along one axis, as in pool_axis.h. Each number may be a tensor."""

    number: int
    ksize: Any
    stride: Any
    dilation: Any
    before: Any
    after: Any

    def is_identity(self) -> bool:
        return all(isinstance(n, int) and n == 1 for n in (self.ksize, self.stride))

    def place(self, extent: Any, attrs: Arguments) -> Any:
        """Settles the padding, and gives the number of windows."""
        span = (self.ksize - 1) * self.dilation + 1
        if attrs["padding"] == "SAME":
            count = ceil_div(extent, self.stride)
            padding = tf.maximum((count - 1) * self.stride + span - extent, 0)
            self.before, self.after = padding // 2, padding - padding // 2
            return count
        slack = extent + self.before + self.after - span
        if not attrs["ceil_mode"]:
            return slack // self.stride + 1
        rounded_up = ceil_div(tf.maximum(slack, 0), self.stride) + 1
        return tf.minimum(rounded_up, ceil_div(extent + self.before, self.stride))

    def taps(self, extent: Any, attrs: Arguments) -> tuple[Taps, tf.Tensor]:
        """Also gives what an average divides by."""
        start = tf.range(self.place(extent, attrs)) * self.stride - self.before
        skipped = ceil_div(tf.maximum(-start, 0), self.dilation)
        first = start + skipped * self.dilation
        inside = ceil_div(tf.maximum(extent - first, 0), self.dilation)
        count = divisor = tf.minimum(self.ksize - skipped, inside)
        if attrs.get("count_include_pad"):
            divisor = tf.minimum(self.ksize, ceil_div(extent + self.after - start, self.dilation))
        return Taps(self.number, first, count, self.dilation), divisor


def _spatial_axes(attrs: Arguments) -> range:
    first = 2 if attrs["data_format"] == "NCHW" else 1
    return range(first, first + attrs.get("spatial_rank", 2))


def _axes(geometry: Arguments, attrs: Arguments) -> list[_Axis]:
    spatial = _spatial_axes(attrs)
    rank = len(spatial) + 2

    def per_axis(name: str) -> list[Any]:
        values = entries(name, geometry[name])
        if len(values) == rank:
            return values
        values *= len(spatial) // len(values)
        return [values[axis - spatial[0]] if axis in spatial else 1 for axis in range(rank)]

    pads = entries("padding", geometry["explicit_paddings"]) or [0] * (2 * rank)
    columns = (*map(per_axis, ("ksize", "strides", "dilations")), pads[::2], pads[1::2])
    axes = [_Axis(number, *values) for number, values in enumerate(zip(*columns, strict=True))]
    may_pool_channels = not attrs.get("fixed_channels", True)
    return [
        a for a in axes[1:] if a.number in spatial or (may_pool_channels and not a.is_identity())
    ]


def output_shape(geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    extents = entries("input_shape", geometry["input_shape"])
    for axis in _axes(geometry, attrs):
        extents[axis.number] = axis.place(extents[axis.number], attrs)
    return tf.cast(tf.stack(extents), tensors.to_tensor(geometry["input_shape"]).dtype)


def windowed(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    if op is OPS["MinPoolDynamic"]:
        return _mirror(windowed(OPS["MaxPoolDynamic"], _mirror(x), geometry, attrs))
    x = _with_rank(x, attrs)
    axes = _axes(geometry, attrs)
    if op is not ARGMAX and _suits_a_stock_pool(x, axes, attrs):
        return _stock_pool(not FAMILIES[op.name].is_linear, x, axes, attrs)
    extents = tensors.extents(x)
    windows = [axis.taps(extents[axis.number], attrs) for axis in axes if not axis.is_identity()]
    if op is ARGMAX:
        return _argmax(x, [taps for taps, _ in windows], attrs)
    return _reduce(not FAMILIES[op.name].is_linear, x, windows)


def adaptive(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    x = _with_rank(x, attrs)
    spatial, extents = _spatial_axes(attrs), tensors.extents(x)
    sizes = entries("output_size", geometry["output_size"])
    windows = []
    for axis, size in zip(spatial, sizes * len(spatial), strict=False):
        edges = tf.range(size + 1) * extents[axis]
        first = edges[:-1] // size
        count = ceil_div(edges[1:], size) - first
        windows.append((Taps(axis, first, count), count))
    return _reduce(not FAMILIES[op.name].is_linear, x, windows)


def _mirror(x: tf.Tensor) -> tf.Tensor:
    """Reverses the order of the values, within their type."""
    return -x if x.dtype.is_floating else (x.dtype.min + x.dtype.max) - x


def _with_rank(x: tf.Tensor, attrs: Arguments) -> tf.Tensor:
    rank = len(_spatial_axes(attrs)) + 2
    return x if x.shape.rank else tf.reshape(x, tf.unstack(tf.shape(x), rank))


def _suits_a_stock_pool(x: tf.Tensor, axes: list[_Axis], attrs: Arguments) -> bool:
    """Stock's 3-D pools differ from ours, and few runtimes have them."""
    numbers = [n for axis in axes for n in (axis.ksize, axis.stride, axis.dilation)]
    is_same = attrs["padding"] == "SAME"
    return (
        x.dtype.is_floating
        and len(axes) == x.shape.rank - 2 <= 2
        and all(isinstance(n, int) for n in numbers)
        and all(axis.dilation == 1 for axis in axes)
        and attrs["padding"] != "EXPLICIT"
        and not attrs.get("count_include_pad" if is_same else "ceil_mode")
    )


def _stock_pool(is_max: bool, x: tf.Tensor, axes: list[_Axis], attrs: Arguments) -> tf.Tensor:
    rank, is_channels_first = x.shape.rank, attrs["data_format"] == "NCHW"
    last = tf.transpose(x, [0, *range(2, rank), 1]) if is_channels_first else x
    window = [axis.ksize for axis in axes], [axis.stride for axis in axes], attrs["padding"]
    if is_max:
        pooled = tf.nn.max_pool(last, *window)
    else:
        pooled = tf.cast(tf.nn.avg_pool(_for_sums(last), *window), x.dtype)
    return tf.transpose(pooled, [0, rank - 1, *range(1, rank - 1)]) if is_channels_first else pooled


def _for_sums(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(x, tf.float32) if x.dtype.size == 2 else x


def _lowest(x: tf.Tensor) -> Any:
    return -math.inf if x.dtype.is_floating else x.dtype.min


def _without_nan(x: tf.Tensor) -> tf.Tensor:
    # TFLite has no IsNan.
    lowest = tf.constant(_lowest(x), x.dtype)
    return tf.where(x > lowest, x, lowest) if x.dtype.is_floating else x


def _reduce(is_max: bool, x: tf.Tensor, windows: list[tuple[Taps, tf.Tensor]]) -> tf.Tensor:
    y = _without_nan(x) if is_max else _for_sums(x)
    for taps, divisor in windows:
        if is_max:
            y = tf.reduce_max(taps.gather(y, _lowest(y)), taps.axis + 1)
        else:
            divisor = along(tf.cast(tf.maximum(divisor, 1), y.dtype), taps.axis, x.shape.rank)
            y = tf.reduce_sum(taps.gather(y, 0), taps.axis + 1) / divisor
    return tf.cast(y, x.dtype)


def _argmax(x: tf.Tensor, windows: list[Taps], attrs: Arguments) -> tf.Tensor:
    """Carries the lowest index among the maxima through each axis."""
    dtype = attrs["output_dtype"]
    indices = tf.reshape(tf.range(tf.size(x, dtype)), tf.shape(x))
    if not attrs["include_batch_in_index"]:
        indices -= indices[(slice(None), *[slice(1)] * (x.shape.rank - 1))]
    none = tf.constant(dtype.max, dtype)
    y = _without_nan(x)
    for taps in windows:
        rivals = taps.gather(y, _lowest(y))
        y = tf.reduce_max(rivals, taps.axis + 1)
        is_maximum = tf.equal(rivals, tf.expand_dims(y, taps.axis + 1))
        indices = tf.reduce_min(
            tf.where(is_maximum, taps.gather(indices, dtype.max), none), taps.axis + 1
        )
    return tf.where(tf.equal(indices, none), tf.constant(-1, dtype), indices)
