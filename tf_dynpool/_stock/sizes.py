"""The size of a resize's result, as in size_geometry.h and sampling.h."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._stock.floats import divide
from tf_dynpool._stock.integers import (
    LONGEST_AXIS,
    as_float,
    divide_product,
    entries,
    less,
    maximum,
    minimum,
    wide,
)

Arguments = Mapping[str, Any]

# TFLite has no float64, so the fraction of a `scale` is written as two digits in this base.
_BASE = 2**30


def resized(
    inputs: list[Any], known: Sequence[int | None], geometry: Arguments, attrs: Arguments
) -> list[Any]:
    """Returns the output size. `known` has the entries that the op's shape function inferred."""
    if None not in known:
        return list(known)
    if parts := geometry.get("scale"):
        factors = [factor for part in parts for factor in _factors(part)] * len(inputs)
        return [n or _scaled(inputs[i], factors[i]) for i, n in enumerate(known)]
    size = entries("size", geometry["size"])
    if not attrs.get("preserve_aspect_ratio"):
        return size
    original = list(map(as_float, inputs))
    factor = tf.minimum(*map(divide, map(as_float, size), original))
    return [minimum(maximum(wide(tf.round(factor * n)), 1), LONGEST_AXIS) for n in original]


def _factors(part: Any) -> list[Any]:
    if isinstance(part, float) or part.shape.rank == 0:
        return [part]
    # Concatenating also repeats a single factor, in case the count is unknown while tracing.
    flat = tf.reshape(part, [-1])
    return [tf.concat([flat] * 3, 0)[i] for i in range(3)]


def _digits(factor: Any) -> list[Any]:
    """Returns the whole part of a factor, and the two digits of its fraction in base `_BASE`."""
    if isinstance(factor, float):
        return [int(factor), int(factor % 1 * _BASE), int(factor * _BASE % 1 * _BASE)]
    if factor.dtype.is_integer:
        return [wide(factor), 0, 0]
    rest, digits = factor if factor.dtype == tf.float64 else as_float(factor), []
    for _ in range(3):
        digit = tf.floor(rest)
        digits.append(wide(digit))
        rest = (rest - digit) * _BASE
    return digits


def _scaled(extent: Any, factor: Any) -> Any:
    """Returns `extent * factor` rounded down, or to the nearest integer within a relative 2^-23."""
    whole, high, low = _digits(factor)
    extent = wide(extent)
    carry, low = divide_product(extent, low, _BASE, LONGEST_AXIS)
    product = extent * (whole * _BASE + high) + carry
    below, high = divide_product(product, 1, _BASE, LONGEST_AXIS)
    is_close = less((_BASE - high) * 2**23, product + 1)
    # Our op's product is a float64, so a value within half an ulp of a tie counts as a tie.
    powers = tf.constant([2**exponent for exponent in range(31)], tf.int64)
    tie = tf.reduce_max(powers * wide(less(powers, below + 1))) * (_BASE**2 // 2**53)
    past_half = high * _BASE + low - _BASE**2 // 2
    is_odd = below % 2
    rounds_up = less(tie, past_half + is_odd * (2 * tie + 1))
    return maximum(below + wide(is_close & rounds_up), 1)


def fitted(inputs: list[Any], target: list[Any]) -> tuple[list[Any], list[Any]]:
    """Returns the image's size in the target of `resize_with_pad`, and the top and left margins."""
    size, margins = [], []
    for own, other in ((0, 1), (1, 0)):
        room = target[own] * inputs[other]
        covered = minimum(inputs[own] * target[other], room)
        size.append(maximum(divide_product(covered, 1, inputs[other], LONGEST_AXIS)[0], 1))
        margin, _ = divide_product(room - covered, 1, 2 * inputs[other], LONGEST_AXIS)
        margins.append(minimum(margin, target[own] - size[-1]))
    return size, margins
