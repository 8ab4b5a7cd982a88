"""Max pooling."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read, shortcut
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows
from tf_dynpool._ops.table import OPS, Op


@calls.public
def max_pool2d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NHWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.nn.max_pool2d`, whose geometry may be tensors.

    >>> x = tf.reshape(tf.range(9), [1, 3, 3, 1])
    >>> dp.max_pool2d(x, tf.constant(2), 1, "VALID")[0, :, :, 0].numpy().tolist()
    [[4, 5], [7, 8]]

    Args:
      input: A float, integer or bool tensor of rank 4.
      ksize: The window: a scalar, or 1, 2 or 4 values. Each may be an integer, a
        tensor or a variable, as in `[1, k, k, 1]`. None means 1.
      strides: The distance between windows, in the same forms.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 4 axes.
      data_format: "NHWC" or "NCHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms.
      ceil_mode: Whether to keep a last window that hangs over the end, as PyTorch
        can. It does not affect "SAME".
      size_bound: An upper bound on the output's height and width, with which XLA
        compiles once for all sizes.

    Returns:
      The maxima, in the dtype and layout of `input`. Padding and NaN never win.

    Raises:
      TypeError, ValueError: For a mistake in a type, a shape or a constant.
      tf.errors.InvalidArgumentError: For one in a tensor's value.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MaxPoolDynamic", 2, input, windows, name, size_bound)


@calls.public
def max_pool1d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.nn.max_pool1d`, with the arguments of `max_pool2d` for one spatial axis.

    >>> dp.max_pool1d([[[1], [5], [2], [0]]], tf.constant(2), 2, "VALID").numpy().tolist()
    [[[5], [2]]]
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MaxPoolDynamic", 1, input, windows, name, size_bound)


@calls.public
def max_pool3d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NDHWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.nn.max_pool3d`, with the arguments of `max_pool2d` for three spatial axes.

    >>> dp.max_pool3d(tf.ones([1, 8, 6, 6, 3]), [tf.constant(4), 2, 2], 2, "VALID").shape
    TensorShape([1, 3, 3, 3, 3])
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MaxPoolDynamic", 3, input, windows, name, size_bound)


@calls.public
def max_pool(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = None,
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.nn.max_pool`: `max_pool1d`, `max_pool2d` or `max_pool3d`, by the rank of `input`.

    >>> dp.max_pool(tf.ones([1, 9, 3]), tf.constant(3), 2, "SAME").shape
    TensorShape([1, 5, 3])
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MaxPoolDynamic", None, input, windows, name, size_bound)


def pool(
    op_name: str,
    spatial_rank: int | None,
    input: Any,
    windows: Windows,
    name: str | None,
    size_bound: IntegersLike,
) -> tf.Tensor:
    """With the op for maxima, or that for minima."""
    if size_bound is None:
        result = shortcut.pool(op_name, spatial_rank, input, windows)
        if result is not None:
            return result
    default_name = op_name.replace("Dynamic", f"{spatial_rank or 'N'}d")
    with calls.name_scope(name, default_name, input) as scope:
        input = read.number_tensor("input", input, or_bool=True)
        rank = spatial_rank or read.spatial_rank("input", input.shape.rank, windows.data_format)
        geometry, attrs = windows.read_for_max(rank, size_bound)
        return pool_extremes(OPS[op_name], input, geometry, attrs, scope)


def pool_extremes(
    op: Op, input: tf.Tensor, geometry: dict[str, Any], attrs: dict[str, Any], name: str | None
) -> tf.Tensor:
    """The kernels see bools as uint8."""
    if input.dtype != tf.bool:
        return calls.call(op, input, geometry, attrs, name)
    return tf.cast(calls.call(op, tf.cast(input, tf.uint8), geometry, attrs, name), tf.bool)
