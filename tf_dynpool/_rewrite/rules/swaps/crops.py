"""Stock's crop_and_resize and its gradients, as ours."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.buffers import dims, entries, vector
from tf_dynpool._rewrite.flow import Outcome
from tf_dynpool._rewrite.rules.swaps.common import attr, forward, shaped, swap


def _crop_arguments(
    op: tf.Operation, boxes: Sequence[tf.Tensor], size: tf.Tensor
) -> dict[str, Any]:
    return {
        "boxes": boxes[0],
        "box_indices": boxes[1],
        "crop_size": size,
        "fill_value": tf.constant(attr(op, "extrapolation_value", 0), tf.float64),
        "method": op.get_attr("method"),
    }


@swap("CropAndResize", sizes=(3,))
def _crop(op: tf.Operation) -> Outcome:
    x, *boxes, size = op.inputs
    return forward("CropAndResizeDynamic", x, _crop_arguments(op, boxes, size))


@swap("CropAndResizeGradImage", sizes=(3,))
def _crop_gradient(op: tf.Operation) -> Outcome:
    grad, *boxes, shape = op.inputs
    x = shaped(shape, entries(shape), op.outputs[0].dtype)
    arguments = _crop_arguments(op, boxes, vector(dims(grad)[1:3]))
    return OPS["CropAndResizeDynamicGrad"](x, grad, **arguments)


@swap("CropAndResizeGradBoxes")
def _box_gradient(op: tf.Operation) -> Outcome:
    grad, x, *boxes = op.inputs
    return to_boxes(x, grad, _crop_arguments(op, boxes, vector(dims(grad)[1:3])))
