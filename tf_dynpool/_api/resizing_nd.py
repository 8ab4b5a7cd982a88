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
    """Resizes signals along one axis, to a size or by a scale that may be a tensor.

    >>> dp.resize1d([[[0.0], [4.0]]], tf.constant(4), "linear")[0, :, 0].numpy().tolist()
    [0.0, 1.0, 3.0, 4.0]

    Args:
      input: A float or integer tensor `[..., width, channels]`. The nearest methods also accept
        bool.
      size: The new width: an integer, a tensor or a variable.
      method: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". "linear" and "trilinear" are aliases of "bilinear".
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      name: A name for the op.
      scale: A factor to use instead of `size`. The new size is rounded down, and is at least 1.
      align_corners: Whether the centres of the first and last samples stay in place. Only
        "bilinear", "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without
        `antialias`.
      data_format: "NWC", or "NCW" for `[..., channels, width]`.
      dtype: The result's dtype. The default is float32, or the dtype of `input` for the nearest
        methods. Integer results round to nearest even and saturate. Positions and arithmetic are
        float64 if `dtype` is float64, and float32 otherwise.
      valid_size: For a padded batch, the true width of each signal, with shape `[batch..., 1]`.
        Each signal is resized as if it were cropped to that size.
      size_bound: An upper bound on the output's width, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Returns:
      The resized signals.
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
    """Resizes volumes along three axes, to a size or by a scale that may be a tensor.

    >>> dp.resize3d(tf.ones([1, 4, 6, 6, 3]), scale=2, method="trilinear").shape
    TensorShape([1, 8, 12, 12, 3])

    Args:
      input: A float or integer tensor `[..., depth, height, width, channels]`. The nearest methods
        also accept bool.
      size: The new `[depth, height, width]`. Each value may be an integer, a tensor or a variable.
      method: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". "linear" and "trilinear" are aliases of "bilinear".
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      name: A name for the op.
      scale: One factor, or one per axis, to use instead of `size`. The new size is rounded down,
        and is at least 1.
      align_corners: Whether the centres of the corner voxels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without `antialias`.
      data_format: "NDHWC", or "NCDHW" for `[..., channels, depth, height, width]`.
      dtype: The result's dtype. The default is float32, or the dtype of `input` for the nearest
        methods. Integer results round to nearest even and saturate. Positions and arithmetic are
        float64 if `dtype` is float64, and float32 otherwise.
      valid_size: For a padded batch, the true size of each volume, with shape `[batch..., 3]`. Each
        volume is resized as if it were cropped to that size.
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Returns:
      The resized volumes.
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
