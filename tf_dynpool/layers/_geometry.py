"""Geometries: the spatial transforms that layers apply to images, masks and points.

Points are in continuous pixel coordinates: pixel `i` runs from `i` to `i + 1`. Each parameter of a
geometry is either one value for the whole batch, or a vector with one entry per example.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._api.resizing import resize
from tf_dynpool.layers._pixels import Pixels, within


class Sampling(NamedTuple):
    """How to interpolate pixels, and which value to fill the margins with."""

    method: str
    dtype: tf.DType
    antialias: bool = False
    fixed_point: bool = False
    fill_value: Any = 0


@dataclass(frozen=True)
class Geometry:
    # The batch of images that this geometry was chosen for.
    images: Pixels
    # The height and width of the result: a pair of integers, or one tensor.
    size: Any
    size_bound: Any = None

    def move_images(self, sampling: Sampling) -> tf.Tensor:
        raise NotImplementedError

    def move_masks(self, masks: Pixels, sampling: Sampling) -> tf.Tensor:
        """Transforms masks, which cover the same scene as the images but at any resolution."""
        raise NotImplementedError

    def move_points(self, y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        """Transforms points. If there is a batch, it is the first axis of `y` and `x`."""
        raise NotImplementedError

    def _resize(self, pixels: Pixels, sampling: Sampling, **options: Any) -> tf.Tensor:
        """Resizes `pixels` to `self.size`, with float32 arithmetic for every dtype, as in Keras."""
        resized = resize(
            pixels.values,
            self.size,
            sampling.method,
            # Nearest ignores `antialias`, but rejects it together with `align_corners`.
            antialias=sampling.antialias and sampling.method != "nearest",
            dtype=None if sampling.dtype == tf.float64 else sampling.dtype,
            fixed_point=sampling.fixed_point,
            valid_size=pixels.for_each_image(pixels.valid_size),
            size_bound=self.size_bound,
            **options,
        )
        return tf.cast(resized, sampling.dtype)


@dataclass(frozen=True, kw_only=True)
class Zoom(Geometry):
    """Resizes a box within each image to the output size. Filters read a little beyond the box."""

    # `[y1, x1, y2, x2]`: one box for all examples, or one per example.
    box: tf.Tensor

    def move_images(self, sampling: Sampling) -> tf.Tensor:
        return self._resize(self.images, sampling, box=self.images.for_each_image(self.box))

    def move_masks(self, masks: Pixels, sampling: Sampling) -> tf.Tensor:
        own, theirs = (_floats(tf.stack(pixels.size * 2, -1)) for pixels in (masks, self.images))
        box = tf.minimum(self.box * (own / theirs), own)
        return self._resize(masks, sampling, box=masks.for_each_image(box))

    def move_points(self, y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        edges = tf.unstack(self.box, 4, -1)
        return [
            _mapped(points, edges[axis], _floats(self.size[axis]) / (edges[axis + 2] - edges[axis]))
            for axis, points in enumerate((y, x))
        ]


class Frame(NamedTuple):
    """A rectangle of whole pixels, which lies either within the image or around it."""

    start: Sequence[Any]
    extent: Sequence[Any]
    has_margins: bool = False


@dataclass(frozen=True, kw_only=True)
class Stretch(Geometry):
    """Each image is cropped or padded to `frame`, if there is one, and then resized."""

    frame: Frame | None = None
    align_corners: bool = False

    def move_images(self, sampling: Sampling) -> tf.Tensor:
        framed = self._framed(self.frame, sampling.fill_value) if self.frame else self.images
        return self._resize(framed, sampling, align_corners=self.align_corners)

    def move_masks(self, masks: Pixels, sampling: Sampling) -> tf.Tensor:
        if not (self.frame or self.align_corners):
            return self._resize(masks, sampling)
        # If a mask's resolution differs from the images', the frame's edges and the centres of the
        # corner pixels fall between mask pixels. So compute each source pixel and gather it.
        along_axes = (self._mask_sources(masks, *pair) for pair in enumerate(self._outputs()))
        sources, is_inside = zip(*along_axes, strict=True)
        moved = masks.take(sources)
        if not (self.frame and self.frame.has_margins):
            return moved
        return within(moved, is_inside, tf.constant(sampling.fill_value, moved.dtype))

    def move_points(self, y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        moved = []
        for axis, points in enumerate((y, x)):
            start, old, new = map(_floats, self._along(axis))
            # With aligned corners, the centres of the first and last pixels stay in place.
            inset = _floats((old > 1) & (new > 1)) / 2 if self.align_corners else 0.0
            scale = (new - 2 * inset) / (old - 2 * inset)
            moved.append(_mapped(points, start + inset - inset / scale, scale))
        return moved

    def _along(self, axis: int) -> tuple[Any, Any, Any]:
        """Returns the start and length of the region to resize along `axis`, and its new length."""
        frame = self.frame or Frame((0, 0), self.images.size)
        return frame.start[axis], frame.extent[axis], self.size[axis]

    def _framed(self, frame: Frame, fill_value: Any) -> Pixels:
        images, pairs = self.images, list(zip(frame.start, frame.extent, strict=True))
        fill = tf.cast(fill_value, images.values.dtype) if frame.has_margins else None
        if images.valid_size is None and fill is None:
            rows, columns = (slice(start, start + extent) for start, extent in pairs)
            return Pixels(images.values[..., rows, columns, :])
        if images.valid_size is None and fill is not None and fill.shape.rank == 0:
            margins = [[-start, -start] for start in frame.start]
            paddings = [*[[0, 0]] * (images.values.shape.rank - 3), *margins, [0, 0]]
            return Pixels(tf.pad(images.values, paddings, constant_values=fill))
        # The general case: each example has its own frame, or each channel its own fill value.
        places = [
            start[..., None] + tf.range(tf.maximum(tf.reduce_max(extent), 1))
            for start, extent in pairs
        ]
        sources = [_clipped(*pair) for pair in zip(places, images.size, strict=True)]
        values = images.take(sources)
        if fill is not None:
            values = within(values, list(map(tf.equal, places, sources)), fill)
        return Pixels(values, None if images.valid_size is None else tf.stack(frame.extent, 1))

    def _outputs(self) -> list[tf.Tensor]:
        """Returns the row indices and the column indices of the result, as floats."""
        size = self.size
        if self.size_bound:
            # XLA learns a size's upper bound only from the output shape of one of our ops.
            size = tf.shape(resize(tf.zeros([1, 1, 1]), size, size_bound=self.size_bound))
        return [_floats(tf.range(size[axis])) for axis in (0, 1)]

    def _mask_sources(
        self, masks: Pixels, axis: int, outputs: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the mask index that each output reads, and whether the output is in the image.

        For a mask at the images' resolution, every step rounds as in a nearest resize.
        """
        start, old, new = (_floats(n)[..., None] for n in self._along(axis))
        if self.align_corners:
            positions = outputs * ((old - 1) / tf.maximum(new - 1, 1)) + 0.5
        else:
            positions = (outputs + 0.5) * (old / new)
        own, theirs = (_floats(pixels.size[axis])[..., None] for pixels in (masks, self.images))
        density = own / theirs
        first = tf.floor(start * density)
        sources = first + tf.floor((start * density - first) + positions * density)
        is_inside = (positions >= -start) & (positions < theirs - start)
        return _clipped(tf.cast(sources, tf.int32), masks.size[axis]), is_inside


def _floats(value: Any) -> tf.Tensor:
    return tf.cast(value, tf.float32)


def _clipped(indices: tf.Tensor, extent: Any) -> tf.Tensor:
    return tf.maximum(tf.minimum(indices, tf.expand_dims(extent, -1) - 1), 0)


def per_example(value: Any, points: tf.Tensor) -> tf.Tensor:
    """Reshapes a scalar or per-example parameter so that it broadcasts against `points`."""
    value, rank = _floats(value), points.shape.rank
    if value.shape.rank == 0:
        return value
    ones = tf.ones([tf.rank(points) - 1], tf.int32) if rank is None else [1] * (rank - 1)
    return tf.reshape(value, tf.concat([tf.shape(value), tf.cast(ones, tf.int32)], 0))


def _mapped(points: tf.Tensor, origin: Any, scale: Any) -> tf.Tensor:
    return (points - per_example(origin, points)) * per_example(scale, points)
