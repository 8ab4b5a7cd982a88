"""Where each maximum came from, and the way back there."""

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
    """`tf.nn.max_pool_with_argmax`: a max pool, and where each maximum came from.

    >>> output, argmax = dp.max_pool_with_argmax([[[[1], [7], [7], [3]]]], [1, 2], 2, "VALID")
    >>> output.numpy().ravel().tolist(), argmax.numpy().ravel().tolist()
    ([7, 7], [1, 2])

    Args:
      data_format: It also tells the number of spatial axes, as "NWC" and "NCDHW" do. None means
        channels last, at the rank of `input`.
      output_dtype: The type of the indices, int32 or int64.
      include_batch_in_index: Whether they count through the whole batch.

    Returns:
      The maxima, and the flat index of the first element that equals each, within one
      example in its own layout. A window that holds only padding gives -1.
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
    """Zeros in the shape of a pool's input, with each value added where its maximum came from.

    >>> x = tf.constant([[[1.0], [7.0], [5.0], [3.0]]])
    >>> pooled, argmax = dp.max_pool_with_argmax(x, 2, 2, "VALID", "NWC")
    >>> dp.max_unpool(pooled, argmax, x)[0, :, 0].numpy().tolist()
    [0.0, 7.0, 5.0, 0.0]

    Args:
      values: A float or integer tensor in the shape of `argmax`.
      argmax: From `max_pool_with_argmax`. An index of -1 is skipped.
      like: That pool's input. Only its shape counts.
      name: A name for the op.
      include_batch_in_index: As it was for that pool.
      accumulate: Whether values that share an index, as overlapping windows do, are added up. If
        not, the last one stays, as in PyTorch, and only that one gets a gradient.
    """
    attrs = {
        "include_batch_in_index": read.flag("include_batch_in_index", include_batch_in_index),
        "accumulate": read.flag("accumulate", accumulate),
    }
    with calls.name_scope(name, "MaxUnpool", values) as scope:
        values = read.number_tensor("values", values)
        argmax = tf.convert_to_tensor(read.indices("argmax", argmax))
        like = read.number_tensor("like", like, or_bool=True)
        like = tf.cast(like, tf.uint8) if like.dtype == tf.bool else like
        return calls.call(OPS["MaxUnpoolDynamic"], [values, argmax, like], {}, attrs, scope)
