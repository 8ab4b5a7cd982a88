"""Converts images and masks of any layout to the one layout that `_geometry.py` works on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._api import ragged
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require


class Pixels(NamedTuple):
    # `[batch, ..., height, width, channels]`, of known rank. For a channels-first input, the real
    # channels are among the `...` axes, and the last axis has length 1.
    values: tf.Tensor
    # For a batch that was ragged, the `[height, width]` of each example.
    valid_size: tf.Tensor | None = None
    # Whether the rank of the original input is known while tracing.
    had_rank: bool = True

    @property
    def batch(self) -> Any:
        return tensors.extents(self.values)[0]

    @property
    def size(self) -> list[Any]:
        """The height and the width. Each is one integer, or one for each example."""
        if self.valid_size is None:
            return tensors.extents(self.values)[-3:-1]
        return list(tf.unstack(self.valid_size, 2, 1))

    def for_each_image(self, rows: tf.Tensor | None) -> tf.Tensor | None:
        """Repeats each example's row for all of its frames, since `resize` needs one per image."""
        frames = self.values.shape.rank - 4
        if rows is None or rows.shape.rank == 1 or not frames:
            return rows
        shape = [*tensors.extents(self.values)[:-3], rows.shape[-1]]
        return tf.broadcast_to(rows[(slice(None), *[None] * frames)], shape)

    def take(self, sources: Sequence[tf.Tensor]) -> tf.Tensor:
        """Gathers the row indices and the column indices in `sources`.

        Each of the two is a vector for all examples, or a matrix with one row per example.
        """
        values = self.values
        for axis, indices in enumerate(sources, values.shape.rank - 3):
            values = tf.gather(values, indices, axis=axis, batch_dims=indices.shape.rank - 1)
        return values


def within(values: tf.Tensor, is_inside: Sequence[tf.Tensor], fill: tf.Tensor) -> tf.Tensor:
    """Keeps `values` where both the row and the column are inside, and puts `fill` elsewhere.

    `is_inside` holds a mask of the rows and a mask of the columns, shaped as for `Pixels.take`.
    """
    rows, columns = is_inside
    is_kept = (rows[..., :, None] & columns[..., None, :])[..., None]
    if is_kept.shape.rank == 4:
        is_kept = is_kept[(slice(None), *[None] * (values.shape.rank - 4))]
    return tf.where(is_kept, values, fill)


# Converts transformed pixels back to the layout of the original input.
Restore = Callable[[tf.Tensor], tf.Tensor]


def as_pixels(x: Any, is_batch: Any, ends_in_channels: Any) -> tuple[Pixels, Restore]:
    """Converts `x` to `Pixels`, and returns a function that restores the original layout.

    `is_batch` and `ends_in_channels` are tensors if they depend on a rank that is unknown while
    tracing.
    """
    if (
        isinstance(x, tf.RaggedTensor)
        and is_batch is not False
        and not tf.is_tensor(ends_in_channels)
    ):
        if ends_in_channels and x.ragged_rank == x.shape.rank - 1:
            x = _with_equal_channels(x)
        x, valid_size = ragged.padded(x, x.shape.rank - 2 - ends_in_channels)
        pixels, restore = as_pixels(x, True, ends_in_channels)
        return pixels._replace(valid_size=tf.cast(valid_size, tf.int32)), restore
    x = ragged.to_dense(x)
    if x.shape.rank is None or tf.is_tensor(is_batch) or tf.is_tensor(ends_in_channels):
        return _of_unknown_rank(x, is_batch, ends_in_channels)
    added = [0] * (not is_batch) + [-1] * (not ends_in_channels)
    for axis in added:
        x = tf.expand_dims(x, axis)
    return Pixels(x), lambda moved: tf.squeeze(moved, added) if added else moved


def _with_equal_channels(x: tf.RaggedTensor) -> tf.RaggedTensor:
    counts = tf.cast(x.nested_row_lengths()[-1], tf.int32)
    least, most = tf.reduce_min(counts), tf.reduce_max(counts)
    message = "All examples of a batch must have the same channels, but they have from {} to {}."
    return x.with_flat_values(require(x.flat_values, least >= most, message, least, most))


def _of_unknown_rank(x: tf.Tensor, is_batch: Any, ends_in_channels: Any) -> tuple[Pixels, Restore]:
    shape = tf.shape(x)
    height_axis = tf.rank(x) - 2 - tf.cast(ends_in_channels, tf.int32)
    before, after = shape[:height_axis], shape[height_axis + 2 :]
    first_frame = tf.cast(is_batch, tf.int32)
    batch, frames = tf.reduce_prod(before[:first_frame]), tf.reduce_prod(before[first_frame:])
    size = shape[height_axis], shape[height_axis + 1]

    def restore(moved: tf.Tensor) -> tf.Tensor:
        return tf.reshape(moved, tf.concat([before, tf.shape(moved)[2:4], after], 0))

    values = tf.reshape(x, [batch, frames, *size, tf.reduce_prod(after)])
    return Pixels(values, had_rank=False), restore
