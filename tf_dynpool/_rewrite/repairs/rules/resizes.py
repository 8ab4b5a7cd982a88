"""Rules that replace stock resizes, crops and warps, and their gradients, with our ops.

See `repairs/__init__.py` for the terms used here.
"""

import functools
from collections.abc import Callable

import tensorflow as tf

from tf_dynpool._ops import nodes
from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.equivalents import (
    RESIZE_GRADIENTS,
    RESIZES,
    WARPS,
    crop_arguments,
    resize_arguments,
    warp_as_stock,
)
from tf_dynpool._rewrite.repairs.buffers import shape_in
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.pools import like, swap
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.symbols import apply, cast, ratios
from tf_dynpool._rewrite.sizes.values import Unproven, Value

_DOES_MORE = "that does more than tf.image.resize", "Use dp.resize"


def _legacy_taps(
    op: tf.Operation, old: tf.Tensor, new: tf.Tensor
) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Returns the source indices and weights of tf.compat.v1's bicubic resize.

    Its samples start at the corner of the image.
    """
    if not op.type.startswith("ResizeBicubic"):
        raise Unproven(*_DOES_MORE)
    position = tf.cast(tf.range(new), tf.float32) * (
        tf.cast(old, tf.float32) / tf.cast(new, tf.float32)
    )
    taps = []
    for offset in (-1, 0, 1, 2):
        # The stock op looks up Keys' cubic kernel, with a = -0.75, in a table of 1024 steps.
        t = tf.abs(tf.round(position % 1 * 1024) / 1024 - offset)
        weight = (
            (1.25 * t - 2.25) * t * t + 1
            if offset in (0, 1)
            else ((-0.75 * t + 3.75) * t - 6) * t + 3
        )
        source = tf.minimum(tf.maximum(tf.cast(position, tf.int32) + offset, 0), old - 1)
        taps.append((source, weight[:, None, None, None]))
    return taps


def _along_both_axes(x: tf.Tensor, change: Callable[[tf.Tensor, int], tf.Tensor]) -> tf.Tensor:
    """Applies `change` along the height and then the width, with that axis moved to the front."""
    for axis, order in enumerate(([1, 0, 2, 3], [2, 1, 0, 3])):
        x = tf.transpose(change(tf.transpose(x, order), axis), order)
    return x


@swap(*RESIZES, "ResizeArea", sizes=(1,))
def _resize(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, size, dtype = *inputs[:2], op.outputs[0].dtype
    if op.type == "ScaleAndTranslate":
        scale, translation = map(entries_of, inputs[2:])
        if scale != ratios(entries_of(size), x.sizes[1:3]) or translation != [0, 0]:
            raise Unproven(*_DOES_MORE)
    like(context, x.sizes, x.dtype, x)

    def resize(images: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
        if ours := resize_arguments(op, new):
            return nodes.emit(OPS[ours[0]], [images], ours[1] | {"dtype": dtype, "size_bound": []})

        def rows(y: tf.Tensor, axis: int) -> tf.Tensor:
            taps = _legacy_taps(op, tf.shape(y)[0], new[axis])
            return tf.add_n([tf.gather(y, source) * weight for source, weight in taps])

        return _along_both_axes(tf.cast(images, dtype), rows)

    return context.expand(resize, x, size)


@swap(*RESIZE_GRADIENTS, sizes=(1,))
def _resize_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    grad, x = inputs[:2]
    if "Nearest" in op.type:
        x = like(context, [grad.sizes[0], *shape_in(context, x), grad.sizes[3]], grad.dtype)
    if op.type == "ScaleAndTranslateGrad":
        expected = [*ratios(grad.sizes[1:3], x.sizes[1:3]), *[cast(0, tf.float32)] * 2]
        given = [*entries_of(inputs[2]), *entries_of(inputs[3])]
        message = "ScaleAndTranslateGrad's scale must be the ratio of its sizes. Use dp.resize."
        for own, wanted in zip(given, expected, strict=True):
            error = apply("Abs", apply("Sub", own, wanted))
            slack = apply("Mul", wanted, cast(1e-6, tf.float32))
            context.require(bool(own == wanted) or apply("LessEqual", error, slack), message)

    def gradient(images: tf.Tensor, resized: tf.Tensor) -> tf.Tensor:
        def rows(y: tf.Tensor, axis: int) -> tf.Tensor:
            old = tf.shape(images)[axis + 1]
            taps = _legacy_taps(op, old, tf.shape(y)[0])
            return tf.add_n(
                [tf.math.unsorted_segment_sum(y * w, source, old) for source, w in taps]
            )

        ours = resize_arguments(op, tf.shape(resized)[1:3])
        total = (
            OPS[f"{ours[0]}Grad"](images, resized, **ours[1])
            if ours
            else _along_both_axes(resized, rows)
        )
        return tf.cast(total, op.outputs[0].dtype)

    return context.expand(gradient, x, grad)


@swap("CropAndResize", sizes=(3,))
def _crop(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    def crop(x: tf.Tensor, *geometry: tf.Tensor) -> tf.Tensor:
        arguments = crop_arguments(op, *geometry)
        return nodes.emit(OPS["CropAndResizeDynamic"], [x], arguments | {"size_bound": []})

    like(context, inputs[0].sizes, inputs[0].dtype, inputs[0])
    return context.expand(crop, *inputs)


@swap("CropAndResizeGradImage", sizes=(3,))
@swap("CropAndResizeGradBoxes")
def _crop_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    is_to_boxes = op.type.endswith("Boxes")
    if not is_to_boxes:
        inputs = [
            inputs[0],
            like(context, shape_in(context, inputs[3]), op.outputs[0].dtype),
            *inputs[1:3],
        ]

    def gradient(grad: tf.Tensor, x: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        arguments = crop_arguments(op, boxes, indices, tf.shape(grad)[1:3])
        return (
            to_boxes(x, grad, arguments)
            if is_to_boxes
            else OPS["CropAndResizeDynamicGrad"](x, grad, **arguments)
        )

    return context.expand(gradient, *inputs)


@swap(*WARPS, sizes=(2,))
def _warp(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    return context.expand(functools.partial(warp_as_stock, op), *inputs)
