"""Records each stock op of the user's program once in the reports of `fast_ops()`.

The walker can visit an op many times: in each pass over a loop's body, and in the copy that each
caller makes of a function. So we identify an op by the trace that created it and its name there.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._ops.report import StockOp
from tf_dynpool._rewrite.swaps.copies import traced_graph, traced_op
from tf_dynpool._rewrite.swaps.fallbacks import is_fallback

# Reports hold these tokens instead of graphs and functions, so that they keep neither alive.
_tokens: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
_function_tokens: weakref.WeakKeyDictionary[tf.Graph, object] = weakref.WeakKeyDictionary()


def note_function(graph: tf.Graph) -> None:
    """Notes which `tf.function` traced `graph`. Call it as the trace ends, while that is known."""
    if (function := _internals.function_being_traced()) is not None:
        _function_tokens[graph] = _tokens.setdefault(function, object())


def count(path: Sequence[tf.Operation], is_swapped: bool) -> None:
    """`path` lists the calls, branches and loops that lead to the op, and then the op."""
    if is_fallback(path[-1]):
        return
    *callers, outermost = path
    names = [outermost.name]
    while callers and not callers[-1].type.endswith("Call"):
        names.append(_internals.role_of_branch(outermost.graph))
        outermost = callers.pop()
    graph = traced_graph(outermost.graph)
    trace = _tokens.setdefault(graph, object())
    stock = StockOp(path[-1].type, _function_tokens.get(graph, trace), trace, tuple(names))
    reports = list(scopes.open_reports())
    for op in filter(None, map(traced_op, path)):
        reports += scopes.reports_around(op)
    for report in reports:
        report.record(stock, is_swapped)
