"""Letterboxing: resizing an image without distortion, and padding it to a target size."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, ragged, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require
from tf_dynpool._ops.table import OPS
from tf_dynpool._stock.carriers import convert


@calls.public
def resize_with_pad(
    image: Any,
    target_height: IntegersLike,
    target_width: IntegersLike,
    method: str = "bilinear",
    antialias: bool = False,
    *,
    fill_value: Any = 0,
    valid_size: IntegersLike = None,
    data_format: str | None = "NHWC",
    dtype: Any = None,
    name: str | None = None,
    fixed_point: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """Resizes images without distortion and pads them, like `tf.image.resize_with_pad`.

    >>> dp.resize_with_pad(tf.ones([2, 6, 1]), 3, 3, fill_value=9)[..., 0].numpy().tolist()
    [[9.0, 9.0, 9.0], [1.0, 1.0, 1.0], [9.0, 9.0, 9.0]]

    Each image is scaled to fit the target size, and centred in it.

    Args:
      image: A float or integer tensor `[..., height, width, channels]`, or a ragged batch of
        images. The nearest methods also accept bool.
      target_height, target_width: The size of the result. Each value may be an integer, a tensor or
        a variable.
      method: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic".
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      fill_value: The value of the margins: one number, or one per channel. It may be a tensor.
      valid_size: For a padded batch, the true `[height, width]` of each image. Each image then gets
        its own scale.
      data_format: "NHWC", or "NCHW" for `[..., channels, height, width]`.
      dtype: The result's dtype. The default is float32, or the dtype of `image` for the nearest
        methods. Integer results round to nearest even and saturate. Positions and arithmetic are
        float64 if `dtype` is float64, and float32 otherwise.
      name: A name for the op.
      fixed_point: Whether to allow integer arithmetic, which is faster. It needs uint8 images and
        `dtype=tf.uint8`. Each value is within 1 of the result without this flag.
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      The resized and padded images.
    """
    method, dtype = sampling.read_method("method", method), sampling.read_dtype(dtype)
    attrs: dict[str, Any] = sampling.filter_attrs(method, antialias, dtype) | {
        "data_format": read.data_format(data_format),
        "size_bound": read.size_bound(size_bound, 2),
    }
    with calls.name_scope(name, "resize_with_pad", image) as scope:
        if isinstance(image, tf.RaggedTensor):
            ragged.check("image", image, attrs["data_format"], valid_size)
            image, valid_size = ragged.padded(image)
        image = read.number_tensor("image", image, or_bool=True)
        dtype = sampling.result_type("image", image.dtype, method, dtype)
        attrs["fixed_point"] = sampling.read_fixed_point(fixed_point, image.dtype, dtype)
        targets = {"target_height": target_height, "target_width": target_width}
        fill = _read_fill(fill_value)
        geometry = {
            "size": tuple(read.integer(*target) for target in targets.items()),
            "valid_size": read.valid_size(valid_size),
            "fill_value": fill[0] if len(fill) == 1 else 0.0,
        }

        def call(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
            op = OPS["ResizeWithPadDynamic"]
            padded = calls.call(op, x, geometry, attrs | {"dtype": dtype}, scope)
            if len(fill) == 1:
                return padded
            is_first = attrs["data_format"] == "NCHW"
            own = tf.shape(x)[-2:] if is_first else tf.shape(x)[-3:-1]
            sizes = own if valid_size is None else geometry["valid_size"]
            return _fill_margins(padded, sizes, geometry["size"], fill, is_first)

        return sampling.with_types(call, image, dtype)


@calls.public
def letterbox_box(image_size: IntegersLike, target_size: IntegersLike) -> tf.Tensor:
    """Returns the box that an image occupies in the output of `resize_with_pad`.

    >>> dp.letterbox_box([100, 200], [64, 64]).numpy().tolist()
    [16.0, 0.0, 48.0, 64.0]

    To map a point `[y, x]` of the output back to the original image, compute
    `(point - box[:2]) / (box[2:] - box[:2]) * image_size`.

    Args:
      image_size: The `[height, width]` of the original image, or a batch of such sizes.
      target_size: The `[height, width]` of the output, or a batch of such sizes.

    Returns:
      `[y1, x1, y2, x2]` in whole pixels, as a float32 tensor of shape `[4]` or `[batch..., 4]`.
    """
    sizes = _read_sizes("image_size", image_size), _read_sizes("target_size", target_size)
    return tf.cast(tf.concat(_fitted(*sizes), -1), tf.float32)


def _read_sizes(name: str, value: IntegersLike) -> tf.Tensor:
    form = f"`{name}` must be [height, width], or a batch of those, but is {value!r}."
    table = read.integer_table(name, value)
    try:
        sizes = tensors.to_tensor(table)
    except (ValueError, tf.errors.InvalidArgumentError):
        raise ValueError(form) from None
    if not sizes.shape[-1:].is_compatible_with([2]):
        raise ValueError(form)
    lowest, highest = (tf.cast(end(sizes), tf.int64) for end in (tf.reduce_min, tf.reduce_max))
    message = f"`{name}` must be from 1 to 2^31 - 1, but holds {{}}."
    is_valid = (lowest >= 1) & (highest < 2**31)
    return require(sizes, is_valid, message, tf.where(lowest < 1, lowest, highest))


def _fitted(image_size: Any, target_size: Any) -> list[tf.Tensor]:
    """Returns where the image starts and ends in the target, along both axes.

    The result must match that of Fitted() in cc/core/geometry/sampling.h.
    """
    image, target = (tf.cast(tensors.to_tensor(n), tf.int64) for n in (image_size, target_size))
    other_image, other_target = (tf.gather(n, [1, 0], axis=-1) for n in (image, target))
    room = target * other_image
    covered = tf.minimum(image * other_target, room)
    count = tf.maximum(covered // other_image, 1)
    first = tf.minimum((room - covered) // (2 * other_image), target - count)
    return [first, first + count]


def _read_fill(value: Any) -> list[Any]:
    """Reads `fill_value` as a list with one number for all channels, or one per channel."""
    if read.is_tensor(value) and value.shape.rank == 1:
        if value.shape[0] is None:
            raise ValueError(
                "`fill_value` has an unknown length. Give it one with tf.ensure_shape."
            )
        value = tf.unstack(value)
    return [read.number("fill_value", item) for item in read.entries(value) or [value]]


def _fill_margins(
    padded: tf.Tensor, image_size: Any, size: Any, fill: list[Any], is_channels_first: bool
) -> tf.Tensor:
    """Fills the margins with one value per channel. The op itself takes only a single value."""
    axis = -3 if is_channels_first else -1
    channels = (padded.shape[axis] if padded.shape.rank else None) or tf.shape(padded)[axis]
    message = f"`fill_value` has {len(fill)} entries, but `image` has {{}} channels."
    padded = require(padded, channels == len(fill), message, channels)
    first, end = (tf.cast(edge, tf.int32) for edge in _fitted(image_size, size))
    places = [tf.range(tf.shape(padded)[i]) for i in ((-2, -1) if is_channels_first else (-3, -2))]
    rows, columns = (
        (places[i] >= first[..., i, None]) & (places[i] < end[..., i, None]) for i in (0, 1)
    )
    is_image = tf.expand_dims(rows[..., :, None] & columns[..., None, :], axis)
    filling = tf.stop_gradient(tf.stack([convert(entry, padded.dtype) for entry in fill]))
    filled = tf.where(is_image, padded, filling[:, None, None] if is_channels_first else filling)
    filled.set_shape(padded.shape)
    return filled
