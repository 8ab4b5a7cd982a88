"""A drop-in replacement for Keras's `Resizing` layer."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.sampling import read_method
from tf_dynpool._ops import tensors
from tf_dynpool.layers._common import exported, lowered, static_size
from tf_dynpool.layers._geometric import GeometricLayer
from tf_dynpool.layers._geometry import Frame, Geometry, Sampling, Stretch
from tf_dynpool.layers._pixels import Pixels


@exported
class Resizing(GeometricLayer, keras.layers.Resizing):  # type: ignore[misc]
    """Resizes images and their labels, to a size that can change with each call.

    >>> dp.layers.Resizing(4, 4)(tf.ones([1, 9, 9, 3]), tf.constant([6, 5])).shape
    TensorShape([1, 6, 5, 3])

    This layer is a drop-in replacement for `keras.layers.Resizing`.

    Args:
      height, width: The size of the result.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". Masks always use nearest.
      crop_to_aspect_ratio: Whether to avoid distortion by cropping each image around its centre.
      pad_to_aspect_ratio: Whether to avoid distortion by padding each image evenly. Set at most one
        of these two flags.
      fill_mode: How to pad. Only "constant" is supported.
      fill_value: The value with which images are padded.
      mask_fill_value: The value with which masks are padded. The default is 0.
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      align_corners: Whether the centres of the corner pixels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without `antialias`.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      bounding_box_format: A Keras box format, such as "xyxy". Required if the inputs have
        "bounding_boxes".
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      data: Images, or a dict with "images" and any of "segmentation_masks", "instance_masks",
        "bounding_boxes" and "keypoints". Masks, boxes and keypoints move with the images, and other
        keys pass through. See docs/keras.md.
      size: An optional `[height, width]` for this call, which may be a tensor.
    """

    _flags = ("align_corners",)
    align_corners: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.interpolation: str = read_method("interpolation", lowered(self.interpolation))
        if self.fill_mode != "constant":
            raise ValueError(f'`fill_mode` must be "constant", but is {self.fill_mode!r}.')
        if self.crop_to_aspect_ratio and self.pad_to_aspect_ratio:
            raise ValueError("Set at most one of `crop_to_aspect_ratio` and `pad_to_aspect_ratio`.")

    def call(self, data: Any, size: Any = None, training: bool | None = None) -> Any:
        pair = read.integers("size", (self.height, self.width) if size is None else size)
        shape = pair.shape if tf.is_tensor(pair) else [len(pair)] if type(pair) is tuple else []
        if not tf.TensorShape([2]).is_compatible_with(shape):
            raise ValueError(f"`size` must be two integers, [height, width], but is {size!r}.")
        return self._move(data, lambda images: self._draw(images, pair))

    def compute_output_spec(self, data: Any, size: Any = None, training: Any = None) -> Any:
        pair = (self.height, self.width) if size is None else static_size("size", size)
        return self._output_specs(data, pair)

    def _prepare(self, images: tf.Tensor) -> tuple[tf.Tensor, Sampling]:
        """As in Keras, integer images keep their dtype in eager mode, but are cast in a graph."""
        is_cast = not tf.executing_eagerly() or (self.casts_images and images.dtype.is_floating)
        dtype = tf.as_dtype(self.compute_dtype) if is_cast else images.dtype
        # The kernels convert integers as they read them, so those need no cast. Padding does need
        # one, because the fill value must have the result's dtype.
        if not images.dtype.is_integer or self.pad_to_aspect_ratio:
            images = tf.cast(images, dtype)
        fill = self.fill_value if read.is_tensor(self.fill_value) else np.array(self.fill_value)
        if len(fill.shape) == 1 and self.data_format == "channels_first":
            fill = fill[:, None, None, None]
        return images, Sampling(self.interpolation, dtype, self.antialias, fill_value=fill)

    def _draw(self, images: Pixels, size: Any) -> Geometry:
        keeps_ratio = self.crop_to_aspect_ratio or self.pad_to_aspect_ratio
        frame = self._frame(images.size, size) if keeps_ratio else None
        return Stretch(images, size, self.size_bound, frame=frame, align_corners=self.align_corners)

    def _frame(self, extents: list[Any], size: Any) -> Frame:
        """Returns the centred crop or padding to the ratio of `size`, rounded as in Keras."""
        target = tf.cast(tensors.to_tensor(size), tf.int32)
        starts, lengths = [], []
        for axis, extent in enumerate(extents):
            product = tf.cast(extents[1 - axis] * target[axis], tf.float32)
            fitting = tf.cast(product / tf.cast(target[1 - axis], tf.float32), tf.int32)
            if self.crop_to_aspect_ratio:
                lengths.append(tf.maximum(tf.minimum(fitting, extent), 1))
                starts.append((extent - lengths[-1]) // 2)
            else:
                margin = tf.maximum(fitting - extent, 0) // 2
                starts.append(-margin)
                lengths.append(extent + 2 * margin)
        return Frame(starts, lengths, has_margins=bool(self.pad_to_aspect_ratio))
