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
    """Resizes images like `tf.image.resize`, to a size or by a scale that may be a tensor.

    >>> row = tf.constant([[[0.0], [3.0]]])
    >>> dp.resize(row, [1, tf.constant(4)], align_corners=True)[0, :, 0].numpy().tolist()
    [0.0, 1.0, 2.0, 3.0]

    Pass exactly one of `size` and `scale`, and at most one of `scale`, `preserve_aspect_ratio` and
    `valid_size`.

    Args:
      images: A float or integer tensor `[..., height, width, channels]`, or a ragged batch of
        images. The rank may be unknown while tracing. The nearest methods also accept bool.
      size: The new `[height, width]`. Each value may be an integer, a tensor or a variable.
      method: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic".
      preserve_aspect_ratio: Whether to fit the image within `size` without distorting it.
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      name: A name for the op.
      scale: One factor, or one per axis, to use instead of `size`. The new size is rounded down,
        and is at least 1.
      box: The region to resize, as in Pillow: `[y1, x1, y2, x2]` in float pixels, for all images or
        one per image. The filter also reads pixels outside the box. It cannot be combined with
        `scale`, `preserve_aspect_ratio` or `align_corners`.
      align_corners: Whether the centres of the corner pixels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without `antialias`.
      data_format: "NHWC", or "NCHW" for `[..., channels, height, width]`.
      dtype: The result's dtype. The default is float32, or the dtype of `images` for the nearest
        methods. Integer results round to nearest even and saturate. Positions and arithmetic are
        float64 if `dtype` is float64, and float32 otherwise.
      fixed_point: Whether to allow integer arithmetic, which is faster. It needs uint8 images and
        `dtype=tf.uint8`. Each value is within 1 of the result without this flag.
      valid_size: For a padded batch, the true `[height, width]` of each image. Each image is
        resized as if it were cropped to that size.
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The resized images.

    Raises:
      TypeError, ValueError: If a type, a static shape or a Python constant is invalid.
      tf.errors.InvalidArgumentError: If the value of a tensor is invalid.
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
    """Resizes images like `tf.compat.v1.image.resize_bilinear`.

    >>> dp.resize_bilinear([[[[0.0], [4.0]]]], [1, 4])[0, 0, :, 0].numpy().tolist()
    [0.0, 2.0, 4.0, 4.0]

    Args:
      images: A float or integer tensor `[..., height, width, channels]`.
      size: The new `[height, width]`. Each value may be an integer, a tensor or a variable.
      align_corners: Whether the centres of the corner pixels stay in place.
      name: A name for the op.
      half_pixel_centers: Whether to sample at pixel centres, as `tf.image.resize` does. It cannot
        be combined with `align_corners`.
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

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
    """Applies `resize_one` to each image and stacks the results, which have `size` and `dtype`."""
    # With an empty batch, `tf.map_fn` has no result from which to infer the output's shape.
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
