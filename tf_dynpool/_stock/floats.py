"""Float arithmetic that keeps its result through the rewrites of TensorFlow and the converters."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._stock.integers import (
    are_known,
    as_float,
    ceil_div,
    extents,
    maximum,
    minimum,
    wide,
)

# A running float32 sum of this many terms is still good to about 1e-5.
LONGEST_PLAIN_SUM = 4096


def divide(dividend: tf.Tensor, divisor: tf.Tensor) -> tf.Tensor:
    """The correctly rounded quotient, for a positive divisor.

    Optimizers multiply by the reciprocal of a constant divisor, which can move a sample to the
    next pixel. A divisor that seems to depend on the dividend is left alone.
    """
    return dividend / tf.maximum(divisor, tf.minimum(dividend, -1))


def as_known_as(x: tf.Tensor, *sizes: Any) -> tf.Tensor:
    """`x`, which seems to depend on those of `sizes` that are tensors. None may be negative.

    TFLite's converter folds a product with constant zeros, and loses its unknown axes.
    """
    unknown = [size for size in sizes if not are_known(size)]
    return x * as_float(minimum(sum(unknown) + 1, 1), x.dtype) if unknown else x


def ceil(x: tf.Tensor) -> tf.Tensor:
    return -tf.floor(-x)


def round_half_up(x: tf.Tensor) -> tf.Tensor:
    below = tf.floor(x)
    return below + tf.cast(~(x - below < 0.5), x.dtype)


def clip(x: tf.Tensor, low: Any, high: Any) -> tf.Tensor:
    """TFLite has no ClipByValue."""
    return tf.minimum(tf.maximum(x, low), high)


def replace_nan(x: tf.Tensor, value: float) -> tf.Tensor:
    """TFLite has no IsNan. With most other conditions, tf2onnx multiplies by a mask."""
    return tf.where(tf.not_equal(x, x), tf.constant(value, x.dtype), x)


class Summation(NamedTuple):
    """Adds up `groups` runs of `length` terms, and then their sums, so that little drifts."""

    groups: Any
    length: Any

    @classmethod
    def of(cls, count: Any, most: int) -> "Summation":
        """With room for `count` terms. That number is at least 1 and at most `most`."""
        if most <= LONGEST_PLAIN_SUM:
            return cls(1, count)
        # A sum of up to 1000 terms stays in one run, and a longer one wastes little room.
        groups = maximum(wide(tf.sqrt(as_float(count)) / 16), 1)
        return cls(groups, ceil_div(count, groups, most))

    def room(self) -> Any:
        return self.groups * self.length

    def total(self, terms: tf.Tensor, axis: int) -> tf.Tensor:
        if isinstance(self.groups, tf.Tensor):
            # The groups join the axis before, since TFLite sums no more than 6 axes.
            shape = extents(terms)
            (*outer, outputs), inner = shape[:axis], shape[axis + 1 :]
            runs = tf.reshape(terms, [*outer, outputs * self.groups, self.length, *inner])
            terms = tf.reshape(tf.reduce_sum(runs, axis), [*outer, outputs, self.groups, *inner])
        return tf.reduce_sum(terms, axis)
