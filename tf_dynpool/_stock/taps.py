"""Reduces along one axis with gathers, which every exporter can express.

The taps of an output are the inputs that it reads. A table with an entry per output has the shape
`[outputs]` if all images share it, and `[batch, outputs]` otherwise. A single number that differs
between the images therefore has the shape `[batch, 1]`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._stock.floats import Summation
from tf_dynpool._stock.integers import count_to, extents, largest, less, wide


class Axis(NamedTuple):
    """One axis of a batch of images."""

    number: int
    rank: int
    # Whether the tables for this axis differ per image, and so have a batch axis.
    is_per_image: bool = False

    def spread(self, table: tf.Tensor) -> tf.Tensor:
        """Reshapes `table` to broadcast against what `take` returns for same-shaped positions."""
        shape = extents(table)
        if self.is_per_image:
            shape[1:1] = [1] * (self.number - 1)
        return tf.reshape(table, shape + [1] * (self.rank - 1 - self.number))

    def take(self, x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        return tf.gather(x, positions, axis=self.number, batch_dims=int(self.is_per_image))

    def take_or(self, x: tf.Tensor, positions: tf.Tensor, is_wanted: tf.Tensor, filler: Any) -> Any:
        """Like `take`, but returns `filler` where `is_wanted` is false.

        The filler is gathered too, since tf2onnx turns a `tf.where` into products with a mask,
        through which NaN and infinities leak.
        """
        before = [[int(axis == self.number), 0] for axis in range(self.rank)]
        padded = tf.pad(x, before, constant_values=tf.convert_to_tensor(filler, x.dtype))
        return self.take(padded, (positions + 1) * wide(is_wanted))


def per_tap(table: tf.Tensor) -> tf.Tensor:
    """Adds an axis of taps. TFLite cannot always convert `[..., None]`."""
    return tf.expand_dims(table, -1)


class Taps(NamedTuple):
    """Output `i` reads `count[i]` inputs, which start at `first[i]` and are `step` apart."""

    axis: Axis
    first: tf.Tensor
    count: tf.Tensor
    # An upper bound on the counts.
    most: int
    step: Any = 1

    def positions(self, room: Any = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the positions along a new axis of taps, and a mask of those that are real taps.

        The new axis has length `room`, which defaults to the largest count.
        """
        taps = count_to(largest(self.count) if room is None else room)
        return per_tap(self.first) + taps * self.step, less(taps, per_tap(self.count))

    def gather(self, x: tf.Tensor, filler: Any) -> tf.Tensor:
        """Gathers the taps into a new axis after `axis`. An output with fewer gets `filler`."""
        return self.axis.take_or(x, *self.positions(), filler)

    def total(
        self, x: tf.Tensor, weight_of: Callable[[tf.Tensor], tf.Tensor] | None = None
    ) -> tf.Tensor:
        """Returns the sum of each output's taps, or their weighted mean if given `weight_of`."""
        summation = Summation.of(largest(self.count), self.most)
        positions, is_tap = self.positions(summation.room())
        terms = self.axis.take_or(x, positions, is_tap, 0)
        if weight_of:
            weights = weight_of(positions) * tf.cast(is_tap, x.dtype)
            sums = per_tap(summation.total(weights, weights.shape.rank - 1))
            # Normalize the weights. If they are all zero, divide by 1 so that they stay zero.
            weights /= sums + tf.cast(tf.abs(sums) < 1e-35, x.dtype)
            terms *= self.axis.spread(weights)
        return summation.total(terms, self.axis.number + 1)
