"""One compilation for each range of sizes."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._api import calls, read
from tf_dynpool._loader import ops
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.buffers import start_bounds
from tf_dynpool._rewrite.hook import require_rewriting
from tf_dynpool._rewrite.refusal import BoundedShapeWarning, Doubt, collect_doubts


def bucketed(
    fn: Callable[..., Any], input_signature: Sequence[Any], *, growth: float = 1.25
) -> Any:
    """As `tf.function(fn, input_signature, jit_compile=True)`, but compiled once per bucket.

    >>> mean = dp.bucketed(tf.reduce_mean, [tf.TensorSpec([None])])
    >>> float(mean([1.0] * 10)), float(mean([2.0] * 11))  # One compilation.
    (1.0, 2.0)

    Each `None` axis is padded to the next power of `growth`, and `fn` sees it at its true size, as
    after a `size_bound`. So results, gradients that `fn` takes, and updates of variables are those
    of eager `fn`. If `fn` has an op that cannot take that, there is one `BoundedShapeWarning`, and
    it compiles for each exact size. See docs/wrapping.md.

    Args:
      fn: A function, a method or a Keras model.
      input_signature: A `tf.TensorSpec` of known rank for each argument, or a nest of them.
      growth: Above 1. A larger one means fewer compilations, and more work on padding.

    Returns:
      A `tf.function`.
    """
    require_rewriting("bucketed")
    growth = _read_growth(growth)
    _check_signature(input_signature)

    doubts: list[Doubt] = []

    def unpad_and_call(padded: Any, shapes: list[tf.Tensor | None]) -> Any:
        collect_doubts(doubts)
        leaves = list(map(_unpadded, tf.nest.flatten(padded), shapes))
        args, kwargs = tf.nest.pack_sequence_as(padded, leaves)
        return fn(*args, **kwargs)

    for_each_bucket = tf.function(unpad_and_call, jit_compile=True)
    for_each_size = tf.function(lambda args, kwargs: fn(*args, **kwargs), jit_compile=True)

    @functools.wraps(fn, updated=())
    def pad_and_call(*args: Any, **kwargs: Any) -> Any:
        if scopes.is_stock():
            return tf.function(fn)(*args, **kwargs)
        if not doubts:
            leaves = tf.nest.flatten((args, kwargs))
            shapes = [tf.shape(x, tf.int32) if _varies(x) else None for x in leaves]
            padded = [_padded(x, i, growth) if _varies(x) else x for i, x in enumerate(leaves)]
            inputs = tf.nest.pack_sequence_as((args, kwargs), padded), shapes
            # This only traces. A call would stay in the graph, and run.
            for_each_bucket.get_concrete_function(*inputs)
            if not doubts:
                return for_each_bucket(*inputs)
            _warn_of_compiling_each_size(fn, doubts[0])
        return for_each_size(args, kwargs)

    return tf.function(pad_and_call, input_signature, autograph=False)


def _warn_of_compiling_each_size(fn: Callable[..., Any], doubt: Doubt) -> None:
    name = getattr(fn, "__name__", type(fn).__name__)
    message = (
        f"`{name}` compiles for each exact size, and not once for each bucket: a tensor whose "
        f"size varies {doubt.cause}. {doubt.way_out}."
    )
    warnings.warn(message, BoundedShapeWarning, stacklevel=2)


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


def _varies(leaf: Any) -> bool:
    return isinstance(leaf, tf.Tensor) and not leaf.shape.is_fully_defined()


def _padded(x: tf.Tensor, index: int, growth: float) -> tf.Tensor:
    shape, is_free = tf.shape(x, tf.int32), [n is None for n in x.shape]
    fields = ", ".join(["{}"] * len(is_free))
    message = (
        f"A bucketed function takes no empty axis, but tensor {index} of its arguments has shape "
        f"[{fields}]. Skip the call for it."
    )
    shape = ops.bounded_check(
        shape, tf.reduce_all((shape > 0) | ~tf.constant(is_free)), shape, message
    )
    # The least rung is 2, since XLA mishandles an axis whose bound is 1.
    below = tf.cast(tf.maximum(shape - 1, 1), tf.float64)
    power = tf.floor(tf.math.log(below) / math.log(growth)) + 1
    rungs = tf.saturate_cast(tf.math.ceil(tf.constant(growth, tf.float64) ** power), tf.int32)
    after = [tf.maximum(rungs[i] - shape[i], 0) if free else 0 for i, free in enumerate(is_free)]
    return tf.ensure_shape(tf.pad(x, [[0, n] for n in after]), x.shape)


@calls.public
def _unpadded(x: Any, shape: tf.Tensor | None) -> Any:
    if shape is None:
        return x
    return start_bounds(x, [shape[i] if n is None else n for i, n in enumerate(x.shape)])
