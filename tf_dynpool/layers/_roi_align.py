"""The RoIAlign layer, which sits between a detector's backbone and its head."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.pyramids import multilevel_roi_align, read_scales
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require
from tf_dynpool.layers._common import ImageLayer, constant_size, exported, read_data_format


@exported
class RoiAlign(ImageLayer, keras.layers.Layer):  # type: ignore[misc]
    """Crops boxes from a feature map or a feature pyramid, and pools each to a fixed size.

    >>> layer = dp.layers.RoiAlign(7, spatial_scales=[1 / 4, 1 / 8])
    >>> layer([tf.ones([2, 16, 16, 8]), tf.ones([2, 8, 8, 8])], tf.ones([2, 5, 4])).shape
    TensorShape([2, 5, 7, 7, 8])

    The layer divides each box into bins, and averages bilinear samples in each bin. Each box is
    cropped from level `floor(canonical_level + log2(sqrt(area) / canonical_size))`, or from the
    nearest level that exists.

    Args:
      output_size: The number of bins per box: one integer, or `(height, width)`.
      spatial_scales: The scale of each feature map relative to the image, such as 1 / 16 for a
        stride of 16. Pass one number for one map, or a list with one per map. A map's level is
        `-log2(scale)`, rounded to nearest.
      sampling_ratio: The number of bilinear samples that a bin averages along each axis. With 0 or
        less, a bin takes about one sample per pixel.
      aligned: If true, pixel `i` runs from `i` to `i + 1`. If false, pixel `i` is centred on `i`,
        and a box spans at least one pixel.
      canonical_size, canonical_level: A square box with side `canonical_size` is cropped from level
        `canonical_level`.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.

    Call arguments:
      features: A feature map of rank 4, or a list of them.
      boxes: Each box is `[y1, x1, y2, x2]` in pixels of the original image. Boxes of shape
        `[batch, n, 4]` produce a result of shape `[batch, n, ...]`. Boxes of shape `[n, 4]` need
        `box_indices`, and produce `[n, ...]`.
      box_indices: Shape `[n]`. For each box, the index of its image in the batch.
    """

    _OPTIONS = ("spatial_scales", "sampling_ratio", "aligned", "canonical_size", "canonical_level")

    def __init__(
        self,
        output_size: Any,
        spatial_scales: float | Sequence[float] = 1.0,
        sampling_ratio: int = 0,
        aligned: bool = True,
        canonical_size: float = 224,
        canonical_level: int = 4,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.output_size = constant_size("output_size", output_size)
        self.spatial_scales = tuple(read_scales(read.entries(spatial_scales) or [spatial_scales]))
        self.sampling_ratio = read.integer("sampling_ratio", sampling_ratio, -(2**63))
        self.aligned = read.flag("aligned", aligned)
        self.canonical_size = read.positive_constant("canonical_size", canonical_size)
        self.canonical_level = read.integer("canonical_level", canonical_level, -99)
        self.data_format = read_data_format(data_format)
        # Keras's autocast would round the boxes to 16 bits, so the layer casts its features itself.
        self.autocast = False
        self.built = True

    def call(self, features: Any, boxes: Any, box_indices: Any = None) -> tf.Tensor:
        given = features if isinstance(features, list | tuple) else [features]
        maps = [tf.cast(read.float_tensor("features", x), self.compute_dtype) for x in given]
        if getattr(boxes, "dtype", None) in (tf.float16, tf.bfloat16):
            raise TypeError(
                f"`boxes` are {boxes.dtype.name}, which has rounded them. Give the layers that "
                'make them dtype="float32", and a model around them `autocast=False`.'
            )
        boxes = tf.convert_to_tensor(read.boxes("boxes", boxes))
        self._check_boxes(boxes.shape, box_indices)
        options: dict[str, Any] = {name: getattr(self, name) for name in self._OPTIONS} | {
            "data_format": self._layout
        }
        if box_indices is not None:
            return multilevel_roi_align(maps, boxes, box_indices, self.output_size, **options)
        (batch, count, _), images = tensors.extents(boxes), tensors.extents(maps[0])[0]
        message = "There are `boxes` for {} images, but `features` for {}. They must agree."
        boxes = tf.reshape(
            require(boxes, batch == images, message, batch, images), [batch * count, 4]
        )
        indices = tf.reshape(
            tf.broadcast_to(tf.range(batch)[:, None], [batch, count]), [batch * count]
        )
        crops = multilevel_roi_align(maps, boxes, indices, self.output_size, **options)
        return tf.reshape(crops, [batch, count, *tensors.extents(crops)[1:]])

    def compute_output_spec(self, features: Any, boxes: Any, box_indices: Any = None) -> Any:
        self._check_boxes(tf.TensorShape(boxes.shape), box_indices)
        crop = self._with_size(keras.tree.flatten(features)[0].shape, self.output_size)[1:]
        return keras.KerasTensor((*boxes.shape[:-1], *crop), self.compute_dtype)

    @staticmethod
    def _check_boxes(shape: tf.TensorShape, box_indices: Any) -> None:
        if shape.rank != (3 if box_indices is None else 2) or shape[-1] not in (None, 4):
            raise ValueError(
                "`boxes` must have the shape [batch, n, 4], or [n, 4] beside `box_indices`, but "
                f"have {shape}."
            )

    def get_config(self) -> dict[str, Any]:
        names = ("output_size", *self._OPTIONS, "data_format")
        return super().get_config() | {name: getattr(self, name) for name in names}
