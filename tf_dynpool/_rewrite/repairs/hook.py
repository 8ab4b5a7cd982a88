"""Hands the runtime a repaired function in place of each compiled one that needs repairs.

Python keeps the graph as it was written. Gradients, vectorization and compiled callers all start
from that graph, so a repaired function is never differentiated or repaired again.

See `repairs/__init__.py` for the terms used here.
"""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._rewrite.graphs import Library
from tf_dynpool._rewrite.repairs import buckets, functions, refusal, triggers
from tf_dynpool._rewrite.repairs.context import Settings
from tf_dynpool._rewrite.repairs.functions import Body
from tf_dynpool._rewrite.sizes.values import Unproven

# The graphs that were repaired for a bounded axis, and the bucketed graphs whose repair failed,
# which compile for each exact size.
_bounded: weakref.WeakSet[tf.Graph] = weakref.WeakSet()
_per_size: weakref.WeakSet[tf.Graph] = weakref.WeakSet()


def define_function(
    name: Any, graph: tf.Graph, attrs: Mapping[str, Any] | None, *others: Any, **options: Any
) -> Any:
    """Replaces the function that TensorFlow calls to hand each finished graph to the runtime."""

    def define(name: str, graph: tf.Graph, attrs: Mapping[str, Any]) -> Any:
        return _internals.define_function(name, graph, attrs, *others, **options)

    name, attrs = tf.compat.as_str(name), dict(attrs or {})
    marks = triggers.read_marks(graph)
    if marks.has_cluster:
        refusal.refuse_bounds_in_clusters(graph)
    if marks.repaired_call:
        function = define(name, graph, attrs)
        _restore(marks.repaired_call)
        return function
    is_compiled = getattr(flag := attrs.get(_internals.MUST_COMPILE), "b", flag)
    if not (marks.growth or (is_compiled and _settings_for(graph))):
        return define(name, graph, attrs)

    if not marks.growth and (inner := Library(graph).graph_with(triggers.is_bucketed)):
        refusal.warn_of_a_compiled_caller(graph, inner)
    as_written, message = define(f"{name}_as_written", graph, {}), None
    attrs.pop(_internals.MUST_COMPILE, None)
    if not (marks.growth and (body := _in_buckets(name, graph, marks.growth))):
        body, message = _for_xla(name, graph, is_bucketed=bool(marks.growth))
    if body is None or body.is_for_xla:
        attrs |= functions.COMPILED
    target = _internals.define_function(f"{name}_body", body.graph, {}) if body else as_written
    with functions.building(graph.name, graph) as whole, tf.name_scope("repaired"):
        with tf.control_dependencies([ops.bounded_refusal(False, message).op] if message else []):
            call = functions.call(target, whole.inputs)
        whole.outputs += call.outputs
        whole.control_outputs.append(call)
        _internals.add_function(whole, as_written)
        _internals.set_function_attr(call, triggers.AS_WRITTEN, as_written.name)
        if marks.growth:
            triggers.mark_as_bucketed(call, marks.growth)
    function = define(name, whole, attrs)
    _internals.disguise(function, as_written)
    return function


def _restore(call: tf.Operation) -> None:
    """Points a loaded function's call away from the repaired body, at the function as written."""
    function = _internals.functions_of(call.graph)[call.get_attr(triggers.AS_WRITTEN).name]
    _internals.set_function_attr(call, "f", function.name)
    _internals.clear_attr(call, triggers.AS_WRITTEN)
    concrete = _internals.function_of_graph(function.graph, None, {})
    _internals.set_gradient(call, _internals.gradient_of_function(concrete))
    # The SavedModel loader uses this method to find the tensors that a custom gradient captures.
    call.graph.get_tensor_by_name = function.graph.get_tensor_by_name


def _is_gradient_of_bounded(graph: tf.Graph) -> bool:
    """Whether `graph` captures tensors of a function that was repaired for a bounded axis.

    Such a gradient function needs repairs too. The forward function had some stock ops replaced
    with ours, and XLA lacks the gradients of some of those stock ops.
    """
    return any(tf.is_symbolic_tensor(x) and x.graph in _bounded for x in graph.external_captures)


def _settings_for(graph: tf.Graph) -> Settings | None:
    """Returns the settings for repairing a compiled function, or None if it needs no repairs."""
    holds, is_gradient = Library(graph).holds, _is_gradient_of_bounded(graph)
    has_bounds = holds(triggers.starts_bounds)
    if has_bounds or is_gradient or holds(triggers.needs_checks):
        return Settings(has_bounds=has_bounds, swaps_all=is_gradient)
    return None


def _build(graph: tf.Graph, build: Callable[[Settings], Body], settings: Settings) -> Body:
    if any(x.dtype == tf.variant for x in (*graph.inputs, *graph.outputs)):
        way_out = "Put the GradientTape inside the compiled function"
        raise Unproven("a list that leaves XLA", way_out)
    try:
        built = build(settings)
    except Unproven:
        # A dynamic size that comes from stock ops alone must not stop the function from compiling,
        # so try again and leave such sizes to XLA.
        built = build(settings._replace(bounds_all=False))
    if settings.has_bounds:
        _bounded.add(graph)
    return built


def _in_buckets(name: str, graph: tf.Graph, growth: float) -> Body | None:
    """Returns the bucketed body, or None if the function must compile for each exact size."""
    if graph in _per_size:
        return None
    try:
        return _build(
            graph,
            lambda own: buckets.bucketed(name, graph, own, growth),
            Settings(has_buckets=True),
        )
    except Exception as error:
        _per_size.add(graph)
        if buckets.has_unknown_sizes(graph):
            refusal.warn_of_exact_sizes(graph, error)
        return None


def _for_xla(name: str, graph: tf.Graph, is_bucketed: bool) -> tuple[Body | None, str | None]:
    """Returns the repaired body and an error message, at least one of which is None.

    With a message, the function fails when XLA compiles it. With neither, XLA compiles the function
    as it was written.
    """
    if (settings := _settings_for(graph)) is None:
        return None, None
    try:
        return _build(graph, lambda own: functions.repaired(name, graph, own), settings), None
    except Exception as error:
        is_unproven = isinstance(error, Unproven)
        if (is_unproven or is_bucketed) and not settings.has_bounds:
            return None, None
        # Delay the error until XLA compiles the function. A saved function must still load, and a
        # list that leaves this function may stay inside XLA if the caller is compiled too.
        is_loaded = _internals.output_names(graph) is not None
        if is_loaded or (isinstance(error, Unproven) and not error.path):
            return None, refusal.explain(graph, error)
        raise ValueError(refusal.explain(graph, error)) from (None if is_unproven else error)
