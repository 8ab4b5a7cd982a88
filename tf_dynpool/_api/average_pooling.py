"""Average pooling."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read, shortcut
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows
from tf_dynpool._ops.table import OPS


@calls.public
def avg_pool2d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NHWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """2-D average pooling like `tf.nn.avg_pool2d`. Window sizes and strides may be tensors.

    >>> x = tf.reshape(tf.range(4.0), [1, 2, 2, 1])
    >>> dp.avg_pool2d(x, tf.constant(2), 1, "SAME")[0, :, :, 0].numpy().tolist()
    [[1.5, 2.0], [2.5, 3.0]]

    Args:
      input: A float tensor of rank 4.
      ksize: The window size: a scalar, or 1, 2 or 4 values. Each value may be an integer, a tensor
        or a variable, as in `[1, k, k, 1]`. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 4 axes.
      data_format: "NHWC" or "NCHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      count_include_pad: Whether padding counts as zeros in the average. By default it is left out.
        The part of a window that `ceil_mode` lets extend past the padding never counts.
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The average of each window, in the dtype and layout of `input`.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return _pool(2, input, windows, name, count_include_pad, size_bound)


@calls.public
def avg_pool1d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """1-D average pooling like `tf.nn.avg_pool1d`. Window sizes and strides may be tensors.

    >>> dp.avg_pool1d([[[1.0], [5.0], [2.0]]], tf.constant(2), 1, "VALID").numpy().tolist()
    [[[3.0], [3.5]]]

    Args:
      input: A float tensor of rank 3.
      ksize: The window size: a scalar, or 1 or 3 values. Each value may be an integer, a tensor or
        a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 3 axes.
      data_format: "NWC" or "NCW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      count_include_pad: Whether padding counts as zeros in the average. By default it is left out.
        The part of a window that `ceil_mode` lets extend past the padding never counts.
      size_bound: An upper bound on the output's width, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Returns:
      The average of each window, in the dtype and layout of `input`.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return _pool(1, input, windows, name, count_include_pad, size_bound)


@calls.public
def avg_pool3d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NDHWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """3-D average pooling like `tf.nn.avg_pool3d`. Window sizes and strides may be tensors.

    >>> dp.avg_pool3d(tf.ones([1, 8, 6, 6, 3]), [tf.constant(4), 2, 2], 2, "VALID").shape
    TensorShape([1, 3, 3, 3, 3])

    Args:
      input: A float tensor of rank 5.
      ksize: The window size: a scalar, or 1, 3 or 5 values. Each value may be an integer, a tensor
        or a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 5 axes.
      data_format: "NDHWC" or "NCDHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      count_include_pad: Whether padding counts as zeros in the average. By default it is left out.
        The part of a window that `ceil_mode` lets extend past the padding never counts.
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Returns:
      The average of each window, in the dtype and layout of `input`.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return _pool(3, input, windows, name, count_include_pad, size_bound)


@calls.public
def avg_pool(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = None,
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """Average pooling like `tf.nn.avg_pool`. Window sizes and strides may be tensors.

    >>> dp.avg_pool(tf.ones([1, 9, 3]), tf.constant(3), 2, "SAME").shape
    TensorShape([1, 5, 3])

    Args:
      input: A float tensor of rank 3, 4 or 5, with a batch axis, 1 to 3 spatial axes and channels.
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
      count_include_pad: Whether padding counts as zeros in the average. By default it is left out.
        The part of a window that `ceil_mode` lets extend past the padding never counts.
      size_bound: An upper bound on the output's spatial size, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The average of each window, in the dtype and layout of `input`.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return _pool(None, input, windows, name, count_include_pad, size_bound)


def _pool(
    spatial_rank: int | None,
    input: Any,
    windows: Windows,
    name: str | None,
    count_include_pad: bool,
    size_bound: IntegersLike,
) -> tf.Tensor:
    if size_bound is None:
        result = shortcut.pool("AvgPoolDynamic", spatial_rank, input, windows, count_include_pad)
        if result is not None:
            return result
    with calls.name_scope(name, f"AvgPool{spatial_rank or 'N'}d", input) as scope:
        input = read.float_tensor("input", input)
        rank = spatial_rank or read.spatial_rank("input", input.shape.rank, windows.data_format)
        geometry, attrs = windows.read(rank, size_bound)
        attrs["spatial_rank"] = rank
        attrs["count_include_pad"] = read.flag("count_include_pad", count_include_pad)
        return calls.call(OPS["AvgPoolDynamic"], input, geometry, attrs, scope)
