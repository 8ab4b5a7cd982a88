"""The thread-local switch that `fast_ops()` and `stock_ops()` set."""

import contextlib
import enum
import threading
from collections.abc import Iterator

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops.report import Report

_WANTS_OURS = "_dynpool_wants_ours"


class Wanted(enum.Enum):
    NAMED = enum.auto()
    STOCK = enum.auto()
    OURS = enum.auto()


class _State(threading.local):
    wanted = Wanted.NAMED
    # The reports of the fast_ops() scopes that are open.
    reports: tuple[Report, ...] = ()
    traces = 0


_state = _State()


def is_stock() -> bool:
    return _state.wanted is Wanted.STOCK


def is_fast() -> bool:
    return _state.wanted is Wanted.OURS


@contextlib.contextmanager
def wanting(wanted: Wanted, *reports: Report) -> Iterator[None]:
    """Sets the switch, and adds `reports` to the open ones, for the duration of the scope.

    Stock ops are replaced with ours only when a trace ends. A scope inside a traced function has
    closed by then, so it marks the ops that were created in it.
    """
    before = _state.wanted, _state.reports
    marks = tf.inside_function() and Wanted.OURS in (_state.wanted, wanted)
    graph = tf.compat.v1.get_default_graph() if marks else None
    start = len(graph.get_operations()) if graph else 0
    _state.wanted, _state.reports = wanted, _state.reports + reports
    try:
        yield
    finally:
        _state.wanted, _state.reports = before
    if graph:
        by_name = graph.reports_by_name = getattr(graph, "reports_by_name", {})
        for op in graph.get_operations()[start:]:
            by_name[op.name] = by_name.get(op.name, ()) + reports
            if _WANTS_OURS not in op.node_def.attr:
                _internals.set_flag_attr(op, _WANTS_OURS, wanted is Wanted.OURS)
        while graph.building_function:
            graph.has_marks, graph = True, graph.outer_graph


def open_reports() -> tuple[Report, ...]:
    return _state.reports


def reports_around(op: tf.Operation) -> tuple[Report, ...]:
    """Returns the reports of the scopes around `op` that opened and closed within its trace."""
    return tuple(getattr(op.graph, "reports_by_name", {}).get(op.name, ()))


def note_trace() -> None:
    _state.traces += 1


def count_traces() -> int:
    """Returns how many traces this thread has finished."""
    return _state.traces


def may_want_ours(graph: tf.Graph) -> bool:
    return is_fast() or hasattr(graph, "has_marks")


def wants_ours(default: bool, op: tf.Operation) -> bool:
    attrs = op.node_def.attr
    return bool(attrs[_WANTS_OURS].b) if _WANTS_OURS in attrs else default
