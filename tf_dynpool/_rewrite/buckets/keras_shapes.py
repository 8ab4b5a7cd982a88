"""Guesses from a Keras model and its first batch which axes will vary.

A right guess saves a second trace, which would compile again for the first batch's sizes. A wrong
guess costs only time: an axis that does change is made unknown later, and a guess that cannot be
traced is dropped.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def likely_shapes(
    model: Any, inputs: Sequence[Any], targets: Sequence[Any]
) -> list[tf.TensorShape]:
    """The shapes to trace for the tensors of `x`, and then for `y` and `sample_weight`."""
    shapes = _declared(model, inputs) or [_of_input(x) for x in inputs]
    varying = {
        x.shape[axis]
        for x, shape in zip(inputs, shapes, strict=True)
        for axis in range(1, len(shape))
        if shape[axis] is None
    }
    if not varying:
        return [x.shape for x in (*inputs, *targets)]
    for y in targets:
        # The last axis of a float target holds classes or coordinates, and so is fixed, unless the
        # target has one number for each pixel or token.
        is_last_fixed = y.shape.rank > 1 and y.dtype.is_floating and y.shape[-1] not in varying
        shapes.append(_free(y, fixed_axis=y.shape.rank - 1 if is_last_fixed else None))
    return list(map(tf.TensorShape, shapes))


def _declared(model: Any, inputs: Sequence[Any]) -> list[list[int | None]] | None:
    """The model's declared input shapes, or None unless they fit and have an unknown size.

    A Sequential without an Input reports the sizes of its first batch, which do not show what
    varies.
    """
    shapes = [list(x.shape) for x in getattr(model, "inputs", ())]
    pairs = zip(shapes, inputs, strict=False)
    fits = all(x.shape.is_subtype_of(tf.TensorShape(shape)) for shape, x in pairs)
    is_open = any(None in shape for shape in shapes)
    return shapes if len(shapes) == len(inputs) and fits and is_open else None


def _of_input(x: Any) -> list[int | None]:
    is_last = keras.config.image_data_format() == "channels_last"
    channels = x.shape.rank - 1 if is_last else 1
    has_channels = x.shape.rank > 3 or (x.shape.rank == 3 and x.dtype.is_floating)
    return _free(x, fixed_axis=channels if has_channels else None)


def _free(x: Any, fixed_axis: int | None) -> list[int | None]:
    """The shape of `x` with unknown sizes, except on `fixed_axis` and non-batch axes of size 1.

    Keras squeezes and expands axes of size 1, which it can do only if their size is static.
    """
    return [
        size if axis == fixed_axis or (axis > 0 and size == 1) else None
        for axis, size in enumerate(x.shape)
    ]
