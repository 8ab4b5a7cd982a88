"""Min pooling, which is erosion."""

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
    """The minimum of each window, with the arguments of `max_pool2d`.

    >>> mask = tf.constant([[[[True], [True], [True], [False]]]])
    >>> dp.min_pool2d(mask, [1, 3], 1, "SAME")[0, 0, :, 0].numpy().tolist()
    [True, True, False, False]

    Padding and NaN never win. A window with nothing else gives `inf`, or the highest integer.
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
    """`min_pool2d` for one spatial axis.

    >>> dp.min_pool1d([[[1], [5], [2], [0]]], tf.constant(2), 2, "VALID").numpy().tolist()
    [[[1], [0]]]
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
    """`min_pool2d` for three spatial axes.

    >>> dp.min_pool3d(tf.ones([1, 8, 6, 6, 3]), [tf.constant(4), 2, 2], 2, "VALID").shape
    TensorShape([1, 3, 3, 3, 3])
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
    """`min_pool1d`, `min_pool2d` or `min_pool3d`, by the rank of `input`.

    >>> dp.min_pool(tf.ones([1, 9, 3]), tf.constant(3), 2, "SAME").shape
    TensorShape([1, 5, 3])
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    return pool("MinPoolDynamic", None, input, windows, name, size_bound)
