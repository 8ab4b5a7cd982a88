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
    """Randomly flips, shears, scales, rotates and shifts each image, and resamples it only once.

    >>> layer = dp.layers.RandomAffine(16, 16, rotation=20, scale=(0.8, 1.25), flip="horizontal")
    >>> layer(tf.zeros([4, 40, 50, 3], tf.uint8)).shape
    TensorShape([4, 16, 16, 3])

    Each image gets its own transform, about its centre. At a scale of 1, and at inference, the
    image is fitted into the output size and keeps its aspect ratio. A bounding box is replaced with
    the box around its four moved corners.

    Args:
      height, width: The size of the result. The default is the size of the images.
      rotation: The angle in degrees, counterclockwise: a range `(low, high)`, or one number `r` for
        `(-r, r)`.
      scale: The zoom factor: a range, or one number `s` for `(1 / s, s)`. Above 1, objects grow.
      translation: The shift as a fraction of the result's height or width: a range, or one number
        `t` for `(-t, t)`. It is drawn separately for each axis.
      shear: The shear angle in degrees, between -90 and 90: a range, or one number `a` for
        `(-a, a)`. It is drawn separately for each axis.
      flip: "horizontal", "vertical", "both" or None. Each flip has a probability of one half.
      interpolation: "bilinear", "nearest" or "bicubic". Masks always use nearest.
      fill_mode: How to fill positions outside the image: "constant" uses `fill_value`, "nearest"
        repeats the edge pixel, "reflect" mirrors the image, and "wrap" repeats it. Masks use the
        same mode.
      fill_value: The constant fill for images: one number, or one per channel.
      mask_fill_value: The constant fill for masks.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      seed: An integer that fixes the sequence of random transforms.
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
        """Returns the matrix that undoes the flips, shears, zoom and rotation, and the shift."""
        ranges = [self.rotation, self.shear, self.shear, self.scale, *[self.translation] * 2]
        low, high = (
            tf.constant(ends)[:, None]
            for ends in zip(*ranges, (-1.0, 1.0), (-1.0, 1.0), strict=True)
        )
        turn, along, down, zoom, right, lower, *coins = tf.unstack(low + numbers * (high - low), 8)
        cos, sin = (part(turn * (math.pi / 180)) / zoom for part in (tf.cos, tf.sin))
        first, second = tf.stack([cos, -sin], -1), tf.stack([sin, cos], -1)
        if any(self.shear):
            # Apply the two shears one after the other, which preserves areas.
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
