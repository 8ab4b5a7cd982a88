"""Checks on sizes. They raise while tracing if possible, and otherwise at run time."""

from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._ops import scopes, tensors


def require(x: tf.Tensor, condition: Any, message: str, *numbers: Any) -> tf.Tensor:
    """Returns `x`, or raises `message.format(*numbers)` if `condition` is false.

    A symbolic condition is checked at run time, except inside `stock_ops()`, which skips the check.
    """
    if not tf.is_symbolic_tensor(condition):
        if not condition:
            known = ("?" if tf.is_symbolic_tensor(n) else int(n) for n in numbers)
            raise ValueError(message.format(*known))
        return x
    if scopes.is_stock():
        return x
    return ops.bounded_check(x, condition, [tf.cast(n, tf.int32) for n in numbers], message)


def repeated(rows: tf.Tensor, count: Any, message: str) -> tf.Tensor:
    """Returns `count` rows. `rows` must have that many, or a single row, which is repeated."""
    own = tensors.extents(rows)[0]
    if isinstance(own, int) and isinstance(count, int) and own == count:
        return rows
    rows = require(rows, (own == 1) | (own == count), message, own, count)
    return tf.gather(rows, tf.minimum(tf.range(count), own - 1))
