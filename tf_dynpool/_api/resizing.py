"""Resizing."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, ragged, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops.table import OPS


@calls.public
def resize(
    images: Any,
    size: IntegersLike = None,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
    *,
    scale: Any = None,
    box: Any = None,
    align_corners: bool = False,
    data_format: str | None = "NHWC",
    dtype: Any = None,
    fixed_point: bool = False,
    valid_size: IntegersLike = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.image.resize`, to a size or by a scale that may be a tensor.

    >>> row = tf.constant([[[0.0], [3.0]]])
    >>> dp.resize(row, [1, tf.constant(4)], align_corners=True)[0, :, 0].numpy().tolist()
    [0.0, 1.0, 2.0, 3.0]

    Args:
      images: A float or integer tensor `[..., height, width, channels]`, or a ragged
        batch of images. Its rank may be unknown while tracing. Nearest takes bools too.
      size: The new `[height, width]`. Each may be an integer, a tensor or a variable.
      method: Any of `tf.image.ResizeMethod`, or "pytorch_nearest" or "pytorch_bicubic".
      preserve_aspect_ratio: Whether to fit the image within `size`, undistorted.
      antialias: Whether the filter widens when it shrinks an image. Nearest and area
        ignore it.
      name: A name for the op.
      scale: In place of `size`, one factor or one per axis. The size is rounded down,
        and is at least 1.
      box: The part to resize, as in Pillow: `[y1, x1, y2, x2]` in float pixels, or one such
        for each image. Filters read beyond it.
      align_corners: Whether the centres of the corner pixels stay in place. It is for
        bilinear, nearest, bicubic and area, without `antialias`.
      data_format: "NHWC", or "NCHW" for `[..., channels, height, width]`.
      dtype: The result's type; by default float32, or for nearest that of `images`. An
        integer type rounds to nearest even and saturates. With float64 the positions
        and arithmetic are float64, and else float32.
      fixed_point: Whether uint8 images with `dtype=tf.uint8` may be resized in integers,
        which is faster. Each value stays within one level of the result without it.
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
    method, dtype = sampling.read_method("method", method), sampling.read_dtype(dtype)
    attrs = sampling.filter_attrs(method, antialias, dtype)
    flags = {"align_corners": align_corners, "preserve_aspect_ratio": preserve_aspect_ratio}
    flags = {name: read.flag(name, value) for name, value in flags.items()}
    if box is not None:
        op = OPS["ResizeBoxDynamic"]
        if given := [n for n, is_set in (flags | {"scale": scale is not None}).items() if is_set]:
            raise ValueError(f"`box` needs a plain `size`, but `{given[0]}` is set. Leave one out.")
    elif method == "bilinear" and not attrs["antialias"]:
        op = OPS["ResizeBilinearDynamic"]
        attrs = flags | {"half_pixel_centers": not flags["align_corners"]}
    else:
        op, attrs = OPS["ResizeDynamic"], attrs | flags
    attrs["data_format"] = read.data_format(data_format)
    attrs["size_bound"] = read.size_bound(size_bound, 2)

    with calls.name_scope(name, "resize", images):
        if not isinstance(images, tf.RaggedTensor):
            images = read.number_tensor("images", images, or_bool=True)
        else:
            ragged.check("images", images, attrs["data_format"], valid_size)
            if box is not None:
                images, valid_size = ragged.padded(images)
        dtype = sampling.result_type("images", images.dtype, method, dtype)
        attrs["fixed_point"] = sampling.read_fixed_point(fixed_point, images.dtype, dtype)
        geometry = sampling.read_size(size, scale, valid_size, 2)
        if box is not None:
            del geometry["scale"]
            geometry["box"] = read.boxes("box", box)

        def call(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
            return calls.call(op, x, geometry, attrs | {"dtype": dtype}, None)

        if not isinstance(images, tf.RaggedTensor):
            return sampling.with_types(call, images, dtype)
        if scale is not None:
            raise ValueError(
                f"Ragged `images` take a `size`, but `scale` is {scale!r}. Resize them one at a "
                "time for that."
            )
        return map_ragged(
            lambda image: sampling.with_types(call, image, dtype), images, geometry["size"], dtype
        )


@calls.public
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
        "align_corners": read.flag("align_corners", align_corners),
        "half_pixel_centers": read.flag("half_pixel_centers", half_pixel_centers),
        "size_bound": read.size_bound(size_bound, 2),
    }
    with calls.name_scope(name, "ResizeBilinear", images) as scope:
        images, geometry = (
            read.number_tensor("images", images),
            sampling.read_size(size, None, None, 2),
        )
        return calls.call(OPS["ResizeBilinearDynamic"], images, geometry, attrs, scope)


def map_ragged(
    resize_one: Callable[[tf.Tensor], tf.Tensor],
    images: tf.RaggedTensor,
    size: IntegersLike,
    dtype: tf.DType,
) -> tf.Tensor:
    """Stacks what `resize_one` makes of each image, which is of that size and type."""
    # An empty batch cannot tell the loop what shape its results would have had.
    channels = images.shape[-1] or tf.cast(images.bounding_shape(axis=3), tf.int32)
    empty = resize_bilinear(tf.zeros([0, 1, 1, channels]), size)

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
