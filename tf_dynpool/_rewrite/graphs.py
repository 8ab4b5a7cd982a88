"""Reads traced graphs and the functions that they call, and copies their ops."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals


def in_order(graph: tf.Graph, outputs: Sequence[tf.Tensor]) -> Iterator[tf.Operation]:
    """The ops with side effects, and all ops that they or `outputs` need, in dependency order."""
    effects = [op for op in graph.get_operations() if _internals.is_stateful(op)]
    return needed_by([*effects, *graph.control_outputs, *(x.op for x in outputs)])


def needed_by(roots: Sequence[tf.Operation]) -> Iterator[tf.Operation]:
    # Use an explicit stack, because graphs are too deep for recursion.
    seen, stack = set(), [(op, False) for op in reversed(roots)]
    while stack:
        op, is_ready = stack.pop()
        if is_ready:
            yield op
        elif op not in seen:
            seen.add(op)
            needs = [*(x.op for x in op.inputs), *op.control_inputs]
            stack += [(op, True), *((need, False) for need in reversed(needs))]


def function_names(node: Any) -> list[str]:
    """The names of the functions in the attributes of a NodeDef."""
    called = (f for value in node.attr.values() for f in (value.func, *value.list.func))
    return [function.name for function in called if function.name]


def is_handed_on(body: tf.Graph, index: int) -> bool:
    """Whether a loop's body passes the loop variable at `index` through unchanged."""
    tensor = body.outputs[index]
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor is body.inputs[index] or tensor.dtype == tf.resource


class Library:
    """A graph, and the functions that it calls at any depth."""

    def __init__(self, graph: tf.Graph) -> None:
        self._graph, self._functions = graph, dict[str, Any]()
        waiting = list(_internals.functions_of(graph).values())
        while waiting:
            function = waiting.pop()
            if (name := tf.compat.as_str(function.name)) not in self._functions:
                self._functions[name] = function
                waiting += getattr(function, "children", ())

    def find(self, op: tf.Operation, name: str) -> Any:
        # Look in the op's own graph first. Taking a gradient makes its ops call new functions.
        return _internals.functions_of(op.graph).get(name) or self._functions.get(name)

    def graph(self, op: tf.Operation, name: str) -> tf.Graph:
        return self._graph_of(self.find(op, name))

    def _graph_of(self, function: Any) -> tf.Graph:
        if graph := getattr(function, "graph", None):
            return graph
        # A function from Defun has only a definition, and does not list the functions it calls.
        with tf.Graph().as_default() as outer:
            for other in self._functions.values():
                _internals.add_function(outer, other)
            return _internals.graph_of_definition(_internals.definition_of(function))

    def holds(
        self, is_wanted: Callable[[tf.Operation], bool], op: tf.Operation | None = None
    ) -> bool:
        """Whether any op in the graph or its functions satisfies `is_wanted`.

        With `op`, searches only the functions that `op` calls, at any depth.
        """
        if op is None and any(map(is_wanted, self._graph.get_operations())):
            return True
        names = self._functions if op is None else function_names(op.node_def)
        waiting = [self.find(op, name) if op else self._functions[name] for name in names]
        while waiting:
            answers = _answers.setdefault(function := waiting.pop(), {})
            if is_wanted not in answers:
                ops = self._graph_of(function).get_operations()
                answers[is_wanted] = any(map(is_wanted, ops))
            if answers[is_wanted]:
                return True
            waiting += getattr(function, "children", ()) if op else ()
        return False

    def graph_with(self, is_wanted: Callable[[tf.Operation], bool]) -> tf.Graph | None:
        """The graph of the first function that has an op which satisfies `is_wanted`."""
        graphs = map(self._graph_of, self._functions.values()) if self.holds(is_wanted) else ()
        return next((g for g in graphs if any(map(is_wanted, g.get_operations()))), None)

    def clone(
        self, op: tf.Operation, inputs: Sequence[tf.Tensor], changed: Mapping[str, Any]
    ) -> list[tf.Tensor]:
        """Copies `op` to the default graph with the attributes `changed`. Returns its outputs."""
        graph, node = tf.compat.v1.get_default_graph(), op.node_def
        if op.type != "Const":
            for name in (op.type, *function_names(node)):
                if function := self.find(op, name):
                    _internals.add_function(graph, function)
        attrs = {k: v for k, v in node.attr.items() if k not in _internals.ATTRS_OF_ONE_GRAPH}
        dtypes = [x.dtype for x in op.outputs]
        new = _internals.create_op(
            graph, op.type, list(inputs), dtypes, name=op.name, attrs={**attrs, **changed}
        )
        return list(new.outputs)


_answers: weakref.WeakKeyDictionary[Any, dict[Any, bool]] = weakref.WeakKeyDictionary()
