"""Reductions, scans and sorts, and the sums that undo a broadcast."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import (
    at_bound,
    buffer,
    capacity,
    dims,
    entries,
    if_known,
    join,
    maximum,
    minimum,
    on_inputs,
    require,
    vector,
    window,
)
from tf_dynpool._rewrite.flow import Facts, Kept, Outcome, constant_of, rule, shape_of, value_of
from tf_dynpool._rewrite.limits import limit
from tf_dynpool._rewrite.sizes import is_bounded


def lowest(dtype: tf.DType) -> Any:
    return -np.inf if dtype.is_floating else dtype.min


@rule("Sum", "Mean", "Max", "Min", "Prod", "All", "Any", "EuclideanNorm", "ArgMax", "ArgMin")
def _reduce(op: tf.Operation) -> Outcome:
    if undoes_broadcast(op):
        # Its axes may be unknown. The reshape that always follows has the shape.
        return Kept(None)
    shape = shape_of(op.inputs[0])
    axes = {axis % len(shape) for axis in np.ravel(constant_of(op.inputs[1]))}
    if not op.type.startswith("Arg") and op.get_attr("keep_dims"):
        return Kept([1 if axis in axes else size for axis, size in enumerate(shape)])
    return Kept([size for axis, size in enumerate(shape) if axis not in axes])


def undoes_broadcast(op: tf.Operation) -> bool:
    if op.type != "Sum":
        return False
    source = op.inputs[1].op
    # The gradient of an einsum adds an offset to the axes.
    sources = [x.op for x in source.inputs] if source.type == "AddV2" else [source]
    return any(source.type == "BroadcastGradientArgs" for source in sources)


@rule("BroadcastGradientArgs", sizes=(0, 1))
def _broadcast_axes(op: tf.Operation) -> Outcome:
    """XLA compares capacities. Have it take a bounded size for equal to its partner."""
    first, second = map(value_of, op.inputs)
    pairs = zip(first[::-1], second[::-1], strict=False)
    if any(a != b and 1 not in (a, b) and (is_bounded(a) or is_bounded(b)) for a, b in pairs):
        shapes = [entries(x) for x in op.inputs]
        stand_ins = [
            [
                if_known(own[i], maximum(if_known(other[i], 2), 2) if -i <= len(other) else 2)
                for i in range(-len(own), 0)
            ]
            for own, other in (shapes, shapes[::-1])
        ]
        tensors = [tf.cast(vector(shape), op.inputs[0].dtype) for shape in stand_ins]
        flow.current().set_inputs(op, map(flow.current().current, tensors))
    return Kept(Facts(), Facts())


def finish_unbroadcast(reshape: tf.Operation) -> Outcome:
    """For the reshape after such a sum. A bounded axis may have been a 1 that was broadcast."""
    summed, shape = reshape.inputs
    grad, target = summed.op.inputs[0], list(value_of(shape))
    pairs = zip(shape_of(grad)[::-1], target[::-1], strict=False)
    agree = all(a == b or b == 1 or not (is_bounded(a) or is_bounded(b)) for a, b in pairs)
    shape = tf.cast(shape, tf.int32)
    if agree:
        return window(tf.reshape(buffer(summed), capacity(shape)), entries(shape))
    extents = tf.shape(buffer(grad), tf.int32)[len(shape_of(grad)) - len(target) :]
    whole = tf.reshape(buffer(summed), ops.bounded_capacity(shape, [extents]))
    return ops.bounded_sum_to(whole, shape, limit(shape, True))


@rule("BiasAddGrad")
def _bias_gradient(op: tf.Operation) -> Outcome:
    return Kept([shape_of(op.inputs[0])[1 if op.get_attr("data_format") == b"NCHW" else -1]])


@rule("L2Loss")
def _half_sum_of_squares(op: tf.Operation) -> Outcome:
    return at_bound(op, [buffer(op.inputs[0])], [])


def _logits(x: tf.Tensor) -> tf.Tensor:
    """A buffer whose padding gets no share of a softmax, even beside the dtype's minimum.

    No row is -inf throughout, since that would give NaN, and so would a later gradient.
    """
    count = dims(x)[-1]
    if isinstance(count, int):
        return buffer(x)
    is_inside = tf.range(capacity(count)) < maximum(count, 1)
    return tf.where(is_inside, buffer(x), tf.constant(-np.inf, x.dtype))


@rule("Softmax", "LogSoftmax")
def _softmax(op: tf.Operation) -> Outcome:
    (x,) = op.inputs
    return at_bound(op, [_logits(x)], dims(x))


@rule("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(op: tf.Operation) -> Outcome:
    logits, labels = join(op.inputs, [range(len(shape_of(x))) for x in op.inputs])
    return at_bound(op, [_logits(logits), buffer(labels)], dims(logits)[:1], dims(logits))


@rule("Cumsum", "Cumprod", "CumulativeLogsumexp")
def _scan(op: tf.Operation) -> Outcome:
    x, axis = op.inputs
    neutral = {"Cumsum": 0, "Cumprod": 1, "CumulativeLogsumexp": -np.inf}[op.type]
    return at_bound(op, [buffer(x, neutral), axis], dims(x))


@rule("TopKV2", sizes=(1,))
def _top_k(op: tf.Operation) -> Outcome:
    """Ties go to the lower index, so the padding comes last."""
    x, (k,) = op.inputs[0], entries(op.inputs[1])
    *outer, count = dims(x)
    x = require(x, k <= count, "top_k asks for {} of only {} values.", k, count)
    sizes = [*outer, k if isinstance(k, int) else minimum(k, count)]
    whole = buffer(x, lowest(x.dtype))
    if isinstance(count, int) or not x.dtype.is_floating:
        return at_bound(op, [whole, capacity(sizes[-1])], sizes, sizes)
    # XLA puts a NaN whose sign is set below -inf, and so below the padding.
    has_sign = tf.bitcast(whole, tf.as_dtype(f"int{8 * x.dtype.size}")) < 0
    keys = tf.where(tf.math.is_nan(whole) & has_sign, tf.constant(-np.inf, x.dtype), whole)
    _, indices = on_inputs(op, [keys, capacity(sizes[-1])])
    values = tf.gather(whole, tf.cast(indices, tf.int32), batch_dims=len(outer))
    return [window(values, sizes), window(indices, sizes)]


@rule("InTopKV2")
def _in_top_k(op: tf.Operation) -> Outcome:
    predictions, targets = join(op.inputs[:2], [[0, 1], [0]])
    inputs = buffer(predictions, -np.inf), buffer(targets), op.inputs[2]
    return at_bound(op, inputs, dims(targets))
