"""Rules for gathers, scatters, masks and diagonals.

See `repairs/__init__.py` for the terms used here.
"""

import math
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite.repairs import triggers
from tf_dynpool._rewrite.repairs.buffers import (
    at_bound,
    filled,
    join_leading,
    positions,
    result,
    shape_in,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import axes_of, constants_of
from tf_dynpool._rewrite.sizes.ranges import maximum, minimum
from tf_dynpool._rewrite.sizes.symbols import Leaf, Number, Origin, is_bounded
from tf_dynpool._rewrite.sizes.values import Item, Sizes, Unproven, Value, capacities, capacity


def require_below(
    context: Context, indices: Value, *sizes: Number, drops_negative: bool = False
) -> None:
    """Checks that `indices` are within `sizes`, if any of those is bounded.

    An index beyond a bounded size would read or write the padding, whereas the stock op raises.
    """
    if any(map(is_bounded, sizes)):
        ends = context.vector(sizes, tf.int64)
        wide = tf.cast(indices.buffer, tf.int64)
        is_wrong = wide >= (ends if len(sizes) > 1 else ends[0])
        is_wrong = is_wrong if drops_negative else is_wrong | (wide < 0)
        is_right = ~tf.reduce_any(filled(context, Value(is_wrong, indices.sizes)))
        context.require(
            is_right, f"An index is not within [{', '.join(['{}'] * len(sizes))}].", *sizes
        )


@rule("GatherV2")
def _gather(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    batch = op.get_attr("batch_dims")
    batch += inputs[1].rank * (batch < 0)
    params, indices = join_leading(context, inputs[:2], batch)
    (axis,) = axes_of(inputs[2], params.rank)
    require_below(context, indices, params.sizes[axis])
    sizes = [*params.sizes[:axis], *indices.sizes[batch:], *params.sizes[axis + 1 :]]
    return at_bound(context, op, [params, indices, inputs[2]], sizes)


@rule("ResourceGather")
def _gather_from_variable(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    rest = op.outputs[0].shape[inputs[1].rank :]
    if op.get_attr("batch_dims") or not rest.is_fully_defined():
        raise Unproven("with batch_dims or an unknown shape", "Gather from `variable.value()`")
    return at_bound(context, op, inputs, [*inputs[1].sizes, *rest])


def _indexed_axes(context: Context, indices: Value, sizes: Sizes) -> int:
    """Checks indices whose last axis holds coordinates, and returns the length of that axis."""
    if not isinstance(depth := indices.sizes[-1], int):
        raise Unproven("with indices of unknown length", "Fix their last axis with tf.ensure_shape")
    require_below(context, indices, *sizes[:depth])
    return depth


@rule("GatherNd")
def _gather_nd(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    params, indices = inputs
    depth = _indexed_axes(context, indices, params.sizes)
    return at_bound(context, op, inputs, [*indices.sizes[:-1], *params.sizes[depth:]])


def _updates(context: Context, indices: Value, updates: Value, sizes: Sizes) -> list[Any]:
    """Returns the indices and updates for a scatter into a target of `sizes`.

    The padding of the indices is set to -1, because XLA drops updates at a negative index.
    """
    depth = _indexed_axes(context, indices, sizes)
    if updates.rank:
        indices, updates = join_leading(context, [indices, updates], indices.rank - 1)
        updates = context.with_sizes(updates, [*indices.sizes[:-1], *sizes[depth:]])
    return [filled(context, indices, -1), updates]


@rule("ScatterNd", sizes=(2,))
def _scatter(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    sizes = shape_in(context, inputs[2])
    updates = _updates(context, inputs[0], inputs[1], sizes)
    if 0 in sizes:
        # XLA rejects a scatter into an empty tensor, and the buffer of the indices is never empty.
        return [
            result(context, tf.zeros(context.vector(capacities(sizes)), inputs[1].dtype), sizes)
        ]
    return at_bound(context, op, [*updates, capacities(sizes)], sizes)


@rule(*(f"TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")))
def _scatter_into(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, indices, updates = inputs
    return at_bound(context, op, [x, *_updates(context, indices, updates, x.sizes)], x.sizes)


@rule(*(f"ResourceScatter{kind}" for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")))
@rule(*(f"ResourceScatterNd{kind}" for kind in ("Update", "Add", "Sub")))
def _scatter_into_variable(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    variable, indices, updates = inputs
    shared = min(indices.rank - ("Nd" in op.type), updates.rank)
    indices, updates = join_leading(context, [indices, updates], shared)
    if any(map(is_bounded, [*updates.sizes[shared:], *indices.sizes[-1:] * ("Nd" in op.type)])):
        raise Unproven("with rows whose length varies", "Fix it with tf.ensure_shape")
    return at_bound(context, op, [variable, filled(context, indices, -1), updates])


@rule("DynamicStitch")
def _stitch(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    count = len(inputs) // 2
    if any(x.rank != 1 for x in inputs[:count]):
        raise Unproven("with indices that are not vectors", "Flatten them")
    pairs = [
        join_leading(context, pair, 1) for pair in zip(inputs[:count], inputs[count:], strict=True)
    ]
    rest, lists = pairs[0][1].sizes[1:], [filled(context, own, -1) for own, _ in pairs]
    total, last = (
        sum(own.extents[0] for own, _ in pairs),
        tf.reduce_max(tf.concat([[-1], *lists], 0)),
    )
    size = Leaf("Entry", last + 1, 0, Origin.BOUNDS, (0, total))
    message = "DynamicStitch has an index beyond the number of its rows. Use tf.scatter_nd."
    context.require(last < context.scalar(total, tf.int32), message)
    stitched = tf.zeros(context.vector(capacities([size, *rest])), op.outputs[0].dtype)
    for places, (own, rows) in zip(lists, pairs, strict=True):
        rows = context.with_sizes(rows, [own.sizes[0], *rest])
        stitched = tf.tensor_scatter_nd_update(stitched, places[:, None], rows.buffer)
    return result(context, stitched, [size, *rest])


@rule("OneHot", sizes=(1,))
def _one_hot(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    indices, (depth,), sizes = inputs[0], shape_in(context, inputs[1]), list(inputs[0].sizes)
    sizes.insert(op.get_attr("axis") % (len(sizes) + 1), depth)
    return at_bound(
        context, op, [indices, context.scalar(capacity(depth), tf.int32), *inputs[2:]], sizes
    )


@rule("Where", always=True)
def _where(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    (x,) = inputs
    if not (context.bounds_own_sizes(inputs) or triggers.starts_bounds(op)):
        return context.keep(op, inputs)
    total = math.prod(x.extents)
    is_true = tf.reshape(tf.cast(filled(context, x), tf.bool), [-1])
    ones = tf.cast(is_true, tf.int32)
    count = Leaf("Entry", tf.reduce_sum(ones), 0, Origin.BOUNDS, (0, total))
    places = tf.where(is_true, tf.cumsum(ones) - 1, -1)
    room = context.scalar(capacity(count), tf.int32)
    flat = tf.math.unsorted_segment_sum(positions(context, total), places, room)
    strides = [maximum(math.prod(x.extents[axis + 1 :]), 1) for axis in range(x.rank)]
    periods = [maximum(extent, 1) for extent in x.extents]
    coordinates = flat[:, None] // context.vector(strides) % context.vector(periods)
    return result(context, tf.cast(coordinates, tf.int64), [count, x.rank])


def _main_diagonal_only(offset: Value, *extents: Value) -> None:
    if constants_of(offset) != [0] or any(constants_of(extent) != [-1] for extent in extents):
        raise Unproven("with `k`, `num_rows` or `num_cols`")


@rule("MatrixDiagV3", sizes=(1, 2, 3))
def _diagonal_matrix(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    _main_diagonal_only(*inputs[1:4])
    return at_bound(context, op, inputs, [*inputs[0].sizes, inputs[0].sizes[-1]])


def _diagonal_of(sizes: Sizes) -> list[Number]:
    return [*sizes[:-2], minimum(*sizes[-2:])]


@rule("MatrixDiagPartV3", sizes=(1,))
def _diagonal(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    _main_diagonal_only(inputs[1])
    (diagonal,) = context.clone(op, [x.buffer for x in inputs])
    return result(context, diagonal, _diagonal_of(inputs[0].sizes), _diagonal_of(inputs[0].extents))


@rule("MatrixSetDiagV3", sizes=(2,))
def _set_diagonal(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, diagonal, offset = inputs
    _main_diagonal_only(offset)
    diagonal = context.with_sizes(diagonal, _diagonal_of(x.sizes))
    fitted = context.fit(diagonal.buffer, diagonal.extents, _diagonal_of(x.extents))
    return at_bound(context, op, [x, fitted, offset], x.sizes)
