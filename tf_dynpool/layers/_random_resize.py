"""A layer for training on many image sizes."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_dynpool.layers._augmentation import RandomLayer, random_integers
from tf_dynpool.layers._common import constant_size, exported
from tf_dynpool.layers._geometry import Geometry, Stretch
from tf_dynpool.layers._pixels import Pixels


@exported
class RandomResize(RandomLayer):
    """Resizes each training batch to a size that is drawn at random from `sizes`.

    >>> layer = dp.layers.RandomResize(range(32, 65, 16), seed=1)
    >>> layer(tf.ones([1, 9, 9, 3])).shape[1] in (32, 48, 64)
    True

    At inference the layer does not resize, and only casts the images to its dtype. Under
    `jit_compile=True` it compiles once for all sizes, and the images must have a known rank.

    Args:
      sizes: The sizes to draw from, with equal probability. Each is an integer for a square, or a
        `(height, width)` pair.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". Masks always use nearest.
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      seed: An integer that fixes the sequence of sizes.
      bounding_box_format: A Keras box format, such as "xyxy". Required if the inputs have
        "bounding_boxes".
      align_corners: Whether the centres of the corner pixels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without `antialias`.

    Call arguments:
      inputs: Images, or a dict with "images" and any of "segmentation_masks", "instance_masks",
        "bounding_boxes" and "keypoints". Masks, boxes and keypoints move with the images, and other
        keys pass through. See docs/keras.md.
      training: Whether to augment. If neither this call nor an enclosing one sets it, the layer
        augments unless it is inside a model that has trainable weights.
      seed: An optional pair of integers, which alone determines this call's random draw.
    """

    _config, _static_size, _flags = ("sizes",), (None, None), ("align_corners",)
    align_corners: bool

    def __init__(
        self,
        sizes: Iterable[Any],
        interpolation: str = "bilinear",
        antialias: bool = False,
        data_format: str | None = None,
        seed: int | None = None,
        *,
        bounding_box_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(interpolation, antialias, data_format, seed, bounding_box_format, **kwargs)
        if not isinstance(sizes, Iterable) or not (entries := list(sizes)):
            raise ValueError(f"`sizes` must be a list of at least one size, but is {sizes!r}.")
        self.sizes = tuple(constant_size("sizes", size) for size in entries)
        self.size_bound = tuple(map(max, zip(*self.sizes, strict=True)))

    def _draw(self, images: Pixels, seed: tf.Tensor | None) -> Geometry | None:
        if seed is None:
            return None
        size = self._size_at(random_integers([], len(self.sizes), seed))
        # A result of unknown rank cannot have a `size_bound`.
        bound = self.size_bound if images.had_rank else None
        return Stretch(images, size, bound, align_corners=self.align_corners)

    def _size_at(self, index: tf.Tensor) -> list[Any]:
        # An axis that is the same in all sizes stays static.
        return [
            extents[0] if len(set(extents)) == 1 else tf.gather(extents, index)
            for extents in zip(*self.sizes, strict=True)
        ]
