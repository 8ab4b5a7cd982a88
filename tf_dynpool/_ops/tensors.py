"""Conversions between Python numbers and tensors."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf


def to_tensor(value: Any) -> tf.Tensor:
    """Converts a number, an array, a tensor, or nested tuples of integers and integer tensors."""
    if isinstance(value, tf.Tensor):
        # A tensor of known value becomes a constant on the host, with two exceptions: an int32
        # tensor is on the host anyway, and float32 boxes may need a gradient.
        stays = tf.executing_eagerly() or value.dtype in (tf.int32, tf.float32)
        known = None if stays else tf.get_static_value(value)
        return value if known is None else _on_the_host(known, value.dtype)
    if isinstance(value, np.ndarray):
        return _on_the_host(value, tf.as_dtype(value.dtype))
    if _is_constant(value):
        return eager_constant(value) if tf.executing_eagerly() else _constant(value)
    # Shape inference sees through a stack, but not through every cast.
    is_narrow = all(
        leaf.dtype == tf.int32 if isinstance(leaf, tf.Tensor) else leaf < 2**31
        for leaf in tf.nest.flatten(value)
    )
    dtype = tf.int32 if is_narrow else tf.int64
    widen = lambda leaf: tf.cast(leaf, dtype) if isinstance(leaf, tf.Tensor) else leaf  # noqa: E731
    return tf.convert_to_tensor(tf.nest.map_structure(widen, value), dtype)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return not isinstance(value, tf.Tensor)


def _constant(value: Any) -> tf.Tensor:
    if isinstance(value, float):
        return _on_the_host(value, tf.float64)
    if all(abs(entry) < 2**31 for entry in tf.nest.flatten(value)):
        # TensorFlow keeps int32 constants on the host anyway. Pinning them to the CPU would make it
        # split the graph between devices.
        return tf.constant(value, tf.int32)
    return _on_the_host(value, tf.int64)


def _on_the_host(value: Any, dtype: tf.DType) -> tf.Tensor:
    """Returns a constant on the CPU.

    Our GPU kernels read windows and sizes from host memory, so a constant on the GPU would have to
    be copied back.
    """
    with tf.device("CPU:0"):
        return tf.constant(value, dtype)


# Cached, because converting a list takes about as long as pooling a small image.
@functools.lru_cache(maxsize=1024, typed=True)
def eager_constant(value: Any) -> tf.Tensor:
    with tf.device("CPU:0"):
        return _constant(value)


def extents(tensor: tf.Tensor) -> list[Any]:
    """Returns the shape of a tensor of known rank, with Python integers for the known sizes."""
    shape = tf.shape(tensor)
    return [shape[axis] if known is None else known for axis, known in enumerate(tensor.shape)]
