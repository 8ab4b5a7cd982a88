"""Marks a function's trace, so that `repairs/hook.py` compiles it once for each bucket of sizes."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.buckets import pitfalls
from tf_dynpool._rewrite.repairs.triggers import mark_as_bucketed


def marked(function: Callable[..., Any], growth: float, name: str) -> Callable[..., Any]:
    """Wraps `function` so that its traces are marked as bucketed. Messages call it `name`."""

    @functools.wraps(function, updated=())
    def run_marked(*args: Any, **kwargs: Any) -> Any:
        if scopes.is_stock() or tf.executing_eagerly():
            return function(*args, **kwargs)
        mark_as_bucketed(tf.no_op(), growth)
        with _internals.tracing_for_xla(True):
            results = function(*args, **kwargs)
        pitfalls.refuse(tf.compat.v1.get_default_graph())
        return results

    # If the name were "<lambda>", AutoGraph would look for the source of a lambda, find none, and
    # convert nothing.
    run_marked.__name__ = name.strip("<>")
    return run_marked
