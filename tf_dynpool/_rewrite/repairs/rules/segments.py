"""Rules for segment reductions. The padding gets the segment id -1, whose rows XLA drops.

See `repairs/__init__.py` for the terms used here.
"""

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import (
    along,
    at_bound,
    filled,
    join_leading,
    positions,
    result,
    shape_in,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.indexing import require_below
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.ranges import at_most, minimum
from tf_dynpool._rewrite.sizes.symbols import Leaf, Origin
from tf_dynpool._rewrite.sizes.values import Value, capacity

_KINDS = ("Sum", "Prod", "Min", "Max")


@rule(*(f"UnsortedSegment{kind}" for kind in _KINDS), sizes=(2,))
def _unsorted(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    data, segments = join_leading(context, inputs[:2], inputs[1].rank)
    (count,) = shape_in(context, inputs[2])
    require_below(context, segments, count, drops_negative=True)
    buffers = [
        data,
        filled(context, segments, -1),
        context.scalar(capacity(count), inputs[2].dtype),
    ]
    return at_bound(context, op, buffers, [count, *data.sizes[segments.rank :]])


@rule(*(f"Segment{kind}" for kind in (*_KINDS, "Mean")), always=True)
def _sorted(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    """Bounds the number of segments, which the last id determines, by the number of rows.

    There can be more segments than rows only if ids are skipped, and a check rejects that case.
    """
    if not context.bounds_own_sizes(inputs):
        return context.keep(op, inputs)
    data, segments = join_leading(context, inputs, 1)
    (rows,), kind = segments.sizes, op.type.removeprefix("Segment").lower()
    ids = tf.cast(filled(context, segments, -1), tf.int64)
    is_row = positions(context, rows) < context.scalar(rows, tf.int32)
    previous = tf.concat([tf.zeros([1], tf.int64), ids], 0)[:-1]
    context.require(tf.reduce_all((ids >= previous) | ~is_row), "Segment ids must rise from 0.")
    end = Leaf("Entry", tf.maximum(tf.reduce_max(ids), -1) + 1, 0, Origin.BOUNDS, (0, tf.int32.max))
    message = (
        f"{op.type} has {{}} segments for only {{}} rows. "
        f"Use tf.math.unsorted_segment_{kind}, which is told their number."
    )
    # Compare with the true size, so that whether a call works does not depend on its bucket.
    context.require(at_most(end, rows), message, end, rows)
    count = Leaf("Entry", context.scalar(minimum(end, rows)), 0, Origin.BOUNDS, (0, capacity(rows)))
    room = context.scalar(capacity(count))
    reduced = getattr(tf.math, f"unsorted_segment_{kind.replace('mean', 'sum')}")(
        data.buffer, ids, room
    )
    members = along(tf.math.unsorted_segment_sum(tf.ones_like(ids), ids, room), 0, data.rank)
    if kind == "mean":
        reduced = tf.raw_ops.Div(x=reduced, y=tf.cast(tf.maximum(members, 1), data.dtype))
    if kind in ("min", "max"):
        reduced = tf.where(members > 0, reduced, context.filler(0, data.dtype))
    return [result(context, reduced, [count, *data.sizes[1:]])]
