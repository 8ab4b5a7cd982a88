"""Pooling in stock ops: TensorFlow's built-in pools where they suffice, and gathers otherwise."""

import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import ARGMAX, OPS, Op
from tf_dynpool._stock.carriers import carrier
from tf_dynpool._stock.floats import LONGEST_PLAIN_SUM
from tf_dynpool._stock.integers import (
    LONGEST_AXIS,
    are_known,
    count_to,
    entries,
    extents,
    is_one,
    maximum,
    upper_bound,
    wide,
)
from tf_dynpool._stock.taps import Axis, Taps
from tf_dynpool._stock.windows import Windows, bins, read_windows, spatial_axes

Arguments = Mapping[str, Any]

# The runtimes' own pools keep tables that grow with the window, and index them in int32.
_LARGEST_STOCK_WINDOW = 2**16
# Added to the index of an element that must not win its window. The value exceeds every real index,
# and can be added a few times without overflowing int64.
_LOSER = 2**56


def windowed(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    axes = read_windows(geometry, attrs)
    is_min = op is OPS["MinPoolDynamic"]
    is_max = is_min or op is ARGMAX or not op.is_linear
    y = _mirror(_ordered(x), x.dtype) if is_min else _ordered(x)
    if op is not ARGMAX and _suits_a_stock_pool(y, axes, attrs):
        y = _stock_pool(is_max, y, axes, attrs)
    else:
        shape = extents(x)
        placed = [a.taps(shape[a.axis.number], attrs) for a in axes if not a.is_identity()]
        if op is ARGMAX:
            return _argmax(y, x.dtype, [taps for taps, _ in placed], attrs)
        y = _maxima(y, x.dtype, [taps for taps, _ in placed]) if is_max else _means(y, placed)
    return _restored(_mirror(y, x.dtype) if is_min else y, x.dtype)


def adaptive(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    """Adaptive pooling. `valid_size` is None, or has a `[batch, 1]` tensor per spatial axis."""
    spatial, shape, valid_size = spatial_axes(attrs), extents(x), geometry["valid_size"]
    sizes = entries("output_size", geometry["output_size"]) * len(spatial)
    placed = [
        bins(
            Axis(number, len(shape), bool(valid_size)),
            valid_size[i] if valid_size else shape[number],
            sizes[i],
            upper_bound(shape[number]),
        )
        for i, number in enumerate(spatial)
    ]
    if op.is_linear:
        return _restored(_means(_ordered(x), [(taps, taps.count) for taps in placed]), x.dtype)
    return _restored(_maxima(_ordered(x), x.dtype, placed), x.dtype)


def _ordered(x: tf.Tensor) -> tf.Tensor:
    """Casts `x` to its carrier dtype (see carriers.py), and keeps the order of the values."""
    y = tf.cast(x, carrier(x.dtype))
    return y + tf.int64.min if x.dtype == tf.uint64 else y


def _restored(y: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(y + tf.int64.min if dtype == tf.uint64 else y, dtype)


def _range_of(dtype: tf.DType) -> tuple[Any, Any]:
    """Returns the lowest and the highest value that `_ordered` can return for `dtype`."""
    if dtype.is_floating:
        return -math.inf, math.inf
    return (tf.int64.min, tf.int64.max) if dtype == tf.uint64 else (dtype.min, dtype.max)


def _mirror(y: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Reverses the order of the values, within their range."""
    return -y if dtype.is_floating else sum(_range_of(dtype)) - y


def _suits_a_stock_pool(y: tf.Tensor, axes: list[Windows], attrs: Arguments) -> bool:
    """Whether a stock pool can compute this call in every runtime.

    The stock 3-D pools differ from ours. Few runtimes have them, or have any float64 pool.
    """
    is_same = attrs["padding"] == "SAME"

    def suits(windows: Windows) -> bool:
        return (
            windows.axis.number in spatial_axes(attrs)
            and are_known(windows.ksize, windows.stride)
            and is_one(windows.dilation)
            and max(windows.ksize, windows.stride) <= _LARGEST_STOCK_WINDOW
            # ONNX Runtime would compute a negative padding.
            and not (is_same and windows.stride > windows.ksize)
        )

    return (
        y.dtype == tf.float32
        and len(axes) <= 2
        and all(map(suits, axes))
        and math.prod(n or 1 for n in y.shape) <= LONGEST_AXIS
        and attrs["padding"] != "EXPLICIT"
        and not attrs.get("count_include_pad" if is_same else "ceil_mode")
    )


def _stock_pool(is_max: bool, y: tf.Tensor, axes: list[Windows], attrs: Arguments) -> tf.Tensor:
    rank, is_channels_first = y.shape.rank, attrs["data_format"] == "NCHW"
    y = tf.transpose(y, [0, *range(2, rank), 1]) if is_channels_first else y
    # A large window is pooled one axis at a time, which is faster and has less rounding error.
    is_large = math.prod(windows.ksize for windows in axes) > LONGEST_PLAIN_SUM
    for together in [[windows] for windows in reversed(axes)] if is_large else [axes]:
        numbers = [windows.axis.number for windows in together]
        pairs = [(w.ksize, w.stride) if w.axis.number in numbers else (1, 1) for w in axes]
        pool = tf.nn.max_pool if is_max else tf.nn.avg_pool
        y = pool(y, *map(list, zip(*pairs, strict=True)), attrs["padding"])
    return tf.transpose(y, [0, rank - 1, *range(1, rank - 1)]) if is_channels_first else y


def _means(y: tf.Tensor, placed: list[tuple[Taps, tf.Tensor]]) -> tf.Tensor:
    for taps, divisor in placed:
        y = taps.total(y) / taps.axis.spread(tf.cast(maximum(divisor, 1), y.dtype))
    return y


def _without_nan(y: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    # TFLite has no IsNan.
    return tf.where(y > -math.inf, y, tf.constant(-math.inf, y.dtype)) if dtype.is_floating else y


def _maxima(y: tf.Tensor, dtype: tf.DType, placed: list[Taps]) -> tf.Tensor:
    y = _without_nan(y, dtype)
    for taps in placed:
        y = tf.reduce_max(taps.gather(y, _range_of(dtype)[0]), taps.axis.number + 1)
    for taps in placed:
        if dtype.is_floating and not is_one(taps.step):
            # A dilated window may hold only padding, and its maximum is then -inf. TFLite's
            # converter turns that constant into the lowest finite float, so double it to get -inf
            # back.
            y *= taps.axis.spread(tf.cast(taps.count < 1, y.dtype) + 1)
    return y


def _argmax(y: tf.Tensor, dtype: tf.DType, placed: list[Taps], attrs: Arguments) -> tf.Tensor:
    """Returns the lowest flat index among each window's maxima, reducing one axis at a time."""
    shape = extents(y)
    steps = [math.prod(shape[number + 1 :]) for number in range(len(shape))]
    y, indices = _without_nan(y, dtype), None
    for taps in placed:
        axis, (positions, is_tap) = taps.axis, taps.positions()
        rivals = axis.take_or(y, positions, is_tap, _range_of(dtype)[0])
        y = tf.reduce_max(rivals, axis.number + 1)
        offsets = tf.where(is_tap, positions * steps[axis.number], wide(_LOSER))
        is_less = tf.not_equal(rivals, tf.expand_dims(y, axis.number + 1))
        candidates = wide(is_less) * _LOSER + axis.spread(offsets)
        if indices is not None:
            candidates += axis.take(indices, positions * wide(is_tap))
        indices = tf.reduce_min(candidates, axis.number + 1)
    indices = tf.zeros_like(y, tf.int64) if indices is None else indices
    pooled = {taps.axis.number for taps in placed}
    for number in range(0 if attrs["include_batch_in_index"] else 1, len(shape)):
        if number not in pooled:
            indices += Axis(number, len(shape)).spread(count_to(shape[number]) * steps[number])
    return tf.cast(tf.where(indices < _LOSER, indices, wide(-1)), attrs["output_dtype"])
