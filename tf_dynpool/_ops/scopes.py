"""Whose ops this thread wants: ours, stock's, or those that its code names."""

import contextlib
import threading
from collections.abc import Iterator

import tensorflow as tf

from tf_dynpool import _internals

_WANTS_OURS = "_dynpool_wants_ours"


class _State(threading.local):
    is_stock = False
    is_fast = False


state = _State()


@contextlib.contextmanager
def wanting(*, stock: bool = False, fast: bool = False) -> Iterator[None]:
    """A trace is rewritten when it ends, so a scope that ends within one marks its ops."""
    before = state.is_stock, state.is_fast
    graph = tf.compat.v1.get_default_graph() if tf.inside_function() else None
    marks = graph is not None and (fast or state.is_fast)
    start = len(graph.get_operations()) if graph and marks else 0
    state.is_stock, state.is_fast = stock, fast
    try:
        yield
    finally:
        state.is_stock, state.is_fast = before
    if graph and marks:
        for op in graph.get_operations()[start:]:
            if _WANTS_OURS not in op.node_def.attr:
                _internals.set_flag_attr(op, _WANTS_OURS, fast)
        while graph.building_function:
            graph.has_marks, graph = True, graph.outer_graph


def may_want_ours(graph: tf.Graph) -> bool:
    return state.is_fast or hasattr(graph, "has_marks")


def wants_ours(default: bool, op: tf.Operation) -> bool:
    attrs = op.node_def.attr
    return bool(attrs[_WANTS_OURS].b) if _WANTS_OURS in attrs else default
