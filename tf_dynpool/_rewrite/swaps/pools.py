"""Swaps the stock pools and their gradients for our ops."""

from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._rewrite import equivalents
from tf_dynpool._rewrite.equivalents import (
    MAX_GRADIENTS,
    MAX_POOLS,
    MAX_SECOND_GRADIENTS,
    windows_of,
)
from tf_dynpool._rewrite.swaps.copies import traced_graph
from tf_dynpool._rewrite.swaps.small_inputs import Margin, average_like_stock, ksize_and_strides
from tf_dynpool._rewrite.swaps.swapper import Differs, Swapper, swap


def _arguments(swapper: Swapper, op: tf.Operation) -> dict[str, Any]:
    ksize, strides = ksize_and_strides(swapper, op)
    # The stock 3-D kernel sends the gradient to every tied maximum, while ours picks the first. The
    # forward pool must stay too, since its gradient may be taken later.
    if op.type.startswith("MaxPool3D"):
        raise Differs
    # The stock op ignores some entries of `ksize` and `strides` that our op rejects. We must find
    # those while tracing, so if any entry is unknown, the channel entries must be known to be 1.
    known = [n if isinstance(n, int) else None for n in (*ksize, *strides)]
    channels = 1 if equivalents.is_channels_first(op) else len(ksize) - 1
    if None in known and known[channels :: len(ksize)] != [1, 1]:
        raise Differs
    if (arguments := equivalents.pool_arguments(op, ksize, strides)) is None:
        raise Differs
    return arguments


def _has_own_pooled(swapper: Swapper, op: tf.Operation) -> bool:
    return equivalents.has_own_pooled(op, swapper.original(op.inputs[1]), traced_graph(op.graph))


def _lends_its_winners(swapper: Swapper, pool: tf.Operation) -> bool:
    """Whether a gradient op with another input or other windows uses this pool's output.

    With oneDNN, a gradient op takes the positions of the maxima from the pool that produced its
    `orig_output`.
    """
    return any(
        swapper.replacement(user.inputs[0]) is not pool.inputs[0]
        or windows_of(user) != windows_of(pool)
        for user in pool.outputs[0].consumers()
        if user.type == f"{pool.type}Grad" and user.inputs[1] is pool.outputs[0]
    )


@swap(*MAX_POOLS, "MaxPoolWithArgmax")
def _max_pool(swapper: Swapper, op: tf.Operation) -> list[tf.Tensor]:
    if _lends_its_winners(swapper, op):
        raise Differs
    arguments, margin = _arguments(swapper, op), Margin(swapper, op, op.inputs[0])
    x = margin.pad_input(op.inputs[0])
    results = [swapper.forward("MaxPoolDynamic", x, arguments)]
    if op.type.endswith("Argmax"):
        results.append(
            swapper.forward(ARGMAX.name, x, arguments | equivalents.argmax_arguments(op))
        )
    return [margin.cut_pooled(y) for y in results]


@swap(*MAX_GRADIENTS, "MaxPoolGradWithArgmax")
def _max_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    """Our op finds the maxima again. Some stock kernels take them from the forward results."""
    if op.type.endswith("Argmax"):
        grad, is_own = op.inputs[1], equivalents.has_own_indices(op, swapper.original(op.inputs[2]))
    else:
        grad, is_own = op.inputs[2], _has_own_pooled(swapper, op)
    if not is_own:
        raise Differs
    arguments, margin = _arguments(swapper, op), Margin(swapper, op, op.inputs[0])
    x, grad = margin.pad_input(op.inputs[0]), margin.pad_pooled(grad)
    return margin.cut_input(OPS["MaxPoolDynamicGrad"](x, grad, **arguments))


@swap(*MAX_SECOND_GRADIENTS)
def _max_second_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    if not _has_own_pooled(swapper, op):
        raise Differs
    x, pooled, grad = op.inputs[:3]
    arguments, margin = _arguments(swapper, op), Margin(swapper, op, x)
    inputs = margin.pad_input(x), margin.pad_input(grad), margin.pad_pooled(pooled)
    return margin.cut_pooled(OPS["MaxPoolDynamicGradGrad"](*inputs, **arguments))


@swap("AvgPool", "AvgPool3D")
def _average(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    arguments, margin = _arguments(swapper, op), Margin(swapper, op, op.inputs[0])
    x = margin.pad_input(op.inputs[0])
    result = average_like_stock(op, x, lambda: swapper.forward("AvgPoolDynamic", x, arguments))
    return margin.cut_pooled(result)


@swap("AvgPoolGrad", "AvgPool3DGrad")
def _average_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    shape, grad = op.inputs
    x = swapper.shaped(shape, grad.dtype)
    # The stock op accepts a `grad` whose size does not match its windows. Our op would raise at run
    # time.
    pools = [windows_of(user) for user in x.consumers() if f"{user.type}Grad" == op.type]
    if pools and windows_of(op) not in pools and not grad.shape.is_fully_defined():
        raise Differs
    arguments, margin = _arguments(swapper, op), Margin(swapper, op, x)
    x, grad = margin.pad_input(x), margin.pad_pooled(grad)
    result = average_like_stock(op, x, lambda: OPS["AvgPoolDynamicGrad"](x, grad, **arguments))
    return margin.cut_input(result)
