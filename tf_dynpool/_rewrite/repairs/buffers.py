"""The building blocks of rules: helpers that mask, move and join the contents of buffers.

See `repairs/__init__.py` for the terms used here.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.repairs.context import Context, mismatch
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import (
    any_of,
    at_most,
    broadcast,
    equal,
    limits,
    maximum,
    minimum,
)
from tf_dynpool._rewrite.sizes.symbols import Number, Origin, Symbol, is_bounded, origin_of
from tf_dynpool._rewrite.sizes.values import Sizes, Value, capacities, capacity

Sources = Callable[[tf.Tensor], tf.Tensor]


def replaced(sizes: Sizes, axis: int, size: Number) -> list[Number]:
    return [*sizes[:axis], size, *sizes[axis + 1 :]]


def require_room(context: Context, sizes: Sizes) -> None:
    """Checks sizes computed in floats against their capacity, which rounding may exceed."""
    for size, room in zip(sizes, capacities(sizes), strict=True):
        if is_bounded(size) and not size.is_exact:
            message = "A size is {}, beyond the limit of {} that was worked out for it."
            context.require(at_most(size, room), f"{message} Limit it with tf.minimum.", size, room)


def result(
    context: Context, buffer: tf.Tensor, sizes: Sizes, extents: Sizes | None = None
) -> Value:
    """Wraps `buffer` in a `Value` with the true sizes `sizes`.

    Pass the buffer's `extents` if they may differ from the capacities of `sizes`. The buffer is
    then cropped or padded to fit.
    """
    require_room(context, sizes)
    wanted = capacities(sizes)
    return Value(context.fit(buffer, wanted if extents is None else extents, wanted), sizes)


def at_bound(
    context: Context, op: tf.Operation, inputs: Sequence[Any], *sizes: Sizes
) -> list[Value]:
    """Runs `op` on whole buffers, and returns its results with the true sizes `sizes`.

    A `Value` in `inputs` is replaced by its buffer. The extents of each result must equal the
    capacities of its sizes.
    """
    buffers = [x.buffer if isinstance(x, Value) else x for x in inputs]
    return [result(context, *pair) for pair in zip(context.clone(op, buffers), sizes, strict=True)]


def as_size(context: Context, number: Number) -> Number:
    """Checks that a size computed by the user is not negative, and returns it clamped at 0."""
    context.require(at_most(0, number), "A size must not be negative, but is {}.", number)
    return maximum(number, 0)


def shape_in(context: Context, shape: Value) -> list[Number]:
    return [as_size(context, entry) for entry in entries_of(shape)]


def positions(context: Context, size: Number) -> tf.Tensor:
    """Returns the indices along a buffer axis that holds `size`: `range(capacity(size))`."""
    extent = capacity(size)
    return context.once(("positions", extent), lambda: tf.range(context.scalar(extent, tf.int32)))


def along(vector: tf.Tensor, axis: int, rank: int) -> tf.Tensor:
    """Reshapes a vector so that it broadcasts along `axis`."""
    return tf.reshape(vector, [-1] + [1] * (rank - 1 - axis)) if axis < rank - 1 else vector


def mask(context: Context, sizes: Sizes, axes: Iterable[int]) -> tf.Tensor:
    """Returns a broadcastable mask that is true within the true size on all of `axes`."""

    def one(size: Number, after: int) -> tf.Tensor:
        is_inside = positions(context, size) < context.scalar(size, tf.int32)
        return along(is_inside, 0, after + 1)

    keys = tuple((sizes[axis], len(sizes) - 1 - axis) for axis in axes)
    parts = (context.once(("mask", key), functools.partial(one, *key)) for key in keys)
    return context.once(("masks", keys), lambda: functools.reduce(tf.logical_and, parts))


def filled(
    context: Context, x: Value, fill: Any = 0, axes: Iterable[int] | None = None
) -> tf.Tensor:
    """Returns the buffer of `x` with `fill` in the padding of `axes`, by default of all axes."""
    chosen = range(x.rank) if axes is None else sorted(axes)
    bounded = tuple(axis for axis in chosen if is_bounded(x.sizes[axis]))
    if not bounded or (not tf.is_tensor(fill) and x.padding == fill):
        return x.buffer
    filler = fill if tf.is_tensor(fill) else context.filler(fill, x.dtype)
    return context.once(
        (x, id(filler), bounded),
        lambda: tf.raw_ops.SelectV2(
            condition=mask(context, x.sizes, bounded), t=x.buffer, e=filler
        ),
    )


def _is_fixed(start: Number) -> bool:
    return origin_of(start) == Origin.CONSTANTS


def window(context: Context, x: Value, starts: Sizes, sizes: Sizes) -> Value:
    """Slices `sizes` out of `x` at `starts`. The slice must lie within `x`, unless it is empty."""
    wanted, room = capacities(sizes), []
    for start, size, old, new in zip(starts, sizes, x.extents, wanted, strict=True):
        # XLA shifts a slice that would end beyond its operand, so make the operand large enough.
        if _is_fixed(start):
            room.append(minimum(maximum(start, 0), old) + new)
        else:
            latest = limits(start)[1] if _is_fixed(limits(start)[1]) else old
            room.append(minimum(latest, old) + new if is_bounded(size) else maximum(old, new))
    buffer = context.fit(x.buffer, x.extents, room)
    if any(start != 0 for start in starts):
        buffer = _internals.xla_dynamic_slice(
            buffer, context.vector(starts), context.vector(wanted)
        )
    return result(context, buffer, sizes)


def update_slice(whole: tf.Tensor, part: tf.Tensor, corner: tf.Tensor) -> tf.Tensor:
    """Writes `part` into `whole` at `corner`. Skips an empty part, on which XLA may abort."""
    is_empty = part.shape.rank is not None and 0 in part.shape.as_list()
    return whole if is_empty else _internals.xla_dynamic_update_slice(whole, part, corner)


def overwrite(
    context: Context, background: tf.Tensor, extents: Sizes, x: Value, starts: Sizes
) -> tf.Tensor:
    """Writes the whole buffer of `x` at `starts` into `background`, whose shape is `extents`."""
    # XLA shifts an update that would end beyond its operand, so make the operand large enough.
    pairs = zip(starts, extents, x.extents, strict=True)
    room = [maximum(old, minimum(limits(start)[1], old) + own) for start, old, own in pairs]
    roomy = context.fit(background, extents, room)
    updated = update_slice(roomy, x.buffer, context.vector(starts))
    return context.fit(updated, room, extents)


def place(
    context: Context,
    x: Value,
    starts: Sizes,
    extents: Sizes,
    fill: Any = 0,
    axes: Iterable[int] | None = None,
) -> tf.Tensor:
    """Returns a buffer of `extents` with `x` at `starts`, and `fill` around it along `axes`."""
    filler = fill if tf.is_tensor(fill) else context.filler(fill, x.dtype)
    inner = Value(filled(context, x, fill, axes), x.sizes)
    if not any(map(is_bounded, starts)):
        return context.pad(inner.buffer, x.extents, starts, extents, filler)
    return overwrite(context, tf.fill(context.vector(extents), filler), extents, inner, starts)


def take(context: Context, x: Value, axis: int, size: Number, sources: Sources) -> Value:
    """Gathers `size` slices along `axis`. `sources` maps output positions to positions in `x`."""
    whole = context.fit(x.buffer, x.extents, replaced(x.extents, axis, maximum(x.extents[axis], 1)))
    taken = tf.gather(whole, sources(positions(context, size)), axis=axis)
    return result(context, taken, replaced(x.sizes, axis, size))


def take_gradient(
    context: Context, grad: Value, axis: int, size: Number, sources: Sources
) -> Value:
    """The transpose of `take`: sums the slices of `grad` back into an axis of `size`."""
    order = replaced(replaced(range(grad.rank), 0, axis), axis, 0)
    rows = tf.transpose(filled(context, grad, 0, [axis]), order)
    targets, count = sources(positions(context, grad.sizes[axis])), context.scalar(capacity(size))
    sums = tf.transpose(tf.math.unsorted_segment_sum(rows, targets, count), order)
    return result(context, sums, replaced(grad.sizes, axis, size))


def stretch(context: Context, x: Value, sizes: Sizes) -> Value:
    """Broadcasts the axes of `x` whose size may be 1 at runtime to the trailing `sizes`.

    An axis that is known to have size 1 is left alone, as is any other axis that XLA can broadcast
    by itself.
    """
    for axis, (own, size) in enumerate(zip(x.sizes, sizes[len(sizes) - x.rank :], strict=True)):
        if own in (1, size) or not (is_bounded(own) or is_bounded(size)):
            continue
        wanted = replaced(x.sizes, axis, size)
        if not isinstance(own, Symbol) or size == 1:
            x = context.with_sizes(x, wanted)
            continue
        context.require(any_of(equal(own, size), equal(own, 1)), mismatch(axis), size, own)
        first, whole = (
            context.fit(x.buffer, x.extents, replaced(x.extents, axis, extent))
            for extent in (1, capacity(size))
        )
        x = result(context, tf.where(context.scalar(equal(own, 1)), first, whole), wanted)
    return x


def broadcast_together(context: Context, values: Sequence[Value]) -> tuple[list[Value], Sizes]:
    """Prepares `values` so that XLA broadcasts their buffers as eager mode would the tensors.

    Returns the prepared values and the sizes of the result.
    """
    rank = max(x.rank for x in values)
    sizes = [broadcast(x.sizes[a] for x in values if x.rank >= -a) for a in range(-rank, 0)]
    return [stretch(context, x, sizes) for x in values], sizes


def join(
    context: Context, values: Sequence[Value], labels: Sequence[Iterable[Hashable]]
) -> list[Value]:
    """Gives all axes that share a label the same size, and checks at runtime that they agree.

    An axis with the label None keeps its own size.
    """
    rows = [list(zip(names, x.sizes, strict=True)) for x, names in zip(values, labels, strict=True)]
    members = defaultdict(list)
    for name, size in (pair for row in rows for pair in row):
        members[name].append(size)
    # Choose the size that we know most about: prefer one that is not bounded, then the oldest.
    chosen = {
        name: min(sizes, key=lambda n: (is_bounded(n), getattr(n, "serial", 0)))
        for name, sizes in members.items()
        if name is not None
    }
    return [
        context.with_sizes(x, [chosen.get(name, size) for name, size in row])
        for x, row in zip(values, rows, strict=True)
    ]


def join_leading(
    context: Context, values: Sequence[Value], count: int | None = None
) -> list[Value]:
    """Joins the first `count` axes of `values`, by default all axes."""
    labels = [[a if count is None or a < count else None for a in range(x.rank)] for x in values]
    return join(context, values, labels)
