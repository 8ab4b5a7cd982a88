"""Random resized crops, the usual augmentation for image classifiers."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool.layers._augmentation import RandomLayer, uniform
from tf_dynpool.layers._common import constant_size, exported
from tf_dynpool.layers._geometry import Geometry, Zoom
from tf_dynpool.layers._pixels import Pixels

# How many boxes to try per image before falling back to a central one, as in torchvision.
_ATTEMPTS = 10


@exported
class RandomResizedCrop(RandomLayer):
    """Crops a random box from each image, and resizes it to `height` x `width`.

    >>> layer = dp.layers.RandomResizedCrop(16, 16, seed=1)
    >>> layer(tf.zeros([4, 40, 50, 3], tf.uint8)).shape
    TensorShape([4, 16, 16, 3])

    At inference the layer crops the largest central box that has the output's aspect ratio. Under
    `jit_compile=True` it compiles once for all boxes.

    Args:
      height, width: The size of the result.
      scale: The smallest and the largest area of the box, as fractions of the image's area.
      ratio: The smallest and the largest aspect ratio of the box, as width / height.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". Masks always use nearest.
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      seed: An integer that fixes the sequence of boxes.
      bounding_box_format: A Keras box format, such as "xyxy". Required if the inputs have
        "bounding_boxes".

    Call arguments:
      inputs: Images, or a dict with "images" and any of "segmentation_masks", "instance_masks",
        "bounding_boxes" and "keypoints". Masks, boxes and keypoints move with the images, and other
        keys pass through. See docs/keras.md.
      training: Whether to augment. If neither this call nor an enclosing one sets it, the layer
        augments unless it is inside a model that has trainable weights.
      seed: An optional pair of integers, which alone determines this call's random draw.
    """

    _config = ("height", "width", "scale", "ratio")

    def __init__(
        self,
        height: int,
        width: int,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        antialias: bool = True,
        data_format: str | None = None,
        seed: int | None = None,
        *,
        bounding_box_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(interpolation, antialias, data_format, seed, bounding_box_format, **kwargs)
        self._static_size = (*constant_size("height", height, 1), *constant_size("width", width, 1))
        self.height, self.width = self._static_size
        self.scale, self.ratio = _read_range("scale", scale), _read_range("ratio", ratio)

    def _draw(self, images: Pixels, seed: tf.Tensor | None) -> Geometry:
        height, width = (tf.cast(n, tf.float32) for n in images.size)
        if seed is not None:
            box = self._random_box(uniform([images.batch, 4, _ATTEMPTS], seed), height, width)
        else:
            rows = tf.minimum(height, width * self.height / self.width)
            cols = tf.minimum(width, height * self.width / self.height)
            top, left = (height - rows) / 2, (width - cols) / 2
            box = tf.stack([top, left, height - top, width - left], -1)
        return Zoom(images, self._static_size, box=box)

    def _random_box(self, numbers: tf.Tensor, height: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        """Returns the first drawn box that fits, or a central box of the nearest valid ratio."""
        share, skew, down, along = tf.unstack(numbers, 4, 1)
        (least, most), (narrowest, widest) = self.scale, self.ratio
        area = (height * width)[..., None] * (least + share * (most - least))
        ratio = narrowest * tf.exp(skew * math.log(widest / narrowest))
        rows, cols = tf.round(tf.sqrt(area / ratio)), tf.round(tf.sqrt(area * ratio))
        spare_rows, spare_cols = height[..., None] - rows, width[..., None] - cols
        top = tf.minimum(tf.floor(down * (spare_rows + 1)), spare_rows)
        left = tf.minimum(tf.floor(along * (spare_cols + 1)), spare_cols)
        fits = (tf.minimum(rows, cols) >= 1) & (tf.minimum(spare_rows, spare_cols) >= 0)
        priority = tf.cast(fits, tf.float32) * [2.0**-i for i in range(_ATTEMPTS)]
        best = tf.reduce_max(priority, -1, keepdims=True)
        is_first = tf.cast(fits & tf.equal(priority, best), tf.float32)[..., None]
        drawn = tf.reduce_sum(tf.stack([top, left, top + rows, left + cols], -1) * is_first, -2)
        return tf.where(best > 0, drawn, self._central(height, width))

    def _central(self, height: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        rows = tf.maximum(tf.minimum(height, tf.round(width / self.ratio[0])), 1)
        cols = tf.maximum(tf.minimum(width, tf.round(height * self.ratio[1])), 1)
        top, left = tf.floor((height - rows) / 2), tf.floor((width - cols) / 2)
        return tf.stack([top, left, top + rows, left + cols], -1)


def _read_range(name: str, value: Any) -> tuple[float, float]:
    ends = [read.number(name, end) for end in read.entries(value) or ()]
    if len(ends) != 2 or any(map(read.is_tensor, ends)) or not 0 < ends[0] <= ends[1] < math.inf:
        raise ValueError(
            f"`{name}` must be two positive Python numbers, the lower first, but is {value!r}."
        )
    return ends[0], ends[1]
