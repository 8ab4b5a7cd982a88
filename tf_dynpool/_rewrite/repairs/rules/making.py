"""Rules for ops that create a tensor from a shape.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
import operator

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import at_bound, positions, result, shape_in, stretch, take
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import all_of, any_of, broadcast, equal, is_at_most, maximum
from tf_dynpool._rewrite.sizes.symbols import Symbol, apply, cast, ceil_div, is_bounded
from tf_dynpool._rewrite.sizes.values import Unproven, Value, as_entries, capacities


@rule("BroadcastArgs", sizes=(0, 1))
def _broadcast_shape(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    shapes = [entries_of(x)[::-1] for x in inputs]
    sizes = []
    for pair in itertools.zip_longest(*shapes, fillvalue=1):
        sizes.append(broadcast(pair))
        fits = all_of(*(any_of(equal(size, sizes[-1]), equal(size, 1)) for size in pair))
        context.require(fits, "Incompatible shapes: the sizes {} and {} do not broadcast.", *pair)
    return context.small(as_entries(sizes[::-1]), op.outputs[0].dtype)


@rule(
    *("Fill", "RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"),
    *("StatelessRandomUniformV2", "StatelessRandomUniformIntV2", "StatelessRandomNormalV2"),
    *("StatelessTruncatedNormalV2", "Empty"),
    sizes=(0,),
)
def _from_shape(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    sizes = shape_in(context, inputs[0])
    if any(x.is_bounded for x in inputs):
        raise Unproven
    return at_bound(context, op, [capacities(sizes), *inputs[1:]], sizes)


@rule("BroadcastTo", sizes=(1,))
def _broadcast_to(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    sizes = shape_in(context, inputs[1])
    return at_bound(context, op, [stretch(context, inputs[0], sizes), capacities(sizes)], sizes)


@rule("Tile", sizes=(1,))
def _tile(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, multiples = inputs[0], shape_in(context, inputs[1])
    for axis, size in enumerate(x.sizes):
        if is_bounded(size) and multiples[axis] != 1:
            period = context.scalar(maximum(size, 1), tf.int32)
            x = take(context, x, axis, size * multiples[axis], lambda i: i % period)  # noqa: B023
            multiples[axis] = 1
    (tiled,) = context.clone(op, [x.buffer, capacities(multiples)])
    sizes = list(map(operator.mul, x.sizes, multiples))
    return result(context, tiled, sizes, list(map(operator.mul, x.extents, capacities(multiples))))


@rule("Range", sizes=(0, 1, 2))
def _range(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    (start,), (end,), (step,) = map(entries_of, inputs)
    dtype, length = op.outputs[0].dtype, apply("Sub", end, start)
    zero = cast(0, dtype)
    rises, falls = (
        all_of(apply(kind, step, zero), apply(f"{kind}Equal", length, zero))
        for kind in ("Greater", "Less")
    )
    if not (is_at_most(1, step) and is_at_most(zero, length)):
        message = "A range from {} to {} needs a `delta` that leads there, but has {}."
        context.require(
            any_of(rises, falls), message, *(cast(n, tf.int64) for n in (start, end, step))
        )
    if dtype.is_floating:
        count = cast(apply("Ceil", apply("RealDiv", length, step)), tf.int64)
    else:
        count = (
            -(-length // step) if isinstance(step, Symbol) or step < 0 else ceil_div(length, step)
        )
    count = maximum(count, 0)
    steps = tf.cast(positions(context, count), dtype) * inputs[2].buffer
    return result(context, inputs[0].buffer + steps, [count])
