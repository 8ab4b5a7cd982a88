"""Checks on sizes that raise while tracing if they can, and else in the run."""

from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._ops import scopes, tensors


def require(x: tf.Tensor, condition: Any, message: str, *numbers: Any) -> tf.Tensor:
    """Gives `x`, or raises `message` with `numbers` for its braces: in the run, if need be."""
    if not tf.is_symbolic_tensor(condition):
        if not condition:
            known = ("?" if tf.is_symbolic_tensor(n) else int(n) for n in numbers)
            raise ValueError(message.format(*known))
        return x
    if scopes.is_stock():
        return x
    return ops.bounded_check(x, condition, [tf.cast(n, tf.int32) for n in numbers], message)


def repeated(rows: tf.Tensor, count: Any, message: str) -> tf.Tensor:
    """`count` rows, from as many or from one."""
    own = tensors.extents(rows)[0]
    if isinstance(own, int) and isinstance(count, int) and own == count:
        return rows
    rows = require(rows, (own == 1) | (own == count), message, own, count)
    return tf.gather(rows, tf.minimum(tf.range(count), own - 1))
