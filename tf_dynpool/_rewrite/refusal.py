"""What becomes of a use of a bounded tensor that no rule can vouch for.

Uncompiled, a tensor has its true size and every op is right. So only compiled code is refused.
"""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.copies import traced_op
from tf_dynpool._rewrite.flow import Unproven
from tf_dynpool._rewrite.swapping import is_compiled

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep
    for path in (tf.__file__, keras.__file__, os.path.dirname(__file__))
)


class BoundedShapeWarning(UserWarning):
    """A bucketed function cannot be compiled once for each bucket, and compiles for each size."""


class Doubt(NamedTuple):
    # What happens to the tensor, as in "reaches Unique (...)".
    cause: str
    way_out: str
    is_compiled: bool


def of_op(path: Sequence[tf.Operation], problem: Unproven) -> Doubt:
    """`path` ends in the op, after the calls that lead to it."""
    frames = [frame for op in path for frame in _frames(op)]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    line = f", from {own[-1].filename}:{own[-1].lineno}" if own else ""
    what = f"{path[-1].type} {problem.detail}".strip()
    cause = f"reaches {what} (node `{path[-1].name}`{line})"
    return Doubt(cause, problem.way_out, is_compiled(path))


def of_failure(graph: tf.Graph, error: Exception) -> Doubt:
    cause = f"was not checked, since the analysis failed with {error!r}"
    compiles = any(is_compiled([op]) for op in graph.get_operations())
    return Doubt(cause, "Use a fixed size", compiles)


def collect_doubts(doubts: list[Doubt]) -> None:
    """Has the function that is being traced put its doubts in that list, and not be refused.

    The caller must never run that function if there are any.
    """
    tf.compat.v1.get_default_graph().collected_doubts = doubts


def refuse_if_compiled(graph: tf.Graph, doubts: Sequence[Doubt]) -> None:
    if hasattr(graph, "collected_doubts"):
        graph.collected_doubts.extend(doubts)
    elif doubt := next((doubt for doubt in doubts if doubt.is_compiled), None):
        raise ValueError(
            f"In `{graph.name}`, a tensor whose size is bounded by size_bound {doubt.cause}. "
            f"XLA could give wrong numbers for that. {doubt.way_out}, or pass jit_compile=False."
        )


def refuse_if_unchecked() -> None:
    """For a call with a `size_bound`. Without those names, nothing tells whether it is compiled."""
    if (names := _internals.missing["rewriting"]) and not tf.executing_eagerly():
        raise RuntimeError(
            f"Nothing after `size_bound` can be checked, since TensorFlow {tf.__version__} lacks "
            f"{', '.join(names)}. Leave it out, or use a TensorFlow that tf_dynpool supports."
        )


def _frames(op: tf.Operation) -> list[Any]:
    source = traced_op(op)
    return list(source.traceback or ()) if source is not None else []
