"""Computes the shape of a pool's output without running the pool."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.windows import Windows
from tf_dynpool._ops import nodes
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE


@calls.public
def pool_output_shape(
    input_shape: IntegersLike,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
) -> tf.TensorShape | tf.Tensor:
    """Returns the output shape of `max_pool` or `avg_pool`, without running the pool.

    >>> dp.pool_output_shape((None, 32, None, 3), 3, 2, "VALID", dilations=2)
    TensorShape([None, 14, None, 3])

    Args:
      input_shape: The shape of the pool's input, which has 3 to 5 axes. It may be a `TensorShape`,
        a list of integers and None, a tensor, or a list that holds tensors.
      ksize: The window size: a scalar, or 1, n or n + 2 values for n spatial axes. Each value may
        be an integer, a tensor or a variable. None means 1.
      strides: The distance between windows, in the same forms as `ksize`.
      padding: "SAME", "VALID", or a `[before, after]` pair for every axis, including batch and
        channels.
      data_format: The layout, such as "NHWC" or "NCDHW". None means channels last.
      dilations: The distance between the elements of a window, in the same forms as `ksize`.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "SAME".

    Returns:
      A tensor if `input_shape` is a tensor or holds one, and otherwise a `TensorShape`.
    """
    windows = Windows(ksize, strides, padding, data_format, dilations, ceil_mode)
    extents = read.entries(input_shape)
    if not read.is_tensor(input_shape) and not any(map(read.is_tensor, extents or ())):
        shape = _static_shape(input_shape, extents)
        if shape.rank is None and data_format is None:
            return shape
        spatial_rank = read.spatial_rank("input_shape", shape.rank, data_format)
        geometry, attrs = windows.read_for_max(spatial_rank, None)
        return nodes.infer_shape(
            OPS["MaxPoolDynamic"], tf.TensorSpec(shape), geometry, attrs, read_tensors=True
        )

    given = read.integers("input_shape", input_shape, minimum=0)
    rank = len(given) if isinstance(given, tuple) else given.shape.num_elements()
    spatial_rank = read.spatial_rank("input_shape", rank, data_format)
    geometry, attrs = windows.read_for_max(spatial_rank, None)
    del attrs["size_bound"]
    attrs["fixed_channels"] = False
    return calls.call(OUTPUT_SHAPE, None, geometry | {"input_shape": given}, attrs, None)


def _static_shape(input_shape: Any, extents: list[Any] | None) -> tf.TensorShape:
    if isinstance(input_shape, tf.TensorShape):
        return input_shape
    if extents is None:
        raise TypeError(
            f"`input_shape` must be a TensorShape, a list or a tensor, but is {input_shape!r}."
        )
    return tf.TensorShape(
        [None if e is None else read.integers("input_shape", [e], 0)[0] for e in extents]
    )
