"""Decides which axes get an unknown size when a function without an input signature is traced."""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.buckets import size_reads
from tf_dynpool._rewrite.repairs import refusal

Shapes = Sequence[tf.TensorShape]


class Traces:
    """The traces of one function. An axis keeps its static size until a call changes it.

    `trace` takes the arguments, with specs in place of tensors, and returns the concrete function.
    """

    def __init__(self, name: str, trace: Callable[..., Any]) -> None:
        self._name, self._trace, self._lock = name, trace, threading.RLock()
        # The shapes that were traced, most specific first. The key is the tensors' dtypes and their
        # `_kept_sizes`.
        self._traced: dict[Any, list[Shapes]] = {}
        self._needs_sizes: set[Any] = set()

    def find(
        self,
        args: Any,
        kwargs: Any,
        guess: Callable[[], Shapes] | None = None,
        keeps_batch: bool = False,
    ) -> Any:
        """The concrete function for a call. `guess` returns the shapes for the first trace."""
        arguments = args, kwargs
        specs = specs_in(arguments)
        exact = [spec.shape for spec in specs]
        kept = [_kept_sizes(shape, keeps_batch) for shape in exact]
        kind = tuple(zip((spec.dtype for spec in specs), map(str, kept), strict=True))

        def trace(shapes: Shapes) -> Any:
            relaxed = map(tf.TensorSpec, shapes, (spec.dtype for spec in specs))
            flat = [next(relaxed) if _is_array(x) else x for x in tf.nest.flatten(arguments)]
            positional, named = tf.nest.pack_sequence_as(arguments, flat)
            with contextlib.nullcontext() if shapes == exact else size_reads.checking():
                return self._trace(*positional, **named)

        with self._lock:
            traced = self._traced.setdefault(kind, [])
            if kind in self._needs_sizes:
                return trace(exact)
            shapes = _relaxed(traced, exact) if traced else guess() if guess else exact
            shapes = list(map(tf.TensorShape.merge_with, shapes, kept))
            try:
                function = trace(shapes)
            except Exception as error:
                if shapes == exact:
                    raise
                # If the unknown sizes did not cause the error, this trace raises it too.
                function = trace(exact)
                if traced:
                    self._needs_sizes.add(kind)
                    refusal.warn_of_exact_traces(self._name, shapes, error)
                shapes = exact
            if shapes not in traced:
                traced.append(shapes)
            return function


def specs_in(nest: Any) -> list[tf.TensorSpec]:
    """The specs of the dense tensors and arrays. A ragged spec already has its unknown sizes."""
    return [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(nest) if _is_array(x)]


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray) or (isinstance(x, tf.Tensor) and x.dtype != tf.resource)


def _kept_sizes(shape: tf.TensorShape, keeps_batch: bool) -> tf.TensorShape:
    """A shape with the rank of `shape`, and only the sizes that stay static in every trace.

    These are the batch size if `keeps_batch`, and a last axis of 1, which Keras's losses squeeze.
    """
    if not shape.rank:
        return shape
    sizes = [shape[0] if keeps_batch else None, *[None] * (shape.rank - 1)]
    return tf.TensorShape([*sizes[:-1], 1] if shape.rank > 1 and shape[-1] == 1 else sizes)


def _relaxed(traced: Sequence[Shapes], exact: Shapes) -> Shapes:
    """The first traced shapes that fit `exact`, or else the last with differing sizes unknown."""
    for shapes in traced:
        if all(map(tf.TensorShape.is_subtype_of, exact, shapes)):
            return shapes
    return list(map(tf.TensorShape.most_specific_compatible_shape, traced[-1], exact))


class BucketedFunction(_internals.FunctionOfOneReplica):
    """A `tf.function` whose calls go through `Traces`. TensorFlow makes one per bound method."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._traces = Traces(self.name, functools.partial(_internals.trace_exactly, self))
        # TensorFlow builds the signature anew each time it is read.
        self._has_signature = bool(self.input_signature)

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        graph = tf.compat.v1.get_default_graph()
        is_compiled = tf.inside_function() and _internals.is_in_xla(graph)
        if not (is_compiled or self._has_signature or tf.config.functions_run_eagerly()):
            self._traces.find(args, kwargs)
        # `tf.function` picks its most specific trace that fits the call, so it needs no new one.
        return super().__call__(*args, **kwargs)
