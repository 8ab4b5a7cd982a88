"""Where a resize samples one axis, and with which weights, as in sampling.h and filters.h."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._stock.taps import Taps, along

Filter = Callable[[tf.Tensor], tf.Tensor]


def _cubic(b: float, c: float) -> Filter:
    """Mitchell and Netravali's family."""

    def weight(x: tf.Tensor) -> tf.Tensor:
        inner = ((2 - 1.5 * b - c) * x + (2 * b + c - 3)) * x * x + (1 - b / 3)
        outer = tf.square(tf.maximum(2 - x, 0)) * (b / 3 + c - (b / 6 + c) * x)
        return tf.where(x < 1, inner, outer)

    return weight


def _lanczos(radius: int) -> Filter:
    def weight(x: tf.Tensor) -> tf.Tensor:
        angle = math.pi * tf.maximum(x, 1e-3)
        sincs = radius * tf.sin(angle) * tf.sin(angle / radius) / (angle * angle)
        return tf.where(x <= 1e-3, tf.ones_like(x), sincs * tf.cast(x <= radius, x.dtype))

    return weight


# Each with its radius.
_FILTERS: dict[str, tuple[Filter, float]] = {
    "bilinear": (lambda x: tf.maximum(1 - x, 0), 1),
    "bicubic": (_cubic(0, 0.5), 2),
    "mitchellcubic": (_cubic(1 / 3, 1 / 3), 2),
    "lanczos3": (_lanczos(3), 3),
    "lanczos5": (_lanczos(5), 5),
    "gaussian": (lambda x: tf.exp(-2 * x * x) * tf.cast(x < 1.5, x.dtype), 1.5),
}


class SampledAxis:
    """`box` is a pair of scalars, or None for the whole axis."""

    def __init__(
        self, inputs: Any, outputs: Any, box: Any, attrs: Mapping[str, Any], real: tf.DType
    ) -> None:
        self.method, self.antialias = attrs.get("method", "bilinear"), attrs.get("antialias")
        self.corners, self.is_pytorch = attrs.get("align_corners"), attrs.get("pytorch_sampling")
        self.last, self.count = inputs - 1, tf.cast(outputs, real)
        self.origin, end = (tf.cast(edge, real) for edge in box or (0, inputs))
        self.length = end - self.origin
        self.ratio = self.length / self.count
        if self.corners:
            has_two = (self.count > 1) & (self.length > (self.method == "area"))
            spread = (self.length - 1) / tf.maximum(self.count - 1, 1)
            self.ratio = tf.where(has_two, spread, self.ratio)
        is_centred = attrs.get("half_pixel_centers", not self.corners)
        self.shift = 0.5 * (is_centred and not (self.is_pytorch and self.method == "nearest"))
        self.outputs = tf.cast(tf.range(outputs), real)

    def resize(self, x: tf.Tensor, axis: int) -> tf.Tensor:
        scaled = self.origin + (self.outputs + self.shift) * self.ratio
        if self.method == "nearest":
            below = tf.floor(scaled)
            nearest = below + tf.cast(scaled - below >= 0.5, below.dtype) if self.corners else below
            return tf.gather(x, self._inside(nearest), axis=axis)
        if self.method == "area":
            return self._average(x, axis)
        if self.method == "bilinear" and not self.antialias:
            return self._interpolate(x, axis, scaled - self.shift, _FILTERS["bilinear"][0], (0, 1))
        if self.corners or (self.is_pytorch and not self.antialias):
            return self._interpolate(x, axis, scaled - self.shift, _cubic(0, 0.75), (-1, 0, 1, 2))
        return self._filter(x, axis)

    def _inside(self, positions: tf.Tensor) -> tf.Tensor:
        return tf.minimum(tf.maximum(tf.cast(positions, tf.int32), 0), self.last)

    def _interpolate(
        self, x: tf.Tensor, axis: int, centres: tf.Tensor, weight: Filter, offsets: tuple[int, ...]
    ) -> tf.Tensor:
        """Taps beyond the border repeat the border's pixel."""
        positions = tf.floor(centres)[:, None] + offsets
        weights = along(weight(tf.abs(positions - centres[:, None])), axis, x.shape.rank)
        return tf.reduce_sum(tf.gather(x, self._inside(positions), axis=axis) * weights, axis + 1)

    def _average(self, x: tf.Tensor, axis: int) -> tf.Tensor:
        begin, end = (self.origin + (self.outputs + i) * self.ratio for i in (0, 1))

        def overlap(cell: tf.Tensor) -> tf.Tensor:
            is_last = cell >= tf.cast(self.last, cell.dtype)
            stop = tf.where(is_last, end[:, None], tf.minimum(end[:, None], cell + 1))
            return tf.maximum(stop - tf.maximum(begin[:, None], cell), 1e-30)

        return self._weigh(x, axis, tf.floor(begin), -tf.floor(-end) - 1, overlap)

    def _filter(self, x: tf.Tensor, axis: int) -> tf.Tensor:
        weight, radius = _FILTERS[self.method]
        ratio = 1 / (self.count / self.length)
        stretch = tf.maximum(ratio, 1) if self.antialias else tf.ones_like(ratio)
        centres, reach = self.origin + (self.outputs + 0.5) * ratio, radius * stretch
        first, last = -tf.floor(0.5 - (centres - reach)), tf.floor(centres + reach - 0.5)
        return self._weigh(
            x, axis, first, last, lambda i: weight(tf.abs((i + 0.5 - centres[:, None]) / stretch))
        )

    def _weigh(
        self, x: tf.Tensor, axis: int, first: tf.Tensor, last: tf.Tensor, weight_of: Filter
    ) -> tf.Tensor:
        """With the weights of each output's taps scaled to a sum of 1."""
        start = self._inside(first)
        taps = Taps(axis, start, tf.maximum(self._inside(last) - start, 0) + 1)
        positions, is_tap = taps.positions()
        weights = weight_of(tf.cast(positions, x.dtype)) * tf.cast(is_tap, x.dtype)
        weights /= tf.reduce_sum(weights, 1, keepdims=True)
        return tf.reduce_sum(taps.gather(x, 0) * along(weights, axis, x.shape.rank), axis + 1)
