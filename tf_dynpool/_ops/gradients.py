"""Gradients of every order, for the pools, resizes, crops and unpooling.

Each gradient op is linear in its input `grad`, so the gradient of such an op is its transpose.
"""

import tensorflow as tf

from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import Op

Gradients = list[tf.Tensor | None]


def is_wanted(node: tf.Operation, index: int) -> bool:
    """Whether an input needs a gradient. A tape skips inputs that depend on nothing it watches."""
    is_skipped = index in (getattr(node, "skip_input_indices", None) or ())
    return node.inputs[index].dtype.is_floating and not is_skipped


def to_data(op: Op, node: tf.Operation, grad: tf.Tensor) -> Gradients:
    first = node.inputs[0]
    if not first.dtype.is_floating:
        return []
    transposed, again = op.sibling("Grad"), op.sibling("GradGrad")
    geometry = op.arguments_of(node.inputs, node.get_attr, transposed.attrs)
    if op.role == "forward" or (op is again and op.is_linear):
        return [transposed(first, grad, **geometry)]
    if op.is_linear:
        return [None, again(grad, node.inputs[1], **geometry)]
    # A small change of the input does not change which elements win their windows, so the input's
    # gradient is zero. TensorFlow's built-in ops return zeros for it, not None.
    if op is transposed:
        return [tf.zeros_like(first), again(first, grad, node.inputs[1], **geometry)]
    return [tf.zeros_like(first), transposed(first, grad, **geometry)]


def to_data_and_boxes(op: Op, node: tf.Operation, grad: tf.Tensor) -> Gradients:
    """Also differentiates with respect to the boxes, for `crop_and_resize` but not `roi_align`."""
    leading = to_data(op, node, grad)
    if "row_slopes" not in op.attrs or not is_wanted(node, len(op.data)):
        return leading
    images, crops = (grad, node.inputs[1]) if op.role == "grad" else (node.inputs[0], grad)
    arguments = op.arguments_of(node.inputs, node.get_attr, op.sibling("Grad").attrs)
    return [*leading, *[None] * (len(op.data) - len(leading)), to_boxes(images, crops, arguments)]


def through_indices(op: Op, node: tf.Operation, grad: tf.Tensor) -> Gradients:
    attrs = op.arguments_of(node.inputs, node.get_attr, op.attrs)
    if op.role == "forward":
        return [op.sibling("Grad")(node.inputs[1], grad, **attrs)]
    return [None, op.sibling()(grad, *node.inputs, **attrs)]
