"""Applies a geometry (see `_geometry.py`) to each target: images, masks, boxes and keypoints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_dynpool._api import ragged, read
from tf_dynpool._ops import tensors
from tf_dynpool.layers import _inputs as inputs
from tf_dynpool.layers._geometry import Geometry, Sampling, per_example
from tf_dynpool.layers._pixels import Pixels, Restore, as_pixels


class Scene(NamedTuple):
    """The images of one call, and the layer's settings for transforming them and their labels."""

    images: Pixels
    restore: Restore
    # The rank of the images as the caller passed them. It is a tensor if unknown while tracing.
    rank: Any
    is_channels_last: bool
    sampling: Sampling
    mask_fill_value: Any
    box_format: str | None

    @property
    def is_batch(self) -> Any:
        return self.rank > 3


def _images(_: Any, scene: Scene, geometry: Geometry) -> tf.Tensor:
    return scene.restore(geometry.move_images(scene.sampling))


def _segmentation_masks(masks: Any, scene: Scene, geometry: Geometry) -> tf.Tensor:
    name, rank = "segmentation_masks", inputs.rank_of(masks)
    has_channels = rank == scene.rank
    form = "of `images`, with or without channels (for a mask of each object, use `instance_masks`)"
    masks = inputs.check_rank(name, masks, has_channels | (rank == scene.rank - 1), form)
    pixels, restore = as_pixels(masks, scene.is_batch, scene.is_channels_last and has_channels)
    values, images = pixels.values, scene.images.values
    if scene.is_channels_last and has_channels is not False:
        values = inputs.refuse_instance_masks(values, tensors.extents(images)[-3:-1])
    if not scene.is_channels_last and has_channels is True:
        values = inputs.refuse_channels_last(name, values, tensors.extents(images)[-3:-1])
    if scene.is_channels_last and values.shape.rank == images.shape.rank:
        own, wanted = (tensors.extents(x)[:-3] for x in (values, images))
        values = inputs.check_leading_axes(name, values, own, wanted)
    return restore(_masks(name, pixels._replace(values=values), scene, geometry))


def _instance_masks(masks: Any, scene: Scene, geometry: Geometry) -> tf.Tensor:
    name, rank = "instance_masks", inputs.rank_of(masks)
    is_right = (rank == scene.rank) | ((rank == 4) & scene.is_batch)
    masks = inputs.check_rank(name, masks, is_right, "[batch, n, height, width]")
    pixels, restore = as_pixels(masks, scene.is_batch, False)
    if pixels.valid_size is not None:
        # An image without objects has no masks, so their size is 0. The size must be at least 1.
        pixels = pixels._replace(valid_size=tf.maximum(pixels.valid_size, 1))
    else:
        image_size = tensors.extents(scene.images.values)[-3:-1]
        pixels = Pixels(inputs.refuse_channels_last(name, pixels.values, image_size))
    return restore(_masks(name, pixels, scene, geometry))


def _masks(name: str, masks: Pixels, scene: Scene, geometry: Geometry) -> tf.Tensor:
    dtype, fill = read.number_dtype(name, masks.values.dtype, or_bool=True), scene.mask_fill_value
    stored = np.array(fill).astype(dtype.as_numpy_dtype).item()
    if stored != fill and not dtype.is_floating:
        raise ValueError(
            f"`mask_fill_value` is {fill!r}, which `{name}` cannot hold, since they are "
            f"{dtype.name}. Choose another value, or cast the masks."
        )
    values = inputs.check_leading_axes(name, masks.values, [masks.batch], [scene.images.batch])
    sampling = Sampling("nearest", dtype, fill_value=stored)
    return geometry.move_masks(masks._replace(values=values), sampling)


def _points(name: str, table: Any, scene: Scene, *widths: int) -> tf.Tensor:
    points = inputs.coordinates(name, table, scene.is_batch, widths)
    batch = scene.images.batch
    if scene.is_batch is False:
        return points
    own = tf.shape(points)[0] if points.shape.rank is None else tensors.extents(points)[0]
    own = own if scene.is_batch is True else tf.where(scene.is_batch, own, batch)
    return inputs.check_leading_axes(name, points, [own], [batch])


def _bounding_boxes(given: dict[str, Any], scene: Scene, geometry: Geometry) -> dict[str, Any]:
    """Replaces each box with the bounding box of its moved corners, clipped to the result.

    As in Keras, a box that has no area left gets the label -1, and a padding box becomes all zeros.
    """
    boxes, box_format = _points("boxes", given["boxes"], scene, 4), str(scene.box_format)
    # Keras's conversion takes a single size for all images, so pass 1 x 1 and scale relative boxes
    # per example below.
    corners = _converted(boxes, box_format, "yxyx", 1, 1)
    sides = [tf.gather(corners, order, axis=-1) for order in ([0, 0, 2, 2], [1, 3, 1, 3])]
    if box_format.lower().startswith("rel"):
        sides = [s * per_example(n, s) for s, n in zip(sides, scene.images.size, strict=True)]

    size = [tf.cast(geometry.size[axis], tf.float32) for axis in (0, 1)]
    pairs = zip(geometry.move_points(*sides), size, strict=True)
    sides = [tf.minimum(tf.maximum(side, 0), n) for side, n in pairs]
    bounds = tf.stack([end(s, -1) for end in (tf.reduce_min, tf.reduce_max) for s in sides], -1)
    is_padding = tf.reduce_all(boxes == -1, -1) | tf.reduce_all(boxes == 0, -1)
    bounds = tf.where(is_padding[..., None], 0.0, bounds)

    moved = {key: ragged.to_dense(value) for key, value in given.items() if key != "boxes"}
    if "labels" in moved:
        moved["labels"] = _labels_where(_has_area(corners) & _has_area(bounds), moved["labels"])
    return given | moved | {"boxes": _converted(bounds, "yxyx", box_format, *size)}


def _converted(boxes: tf.Tensor, source: str, target: str, height: Any, width: Any) -> tf.Tensor:
    if boxes.shape.rank is None:
        rows = _converted(tf.reshape(boxes, [-1, 4]), source, target, height, width)
        return tf.reshape(rows, tf.shape(boxes))
    try:
        return keras.utils.bounding_boxes.convert_format(boxes, source, target, height, width)
    except ValueError as error:
        raise ValueError(f"`bounding_box_format` is {source!r}. {error}") from None


def _has_area(corners: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(corners[..., 2:] > corners[..., :2], -1)


def _labels_where(is_kept: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Sets labels to -1 where `is_kept` is false. One-hot labels and the like have extra axes."""
    read.number_dtype("labels", labels.dtype)
    further = inputs.rank_of(labels) - inputs.rank_of(is_kept)
    labels = inputs.check_rank("labels", labels, further >= 0, "of `boxes`, less its last axis")
    if tf.is_tensor(further):
        shape = tf.concat([tf.shape(is_kept), tf.ones([further], tf.int32)], 0)
        return tf.where(tf.reshape(is_kept, shape), labels, tf.cast(-1, labels.dtype))
    own, wanted = tensors.extents(labels)[: is_kept.shape.rank], tensors.extents(is_kept)
    labels = inputs.check_leading_axes("labels", labels, own, wanted, "boxes")
    return tf.where(is_kept[(..., *[None] * further)], labels, tf.cast(-1, labels.dtype))


def _keypoints(given: Any, scene: Scene, geometry: Geometry) -> tf.Tensor:
    points = _points("keypoints", given, scene, 2, 3)
    y, x = geometry.move_points(points[..., 1:2], points[..., :1])
    visibility = points[..., 2:]
    for axis, moved in enumerate((y, x)):
        size = tf.cast(geometry.size[axis], tf.float32)
        # Rounding must not hide a point that lies on the edge.
        slack = size * 2.0**-20
        visibility = tf.where((moved >= -slack) & (moved <= size + slack), visibility, 0.0)
    moved = tf.concat([x, y, visibility], -1)
    if isinstance(given, tf.RaggedTensor):
        is_given = tf.reduce_any(ragged.to_dense(tf.ones_like(given, tf.bool)), -1, keepdims=True)
        moved = tf.where(tf.reshape(is_given, tf.shape(x)), moved, 0.0)
    moved.set_shape(points.shape)
    return moved


# The function that transforms each key of a layer's inputs. Other keys pass through unchanged.
TARGETS: dict[str, Callable[[Any, Scene, Geometry], Any]] = {
    "images": _images,
    "segmentation_masks": _segmentation_masks,
    "instance_masks": _instance_masks,
    "bounding_boxes": _bounding_boxes,
    "keypoints": _keypoints,
}
