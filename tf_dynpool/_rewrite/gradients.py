"""Gradients of the buffers' ops, for a function that is differentiated after it was repaired."""

from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops


def _shape_and_capacity(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    shape = tf.shape(x, tf.int32)
    return shape, ops.bounded_capacity(shape, [])


def _only_first(op: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
    return [grad] + [None] * (len(op.inputs) - 1)


def _window(op: tf.Operation, grad: tf.Tensor) -> Any:
    shape, capacity = _shape_and_capacity(op.inputs[0])
    start = -op.inputs[3] if op.type == "BoundedWindow" else [0] * op.inputs[0].shape.rank
    return _only_first(op, ops.bounded_window(grad, shape, capacity, start))


def _reshape(op: tf.Operation, grad: tf.Tensor) -> Any:
    return _only_first(op, ops.bounded_reshape(grad, *_shape_and_capacity(op.inputs[0]), False))


def _join(op: tf.Operation, *grads: tf.Tensor | None) -> Any:
    return [
        ops.bounded_sum_to(grad, *_shape_and_capacity(x))
        if grad is not None and x.dtype.is_floating
        else None
        for x, grad in zip(op.inputs, grads, strict=True)
    ]


def _sum_to(op: tf.Operation, grad: tf.Tensor) -> Any:
    labels = [*range(op.inputs[0].shape.rank)] * 2
    return _only_first(op, ops.bounded_join([grad, op.inputs[0]], labels, True)[0])


tf.RegisterGradient("BoundedBuffer")(_window)
tf.RegisterGradient("BoundedWindow")(_window)
tf.RegisterGradient("BoundedReshape")(_reshape)
tf.RegisterGradient("BoundedJoin")(_join)
tf.RegisterGradient("BoundedSumTo")(_sum_to)
tf.RegisterGradient("BoundedCheck")(_only_first)
tf.RegisterGradient("BoundedFence")(_only_first)
tf.RegisterGradient("BoundedRefusal")(_only_first)
tf.no_gradient("BoundedCapacity")
