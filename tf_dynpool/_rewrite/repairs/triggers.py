"""The ops and marks that make a compiled function need repairs."""

from typing import NamedTuple

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE

# On a node of a function from `bucketed`: the ratio of one bucket to the next.
_GROWTH = "_dynpool_growth"
# On the call of a repaired function: the function as it was written.
AS_WRITTEN = "_dynpool_as_written"
# On a Where of ours: the size of its result must not be left to XLA.
_IS_BOUNDED = "_dynpool_is_bounded"
_TABLES = ("boxes", "box", "valid_size")


class Marks(NamedTuple):
    growth: float | None
    # Only a function that was loaded from a file has one.
    repaired_call: tf.Operation | None
    has_cluster: bool


def read_marks(graph: tf.Graph) -> Marks:
    """This is all the work that is spent on a function which is not compiled."""
    kinds = ("NoOp", "PartitionedCall", *_internals.CLUSTER_OPS)
    ops = [op for op in graph.get_operations() if op.type.endswith(kinds)]
    return Marks(
        next(filter(None, map(growth_of, ops)), None),
        next((op for op in ops if AS_WRITTEN in op.node_def.attr), None),
        any(op.type in _internals.CLUSTER_OPS for op in ops),
    )


def mark_as_bucketed(op: tf.Operation, growth: float) -> None:
    # A float attribute would have only 32 bits.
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
    """Whether `op` may turn out to be invalid in the run, which not every device can say."""
    if op.type not in OPS and op.type != OUTPUT_SHAPE.name:
        # A bucketed function is built in place, since its buckets mean nothing inside XLA.
        return op.type == "BoundedCheck" or is_bucketed(op)
    ours = OPS.get(op.type, OUTPUT_SHAPE)
    if ours.family == "unpool":
        return not _internals.is_from_backprop(op)
    # XLA never folds the geometry of a gradient op, which is right if a tape has made the op.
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
