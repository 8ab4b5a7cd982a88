"""Detects when the stock crop_and_resize loses the last row or column of a crop to rounding.

If a box ends on the edge of the image, its last sample position may round to just outside. The
stock op then returns the extrapolation value there, and no gradient. Our op keeps that sample.
Overwriting it afterwards is slower than the stock op, so a call with such a box runs the stock op.
"""

import tensorflow as tf


def loses_a_sample(boxes: tf.Tensor, image_size: tf.Tensor, crop_size: tf.Tensor) -> tf.Tensor:
    """Whether the stock op loses a sample of any box that lies within the image.

    Our op differs from the stock op only for those boxes.
    """

    def rounded(x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.cast(x, tf.float32), tf.float64)

    # Compute in float64, and round each step to float32 with a cast. TensorFlow's optimizer would
    # reorder plain float32 arithmetic, and so cancel the rounding errors that we must reproduce.
    begin, end = tf.split(tf.cast(boxes, tf.float64), 2, axis=1)
    last, steps = (tf.cast(size - 1, tf.float64) for size in (image_size, crop_size))
    step = rounded(rounded(rounded(end - begin) * last) / tf.maximum(steps, 1))
    position = rounded(rounded(begin * last) + rounded(steps * step))
    is_within = (tf.minimum(begin, end) >= 0) & (tf.maximum(begin, end) <= 1)
    return tf.reduce_any(is_within & (steps > 0) & ((position < 0) | (position > last)))
