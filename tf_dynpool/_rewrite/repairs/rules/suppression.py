"""Rules for non-maximum suppression.

They build a loop that keeps the best remaining box and discards the boxes that it overlaps.

See `repairs/__init__.py` for the terms used here.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import filled, join, positions, result, shape_in
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import all_of, at_most, limits, minimum
from tf_dynpool._rewrite.sizes.symbols import Leaf, Number, Origin
from tf_dynpool._rewrite.sizes.values import Item, Unproven, Value, capacities, capacity


class _Kept(NamedTuple):
    """The kept boxes along the last axis, best first. Unused slots have index 0 and score -inf."""

    indices: tf.Tensor
    scores: tf.Tensor


def _overlaps(boxes: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Returns the intersection over union. A box may list its corners in either order."""
    (low, high), (other_low, other_high) = (
        (tf.minimum(x[..., :2], x[..., 2:]), tf.maximum(x[..., :2], x[..., 2:]))
        for x in (boxes, others)
    )
    shared = tf.maximum(tf.minimum(high, other_high) - tf.maximum(low, other_low), 0)
    area, other_area, both = (
        sides[..., 0] * sides[..., 1] for sides in (high - low, other_high - other_low, shared)
    )
    return tf.where((area > 0) & (other_area > 0), both / (area + other_area - both), 0)


def _select(
    context: Context, boxes: Value, scores: Value, most: Number, thresholds: list[tf.Tensor]
) -> _Kept:
    """Runs the suppression loop on boxes `[..., n, 4]` and scores `[..., n]`.

    `thresholds` are the last three inputs of NonMaxSuppressionV5: `iou_threshold`,
    `score_threshold` and `soft_nms_sigma`.
    """
    most_overlap, least_score, sigma = (tf.cast(x, tf.float32) for x in thresholds)
    corners = tf.cast(filled(context, boxes), tf.float32)
    slots, limit = positions(context, most), context.scalar(most, tf.int32)
    numbers, batch_rank = positions(context, scores.sizes[-1]), scores.rank - 1

    def alive(candidates: tf.Tensor) -> tf.Tensor:
        return tf.where(candidates > least_score, candidates, -math.inf)

    def goes_on(count: tf.Tensor, candidates: tf.Tensor, kept: _Kept) -> tf.Tensor:
        return (count < limit) & tf.reduce_any(candidates > -math.inf)

    def step(count: tf.Tensor, candidates: tf.Tensor, kept: _Kept) -> tuple[Item, ...]:
        best = tf.argmax(candidates, -1, tf.int32)[..., None]
        score = tf.gather(candidates, best, batch_dims=batch_rank)
        overlaps = _overlaps(corners, tf.gather(corners, best, batch_dims=batch_rank))
        is_out = tf.equal(numbers, best) | ((overlaps > most_overlap) & (sigma <= 0))
        decay = tf.where(sigma > 0, tf.exp(-0.5 / sigma * overlaps * overlaps), 1)
        is_slot = tf.equal(slots, count)
        kept = _Kept(tf.where(is_slot, best, kept.indices), tf.where(is_slot, score, kept.scores))
        return count + 1, tf.where(is_out, -math.inf, alive(candidates * decay)), kept

    candidates = alive(tf.cast(filled(context, scores, -math.inf), tf.float32))
    if tf.get_static_value(sigma) != 0:
        # The stock op decays a score only when that box's turn comes. This loop decays all scores
        # at once, which differs if the decay raises a score, as it does a negative one.
        has_negative = tf.reduce_any((candidates < 0) & (candidates > -math.inf))
        message = "Compiled soft NMS takes no negative scores. Give it a score_threshold of 0."
        context.require((sigma <= 0) | ~has_negative, message)
    shape = context.vector(capacities([*scores.sizes[:-1], most]))
    first = [0, candidates, _Kept(tf.fill(shape, 0), tf.fill(shape, -math.inf))]
    unknown = tf.TensorShape([None] * scores.rank)
    loose = [tf.TensorShape([]), unknown, _Kept(unknown, unknown)]
    kept: _Kept = tf.while_loop(goes_on, step, first, loose)[2]
    return kept


def _roomy(context: Context, x: Value, axis: int) -> Value:
    """Gives `x` a buffer for at least one box, because XLA has no argmax over an empty axis."""
    if x.sizes[axis] != 0:
        return x
    sizes = list(x.sizes)
    sizes[axis] = Leaf("Entry", tf.constant(0), 0, Origin.BOUNDS, (0, 1))
    return result(context, x.buffer, sizes, x.extents)


def _require_overlap(context: Context, threshold: tf.Tensor) -> None:
    if (known := tf.get_static_value(threshold)) is None or not 0 <= known <= 1:
        context.require((threshold >= 0) & (threshold <= 1), "iou_threshold must be from 0 to 1.")


@rule(*(f"NonMaxSuppressionV{version}" for version in (3, 4, 5)), always=True)
def _suppress(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Item]:
    if not context.bounds_own_sizes(inputs):
        return context.keep(op, inputs)
    boxes, scores = join(context, [_roomy(context, x, 0) for x in inputs[:2]], [(0, None), (0,)])
    boxes, (wanted,) = context.with_sizes(boxes, [boxes.sizes[0], 4]), shape_in(context, inputs[2])
    thresholds = [*(x.buffer for x in inputs[3:]), tf.constant(0.0)][:3]
    _require_overlap(context, thresholds[0])
    most = minimum(wanted, capacity(scores.sizes[0]))
    kept = _select(context, boxes, scores, most, thresholds)
    is_kept = kept.scores > -math.inf
    count = tf.reduce_sum(tf.cast(is_kept, tf.int32))
    size = Leaf("Entry", count, 0, Origin.BOUNDS, (0, limits(most)[1]))
    if op.type != "NonMaxSuppressionV3" and op.get_attr("pad_to_max_output_size"):
        size = wanted
    buffers = kept.indices, tf.cast(tf.where(is_kept, kept.scores, 0), scores.dtype)
    vectors = [result(context, buffer, [size], [capacity(most)]) for buffer in buffers]
    return vectors[:1] if len(op.outputs) == 1 else [*vectors[: len(op.outputs) - 1], Value(count)]


@rule("CombinedNonMaxSuppression", always=True)
def _suppress_by_class(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Item]:
    if not context.bounds_own_sizes(inputs):
        return context.keep(op, inputs)
    given = [_roomy(context, x, 1) for x in inputs[:2]]
    boxes, scores = join(context, given, [(0, 1, None, None), (0, 1, None)])
    (batch, count, classes), (per_class,), (total,) = scores.sizes, *map(entries_of, inputs[2:4])
    is_fixed = all(isinstance(n, int) for n in (classes, per_class, total))
    if not is_fixed or boxes.sizes[2:] not in ((1, 4), (classes, 4)):
        raise Unproven("with classes or limits that are not constant", "Pass Python integers")
    message = "`max_output_size_per_class` is {} and `max_total_size` is {}. Both must be positive."
    context.require(all_of(at_most(1, per_class), at_most(1, total)), message, per_class, total)
    _require_overlap(context, inputs[4].buffer)

    by_class = tf.broadcast_to(
        tf.transpose(boxes.buffer, [0, 2, 1, 3]),
        context.vector(capacities([batch, classes, count, 4])),
    )
    kept = _select(
        context,
        Value(by_class, [batch, classes, count, 4]),
        Value(tf.transpose(scores.buffer, [0, 2, 1]), [batch, classes, count]),
        per_class,
        [inputs[4].buffer, inputs[5].buffer, tf.constant(0.0)],
    )
    rows, length = capacity(batch), classes * per_class
    corners = tf.gather(by_class, kept.indices, batch_dims=2)
    best = tf.math.top_k(
        tf.reshape(kept.scores, context.vector([rows, length])), min(total, length)
    )
    corners = tf.gather(
        tf.reshape(corners, context.vector([rows, length, 4])), best.indices, batch_dims=1
    )
    if op.get_attr("clip_boxes"):
        corners = tf.clip_by_value(corners, 0, 1)
    is_kept, room = best.values > -math.inf, min(total, length)
    size = room if op.get_attr("pad_per_class") else total
    labels = tf.cast(best.indices // per_class, tf.float32)
    return [
        result(
            context, tf.where(is_kept[..., None], corners, 0), [batch, size, 4], [rows, room, 4]
        ),
        *(
            result(context, tf.where(is_kept, x, 0), [batch, size], [rows, room])
            for x in (best.values, labels)
        ),
        result(context, tf.reduce_sum(tf.cast(is_kept, tf.int32), 1), [batch]),
    ]
