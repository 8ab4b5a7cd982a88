"""Pooling to a given output size."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read
from tf_dynpool._api.max_pooling import pool_extremes
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops import tensors
from tf_dynpool._ops.table import OPS

_OP_NAMES = {"MAX": "AdaptiveMaxPoolDynamic", "AVG": "AdaptiveAvgPoolDynamic"}


@calls.public
def adaptive_max_pool(
    input: Any,
    output_size: IntegersLike,
    data_format: str | None = None,
    name: str | None = None,
    *,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """The maxima of `output_size` bins per axis, whatever the size of the input.

    >>> dp.adaptive_max_pool(tf.reshape(tf.range(5), [1, 5, 1]), 3)[0, :, 0].numpy().tolist()
    [1, 3, 4]

    Bin `i` of `n` covers `floor(i * in / n)` up to `ceil((i + 1) * in / n)`, as in PyTorch.

    Args:
      input: A float, integer or bool tensor of rank 3, 4 or 5.
      output_size: A scalar, or one value per spatial axis. Each may be an integer, a
        tensor or a variable, and may exceed the input's size.
      data_format: Such as "NHWC" or "NCDHW". None means channels last.
      name: A name for the op.
      valid_size: For a padded batch, the true spatial size of each example. Each is
        pooled as if cropped to that.
      size_bound: An upper bound on `output_size`, with which XLA compiles once for all.
    """
    with calls.name_scope(name, "AdaptiveMaxPool", input) as scope:
        return _pool("MAX", input, output_size, data_format, scope, valid_size, size_bound)


@calls.public
def adaptive_avg_pool(
    input: Any,
    output_size: IntegersLike,
    data_format: str | None = None,
    name: str | None = None,
    *,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """The averages of the bins of `adaptive_max_pool`, for a float `input`.

    >>> dp.adaptive_avg_pool(tf.reshape(tf.range(5.0), [1, 5, 1]), 3)[0, :, 0].numpy().tolist()
    [0.5, 2.0, 3.5]
    """
    with calls.name_scope(name, "AdaptiveAvgPool", input) as scope:
        return _pool("AVG", input, output_size, data_format, scope, valid_size, size_bound)


@calls.public
def spatial_pyramid_pool(
    input: Any,
    levels: IntegersLike,
    pooling_type: str = "MAX",
    data_format: str | None = None,
    name: str | None = None,
    *,
    valid_size: IntegersLike = None,
) -> tf.Tensor:
    """Features of a fixed length, from images of any size.

    >>> dp.spatial_pyramid_pool(tf.ones([2, 13, 9, 8]), [1, 2, 4]).shape
    TensorShape([2, 168])

    Args:
      input: A tensor of rank 4.
      levels: Python integers. Each pools the input adaptively to `level x level`.
      pooling_type: "MAX" or "AVG".
      data_format, name, valid_size: As for `adaptive_max_pool`.

    Returns:
      The levels side by side, each flattened in the layout of `input`.
    """
    sizes, pooling_type = read_pyramid(levels, pooling_type)
    data_format = read.data_format(data_format)
    with calls.name_scope(name, "SpatialPyramidPool", input) as scope:
        input = read.number_tensor("input", input, or_bool=pooling_type == "MAX")
        if input.shape.rank not in (None, 4):
            raise ValueError(f"`input` must have rank 4, but has shape {input.shape}.")
        features = []
        for size in sizes:
            pooled = _pool(pooling_type, input, size, data_format, None, valid_size, None)
            batch, first, second, third = tensors.extents(pooled)
            features.append(tf.reshape(pooled, [batch, first * second * third]))
        return tf.concat(features, 1, name=scope)


def read_pyramid(levels: IntegersLike, pooling_type: str) -> tuple[tuple[int, ...], str]:
    if not isinstance(pooling_type, str) or pooling_type.upper() not in _OP_NAMES:
        raise ValueError(f'`pooling_type` must be "MAX" or "AVG", but is {pooling_type!r}.')
    sizes = read.integers("levels", levels)
    if not isinstance(sizes, tuple) or any(map(read.is_tensor, sizes)):
        raise TypeError(f"`levels` must be a list of Python integers, but is {levels!r}.")
    if not sizes:
        raise ValueError(f"`levels` must hold at least one level, but is {levels!r}.")
    return sizes, pooling_type.upper()


def _pool(
    pooling_type: str,
    input: Any,
    output_size: IntegersLike,
    data_format: str | None,
    name: str | None,
    valid_size: IntegersLike,
    size_bound: IntegersLike,
) -> tf.Tensor:
    is_max = pooling_type == "MAX"
    input = (
        read.number_tensor("input", input, True) if is_max else read.float_tensor("input", input)
    )
    sizes = read.integers("output_size", output_size)
    rank = input.shape.rank
    if rank is None and data_format is None and isinstance(sizes, tuple):
        rank = len(sizes) + 2
    spatial_rank = read.spatial_rank("input", rank, data_format)
    geometry = {"output_size": sizes, "valid_size": read.valid_size(valid_size)}
    attrs = {
        "data_format": read.data_format(data_format, spatial_rank),
        "spatial_rank": spatial_rank,
        "size_bound": read.size_bound(size_bound, spatial_rank),
    }
    return pool_extremes(OPS[_OP_NAMES[pooling_type]], input, geometry, attrs, name)
