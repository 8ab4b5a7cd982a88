"""Max pooling that returns the index of each maximum, and unpooling with those indices."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._api import calls, read
from tf_dynpool._api.max_pooling import pool_extremes
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows
from tf_dynpool._ops.table import ARGMAX, OPS


class MaxPoolWithArgmax(NamedTuple):
    output: tf.Tensor
    argmax: tf.Tensor


@calls.public
def max_pool_with_argmax(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NHWC",
    output_dtype: Any = tf.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> MaxPoolWithArgmax:
    """Max pooling that also returns where each maximum is, like `tf.nn.max_pool_with_argmax`.

    >>> output, argmax = dp.max_pool_with_argmax([[[[1], [7], [7], [3]]]], [1, 2], 2, "VALID")
    >>> output.numpy().ravel().tolist(), argmax.numpy().ravel().tolist()
    ([7, 7], [1, 2])

    Args:
      input: A float, integer or bool tensor of rank 3, 4 or 5.
      ksize: The window size: a scalar, or 1, n or n + 2 values for n spatial axes. Each value may
        be an integer, a tensor or a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for every axis, including batch and
        channels.
      data_format: The layout, which also sets the number of spatial axes: "NWC" or "NCW" for one,
        "NHWC" or "NCHW" for two, and "NDHWC" or "NCDHW" for three. None means channels last, with
        the rank of `input`.
      output_dtype: The dtype of the indices, int32 or int64.
      include_batch_in_index: Whether an index counts from the start of the batch, instead of from
        the start of its example.
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".
      size_bound: An upper bound on the output's spatial size, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      A named tuple `(output, argmax)`. `output` holds the maximum of each window. `argmax` holds
      the index of the window's first element that equals the maximum, in the example flattened in
      its own layout. The index is -1 for a window that holds only padding.
    """
    index_type = (
        tf.int64 if output_dtype is None else read.number_dtype("output_dtype", output_dtype)
    )
    if index_type not in (tf.int32, tf.int64):
        raise TypeError(f"`output_dtype` must be tf.int32 or tf.int64, but is {output_dtype!r}.")
    counts_batch = read.flag("include_batch_in_index", include_batch_in_index)
    with calls.name_scope(name, "MaxPoolWithArgmax", input) as scope:
        input = read.number_tensor("input", input, or_bool=True)
        rank = read.spatial_rank(
            "input", None if data_format else input.shape.rank or 4, data_format
        )
        windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
        geometry, attrs = windows.read(rank, size_bound)
        attrs["spatial_rank"] = rank
        own_attrs = {"output_dtype": index_type, "include_batch_in_index": counts_batch}
        numbers = tf.cast(input, tf.uint8) if input.dtype == tf.bool else input
        argmax = calls.call(ARGMAX, numbers, geometry, attrs | own_attrs, None)
        attrs["fixed_channels"] = True
        output = pool_extremes(OPS["MaxPoolDynamic"], input, geometry, attrs, scope)
        return MaxPoolWithArgmax(output, argmax)


@calls.public
def max_unpool(
    values: Any,
    argmax: Any,
    like: Any,
    name: str | None = None,
    *,
    include_batch_in_index: bool = False,
    accumulate: bool = True,
) -> tf.Tensor:
    """Scatters values to the positions of a max pool's maxima, and fills the rest with zeros.

    >>> x = tf.constant([[[1.0], [7.0], [5.0], [3.0]]])
    >>> pooled, argmax = dp.max_pool_with_argmax(x, 2, 2, "VALID", "NWC")
    >>> dp.max_unpool(pooled, argmax, x)[0, :, 0].numpy().tolist()
    [0.0, 7.0, 5.0, 0.0]

    Args:
      values: A float, integer or bool tensor with the shape of `argmax`.
      argmax: The flat indices that `max_pool_with_argmax` returned. An index of -1 is skipped.
      like: The input of that pool. Only its shape is used.
      name: A name for the op.
      include_batch_in_index: Whether the indices count from the start of the batch. Pass the same
        value as to `max_pool_with_argmax`.
      accumulate: Whether to sum values that share an index, which happens if windows overlap. If
        false, the last value is kept, as in PyTorch, and only that value gets a gradient.

    Returns:
      A tensor with the shape of `like` and the dtype of `values`.
    """
    attrs = {
        "include_batch_in_index": read.flag("include_batch_in_index", include_batch_in_index),
        "accumulate": read.flag("accumulate", accumulate),
    }
    with calls.name_scope(name, "MaxUnpool", values) as scope:
        values = read.number_tensor("values", values, or_bool=True)
        argmax = tf.convert_to_tensor(read.indices("argmax", argmax))
        like = read.number_tensor("like", like, or_bool=True)
        like = tf.cast(like, tf.uint8) if like.dtype == tf.bool else like
        numbers = tf.cast(values, tf.int32) if values.dtype == tf.bool else values
        result = calls.call(OPS["MaxUnpoolDynamic"], [numbers, argmax, like], {}, attrs, scope)
        return tf.cast(result, tf.bool) if values.dtype == tf.bool else result
