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
    """Divides each spatial axis into `output_size` bins, and takes the maximum of each bin.

    >>> dp.adaptive_max_pool(tf.reshape(tf.range(5), [1, 5, 1]), 3)[0, :, 0].numpy().tolist()
    [1, 3, 4]

    Along an axis of length `in`, bin `i` of `n` runs from `floor(i * in / n)` up to
    `ceil((i + 1) * in / n)`, as in PyTorch.

    Args:
      input: A float, integer or bool tensor of rank 3, 4 or 5, with a batch axis, 1 to 3 spatial
        axes and channels.
      output_size: The number of bins: a scalar, or one value per spatial axis. Each value may be an
        integer, a tensor or a variable, and may exceed the input's size.
      data_format: The layout, such as "NHWC" or "NCDHW". None means channels last.
      name: A name for the op.
      valid_size: For a padded batch, the true spatial size of each example, with shape
        `[batch, spatial axes]`. Each example is pooled as if it were cropped to that size.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The maximum of each bin, in the dtype and layout of `input`.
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
    """Divides each spatial axis into `output_size` bins, and takes the average of each bin.

    >>> dp.adaptive_avg_pool(tf.reshape(tf.range(5.0), [1, 5, 1]), 3)[0, :, 0].numpy().tolist()
    [0.5, 2.0, 3.5]

    Along an axis of length `in`, bin `i` of `n` runs from `floor(i * in / n)` up to
    `ceil((i + 1) * in / n)`, as in PyTorch.

    Args:
      input: A float tensor of rank 3, 4 or 5, with a batch axis, 1 to 3 spatial axes and channels.
      output_size: The number of bins: a scalar, or one value per spatial axis. Each value may be an
        integer, a tensor or a variable, and may exceed the input's size.
      data_format: The layout, such as "NHWC" or "NCDHW". None means channels last.
      name: A name for the op.
      valid_size: For a padded batch, the true spatial size of each example, with shape
        `[batch, spatial axes]`. Each example is pooled as if it were cropped to that size.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The average of each bin, in the dtype and layout of `input`.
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
    """Pools images of any size to feature vectors of a fixed length.

    >>> dp.spatial_pyramid_pool(tf.ones([2, 13, 9, 8]), [1, 2, 4]).shape
    TensorShape([2, 168])

    Args:
      input: A float tensor of rank 4. "MAX" also accepts integers and bool.
      levels: A list of Python integers. For each level, the image is divided into `level x level`
        bins, and each bin is pooled to one value per channel.
      pooling_type: "MAX" or "AVG".
      data_format: "NHWC" or "NCHW". None means "NHWC".
      name: A name for the op.
      valid_size: For a padded batch, the true size of each image, with shape `[batch, 2]`. Each
        image is pooled as if it were cropped to that size.

    Returns:
      A tensor `[batch, channels * sum(level ** 2)]`. Each level is flattened in the layout of
      `input`, and the levels are concatenated.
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
