"""Checks that a ScaleAndTranslate, or its gradient, is a plain resize.

Only then can our op replace it, because we pass our op a size and no scale.
"""

import tensorflow as tf

from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.symbols import Number, Symbol, ratios
from tf_dynpool._rewrite.swaps.swapper import Differs, Swapper


def require_ratio_of_sizes(swapper: Swapper, op: tf.Operation) -> None:
    new, old = entries_of(swapper.value(op.inputs[1])), swapper.value(op.inputs[0]).sizes[1:3]
    if (scale := _scale(swapper, op)) != ratios(new, old):
        raise Differs
    # TensorFlow's optimizer turns a division by a constant into a multiplication, which rounds
    # differently. The Gaussian filter is cut off abruptly at its radius, so the last bit of the
    # scale decides which pixels it reads.
    is_optimized = not swapper.is_compiled(op) and _has_symbol(*new) and not _has_symbol(*old)
    if op.get_attr("kernel_type") == b"gaussian" and is_optimized:
        raise Differs
    swapper.ratios.update(zip(scale, old, strict=True))


def gradient_at_scaled_size(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    """The `grads` of a ScaleAndTranslateGrad, padded or cut to the size that its scale implies.

    The forward op's `size` may have differed from that size. The forward op then left out the last
    rows and columns, or added some that read no input.
    """
    grad, images = op.inputs[:2]
    new, old = (swapper.value(x).sizes[1:3] for x in (grad, images))
    if (scale := _scale(swapper, op)) == ratios(new, old):
        return grad
    if not swapper.ratios.issuperset(zip(scale, old, strict=True)):
        raise Differs
    # If the sizes agree, neither the padding nor the slice copies anything.
    size = tf.cast(tf.round(op.inputs[2] * tf.cast(tf.shape(images)[1:3], tf.float32)), tf.int32)
    missing = tf.unstack(tf.maximum(size - tf.shape(grad)[1:3], 0), 2)
    padded = tf.pad(grad, [[0, 0], [0, missing[0]], [0, missing[1]], [0, 0]])
    return tf.slice(padded, [0, 0, 0, 0], [-1, *tf.unstack(size, 2), -1])


def _scale(swapper: Swapper, op: tf.Operation) -> list[Number]:
    scale, translation = (entries_of(swapper.value(x)) for x in op.inputs[2:])
    if translation != [0, 0]:
        raise Differs
    return scale


def _has_symbol(*numbers: Number) -> bool:
    return any(isinstance(number, Symbol) for number in numbers)
