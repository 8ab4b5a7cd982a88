"""Resizing into a target of another shape."""

from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, ragged, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops.table import OPS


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
    """`tf.image.resize_with_pad`: fits an image into a target undistorted, and centres it.

    >>> dp.resize_with_pad(tf.ones([2, 6, 1]), 3, 3, fill_value=9)[..., 0].numpy().tolist()
    [[9.0, 9.0, 9.0], [1.0, 1.0, 1.0], [9.0, 9.0, 9.0]]

    Args:
      image: `[..., height, width, channels]`, or a ragged batch of images.
      target_height, target_width: Each an integer, a tensor or a variable.
      fill_value: For the margins: one number, which may be a tensor.
      valid_size: For a padded batch, the true size of each image, which then has its own scale.
      method, antialias, data_format, dtype, name, fixed_point, size_bound: As for `resize`.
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
        geometry = {
            "size": tuple(read.integer(*target) for target in targets.items()),
            "valid_size": read.valid_size(valid_size),
            "fill_value": read.number("fill_value", fill_value),
        }

        def call(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
            op = OPS["ResizeWithPadDynamic"]
            return calls.call(op, x, geometry, attrs | {"dtype": dtype}, scope)

        return sampling.with_types(call, image, dtype)
