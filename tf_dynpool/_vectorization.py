"""Lets `tf.vectorized_map` and `tape.jacobian` run all their iterations as one larger batch."""

import functools
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_dynpool import _invoke
from tf_dynpool._op_table import OPS, Op


def _merge_batches(stacked: tf.Tensor) -> tf.Tensor:
    shape = _invoke.extents(stacked)
    return tf.reshape(stacked, [shape[0] * shape[1], *shape[2:]])


def _vectorize(op: Op, node: Any) -> Any:
    count = node.pfor.loop_len_vector

    def stack(index: int) -> tf.Tensor:
        tensor, is_stacked, _ = node.input(index)
        if is_stacked:
            return tensor
        return tf.broadcast_to(tensor, tf.concat([count, tf.shape(tensor, count.dtype)], 0))

    names = op.data + op.geometry
    per_example = [*op.data, "valid_size"]
    for index, wrapped in enumerate(node.inputs):
        if wrapped.is_stacked and (index >= len(names) or names[index] not in per_example):
            raise pfor.ConversionNotImplementedError("the geometry differs per iteration")

    arguments = op.shared_arguments([wrapped.t for wrapped in node.inputs], node.get_attr)
    arguments |= {name: node.get_attr(name) for name in op.own_attrs}
    data = [stack(index) for index in range(len(op.data))]
    # A resize takes any number of batch axes.
    is_pool = "size" not in op.geometry
    if "valid_size" in names and node.op.inputs[names.index("valid_size")].shape != [0]:
        valid_size = stack(names.index("valid_size"))
        arguments["valid_size"] = _merge_batches(valid_size) if is_pool else valid_size
    if not is_pool:
        return pfor.wrap(_invoke.emit(op, data, arguments), True)

    data = [tf.ensure_shape(x, [None] * (arguments.get("spatial_rank", 2) + 3)) for x in data]
    counts_batch = arguments.pop("include_batch_in_index", False)
    merged = _invoke.emit(op, list(map(_merge_batches, data)), arguments)
    iterations, batch, *example = _invoke.extents(data[0])
    result = tf.reshape(merged, [iterations, batch, *_invoke.extents(merged)[1:]])
    if counts_batch:
        size = tf.reduce_prod(tf.cast(example, result.dtype))
        starts = tf.reshape(tf.cast(tf.range(batch), result.dtype) * size, [batch, 1, 1, 1])
        result = tf.where(result < 0, result, result + starts)
    return pfor.wrap(result, True)


for _op in OPS.values():
    pfor.RegisterPFor(_op.name)(functools.partial(_vectorize, _op))
