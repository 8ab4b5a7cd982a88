"""Rules for pad ops, and for ops that move blocks of an image into the batch or the channels.

See `repairs/__init__.py` for the terms used here.
"""

import math
import operator
from collections.abc import Sequence

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import is_channels_first
from tf_dynpool._rewrite.repairs.buffers import (
    Sources,
    as_size,
    at_bound,
    place,
    replaced,
    result,
    take,
    take_gradient,
    window,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.reshaping import reshape
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import constants_of, entries_of
from tf_dynpool._rewrite.sizes.ranges import at_most, equal, maximum
from tf_dynpool._rewrite.sizes.symbols import Number, is_bounded
from tf_dynpool._rewrite.sizes.values import Item, Sizes, Unproven, Value, capacities


def _margins(context: Context, table: Value, first: int, rank: int) -> tuple[Sizes, Sizes]:
    """Returns the margins before and after each axis, from a table that starts at axis `first`."""
    entries = entries_of(table)
    for entry in entries:
        context.require(
            at_most(0, entry), "A padding or a crop must not be negative, but is {}.", entry
        )
    entries = [0] * 2 * first + entries + [0] * (2 * (rank - first) - len(entries))
    return entries[::2], entries[1::2]


def _padded_sizes(sizes: Sizes, before: Sizes, after: Sizes) -> list[Number]:
    return [maximum(n + a + b, 0) for n, a, b in zip(sizes, before, after, strict=True)]


@rule("Pad", "PadV2", sizes=(1,))
def _pad(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, fill = inputs[0], inputs[2].buffer if op.type == "PadV2" else 0
    before, after = _margins(context, inputs[1], 0, x.rank)
    sizes, starts = _padded_sizes(x.sizes, before, after), [maximum(n, 0) for n in before]
    axes = [axis for axis in range(x.rank) if after[axis] != 0]
    return result(context, place(context, x, starts, capacities(sizes), fill, axes), sizes)


def _mirror(context: Context, op: tf.Operation, size: Number, before: Number) -> Sources:
    edge = int(op.get_attr("mode") == b"SYMMETRIC")
    first, last = (context.scalar(n, tf.int32) for n in (before, size - 1))

    def source(position: tf.Tensor) -> tf.Tensor:
        index = position - first
        index = tf.where(index < 0, -index - edge, index)
        return tf.where(index <= last, index, 2 * last + edge - index)

    return source


@rule("MirrorPad", "MirrorPadGrad", sizes=(1,))
def _mirror_pad(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x = inputs[0]
    for axis, (size, before, after) in enumerate(
        zip(x.sizes, *_margins(context, inputs[1], 0, x.rank), strict=True)
    ):
        if before == after == 0:
            continue
        if op.type == "MirrorPadGrad":
            inner = as_size(context, size - before - after)
            x = take_gradient(context, x, axis, inner, _mirror(context, op, inner, before))
            continue
        fits = at_most(maximum(before, after), size - int(op.get_attr("mode") == b"REFLECT"))
        context.require(
            fits, "Cannot mirror {} and {} entries of an axis of size {}.", before, after, size
        )
        x = take(
            context, x, axis, maximum(size + before + after, 0), _mirror(context, op, size, before)
        )
    return x


def _in_blocks(context: Context, sizes: Sizes, blocks: Sequence[int]) -> tuple[Sizes, Sizes]:
    """Returns the sizes counted in blocks, and the extents of a buffer that holds whole blocks."""
    for axis, (size, block) in enumerate(zip(sizes, blocks, strict=True)):
        message = f"Axis {axis} has size {{}}, which is no multiple of the block's {block}."
        context.require(equal(size % block, 0), message, size)
    counts = list(map(operator.floordiv, sizes, blocks))
    return counts, list(map(operator.mul, capacities(counts), blocks))


@rule("DepthToSpace", "SpaceToDepth")
def _blocks_and_depth(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    (x,), block, channels = inputs, op.get_attr("block_size"), 1 if is_channels_first(op) else 3
    if is_bounded(depth := x.sizes[channels]):
        raise Unproven("with bounded channels")
    blocks = replaced([1, block, block, block], channels, 1)
    if op.type == "SpaceToDepth":
        counts, extents = _in_blocks(context, x.sizes, blocks)
        sizes = replaced(counts, channels, depth * block**2)
        return at_bound(context, op, [context.fit(x.buffer, x.extents, extents)], sizes)
    shapes = (list(map(operator.mul, shape, blocks)) for shape in (x.sizes, x.extents))
    (moved,) = context.clone(op, [x.buffer])
    return result(
        context, moved, *(replaced(shape, channels, depth // block**2) for shape in shapes)
    )


def _move_blocks(context: Context, op: tf.Operation, buffer: tf.Tensor, block: Value) -> tf.Tensor:
    no_margins = tf.zeros([block.sizes[0], 2], op.inputs[2].dtype)
    return context.clone(op, [buffer, block.buffer, no_margins])[0]


def _blocks(block: Value, rank: int) -> list[int]:
    return [1, *constants_of(block), *[1] * rank][:rank]


@rule("SpaceToBatchND", sizes=(2,))
def _space_to_batch(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, block, paddings = inputs
    (before, after), blocks = _margins(context, paddings, 1, x.rank), _blocks(block, x.rank)
    counts, extents = _in_blocks(context, _padded_sizes(x.sizes, before, after), blocks)
    moved = _move_blocks(context, op, place(context, x, before, extents), block)
    # The old batch index varies fastest within the new batch, so a bounded batch leaves gaps. The
    # reshape closes them.
    sizes = [math.prod(blocks), *counts]
    parted = result(context, tf.reshape(moved, context.vector(capacities(sizes))), sizes)
    return reshape(context, parted, [sizes[0] * sizes[1], *sizes[2:]])


@rule("BatchToSpaceND", sizes=(2,))
def _batch_to_space(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, block, crops = inputs
    (before, after), blocks = _margins(context, crops, 1, x.rank), _blocks(block, x.rank)
    count, (batch, *rest) = math.prod(blocks), x.sizes
    parted = reshape(context, x, [count, batch // count, *rest])
    _, *extents = parted.extents
    merged = tf.reshape(parted.buffer, context.vector([count * extents[0], *extents[1:]]))
    moved = Value(
        _move_blocks(context, op, merged, block), list(map(operator.mul, extents, blocks))
    )
    parts = zip(parted.sizes[1:], blocks, before, after, strict=True)
    return window(context, moved, before, [as_size(context, n * k - a - b) for n, k, a, b in parts])
