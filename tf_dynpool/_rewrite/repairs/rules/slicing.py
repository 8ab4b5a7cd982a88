"""Rules for slices and their gradients, and for ops that reorder an axis.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
from typing import NamedTuple

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import (
    Sources,
    at_bound,
    filled,
    join,
    place,
    result,
    shape_in,
    take,
    take_gradient,
    window,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.indexing import require_below
from tf_dynpool._rewrite.repairs.rules.reshaping import reshape
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import axes_of, constants_of, entries_of, slice_key
from tf_dynpool._rewrite.sizes.ranges import (
    all_of,
    at_most,
    equal,
    is_at_most,
    maximum,
    minimum,
    select,
)
from tf_dynpool._rewrite.sizes.symbols import Number, ceil_div, is_bounded
from tf_dynpool._rewrite.sizes.values import Item, Sizes, Value, capacities, capacity


@rule("Slice", sizes=(1, 2))
def _slice(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, starts, sizes = inputs[0], entries_of(inputs[1]), []
    for start, given, whole in zip(starts, entries_of(inputs[2]), x.sizes, strict=True):
        size = select(equal(given, -1), whole - start, given)
        is_within = all_of(at_most(0, start), at_most(0, size), at_most(start + size, whole))
        message = "A slice of {} from {} on is not within an axis of size {}."
        context.require(is_within, message, given, start, whole)
        size = maximum(size, 0)
        sizes.append(
            minimum(size, whole) if is_bounded(size) and size not in context.axes else size
        )
    return window(context, x, starts, sizes)


class _Span(NamedTuple):
    """What a strided slice takes from one axis: `count` slices, `step` apart, from `first` on."""

    first: Number
    count: Number
    step: int = 1

    def sources(self, context: Context) -> Sources:
        return lambda i: context.scalar(self.first, tf.int32) + i * self.step


def _from_start(index: Number, size: Number) -> Number:
    return select(at_most(0, index), index, size + index)


def _span(part: slice, size: Number) -> _Span:
    low, high = (part.start, part.stop) if part.step > 0 else (part.stop, part.start)
    shift = int(part.step < 0)
    first = 0 if low is None else maximum(_from_start(low, size) + shift, 0)
    end = size if high is None else minimum(_from_start(high, size) + shift, size)
    length = maximum(end - first, 0)
    # This keeps the buffer small for slices such as `x[-2:]` and `x[i : i + 3]`.
    if low is not None and (is_at_most(low, -1) or (high is not None and is_at_most(0, high))):
        length = minimum(length, maximum(-shift - low if high is None else high - low, 0))
    return _Span(end - 1 if shift else first, ceil_div(length, abs(part.step)), part.step)


def _read_slice(
    context: Context, op: tf.Operation, inputs: list[Value], whole: Sizes
) -> tuple[list[_Span], Sizes]:
    """Returns the span of each axis, and the shape of the slice."""
    key = slice_key(op, entries_of(inputs[1]), entries_of(inputs[2]), constants_of(inputs[3]))
    key = key if any(part is ... for part in key) else (*key, ...)
    missing = len(whole) - sum(part is not None and part is not ... for part in key)
    spans, shape = list[_Span](), list[Number]()
    for part in itertools.chain(
        *([slice(None, None, 1)] * missing if p is ... else [p] for p in key)
    ):
        if part is None:
            shape.append(1)
        elif isinstance(part, slice):
            spans.append(_span(part, whole[len(spans)]))
            shape.append(spans[-1].count)
        else:
            size = whole[len(spans)]
            is_within = all_of(at_most(-size, part), at_most(part + 1, size))
            context.require(
                is_within, "Index {} is out of range for an axis of size {}.", part, size
            )
            spans.append(_Span(maximum(_from_start(part, size), 0), 1))
    return spans, shape


@rule("StridedSlice", sizes=(1, 2, 3))
def _strided_slice(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x = inputs[0]
    spans, shape = _read_slice(context, op, inputs, x.sizes)
    for axis, span in enumerate(spans):
        if span.step != 1:
            x = take(context, x, axis, span.count, span.sources(context))
    starts = [span.first if span.step == 1 else 0 for span in spans]
    return reshape(context, window(context, x, starts, [span.count for span in spans]), shape)


@rule("StridedSliceGrad", sizes=(0, 1, 2, 3))
def _strided_slice_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    whole = shape_in(context, inputs[0])
    spans, shape = _read_slice(context, op, inputs, whole)
    grad = reshape(context, context.with_sizes(inputs[4], shape), [span.count for span in spans])
    for axis, span in enumerate(spans):
        if span.step != 1:
            grad = take_gradient(context, grad, axis, whole[axis], span.sources(context))
    starts = [span.first if span.step == 1 else 0 for span in spans]
    return result(context, place(context, grad, starts, capacities(whole)), whole)


@rule("XlaDynamicUpdateSlice", always=True)
def _update_slice(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    """Handles the op that the gradient of tf.slice uses when traced for XLA. Only XLA runs it."""
    x, update, begin = inputs
    if not (x.is_bounded or update.is_bounded):
        return x if update.has_rank and 0 in update.sizes else context.keep(op, inputs)
    parts = zip(entries_of(begin), x.sizes, update.sizes, strict=True)
    starts = [maximum(minimum(start, whole - size), 0) for start, whole, size in parts]
    everywhere = Value(tf.fill(context.vector(update.extents), True), update.sizes)
    is_new, new = (place(context, y, starts, x.extents) for y in (everywhere, update))
    return result(context, tf.where(is_new, new, x.buffer), x.sizes)


@rule("ReverseV2")
def _reverse(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, along = inputs
    axes, backward = axes_of(along, x.rank), Value(tf.reverse(x.buffer, along.buffer), x.extents)
    starts = [capacity(size) - size if axis in axes else 0 for axis, size in enumerate(x.sizes)]
    return window(context, backward, starts, x.sizes)


@rule("ReverseSequence")
def _reverse_sequence(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, lengths = join(context, inputs, [range(inputs[0].rank), [op.get_attr("batch_dim")]])
    require_below(context, lengths, x.sizes[op.get_attr("seq_dim")] + 1)
    return at_bound(context, op, [x, filled(context, lengths)], x.sizes)


@rule("Roll")
def _roll(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x = inputs[0]
    for shift, axis in zip(entries_of(inputs[1]), axes_of(inputs[2], x.rank), strict=True):
        size = x.sizes[axis]
        back, period = (context.scalar(n, tf.int32) for n in (shift, maximum(size, 1)))
        x = take(context, x, axis, size, lambda i: (i - back) % period)  # noqa: B023
    return x
