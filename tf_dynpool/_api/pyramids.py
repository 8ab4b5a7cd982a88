"""Crops each box from the level of a feature pyramid that suits its size."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import calls, crops, read
from tf_dynpool._api.read import IntegersLike
from tf_dynpool._loader import ops
from tf_dynpool._ops import scopes, tensors
from tf_dynpool._rewrite.repairs import triggers


@calls.public
def multilevel_roi_align(
    features: Sequence[Any],
    boxes: Any,
    box_indices: Any,
    output_size: IntegersLike,
    *,
    spatial_scales: Sequence[float],
    sampling_ratio: IntegersLike = 0,
    aligned: bool = True,
    canonical_size: float = 224,
    canonical_level: int = 4,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> tf.Tensor:
    """Applies RoIAlign to each box, on the level of a feature pyramid that suits its size.

    >>> fine, coarse = tf.fill([1, 64, 64, 1], 3.0), tf.fill([1, 32, 32, 1], 4.0)
    >>> boxes = [[0, 0, 300, 300], [0, 0, 100, 100]]
    >>> scales = [1 / 8, 1 / 16]
    >>> crops = dp.multilevel_roi_align([fine, coarse], boxes, [0, 0], 1, spatial_scales=scales)
    >>> crops.numpy().ravel().round().tolist()
    [4.0, 3.0]

    RoIAlign divides a box into bins, and averages bilinear samples in each bin. Each box is cropped
    from level `floor(canonical_level + log2(sqrt(area) / canonical_size))`, or from the nearest
    level that exists, as in the FPN paper and torchvision.

    Args:
      features: A list of feature maps: float tensors of rank 4, with the same batch size, channels
        and dtype.
      boxes: Shape `[n, 4]`. Each box is `[y1, x1, y2, x2]` in pixels of the original image. The
        boxes get no gradient.
      box_indices: Shape `[n]`. For each box, the index of its image in the batch.
      output_size: The number of bins per box: a scalar, or `[height, width]`. Each value may be an
        integer, a tensor or a variable.
      spatial_scales: The scale of each feature map relative to the image, as a Python number, such
        as 1 / 16 for a stride of 16. A map's level is `-log2(scale)`, rounded to nearest.
      sampling_ratio: The number of bilinear samples that a bin averages along each axis. With 0 or
        less, a bin takes about one sample per pixel.
      aligned: If true, pixel `i` runs from `i` to `i + 1`. If false, pixel `i` is centred on `i`,
        and a box spans at least one pixel.
      canonical_size, canonical_level: A square box with side `canonical_size` is cropped from level
        `canonical_level`.
      data_format: "NHWC" or "NCHW", for both the features and the result.
      name: A name for the ops.

    Returns:
      A batch of `n` crops of size `output_size`, in the order of the boxes.
    """
    scales = read_scales(spatial_scales)
    side = read.positive_constant("canonical_size", canonical_size)
    level = read.number("canonical_level", canonical_level)
    if read.is_tensor(level) or not -100 < level < 100:
        raise ValueError(
            f"`canonical_level` must be a small Python number, but is {canonical_level!r}."
        )
    with calls.name_scope(name, "MultilevelRoiAlign", boxes):
        maps = _read_features(features, len(scales), read.data_format(data_format))
        levels = sorted(zip(map(_level_of, scales), scales, range(len(maps)), strict=True))
        given = crops.read_boxes(boxes, box_indices)
        table, indices = (
            tf.stop_gradient(given["boxes"]),
            tf.convert_to_tensor(given["box_indices"]),
        )
        if not (
            table.shape.is_compatible_with([None, 4])
            and indices.shape.is_compatible_with(table.shape[:1])
        ):
            raise ValueError(
                "`boxes` and `box_indices` must have the shapes [n, 4] and [n], but have "
                f"{table.shape} and {indices.shape}."
            )
        table = tf.ensure_shape(table, [None, 4]) if table.shape[-1:] != [4] else table
        area = (table[:, 2] - table[:, 0]) * (table[:, 3] - table[:, 1])
        # The smallest box area of each level after the first. As in torchvision, a tolerance of
        # 1e-6 of a level absorbs rounding errors.
        starts = [(side * 2 ** (own - level - 1e-6)) ** 2 for own, _, _ in levels[1:]]
        places = tf.reduce_sum(
            tf.cast(area[:, None] >= tf.constant(starts, tf.float32), tf.int32), 1
        )

        options = {"sampling_ratio": sampling_ratio, "aligned": aligned, "data_format": data_format}
        croppers = [
            functools.partial(
                crops.roi_align,
                maps[number],
                output_size=output_size,
                spatial_scale=scale,
                **options,
            )
            for _, scale, number in levels
        ]
        graph = tf.compat.v1.get_default_graph()
        if scopes.is_stock() or _internals.is_in_xla(graph) or _internals.is_in_vectorized_map():
            return _crop_with_blanks(croppers, table, indices, places)
        places = _checked(places, table, indices, tf.shape(maps[0])[0])
        return _crop_own_boxes(croppers, table, indices, places)


def _checked(places: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, images: Any) -> tf.Tensor:
    """Returns `places`, with run-time checks of the boxes and their indices.

    The op of a level cannot do these checks, because it sees only that level's boxes. It would
    report a bad box under the wrong number, and would never see a surplus index.
    """
    count, given = tf.shape(boxes)[0], tf.size(indices)
    message = "There are {} `boxes`, but {} `box_indices`. Give one for each."
    indices = ops.bounded_check(indices, count == given, [count, given], message)
    is_bad = (indices < 0) | (indices >= tf.cast(images, indices.dtype))
    is_bad |= ~tf.reduce_all(tf.math.is_finite(boxes), 1)
    first = tf.argmax(tf.concat([tf.cast(is_bad, tf.int32), [1]], 0), output_type=tf.int32)
    message = "Box {} must be finite, and its entry of `box_indices` one of the {} images."
    return ops.bounded_check(places, first == count, [first, images], message)


def _crop_own_boxes(
    croppers: Sequence[Any], boxes: tf.Tensor, indices: tf.Tensor, places: tf.Tensor
) -> tf.Tensor:
    """Crops each level's own boxes from it, and stitches the crops back into the boxes' order.

    This is twice as fast as `_crop_with_blanks`, but the number of boxes per level is known only at
    run time.
    """
    numbers = [_numbers_where(tf.equal(places, place)) for place in range(len(croppers))]
    parts = [
        crop(tf.gather(boxes, own), tf.gather(indices, own))
        for crop, own in zip(croppers, numbers, strict=True)
    ]
    stitched = tf.dynamic_stitch([tf.cast(own, tf.int32) for own in numbers], parts)
    # The reshape gives the result a static shape, and makes its forward-mode derivative dense.
    return tf.reshape(stitched, [tensors.extents(boxes)[0], *tensors.extents(parts[0])[1:]])


def _numbers_where(is_chosen: tf.Tensor) -> tf.Tensor:
    numbers = tf.where(is_chosen)
    if tf.is_symbolic_tensor(numbers):
        # The graph may still be saved, loaded and then compiled. The mark tells the rewriter to
        # handle the dynamic size of this result itself, instead of leaving it to XLA.
        triggers.mark_as_bounded(numbers.op)
    return numbers[:, 0]


def _crop_with_blanks(
    croppers: Sequence[Any], boxes: tf.Tensor, indices: tf.Tensor, places: tf.Tensor
) -> tf.Tensor:
    """Crops every box from every level and sums the crops, which keeps all shapes static.

    A box that belongs to another level is moved off the map, so its crop is all zeros.
    """
    return tf.add_n(
        [
            crop(
                tf.where(
                    tf.equal(places, place)[:, None], boxes, -8 / crop.keywords["spatial_scale"]
                ),
                indices,
            )
            for place, crop in enumerate(croppers)
        ]
    )


def read_scales(spatial_scales: Any) -> list[float]:
    scales = [
        read.positive_constant("spatial_scales", n) for n in read.entries(spatial_scales) or ()
    ]
    levels = sorted(map(_level_of, scales))
    if not scales or any(a == b for a, b in itertools.pairwise(levels)):
        raise ValueError(
            "`spatial_scales` must be a list of Python numbers, each nearest to another power of "
            f"two, as [1 / 4, 1 / 8], but is {spatial_scales!r}."
        )
    return scales


def _level_of(scale: float) -> int:
    return round(-math.log2(scale))


def _read_features(features: Any, count: int, data_format: str) -> list[tf.Tensor]:
    given = features if isinstance(features, list | tuple) else ()
    if len(given) != count:
        kind = f"{len(given)} maps" if given else type(features).__name__
        raise ValueError(
            f"`features` must be a list with a map for each of the {count} `spatial_scales`, but "
            f"is {kind}."
        )
    maps = [read.float_tensor("features", x) for x in given]
    shared = (0, 1 if data_format == "NCHW" else 3)
    shapes = [x.shape for x in maps if x.shape.rank is not None]
    if (
        any(shape.rank != 4 for shape in shapes)
        or any(len({shape[axis] for shape in shapes} - {None}) > 1 for axis in shared)
        or len({x.dtype for x in maps}) > 1
    ):
        found = ", ".join(f"{x.dtype.name} {x.shape}" for x in maps)
        raise ValueError(
            f"`features` must have rank 4, and the same batch, channels and dtype, but are {found}."
        )
    return maps
