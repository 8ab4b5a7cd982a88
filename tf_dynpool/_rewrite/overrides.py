"""Keeps the gradient of an op that is replaced, for a tape outside the function."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals


def with_gradient_of(op: tf.Operation, results: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """`results`, with the gradient that `op` has, be that TensorFlow's or the user's override.

    That function expects the inputs and attributes of `op`, so it is still called with `op`.
    """
    count = len(results)

    def gradient(identity: tf.Operation, *grads: tf.Tensor) -> list[Any]:
        to_inputs = _internals.any_gradient(op)(op, *grads[:count])
        return [*[None] * count, *tf.nest.flatten(to_inputs)]

    outputs = tf.identity_n([*results, *op.inputs])
    _internals.set_gradient(outputs[0].op, gradient)
    return list(outputs[:count])
