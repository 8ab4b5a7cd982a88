"""Rewrites each traced graph that needs it, and warns of what it cannot vouch for."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite import (  # noqa: F401  (two of them register what they define)
    counting,
    fences,
    gradients,
    results,
    rules,
)
from tf_dynpool._rewrite.copies import traced_op
from tf_dynpool._rewrite.flow import Facts, Flow, Trace, Unproven
from tf_dynpool._rewrite.rules.functions import has_swappable_ops, note_results, uses_size_bound
from tf_dynpool._rewrite.sizes import Origin

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep
    for path in (tf.__file__, keras.__file__, os.path.dirname(__file__))
)
_IF_COMPILED = "Compiled by XLA, as under jit_compile=True or by default in Keras on a GPU,"


class BoundedShapeWarning(UserWarning):
    """If XLA compiles it, the traced function may give wrong numbers or fail to compile."""


def repair(graph: tf.Graph) -> None:
    # A branch or a loop's body comes here too. Its turn comes with the function around it.
    if _internals.is_branch_or_body(graph) or _internals.output_names(graph) is not None:
        return
    scopes.note_trace()
    trace, is_bounded = Trace(), True
    try:
        is_bounded = uses_size_bound(graph)
        trace.may_swap = scopes.may_want_ours(graph) and has_swappable_ops(graph)
        if not (is_bounded or trace.may_swap):
            return
        counting.note_function(graph)
        trace.needs_fences = is_bounded and fences.are_needed()
        flow = Flow(graph, [Facts(origin=Origin.ARGUMENTS)] * len(graph.inputs), trace)
        with _internals.stop_recording():
            flow.run()
            if is_bounded:
                note_results(flow)
            results.finish(flow)
    except Exception as error:
        if not is_bounded:
            raise RuntimeError(
                f"fast_ops() could not rewrite `{graph.name}`. Trace it outside that scope."
            ) from error
        warnings.warn(
            f"`{graph.name}` has a tensor whose size is bounded by size_bound, but was not "
            f"checked or fully repaired, since the analysis failed with {error!r}. "
            f"{_IF_COMPILED} it may give wrong numbers. Compare it with eager mode, or pass "
            "jit_compile=False.",
            BoundedShapeWarning,
            stacklevel=2,
        )
    messages = dict.fromkeys(_describe(graph, *doubt) for doubt in trace.doubts)
    for message, filename, line in messages:
        warnings.warn_explicit(message, BoundedShapeWarning, filename, line)


def require_rewriting(feature: str) -> None:
    if names := _internals.missing["rewriting"]:
        raise RuntimeError(
            f"{feature}() cannot rewrite graphs, since TensorFlow {tf.__version__} lacks "
            f"{', '.join(names)}. Use a TensorFlow that tf_dynpool supports."
        )


def warn_if_unchecked() -> None:
    """For a call with a `size_bound`."""
    if (names := _internals.missing["rewriting"]) and not tf.executing_eagerly():
        warnings.warn(
            "A tensor's size is bounded by size_bound, but nothing after it is checked or "
            f"repaired, since TensorFlow {tf.__version__} lacks {', '.join(names)}. "
            f"{_IF_COMPILED} stock ops may give wrong numbers. Pass jit_compile=False, or "
            "use a TensorFlow that tf_dynpool supports.",
            BoundedShapeWarning,
            stacklevel=2,
        )


def _describe(
    graph: tf.Graph, path: Sequence[tf.Operation], problem: Unproven
) -> tuple[str, str, int]:
    frames = [frame for op in path for frame in _frames(op)]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    filename, line = (own[-1].filename, own[-1].lineno) if own else (graph.name, 0)
    what = f"{path[-1].type} {problem.detail}".strip()
    message = (
        f"In `{graph.name}`, a tensor whose size is bounded by size_bound reaches {what} (node "
        f"`{path[-1].name}`, from {filename}:{line}). {_IF_COMPILED} that may give wrong "
        f"numbers or fail to compile. {problem.way_out}."
    )
    return message, filename, line


def _frames(op: tf.Operation) -> list[Any]:
    source = traced_op(op)
    return list(source.traceback or ()) if source is not None else []


# For every trace, since one that loads or reuses a function runs none of our Python.
if not _internals.missing["rewriting"]:
    _internals.trace_hooks.append(repair)
