"""Whose ops this thread wants: ours, stock's, or those that its code names."""

import contextlib
import enum
import threading
from collections.abc import Iterator

import tensorflow as tf

from tf_dynpool import _internals

_WANTS_OURS = "_dynpool_wants_ours"


class Wanted(enum.Enum):
    NAMED = enum.auto()
    STOCK = enum.auto()
    OURS = enum.auto()


class _State(threading.local):
    wanted = Wanted.NAMED


_state = _State()


def is_stock() -> bool:
    return _state.wanted is Wanted.STOCK


def is_fast() -> bool:
    return _state.wanted is Wanted.OURS


@contextlib.contextmanager
def wanting(wanted: Wanted) -> Iterator[None]:
    """A trace is rewritten when it ends, so a scope that ends within one marks its ops."""
    before = _state.wanted
    marks = tf.inside_function() and Wanted.OURS in (before, wanted)
    graph = tf.compat.v1.get_default_graph() if marks else None
    start = len(graph.get_operations()) if graph else 0
    _state.wanted = wanted
    try:
        yield
    finally:
        _state.wanted = before
    if graph:
        for op in graph.get_operations()[start:]:
            if _WANTS_OURS not in op.node_def.attr:
                _internals.set_flag_attr(op, _WANTS_OURS, wanted is Wanted.OURS)
        while graph.building_function:
            graph.has_marks, graph = True, graph.outer_graph


def may_want_ours(graph: tf.Graph) -> bool:
    return is_fast() or hasattr(graph, "has_marks")


def wants_ours(default: bool, op: tf.Operation) -> bool:
    attrs = op.node_def.attr
    return bool(attrs[_WANTS_OURS].b) if _WANTS_OURS in attrs else default
