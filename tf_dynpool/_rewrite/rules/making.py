"""Ops that read a shape, and ops that make a tensor from one."""

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import (
    at_bound,
    buffer,
    capacities,
    capacity,
    dims,
    entries,
    is_exactly,
    join_alike,
    maximum,
    require,
    vector,
    window,
)
from tf_dynpool._rewrite.flow import Facts, Kept, Outcome, rule, shape_of, value_of
from tf_dynpool._rewrite.rules.indexing import take
from tf_dynpool._rewrite.sizes import Origin, is_bounded, origin_of


@rule("Shape", "ShapeN", "Size", "Rank")
def _shape(op: tf.Operation) -> Outcome:
    def facts(x: tf.Tensor) -> Facts:
        known = flow.current().facts(x)
        if not known.is_bounded or op.type == "Rank":
            return Facts()
        return Facts(origin=max([Origin.RUN, *map(origin_of, known.shape or ())]), has_sizes=True)

    return Kept(*map(facts, op.inputs))


@rule("BroadcastArgs", sizes=(0, 1))
def _broadcast_shape(op: tf.Operation) -> Outcome:
    rank = max(len(value_of(shape)) for shape in op.inputs)
    a, b = (vector([1] * (rank - len(value_of(x))) + entries(x)) for x in op.inputs)
    shape = tf.where(tf.equal(a, 1), b, a)
    fits = tf.reduce_all(tf.equal(b, shape) | tf.equal(b, 1))
    fields = ", ".join(["{}"] * rank)
    message = f"Incompatible shapes: [{fields}] and [{fields}]."
    return tf.cast(require(shape, fits, message, *entries(a), *entries(b)), op.outputs[0].dtype)


@rule("OnesLike")
def _ones_like(op: tf.Operation) -> Outcome:
    return at_bound(op, [buffer(op.inputs[0])], dims(op.inputs[0]))


@rule(
    *("Fill", "RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"),
    *("StatelessRandomUniformV2", "StatelessRandomUniformIntV2", "StatelessRandomNormalV2"),
    *("StatelessTruncatedNormalV2", "Empty"),
    sizes=(0,),
)
def _from_shape(op: tf.Operation) -> Outcome:
    shape, *others = op.inputs
    return at_bound(op, [capacity(shape), *others], entries(shape))


@rule("DynamicStitch", "StatelessRandomGetKeyCounter")
@rule(*(f"Assign{kind}VariableOp" for kind in ("", "Add", "Sub")))
def _of_fixed_shape(op: tf.Operation) -> Outcome:
    """A size is just a number to these."""
    raise flow.Unproven


@rule("BroadcastTo", sizes=(1,))
def _broadcast_to(op: tf.Operation) -> Outcome:
    x, shape = op.inputs
    target = list(value_of(shape))
    pairs = list(zip(shape_of(x)[::-1], target[::-1], strict=False))
    agree = all(a in (b, 1) or not (is_bounded(a) or is_bounded(b)) for a, b in pairs)
    if agree and shape.op.type == "Shape":
        return Kept(target)
    sizes = entries(shape)
    if not agree:
        # The join broadcasts what must be, checks the rest, and does nothing outside XLA.
        like = tf.fill(vector(sizes[len(sizes) - len(pairs) :]), False)
        x = buffer(join_alike([x, like], broadcasts=True)[0])
        wanted = vector(capacities(sizes[len(sizes) - len(pairs) :]))
        extents = tf.minimum(tf.shape(x, tf.int32), wanted)
        x = ops.bounded_window(x, extents, extents, vector([0] * len(pairs)))
    return at_bound(op, [buffer(x), capacities(sizes)], sizes)


@rule("Tile", sizes=(1,))
def _tile(op: tf.Operation) -> Outcome:
    x, multiples = op.inputs[0], entries(op.inputs[1])
    sizes = dims(x)
    for axis, (size, multiple) in enumerate(zip(dims(x), multiples, strict=True)):
        if is_exactly(multiple, 1):
            continue
        sizes[axis] = multiple if is_exactly(size, 1) else size * multiple
        if not isinstance(size, int):
            x = take(x, axis, sizes[axis], lambda i: i % maximum(size, 1))  # noqa: B023
            multiples[axis] = 1
    return at_bound(op, [buffer(x), capacities(multiples)], sizes)


@rule("Range", sizes=(0, 1, 2))
def _range(op: tf.Operation) -> Outcome:
    start, end, step = op.inputs
    known_start, known_step = (value_of(x).item() for x in (start, step))
    extent = end if known_start == 0 else end - start
    if known_step == 1:
        count = extent if start.dtype.is_integer else tf.math.ceil(extent)
    elif start.dtype.is_integer:
        count = (tf.abs(extent) + tf.abs(step) - 1) // tf.abs(step)
    else:
        count = tf.math.ceil(tf.abs(extent / step))
    count = tf.cast(count, tf.int32)
    values = start + tf.cast(tf.range(capacity(count)), start.dtype) * step
    is_reachable = ((step > 0) & (start <= end)) | ((step < 0) & (start >= end))
    message = "tf.range() needs a `delta` that is not 0, and leads from `start` to `limit`."
    return window(require(values, is_reachable, message), [count])
