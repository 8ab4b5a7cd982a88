"""Swaps the stock crop_and_resize and its gradients for our ops.

XLA cannot compile the stock ops, so in a compiled function there is no stock rounding to match.
"""

import functools

import tensorflow as tf

from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.equivalents import crop_arguments
from tf_dynpool._rewrite.swaps.fallbacks import stock_if, with_gradient_of
from tf_dynpool._rewrite.swaps.last_samples import loses_a_sample
from tf_dynpool._rewrite.swaps.swapper import Differs, Swapper, swap


@swap("CropAndResize")
def _crop(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    x, boxes, indices, size = op.inputs
    arguments = crop_arguments(op, boxes, indices, size)
    ours = functools.partial(swapper.forward, "CropAndResizeDynamic", x, arguments)
    if swapper.is_compiled(op):
        return ours()
    crops = stock_if(loses_a_sample(boxes, tf.shape(x)[1:3], size), op, ours)
    # If the gradient to the boxes is taken later, it must also be the stock op's.
    return with_gradient_of(op, crops)


@swap("CropAndResizeGradImage")
def _crop_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    grad, boxes, indices, shape = op.inputs
    x, size = swapper.shaped(shape, op.outputs[0].dtype), tf.shape(grad)[1:3]
    arguments = crop_arguments(op, boxes, indices, size)
    ours = functools.partial(OPS["CropAndResizeDynamicGrad"], x, grad, **arguments)
    if swapper.is_compiled(op):
        return ours()
    return stock_if(loses_a_sample(boxes, shape[1:3], size), op, ours)


@swap("CropAndResizeGradBoxes")
def _box_gradient(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    # The stock gradient rounds the sample positions in a different order than the stock crop. For a
    # sample on a pixel's centre, the rounding decides which two pixels the slope is taken between.
    if not swapper.is_compiled(op):
        raise Differs
    grad, x, boxes, indices = op.inputs
    return to_boxes(x, grad, crop_arguments(op, boxes, indices, tf.shape(grad)[1:3]))
