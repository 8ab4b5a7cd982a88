"""Keeps XLA:GPU from simplifying across stock ops on bounded tensors.

Unlike XLA:CPU, it simplifies before it pads bounded axes, by patterns that take a bound for a size.
Even `(x + 1) + 2` then fails to compile. With a fence after each op, what holds for single ops
holds for a whole graph.
"""

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._ops.table import OPS


def are_needed() -> bool:
    """They lengthen tracing, which a process without a GPU is spared."""
    return bool(tf.config.list_logical_devices("GPU"))


def may_follow(op: tf.Operation) -> bool:
    """Our ops end in a fence anyway, an identity computes nothing, and a function has its own."""
    if op.type in OPS or op.type.startswith(("Bounded", "Identity", "Optional", "TensorList")):
        return False
    return not op.type.endswith(("Call", "If", "Case", "While"))


def after(tensor: tf.Tensor) -> tf.Tensor:
    has_one = {user.type for user in tensor.consumers()} == {"BoundedFence"}
    return tensor if has_one or tensor.dtype == tf.variant else ops.bounded_fence(tensor)
