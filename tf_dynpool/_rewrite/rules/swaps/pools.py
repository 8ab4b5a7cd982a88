"""Stock pools and their gradients, as ours."""

import tensorflow as tf

from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._rewrite.buffers import entries
from tf_dynpool._rewrite.flow import Outcome, Unproven
from tf_dynpool._rewrite.rules.swaps import windows
from tf_dynpool._rewrite.rules.swaps.common import forward, is_optional, shaped, swap
from tf_dynpool._rewrite.rules.swaps.small_inputs import Margin, average_like_stock


def _lends_its_winners(pool: tf.Operation) -> bool:
    """With oneDNN, a gradient op follows the winners of the pool that gave its `orig_output`."""
    return any(
        user.type == f"{pool.type}Grad"
        and user.inputs[1] is pool.outputs[0]
        and not windows.is_gradient_of(user, pool)
        for user in pool.outputs[0].consumers()
    )


@swap("MaxPool", "MaxPoolV2", "MaxPool3D")
def _max_pool(op: tf.Operation) -> Outcome:
    if is_optional(op) and _lends_its_winners(op):
        raise Unproven
    arguments, margin = windows.our_arguments(op), Margin(op, op.inputs[0])
    return margin.cut_pooled(forward("MaxPoolDynamic", margin.pad_input(op.inputs[0]), arguments))


@swap("MaxPoolWithArgmax")
def _pool_with_argmax(op: tf.Operation) -> Outcome:
    arguments, margin = windows.our_arguments(op), Margin(op, op.inputs[0])
    x = margin.pad_input(op.inputs[0])
    own = {
        "include_batch_in_index": op.get_attr("include_batch_in_index"),
        "output_dtype": op.outputs[1].dtype,
    }
    return [
        margin.cut_pooled(forward("MaxPoolDynamic", x, arguments)),
        margin.cut_pooled(forward(ARGMAX.name, x, arguments | own)),
    ]


def _scatter_to_winners(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    arguments, margin = windows.our_arguments(op), Margin(op, op.inputs[0])
    x, grad = margin.pad_input(op.inputs[0]), margin.pad_pooled(grad)
    return margin.cut_input(OPS["MaxPoolDynamicGrad"](x, grad, **arguments))


@swap("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")
def _max_gradient(op: tf.Operation) -> Outcome:
    # XLA, like ours, never reads `orig_output`. Some of stock's kernels do.
    if is_optional(op) and not windows.has_own_pooled(op):
        raise Unproven
    return _scatter_to_winners(op, op.inputs[2])


@swap("MaxPoolGradWithArgmax")
def _gradient_by_indices(op: tf.Operation) -> Outcome:
    pool, flag = windows.pool_behind(op, op.inputs[2], 1), "include_batch_in_index"
    if pool is None or pool.get_attr(flag) != op.get_attr(flag):
        raise Unproven("with indices from elsewhere", "Use dp.max_unpool")
    return _scatter_to_winners(op, op.inputs[1])


@swap("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
def _max_second_gradient(op: tf.Operation) -> Outcome:
    if not windows.has_own_pooled(op):
        raise Unproven("with the result of another pool", "Take the gradient with a GradientTape")
    x, pooled, grad = op.inputs[:3]
    arguments, margin = windows.our_arguments(op), Margin(op, x)
    inputs = margin.pad_input(x), margin.pad_input(grad), margin.pad_pooled(pooled)
    return margin.cut_pooled(OPS["MaxPoolDynamicGradGrad"](*inputs, **arguments))


@swap("AvgPool", "AvgPool3D")
def _average(op: tf.Operation) -> Outcome:
    arguments, margin = windows.our_arguments(op), Margin(op, op.inputs[0])
    x = margin.pad_input(op.inputs[0])
    result = average_like_stock(op, x, lambda: forward("AvgPoolDynamic", x, arguments))
    return margin.cut_pooled(result)


@swap("AvgPoolGrad", "AvgPool3DGrad", sizes=(0,))
def _average_gradient(op: tf.Operation) -> Outcome:
    shape, grad = op.inputs
    x = shaped(shape, entries(shape), grad.dtype)
    # Stock takes a `grad` of another size than its windows give. Ours would raise in the run.
    if is_optional(op) and not grad.shape.is_fully_defined() and windows.has_other_windows(op, x):
        raise Unproven
    arguments, margin = windows.our_arguments(op), Margin(op, x)
    x, grad = margin.pad_input(x), margin.pad_pooled(grad)
    result = average_like_stock(op, x, lambda: OPS["AvgPoolDynamicGrad"](x, grad, **arguments))
    return margin.cut_input(result)
