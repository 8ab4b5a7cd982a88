"""Rules for ops that rearrange elements into another shape, or that combine and split tensors.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
import math
import operator

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import (
    as_size,
    at_bound,
    join,
    join_leading,
    positions,
    replaced,
    require_room,
    result,
    update_slice,
    window,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes import quotients
from tf_dynpool._rewrite.sizes.entries import axes_of, constants_of, entries_of
from tf_dynpool._rewrite.sizes.ranges import any_of, at_most, equal, is_at_most, maximum, select
from tf_dynpool._rewrite.sizes.symbols import Number, is_bounded
from tf_dynpool._rewrite.sizes.values import Sizes, Unproven, Value, capacities, capacity


def reshape(context: Context, x: Value, sizes: Sizes) -> Value:
    if x.sizes == tuple(sizes):
        return x
    counts = math.prod(x.sizes), math.prod(sizes)
    fields = ", ".join(["{}"] * len(sizes))
    context.require(equal(*counts), f"Cannot reshape {{}} values to [{fields}].", counts[0], *sizes)
    x, graph = x.before_reshape or x, tf.compat.v1.get_default_graph()
    if x.sizes == tuple(sizes):
        return x

    def move() -> tf.Tensor:
        with graph.as_default():
            return _regrouped(context, x, sizes)

    require_room(context, sizes)
    reshaped = Value(move, sizes, dtype=x.dtype)
    reshaped.before_reshape = x
    return reshaped


def _regrouped(context: Context, x: Value, sizes: Sizes) -> tf.Tensor:
    # Leading and trailing axes that both shapes share stay as they are. Regroup only the rest.
    old, new = ([size for size in shape if size != 1] for shape in (x.sizes, sizes))
    outer = inner = 1
    while old and new and old[0] == new[0]:
        outer, old, new = outer * capacity(old[0]), old[1:], new[1:]
    while old and new and old[-1] == new[-1]:
        inner, old, new = inner * capacity(old[-1]), old[:-1], new[:-1]
    buffer, (before, after) = x.buffer, (math.prod(capacities(shape)) for shape in (old, new))
    if any(map(is_bounded, [*old[1:], *new[1:]])) and before != 0:
        # Gather contiguous runs of elements, each as long as possible.
        run = math.gcd(_last_run(old), _last_run(new)) or 1
        old[-1], new[-1] = (shape[-1] // run for shape in (old or [1], new or [1]))
        rows = tf.reshape(buffer, context.vector([outer, before // run, run * inner]))
        order = _recount(context, positions(context, after // run), capacities(new), new)
        buffer = tf.gather(rows, _recount(context, order, old, capacities(old)), axis=1)
    elif before != after:
        rows = tf.reshape(buffer, context.vector([outer, before, inner]))
        buffer = context.fit(rows, [outer, before, inner], [outer, after, inner])
    extents = capacities(sizes)
    return context.fit(tf.reshape(buffer, context.vector(extents)), extents, extents)


def _last_run(sizes: list[Number]) -> int:
    """Replaces the trailing integers of `sizes` with their product, and returns that product."""
    run = 1
    while sizes and isinstance(sizes[-1], int):
        run *= sizes.pop()
    sizes.append(run)
    return run


def _recount(context: Context, flat: tf.Tensor, old: Sizes, new: Sizes) -> tf.Tensor:
    """Converts flat positions to coordinates in the shape `old`, and flattens those in `new`."""
    total, stride = 0, 1
    for old_size, new_size in zip(old[:0:-1], new[:0:-1], strict=True):
        if old_size != 1:
            radix = context.scalar(maximum(old_size, 1), tf.int32)
            total += tf.truncatemod(flat, radix) * context.scalar(stride, tf.int32)
            flat, stride = tf.truncatediv(flat, radix), stride * new_size
    return total + flat * context.scalar(stride, tf.int32)


@rule("Reshape", sizes=(1,))
def _reshape(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    return reshape_to(context, inputs[0], entries_of(inputs[1]))


def reshape_to(context: Context, x: Value, given: Sizes) -> Value:
    """Reshapes `x` to a shape as the user wrote it, which may contain a -1."""
    sizes = [size if size == -1 else as_size(context, size) for size in given]
    _note_windows(context, x, sizes)
    if -1 in sizes:
        others = [size for size in sizes if size != -1]
        sizes[sizes.index(-1)] = _remainder(context, x.sizes, others)
    return reshape(context, x, sizes)


def _note_windows(context: Context, x: Value, sizes: Sizes) -> None:
    """Checks and records that an axis split into `size // k` parts of `k` is a multiple of `k`."""
    gone = [size for size in x.sizes if x.sizes.count(size) > sizes.count(size)]
    for count, length in itertools.pairwise(sizes):
        if isinstance(length, int) and length > 1 and is_bounded(count):
            for size in (size for size in gone if size // length == count):
                message = f"An axis of size {{}} does not split into parts of {length}."
                context.require(equal(size % length, 0), message, size)
                context.facts = quotients.with_multiple(context.facts, size, length)


def _remainder(context: Context, sizes: Sizes, others: Sizes) -> Number:
    """Returns the size that a -1 stands for in a new shape whose other sizes are `others`.

    If one of `others` is 0, the stock op ignores every 0 in both the old and the new shape.
    """
    total, rest = math.prod(sizes), math.prod(others)
    quotient = quotients.quotient(context.facts, total, rest)
    if is_at_most(1, rest):
        return total // rest if quotient is None else quotient
    nonzero = (math.prod(maximum(size, 1) for size in shape) for shape in (sizes, others))
    of_empty = operator.floordiv(*nonzero)
    if quotient is None:
        return select(equal(rest, 0), of_empty, total // maximum(rest, 1))
    message = "A -1 in the shape of an empty tensor is ambiguous. Give that size, {}, in full."
    context.require(any_of(at_most(1, rest), equal(of_empty, quotient)), message, quotient)
    return maximum(quotient, 0)


@rule("ExpandDims")
def _expand(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, (axis,) = inputs[0], axes_of(inputs[1], inputs[0].rank + 1)
    return at_bound(context, op, inputs, [*x.sizes[:axis], 1, *x.sizes[axis:]])


@rule("Squeeze")
def _squeeze(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    (x,) = inputs
    if not (axes := {axis % x.rank for axis in op.get_attr("squeeze_dims")}):
        raise Unproven("without `axis`", "Name the axes to remove")
    x = context.with_sizes(x, [1 if axis in axes else n for axis, n in enumerate(x.sizes)])
    return at_bound(context, op, [x], [n for axis, n in enumerate(x.sizes) if axis not in axes])


@rule("Transpose")
def _transpose(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, order = inputs
    sizes = [x.sizes[axis] for axis in constants_of(order)]
    return Value(context.clone(op, [x.buffer, order.buffer])[0], sizes, padding=x.padding)


@rule("Pack")
def _stack(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    parts = join_leading(context, inputs)
    sizes = list(parts[0].sizes)
    sizes.insert(op.get_attr("axis") % (len(sizes) + 1), len(parts))
    return at_bound(context, op, parts, sizes)


@rule("Unpack")
def _unstack(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    (x,), count = inputs, len(op.outputs)
    axis = op.get_attr("axis") % x.rank
    x = context.with_sizes(x, replaced(x.sizes, axis, count))
    return at_bound(context, op, [x], *[x.sizes[:axis] + x.sizes[axis + 1 :]] * count)


@rule("ConcatV2")
def _concat(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    *parts, along = inputs
    rank = parts[0].rank
    (axis,) = axes_of(along, rank)
    parts = join(context, parts, [replaced(range(rank), axis, None)] * len(parts))
    *starts, total = itertools.accumulate((x.sizes[axis] for x in parts), initial=0)
    extents = replaced(parts[0].extents, axis, sum(x.extents[axis] for x in parts))
    (whole,) = context.clone(op, [*(x.buffer for x in parts), along.buffer])
    for x, start in zip(parts, starts, strict=True):
        # Move this part forward, over the padding of the parts before it.
        if is_bounded(start):
            corner = context.vector(replaced([0] * rank, axis, start))
            whole = update_slice(whole, x.buffer, corner)
    return result(context, whole, replaced(parts[0].sizes, axis, total), extents)


@rule("Split")
@rule("SplitV", sizes=(1,))
def _split(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, along = inputs[::-1] if op.type == "Split" else inputs[::2]
    (axis,), count = axes_of(along, x.rank), len(op.outputs)
    size = x.sizes[axis]
    lengths = [size // count] * count if op.type == "Split" else entries_of(inputs[1])
    rest = size - sum(n for n in lengths if n != -1)
    if -1 not in lengths:
        message = "The sizes of a split's parts add up to {}, but the axis has size {}."
        context.require(equal(rest, 0), message, size - rest, size)
    lengths = [as_size(context, rest if n == -1 else n) for n in lengths]
    return [
        window(context, x, replaced([0] * x.rank, axis, start), replaced(x.sizes, axis, length))
        for start, length in zip(itertools.accumulate(lengths, initial=0), lengths, strict=False)
    ]
