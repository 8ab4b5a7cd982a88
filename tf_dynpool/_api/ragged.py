"""Converts ragged batches to padded dense ones."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals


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


def padded(images: tf.RaggedTensor, height_axis: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a padded dense batch, and the true `[height, width]` of each example.

    The width is the axis after `height_axis`.
    """
    axes = height_axis, height_axis + 1
    # Even an empty batch needs a height and a width of at least 1.
    dense = to_dense(images, least=[int(axis in axes) for axis in range(images.shape.rank)])
    return dense, tf.stack([_longest(images, axis) for axis in axes], 1)


def _longest(x: tf.RaggedTensor, axis: int) -> tf.Tensor:
    """Returns the length of each example along `axis`, which is that of its longest row."""
    if axis > x.ragged_rank:
        extent = tf.shape(x.flat_values, x.row_splits.dtype)[axis - x.ragged_rank]
        return tf.fill([x.nrows()], extent)
    lengths = to_dense(x.row_lengths(axis))
    return tf.maximum(tf.reduce_max(lengths, list(range(1, axis))), 0)


def to_dense(x: Any, fill: float = 0, least: Sequence[int] | None = None) -> tf.Tensor:
    """Pads each ragged axis with `fill` to its longest row, and at least to `least[axis]`."""
    if not isinstance(x, tf.RaggedTensor):
        return x
    least = least or [0] * x.shape.rank
    filler = tf.cast(fill, x.dtype) if fill else tf.zeros([], x.dtype)
    # to_tensor() is three times as fast as the gathers, but XLA has no kernel for it.
    if _internals.is_in_xla and _internals.is_in_xla(tf.compat.v1.get_default_graph()):
        dense = _gather_rows(x, filler, least)
    else:
        dense = x.to_tensor(filler, shape=tf.maximum(x.bounding_shape(), least))
    dense.set_shape([known and max(known, n) for known, n in zip(x.shape, least, strict=True)])
    return dense


def _gather_rows(x: Any, filler: tf.Tensor, least: Sequence[int]) -> tf.Tensor:
    if not isinstance(x, tf.RaggedTensor):
        return x
    values, lengths = _gather_rows(x.values, filler, least[1:]), x.row_lengths()
    shape = tf.shape(values, lengths.dtype)
    with_filler = tf.concat([values, tf.fill(tf.concat([[1], shape[1:]], 0), filler)], 0)
    places = tf.range(tf.maximum(tf.reduce_max(lengths), least[1]))
    sources = tf.where(places < lengths[:, None], x.row_starts()[:, None] + places, shape[0])
    return tf.gather(with_filler, sources)
