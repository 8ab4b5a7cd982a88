"""Stock's crop_and_resize and its gradients, as ours."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.buffers import dims, entries, vector
from tf_dynpool._rewrite.fallbacks import stock_if
from tf_dynpool._rewrite.flow import Outcome, Unproven
from tf_dynpool._rewrite.overrides import with_gradient_of
from tf_dynpool._rewrite.rules.swaps.common import (
    attr,
    forward,
    is_compiled,
    is_optional,
    shaped,
    swap,
)
from tf_dynpool._rewrite.rules.swaps.last_samples import loses_a_sample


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


def _must_round_like_stock(op: tf.Operation) -> bool:
    """Stock's ops do not compile, so under XLA they have no numbers to keep."""
    return is_optional(op) and not is_compiled(op)


@swap("CropAndResize", sizes=(3,))
def _crop(op: tf.Operation) -> Outcome:
    x, *boxes, size = op.inputs
    arguments = _crop_arguments(op, boxes, size)
    ours = functools.partial(forward, "CropAndResizeDynamic", x, arguments)
    if not _must_round_like_stock(op):
        return ours()
    crops = stock_if(loses_a_sample(boxes[0], tf.shape(x)[1:3], size), op, ours)
    # A gradient to the boxes that is taken later must be stock's too.
    return with_gradient_of(op, [crops])


@swap("CropAndResizeGradImage", sizes=(3,))
def _crop_gradient(op: tf.Operation) -> Outcome:
    grad, *boxes, shape = op.inputs
    x, size = shaped(shape, entries(shape), op.outputs[0].dtype), vector(dims(grad)[1:3])
    arguments = _crop_arguments(op, boxes, size)
    ours = functools.partial(OPS["CropAndResizeDynamicGrad"], x, grad, **arguments)
    if not _must_round_like_stock(op):
        return ours()
    return stock_if(loses_a_sample(boxes[0], shape[1:3], size), op, ours)


@swap("CropAndResizeGradBoxes")
def _box_gradient(op: tf.Operation) -> Outcome:
    # Stock rounds the positions here in another order than in the crop itself. For a sample on a
    # pixel's centre, that decides between which pixels it takes the slope.
    if _must_round_like_stock(op):
        raise Unproven
    grad, x, *boxes = op.inputs
    return to_boxes(x, grad, _crop_arguments(op, boxes, vector(dims(grad)[1:3])))
