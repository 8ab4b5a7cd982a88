"""Reads the images and labels that a layer is called with, or says what is wrong with them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._api import ragged, read
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require


def as_tensor(name: str, value: Any) -> Any:
    """A dense or a ragged tensor, from an array or from lists whose lengths may differ."""
    if read.is_tensor(value) or isinstance(value, tf.RaggedTensor):
        return value
    try:
        if not isinstance(value, list | tuple) or all(map(np.isscalar, value)):
            return tf.convert_to_tensor(value)
        if all(map(np.isscalar, tf.nest.flatten(value))):
            # By itself, convert_to_tensor() drops all the lists that follow an empty one.
            is_regular = np.isscalar(next(iter(np.array(value, object).flat), 0))
            return tf.constant(value) if is_regular else tf.ragged.constant(value)
        return _stacked([as_tensor(name, item) for item in value])
    except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
        raise ValueError(
            f"`{name}` must be a tensor, an array, or a list of those with one rank and dtype, "
            f"but is a {type(value).__name__} that does not convert: {error}"
        ) from None


def _stacked(examples: list[Any]) -> Any:
    """An empty list, as for an image without boxes, takes the rank and dtype of the others."""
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
    """As `require`, for a tensor that may be ragged."""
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
    """The first axes of `x`, whose lengths are `own`, must be those of `source`."""
    for axis, pair in enumerate(zip(own, wanted, strict=True)):
        message = f"Axis {axis} of `{name}` has length {{}}, but that of `{source}` has {{}}."
        x = require(x, pair[0] == pair[1], f"{message} They must agree.", *pair)
    return x


def refuse_instance_masks(masks: tf.Tensor, image_size: Sequence[Any]) -> tf.Tensor:
    """`[batch, n, h, w]` would pass for masks of n rows and w channels, at some resolution."""
    first, second, third = shape = tensors.extents(masks)[-3:]
    message = (
        "`segmentation_masks` must end in a height, a width and channels, but end in [{}, {}, {}], "
        "which looks like [n, height, width]. Pass a mask for each object as `instance_masks`."
    )
    is_wrong = _fits_better((second, third), (first, second), image_size)
    return require(masks, is_wrong ^ True, message, *shape)


def refuse_channels_last(name: str, masks: tf.Tensor, image_size: Sequence[Any]) -> tf.Tensor:
    """The reverse, for masks that must end in their height and width, and have a channel added."""
    first, second, third = shape = tensors.extents(masks)[-4:-1]
    message = (
        f"`{name}` must end in a height and a width, but end in [{{}}, {{}}, {{}}], which looks "
        "like [height, width, n]. Move the last axis before the height."
    )
    # Any number of objects may happen to match the images' ratio, so only their very size counts.
    height, width = image_size
    is_wrong = (first == height) & (second == width) & ((second != height) | (third != width))
    return require(masks, is_wrong ^ True, message, *shape)


def _fits_better(rival: Sequence[Any], own: Sequence[Any], image_size: Sequence[Any]) -> Any:
    """Whether `rival` has the images' size, or else a likely ratio, and `own` has not."""
    sizes = [rival, own, image_size]
    if any(map(tf.is_tensor, tf.nest.flatten(sizes))):
        sizes = [[tf.cast(n, tf.float32) for n in size] for size in sizes]
    rival, own, (height, width) = sizes

    def is_same(rows: Any, columns: Any) -> Any:
        return (rows == height) & (columns == width)

    def is_likely(rows: Any, columns: Any) -> Any:
        """A square, or the images' ratio. A smaller map's size is rounded."""
        return (rows == columns) | (abs(rows * width - columns * height) <= height + width)

    # Up to four channels are usual at any size.
    by_ratio = (rival[1] > 4) & is_likely(*rival) & (is_likely(*own) ^ True)
    return (is_same(*rival) & (is_same(*own) ^ True)) | by_ratio


def coordinates(name: str, table: Any, is_batch: Any, widths: Sequence[int]) -> tf.Tensor:
    """Boxes or keypoints in float32, with zeros after the last one of a ragged batch's example."""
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
