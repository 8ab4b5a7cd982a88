"""Translates a call of one of our ops into stock ops, by the op's family."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes, scopes, tensors
from tf_dynpool._ops.table import OUTPUT_SHAPE, Op
from tf_dynpool._stock import crops, pooling, resizing, unpooling, warps, windows
from tf_dynpool._stock.integers import are_known, count_to, extents, wide

Arguments = Mapping[str, Any]


def translate(op: Op, data: Any, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    """Computes `op` with stock ops. Our op's shape function first checks the known arguments."""
    with scopes.wanting(scopes.Wanted.NAMED):
        shape = nodes.infer_shape(op, data, geometry, attrs, read_tensors=True)
    if op is OUTPUT_SHAPE:
        return windows.output_shape(geometry, attrs)
    by_family: dict[str, Callable[[], tf.Tensor]] = {
        "pool": lambda: pooling.windowed(op, _with_rank(data, attrs), geometry, attrs),
        "adaptive_pool": lambda: _adaptive(op, _with_rank(data, attrs), geometry, attrs),
        "resize": lambda: _resize(data, shape, geometry, attrs),
        "crop": lambda: crops.crop(_with_rank(data, attrs), geometry, attrs),
        "warp": lambda: warps.warp([_with_rank(data[0], attrs), *data[1:]], geometry, attrs),
        "unpool": lambda: unpooling.unpool(data, attrs),
    }
    result = by_family[op.family]()
    result.set_shape(shape)
    return result


def _adaptive(op: Op, x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    own = {"valid_size": _valid_size(geometry, attrs, extents(x)[0])}
    return pooling.adaptive(op, x, {**geometry, **own}, attrs)


def _with_rank(x: tf.Tensor, attrs: Arguments) -> tf.Tensor:
    if x.shape.rank:
        return x
    shape = tf.shape(x, tf.int64)
    return tf.reshape(x, [shape[axis] for axis in range(len(windows.spatial_axes(attrs)) + 2)])


def _resize(
    images: tf.Tensor, result: tf.TensorShape, geometry: Arguments, attrs: Arguments
) -> tf.Tensor:
    """Merges the batch axes into one, resizes, and restores them."""
    if images.shape.rank is None:
        raise ValueError("Inside stock_ops(), `images` needs a known rank. Use its set_shape.")
    spatial, shape = windows.spatial_axes(attrs), extents(images)
    batch, image = shape[: -len(spatial) - 1], shape[-len(spatial) - 1 :]
    count = math.prod(batch)
    known = [result[len(batch) - 1 + axis] for axis in spatial]
    own = {"valid_size": _valid_size(geometry, attrs, count), "box": _box(geometry, count)}
    x = images if len(batch) == 1 else tf.reshape(images, [count, *image])
    y = resizing.resize(x, known, {**geometry, **own}, attrs)
    return y if len(batch) == 1 else tf.reshape(y, [*batch, *extents(y)[1:]])


def _valid_size(geometry: Arguments, attrs: Arguments, images: Any) -> list[tf.Tensor] | None:
    given = geometry["valid_size"]
    if isinstance(given, tuple) and not given:
        return None
    return _columns(wide(tensors.to_tensor(given)), images, len(windows.spatial_axes(attrs)))


def _box(geometry: Arguments, images: Any) -> list[tf.Tensor] | None:
    """Returns the four edges of `box`, as scalars if all images share them. None without a box."""
    if "box" not in geometry:
        return None
    box = tf.stop_gradient(geometry["box"])
    if box.shape.rank == 1:
        return [box[i] for i in range(4)]
    if box.shape.rank is None:
        box = tf.broadcast_to(tf.reshape(box, [-1, 4]), [images, 4])
    return _columns(box, images, 4)


def _columns(table: tf.Tensor, images: Any, count: int) -> list[tf.Tensor]:
    """Splits a table with one row per image into its columns, each of shape `[batch, 1]`."""
    rows = tf.reshape(table, [-1, count])
    # As with our op, the result's batch size is static only if the input's is.
    rows = rows if are_known(images) else tf.gather(rows, count_to(images))
    return [rows[:, i : i + 1] for i in range(count)]
