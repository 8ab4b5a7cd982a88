"""Converts and validates the images and labels that a layer is called with."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._api import ragged, read
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require


def as_tensor(name: str, value: Any) -> Any:
    """Converts an array or nested lists to a tensor, which is ragged if their lengths differ."""
    if read.is_tensor(value) or isinstance(value, tf.RaggedTensor):
        return value
    try:
        if not isinstance(value, list | tuple) or all(map(np.isscalar, value)):
            return tf.convert_to_tensor(value)
        if all(map(np.isscalar, tf.nest.flatten(value))):
            # Avoid convert_to_tensor() here: it drops all the lists that follow an empty one.
            is_regular = np.isscalar(next(iter(np.array(value, object).flat), 0))
            return tf.constant(value) if is_regular else tf.ragged.constant(value)
        return _stacked([as_tensor(name, item) for item in value])
    except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
        raise ValueError(
            f"`{name}` must be a tensor, an array, or a list of those with one rank and dtype, "
            f"but is a {type(value).__name__} that does not convert: {error}"
        ) from None


def _stacked(examples: list[Any]) -> Any:
    """Stacks examples into a dense or a ragged batch.

    An empty example, such as the boxes of an image without objects, takes the rank and dtype of the
    others.
    """
    model = max(examples, key=lambda x: (x.shape.num_elements() != 0, x.shape.rank))
    examples = [model[:0] if x.shape[:1] == [0] else x for x in examples]
    differing = [
        axis
        for axis, extents in enumerate(zip(*(x.shape for x in examples), strict=True))
        if None in extents or len(set(extents)) > 1
    ]
    if not differing:
        return tf.stack(examples)
    if depth := max(differing):
        as_ragged = functools.partial(tf.RaggedTensor.from_tensor, ragged_rank=depth)
        examples = [x if isinstance(x, tf.RaggedTensor) else as_ragged(x) for x in examples]
    return tf.ragged.stack(examples)


def rank_of(x: Any) -> Any:
    return tf.rank(x) if x.shape.rank is None else x.shape.rank


def check(x: Any, condition: Any, message: str, *numbers: Any) -> Any:
    """Like `require`, but `x` may be ragged."""
    if isinstance(x, tf.RaggedTensor):
        return x.with_flat_values(require(x.flat_values, condition, message, *numbers))
    return require(x, condition, message, *numbers)


def check_rank(name: str, x: Any, is_right: Any, form: str) -> Any:
    message = f"`{name}` must have the shape {form}, but have "
    if x.shape.rank is None:
        return check(x, is_right, message + "{} axes.", tf.rank(x))
    return check(x, is_right, f"{message}shape {x.shape}.")


def check_leading_axes(
    name: str, x: tf.Tensor, own: Sequence[Any], wanted: Sequence[Any], source: str = "images"
) -> tf.Tensor:
    """Checks that the leading axes of `x`, of lengths `own`, have the lengths `wanted`.

    `source` names the input that `wanted` comes from, for the error message.
    """
    for axis, pair in enumerate(zip(own, wanted, strict=True)):
        message = f"Axis {axis} of `{name}` has length {{}}, but that of `{source}` has {{}}."
        x = require(x, pair[0] == pair[1], f"{message} They must agree.", *pair)
    return x


def refuse_instance_masks(masks: tf.Tensor, image_size: Sequence[Any]) -> tf.Tensor:
    """Rejects segmentation masks that look like instance masks, `[batch, n, height, width]`.

    Masks may have any resolution, so these would otherwise be read as having `n` rows and `width`
    channels.
    """
    first, second, third = shape = tensors.extents(masks)[-3:]
    message = (
        "`segmentation_masks` must end in a height, a width and channels, but end in [{}, {}, {}], "
        "which looks like [n, height, width]. Pass a mask for each object as `instance_masks`."
    )
    is_wrong = _fits_better((second, third), (first, second), image_size)
    return require(masks, is_wrong ^ True, message, *shape)


def refuse_channels_last(name: str, masks: tf.Tensor, image_size: Sequence[Any]) -> tf.Tensor:
    """Rejects masks that must end in `[height, width]`, but look like `[height, width, n]`.

    `masks` already has the extra channel axis that `as_pixels` appends.
    """
    first, second, third = shape = tensors.extents(masks)[-4:-1]
    message = (
        f"`{name}` must end in a height and a width, but end in [{{}}, {{}}, {{}}], which looks "
        "like [height, width, n]. Move the last axis before the height."
    )
    # The number of objects may match the images' aspect ratio by chance, so only the exact image
    # size counts as evidence.
    height, width = image_size
    is_wrong = (first == height) & (second == width) & ((second != height) | (third != width))
    return require(masks, is_wrong ^ True, message, *shape)


def _fits_better(rival: Sequence[Any], own: Sequence[Any], image_size: Sequence[Any]) -> Any:
    """Whether the axes `rival` look more like the masks' height and width than the axes `own`.

    They do if only `rival` equals the image size, or if only `rival` has a likely aspect ratio.
    """
    sizes = [rival, own, image_size]
    if any(map(tf.is_tensor, tf.nest.flatten(sizes))):
        sizes = [[tf.cast(n, tf.float32) for n in size] for size in sizes]
    rival, own, (height, width) = sizes

    def is_same(rows: Any, columns: Any) -> Any:
        return (rows == height) & (columns == width)

    def is_likely(rows: Any, columns: Any) -> Any:
        """Whether the size is square or has the images' aspect ratio, allowing for rounding."""
        return (rows == columns) | (abs(rows * width - columns * height) <= height + width)

    # A last axis of up to four entries is probably the channels, whatever the ratio.
    by_ratio = (rival[1] > 4) & is_likely(*rival) & (is_likely(*own) ^ True)
    return (is_same(*rival) & (is_same(*own) ^ True)) | by_ratio


def coordinates(name: str, table: Any, is_batch: Any, widths: Sequence[int]) -> tf.Tensor:
    """Returns boxes or keypoints as a dense float32 tensor. Ragged ones are padded with zeros."""
    read.number_dtype(name, table.dtype)
    choices = " or ".join(map(str, widths))
    message = f"The last axis of `{name}` must have length {choices}, but has length {{}}."
    dense = tf.cast(ragged.to_dense(table), tf.float32)
    if dense.shape.rank == 0:
        raise ValueError(f"`{name}` must have a last axis of length {choices}, but is a scalar.")
    width = tf.shape(dense)[-1] if dense.shape.rank is None else tensors.extents(dense)[-1]
    is_ragged = isinstance(table, tf.RaggedTensor) and table.shape[-1] is None
    # Empty lists, such as [[], []] for a batch, lack the last axis.
    is_one_short = is_batch is (dense.shape.rank == 2) and dense.shape.rank in (1, 2)
    if is_one_short and (is_ragged or dense.shape[-1] == 0):
        dense = require(dense, width == 0, f"`{name}` must have a list of rows for each image.")
        return tf.reshape(dense, [*tensors.extents(dense), widths[-1]])
    if is_ragged:
        lengths = tf.cast(table.nested_row_lengths()[-1], tf.int32)
        shortest = tf.minimum(tf.reduce_min(lengths), width)
        dense = require(dense, shortest == width, message, shortest)
        width = tf.where(tf.size(lengths) == 0, widths[-1], width)
        dense = tf.reshape(dense, [*tensors.extents(dense)[:-1], width])
    dense = require(dense, (width >= widths[0]) & (width <= widths[-1]), message, width)
    if len(widths) == 1 and dense.shape.rank is not None:
        dense.set_shape([*dense.shape[:-1], widths[0]])
    return dense
