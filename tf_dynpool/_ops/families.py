"""Registers the gradient function and the vectorization rule of each op, by its family."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import gradients, vectorization, warp_gradients
from tf_dynpool._ops.table import ARGMAX, OPS, OUTPUT_SHAPE, Op


class Family(NamedTuple):
    # Takes the gradient of a node's result, and returns the gradients of its leading inputs.
    gradients: Callable[[Op, tf.Operation, tf.Tensor], gradients.Gradients]
    # Computes all `tf.vectorized_map` iterations of a node as one larger batch.
    vectorized: Callable[[vectorization.Iterations], tf.Tensor]


FAMILIES = {
    "pool": Family(gradients.to_data, vectorization.pool),
    "adaptive_pool": Family(gradients.to_data, vectorization.pool),
    "resize": Family(gradients.to_data, vectorization.resize),
    "crop": Family(gradients.to_data_and_boxes, vectorization.crop),
    "warp": Family(warp_gradients.to_data, vectorization.warp),
    "unpool": Family(gradients.through_indices, vectorization.unpool),
}


def _to_all_inputs(op: Op, node: tf.Operation, grad: tf.Tensor) -> gradients.Gradients:
    leading = FAMILIES[op.family].gradients(op, node, grad) if grad.dtype.is_floating else []
    return leading + [None] * (len(node.inputs) - len(leading))


for _op in OPS.values():
    if _op is not ARGMAX:
        tf.RegisterGradient(_op.name)(functools.partial(_to_all_inputs, _op))
    # Without a rule, TensorFlow runs the iterations in a loop and logs a warning.
    if not _internals.missing["vectorization"]:
        vectorization.register(_op, FAMILIES[_op.family].vectorized)
tf.no_gradient(ARGMAX.name)
tf.no_gradient(OUTPUT_SHAPE.name)
