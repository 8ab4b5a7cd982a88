"""Samples images at any positions: those of a grid, or those that a matrix gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._api import calls, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._api.resizing import resize
from tf_dynpool._api.resizing_nd import resize3d
from tf_dynpool._ops import checks, tensors
from tf_dynpool._ops.table import OPS, Op
from tf_dynpool._stock.carriers import convert

METHODS = OPS["WarpDynamic"].choices("method")
FILL_MODES = OPS["WarpDynamic"].choices("fill_mode")
_PADDINGS = {"zeros": "constant", "border": "nearest", "reflection": "reflect"}


@calls.public
def grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    name: str | None = None,
    *,
    data_format: str | None = None,
    dtype: Any = None,
) -> tf.Tensor:
    """Samples images or volumes at the positions in a grid, as PyTorch and ONNX do.

    >>> row = tf.reshape([0.0, 4.0, 8.0], [1, 1, 3, 1])
    >>> dp.grid_sample(row, [[[[0.5, 0], [-1, 0]]]], align_corners=True).numpy().ravel().tolist()
    [6.0, 0.0]

    Input and grid both get gradients. A position that is not finite gives NaN, or 0 in an integer
    type, and no gradient. See docs/warps.md.

    Args:
      input: A float or integer tensor of rank 4 or 5.
      grid: `[batch, h, w, 2]` as x, y, or `[batch, d, h, w, 3]` as x, y, z. The input runs from -1
        to 1 along each axis.
      mode: "bilinear", "nearest" or "bicubic".
      padding_mode: What lies beyond the input: "zeros", "border" or "reflection".
      align_corners: Whether -1 and 1 are the centres of the outer pixels, or else their edges.
      name: A name for the op.
      data_format: Of the input and the result: "NHWC" (default) or "NCHW", or for volumes "NDHWC"
        or "NCDHW".
      dtype: The result's type; by default that of `input`. Integers round to nearest.

    Returns:
      A sample of each channel at each position.
    """
    attrs = {
        "method": read_choice("mode", mode, METHODS),
        "fill_mode": _PADDINGS[read_choice("padding_mode", padding_mode, tuple(_PADDINGS))],
        "align_corners": read.flag("align_corners", align_corners),
    }
    with calls.name_scope(name, "GridSample", input) as scope:
        input = read.number_tensor("input", input, or_bool=True)
        dtype = _result_type("input", input, attrs["method"], dtype)
        grid = tf.convert_to_tensor(read.floats("grid", grid, _real_for(input, dtype)))
        rank = read.spatial_rank("input", input.shape.rank or grid.shape.rank, data_format)
        if rank == 1:
            raise ValueError(
                f"`input` must be a batch of images or volumes, of rank 4 or 5, but has shape "
                f"{input.shape}, and `grid` has {grid.shape}. Add an axis with tf.expand_dims."
            )
        attrs |= {"spatial_rank": rank, "data_format": read.data_format(data_format, rank)}
        return _sample(OPS["GridSampleDynamic"], [input, grid], {}, attrs, dtype, scope)


@calls.public
def affine_grid(
    theta: Any,
    size: IntegersLike,
    align_corners: bool = False,
    name: str | None = None,
    *,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """The grid for `grid_sample` that a batch of affine matrices gives, as in PyTorch and ONNX.

    >>> dp.affine_grid([[[1, 0, 0], [0, 1, 0]]], [1, 2]).numpy().tolist()
    [[[[-0.5, 0.0], [0.5, 0.0]]]]

    Args:
      theta: `[batch, 2, 3]` or `[batch, 3, 4]`. Each takes a position of the output, from -1 to 1,
        to one of the input.
      size: The spatial size only: `[height, width]` or `[depth, height, width]`. Each may be an
        integer, a tensor or a variable.
      align_corners: As for `grid_sample`, which must be given the same.
      name: A name for the ops.
      size_bound: An upper bound on `size`, with which XLA compiles once for all.

    Returns:
      `[batch, *size, 2 or 3]`, in float64 if `theta` is a tensor of that type, and else in float32.
    """
    is_aligned = read.flag("align_corners", align_corners)
    with calls.name_scope(name, "AffineGrid", theta):
        is_wide = getattr(theta, "dtype", None) == tf.float64
        theta = tf.convert_to_tensor(
            read.floats("theta", theta, tf.float64 if is_wide else tf.float32)
        )
        counts = _spatial_size(size, theta, size_bound)
        rank = len(counts)
        theta = tf.ensure_shape(theta, [None, rank, rank + 1])
        # Sums of products would be less exact as a matrix product on a GPU.
        columns = [theta[(slice(None), *[None] * rank, ..., i)] for i in range(rank + 1)]
        grid = columns[rank]
        for axis, count in enumerate(counts):
            steps, last = tf.cast(tf.range(count), theta.dtype), tf.cast(count - 1, theta.dtype)
            along = (2 * steps - last) / (tf.maximum(last, 1) if is_aligned else last + 1)
            grid += columns[rank - 1 - axis] * along[(slice(None), *[None] * (rank - axis))]
        return grid


def _spatial_size(size: Any, theta: tf.Tensor, size_bound: Any) -> list[Any]:
    """Each of its entries."""
    given = read.integers("size", size)
    length = (
        len(given) if isinstance(given, tuple) else tf.convert_to_tensor(given).shape.num_elements()
    )
    rank = (theta.shape[1] if theta.shape.rank == 3 else None) or length
    if rank not in (2, 3) or not theta.shape.is_compatible_with([None, rank, rank + 1]):
        raise ValueError(
            f"`theta` must have the shape [batch, 2, 3] or [batch, 3, 4], but has {theta.shape}, "
            f"and `size` is {size!r}."
        )
    if length not in (None, rank):
        raise ValueError(
            f"`size` must be the {rank} spatial sizes, without the batch and the channels, but is "
            f"{size!r}."
        )
    if not isinstance(given, tuple):
        given = tuple(tf.unstack(given, rank))
    if size_bound is None and not any(map(tf.is_tensor, given)):
        return list(given)
    # A resize checks the size, and only its result's shape can tell XLA the bound.
    nothing = tf.zeros([*[1] * rank, 0])
    resized = (resize if rank == 2 else resize3d)(nothing, given, "nearest", size_bound=size_bound)
    return tensors.extents(resized)[:-1]


@calls.public
def warp(
    images: Any,
    transforms: Any,
    size: IntegersLike = None,
    method: str = "bilinear",
    name: str | None = None,
    *,
    fill_mode: str = "constant",
    fill_value: Any = 0,
    data_format: str | None = "NHWC",
    dtype: Any = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """An affine or projective transform, as stock's `ImageProjectiveTransformV3`.

    >>> row = tf.reshape([2.0, 4.0, 8.0], [1, 1, 3, 1])
    >>> dp.warp(row, [[1, 0, 0.5], [0, 1, 0]]).numpy().ravel().tolist()
    [3.0, 6.0, 4.0]

    It compiles, and images and transforms both get their true gradients. See docs/warps.md.

    Args:
      images: A float or integer tensor of rank 4, or one image of rank 3.
      transforms: Each takes an output pixel's x, y to the input's. It is stock's 8 numbers, or a
        2 x 3 or 3 x 3 matrix. Give one for all images, or a batch with one for each.
      size: The result's `[height, width]`; by default that of `images`. Each may be an integer, a
        tensor or a variable.
      method: "bilinear", "nearest" or "bicubic".
      name: A name for the op.
      fill_mode: What lies beyond the images: "constant", "nearest", "reflect" or "wrap".
      fill_value: For "constant": one number, or one for each channel.
      data_format: "NHWC" or "NCHW", of both the images and the result.
      dtype: The result's type; by default that of `images`. Integers round to nearest.
      size_bound: An upper bound on `size`, with which XLA compiles once for all.

    Returns:
      The warped images.
    """
    attrs = {
        "method": read_choice("method", method, METHODS),
        "fill_mode": read_choice("fill_mode", fill_mode, FILL_MODES),
        "data_format": read.data_format(data_format),
        "size_bound": read.size_bound(size_bound, 2),
    }
    with calls.name_scope(name, "Warp", images) as scope:
        images = read.number_tensor("images", images, or_bool=True)
        if images.shape.rank not in (None, 3, 4):
            raise ValueError(
                f"`images` must have rank 4, or 3 for one image, but have shape {images.shape}."
            )
        is_single = images.shape.rank == 3
        images = images[None] if is_single else images
        images = images if images.shape.rank else tf.ensure_shape(images, [None] * 4)
        dtype = _result_type("images", images, attrs["method"], dtype)
        batch, *rest = tensors.extents(images)
        channels = rest.pop(0 if attrs["data_format"] == "NCHW" else -1)
        real = _real_for(images, dtype)
        transforms = read.floats("transforms", transforms, real)
        fill = _fill_of_channels(
            fill_value, channels, attrs["fill_mode"], dtype if real == tf.float32 else real
        )
        data = [images, matrices_for(batch, transforms), fill]
        geometry = {"size": tuple(rest) if size is None else read.integers("size", size)}
        warped = _sample(OPS["WarpDynamic"], data, geometry, attrs, dtype, scope)
        return warped[0] if is_single else warped


def read_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    """Stock's op has its choices in capitals, and Keras in small letters."""
    return sampling.read_method(name, value.lower() if isinstance(value, str) else value, choices)


def _result_type(name: str, images: tf.Tensor, method: Any, dtype: Any) -> tf.DType:
    wanted = sampling.read_dtype(dtype) or images.dtype
    return sampling.result_type(name, images.dtype, method, wanted)


def _real_for(images: tf.Tensor, dtype: tf.DType) -> tf.DType:
    return tf.float64 if tf.float64 in (images.dtype, dtype) else tf.float32


def _sample(
    op: Op,
    data: list[tf.Tensor],
    geometry: Mapping[str, Any],
    attrs: dict[str, Any],
    dtype: tf.DType,
    name: str | None,
) -> tf.Tensor:
    def run(images: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        if attrs["method"] == "nearest" and images.dtype.is_integer and dtype.is_integer:
            # A float32 could not carry every value from one type to the other.
            images = convert(images, dtype)
        return calls.call(op, [images, *data[1:]], geometry, attrs | {"dtype": dtype}, name)

    return sampling.with_types(run, data[0], dtype)


def _fill_of_channels(fill_value: Any, channels: Any, fill_mode: Any, dtype: tf.DType) -> tf.Tensor:
    """In float64, but only from the last step on, since TFLite cannot compute in that type."""
    is_narrow = getattr(fill_value, "dtype", None) == tf.float32 or dtype == tf.float32
    fill = read.floats("fill_value", fill_value, tf.float32 if is_narrow else tf.float64)
    if not any(tf.TensorShape(fill.shape).is_compatible_with(s) for s in ([], [None])):
        raise ValueError(
            f"`fill_value` must be one number, or one for each channel, but has shape {fill.shape}."
        )
    if fill_mode != "constant":
        # A tap of no weight reads it, and must not spread a NaN.
        ops = np if isinstance(fill, np.ndarray) else tf.experimental.numpy
        fill = ops.where(abs(fill) < np.inf, fill, ops.zeros_like(fill))
    if isinstance(fill, np.ndarray):
        if fill.size == 1 and isinstance(channels, int):
            return tf.constant(np.full(channels, fill.item()))
        if (np.abs(fill) < 2**24).all() and (fill.astype(np.float32) == fill).all():
            fill = fill.astype(np.float32)
    message = (
        "`fill_value` has {} entries, but `images` have {} channels. Give one, or one for each."
    )
    return tf.cast(checks.repeated(tf.reshape(fill, [-1]), channels, message), tf.float64)


def matrices_for(batch: Any, transforms: Any) -> tf.Tensor:
    """A 3 x 3 matrix for each image, from transforms in any of the forms that `warp` takes."""
    shape = tf.TensorShape(transforms.shape)
    forms = [
        form for form in ([8], [2, 3], [3, 3]) if shape.rank and shape.rank - len(form) in (0, 1)
    ]
    forms = [form for form in forms if shape[-len(form) :].is_compatible_with(form)]
    if len(forms) != 1:
        raise ValueError(
            "`transforms` must be 8 numbers, a 2 x 3 or a 3 x 3 matrix, or a batch of those, but "
            f"has shape {shape}. If that is unknown, give it with tf.ensure_shape."
        )
    count = int(np.prod(forms[0]))
    rest = [0, 0, 1][count - 6 :]
    if isinstance(transforms, np.ndarray):
        rows = transforms.reshape(-1, count)
        rows = np.hstack([rows, np.tile(np.array(rest, rows.dtype), [len(rows), 1])])
        matrices = tf.constant(rows.reshape(-1, 3, 3))
    else:
        if not shape[-len(forms[0]) :].is_fully_defined():
            transforms = tf.ensure_shape(transforms, [*shape[: -len(forms[0])], *forms[0]])
        rows = tf.reshape(transforms, [-1, count])
        if rest:
            ends = tf.tile(tf.constant([rest], rows.dtype), [tensors.extents(rows)[0], 1])
            rows = tf.concat([rows, ends], 1)
        matrices = tf.reshape(rows, [-1, 3, 3])
    message = "There are {} `transforms` for {} images. Give one for all, or one for each."
    return checks.repeated(matrices, batch, message)
