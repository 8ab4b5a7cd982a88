"""`max_unpool` as a segment sum, in a form that TFLite and ONNX Runtime support."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._stock.carriers import carrier
from tf_dynpool._stock.integers import count_to, extents, wide


def unpool(data: Sequence[tf.Tensor], attrs: Mapping[str, Any]) -> tf.Tensor:
    values, argmax, like = data
    if like.shape.rank is None:
        raise ValueError("Inside stock_ops(), `like` needs a known rank. Use its set_shape.")
    shape, indices = extents(like), wide(argmax)
    total = math.prod(shape)
    if not attrs["include_batch_in_index"]:
        starts = count_to(shape[0]) * math.prod(shape[1:])
        starts = tf.reshape(starts, [-1, *[1] * (len(shape) - 1)])
        indices = tf.where(indices < 0, indices, indices + starts)
    values, indices = tf.reshape(values, [-1]), tf.reshape(indices, [-1])
    (count,) = extents(indices)
    # The runtimes reject a negative index, so its value goes to a spare segment. Each such value
    # gets its own segment, since tf2onnx gives every segment as much memory as the fullest one
    # needs.
    spares = count_to(count) + total
    indices = tf.where(indices < 0, spares, indices)
    if not attrs["accumulate"]:
        # tf2onnx has segment maxima only of floats, so find the last place in two exact halves.
        places = tf.cast(count_to(count), tf.int32)
        for half in (places // 2**16, places % 2**16):
            digits = tf.cast(half, tf.float32)
            highest = tf.math.unsorted_segment_max(digits, indices, wide(total + count))
            indices = tf.where(tf.equal(tf.gather(highest, indices), digits), indices, spares)
    return tf.reshape(_segment_sum(values, indices, total, count), shape)


def _segment_sum(values: tf.Tensor, indices: tf.Tensor, total: Any, spares: Any) -> tf.Tensor:
    """Returns a vector of `total` sums, in the dtype of `values`."""

    def sums(terms: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(terms, indices, wide(total + spares))[: wide(total)]

    if values.dtype.is_floating:
        return tf.cast(sums(tf.cast(values, carrier(values.dtype))), values.dtype)
    terms = tf.cast(values, tf.int64 if values.dtype.size == 8 else tf.int32)
    if values.dtype.size <= 2:
        return tf.cast(sums(terms), values.dtype)
    # ONNX Runtime sums integers in float64. To stay exact, sum the high and low bits separately.
    base = 2 ** (4 * values.dtype.size)
    low = terms % base
    return tf.cast(sums((terms - low) // base) * base + sums(low), values.dtype)
