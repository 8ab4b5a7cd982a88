"""Where each maximum came from, and the way back there."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._api import calls, read
from tf_dynpool._api.max_pooling import pool_extremes
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows
from tf_dynpool._loader import ops
from tf_dynpool._ops import scopes
from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._stock.segments import segment_sum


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
    """
    counts_batch = read.flag("include_batch_in_index", include_batch_in_index)
    with calls.name_scope(name, "MaxUnpool", values):
        values = read.number_tensor("values", values)
        argmax = tf.convert_to_tensor(read.indices("argmax", argmax))
        like = read.number_tensor("like", like, or_bool=True)
        _check_static_shapes(values.shape, argmax.shape, like.shape)
        shape = tf.shape(like, tf.int64)
        extents = [shape[i] if n is None else n for i, n in enumerate(like.shape)]
        example, total = math.prod(extents[1:]), math.prod(extents)
        indices, limit = tf.cast(argmax, tf.int64), total if counts_batch else example
        checks = [] if scopes.is_stock() else [*_checks(values, indices, like, limit)]
        for check in checks:
            values = ops.bounded_check(values, *check)
        if not counts_batch:
            starts = tf.range(tf.shape(indices, tf.int64)[0]) * example
            starts = tf.reshape(starts, [-1, *[1] * (like.shape.rank - 1)])
            indices = tf.where(indices < 0, indices, indices + starts)
        if scopes.is_stock():
            return tf.reshape(segment_sum(values, indices, total), extents)
        # A negative segment is dropped.
        real = tf.float32 if values.dtype in (tf.float16, tf.bfloat16) else values.dtype
        sums = tf.math.unsorted_segment_sum(tf.cast(values, real), indices, total)
        result = tf.cast(tf.reshape(sums, extents), values.dtype)
        # Where XLA cannot raise, NaN in `values` alone would be dropped with a wrong index.
        for check in checks:
            result = ops.bounded_check(result, *check)
        return result


def _check_static_shapes(
    values: tf.TensorShape, argmax: tf.TensorShape, like: tf.TensorShape
) -> None:
    if not like.rank:
        raise ValueError(f"`like` must be the pool's input, of known rank, but has shape {like}.")
    expected = tf.TensorShape([like[0], *[None] * (like.rank - 1)])
    if not all(a.is_compatible_with(b) for a, b in ((values, argmax), (argmax, expected))):
        raise ValueError(
            "`values` and `argmax` must have one shape, with the rank and batch of `like`, but the "
            f"three have {values}, {argmax} and {like}."
        )


def _checks(
    values: tf.Tensor, indices: tf.Tensor, like: tf.Tensor, limit: Any
) -> Iterator[tuple[tf.Tensor, Any, str]]:
    """The arguments of each `BoundedCheck`. XLA and a GPU would drop a wrong index silently."""
    if not (values.shape.is_fully_defined() and indices.shape.is_fully_defined() and like.shape[0]):
        own, batch = tf.shape(values), tf.shape(like)[0]
        agree = tf.reduce_all(tf.equal(own, tf.shape(indices))) & tf.equal(own[0], batch)
        message = "`values` and `argmax` must have one shape, and the batch size of `like`, {}."
        yield agree, [batch], message
    limit = tf.cast(limit, tf.int64)
    lowest, highest = tf.reduce_min(indices), tf.reduce_max(indices)
    shown = tf.stack([limit - 1, tf.where(lowest < -1, lowest, highest)])
    yield (
        (lowest >= -1) & (highest < limit),
        tf.saturate_cast(shown, tf.int32),
        "`argmax` must be from -1 to {}, but holds {}. Give the pool's input as `like`, and its "
        "`include_batch_in_index`.",
    )
