"""Samples images at arbitrary positions, which come from a grid or from a transform matrix."""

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

    Both `input` and `grid` get gradients. At a position that is not finite, the result is NaN, or 0
    in an integer dtype, and there is no gradient. See docs/warps.md.

    Args:
      input: A float or integer tensor: a batch of images (rank 4) or of volumes (rank 5).
      grid: The positions to sample: `[batch, h, w, 2]` with x, y in the last axis, or
        `[batch, d, h, w, 3]` with x, y, z. The input spans -1 to 1 along each axis.
      mode: "bilinear", "nearest" or "bicubic".
      padding_mode: How to fill positions outside the input: "zeros", "border", which repeats the
        edge pixel, or "reflection".
      align_corners: If true, -1 and 1 are the centres of the outermost pixels. If false, they are
        the outer edges of those pixels.
      name: A name for the op.
      data_format: The layout of the input and the result: "NHWC" or "NCHW" for images, and "NDHWC"
        or "NCDHW" for volumes. None means channels last.
      dtype: The result's dtype. The default is that of `input`. Integers round to nearest.

    Returns:
      The samples, with the spatial size of `grid` and the channels of `input`.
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
    """Builds a grid for `grid_sample` from a batch of affine matrices, as PyTorch and ONNX do.

    >>> dp.affine_grid([[[1, 0, 0], [0, 1, 0]]], [1, 2]).numpy().tolist()
    [[[[-0.5, 0.0], [0.5, 0.0]]]]

    Args:
      theta: Shape `[batch, 2, 3]` for images, or `[batch, 3, 4]` for volumes. Each matrix maps an
        output position to an input position. Both run from -1 to 1 along each axis.
      size: The output's spatial size, without batch and channels: `[height, width]` or
        `[depth, height, width]`. Each value may be an integer, a tensor or a variable.
      align_corners: If true, -1 and 1 are the centres of the outermost pixels. If false, they are
        the outer edges of those pixels. Pass the same value to `grid_sample`.
      name: A name for the ops.
      size_bound: An upper bound on `size`, as one Python integer or one per axis. XLA then compiles
        once for all sizes up to the bound. A larger size is an error.

    Returns:
      A grid of shape `[batch, *size, 2]` or `[batch, *size, 3]`. It is float64 if `theta` is a
      float64 tensor, and float32 otherwise.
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
        # Multiply and add elementwise, because a matrix product would be less exact on a GPU.
        columns = [theta[(slice(None), *[None] * rank, ..., i)] for i in range(rank + 1)]
        grid = columns[rank]
        for axis, count in enumerate(counts):
            steps, last = tf.cast(tf.range(count), theta.dtype), tf.cast(count - 1, theta.dtype)
            along = (2 * steps - last) / (tf.maximum(last, 1) if is_aligned else last + 1)
            grid += columns[rank - 1 - axis] * along[(slice(None), *[None] * (rank - axis))]
        return grid


def _spatial_size(size: Any, theta: tf.Tensor, size_bound: Any) -> list[Any]:
    """Checks `size` against `theta`, and returns its entries as integers or scalar tensors."""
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
    # Resize an empty tensor to `size`. The resize validates the size, and XLA can learn the bound
    # only from the shape of its result.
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
    """Applies an affine or projective transform, like `tf.raw_ops.ImageProjectiveTransformV3`.

    >>> row = tf.reshape([2.0, 4.0, 8.0], [1, 1, 3, 1])
    >>> dp.warp(row, [[1, 0, 0.5], [0, 1, 0]]).numpy().ravel().tolist()
    [3.0, 6.0, 4.0]

    Unlike TensorFlow's built-in op, it compiles with XLA, and has correct gradients for both the
    images and the transforms. See docs/warps.md.

    Args:
      images: A float or integer tensor: a batch of images (rank 4) or one image (rank 3).
      transforms: One transform for all images, or a batch with one per image. A transform maps the
        x, y of an output pixel to a position in the input. It is a 2 x 3 or 3 x 3 matrix, or the
        built-in op's 8 numbers, which are a 3 x 3 matrix without its final 1.
      size: The result's `[height, width]`. The default is that of `images`. Each value may be an
        integer, a tensor or a variable.
      method: "bilinear", "nearest" or "bicubic".
      name: A name for the op.
      fill_mode: How to fill positions outside the image: "constant" uses `fill_value`, "nearest"
        repeats the edge pixel, "reflect" mirrors the image, and "wrap" repeats it.
      fill_value: The value for `fill_mode="constant"`: one number, or one per channel.
      data_format: "NHWC" or "NCHW", for both the images and the result.
      dtype: The result's dtype. The default is that of `images`. Integers round to nearest.
      size_bound: An upper bound on `size`, as one Python integer or one per axis. XLA then compiles
        once for all sizes up to the bound. A larger size is an error.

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
    """Reads a choice in any letter case. TensorFlow's op uses upper case, and Keras lower case."""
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
            # Convert before sampling, because float32 cannot represent every integer value.
            images = convert(images, dtype)
        return calls.call(op, [images, *data[1:]], geometry, attrs | {"dtype": dtype}, name)

    return sampling.with_types(run, data[0], dtype)


def _fill_of_channels(fill_value: Any, channels: Any, fill_mode: Any, dtype: tf.DType) -> tf.Tensor:
    """Returns one fill value per channel, in float64.

    Where possible the cast to float64 comes last, because TFLite cannot compute in that type.
    """
    is_narrow = getattr(fill_value, "dtype", None) == tf.float32 or dtype == tf.float32
    fill = read.floats("fill_value", fill_value, tf.float32 if is_narrow else tf.float64)
    if not any(tf.TensorShape(fill.shape).is_compatible_with(s) for s in ([], [None])):
        raise ValueError(
            f"`fill_value` must be one number, or one for each channel, but has shape {fill.shape}."
        )
    if fill_mode != "constant":
        # The kernel still reads the fill value, with a weight of zero. Replace a value that is not
        # finite, since it would turn the result into NaN.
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
    """Converts `transforms`, in any form that `warp` accepts, to one 3 x 3 matrix per image."""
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
