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
    """2-D max pooling like `tf.nn.max_pool2d`. Window sizes and strides may be tensors.

    >>> x = tf.reshape(tf.range(9), [1, 3, 3, 1])
    >>> dp.max_pool2d(x, tf.constant(2), 1, "VALID")[0, :, :, 0].numpy().tolist()
    [[4, 5], [7, 8]]

    Args:
      input: A float, integer or bool tensor of rank 4.
      ksize: The window size: a scalar, or 1, 2 or 4 values. Each value may be an integer, a tensor
        or a variable, as in `[1, k, k, 1]`. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 4 axes.
      data_format: "NHWC" or "NCHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The maximum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `-inf`, or the lowest integer.

    Raises:
      TypeError, ValueError: If a type, a static shape or a Python constant is invalid.
      tf.errors.InvalidArgumentError: If the value of a tensor is invalid.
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
    """1-D max pooling like `tf.nn.max_pool1d`. Window sizes and strides may be tensors.

    >>> dp.max_pool1d([[[1], [5], [2], [0]]], tf.constant(2), 2, "VALID").numpy().tolist()
    [[[5], [2]]]

    Args:
      input: A float, integer or bool tensor of rank 3.
      ksize: The window size: a scalar, or 1 or 3 values. Each value may be an integer, a tensor or
        a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 3 axes.
      data_format: "NWC" or "NCW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      size_bound: An upper bound on the output's width, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Returns:
      The maximum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `-inf`, or the lowest integer.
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
    """3-D max pooling like `tf.nn.max_pool3d`. Window sizes and strides may be tensors.

    >>> dp.max_pool3d(tf.ones([1, 8, 6, 6, 3]), [tf.constant(4), 2, 2], 2, "VALID").shape
    TensorShape([1, 3, 3, 3, 3])

    Args:
      input: A float, integer or bool tensor of rank 5.
      ksize: The window size: a scalar, or 1, 3 or 5 values. Each value may be an integer, a tensor
        or a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 5 axes.
      data_format: "NDHWC" or "NCDHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Returns:
      The maximum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `-inf`, or the lowest integer.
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
    """1-D to 3-D max pooling like `tf.nn.max_pool`. Window sizes and strides may be tensors.

    >>> dp.max_pool(tf.ones([1, 9, 3]), tf.constant(3), 2, "SAME").shape
    TensorShape([1, 5, 3])

    Args:
      input: A float, integer or bool tensor of rank 3, 4 or 5, with a batch axis, 1 to 3 spatial
        axes and channels.
      ksize: The window size: a scalar, or 1, n or n + 2 values for n spatial axes. Each value may
        be an integer, a tensor or a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for every axis, including batch and
        channels.
      data_format: "NWC", "NHWC" or "NDHWC" for channels last, or "NCW", "NCHW" or "NCDHW" for
        channels first. None means channels last. Required if the rank of `input` is unknown while
        tracing.
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      size_bound: An upper bound on the output's spatial size, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The maximum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `-inf`, or the lowest integer.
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
    """Runs a max pool or a min pool, depending on `op_name`."""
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
    """Calls a pooling op. A bool input is pooled as uint8, since there are no bool kernels."""
    if input.dtype != tf.bool:
        return calls.call(op, input, geometry, attrs, name)
    return tf.cast(calls.call(op, tf.cast(input, tf.uint8), geometry, attrs, name), tf.bool)
