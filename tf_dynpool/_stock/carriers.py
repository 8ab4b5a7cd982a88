"""Holds the values of any dtype in its carrier, a dtype that TFLite and ONNX Runtime compute in.

A plain cast turns a tensor in `carrier(dtype)` back into `dtype`.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._stock.floats import clip, replace_nan


def carrier(dtype: tf.DType) -> tf.DType:
    """Returns a dtype that holds every value of `dtype` exactly. uint64's upper half wraps."""
    if dtype.size <= 2:
        return tf.float32
    return tf.int64 if dtype.is_unsigned else dtype


def convert(x: Any, dtype: tf.DType) -> tf.Tensor:
    """Converts `x` to `dtype`.

    For an integer `dtype`, values round half to even and saturate, and NaN becomes 0.
    """
    if isinstance(x, float):
        return tf.constant(x if dtype.is_floating else _nearest(x, dtype), dtype)
    return tf.cast(x if dtype.is_floating or x.dtype == dtype else carried(x, dtype), dtype)


def carried(x: Any, dtype: tf.DType) -> tf.Tensor:
    """Returns `convert(x, dtype)` in the carrier of `dtype`. `x` is a tensor or a Python float."""
    if isinstance(x, float):
        # Convert in Python, since TFLite has no float64.
        return tf.constant(x if dtype.is_floating else _wrap(_nearest(x, dtype)), carrier(dtype))
    if dtype.is_floating or x.dtype == dtype:
        return tf.cast(x, carrier(dtype))
    x = _before_widening(x, dtype)
    saturate = _saturate_floats if x.dtype.is_floating else _saturate_integers
    return tf.cast(saturate(x, dtype), carrier(dtype))


def _nearest(x: float, dtype: tf.DType) -> int:
    return 0 if x != x else round(min(max(x, int(dtype.min)), int(dtype.max)))


def _wrap(whole: int) -> int:
    return whole - 2**64 if whole >= 2**63 else whole


def _before_widening(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Undoes the cast of a `fill_value` to float64, since TFLite cannot compute in float64."""
    if tf.is_symbolic_tensor(x) and x.dtype == tf.float64 and x.op.type == "Cast":
        (source,) = x.op.inputs
        # The cast's rounding can change the result only if both types are 64-bit integers.
        if source.dtype != tf.bool and min(source.dtype.size, dtype.size) <= 4:
            return source
    return x


def _saturate_floats(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    x = tf.round(replace_nan(tf.cast(x, carrier(x.dtype)), 0))
    highest = x.dtype.as_numpy_dtype(dtype.max)
    if int(highest) == dtype.max and dtype.size <= 2:
        return clip(x, float(dtype.min), highest)
    if int(highest) > dtype.max:
        highest = np.nextafter(highest, x.dtype.as_numpy_dtype(0))
    within = clip(x, float(dtype.min), highest)
    if dtype == tf.uint64:
        within -= tf.cast(~(within < 2.0**63), x.dtype) * 2.0**64
    # `dtype.max` may not be representable as a float, so the difference is added after the cast.
    rest = tf.cast(x > highest, carrier(dtype)) * (int(dtype.max) - int(highest))
    return tf.cast(within, carrier(dtype)) + rest


def _saturate_integers(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    low, high = max(dtype.min, x.dtype.min), min(dtype.max, x.dtype.max)
    y = tf.cast(x, carrier(x.dtype))
    if x.dtype == tf.uint64:
        y = tf.where(y < 0, tf.constant(high, y.dtype), y)
    return clip(y, low, high)
