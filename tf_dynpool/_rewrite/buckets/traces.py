"""Decides which axes a function is traced without a size for, if no signature says so."""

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
    """An axis keeps its size until a call changes it. `trace` gives the function for specs."""

    def __init__(self, name: str, trace: Callable[..., Any]) -> None:
        self._name, self._trace, self._lock = name, trace, threading.RLock()
        # By the tensors' types and kept sizes: the shapes that were traced, the most exact first.
        self._traced: dict[Any, list[Shapes]] = {}
        self._needs_sizes: set[Any] = set()

    def find(
        self,
        args: Any,
        kwargs: Any,
        guess: Callable[[], Shapes] | None = None,
        keeps_batch: bool = False,
    ) -> Any:
        """The concrete function for a call. `guess` gives the shapes to try in the first trace."""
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
                # This raises an error that the unknown sizes are not the cause of.
                function = trace(exact)
                if traced:
                    self._needs_sizes.add(kind)
                    refusal.warn_of_exact_traces(self._name, shapes, error)
                shapes = exact
            if shapes not in traced:
                traced.append(shapes)
            return function


def specs_in(nest: Any) -> list[tf.TensorSpec]:
    """Of its dense tensors and arrays. The spec of a ragged one has its unknown sizes already."""
    return [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(nest) if _is_array(x)]


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray) or (isinstance(x, tf.Tensor) and x.dtype != tf.resource)


def _kept_sizes(shape: tf.TensorShape, keeps_batch: bool) -> tf.TensorShape:
    """The rank, and the sizes that every trace knows. Keras's losses squeeze a last axis of 1."""
    if not shape.rank:
        return shape
    sizes = [shape[0] if keeps_batch else None, *[None] * (shape.rank - 1)]
    return tf.TensorShape([*sizes[:-1], 1] if shape.rank > 1 and shape[-1] == 1 else sizes)


def _relaxed(traced: Sequence[Shapes], exact: Shapes) -> Shapes:
    """The first that serve `exact`, or else the last without the sizes that differ."""
    for shapes in traced:
        if all(map(tf.TensorShape.is_subtype_of, exact, shapes)):
            return shapes
    return list(map(tf.TensorShape.most_specific_compatible_shape, traced[-1], exact))


class BucketedFunction(_internals.FunctionOfOneReplica):
    """A `tf.function` whose calls go through `Traces`. TensorFlow makes one for each method."""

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
        # It takes the most exact of its traces that serves the call, and so needs no new one.
        return super().__call__(*args, **kwargs)
