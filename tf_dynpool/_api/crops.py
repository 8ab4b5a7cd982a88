"""A crop of one size from each of many boxes."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._api import calls, read, sampling
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._ops.table import OPS


@calls.public
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: IntegersLike,
    method: str = "bilinear",
    extrapolation_value: Any = 0.0,
    name: str | None = None,
    *,
    data_format: str | None = "NHWC",
    dtype: Any = None,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.image.crop_and_resize`, which also compiles, and has gradients of every order.

    >>> row = tf.reshape([0.0, 4.0, 8.0], [1, 1, 3, 1])
    >>> dp.crop_and_resize(row, [[0, 1, 1, 0.5]], [0], [1, 3])[0, 0, :, 0].numpy().tolist()
    [8.0, 6.0, 4.0]

    Args:
      image: A float or integer tensor of rank 4.
      boxes: `[n, 4]`, each `[y1, x1, y2, x2]`, where 0 and 1 are the centres of the first and the
        last pixel. A reversed box flips its crop. They get a gradient too.
      box_indices: `[n]`, the image of each box.
      crop_size: `[height, width]`. Each may be an integer, a tensor or a variable.
      method: "bilinear" or "nearest".
      extrapolation_value: For a sample outside the image.
      name: A name for the op.
      data_format: "NHWC" or "NCHW", of both the images and the crops.
      dtype: The result's type; by default float32.
      size_bound: An upper bound on `crop_size`, with which XLA compiles once for all.

    Returns:
      The `n` crops, as a batch.
    """
    op = OPS["CropAndResizeDynamic"]
    attrs = {
        "method": sampling.read_method("method", method, op.choices("method")),
        "data_format": read.data_format(data_format),
        "size_bound": read.size_bound(size_bound, 2),
    }
    with calls.name_scope(name, "CropAndResize", image) as scope:
        image = _batch("image", read.number_tensor("image", image, or_bool=True))
        dtype = sampling.read_dtype(dtype) or tf.float32
        geometry = read_boxes(boxes, box_indices) | {
            "crop_size": read.integers("crop_size", crop_size),
            "fill_value": read.number("extrapolation_value", extrapolation_value),
        }
        return sampling.with_types(
            lambda x, dtype: calls.call(op, x, geometry, attrs | {"dtype": dtype}, scope),
            image,
            sampling.result_type("image", image.dtype, method, dtype),
        )


@calls.public
def roi_align(
    input: Any,
    boxes: Any,
    box_indices: Any,
    output_size: IntegersLike,
    *,
    spatial_scale: Any = 1.0,
    sampling_ratio: IntegersLike = 0,
    aligned: bool = True,
    data_format: str | None = "NHWC",
    size_bound: IntegersLike = None,
    name: str | None = None,
) -> tf.Tensor:
    """RoIAlign, as in torchvision and in ONNX's average mode.

    >>> row = tf.reshape(tf.range(8.0), [1, 1, 8, 1])
    >>> dp.roi_align(row, [[0, 2, 1, 6]], [0], [1, 2])[0, 0, :, 0].numpy().tolist()
    [2.5, 4.5]

    Args:
      input: A float tensor of rank 4.
      boxes: `[n, 4]`, each `[y1, x1, y2, x2]` in pixels. They get no gradient.
      box_indices: `[n]`, the image of each box.
      output_size: The number of bins: a scalar, or `[height, width]`.
      spatial_scale: Multiplies the boxes, as 1 / 16 does for features at a stride of 16.
      sampling_ratio: The bilinear samples that a bin averages along each axis. With 0 or less it
        has about one for each pixel.
      aligned: Whether pixel `i` runs from `i` to `i + 1`. If not, it is centred on `i`, and a box
        spans at least one pixel.
      data_format: "NHWC" or "NCHW", of both the input and the result.
      size_bound: An upper bound on `output_size`, with which XLA compiles once for all.
      name: A name for the op.

    Returns:
      The bins of each box, as a batch in the dtype of `input`.
    """
    attrs = {
        "aligned": read.flag("aligned", aligned),
        "data_format": read.data_format(data_format),
        "size_bound": read.size_bound(size_bound, 2),
    }
    with calls.name_scope(name, "RoiAlign", input) as scope:
        input = _batch("input", read.float_tensor("input", input))
        geometry = read_boxes(boxes, box_indices) | {
            "output_size": read.integers("output_size", output_size),
            "sampling_ratio": read.integer("sampling_ratio", sampling_ratio, -(2**63)),
        }
        geometry["boxes"] = _scaled(geometry["boxes"], read.number("spatial_scale", spatial_scale))
        return calls.call(OPS["RoiAlignDynamic"], input, geometry, attrs, scope)


def _batch(name: str, images: tf.Tensor) -> tf.Tensor:
    if images.shape.rank not in (None, 4):
        raise ValueError(
            f"`{name}` must be a batch of images, of rank 4, but has shape {images.shape}."
        )
    return images


def read_boxes(boxes: Any, box_indices: Any) -> dict[str, Any]:
    boxes = read.boxes("boxes", boxes)
    if boxes.shape == (0,):
        boxes = np.zeros([0, 4], np.float32)
    return {"boxes": boxes, "box_indices": read.indices("box_indices", box_indices)}


def _scaled(boxes: Any, scale: Any) -> Any:
    if isinstance(scale, tf.Tensor):
        return boxes * tf.cast(scale, tf.float32)
    if not 0 < scale < np.finfo(np.float32).max:
        raise ValueError(f"`spatial_scale` must be positive and finite, but is {scale!r}.")
    return boxes if scale == 1 else boxes * np.float32(scale)
