"""Tells the user which op stands in the way of a repair, where it is, and what to do."""

import os
import warnings
import weakref
from typing import NamedTuple

import keras
import tensorflow as tf

import tf_dynpool._loader as loader
from tf_dynpool import _internals
from tf_dynpool._rewrite.graphs import Library
from tf_dynpool._rewrite.repairs import triggers
from tf_dynpool._rewrite.sizes.values import Unproven

_LIBRARIES = tuple(os.path.dirname(m.__file__ or "") + os.sep for m in (tf, keras, loader))
_warned: weakref.WeakSet[object] = weakref.WeakSet()


class BoundedShapeWarning(UserWarning):
    """A bucketed function cannot be padded, and compiles for each exact size."""


class _Cause(NamedTuple):
    what: str
    way_out: str
    filename: str
    line: int


def _cause(graph: tf.Graph, error: Exception) -> _Cause:
    path = getattr(error, "path", [])
    frames = [frame for op in path for frame in op.traceback or ()]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    filename, line = (own[-1].filename, own[-1].lineno) if own else (graph.name, 0)
    if not isinstance(error, Unproven):
        error = Unproven(f"whose repair failed with {error!r}")
    what = f"{path[-1].type} {error.detail}".strip() if path else error.detail
    place = f" (node `{path[-1].name}`, from {filename}:{line})" if path else ""
    return _Cause(what + place, error.way_out, filename, line)


def warn_of_exact_sizes(graph: tf.Graph, error: Exception) -> None:
    # A function that creates variables is traced twice.
    function = _internals.function_being_traced()
    if function in _warned:
        return
    _warned.add(graph if function is None else function)
    cause = _cause(graph, error)
    message = (
        f"`{graph.name}` compiles for each exact size, since an axis that is padded to a bucket "
        f"reaches {cause.what}. {cause.way_out}."
    )
    warnings.warn_explicit(message, BoundedShapeWarning, cause.filename, cause.line)


def explain(graph: tf.Graph, error: Exception) -> str:
    cause = _cause(graph, error)
    return (
        f"In `{graph.name}`, a tensor whose size is bounded by size_bound reaches {cause.what}. "
        f"XLA cannot be trusted with that. {cause.way_out}, or pass jit_compile=False."
    )


def refuse_bounds_in_clusters(graph: tf.Graph) -> None:
    """A TPU and `tf.xla.experimental.compile` compile part of a graph, which gets no repairs."""
    library = Library(graph)
    for op in filter(_internals.is_in_compiled_cluster, graph.get_operations()):
        is_static = all(x.shape.is_fully_defined() for x in op.outputs)
        if is_static and (_internals.is_compiled_call(op) or triggers.starts_bounds(op)):
            continue
        if triggers.starts_bounds(op) or library.holds(triggers.starts_bounds, op):
            error = Unproven(
                "in a cluster for a TPU or for tf.xla.experimental.compile",
                "Move the code from the size_bound up to a result of fixed shape into a "
                "tf.function(jit_compile=True), and call that in the cluster",
            )
            error.path = [op]
            cause = _cause(graph, error)
            raise ValueError(f"A size_bound reaches {cause.what}. {cause.way_out}.")
