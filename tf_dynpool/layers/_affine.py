"""The geometry (see `_geometry.py`) for rotations, shears and other affine transforms."""

import math
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tf_dynpool._api.warps import warp
from tf_dynpool._ops import tensors
from tf_dynpool._stock.carriers import convert
from tf_dynpool.layers._geometry import Geometry, Sampling, per_example
from tf_dynpool.layers._pixels import Pixels, within


@dataclass(frozen=True, kw_only=True)
class Affine(Geometry):
    """An affine transform, whose matrix maps each output point to a point of the input image."""

    # Shape `[batch, 2, 3]`. It multiplies the output's `[x, y, 1]` to get the input's `[x, y]`.
    matrix: tf.Tensor
    fill_mode: str
    # Whether the images are channels-first, so that their channels are the axis before the height.
    has_planes: bool = False
    # Whether the image's edge must not blend with the margin. The matrix must then only scale and
    # shift.
    has_sharp_edges: bool = False

    def move_images(self, sampling: Sampling) -> tf.Tensor:
        images = self.images
        if not (self.has_planes and isinstance(sampling.fill_value, tuple)):
            return self._move(images, sampling)
        # `warp` takes per-channel fill values only along its channel axis, so move the channels
        # there.
        last = images._replace(values=_swap_channels(images.values))
        return _swap_channels(self._move(last, sampling))

    def move_masks(self, masks: Pixels, sampling: Sampling) -> tf.Tensor:
        own, theirs = (
            tf.cast(tf.stack(pixels.size[::-1], -1), tf.float32) for pixels in (masks, self.images)
        )
        return self._warp(masks, self.matrix * (own / theirs)[..., None], sampling)

    def move_points(self, y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        entries = (self.matrix[:, row, column] for row in (0, 1) for column in (0, 1, 2))
        a, b, right, c, d, down = (per_example(entry, x) for entry in entries)
        x, y, determinant = x - right, y - down, a * d - b * c
        return [(a * y - c * x) / determinant, (d * x - b * y) / determinant]

    def _move(self, images: Pixels, sampling: Sampling) -> tf.Tensor:
        if not self.has_sharp_edges:
            return self._warp(images, self.matrix, sampling)
        moved = replace(self, fill_mode="nearest")._warp(images, self.matrix, sampling)
        is_inside = []
        for row, count, extent in zip((1, 0), self.size, images.size, strict=True):
            centres = tf.cast(tf.range(count), tf.float32) + 0.5
            sources = self.matrix[:, row, row, None] * centres + self.matrix[:, row, 2:]
            is_inside.append((sources > 0) & (sources < tf.cast(extent, tf.float32)[..., None]))
        fill = [convert(float(n), moved.dtype) for n in tf.nest.flatten(sampling.fill_value)]
        return within(moved, is_inside, tf.stack(fill))

    def _warp(self, pixels: Pixels, matrix: tf.Tensor, sampling: Sampling) -> tf.Tensor:
        # `warp` puts pixel centres at integers, but a geometry puts them at `i + 0.5`.
        shift = matrix[..., 2:] + (matrix[..., :1] + matrix[..., 1:2] - 1) / 2
        matrix = tf.concat([matrix[..., :2], shift], 2)
        batch, *frames, height, width, channels = tensors.extents(pixels.values)
        count = math.prod(frames)
        clips = (
            tf.reshape(pixels.values, [batch, count, height, width, channels])
            if frames
            else pixels.values[:, None]
        )

        def warp_images(images: tf.Tensor, matrices: tf.Tensor) -> tf.Tensor:
            options = {"fill_mode": self.fill_mode, "fill_value": sampling.fill_value}
            # As in Keras, the arithmetic is float32 for every dtype.
            dtype = tf.float32 if sampling.dtype == tf.float64 != images.dtype else sampling.dtype
            moved = warp(images, matrices, self.size, sampling.method, dtype=dtype, **options)
            return tf.cast(moved, sampling.dtype)

        if pixels.valid_size is not None:
            moved = self._one_at_a_time(
                warp_images, clips, matrix, pixels.valid_size, sampling.dtype
            )
        elif frames:
            matrices = tf.reshape(tf.tile(matrix[:, None], [1, count, 1, 1]), [batch * count, 2, 3])
            moved = warp_images(
                tf.reshape(clips, [batch * count, height, width, channels]), matrices
            )
        else:
            return warp_images(pixels.values, matrix)
        return tf.reshape(moved, [batch, *frames, *self.size, channels])

    def _one_at_a_time(
        self,
        warp_images: Any,
        clips: tf.Tensor,
        matrix: tf.Tensor,
        sizes: tf.Tensor,
        dtype: tf.DType,
    ) -> tf.Tensor:
        """Warps each example separately, for a ragged batch whose examples differ in size."""
        most = tensors.extents(clips)[2:4]

        def one(example: tuple[tf.Tensor, ...]) -> tf.Tensor:
            clip, own, size = example
            return warp_images(
                clip[:, : tf.minimum(size[0], most[0]), : tf.minimum(size[1], most[1])], own
            )

        return tf.map_fn(one, (clips, matrix, sizes), fn_output_signature=dtype)


def _swap_channels(values: tf.Tensor) -> tf.Tensor:
    return tf.experimental.numpy.swapaxes(values, -4, -1)
