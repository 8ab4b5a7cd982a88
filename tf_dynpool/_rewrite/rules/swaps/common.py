"""What every swap is made of."""

import functools
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite import flow, swapping
from tf_dynpool._rewrite.buffers import Dims, size_of, vector
from tf_dynpool._rewrite.flow import rule

swap = functools.partial(rule, is_swap=True)


def attr(op: tf.Operation, name: str, default: Any) -> Any:
    return op.get_attr(name) if name in op.node_def.attr else default


def is_optional(op: tf.Operation) -> bool:
    """Whether `op` can stay. It can for fast_ops(), but not where a bounded tensor reaches it.

    An optional swap must give stock's numbers, and raises `Unproven` to keep the op. A repair may
    have the differences from stock that our functions have.
    """
    return not flow.current().reaches(op)


def is_compiled(op: tf.Operation) -> bool:
    return swapping.is_compiled([*flow.current().callers, op])


def forward(name: str, x: tf.Tensor, arguments: dict[str, Any]) -> tf.Tensor:
    flow.current().cache["like", x.dtype, flow.current().shape(x)] = x
    return nodes.emit(OPS[name], [x], arguments | {"size_bound": []})


def shaped(shape: tf.Tensor, sizes: Dims, dtype: tf.DType) -> tf.Tensor:
    """Our gradient ops take the forward input, for its shape alone."""
    source = shape.op.inputs[0].op if shape.op.type == "StridedSlice" else shape.op
    x = source.inputs[0] if source.type == "Shape" else None
    if x is not None and x.dtype == dtype and flow.current().shape(x) == tuple(map(size_of, sizes)):
        return x
    x = flow.current().cache.get(("like", dtype, tuple(map(size_of, sizes))))
    return tf.zeros(vector(sizes), dtype) if x is None else x
