"""The layer for training on many sizes."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tf_dynpool.layers._augmentation import RandomLayer, random_integers
from tf_dynpool.layers._common import constant_size, exported
from tf_dynpool.layers._geometry import Geometry, Stretch
from tf_dynpool.layers._pixels import Pixels


@exported
class RandomResize(RandomLayer):
    """Resizes each training batch to one of `sizes`, and passes it through at inference.

    >>> layer = dp.layers.RandomResize(range(32, 65, 16), seed=1)
    >>> layer(tf.ones([1, 9, 9, 3])).shape[1] in (32, 48, 64)
    True

    It takes images, or a dict of `images` and their masks, boxes and keypoints, which all move
    together. A call augments unless `training` is False, or is left out inside a model that has
    trainable weights. A call's `seed`, a pair of integers, alone decides its draw. See
    docs/keras.md. Under `jit_compile=True` one compilation serves all sizes, and the images need
    a known rank.

    Args:
      sizes: Integers, for squares, or `(height, width)` pairs. Each is as likely as any other.
      interpolation, antialias: As `method` and `antialias` of `resize`. Masks take nearest.
      data_format: "channels_last" or "channels_first"; by default Keras's setting.
      seed: An integer that fixes the sequence of sizes.
      bounding_box_format: One of Keras's, such as "xyxy", for a dict with `bounding_boxes`.
      align_corners: As for `resize`.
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
        # A result of unknown rank cannot have a bound.
        bound = self.size_bound if images.had_rank else None
        return Stretch(images, size, bound, align_corners=self.align_corners)

    def _size_at(self, index: tf.Tensor) -> list[Any]:
        # An axis that is the same in all sizes stays static.
        return [
            extents[0] if len(set(extents)) == 1 else tf.gather(extents, index)
            for extents in zip(*self.sizes, strict=True)
        ]
