"""One compilation for each range of sizes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import read
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.hooks import require_rewriting
from tf_dynpool._rewrite.repairs.triggers import mark_as_bucketed


def bucketed(
    fn: Callable[..., Any], input_signature: Sequence[Any], *, growth: float = 1.25
) -> Any:
    """As `tf.function(fn, input_signature, jit_compile=True)`, but compiled once per bucket.

    >>> mean = dp.bucketed(tf.reduce_mean, [tf.TensorSpec([None])])
    >>> float(mean([1.0] * 10)), float(mean([2.0] * 11))  # One compilation.
    (1.0, 2.0)

    Each `None` axis is padded to the next power of `growth`, and `fn` sees it at its true size, as
    after a `size_bound`. So results, gradients that `fn` takes, and updates of variables are those
    of eager `fn`. See docs/wrapping.md.

    Args:
      fn: A function, a method or a Keras model.
      input_signature: A `tf.TensorSpec` of known rank for each argument, or a nest of them.
      growth: Above 1. A larger one means fewer compilations, and more work on padding.

    Returns:
      A `tf.function`.
    """
    require_rewriting("bucketed()")
    growth = _read_growth(growth)
    _check_signature(input_signature)

    @functools.wraps(fn, updated=())
    def marked(*args: Any, **kwargs: Any) -> Any:
        if scopes.is_stock() or tf.executing_eagerly():
            return fn(*args, **kwargs)
        mark_as_bucketed(tf.no_op(), growth)
        with _internals.tracing_for_xla(True):
            return fn(*args, **kwargs)

    return tf.function(marked, input_signature)


def _read_growth(growth: Any) -> float:
    number = read.number("growth", growth)
    if read.is_tensor(number) or not 1 < number < math.inf:
        raise ValueError(f"`growth` must be a Python number above 1, as 1.25, but is {growth!r}.")
    return float(number)


def _check_signature(signature: Any) -> None:
    specs = tf.nest.flatten(signature) if isinstance(signature, list | tuple) else [None]
    if not all(isinstance(spec, tf.TensorSpec) and spec.shape.rank is not None for spec in specs):
        raise TypeError(
            "`input_signature` must be a list with a tf.TensorSpec of known rank, or a nest of "
            f"them, for each argument, but is {signature!r}."
        )
