"""Resizing signals and volumes."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops.table import OPS

METHODS = (*sampling.METHODS, "linear", "trilinear")


@calls.public
def resize1d(
    input: Any,
    size: IntegersLike = None,
    method: str = "bilinear",
    antialias: bool = False,
    name: str | None = None,
    *,
    scale: Any = None,
    align_corners: bool = False,
    data_format: str | None = "NWC",
    dtype: Any = None,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`resize` along one axis, of `[..., width, channels]`.

    >>> dp.resize1d([[[0.0], [4.0]]], tf.constant(4), "linear")[0, :, 0].numpy().tolist()
    [0.0, 1.0, 3.0, 4.0]

    `size` is one integer, and `valid_size` is `[batch..., 1]`. The methods "linear" and
    "trilinear" mean "bilinear".
    """
    return resize_axes(
        1,
        input,
        size,
        method,
        antialias,
        name,
        scale=scale,
        align_corners=align_corners,
        data_format=data_format,
        dtype=dtype,
        valid_size=valid_size,
        size_bound=size_bound,
    )


@calls.public
def resize3d(
    input: Any,
    size: IntegersLike = None,
    method: str = "bilinear",
    antialias: bool = False,
    name: str | None = None,
    *,
    scale: Any = None,
    align_corners: bool = False,
    data_format: str | None = "NDHWC",
    dtype: Any = None,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`resize` along three axes, of `[..., depth, height, width, channels]`.

    >>> dp.resize3d(tf.ones([1, 4, 6, 6, 3]), scale=2, method="trilinear").shape
    TensorShape([1, 8, 12, 12, 3])

    `size` is `[depth, height, width]`, and `valid_size` is `[batch..., 3]`. The methods "linear"
    and "trilinear" mean "bilinear".
    """
    return resize_axes(
        3,
        input,
        size,
        method,
        antialias,
        name,
        scale=scale,
        align_corners=align_corners,
        data_format=data_format,
        dtype=dtype,
        valid_size=valid_size,
        size_bound=size_bound,
    )


def resize_axes(
    rank: int,
    input: Any,
    size: IntegersLike,
    method: str,
    antialias: bool = False,
    name: str | None = None,
    *,
    scale: Any,
    align_corners: bool,
    data_format: str | None,
    dtype: Any,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike,
    float64_positions: bool = False,
) -> tf.Tensor:
    is_linear = sampling.read_method("method", method, METHODS).endswith("linear")
    method, dtype = "bilinear" if is_linear else method, sampling.read_dtype(dtype)
    attrs: dict[str, Any] = sampling.filter_attrs(method, antialias, dtype) | {
        "spatial_rank": rank,
        "align_corners": read.flag("align_corners", align_corners),
        "data_format": read.data_format(data_format, rank),
        "size_bound": read.size_bound(size_bound, rank),
    }
    attrs["float64_positions"] |= float64_positions
    with calls.name_scope(name, f"resize{rank}d", input) as scope:
        input = read.number_tensor("input", input, or_bool=True)
        geometry = sampling.read_size(size, scale, valid_size, rank)

        def call(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
            return calls.call(OPS["ResizeDynamic"], x, geometry, attrs | {"dtype": dtype}, scope)

        return sampling.with_types(
            call, input, sampling.result_type("input", input.dtype, method, dtype)
        )
