"""The sample positions and weights of a resize along one axis, as in sampling.h and filters.h."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._stock.floats import LONGEST_PLAIN_SUM, ceil, divide, round_half_up
from tf_dynpool._stock.integers import (
    LONGEST_AXIS,
    as_float,
    clamp,
    less,
    maximum,
    minimum,
    upper_bound,
    wide,
)
from tf_dynpool._stock.taps import Axis, Taps, per_tap

Filter = Callable[[tf.Tensor], tf.Tensor]


def _cubic(b: float, c: float) -> Filter:
    """Returns the Mitchell-Netravali cubic filter with parameters `b` and `c`."""

    def weight(x: tf.Tensor) -> tf.Tensor:
        inner = ((2 - 1.5 * b - c) * x + (2 * b + c - 3)) * x * x + (1 - b / 3)
        outer = tf.square(tf.maximum(2 - x, 0)) * (b / 3 + c - (b / 6 + c) * x)
        return tf.where(x < 1, inner, outer)

    return weight


def _lanczos(radius: int) -> Filter:
    def weight(x: tf.Tensor) -> tf.Tensor:
        angle = math.pi * tf.maximum(x, 1e-3)
        sincs = radius * tf.sin(angle) * tf.sin(angle / radius) / (angle * angle)
        return tf.where(x > 1e-3, sincs * tf.cast(x < radius, x.dtype), tf.ones_like(x))

    return weight


# Each method's weight function and radius.
_FILTERS: dict[str, tuple[Filter, float]] = {
    "bilinear": (lambda x: tf.maximum(1 - x, 0), 1),
    "bicubic": (_cubic(0, 0.5), 2),
    "mitchellcubic": (_cubic(1 / 3, 1 / 3), 2),
    "lanczos3": (_lanczos(3), 3),
    "lanczos5": (_lanczos(5), 5),
    "gaussian": (lambda x: tf.exp(-2 * x * x) * tf.cast(x < 1.5, x.dtype), 1.5),
}


class SampledAxis:
    """Resizes one axis.

    Each step rounds exactly as our op does, because float32 positions are coarse far from the
    origin, where a different rounding would move a sample visibly.
    """

    def __init__(
        self, axis: Axis, inputs: Any, size: Any, box: Any, attrs: Mapping[str, Any], real: tf.DType
    ) -> None:
        """`box` is a pair of edges, or None for the whole axis."""
        self.method, self.antialias = attrs.get("method", "bilinear"), attrs.get("antialias")
        self.corners, self.is_pytorch = attrs.get("align_corners"), attrs.get("pytorch_sampling")
        self.axis, self.real = axis, real
        self.last, self.count = inputs - 1, as_float(size, real)
        self.origin, end = (as_float(edge, real) for edge in box or (0, inputs))
        self.length = end - self.origin
        self.ratio = divide(self.length, self.count)
        if self.corners:
            has_two = (self.count > 1) & (self.length > float(self.method == "area"))
            spread = divide(as_float(self.last, real), as_float(maximum(size - 1, 1), real))
            self.ratio = tf.where(has_two, spread, self.ratio)
        is_centred = attrs.get("half_pixel_centers", not self.corners)
        self.shift = 0.5 * (is_centred and not (self.is_pytorch and self.method == "nearest"))

    def resize(self, x: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """Computes the outputs whose indices along the axis are `outputs`."""
        if self.method == "area":
            return self._average(x, outputs)
        scaled = self._position(outputs, self.shift, self.ratio)
        if self.method == "nearest":
            nearest = round_half_up(scaled) if self.corners else tf.floor(scaled)
            return self.axis.take(x, self._inside(nearest))
        if self.method == "bilinear" and not self.antialias:
            return self._lerp(x, scaled - self.shift)
        if self.corners or (self.is_pytorch and not self.antialias):
            return self._sharp_cubic(x, scaled - self.shift)
        return self._filter(x, outputs)

    def _position(self, outputs: tf.Tensor, shift: float, ratio: tf.Tensor) -> tf.Tensor:
        return self.origin + (as_float(outputs, self.real) + shift) * ratio

    def _inside(self, positions: tf.Tensor) -> tf.Tensor:
        return clamp(wide(positions), self.last)

    def _lerp(self, x: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
        below = tf.floor(centres)
        weights, lows = centres - below, wide(below)
        a, b = (self.axis.take(x, self._inside(i)) for i in (lows, lows + wide(weights > 0)))
        return a + (b - a) * self.axis.spread(weights)

    def _sharp_cubic(self, x: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
        """Bicubic with a = -0.75. A read beyond the border takes the border's pixel."""
        below, offsets = tf.floor(centres), (-1, 0, 1, 2)
        positions = clamp(per_tap(wide(below)) + offsets, self._last_per_tap())
        weights = _cubic(0, 0.75)(tf.abs(per_tap(centres - below) - offsets))
        terms = self.axis.take(x, positions) * self.axis.spread(weights)
        return tf.reduce_sum(terms, self.axis.number + 1)

    def _last_per_tap(self) -> tf.Tensor:
        return per_tap(wide(self.last))

    def _average(self, x: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        begin, end = (self._position(outputs + i, 0, self.ratio) for i in (0, 1))

        def overlap(inputs: tf.Tensor) -> tf.Tensor:
            cell, stop = as_float(inputs, self.real), per_tap(end)
            stop = tf.where(less(inputs, self._last_per_tap()), tf.minimum(stop, cell + 1), stop)
            return tf.maximum(stop - tf.maximum(per_tap(begin), cell), 1e-30)

        return self._taps(x, tf.floor(begin), ceil(end) - 1, LONGEST_AXIS).total(x, overlap)

    def _filter(self, x: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        weight, radius = _FILTERS[self.method]
        ratio = 1 / divide(self.count, self.length)
        stretch = tf.maximum(ratio, 1) if self.antialias else tf.ones([], self.real)
        centres, reach = self._position(outputs, 0.5, ratio), radius * stretch
        first, last = centres - reach - 0.5, centres + reach - 0.5
        if self.method == "gaussian":
            first, last = ceil(first), tf.floor(last)
        else:
            first, last = tf.floor(first) + 1, ceil(last) - 1
        whole = tf.floor(centres)

        def weight_of(inputs: tf.Tensor) -> tf.Tensor:
            pixels = inputs - per_tap(minimum(whole, self.last + 1))
            distance = as_float(pixels, self.real) + 0.5 - per_tap(centres - whole)
            return weight(tf.abs(distance * per_tap(1 / stretch)))

        most = LONGEST_AXIS if self.antialias else LONGEST_PLAIN_SUM
        return self._taps(x, first, last, most).total(x, weight_of)

    def _taps(self, x: tf.Tensor, first: tf.Tensor, last: tf.Tensor, most: int) -> Taps:
        start = self._inside(first)
        count = maximum(self._inside(last) - start, 0) + 1
        return Taps(self.axis, start, count, upper_bound(x.shape[self.axis.number], most))
