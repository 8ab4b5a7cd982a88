"""The layer for training on many sizes."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool.layers._augmentation import RandomLayer
from tf_dynpool.layers._common import constant_size, exported


@exported
class RandomResize(RandomLayer):
    """Resizes each training batch to one of `sizes`, and passes it through at inference.

    >>> layer = dp.layers.RandomResize(range(32, 65, 16), seed=1)
    >>> layer(tf.ones([1, 9, 9, 3]), training=True).shape[1] in (32, 48, 64)
    True

    It takes images, or a dict of `images` and any of `segmentation_masks`, `bounding_boxes` and
    `labels`, which all get the same size. Under `jit_compile=True` one compilation serves all
    sizes: see docs/jit_compile.md.

    Args:
      sizes: Integers, for squares, or `(height, width)` pairs. Each is as likely as any other.
      interpolation, antialias: As `method` and `antialias` of `resize`. Masks take nearest.
      data_format: "channels_last" or "channels_first"; by default Keras's setting.
      seed: An integer that fixes the sequence of sizes.
      bounding_box_format: One of Keras's, such as "xyxy", for a dict with `bounding_boxes`.
      align_corners: As for `resize`.
    """

    _config, _static_size, _flags = ("sizes",), (None, None), ("align_corners",)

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

    def call(self, inputs: Any, training: bool = False) -> Any:
        data = self._read(inputs)
        if training:
            images, before, valid_size = self._densified(data["images"])
            data = self._move(data, images, before, self._draw_size(), valid_size=valid_size)
        else:
            data["images"] = tf.cast(data["images"], self.compute_dtype)
        return data if isinstance(inputs, dict) else data["images"]

    def _draw_size(self) -> list[Any]:
        index = keras.random.randint((), 0, len(self.sizes), seed=self.generator)
        # An axis that is the same in all sizes stays static.
        return [
            extents[0] if len(set(extents)) == 1 else tf.gather(extents, index)
            for extents in zip(*self.sizes, strict=True)
        ]
