"""Gathers, scatters, masks and diagonals."""

from collections.abc import Callable

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import (
    Dim,
    at_bound,
    buffer,
    capacities,
    capacity,
    dims,
    entries,
    if_known,
    join,
    minimum,
    window,
)
from tf_dynpool._rewrite.flow import Outcome, Unproven, constant_of, rule, shape_of
from tf_dynpool._rewrite.sizes import Origin

Sources = Callable[[tf.Tensor], tf.Tensor]


def take(x: tf.Tensor, axis: int, size: Dim, sources: Sources) -> tf.Tensor:
    """`size` slices along `axis`, from where `sources` says for a vector of their positions."""
    sizes = dims(x)
    sizes[axis] = size
    return window(tf.gather(buffer(x), sources(tf.range(capacity(size))), axis=axis), sizes)


def take_gradient(grad: tf.Tensor, axis: int, size: Dim, sources: Sources) -> tf.Tensor:
    """Its transpose, to an axis of `size`."""
    sizes = dims(grad)
    targets = sources(tf.range(capacity(sizes[axis])))
    order = list(range(len(sizes)))
    order[0], order[axis], sizes[axis] = axis, 0, size
    sums = tf.math.unsorted_segment_sum(tf.transpose(buffer(grad), order), targets, capacity(size))
    return window(tf.transpose(sums, order), sizes)


def _join_leading(a: tf.Tensor, b: tf.Tensor, count: int) -> list[tf.Tensor]:
    labels = [[axis if axis < count else None for axis in range(len(shape_of(x)))] for x in (a, b)]
    return join([a, b], labels)


@rule("GatherV2")
def _gather(op: tf.Operation) -> Outcome:
    batch = op.get_attr("batch_dims")
    batch += len(shape_of(op.inputs[1])) * (batch < 0)
    params, indices = _join_leading(op.inputs[0], op.inputs[1], batch)
    sizes = dims(params)
    axis = constant_of(op.inputs[2]) % len(sizes)
    sizes[axis : axis + 1] = dims(indices)[batch:]
    return at_bound(op, [buffer(params), buffer(indices), op.inputs[2]], sizes)


@rule("ResourceGather")
def _gather_from_variable(op: tf.Operation) -> Outcome:
    handle, indices = op.inputs
    sizes, rest = dims(indices), op.outputs[0].shape[len(shape_of(indices)) :]
    if op.get_attr("batch_dims") or not rest.is_fully_defined():
        raise Unproven("with batch_dims or an unknown shape", "Gather from `variable.value()`")
    return at_bound(op, [handle, buffer(indices)], [*sizes, *rest])


def _index_depth(indices: tf.Tensor) -> int:
    depth = shape_of(indices)[-1]
    if not isinstance(depth, int):
        raise Unproven("with indices of unknown length", "Fix their last axis with tf.ensure_shape")
    return depth


@rule("GatherNd")
def _gather_nd(op: tf.Operation) -> Outcome:
    params, indices = op.inputs
    sizes = dims(indices)[:-1] + dims(params)[_index_depth(indices) :]
    return at_bound(op, [buffer(params), buffer(indices)], sizes)


def _updates(indices: tf.Tensor, updates: tf.Tensor, sizes: list[Dim]) -> list[tf.Tensor]:
    """As buffers for a target of `sizes`. XLA drops the updates at a negative index."""
    if not shape_of(updates):
        return [buffer(indices, -1), updates]
    indices, updates = _join_leading(indices, updates, len(shape_of(indices)) - 1)
    fitted = window(updates, dims(indices)[:-1] + sizes[_index_depth(indices) :])
    return [buffer(indices, -1), buffer(fitted)]


@rule("ScatterNd", sizes=(2,))
def _scatter(op: tf.Operation) -> Outcome:
    indices, updates, shape = op.inputs
    sizes = entries(shape)
    return at_bound(op, [*_updates(indices, updates, sizes), capacities(sizes)], sizes)


@rule(*(f"TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")))
def _scatter_into(op: tf.Operation) -> Outcome:
    x, indices, updates = op.inputs
    return at_bound(op, [buffer(x), *_updates(indices, updates, dims(x))], dims(x))


@rule(*(f"UnsortedSegment{kind}" for kind in ("Sum", "Prod", "Min", "Max")), sizes=(2,))
def _segments(op: tf.Operation) -> Outcome:
    rank = len(shape_of(op.inputs[1]))
    data, segments = _join_leading(op.inputs[0], op.inputs[1], rank)
    (count,) = entries(op.inputs[2])
    inputs = buffer(data), buffer(segments, -1), capacity(count)
    return at_bound(op, inputs, [count, *dims(data)[rank:]])


@rule("OneHot", sizes=(1,))
def _one_hot(op: tf.Operation) -> Outcome:
    indices, (depth,) = op.inputs[0], entries(op.inputs[1])
    sizes = dims(indices)
    sizes.insert(op.get_attr("axis") % (len(sizes) + 1), depth)
    return at_bound(op, [buffer(indices), capacity(depth), *op.inputs[2:]], sizes)


@rule("Where", is_source=True)
def _where(op: tf.Operation) -> Outcome:
    """XLA's own loses the count of some masks that are computed from a bounded tensor."""
    (mask,), facts = op.inputs, flow.current().facts(op.inputs[0])
    if not facts.is_bounded and facts.origin < Origin.RUN:
        return None
    whole = buffer(mask)
    is_hit = tf.reshape(tf.cast(whole, tf.bool), [-1])
    hits, total = tf.cast(is_hit, tf.int32), tf.size(whole)
    count = tf.minimum(tf.reduce_sum(hits), total)
    targets = tf.where(is_hit, tf.cumsum(hits, exclusive=True), -1)
    # XLA mishandles an axis whose bound is 1.
    room = if_known(count, tf.maximum(total, 2))
    positions = tf.math.unsorted_segment_sum(tf.range(total), targets, room)
    extents, rank = tf.maximum(tf.shape(whole), 1), len(shape_of(mask))
    strides = tf.math.cumprod(extents, exclusive=True, reverse=True)
    coordinates = tf.cast(positions[:, None] // strides % extents, tf.int64)
    return ops.bounded_window(coordinates, [count, rank], [room, rank], [0, 0], starts_bounds=True)


def _main_diagonal_only(op: tf.Operation, offset: tf.Tensor, *extents: tf.Tensor) -> None:
    if constant_of(offset) != 0 or any(constant_of(extent) != -1 for extent in extents):
        raise Unproven("with `k`, `num_rows` or `num_cols`")


@rule("MatrixDiagV3", sizes=(1, 2, 3))
def _diagonal_matrix(op: tf.Operation) -> Outcome:
    x, *options = op.inputs
    _main_diagonal_only(op, *options[:3])
    return at_bound(op, [buffer(x), *options], [*dims(x), dims(x)[-1]])


@rule("MatrixDiagPartV3", sizes=(1,))
def _diagonal(op: tf.Operation) -> Outcome:
    x, *options = op.inputs
    _main_diagonal_only(op, options[0])
    return at_bound(op, [buffer(x), *options], [*dims(x)[:-2], minimum(*dims(x)[-2:])])


@rule("MatrixSetDiagV3", sizes=(2,))
def _set_diagonal(op: tf.Operation) -> Outcome:
    x, diagonal, offset = op.inputs
    _main_diagonal_only(op, offset)
    *outer, rows, columns = capacities(dims(x))
    fitted = window(diagonal, [*outer, minimum(rows, columns)])
    return at_bound(op, [buffer(x), fitted, offset], dims(x))
