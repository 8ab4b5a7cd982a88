"""Rules for reductions, scans and sorts, and for the sums that undo a broadcast.

See `repairs/__init__.py` for the terms used here.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import is_channels_first
from tf_dynpool._rewrite.repairs.buffers import (
    at_bound,
    broadcast_together,
    filled,
    join_leading,
    place,
    replaced,
    result,
    shape_in,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import axes_of, entries_of
from tf_dynpool._rewrite.sizes.ranges import at_most, broadcast, equal, maximum, minimum
from tf_dynpool._rewrite.sizes.symbols import Number, Symbol, is_bounded
from tf_dynpool._rewrite.sizes.values import (
    BroadcastAxes,
    Item,
    Sizes,
    Value,
    as_entries,
    capacities,
    capacity,
)


def lowest(dtype: tf.DType) -> Any:
    return -math.inf if dtype.is_floating else False if dtype.is_bool else dtype.min


def highest(dtype: tf.DType) -> Any:
    return math.inf if dtype.is_floating else True if dtype.is_bool else dtype.max


def _reduced(op: tf.Operation, x: Value, axes: Sequence[int]) -> list[Number]:
    if not op.type.startswith("Arg") and op.get_attr("keep_dims"):
        return [1 if axis in axes else size for axis, size in enumerate(x.sizes)]
    return [size for axis, size in enumerate(x.sizes) if axis not in axes]


def reduction(names: str, fill: Callable[[tf.DType], Any]) -> None:
    """Registers reductions whose second input holds the axes, and whose identity is `fill`."""

    @rule(*names.split())
    def _reduce(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
        x, along = inputs
        tensor, shapes = getattr(along, "source", None) or (None, ())
        if tensor is not None and tensor.op.type == "BroadcastGradientArgs":
            # BroadcastGradientArgs was copied without its rule, because XLA can fold all of its
            # sizes, such as an unknown batch size. Apply that rule here.
            along = _broadcast_axes(context, tensor.op, list(shapes))[tensor.value_index]
        if isinstance(along, BroadcastAxes):
            return _undo_broadcast(context, x, along)
        axes = axes_of(along, x.rank)
        buffer = filled(context, x, fill(x.dtype), axes)
        return at_bound(context, op, [buffer, along], _reduced(op, x, axes))


reduction("Sum Any EuclideanNorm", fill=lambda dtype: 0)
reduction("Prod All", fill=lambda dtype: 1)


@rule("Max", "Min", "ArgMax", "ArgMin")
def _extreme(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    """Treats NaN as eager mode does: `Max` and `Min` return it, `ArgMax` and `ArgMin` skip it.

    In XLA's own ops, the outcome depends on the position of the NaN.
    """
    (x, along), is_index = inputs, op.type.startswith("Arg")
    axes, fill = axes_of(along, x.rank), (lowest if "Max" in op.type else highest)(x.dtype)
    buffer = filled(context, x, fill, axes)
    if is_index:
        context.require(at_most(1, x.sizes[axes[0]]), f"{op.type} has an empty axis.")
    if is_index and x.dtype.is_floating:
        buffer = tf.where(tf.math.is_nan(buffer), context.filler(fill, x.dtype), buffer)
    (extreme,) = context.clone(op, [buffer, along.buffer])
    if extreme.dtype.is_floating:
        has_nan = tf.reduce_any(tf.math.is_nan(buffer), axes, op.get_attr("keep_dims"))
        extreme = tf.where(has_nan, context.filler(math.nan, x.dtype), extreme)
    return result(context, extreme, _reduced(op, x, axes))


@rule("Mean")
def _mean(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    x, axes = inputs[0], sorted(set(axes_of(inputs[1], inputs[0].rank)))
    count, sizes = math.prod(x.sizes[axis] for axis in axes), _reduced(op, x, axes)
    if not is_bounded(count):
        return at_bound(context, op, inputs, sizes)
    wide = tf.int64 if x.dtype.is_integer else tf.float32 if x.dtype.size == 2 else x.dtype
    total = tf.reduce_sum(
        tf.cast(filled(context, x, 0, axes), wide), axes, op.get_attr("keep_dims")
    )
    divisor = context.scalar(maximum(count, 1) if wide.is_integer else count, wide)
    return result(context, tf.cast(tf.raw_ops.Div(x=total, y=divisor), x.dtype), sizes)


@rule("BroadcastGradientArgs", sizes=(0, 1))
def _broadcast_axes(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Item]:
    """Returns the axes along which each operand was broadcast.

    An axis of size 1 in the result may be left out, because summing over it changes nothing.
    """
    shapes = [entries_of(x) for x in inputs]
    first, second = ([1] * (max(map(len, shapes)) - len(shape)) + shape for shape in shapes)

    def axes(own: Sizes, other: Sizes) -> Item:
        pairs = list(zip(own, other, strict=True))
        if any(isinstance(a, Symbol) and broadcast([a, b]) != a for a, b in pairs):
            return BroadcastAxes(own)
        chosen = [axis for axis, (a, _) in enumerate(pairs) if a == 1]
        return context.small(as_entries(chosen), op.outputs[0].dtype)

    return [axes(first, second), axes(second, first)]


def _undo_broadcast(context: Context, grad: Value, axes: BroadcastAxes) -> Value:
    """Sums `grad` over the broadcast axes.

    The result keeps the rank of `grad`, because a reshape to the operand's shape always follows.
    """
    for axis, size in enumerate(axes.sizes, axes.first):
        if size == grad.sizes[axis]:
            continue
        sizes = replaced(grad.sizes, axis, maximum(size, 0))
        buffer = total = tf.reduce_sum(filled(context, grad, 0, [axis]), axis, keepdims=True)
        if size != 1:
            unsummed = context.fit(grad.buffer, grad.extents, capacities(sizes))
            buffer = tf.where(context.scalar(equal(size, 1)), total, unsummed)
        grad = result(context, buffer, sizes)
    return grad


@rule("BiasAddGrad")
def _bias_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    (grad,) = inputs
    channels = grad.sizes[1 if is_channels_first(op) else -1]
    return at_bound(context, op, [filled(context, grad)], [channels])


@rule("L2Loss")
def _half_sum_of_squares(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    return at_bound(context, op, [filled(context, inputs[0])], [])


@rule("Softmax", "LogSoftmax")
def _softmax(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    """Pads with -inf. No finite value would do, because masks use the lowest finite value."""
    (x,) = inputs
    return at_bound(context, op, [filled(context, x, -math.inf, [x.rank - 1])], x.sizes)


@rule("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    is_sparse = op.type.startswith("Sparse")
    if is_sparse:
        inputs = join_leading(context, inputs)
    inputs, sizes = (inputs, inputs[0].sizes) if is_sparse else broadcast_together(context, inputs)
    if not is_bounded(sizes[1]):
        return at_bound(context, op, inputs, sizes[:1], sizes)

    def loss_and_gradient(logits: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
        logs, shares = tf.nn.log_softmax(logits), tf.nn.softmax(logits)
        if not is_sparse:
            return [-tf.reduce_sum(labels * logs, 1), shares - labels]
        chosen = tf.one_hot(labels, tf.shape(logits)[1], dtype=logits.dtype)
        return [-tf.gather(logs, labels, batch_dims=1), shares - chosen]

    return context.expand(loss_and_gradient, *inputs)


@rule("Cumsum", "Cumprod", "CumulativeLogsumexp")
def _scan(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, along = inputs
    neutral = {"Cumsum": 0, "Cumprod": 1, "CumulativeLogsumexp": -math.inf}[op.type]
    buffer = filled(context, x, neutral, axes_of(along, x.rank))
    return at_bound(context, op, [buffer, along], x.sizes)


@rule("TopKV2", sizes=(1,))
def _top_k(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    """Pads with the lowest key. Ties go to the lower index, so the padding comes last."""
    x, (k,) = inputs[0], shape_in(context, inputs[1])
    *outer, count = x.sizes
    context.require(at_most(k, count), "top_k asks for {} of only {} values.", k, count)
    sizes = [*outer, minimum(k, count) if is_bounded(k) else k]
    room = replaced(x.extents, x.rank - 1, maximum(capacity(count), capacity(sizes[-1])))
    wanted = context.scalar(capacity(sizes[-1]), op.inputs[1].dtype)
    whole = context.fit(x.buffer, x.extents, room)
    if not is_bounded(count):
        return at_bound(context, op, [whole, wanted], sizes, sizes)
    keys = Value(_in_order(x.buffer), x.sizes)
    padded = place(context, keys, [0] * x.rank, room, keys.dtype.min, [x.rank - 1])
    order = tf.math.top_k(padded, wanted, index_type=op.outputs[1].dtype).indices
    values = tf.gather(whole, tf.cast(order, tf.int32), batch_dims=x.rank - 1)
    return [result(context, buffer, sizes) for buffer in (values, order)]


def _in_order(x: tf.Tensor) -> tf.Tensor:
    """Maps floats to integers that sort in XLA's order of floats.

    In that order some NaNs lie below -inf, so -inf cannot serve as the lowest key.
    """
    if not x.dtype.is_floating:
        return x
    real, whole = (tf.float64, tf.int64) if x.dtype == tf.float64 else (tf.float32, tf.int32)
    bits = tf.bitcast(tf.cast(x, real), whole)
    return tf.where(bits < 0, whole.min - bits, bits)


@rule("LowerBound", "UpperBound")
def _search(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    rows, values = join_leading(context, inputs, 1)
    padded = filled(context, rows, highest(rows.dtype), [1])
    (places,) = context.clone(op, [padded, values.buffer])
    length = context.scalar(rows.sizes[1], places.dtype)
    return result(context, tf.minimum(places, length), values.sizes)


@rule("InTopKV2")
def _in_top_k(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    predictions, targets = join_leading(context, inputs[:2])
    buffers = [filled(context, predictions, -math.inf, [1]), targets.buffer, inputs[2].buffer]
    is_class = targets.buffer < context.scalar(predictions.sizes[1], targets.dtype)
    return result(context, context.clone(op, buffers)[0] & is_class, targets.sizes)
