"""Errors and warnings that say what prevents a repair or bucketing, where, and how to fix it.

See `repairs/__init__.py` for the terms used here.
"""

import os
import re
import traceback
import warnings
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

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
    """A bucketed function or model works, but does not compile once for each bucket."""


class _Cause(NamedTuple):
    what: str
    way_out: str
    # The stack frames of the code that created the op.
    frames: Sequence[Any]


def _users_frame(frames: Sequence[Any]) -> Any:
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
    return next(
        (f for f in reversed(own) if not _internals.is_generated_by_autograph(f.filename)), None
    )


def _cause(error: Exception) -> _Cause:
    path = getattr(error, "path", [])
    frames = [frame for op in path for frame in op.traceback or ()]
    own = _users_frame(frames)
    if not isinstance(error, Unproven):
        error = Unproven(f"whose repair failed with {error!r}")
    what = f"{path[-1].type} {error.detail}".strip() if path else error.detail
    line = f", from {own.filename}:{own.lineno}" if own else ""
    return _Cause(
        what + (f" (node `{path[-1].name}`{line})" if path else ""), error.way_out, frames
    )


def _is_first_warning(graph: tf.Graph) -> bool:
    """Whether this is the first warning about the function that `graph` belongs to.

    One function has several graphs: TensorFlow traces it again for new arguments, and defines it
    again for its gradient.
    """
    keys = {graph, _internals.function_being_traced() or graph}
    is_first = _warned.isdisjoint(keys)
    _warned.update(keys)
    return is_first


def _warn(message: str, frames: Sequence[Any] = ()) -> None:
    """Warns at the last user frame in `frames`, or else at the last one on the current stack."""
    frame = _users_frame([*traceback.extract_stack(), *frames])
    place = (frame.filename, frame.lineno) if frame else ("<unknown>", 0)
    warnings.warn_explicit(message, BoundedShapeWarning, *place)


def warn_of_exact_sizes(graph: tf.Graph, error: Exception) -> None:
    if _is_first_warning(graph):
        cause = _cause(error)
        _warn(
            f"`{graph.name}` compiles for each exact size, since an axis that is padded to a "
            f"bucket reaches {cause.what}. {cause.way_out}.",
            cause.frames,
        )


def warn_of_exact_traces(name: str, shapes: Sequence[tf.TensorShape], error: Exception) -> None:
    # AutoGraph and Keras both wrap a message in many lines of their own.
    lines = re.sub(r"\x1b\[\d+m", "", str(error)).partition("Arguments received")[0].splitlines()
    reason = next((line.strip() for line in reversed(lines) if line.strip()), "")
    reason = (
        reason if reason.startswith(type(error).__name__) else f"{type(error).__name__}: {reason}"
    )
    _warn(
        f"`{name}` compiles for each exact size, since it cannot be traced for the shapes "
        f"{', '.join(map(str, shapes))}. Read a size that varies with tf.shape(x), not with "
        f"x.shape or len(x). The trace failed with {reason}",
        traceback.extract_tb(error.__traceback__),
    )


def warn_of_a_compiled_caller(graph: tf.Graph, inner: tf.Graph) -> None:
    if _is_first_warning(graph):
        _warn(
            f"`{inner.name}` is bucketed, but `{graph.name}` calls it with jit_compile=True, and "
            "so compiles for each exact size. Use dp.bucketed on the outermost compiled function, "
            "or dp.bucket_model on a Keras model."
        )


def warn_of_no_compilation(name: str, layer: Any) -> None:
    is_recurrent = isinstance(layer, keras.layers.RNN)
    way_out = (
        "It runs cuDNN, which takes any length. To compile it all the same, set its `use_cudnn` "
        "attribute to False"
        if is_recurrent
        else "Move it into the input pipeline"
    )
    _warn(
        f"`{name}` is not compiled, since Keras does not compile its {type(layer).__name__} "
        f"layer, `{layer.name}`. {way_out}."
    )


def explain(graph: tf.Graph, error: Exception) -> str:
    cause = _cause(error)
    return (
        f"In `{graph.name}`, a tensor whose size is bounded by size_bound reaches {cause.what}. "
        f"XLA cannot be trusted with that. {cause.way_out}, or pass jit_compile=False."
    )


def refuse_bounds_in_clusters(graph: tf.Graph) -> None:
    """Raises if a bounded tensor would be inside an XLA cluster.

    TPUs and `tf.xla.experimental.compile` compile a cluster, which is only part of a graph and is
    not repaired.
    """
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
            cause = _cause(error)
            raise ValueError(f"A size_bound reaches {cause.what}. {cause.way_out}.")
