"""`fast_ops()`, which replaces TensorFlow's built-in ops with this package's during tracing."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast, overload

import tensorflow as tf

from tf_dynpool._ops import scopes
from tf_dynpool._ops.report import Report
from tf_dynpool._rewrite.hooks import require_rewriting

Function = TypeVar("Function", bound=Callable[..., Any])

_NOTHING_TRACED = (
    "fast_ops() did nothing, since no function was traced inside it. Eager calls do not change, "
    "and a function keeps the ops that it was traced with. Call your code from a new tf.function "
    "inside the scope, or for a Keras model call make_train_function(force=True), "
    "make_test_function(force=True) or make_predict_function(force=True) first."
)


@overload
def fast_ops() -> "Scope": ...
@overload
def fast_ops(function: Function, /) -> Function: ...
def fast_ops(function: Callable[..., Any] | None = None, /) -> Any:
    """Replaces TensorFlow's pools, resizes, crops and warps with tf_dynpool's in traced code.

    >>> with dp.fast_ops() as report:
    ...     pool = tf.function(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"))
    ...     graph = pool.get_concrete_function(tf.TensorSpec([1, 4, 4, 1])).graph
    >>> [op.type for op in graph.get_operations() if "Pool" in op.type]
    ['MaxPoolDynamic']
    >>> report.swapped, report.kept
    (Counter({'MaxPool': 1}), Counter())

    Use it as a context manager, or as a decorator: `@dp.fast_ops` or `@dp.fast_ops()`.

    It applies to every graph that the current thread traces inside the scope: a `tf.function`,
    Keras's `fit` and `predict`, `tf.data` maps, and the functions that these call. Gradient ops are
    replaced too. A built-in op is kept wherever its replacement would compute different numbers, or
    has no kernel.

    Eager calls do not change. Neither does a function that was traced earlier and is called
    directly. The scope therefore warns if nothing was traced inside it. See docs/wrapping.md.

    Args:
      function: The function to decorate. Leave it out in a `with` statement.

    Returns:
      The decorated function, or a scope if `function` is left out. Entering the scope returns a
      report, whose `swapped` and `kept` count the replaced and the kept ops by op type.
    """
    require_rewriting("fast_ops()")
    return Scope() if function is None else Scope()(function)


class Scope:
    """The context manager and decorator that `fast_ops()` returns."""

    def __init__(self) -> None:
        self._open: list[contextlib.AbstractContextManager[Report]] = []

    def __enter__(self) -> Report:
        self._open.append(_scope(warns=True))
        return self._open[-1].__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._open.pop().__exit__(*exception)

    def __call__(self, function: Function) -> Function:
        if not callable(function):
            raise TypeError(
                f"fast_ops() can only decorate a function, but got {function!r}. "
                "For a block of code, write `with dp.fast_ops():`."
            )
        if isinstance(function, tf.types.experimental.PolymorphicFunction):
            return cast(Function, _FastFunction(function, _scope_for_calls()))
        scope = _scope_for_calls()

        @functools.wraps(function)
        def in_scope(*args: Any, **kwargs: Any) -> Any:
            with scope():
                return function(*args, **kwargs)

        return cast(Function, in_scope)


class _FastFunction:
    """A `tf.function` that is decorated with `fast_ops`.

    If it is a method, TensorFlow must bind it, once per instance, so `__get__` delegates to it.
    """

    def __init__(self, function: Any, scope: Callable[[], Any]) -> None:
        self._function, self._scope = function, scope
        functools.update_wrapper(self, function, updated=())

    def __get__(self, instance: object, owner: type | None = None) -> "_FastFunction":
        if instance is None:
            return self
        return _FastFunction(self._function.__get__(instance, owner), self._scope)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self._scope():
            return self._function(*args, **kwargs)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> Any:
        with self._scope():
            return self._function.get_concrete_function(*args, **kwargs)


def _scope_for_calls() -> Callable[[], contextlib.AbstractContextManager[Report]]:
    """Returns a function that opens the scope for each call of a decorated function.

    Only the first call warns if nothing was traced, since later calls reuse its trace.
    """
    warns = iter([True])
    return lambda: _scope(next(warns, False))


@contextlib.contextmanager
def _scope(warns: bool) -> Iterator[Report]:
    report, traces = Report(), scopes.count_traces()
    with scopes.wanting(scopes.Wanted.OURS, report):
        yield report
    if warns and scopes.count_traces() == traces and not tf.inside_function():
        warnings.warn(_NOTHING_TRACED, stacklevel=4)
