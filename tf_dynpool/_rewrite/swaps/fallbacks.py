"""Falls back to the stock op, in a branch, for the inputs on which our op would differ from it."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.swaps.walker import clone

_IS_FALLBACK = "_dynpool_is_fallback"


def stock_if(condition: tf.Tensor, op: tf.Operation, ours: Callable[[], tf.Tensor]) -> tf.Tensor:
    """The result of `op` if `condition` is true at run time, and `ours()` otherwise."""

    def stock() -> tf.Tensor:
        (result,) = clone(op, op.inputs)
        _internals.set_flag_attr(result.op, _IS_FALLBACK, True)
        return result

    return tf.cond(condition, stock, ours)


def is_fallback(op: tf.Operation) -> bool:
    return _IS_FALLBACK in op.node_def.attr


def with_gradient_of(op: tf.Operation, result: tf.Tensor) -> tf.Tensor:
    """Returns `result` with the gradient of `op` attached, for a tape outside the function."""

    def gradient(identity: tf.Operation, grad: tf.Tensor, *unused: tf.Tensor) -> list[Any]:
        return [None, *tf.nest.flatten(_internals.any_gradient(op)(op, grad))]

    output, *_ = tf.identity_n([result, *op.inputs])
    _internals.set_gradient(output.op, gradient)
    return output
