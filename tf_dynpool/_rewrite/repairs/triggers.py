"""The ops and node attributes (marks) that make a compiled function need repairs.

See `repairs/__init__.py` for the terms used here.
"""

from typing import NamedTuple

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE

# Set on a node of a function from `bucketed`. Holds the ratio between consecutive buckets.
_GROWTH = "_dynpool_growth"
# Set on the call of a repaired function. Names the function as it was written.
AS_WRITTEN = "_dynpool_as_written"
# Set on a Where op that this package emits. The size of its result must not be left to XLA.
_IS_BOUNDED = "_dynpool_is_bounded"
_TABLES = ("boxes", "box", "valid_size")


class Marks(NamedTuple):
    growth: float | None
    # The call of a repaired body. Only a function that was loaded from a file contains one.
    repaired_call: tf.Operation | None
    has_cluster: bool


def read_marks(graph: tf.Graph) -> Marks:
    """Scans `graph` for marks. An uncompiled function costs the repairs only this scan."""
    kinds = ("NoOp", "PartitionedCall", *_internals.CLUSTER_OPS)
    ops = [op for op in graph.get_operations() if op.type.endswith(kinds)]
    return Marks(
        next(filter(None, map(growth_of, ops)), None),
        next((op for op in ops if AS_WRITTEN in op.node_def.attr), None),
        any(op.type in _internals.CLUSTER_OPS for op in ops),
    )


def mark_as_bucketed(op: tf.Operation, growth: float) -> None:
    # Store it as a string, because a float attribute has only 32 bits.
    _internals.set_attr(op, _GROWTH, tf.compat.v1.AttrValue(s=repr(growth).encode()))


def mark_as_bounded(where: tf.Operation) -> None:
    _internals.set_flag_attr(where, _IS_BOUNDED, True)


def starts_bounds(op: tf.Operation) -> bool:
    if op.type == "Where":
        return _IS_BOUNDED in op.node_def.attr
    if op.type == "BoundedWindow":
        return bool(op.get_attr("starts_bounds"))
    return op.type in OPS and "size_bound" in OPS[op.type].attrs and bool(op.get_attr("size_bound"))


def growth_of(op: tf.Operation) -> float | None:
    is_marked = op.type.endswith(("NoOp", "PartitionedCall")) and _GROWTH in op.node_def.attr
    return float(op.get_attr(_GROWTH)) if is_marked else None


def is_bucketed(op: tf.Operation) -> bool:
    return growth_of(op) is not None


def needs_checks(op: tf.Operation) -> bool:
    """Whether `op` may prove invalid at runtime, which not every device can report by itself."""
    if op.type not in OPS and op.type != OUTPUT_SHAPE.name:
        # A bucketed function must be inlined, because its buckets have no meaning inside XLA.
        return op.type == "BoundedCheck" or is_bucketed(op)
    ours = OPS.get(op.type, OUTPUT_SHAPE)
    if ours.family == "unpool":
        return not _internals.is_from_backprop(op)
    # XLA never folds the geometry of a gradient op, so it is only checked at runtime. If a tape
    # created the op, the geometry is known to match the inputs.
    is_open = not all(x.shape.is_fully_defined() for x in op.inputs)
    if (
        ours.is_gradient
        and ours.family != "warp"
        and is_open
        and not _internals.is_from_backprop(op)
    ):
        return True
    names = [*ours.geometry, "scale", "scale"]
    return any(
        x.op.type != "Const" or (name in _TABLES and x.shape.num_elements())
        for name, x in zip(names, op.inputs[len(ours.data) :], strict=False)
    )
