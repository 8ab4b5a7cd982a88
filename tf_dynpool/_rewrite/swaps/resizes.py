"""Swaps the stock resizes and their gradients for our ops."""

from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.equivalents import RESIZE_GRADIENTS, RESIZES, resize_arguments
from tf_dynpool._rewrite.swaps import scales
from tf_dynpool._rewrite.swaps.swapper import Differs, Swapper, swap


def _arguments(op: tf.Operation, size: tf.Tensor) -> tuple[str, dict[str, Any]]:
    if (ours := resize_arguments(op, size)) is None:
        raise Differs
    return ours


def _may_give_nan(area: tf.Operation) -> bool:
    """With `align_corners`, the stock area resize of a single row or column divides by zero."""
    size = area.inputs[0].shape.with_rank(4)[1:3]
    return bool(area.get_attr("align_corners")) and any(n in (None, 1) for n in size)


@swap(*RESIZES, "ResizeArea")
def _resize(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    if op.type == "ScaleAndTranslate":
        scales.require_ratio_of_sizes(swapper, op)
    if op.type == "ResizeArea" and _may_give_nan(op) and not swapper.is_compiled(op):
        raise Differs
    name, arguments = _arguments(op, op.inputs[1])
    return swapper.forward(name, op.inputs[0], arguments | {"dtype": op.outputs[0].dtype})


@swap(*RESIZE_GRADIENTS)
def _resize_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    grad, x = op.inputs[:2]
    if op.type == "ScaleAndTranslateGrad":
        grad = scales.gradient_at_scaled_size(swapper, op)
    shape = tf.shape(grad)
    if "Nearest" in op.type:
        x = swapper.shaped(tf.concat([shape[:1], x, shape[3:]], 0), grad.dtype)
    name, arguments = _arguments(op, shape[1:3])
    return tf.cast(OPS[f"{name}Grad"](x, grad, **arguments), op.outputs[0].dtype)
