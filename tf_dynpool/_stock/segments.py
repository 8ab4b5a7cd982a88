"""The segment sum of `max_unpool`, in a form that TFLite and ONNX Runtime have."""

from typing import Any

import tensorflow as tf

from tf_dynpool._stock.carriers import carrier
from tf_dynpool._stock.integers import count_to, extents, wide


def segment_sum(values: tf.Tensor, indices: tf.Tensor, total: Any) -> tf.Tensor:
    """A vector of `total` sums, in the type of `values`. A negative index is skipped."""
    values, indices = tf.reshape(values, [-1]), tf.reshape(indices, [-1])
    (count,) = extents(indices)
    # The runtimes refuse a negative index, so its value goes to a spare segment. Each has its own,
    # since tf2onnx gives every segment as much memory as the fullest one needs.
    indices = tf.where(indices < 0, count_to(count) + total, indices)

    def sums(terms: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(terms, indices, wide(total + count))[: wide(total)]

    if values.dtype.is_floating:
        return tf.cast(sums(tf.cast(values, carrier(values.dtype))), values.dtype)
    terms = tf.cast(values, tf.int64 if values.dtype.size == 8 else tf.int32)
    if values.dtype.size <= 2:
        return tf.cast(sums(terms), values.dtype)
    # ONNX Runtime adds integers up in float64, which is exact for half of their bits at a time.
    base = 2 ** (4 * values.dtype.size)
    low = terms % base
    return tf.cast(sums((terms - low) // base) * base + sums(low), values.dtype)
