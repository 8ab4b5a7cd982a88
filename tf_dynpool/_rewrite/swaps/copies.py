"""Copies the functions that a graph calls, so that their ops can be swapped for ours.

The original functions must not change, because they may have other callers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.graphs import Library


def copy_function(function: Any, caller: tf.Operation, arguments: Sequence[tf.Tensor]) -> tf.Graph:
    """Returns a copy of the function's graph, with two extra attributes.

    `traced` is the graph that was originally traced. `originals` maps the name of each op in the
    copy to the matching op in `traced`.
    """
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
    """For a copy, the graph that was originally traced. Any other graph is returned as it is.

    A function from Defun has no graph, so for its copy this returns the function.
    """
    return getattr(graph, "traced", graph)


def traced_op(op: tf.Operation) -> tf.Operation | None:
    """For an op in a copy, the op that was originally traced, or None if unknown. Else `op`."""
    originals = getattr(op.graph, "originals", None)
    return op if originals is None else originals.get(op.name)


def _restore(copy: tf.Graph, original: tf.Graph) -> None:
    """Restores what a function definition lacks: static shapes, gradients and each op's origin."""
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
    """The gradient function of `source`, changed to capture the tensors of the copy.

    The function of a `tf.custom_gradient` refers to tensors of the original graph. `twins` maps
    their ids to the matching tensors in the copy.
    """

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
    """Makes `op` call `copies` instead of the function or functions in its attribute `attr`."""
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
    # The op still refers to the old functions, and a later gradient would otherwise use them.
    if attr == "f":
        _internals.set_gradient(op, _internals.gradient_of_function(functions[0]))
    _internals.forget_called_graphs(op, len(copies))
