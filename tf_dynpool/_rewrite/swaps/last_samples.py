"""The last row and column of a crop, which stock may lose to rounding.

For a box that ends on the edge of the image, the last sample may round to just beyond it. Stock
then gives the extrapolation value, and no gradient. Our op keeps that sample. To overwrite it
afterwards takes longer than the stock op does, so a call with such a box runs the stock op.
"""

import tensorflow as tf


def loses_a_sample(boxes: tf.Tensor, image_size: tf.Tensor, crop_size: tf.Tensor) -> tf.Tensor:
    """Whether stock does, for any of the boxes. Ours differs only for those within the image."""

    def rounded(x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.cast(x, tf.float32), tf.float64)

    # Each step rounds to float32 by a cast. TensorFlow's optimizer would reorder plain float32
    # arithmetic, and so cancel the very errors that matter here.
    begin, end = tf.split(tf.cast(boxes, tf.float64), 2, axis=1)
    last, steps = (tf.cast(size - 1, tf.float64) for size in (image_size, crop_size))
    step = rounded(rounded(rounded(end - begin) * last) / tf.maximum(steps, 1))
    position = rounded(rounded(begin * last) + rounded(steps * step))
    is_within = (tf.minimum(begin, end) >= 0) & (tf.maximum(begin, end) <= 1)
    return tf.reduce_any(is_within & (steps > 0) & ((position < 0) | (position > last)))
