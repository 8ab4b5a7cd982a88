"""Gradients of every order.

Each gradient op is linear in its `grad`, and its own gradient is its transpose.
"""

import tensorflow as tf

from tf_dynpool._ops.box_gradient import box_gradient
from tf_dynpool._ops.table import ARGMAX, FAMILIES, OUTPUT_SHAPE, Family, Op

Gradients = list[tf.Tensor | None]


def _data_gradients(family: Family, op: Op, node: tf.Operation, grad: tf.Tensor) -> Gradients:
    first = node.inputs[0]
    if not (first.dtype.is_floating and grad.dtype.is_floating):
        return []
    geometry = op.arguments_of(node.inputs, node.get_attr, family.grad.attrs)
    if op is family.forward or (op is family.grad_grad and family.is_linear):
        return [family.grad(first, grad, **geometry)]
    if family.is_linear:
        return [None, family.grad_grad(grad, node.inputs[1], **geometry)]
    # The winners do not move with the input. Stock gives zeros for that, not None.
    if op is family.grad:
        return [tf.zeros_like(first), family.grad_grad(first, grad, node.inputs[1], **geometry)]
    return [tf.zeros_like(first), family.grad(first, grad, **geometry)]


def _register(family: Family, op: Op) -> None:
    def gradients(node: tf.Operation, grad: tf.Tensor) -> Gradients:
        leading = _data_gradients(family, op, node, grad)
        results = leading + [None] * (len(node.inputs) - len(leading))
        if "crop_size" in op.geometry:
            results[len(op.data)] = box_gradient(family, op, node, grad)
        return results

    tf.RegisterGradient(op.name)(gradients)


for _family in FAMILIES.values():
    for _op in _family:
        _register(_family, _op)
tf.no_gradient(ARGMAX.name)
tf.no_gradient(OUTPUT_SHAPE.name)
