"""Whether a ScaleAndTranslate, or its gradient, only resizes. Ours takes a size, and no scale."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import dims, require, vector
from tf_dynpool._rewrite.flow import Unproven, value_of
from tf_dynpool._rewrite.rules.swaps.common import is_compiled, is_optional
from tf_dynpool._rewrite.sizes import Symbol, formula_of

_METHODS = {
    b"triangle": "bilinear",
    b"keyscubic": "bicubic",
    **{name.encode(): name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")},
}
_DOES_MORE = "that does more than tf.image.resize", "Use dp.resize"


def method_of(op: tf.Operation) -> str:
    if op.get_attr("kernel_type") not in _METHODS:
        raise Unproven(*_DOES_MORE)
    return _METHODS[op.get_attr("kernel_type")]


def require_ratio_of_sizes(op: tf.Operation) -> None:
    images, size, scale = op.inputs[:3]
    if _scaled_size(op, images) != _as_floats(size):
        raise Unproven(*_DOES_MORE)
    flow.current().trace.ratios.update(value_of(scale))


def gradient_at_scaled_size(op: tf.Operation) -> tf.Tensor:
    """The `grads` of a ScaleAndTranslateGrad, at the size that its scale gives.

    The forward op may have had another `size`. It then left out the last rows and columns, or
    added some that read nothing.
    """
    grad, images, scale = op.inputs[:3]
    actual = dims(grad)[1:3]
    pair = _scaled_size(op, images), _as_floats(vector(actual))
    expected, given = (list(map(_without_cast, size)) for size in pair)
    if expected == given:
        return grad
    if not any(isinstance(n, Symbol) for n in expected + given):
        raise Unproven(*_DOES_MORE)
    scaled = scale * tf.cast(vector(dims(images)[1:3]), tf.float32)
    if not is_optional(op):
        agrees = tf.abs(scaled - tf.cast(vector(actual), tf.float32)) <= scaled * 1e-6
        message = (
            "After size_bound, the scale of ScaleAndTranslateGrad must be the ratio of its sizes, "
            "but does not give its gradient's size of [{}, {}]. Use dp.resize."
        )
        return require(grad, tf.reduce_all(agrees), message, *actual)
    if not flow.current().trace.ratios.issuperset(value_of(scale)):
        raise Unproven
    # If the sizes agree, neither the padding nor the slice copies anything.
    size = tf.cast(tf.round(scaled), tf.int32)
    missing = tf.unstack(tf.maximum(size - vector(actual), 0), 2)
    padded = tf.pad(grad, [[0, 0], [0, missing[0]], [0, missing[1]], [0, 0]])
    return tf.slice(padded, [0, 0, 0, 0], [-1, *tf.unstack(size, 2), -1])


def _scaled_size(op: tf.Operation, images: tf.Tensor) -> list[Any]:
    """What was divided by the size of `images` to give the scale. Nothing may be translated."""
    scale, translation = op.inputs[2:]
    formulas = [formula_of(ratio) or () for ratio in value_of(scale)]
    if (
        any(value_of(translation) != 0)
        or not all(formula[:1] == ("RealDiv",) for formula in formulas)
        or [formula[-1] for formula in formulas] != _as_floats(vector(dims(images)[1:3]))
    ):
        raise Unproven(*_DOES_MORE)
    if op.get_attr("kernel_type") == b"gaussian" and is_optional(op) and not is_compiled(op):
        _require_plain_division(formulas)
    return [formula[-2] for formula in formulas]


def _require_plain_division(formulas: Sequence[tuple[Any, ...]]) -> None:
    """TensorFlow's optimizer divides by a constant by multiplying, which rounds differently.

    The Gaussian ends in a step, so the last bit of the scale decides which pixels it reads.
    """
    new, old = ([_without_cast(formula[i]) for formula in formulas] for i in (-2, -1))
    if any(isinstance(n, Symbol) for n in new) and not any(isinstance(n, Symbol) for n in old):
        raise Unproven


def _as_floats(size: tf.Tensor) -> list[Any]:
    return list(value_of(tf.cast(size, tf.float32)))


def _without_cast(entry: Any) -> Any:
    formula = formula_of(entry) or ()
    return formula[-1] if formula[:1] == ("Cast",) else entry
