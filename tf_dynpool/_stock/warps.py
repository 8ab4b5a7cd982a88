"""Warps in stock ops, which gather each tap (a pixel that a sample reads). See warp_sampler.h."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_dynpool._stock.carriers import carried
from tf_dynpool._stock.floats import as_known_as, clip, divide, replace_nan, round_half_up
from tf_dynpool._stock.integers import as_float, count_to, entries, extents, wide

Arguments = Mapping[str, Any]

_FARTHEST_ENTRY = 2.0**96
# For each of the four bicubic taps, its weight as a polynomial in the position's fraction, with the
# highest power first.
_CUBIC = ((-0.75, 1.5, -0.75, 0), (1.25, -2.25, 0, 1), (-1.25, 1.5, 0.75, 0), (0.75, -0.75, 0, 0))


class _Positions(NamedTuple):
    """The sample positions in pixels, as `[batch, samples]`. The two masks are floats."""

    # Along x, y and z.
    coordinates: list[tf.Tensor]
    is_finite: tf.Tensor
    is_placed: tf.Tensor
    # The output's spatial size, from the outermost axis to the innermost.
    size: list[Any]


def warp(data: Sequence[tf.Tensor], geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    x, given, *fill = data
    dtype, real, rank = attrs["dtype"], given.dtype, x.shape.rank - 2
    is_first = attrs["data_format"] == "NCHW"
    copies = attrs["method"] == "nearest" and dtype == x.dtype
    x = carried(x, dtype) if copies else tf.cast(x, real)
    x = tf.transpose(x, [0, *range(2, rank + 2), 1]) if is_first else x
    batch, *inputs, channels = extents(x)
    sides = [as_float(n, real) for n in reversed(inputs)]
    size = entries("size", geometry.get("size", ()))
    given = as_known_as(given, *extents(x), *size)
    at = _by_matrices(given, *size) if fill else _in_grid(given, sides, attrs["align_corners"])

    # `pixels` has a row for each pixel of all images, then one for the fill value, and last the row
    # that a sample reads if its position is not finite.
    fillers = _known(fill[0]) if fill else 0.0, np.nan
    outside = [_as(n, dtype if copies else real) for n in fillers]
    outside = [tf.expand_dims(n, 0) if n.shape.rank else tf.fill([1, channels], n) for n in outside]
    count = batch * functools.reduce(operator.mul, inputs)
    pixels = tf.concat([tf.reshape(x, [count, channels]), *outside], 0)
    elsewhere = wide(count) + 1 - wide(at.is_finite)
    taps = [_taps(c, side, attrs, not fill) for c, side in zip(at.coordinates, sides, strict=True)]

    def blend(axis: int, pixel: tf.Tensor, is_inside: tf.Tensor) -> tf.Tensor:
        if axis < 0:
            return tf.gather(pixels, pixel * is_inside + elsewhere * (1 - is_inside))
        terms = []
        for index, is_within, weight in taps[axis]:
            term = blend(axis - 1, pixel * inputs[-1 - axis] + index, is_inside * is_within)
            terms.append(term if weight is None else tf.expand_dims(weight, 2) * term)
        return functools.reduce(operator.add, terms)

    y = blend(rank - 1, tf.expand_dims(count_to(batch), 1), wide(at.is_placed))
    y = tf.reshape(y if copies else carried(y, dtype), [batch, *at.size, channels])
    return tf.cast(tf.transpose(y, [0, rank + 1, *range(1, rank + 1)]) if is_first else y, dtype)


def _known(fill: tf.Tensor) -> Any:
    values = tf.get_static_value(fill)
    return fill if values is None else values


def _as(value: Any, dtype: tf.DType) -> tf.Tensor:
    """Converts `value` to the carrier of `dtype` (see carriers.py).

    Constants are converted in Python, since TFLite has no float64.
    """
    if isinstance(value, np.ndarray):
        known = [carried(float(entry), dtype) for entry in value]
        return tf.stack(known) if known else carried(0.0, dtype)
    return carried(value, dtype)


def _tamed(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `x` clipped so that nothing overflows later, and a mask of its finite rows.

    A row runs along the last axis. A row with any entry that is not finite becomes all zeros.
    """
    largest = x.dtype.max
    is_finite = tf.cast(tf.equal(clip(x, -largest, largest), x), x.dtype)
    tame = clip(replace_nan(x, 0), -_FARTHEST_ENTRY, _FARTHEST_ENTRY)
    is_finite = tf.reduce_min(is_finite, -1, keepdims=True)
    return tf.where(is_finite > 0, tame, 0), tf.squeeze(is_finite, -1)


def _in_grid(grid: tf.Tensor, sides: Sequence[tf.Tensor], align_corners: bool) -> _Positions:
    if grid.shape.rank is None:
        raise ValueError("Inside stock_ops(), `grid` needs a known rank. Use its set_shape.")
    batch, *size, _ = extents(grid)
    flat = tf.reshape(grid, [batch, functools.reduce(operator.mul, size), len(sides)])
    flat, is_finite = _tamed(flat)
    coordinates = [
        (flat[:, :, axis] + 1) * ((side - align_corners) / 2) - (0.0 if align_corners else 0.5)
        for axis, side in enumerate(sides)
    ]
    return _Positions(coordinates, is_finite, is_finite, size)


def _by_matrices(matrices: tf.Tensor, height: Any, width: Any) -> _Positions:
    matrices, is_finite = _tamed(tf.reshape(matrices, [-1, 1, 9]))
    y, x = (as_float(count_to(n), matrices.dtype) for n in (height, width))
    x = tf.tile(tf.expand_dims(x, 0), [1, height])
    y = tf.reshape(tf.tile(tf.expand_dims(y, 1), [1, width]), [1, -1])
    *scaled, depth = (
        matrices[:, :, i] * x + matrices[:, :, i + 1] * y + matrices[:, :, i + 2] for i in (0, 3, 6)
    )
    is_placed = tf.cast(tf.not_equal(depth, 0), depth.dtype)
    depth += 1 - is_placed
    coordinates = [clip(part * is_placed / depth, -(2.0**122), 2.0**122) for part in scaled]
    return _Positions(coordinates, is_finite, is_placed, [height, width])


def _taps(x: tf.Tensor, side: tf.Tensor, attrs: Arguments, is_grid: bool) -> list[tuple[Any, ...]]:
    """Returns the taps along one axis, each as its pixel, 1 if that is inside, and its weight."""
    method, has_edge = attrs["method"], attrs["fill_mode"] == "constant"
    farthest = 1.5 / float(np.finfo(x.dtype.as_numpy_dtype).eps)
    x = clip(x, -farthest, farthest) if has_edge or method == "bicubic" else _folded(x, side, attrs)
    below = tf.floor(x)
    pairs: list[tuple[Any, Any]] = [(below, (below + 1) - x), (below + 1, x - below)]
    if method == "nearest":
        pairs = [(tf.round(x) if is_grid else tf.sign(x) * round_half_up(tf.abs(x)), None)]
    if method == "bicubic":
        indices = [below + k if has_edge else _folded(below + k, side, attrs) for k in range(-1, 3)]
        weights = [functools.reduce(lambda a, b: a * (x - below) + b, row) for row in _CUBIC]
        pairs = list(zip(indices, weights, strict=True))
    return [(wide(clip(i, 0, side - 1)), wide((i > -1) & (i < side)), w) for i, w in pairs]


def _folded(x: tf.Tensor, side: tf.Tensor, attrs: Arguments) -> tf.Tensor:
    def flag(condition: tf.Tensor) -> tf.Tensor:
        return tf.cast(condition, x.dtype)

    last, distance, is_aligned = side - 1, tf.abs(x), attrs.get("align_corners", False)
    if attrs["fill_mode"] == "reflect":
        span = tf.maximum(last, 1) if is_aligned else side
        rest = distance - 2 * span * tf.floor(divide(distance, 2 * span))
        runs_back = 1 - flag(rest < span)
        is_mirrored = tf.abs(runs_back - flag(x < 0))
        x = runs_back * 2 * span + (1 - 2 * runs_back) * rest - (0 if is_aligned else is_mirrored)
    elif attrs["fill_mode"] == "wrap" and attrs["method"] == "bicubic":
        x -= side * tf.floor(divide(x, side))
    elif attrs["fill_mode"] == "wrap":
        turns = tf.floor(divide(distance, tf.maximum(last, 1)))
        x += side * (flag(x < 0) * (turns + 1) - flag(x > last) * turns)
    # A position on the edge gets no gradient.
    is_within = flag((x > 0) & (x < last))
    return is_within * x + (1 - is_within) * tf.stop_gradient(clip(x, 0, last))
