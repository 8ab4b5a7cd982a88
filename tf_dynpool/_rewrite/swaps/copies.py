"""Copies of the functions that a graph calls. Others may call them too, so they must not change."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.graphs import Library


def copy_function(function: Any, caller: tf.Operation, arguments: Sequence[tf.Tensor]) -> tf.Graph:
    """Its `originals` maps the name of each op to the one that was traced, in `traced`."""
    # A function from Defun has only its definition.
    original = getattr(function, "graph", None)
    inputs = original.inputs if original else arguments
    shapes = [None if x.dtype == tf.resource else x.shape for x in inputs]
    definition = _internals.definition_of(function)
    with caller.graph.control_dependencies(None):
        copy = _internals.graph_of_definition(
            definition, input_shapes=shapes, propagate_device_spec=True
        )
    copy.originals, copy.traced = {}, traced_graph(original) if original else function
    if original:
        for child in function.children:
            _internals.add_function(copy, child)
        _restore(copy, original)
    return copy


def traced_graph(graph: tf.Graph) -> Any:
    """`graph`, or for a copy the graph that was traced. A function from Defun stands for itself."""
    return getattr(graph, "traced", graph)


def traced_op(op: tf.Operation) -> tf.Operation | None:
    """`op`, or for one in a copy the op that was traced, if that is known."""
    originals = getattr(op.graph, "originals", None)
    return op if originals is None else originals.get(op.name)


def _restore(copy: tf.Graph, original: tf.Graph) -> None:
    """What a function's definition lacks: static shapes, gradients, and where an op came from."""
    sources = {op.name: op for op in original.get_operations()}
    twins = {id(source): x for source, x in zip(original.inputs, copy.inputs, strict=True)}
    for op in copy.get_operations():
        source = sources.get(op.name)
        if source is None or source.type != op.type:
            continue
        copy.originals[op.name] = getattr(original, "originals", sources).get(op.name)
        for x, model in zip(op.outputs, source.outputs, strict=False):
            x.set_shape(model.shape)
            twins.setdefault(id(model), x)
        _internals.set_gradient(op, _internals.own_gradient(source))
        if op.type == "IdentityN":
            _internals.set_gradient(op, _gradient_in_copy(source, twins))
    for stale, new in getattr(original, "replacements", {}).items():
        if id(new) in twins:
            twins[stale] = twins[id(new)]


def _gradient_in_copy(source: tf.Operation, twins: dict[int, tf.Tensor]) -> Callable[..., Any]:
    """A tf.custom_gradient holds tensors of the graph that was traced."""

    def gradient(op: tf.Operation, *grads: tf.Tensor) -> Any:
        graph = tf.compat.v1.get_default_graph()
        capture = graph.capture
        graph.capture = lambda x, *args, **kwargs: capture(twins.get(id(x), x), *args, **kwargs)
        try:
            return _internals.any_gradient(source)(op, *grads)
        finally:
            graph.capture = capture

    return gradient


def call_instead(op: tf.Operation, attr: str, copies: Sequence[tf.Graph], library: Library) -> None:
    """Points the function, or the list of functions, in `attr` to `copies`."""
    value = op.get_attr(attr)
    functions = []
    for old, copy in zip(value if isinstance(value, list) else [value], copies, strict=True):
        known = _internals.definition_of(library.find(op, old.name)).attr
        attrs = {key: known[key] for key in _internals.FUNCTION_ATTRS if key in known}
        functions.append(_internals.function_of_graph(copy, None, attrs))
        _internals.add_function(op.graph, functions[-1].inference_fn)
    names = [tf.compat.as_str(function.name) for function in functions]
    if isinstance(value, list):
        _internals.set_functions_attr(op, attr, names)
    else:
        _internals.set_function_attr(op, attr, names[0])
    # A later gradient would go back to the old functions, which the op still knows of.
    if attr == "f":
        _internals.set_gradient(op, _internals.gradient_of_function(functions[0]))
    _internals.forget_called_graphs(op, len(copies))
