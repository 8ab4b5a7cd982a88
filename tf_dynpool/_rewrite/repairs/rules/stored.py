"""Rules for the repair ops in functions that were saved in format 2 (see docs/ops.md).

Such a function is correct when it runs uncompiled, where these ops pass their input through. The
rules treat them the same way, and the function is then repaired like any other.

See `repairs/__init__.py` for the terms used here.
"""

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import result
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.reshaping import reshape_to
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import limits
from tf_dynpool._rewrite.sizes.symbols import Leaf, Origin, Symbol
from tf_dynpool._rewrite.sizes.values import Item

_PASSING = ("BoundedBuffer", "BoundedCapacity", "BoundedSumTo", "BoundedFence", "BoundedRefusal")


@rule(*_PASSING, "BoundedJoin", "BoundedWindow", "BoundedReshape", always=True)
def _stored(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    if not context.settings.has_bounds:
        return context.keep(op, inputs)
    if op.type == "BoundedReshape":
        return reshape_to(context, inputs[0], entries_of(inputs[1]))
    if op.type != "BoundedWindow" or not op.get_attr("starts_bounds"):
        return inputs[: len(op.outputs)]
    # In format 2, this op gives a bucketed function the true sizes of a padded argument.
    x, shape = inputs[:2]
    sizes = [
        Leaf("Entry", shape.buffer, axis, Origin.BOUNDS, (0, limits(own)[1]))
        if isinstance(size, Symbol)
        else size
        for axis, (size, own) in enumerate(zip(entries_of(shape), x.sizes, strict=True))
    ]
    return result(context, x.buffer, sizes, x.extents)


def _gradient(op: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    if op.type == "BoundedJoin":
        return list(grads)
    grad, shape = grads[0], tf.shape(op.inputs[0])
    if op.type == "BoundedReshape":
        grad = tf.reshape(grad, shape)
    elif op.type == "BoundedWindow" and op.get_attr("starts_bounds"):
        grad = tf.pad(
            grad, [[0, n] for n in tf.unstack(shape - tf.shape(grad), op.inputs[0].shape.rank)]
        )
    return [grad] + [None] * (len(op.inputs) - 1)


for _name in (*_PASSING, "BoundedJoin", "BoundedWindow", "BoundedReshape", "BoundedCheck"):
    tf.RegisterGradient(_name)(_gradient)
