"""Parses the arguments that all resizes share: the method, the size and the result's dtype."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._ops.table import OPS

_PYTORCH = "pytorch_"
METHODS = (*OPS["ResizeDynamic"].choices("method"), "pytorch_nearest", "pytorch_bicubic")
NEAREST = ("nearest", "pytorch_nearest")


def read_method(name: str, method: object, choices: Sequence[str] = METHODS) -> str:
    if not isinstance(method, str) or method not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(choices)}, but is {method!r}.")
    return method


def filter_attrs(method: str, antialias: object, dtype: Any) -> dict[str, Any]:
    """Returns the op attributes that select the filter. `method` is one of `METHODS`."""
    return {
        "method": method.removeprefix(_PYTORCH),
        "antialias": read.flag("antialias", antialias),
        "float64_positions": method == "nearest" and dtype == tf.float64,
        "pytorch_sampling": method.startswith(_PYTORCH),
    }


def read_dtype(dtype: Any) -> tf.DType | None:
    return None if dtype is None else read.number_dtype("dtype", dtype, or_bool=True)


def result_type(name: str, given: tf.DType, method: str, dtype: tf.DType | None) -> tf.DType:
    if method not in NEAREST and tf.bool in (given, dtype):
        raise TypeError(
            f'Only "nearest" resizes bools, but `{name}` has {given!r}, `dtype` is {dtype!r} and '
            f"`method` is {method!r}. Use tf.cast."
        )
    if dtype == tf.bool != given:
        raise TypeError(f"`dtype` is bool, but `{name}` has {given!r}. Use tf.cast.")
    return dtype or (given if method in NEAREST else tf.float32)


def with_types(
    function: Callable[[tf.Tensor, tf.DType], tf.Tensor], images: tf.Tensor, dtype: tf.DType
) -> tf.Tensor:
    """Returns `function(images, dtype)`. Bool images are cast to uint8 for the call."""
    if images.dtype != tf.bool:
        return function(images, dtype)
    numbers = tf.cast(images, tf.uint8)
    return tf.cast(function(numbers, tf.uint8 if dtype == tf.bool else dtype), dtype)


def read_fixed_point(flag: object, images: tf.DType, result: tf.DType) -> bool:
    fixed_point = read.flag("fixed_point", flag)
    if fixed_point and not images == result == tf.uint8:
        raise ValueError(
            f"`fixed_point` resizes uint8 to uint8, but `images` is {images.name} and `dtype` is "
            f"{result.name}. Give uint8 images and dtype=tf.uint8, or leave `fixed_point` out."
        )
    return fixed_point


def read_size(size: Any, scale: Any, valid_size: Any, spatial_rank: int) -> dict[str, Any]:
    """Returns the op's `size`, `scale` and `valid_size` inputs. An absent input is empty."""
    if (size is None) == (scale is None):
        raise ValueError(
            f"Give exactly one of `size` and `scale`, but they are {size!r} and {scale!r}."
        )
    return {
        "size": read.integers("size", size) if scale is None else (),
        "scale": [] if scale is None else read.scale_parts(scale, spatial_rank),
        "valid_size": read.valid_size(valid_size),
    }
