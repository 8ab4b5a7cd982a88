"""Min pooling, also known as erosion."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls
from tf_dynpool._api.max_pooling import pool
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows


@calls.public
def min_pool2d(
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
    """Takes the minimum of each 2-D window. Window sizes and strides may be tensors.

    >>> mask = tf.constant([[[[True], [True], [True], [False]]]])
    >>> dp.min_pool2d(mask, [1, 3], 1, "SAME")[0, 0, :, 0].numpy().tolist()
    [True, True, False, False]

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
      The minimum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `inf`, or the highest integer.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MinPoolDynamic", 2, input, windows, name, size_bound)


@calls.public
def min_pool1d(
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
    """Takes the minimum of each 1-D window. Window sizes and strides may be tensors.

    >>> dp.min_pool1d([[[1], [5], [2], [0]]], tf.constant(2), 2, "VALID").numpy().tolist()
    [[[1], [0]]]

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
      The minimum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `inf`, or the highest integer.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MinPoolDynamic", 1, input, windows, name, size_bound)


@calls.public
def min_pool3d(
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
    """Takes the minimum of each 3-D window. Window sizes and strides may be tensors.

    >>> dp.min_pool3d(tf.ones([1, 8, 6, 6, 3]), [tf.constant(4), 2, 2], 2, "VALID").shape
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
      The minimum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `inf`, or the highest integer.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MinPoolDynamic", 3, input, windows, name, size_bound)


@calls.public
def min_pool(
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
    """Takes the minimum of each 1-D to 3-D window. Window sizes and strides may be tensors.

    >>> dp.min_pool(tf.ones([1, 9, 3]), tf.constant(3), 2, "SAME").shape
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
      The minimum of each window, in the dtype and layout of `input`. Padding and NaN are ignored. A
      window with no other values returns `inf`, or the highest integer.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MinPoolDynamic", None, input, windows, name, size_bound)
