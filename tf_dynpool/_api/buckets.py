"""Compiling once per bucket: one of a few sizes to which an axis of varying size is padded."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._rewrite.buckets import keras_steps
from tf_dynpool._rewrite.buckets.marking import marked
from tf_dynpool._rewrite.buckets.traces import BucketedFunction
from tf_dynpool._rewrite.hooks import require_rewriting
from tf_dynpool._rewrite.sizes.ladder import Ladder

Model = TypeVar("Model")


def bucketed(
    fn: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    growth: float = 1.25,
) -> Any:
    """Compiles `fn` with XLA once per range of input sizes, instead of once per size.

    >>> mean = dp.bucketed(tf.reduce_mean, [tf.TensorSpec([None])])
    >>> float(mean([1.0] * 11)), float(mean([2.0] * 12))  # One compilation.
    (1.0, 2.0)

    Use it in place of `tf.function(fn, input_signature, jit_compile=True)`, or as a decorator with
    or without arguments.

    Each axis that varies is padded up to its bucket, which is the next size that `bucket_sizes`
    lists. `fn` still sees the true size, so its results, the gradients that it takes and its
    variable updates are the same as in eager mode. See docs/buckets.md.

    Args:
      fn: A function, a method or a Keras model.
      input_signature: A `tf.TensorSpec` of known rank, or a nest of them, for each argument, with
        `None` for the axes that vary. Without a signature, an axis is static until a call changes
        its size.
      growth: The largest ratio of one bucket to the previous one, unless the two differ by only 1.
        It must be above 1. A larger value means fewer compilations, and more work on padding.

    Returns:
      A `tf.function`.
    """
    require_rewriting("bucketed()")
    growth = _read_growth(growth)
    if input_signature is not None:
        _check_signature(input_signature)
    if fn is None:
        return functools.partial(bucketed, input_signature=input_signature, growth=growth)
    if not callable(fn):
        raise TypeError(
            f"`fn` must be a function or a model, but is {fn!r}. As a decorator, write "
            "@dp.bucketed(input_signature=...)."
        )
    name = _name_of(fn)
    return BucketedFunction(marked(fn, growth, name), name, input_signature)


def bucket_model(model: Model, *, growth: float = 1.25) -> Model:
    """Makes a Keras model's `fit`, `evaluate` and `predict` compile once per range of sizes.

    >>> layers = [keras.Input([None, 1]), keras.layers.GlobalAveragePooling1D()]
    >>> model = dp.bucket_model(keras.Sequential(layers))
    >>> [model.predict_on_batch(tf.ones([1, n, 1])).item() for n in (11, 12)]  # One compilation.
    [1.0, 1.0]

    Each axis that varies is padded up to its bucket, which is the next size that `bucket_sizes`
    lists, and XLA compiles once per bucket. The `*_on_batch` methods change in the same way. You
    can call `bucket_model` before or after `compile()`, and it overrides `jit_compile`.

    Weights, metrics and predictions are the same as without compiling. On a CPU, not compiling is
    usually faster. See docs/buckets.md.

    Args:
      model: A `keras.Model`. It is changed in place, but what it saves does not change.
      growth: The largest ratio of one bucket to the previous one, unless the two differ by only 1.
        It must be above 1. A larger value means fewer compilations, and more work on padding.

    Returns:
      `model`.
    """
    require_rewriting("bucket_model()")
    growth = _read_growth(growth)
    _check_model(model)
    for kind in keras_steps.KINDS:
        make = functools.partial(keras_steps.make_function, model, kind, growth)
        setattr(model, f"make_{kind}_function", make)
        setattr(model, f"{kind}_function", None)
    return model


def bucket_sizes(low: int, high: int, *, growth: float = 1.25) -> list[int]:
    """Lists the buckets (padded sizes) that `bucketed` uses for sizes from `low` to `high`.

    >>> dp.bucket_sizes(100, 230)
    [112, 128, 160, 192, 224, 256]

    Call a bucketed function once at each listed size, and no size in the range needs a further
    compilation. By default the buckets are 1, 2 and 3, and then 4, 5, 6 and 7 times each power of
    two.

    Args:
      low: The smallest size of the axis.
      high: The largest size of the axis.
      growth: The largest ratio of one bucket to the previous one, unless the two differ by only 1.
        Pass the same value as to `bucketed` or `bucket_model`.

    Returns:
      The buckets in increasing order. The last one is at least `high`.
    """
    ladder = Ladder(_read_growth(growth))
    first, last = _read_size("low", low), _read_size("high", high)
    if first > last:
        raise ValueError(f"`low` must not exceed `high`, but they are {low!r} and {high!r}.")
    return list(ladder.serving(first, last))


def _name_of(fn: Any) -> str:
    fn = fn.func if isinstance(fn, functools.partial) else fn
    return str(getattr(fn, "__name__", None) or getattr(fn, "name", None) or type(fn).__name__)


def _read_size(name: str, size: Any) -> int:
    number = read.integer(name, size, minimum=0)
    if read.is_tensor(number):
        number = tf.get_static_value(number)
    if number is None or not 0 <= number <= tf.int32.max:
        raise ValueError(f"`{name}` must be a known size from 0 to 2^31 - 1, but is {size!r}.")
    return int(number)


def _check_model(model: Any) -> None:
    if not isinstance(model, keras.Model) or keras.backend.backend() != "tensorflow":
        raise TypeError(
            f"`model` must be a model of Keras 3 on TensorFlow, but is {model!r}. For anything "
            "else, give its step function to dp.bucketed."
        )
    strategy = model.distribute_strategy
    is_mirrored = isinstance(strategy, tf.distribute.MirroredStrategy)
    if strategy.num_replicas_in_sync > 1 and not is_mirrored:
        raise ValueError(
            f"`model` was made under {type(strategy).__name__}, but only MirroredStrategy is "
            "supported. Pad its batches to a few sizes, such as those of dp.bucket_sizes."
        )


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
