"""Bilinear resizing."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool import _arguments, _invoke
from tf_dynpool._arguments import IntegersLike
from tf_dynpool._loader import ops


@_invoke.public
def resize(
    images: Any,
    size: IntegersLike = None,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
    *,
    scale: Any = None,
    align_corners: bool = False,
    data_format: str | None = "NHWC",
    dtype: Any = None,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """Bilinear `tf.image.resize`, to a size or by a scale that may be a tensor.

    >>> row = tf.constant([[[0.0], [3.0]]])
    >>> dp.resize(row, [1, tf.constant(4)], align_corners=True)[0, :, 0].numpy().tolist()
    [0.0, 1.0, 2.0, 3.0]

    Args:
      images: A float or integer tensor `[..., height, width, channels]`, or a ragged
        batch of images. Its rank may be unknown while tracing.
      size: The new `[height, width]`. Each may be an integer, a tensor or a variable.
      method: Must be "bilinear".
      preserve_aspect_ratio: Whether to fit the image within `size`, undistorted.
      antialias: Must be False.
      name: A name for the op.
      scale: In place of `size`, one factor or one per axis. The size is rounded down,
        and is at least 1.
      align_corners: Whether the centres of the corner pixels stay in place.
      data_format: "NHWC", or "NCHW" for `[..., channels, height, width]`.
      dtype: The result's type; float32 by default. An integer type rounds to nearest
        even and saturates. With float64 the arithmetic is float64, and else float32.
      valid_size: For a padded batch, the true `[height, width]` of each image. Each is
        resized as if cropped to that.
      size_bound: An upper bound on the output's height and width, with which XLA
        compiles once for all sizes.

    Returns:
      The resized images.

    Raises:
      TypeError, ValueError: For a mistake in a type, a shape or a constant.
      tf.errors.InvalidArgumentError: For one in a tensor's value.
    """
    if method != "bilinear" or _arguments.flag("antialias", antialias):
        raise ValueError(
            f'Only method="bilinear" with antialias=False is supported, but `method` is '
            f"{method!r} and `antialias` is {antialias!r}. Use tf.image.resize for the others."
        )
    if (size is None) == (scale is None):
        raise ValueError(
            f"Give exactly one of `size` and `scale`, but they are {size!r} and {scale!r}."
        )
    align_corners = _arguments.flag("align_corners", align_corners)
    attrs = {
        "data_format": _arguments.data_format(data_format),
        "align_corners": align_corners,
        "half_pixel_centers": not align_corners,
        "preserve_aspect_ratio": _arguments.flag("preserve_aspect_ratio", preserve_aspect_ratio),
        "dtype": tf.float32 if dtype is None else _arguments.real_dtype("dtype", dtype),
        "size_bound": _arguments.size_bound(size_bound, 2),
    }
    with _invoke.name_scope(name, "resize", images):
        geometry = _read(size, scale, valid_size)
        if not isinstance(images, tf.RaggedTensor):
            return _resize(images, geometry, attrs, None)
        if scale is not None or valid_size is not None or attrs["data_format"] != "NHWC":
            raise ValueError(
                'Ragged `images` take `size` and data_format="NHWC", and neither `scale` nor '
                "`valid_size`. Resize them one at a time for those."
            )
        size = _invoke.to_tensor(geometry["size"])
        return _map_ragged(
            lambda image: _resize(image, geometry, attrs, None), images, size, attrs["dtype"]
        )


@_invoke.public
def resize_bilinear(
    images: Any,
    size: IntegersLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
    *,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.compat.v1.image.resize_bilinear`, with `size` in any form that `resize` takes.

    >>> dp.resize_bilinear([[[[0.0], [4.0]]]], [1, 4])[0, 0, :, 0].numpy().tolist()
    [0.0, 2.0, 4.0, 4.0]

    Args:
      images: A float or integer tensor `[..., height, width, channels]`.
      size: The new `[height, width]`.
      align_corners: Whether the centres of the corner pixels stay in place.
      name: A name for the op.
      half_pixel_centers: Whether to sample at pixel centres, as `resize` does.
      size_bound: As for `resize`.

    Returns:
      The resized images, in float32.
    """
    attrs = {
        "align_corners": _arguments.flag("align_corners", align_corners),
        "half_pixel_centers": _arguments.flag("half_pixel_centers", half_pixel_centers),
        "size_bound": _arguments.size_bound(size_bound, 2),
    }
    with _invoke.name_scope(name, "ResizeBilinear", images) as scope:
        return _resize(images, _read(size, None, None), attrs, scope)


def _read(size: IntegersLike, scale: Any, valid_size: IntegersLike) -> dict[str, Any]:
    """The op's geometry inputs, in which empty means absent."""
    return {
        "size": _arguments.integers("size", size) if scale is None else (),
        "scale": [] if scale is None else _arguments.scale_parts(scale),
        "valid_size": () if valid_size is None else _read_valid_size(valid_size),
    }


def _read_valid_size(valid_size: IntegersLike) -> Any:
    table = _arguments.integer_table("valid_size", valid_size, minimum=1)
    try:
        is_empty_vector = _invoke.to_tensor(table).shape == [0]
    except (ValueError, tf.errors.InvalidArgumentError):
        is_empty_vector = None
    if is_empty_vector is not False:
        raise ValueError(
            f"`valid_size` must hold a [height, width] for each image, but is {valid_size!r}."
        )
    return table


def _resize(
    images: Any, geometry: dict[str, Any], attrs: dict[str, Any], name: str | None
) -> tf.Tensor:
    images = _arguments.real_tensor("images", images)
    return _invoke.call(ops.resize_bilinear_dynamic, images, geometry, attrs, name)


def _map_ragged(
    resize_one: Callable[[tf.Tensor], tf.Tensor],
    images: tf.RaggedTensor,
    size: tf.Tensor,
    dtype: tf.DType,
) -> tf.Tensor:
    if images.shape.rank != 4:
        raise ValueError(
            "Ragged `images` must have rank 4, [batch, height, width, channels], "
            f"but have shape {images.shape}."
        )
    # An empty batch cannot tell the loop what shape its results would have had.
    channels = images.shape[-1] or tf.cast(images.bounding_shape(axis=3), tf.int32)
    probe = tf.zeros([0, 1, 1, channels], images.dtype)
    empty = resize_bilinear(probe, size)

    def resize_each() -> tf.Tensor:
        return tf.map_fn(
            lambda image: resize_one(
                image.to_tensor() if isinstance(image, tf.RaggedTensor) else image
            ),
            images,
            fn_output_signature=tf.TensorSpec(empty.shape[1:], dtype),
        )

    if images.shape[0]:
        return resize_each()
    return tf.cond(images.nrows() > 0, resize_each, lambda: tf.cast(empty, dtype))
