"""Lets `tf.vectorized_map` and `tape.jacobian` run all their iterations as one larger batch."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._ops import nodes, tensors
from tf_dynpool._ops.checks import require
from tf_dynpool._ops.table import Op

_PER_EXAMPLE = ("valid_size", "box", "boxes", "box_indices")


class Iterations:
    """The inputs of one node across all iterations."""

    def __init__(self, op: Op, node: Any) -> None:
        self.op, self.node, self.names = op, node, op.data + op.geometry
        for index, wrapped in enumerate(node.inputs):
            name = self.names[index] if index < len(self.names) else None
            if wrapped.is_stacked and name not in (*op.data, *_PER_EXAMPLE):
                raise _internals.NotVectorizable("the geometry differs per iteration")
        self.arguments = op.arguments_of([x.t for x in node.inputs], node.get_attr, op.attrs)

    def varies(self, name: str) -> bool:
        return bool(self.node.input(self.names.index(name)).is_stacked)

    def stacked(self, name: str) -> tf.Tensor:
        tensor, count = self.node.input(self.names.index(name)).t, self.node.pfor.loop_len_vector
        if self.varies(name):
            return tensor
        return tf.broadcast_to(tensor, tf.concat([count, tf.shape(tensor, count.dtype)], 0))

    def shape_of_one(self, name: str) -> tf.TensorShape:
        return self.node.op.inputs[self.names.index(name)].shape

    def has_valid_size(self) -> bool:
        return "valid_size" in self.names and self.shape_of_one("valid_size") != [0]


def _merge_batches(stacked: tf.Tensor, rank: int) -> tf.Tensor:
    shape = tensors.extents(tf.ensure_shape(stacked, [None] * (rank + 1)))
    return tf.reshape(stacked, [shape[0] * shape[1], *shape[2:]])


def _split_batch(merged: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    leading = [tf.shape(like)[axis] if n is None else n for axis, n in enumerate(like.shape[:2])]
    return tf.reshape(merged, [*leading, *tensors.extents(merged)[1:]])


def resize(inputs: Iterations) -> tf.Tensor:
    """The resize ops accept any number of batch axes, so the iterations are just one more."""
    arguments, data = inputs.arguments, list(map(inputs.stacked, inputs.op.data))
    if inputs.has_valid_size():
        arguments["valid_size"] = inputs.stacked("valid_size")
    if "box" in arguments and (inputs.varies("box") or inputs.shape_of_one("box").rank != 1):
        box = inputs.stacked("box")
        missing = tf.ones([tf.rank(data[0]) - 2 - tf.rank(box)], tf.int32)
        box = tf.reshape(box, tf.concat([tf.shape(box)[:-1], missing, [4]], 0))
        arguments["box"] = tf.broadcast_to(box, tf.concat([tf.shape(data[0])[:-3], [4]], 0))
    return nodes.emit(inputs.op, data, arguments)


def pool(inputs: Iterations) -> tf.Tensor:
    arguments, data = inputs.arguments, list(map(inputs.stacked, inputs.op.data))
    rank = arguments.get("spatial_rank", 2) + 2
    if inputs.has_valid_size():
        arguments["valid_size"] = _merge_batches(inputs.stacked("valid_size"), 2)
    counts_batch = arguments.pop("include_batch_in_index", False)
    first = tf.ensure_shape(data[0], [None] * (rank + 1))
    merged = nodes.emit(inputs.op, [_merge_batches(x, rank) for x in data], arguments)
    result = _split_batch(merged, first)
    if not counts_batch:
        return result
    _, batch, *example = tensors.extents(first)
    starts = tf.cast(tf.range(batch), result.dtype) * tf.reduce_prod(tf.cast(example, result.dtype))
    return tf.where(result < 0, result, result + tf.reshape(starts, [batch] + [1] * (rank - 1)))


def crop(inputs: Iterations) -> tf.Tensor:
    """Joins the boxes of all iterations into one list, without repeating images that they share."""
    op, arguments = inputs.op, inputs.arguments
    is_transposed = op.data[-1] == "grad"
    indices = tf.ensure_shape(inputs.stacked("box_indices"), [None, None])
    images, like = inputs.node.input(0).t, indices
    if is_transposed or inputs.varies(op.data[0]):
        stacked = tf.ensure_shape(inputs.stacked(op.data[0]), [None] * 5)
        count, batch = (tf.cast(n, indices.dtype) for n in tensors.extents(stacked)[:2])
        # An out-of-range index becomes -1, so that it cannot select another iteration's image.
        is_valid = (indices >= 0) & (indices < batch)
        indices = tf.where(is_valid, indices + tf.range(count)[:, None] * batch, -1)
        images, like = _merge_batches(stacked, 4), stacked if is_transposed else like
    arguments["boxes"] = _merge_batches(inputs.stacked("boxes"), 2)
    arguments["box_indices"] = _merge_batches(indices, 1)
    crops = [_merge_batches(inputs.stacked(name), 4) for name in op.data[1:]]
    return _split_batch(nodes.emit(op, [images, *crops], arguments), like)


def warp(inputs: Iterations) -> tf.Tensor:
    op, data = inputs.op, []
    rank = inputs.arguments.get("spatial_rank", 2) + 2
    for index, name in enumerate(op.data):
        if name != "fill_value":
            data.append(_merge_batches(inputs.stacked(name), 3 if name == "transforms" else rank))
        elif inputs.varies(name):
            raise _internals.NotVectorizable("the fill value differs per iteration")
        else:
            data.append(inputs.node.input(index).t)
    like = tf.ensure_shape(inputs.stacked(op.data[0]), [None] * (rank + 1))
    return _split_batch(nodes.emit(op, data, inputs.arguments), like)


def unpool(inputs: Iterations) -> tf.Tensor:
    """Unpools one larger batch, with indices that count within each of its examples.

    If the node's indices include the batch, a whole iteration becomes one example.
    """
    op, data = inputs.op, list(map(inputs.stacked, inputs.op.data))
    arguments = inputs.arguments | {"include_batch_in_index": False}
    shapes = [tf.shape(x, tf.int64) for x in data]
    if inputs.arguments["include_batch_in_index"]:
        batches = shapes[0][1], shapes[-1][1]
        message = (
            f"`{op.data[0]}` has a batch of {{}} and `{op.data[-1]}` of {{}}. They must agree."
        )
        data[0] = require(data[0], batches[0] == batches[1], message, *batches)
        return op(*data, **arguments)
    merged = [
        tf.reshape(x, tf.concat([[shape[0] * shape[1]], shape[2:]], 0))
        for x, shape in zip(data, shapes, strict=True)
    ]
    return tf.reshape(op(*merged, **arguments), shapes[0 if op.is_gradient else 2])


def register(op: Op, rule: Callable[[Iterations], tf.Tensor]) -> None:
    def vectorize(node: Any) -> Any:
        return _internals.wrap_vectorized(rule(Iterations(op, node)), True)

    _internals.register_vectorization(op.name)(vectorize)


def _vectorize_check(node: Any) -> Any:
    """Vectorizes `BoundedCheck`. The message shows the values of the first iteration that fails."""
    checked, condition, values = node.inputs
    numbers = values.t
    if values.is_stacked:
        failing = tf.argmin(tf.cast(condition.t, tf.int32)) if condition.is_stacked else 0
        numbers = tf.gather(numbers, failing)
    holds, message = tf.reduce_all(condition.t), node.get_attr("message")
    result = ops.bounded_check(checked.t, holds, numbers, message)
    return _internals.wrap_vectorized(result, checked.is_stacked)


if not _internals.missing["vectorization"]:
    _internals.register_vectorization("BoundedCheck")(_vectorize_check)
