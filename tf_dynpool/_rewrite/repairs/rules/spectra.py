"""Rules for Fourier transforms of a fixed length, such as those of a signal's frames.

A transform of varying length is rejected, because padding it with zeros would change the result.

See `repairs/__init__.py` for the terms used here.
"""

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import at_bound, window
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import at_most
from tf_dynpool._rewrite.sizes.symbols import is_bounded
from tf_dynpool._rewrite.sizes.values import Sizes, Unproven, Value

_RANKS = {"": 1, "2D": 2}


def _require_fixed(lengths: Sizes) -> None:
    if any(map(is_bounded, lengths)):
        raise Unproven("of a length that varies", "Give it a fixed length, or use tf.signal.stft")


@rule(*(name + suffix for name in ("FFT", "IFFT") for suffix in _RANKS))
def _complex(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    (x,) = inputs
    _require_fixed(x.sizes[-_RANKS[op.type.partition("FFT")[2]] :])
    return at_bound(context, op, inputs, x.sizes)


@rule(*(name + suffix for name in ("RFFT", "IRFFT") for suffix in _RANKS), sizes=(1,))
def _real(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    x, lengths = inputs[0], entries_of(inputs[1])
    _require_fixed(lengths)
    bins = [*lengths[:-1], lengths[-1] // 2 + 1]
    read, written = (bins, lengths) if op.type.startswith("I") else (lengths, bins)
    outer = x.sizes[: -len(lengths)]
    for length, size in zip(read, x.sizes[len(outer) :], strict=True):
        message = "A Fourier transform needs {} values, but its axis has {}."
        context.require(at_most(length, size), message, length, size)
    cut = window(context, x, [0] * x.rank, [*outer, *read])
    return at_bound(context, op, [cut, lengths], [*outer, *written])
