"""The last row and column of a crop, which stock may lose to rounding.

For a box that ends on the edge of the image, the last sample may round to just beyond it. Stock
then gives the extrapolation value, and no gradient. Our op keeps that sample, so the swap drops it.
"""

import tensorflow as tf

from tf_dynpool._rewrite.rules.swaps.common import attr


def fill_lost_samples(
    op: tf.Operation, crops: tf.Tensor, images: tf.Tensor, boxes: tf.Tensor
) -> tf.Tensor:
    """`crops`, or their gradient, with the extrapolation value of `op` where stock has it."""
    shape = crops.shape
    is_lost = _is_last_sample_outside(boxes, tf.shape(images)[1:3], tf.shape(crops)[1:3])
    fill = tf.constant(attr(op, "extrapolation_value", 0), crops.dtype)
    for axis in (1, 2):
        last = {
            "begin": [0] * axis + [-1],
            "end": [0] * (axis + 1),
            "strides": [1] * (axis + 1),
            "end_mask": 2 ** (axis + 1) - 1,
        }
        edge = tf.raw_ops.StridedSlice(input=crops, **last)
        edge = tf.where(tf.reshape(is_lost[:, axis - 1], [-1, 1, 1, 1]), fill, edge)
        # This writes in place, where a select over all of the crops would cost as much as they do.
        crops = tf.raw_ops.TensorStridedSliceUpdate(input=crops, value=edge, **last)
    crops.set_shape(shape)
    return crops


def _is_last_sample_outside(
    boxes: tf.Tensor, image_size: tf.Tensor, crop_size: tf.Tensor
) -> tf.Tensor:
    """For each box and axis."""

    def rounded(x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.cast(x, tf.float32), tf.float64)

    # Each step rounds to float32 by a cast. TensorFlow's optimizer would reorder plain float32
    # arithmetic, and so cancel the very errors that matter here.
    begin, end = tf.split(tf.cast(tf.stop_gradient(boxes), tf.float64), 2, axis=1)
    last, steps = (tf.cast(size - 1, tf.float64) for size in (image_size, crop_size))
    step = rounded(rounded(rounded(end - begin) * last) / tf.maximum(steps, 1))
    position = rounded(rounded(begin * last) + rounded(steps * step))
    return (steps > 0) & ((position < 0) | (position > last))
