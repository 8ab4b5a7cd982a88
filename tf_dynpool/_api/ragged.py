"""Ragged batches of images."""

from typing import Any

import tensorflow as tf


def check(name: str, images: tf.RaggedTensor, data_format: str, valid_size: Any = None) -> None:
    if images.shape.rank != 4:
        raise ValueError(
            f"Ragged `{name}` must have rank 4, [batch, height, width, channels], "
            f"but have shape {images.shape}."
        )
    if data_format != "NHWC" or valid_size is not None:
        raise ValueError(
            f'Ragged `{name}` take data_format="NHWC" and no `valid_size`, but those are '
            f"{data_format!r} and {valid_size!r}. Resize them one at a time for those."
        )


def padded(images: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A dense batch, and its `valid_size`."""
    heights = images.row_lengths()
    rows = images.values
    if isinstance(rows, tf.RaggedTensor):
        widths = tf.reduce_max(images.with_values(rows.row_lengths()), 1)
    else:
        widths = tf.fill(tf.shape(heights), tf.shape(rows, heights.dtype)[1])
    # An empty batch needs a height and a width too.
    least = tf.constant([0, 1, 1] + [0] * (images.shape.rank - 3), heights.dtype)
    dense = images.to_tensor(shape=tf.maximum(images.bounding_shape(), least))
    dense.set_shape([images.shape[0], None, None, *images.shape[3:]])
    return dense, tf.stack([heights, widths], 1)
