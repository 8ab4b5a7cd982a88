"""Matches the stock pools when an input of unknown size turns out smaller than the window.

Without `SAME` padding, the stock op then returns an empty result, while our op raises. With `SAME`
padding, the stock gradient of an average pool may use different input elements than the average
did.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import attr, has_tensor_windows, spatial_axes
from tf_dynpool._rewrite.swaps.fallbacks import is_fallback, stock_if
from tf_dynpool._rewrite.swaps.swapper import Differs, Swapper

# The stock gradient assumes that a window longer than the input reaches the end of the input. A
# window shorter than this constant has at most one element of padding before the input, so the
# assumption holds for it.
_SHORTEST_AFFECTED_WINDOW = 5


def ksize_and_strides(swapper: Swapper, op: tf.Operation) -> list[list[Any]]:
    if has_tensor_windows(op):
        return [swapper.entries(x) for x in op.inputs[-2:]]
    return [op.get_attr("ksize"), op.get_attr("strides")]


class Margin:
    """Pads the input of a pool until one window fits, and drops that window from the result.

    If the window already fits, the pad and slice ops forward their inputs without a copy.
    """

    def __init__(self, swapper: Swapper, op: tf.Operation, x: tf.Tensor) -> None:
        self._missing: tf.Tensor | None = None
        if op.get_attr("padding") == b"SAME":
            return
        ksize, strides = ksize_and_strides(swapper, op)
        pads = attr(op, "explicit_paddings", []) or [0] * 2 * len(ksize)
        static = x.shape.with_rank(len(ksize))
        needed: list[Any] = [0] * len(ksize)
        for axis in spatial_axes(op):
            size = ksize[axis] - (pads[2 * axis] + pads[2 * axis + 1])
            if static[axis] is None or not isinstance(size, int):
                needed[axis] = size
            elif static[axis] < size:
                raise Differs
        always_fits = [isinstance(size, int) and size <= 0 for size in needed]
        if all(always_fits):
            return
        self._static = [n if fits else None for n, fits in zip(static, always_fits, strict=True)]
        self._shape = tf.shape(x)
        self._missing = tf.maximum(tf.stack(needed) - self._shape, 0)
        if not swapper.is_compiled(op):
            # The stock kernels raise if the input is too short by two strides or more. Limit the
            # padding, so that our op raises then too.
            self._missing = tf.minimum(self._missing, tf.stack([2 * n - 1 for n in strides]))

    def pad_input(self, x: tf.Tensor) -> tf.Tensor:
        if self._missing is None:
            return x
        return tf.ensure_shape(_pad_end(x, self._missing), self._static)

    def pad_pooled(self, pooled: tf.Tensor) -> tf.Tensor:
        return pooled if self._missing is None else _pad_end(pooled, tf.minimum(self._missing, 1))

    def cut_input(self, x: tf.Tensor) -> tf.Tensor:
        return x if self._missing is None else self._cut(x, self._shape)

    def cut_pooled(self, pooled: tf.Tensor) -> tf.Tensor:
        if self._missing is None:
            return pooled
        return self._cut(pooled, tf.shape(pooled) - tf.minimum(self._missing, 1))

    def _cut(self, x: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        # Restate the sizes of the uncut axes, which a slice hides from TensorFlow's optimizer.
        kept = [n if known else None for n, known in zip(x.shape, self._static, strict=True)]
        return tf.ensure_shape(tf.slice(x, [0] * len(kept), shape), kept)


def _pad_end(x: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Pad(input=x, paddings=tf.stack([tf.zeros_like(counts), counts], 1))


def average_like_stock(op: tf.Operation, x: tf.Tensor, ours: Callable[[], tf.Tensor]) -> tf.Tensor:
    """Returns `ours()`, or the stock op's result if a long `SAME` window is larger than `x`.

    In that case the stock gradient is wrong in a way that depends on the device, on oneDNN and on
    XLA, so only the stock op can reproduce it. The forward average needs the same fallback, since
    its gradient may be taken later.
    """
    if op.get_attr("padding") != b"SAME":
        return ours()
    ksize = op.get_attr("ksize")
    static, needed = x.shape.with_rank(len(ksize)), [0] * len(ksize)
    for axis in spatial_axes(op):
        if ksize[axis] < _SHORTEST_AFFECTED_WINDOW:
            continue
        if static[axis] is None and not is_fallback(op):
            needed[axis] = ksize[axis]
        elif static[axis] is None or static[axis] < ksize[axis]:
            raise Differs
    if not any(needed):
        return ours()
    return stock_if(tf.reduce_any(tf.shape(x) < tf.stack(needed)), op, ours)
