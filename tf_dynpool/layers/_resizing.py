"""The drop-in for Keras's resizing layer, and what it shares with the random ones."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import ragged, read
from tf_dynpool._api.resizing import map_ragged, resize
from tf_dynpool._api.sampling import read_method
from tf_dynpool._ops import tensors
from tf_dynpool.layers._common import (
    ImageLayer,
    Shape,
    exported,
    static_size,
)


class ResizeLayer(ImageLayer):
    antialias: bool
    align_corners = False

    def _resize(
        self,
        images: tf.Tensor,
        size: Any,
        method: str,
        dtype: tf.DType | None = None,
        **options: Any,
    ) -> tf.Tensor:
        """As in Keras, the arithmetic is float32, and by default the images keep their type."""
        dtype = dtype or images.dtype
        resized = resize(
            images,
            size,
            method,
            # Nearest ignores it, and refuses it beside `align_corners`.
            antialias=self.antialias and method != "nearest",
            data_format=self._layout,
            dtype=None if dtype == tf.float64 else dtype,
            align_corners=self.align_corners,
            size_bound=self.size_bound,
            **options,
        )
        return tf.cast(resized, dtype)

    def _resized_spec(self, data: Any, size: Shape) -> Any:
        """Of images, or of a dict with images and masks."""

        def spec(tensor: Any, images: Any = None) -> Any:
            shape = tensor.shape
            if images is not None:
                is_flat = len(shape) < len(images.shape)
                shape = (*shape[:-2], *size) if is_flat else self._with_size(shape, size)
            return keras.KerasTensor(shape, tensor.dtype)

        if not isinstance(data, dict):
            return spec(data, data)
        resized = [key for key in ("images", "segmentation_masks") if key in data]
        specs = {key: spec(data[key], data[resized[0]]) for key in resized}
        return keras.tree.map_structure(spec, data) | specs


@exported
class Resizing(ResizeLayer, keras.layers.Resizing):  # type: ignore[misc]
    """Keras's layer of this name, whose call also takes a `size`, which may be a tensor.

    >>> dp.layers.Resizing(4, 4)(tf.ones([1, 9, 9, 3]), tf.constant([6, 5])).shape
    TensorShape([1, 6, 5, 3])

    The constructor also takes `align_corners` and `size_bound`, as `resize` does.
    """

    _flags = ("align_corners",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        read_method("interpolation", self.interpolation)
        if self.fill_mode != "constant":
            raise ValueError(f'`fill_mode` must be "constant", but is {self.fill_mode!r}.')
        if self.crop_to_aspect_ratio and self.pad_to_aspect_ratio:
            raise ValueError("Set at most one of `crop_to_aspect_ratio` and `pad_to_aspect_ratio`.")

    def __call__(self, inputs: Any, size: Any = None, **kwargs: Any) -> Any:
        # Keras's preprocessing layers take only one positional argument.
        return super().__call__(inputs, **kwargs, **({} if size is None else {"size": size}))

    def call(self, data: Any, size: Any = None, training: bool = True) -> Any:
        if size is None:
            return super().call(data, training=training)
        if not isinstance(data, dict):
            return self._fit(data, size, self.interpolation)
        if "bounding_boxes" in data:
            raise ValueError(
                f"`size` is {size!r}, but bounding boxes follow only the layer's own height and "
                "width. Leave `size` out, or scale the boxes yourself."
            )
        methods = {"images": self.interpolation, "segmentation_masks": "nearest"}
        return data | {
            key: self._fit(data[key], size, methods[key]) for key in methods if key in data
        }

    def transform_images(self, images: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        return self._fit(images, (self.height, self.width), self.interpolation)

    def transform_segmentation_masks(self, masks: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        return self._fit(masks, (self.height, self.width), "nearest")

    def compute_output_spec(self, data: Any, size: Any = None, training: bool = True) -> Any:
        pair = (self.height, self.width) if size is None else static_size("size", size)
        return self._resized_spec(data, pair)

    def _fit(self, images: Any, size: Any, method: str) -> tf.Tensor:
        if isinstance(images, tf.RaggedTensor):
            ragged.check("images", images, self._layout)
            return map_ragged(lambda x: self._fit(x, size, method), images, size, images.dtype)
        images = read.number_tensor("images", images, or_bool=True)
        if self.crop_to_aspect_ratio or self.pad_to_aspect_ratio:
            images = self._to_aspect_ratio(images, size)
        return self._resize(images, size, method)

    def _to_aspect_ratio(self, images: tf.Tensor, size: Any) -> tf.Tensor:
        """Crops or pads around the centre, with Keras's rounding."""
        rank = images.shape.rank
        first = rank - (2 if self.data_format == "channels_first" else 3)
        extents = tensors.extents(images)[first : first + 2]
        target = tf.cast(tensors.to_tensor(read.integers("size", size)), tf.int32)
        crops, pads = [slice(None)] * rank, [[0, 0]] * rank
        for axis, extent in enumerate(extents):
            product = tf.cast(extents[1 - axis] * target[axis], tf.float32)
            fitting = tf.cast(product / tf.cast(target[1 - axis], tf.float32), tf.int32)
            kept = tf.maximum(tf.minimum(fitting, extent), 1)
            crops[first + axis] = slice((extent - kept) // 2, (extent - kept) // 2 + kept)
            pads[first + axis] = [tf.maximum(fitting - extent, 0) // 2] * 2
        if self.crop_to_aspect_ratio:
            return images[tuple(crops)]
        return tf.pad(images, pads, constant_values=tf.cast(self.fill_value, images.dtype))
