"""Float arithmetic whose results survive the graph rewrites of TensorFlow and the converters."""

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

# A running float32 sum of this many terms is still accurate to about 1e-5.
LONGEST_PLAIN_SUM = 4096


def divide(dividend: tf.Tensor, divisor: tf.Tensor) -> tf.Tensor:
    """Returns the correctly rounded quotient, for a positive divisor.

    Graph optimizers turn division by a constant into multiplication by its reciprocal, which can
    move a sample to the next pixel. To stop them, the divisor is made to look as if it depended on
    the dividend.
    """
    return dividend / tf.maximum(divisor, tf.minimum(dividend, -1))


def as_known_as(x: tf.Tensor, *sizes: Any) -> tf.Tensor:
    """Returns `x` with a false dependency on each of `sizes` that is a tensor.

    The dependency prevents constant folding: TFLite's converter folds a product with constant
    zeros, and loses the product's unknown axes. The sizes must not be negative.
    """
    unknown = [size for size in sizes if not are_known(size)]
    return x * as_float(minimum(sum(unknown) + 1, 1), x.dtype) if unknown else x


def ceil(x: tf.Tensor) -> tf.Tensor:
    return -tf.floor(-x)


def round_half_up(x: tf.Tensor) -> tf.Tensor:
    below = tf.floor(x)
    return below + tf.cast(~(x - below < 0.5), x.dtype)


def clip(x: tf.Tensor, low: Any, high: Any) -> tf.Tensor:
    """Replaces `tf.clip_by_value`, since TFLite has no ClipByValue."""
    return tf.minimum(tf.maximum(x, low), high)


def replace_nan(x: tf.Tensor, value: float) -> tf.Tensor:
    """Replaces each NaN with `value`.

    The condition is `x != x` because TFLite has no IsNan. With most other conditions, tf2onnx turns
    `tf.where` into products with a mask, which would keep the NaN.
    """
    return tf.where(tf.not_equal(x, x), tf.constant(value, x.dtype), x)


class Summation(NamedTuple):
    """Sums `groups` runs of `length` terms each, and then their sums, to limit rounding error."""

    groups: Any
    length: Any

    @classmethod
    def of(cls, count: Any, most: int) -> "Summation":
        """Plans a sum of `count` terms. `count` must be at least 1 and at most `most`."""
        if most <= LONGEST_PLAIN_SUM:
            return cls(1, count)
        # A sum of up to 1000 terms stays in one run. A longer one needs few terms of padding.
        groups = maximum(wide(tf.sqrt(as_float(count)) / 16), 1)
        return cls(groups, ceil_div(count, groups, most))

    def room(self) -> Any:
        return self.groups * self.length

    def total(self, terms: tf.Tensor, axis: int) -> tf.Tensor:
        if isinstance(self.groups, tf.Tensor):
            # Merge the groups into the previous axis, since TFLite cannot sum more than 6 axes.
            shape = extents(terms)
            (*outer, outputs), inner = shape[:axis], shape[axis + 1 :]
            runs = tf.reshape(terms, [*outer, outputs * self.groups, self.length, *inner])
            terms = tf.reshape(tf.reduce_sum(runs, axis), [*outer, outputs, self.groups, *inner])
        return tf.reduce_sum(terms, axis)
