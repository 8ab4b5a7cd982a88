"""Crops boxes from images, and resamples all crops to one size."""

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
    """Crops boxes from images and resizes the crops, like `tf.image.crop_and_resize`.

    >>> row = tf.reshape([0.0, 4.0, 8.0], [1, 1, 3, 1])
    >>> dp.crop_and_resize(row, [[0, 1, 1, 0.5]], [0], [1, 3])[0, 0, :, 0].numpy().tolist()
    [8.0, 6.0, 4.0]

    Unlike TensorFlow's built-in op, it compiles with XLA and has gradients of every order.

    Args:
      image: A batch of images, as a float or integer tensor of rank 4.
      boxes: Shape `[n, 4]`. Each box is `[y1, x1, y2, x2]`, where 0 and 1 are the centres of the
        first and the last pixel. A reversed box flips its crop. The boxes get a gradient too.
      box_indices: Shape `[n]`. For each box, the index of its image in the batch.
      crop_size: The `[height, width]` of the crops. Each value may be an integer, a tensor or a
        variable.
      method: "bilinear" or "nearest".
      extrapolation_value: The value of a sample that lies outside the image.
      name: A name for the op.
      data_format: "NHWC" or "NCHW", for both the images and the crops.
      dtype: The result's dtype. The default is float32.
      size_bound: An upper bound on `crop_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Returns:
      A batch of `n` crops.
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
    """Divides each box into bins, and averages bilinear samples in each bin (RoIAlign).

    >>> row = tf.reshape(tf.range(8.0), [1, 1, 8, 1])
    >>> dp.roi_align(row, [[0, 2, 1, 6]], [0], [1, 2])[0, 0, :, 0].numpy().tolist()
    [2.5, 4.5]

    It follows torchvision's `roi_align`, and the average mode of ONNX's `RoiAlign`.

    Args:
      input: A batch of images or feature maps, as a float tensor of rank 4.
      boxes: Shape `[n, 4]`. Each box is `[y1, x1, y2, x2]` in pixels. The boxes get no gradient.
      box_indices: Shape `[n]`. For each box, the index of its image in the batch.
      output_size: The number of bins per box: a scalar, or `[height, width]`. Each value may be an
        integer, a tensor or a variable.
      spatial_scale: The factor that converts box coordinates to pixels of `input`, such as 1 / 16
        for features with a stride of 16.
      sampling_ratio: The number of bilinear samples that a bin averages along each axis. With 0 or
        less, a bin takes about one sample per pixel.
      aligned: If true, pixel `i` runs from `i` to `i + 1`. If false, pixel `i` is centred on `i`,
        and a box spans at least one pixel.
      data_format: "NHWC" or "NCHW", for both the input and the result.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.
      name: A name for the op.

    Returns:
      A batch of `n` crops of size `output_size`, in the dtype of `input`.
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
