"""Flips, rotations, zooms, shifts and shears in one layer."""

import math
from typing import Any

import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.warps import FILL_MODES, METHODS, read_choice
from tf_dynpool.layers._affine import Affine
from tf_dynpool.layers._augmentation import RandomLayer, uniform
from tf_dynpool.layers._common import constant_size, exported
from tf_dynpool.layers._geometry import Geometry, Sampling
from tf_dynpool.layers._pixels import Pixels

_FLIPS = ("horizontal", "vertical", "both")


@exported
class RandomAffine(RandomLayer):
    """Flips, shears, scales, rotates and shifts each image about its centre, and resamples once.

    >>> layer = dp.layers.RandomAffine(16, 16, rotation=20, scale=(0.8, 1.25), flip="horizontal")
    >>> layer(tf.zeros([4, 40, 50, 3], tf.uint8)).shape
    TensorShape([4, 16, 16, 3])

    It takes images, or a dict of images and their labels, and `training` and `seed`, as
    `RandomResize` does. A box becomes the bounds of its four moved corners. At a scale of 1, and at
    inference, the image is fitted into the result, and keeps its aspect ratio.

    Args:
      height, width: Of the result; by default the images' own.
      rotation: Degrees, counterclockwise. This and the next three are a range, or a largest amount
        in both directions.
      scale: A factor. Above 1, objects grow. One number stands for the range from 1 over it to it.
      translation: A fraction of the result's side, drawn for each axis.
      shear: Degrees, drawn for each axis. They must lie between -90 and 90.
      flip: "horizontal", "vertical" or "both". Each flip has a chance of one half.
      interpolation: "bilinear", "nearest" or "bicubic". Masks take nearest.
      fill_mode, fill_value: As for `warp`. Masks have the same mode, with `mask_fill_value`.
      data_format, seed, bounding_box_format: As for `RandomResize`.
    """

    _config = (
        *("height", "width", "rotation", "scale", "translation", "shear", "flip"),
        *("fill_mode", "fill_value"),
    )

    def __init__(
        self,
        height: int | None = None,
        width: int | None = None,
        *,
        rotation: Any = 0.0,
        scale: Any = (1.0, 1.0),
        translation: Any = 0.0,
        shear: Any = 0.0,
        flip: str | None = None,
        interpolation: str = "bilinear",
        fill_mode: str = "constant",
        fill_value: Any = 0,
        mask_fill_value: Any = 0,
        data_format: str | None = None,
        seed: int | None = None,
        bounding_box_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        method = read_choice("interpolation", interpolation, METHODS)
        kwargs["mask_fill_value"] = mask_fill_value
        super().__init__(method, False, data_format, seed, bounding_box_format, **kwargs)
        self._static_size = tuple(
            None if side is None else constant_size(name, side, 1)[0]
            for name, side in (("height", height), ("width", width))
        )
        self.height, self.width = self._static_size
        self.rotation = _read_range("rotation", rotation)
        self.scale = _read_range("scale", scale, lowest=0)
        self.translation = _read_range("translation", translation)
        self.shear = _read_range("shear", shear, -90, 90)
        self.flip = None if flip is None else read_choice("flip", flip, _FLIPS)
        self.fill_mode = read_choice("fill_mode", fill_mode, FILL_MODES)
        fill = tuple(read.number("fill_value", n) for n in read.entries(fill_value) or [fill_value])
        if any(map(read.is_tensor, fill)):
            raise TypeError(
                f"`fill_value` is stored in the config, so it cannot be a tensor: {fill_value!r}."
            )
        self.fill_value = fill[0] if len(fill) == 1 else fill

    def _prepare(self, images: tf.Tensor) -> tuple[tf.Tensor, Sampling]:
        fill = self.fill_value if isinstance(self.fill_value, float) else tuple(self.fill_value)
        return images, Sampling(
            self.interpolation, tf.as_dtype(self.compute_dtype), fill_value=fill
        )

    def _draw(self, images: Pixels, seed: tf.Tensor | None) -> Geometry:
        if images.valid_size is not None and None in self._static_size:
            raise ValueError(
                f"`{self.name}` got images of different sizes, so it needs a `height` and a "
                f"`width`, but they are {self.height} and {self.width}."
            )
        size = [new or old for new, old in zip(self._static_size, images.size, strict=True)]
        old, new = (tf.cast(tf.stack(pair[::-1], -1), tf.float32) for pair in (images.size, size))
        if seed is None:
            linear, shift = tf.eye(2, batch_shape=[images.batch]), 0.0
        else:
            linear, shift = self._random_inverse(tf.transpose(uniform([images.batch, 8], seed)))
        linear *= tf.reduce_max(old / new, -1)[..., None, None]
        centre = (0.5 + shift) * new
        offset = old / 2 - tf.reduce_sum(linear * centre[..., None, :], -1)
        matrix = tf.concat([linear, offset[..., None]], -1)
        is_fitted = seed is None and any(self._static_size)
        return Affine(
            images,
            size,
            matrix=matrix,
            fill_mode=self.fill_mode,
            has_planes=self.data_format == "channels_first",
            has_sharp_edges=is_fitted and self.fill_mode == "constant",
        )

    def _random_inverse(self, numbers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """What undoes the flips, shears, zoom and rotation, and the shift along x and y."""
        ranges = [self.rotation, self.shear, self.shear, self.scale, *[self.translation] * 2]
        low, high = (
            tf.constant(ends)[:, None]
            for ends in zip(*ranges, (-1.0, 1.0), (-1.0, 1.0), strict=True)
        )
        turn, along, down, zoom, right, lower, *coins = tf.unstack(low + numbers * (high - low), 8)
        cos, sin = (part(turn * (math.pi / 180)) / zoom for part in (tf.cos, tf.sin))
        first, second = tf.stack([cos, -sin], -1), tf.stack([sin, cos], -1)
        if any(self.shear):
            # One shear after the other, which keeps areas.
            second -= tf.tan(down * (math.pi / 180))[:, None] * first
            first -= tf.tan(along * (math.pi / 180))[:, None] * second
        rows = [
            tf.where(coin[:, None] < 0, -row, row) if self.flip in (name, "both") else row
            for row, coin, name in zip((first, second), coins, _FLIPS, strict=False)
        ]
        return tf.stack(rows, 1), tf.stack([right, lower], -1)

    def _size_for(self, shape: Any) -> Any:
        own = shape[-2:] if self.data_format == "channels_first" else shape[-3:-1]
        return tuple(new or old for new, old in zip(self._static_size, own, strict=True))

    def get_config(self) -> dict[str, Any]:
        return {key: value for key, value in super().get_config().items() if key != "antialias"}


def _read_range(
    name: str, value: Any, lowest: float = -math.inf, highest: float = math.inf
) -> tuple[float, float]:
    given = read.entries(value)
    ends = [read.number(name, end) for end in ([value] if given is None else given)]
    if given is None and not read.is_tensor(ends[0]) and ends[0] > lowest:
        ends = sorted([ends[0], 1 / ends[0] if lowest == 0 else -ends[0]])
    if (
        len(ends) != 2
        or any(map(read.is_tensor, ends))
        or not lowest < ends[0] <= ends[1] < highest
    ):
        raise ValueError(
            f"`{name}` must be one Python number or two, the lower first, above {lowest} and below "
            f"{highest}, but is {value!r}."
        )
    return ends[0], ends[1]
