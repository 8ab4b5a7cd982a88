"""Visits the ops of a traced graph in dependency order, and replaces their outputs in place."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence

import tensorflow as tf

from tf_dynpool import _internals

_NOTHING = contextlib.nullcontext()


class Walker:
    """A subclass decides in `visit` what replaces each op. The ops that it adds are visited too."""

    def __init__(self, graph: tf.Graph) -> None:
        self.graph = graph
        self.has_changed = False
        # Identifies the XLA cluster that new ops join. A tensor from one cluster must not be used
        # in another.
        self.cluster: frozenset[tuple[str, bytes]] = frozenset()
        self._visited: set[tf.Operation] = set()
        self._new_tensors: dict[int, tf.Tensor] = {}
        self._old_tensors: dict[int, tf.Tensor] = {}
        self._new_ops: dict[tf.Operation, list[tf.Operation]] = {}

    def visit(self, op: tf.Operation) -> Sequence[tf.Tensor] | None:
        """Returns the tensors that replace the outputs of `op`, or None to keep the op."""
        raise NotImplementedError

    def run(self) -> None:
        graph = self.graph
        effects = [op for op in graph.get_operations() if _internals.is_stateful(op)]
        with graph.as_default():
            self._reach([*effects, *graph.control_outputs, *(t.op for t in graph.outputs)])
            # Also visit the ops that no output depends on, since a later gradient may need them.
            while rest := [op for op in graph.get_operations() if op not in self._visited]:
                self._reach(rest)
        graph.replacements = self._new_tensors
        graph.outputs[:] = map(self.current, graph.outputs)
        graph.control_outputs[:] = self._current_ops(graph.control_outputs)
        self._hide_replaced_ops()

    def current(self, tensor: tf.Tensor) -> tf.Tensor:
        """The replacement of `tensor`, or `tensor` itself. Visits its op first if necessary."""
        if tensor.op not in self._visited:
            self._reach([tensor.op])
        return self.replacement(tensor)

    def replacement(self, tensor: tf.Tensor) -> tf.Tensor:
        return self._new_tensors.get(id(tensor), tensor)

    def original(self, tensor: tf.Tensor) -> tf.Tensor:
        """The tensor that `tensor` has replaced, or `tensor` itself if it replaced none."""
        return self._old_tensors.get(id(tensor), tensor)

    def _set_inputs(self, op: tf.Operation, tensors: Iterable[tf.Tensor]) -> None:
        for index, (old, new) in enumerate(zip(op.inputs, tensors, strict=True)):
            if new is not old:
                _internals.update_input(op, index, new)
                self.has_changed = True

    @contextlib.contextmanager
    def beside(self, op: tf.Operation) -> Iterator[None]:
        """New ops get the name, device, control inputs, cluster and colocation of `op`."""
        graph, before = self.graph, self.cluster
        attrs = _internals.cluster_attrs(op).items()
        self.cluster = frozenset((name, value.SerializeToString()) for name, value in attrs)
        try:
            with (
                graph.name_scope(f"{op.name}/"),
                graph.device(op.device) if op.device else _NOTHING,
                graph.control_dependencies(op.control_inputs) if op.control_inputs else _NOTHING,
                _internals.placing_like(op, not self._groups.isdisjoint(op.colocation_groups())),
            ):
                yield
        finally:
            self.cluster = before

    def abandon_ops_after(self, count: int) -> None:
        """Leaves all but the first `count` ops out of the function, unless one is used later."""
        for op in self.graph.get_operations()[count:]:
            self._visited.add(op)
            self._new_ops.setdefault(op, [])

    @functools.cached_property
    def _groups(self) -> set[bytes]:
        """The colocation groups that some op has joined, ignoring each op's own default group."""
        return {
            group
            for op in self.graph.get_operations()
            for group in op.colocation_groups()
            if group != f"loc:@{op.name}".encode()
        }

    def _hide_replaced_ops(self) -> None:
        """Leaves the replaced ops that nothing uses out of the graph's function.

        An op cannot be removed from a graph. But TensorFlow builds the function from
        `get_operations()`, so we override that method.
        """
        graph, replaced = self.graph, self._new_ops

        def is_used(op: tf.Operation) -> bool:
            users = (user for output in op.outputs for user in output.consumers())
            return op in replaced[op] or any(
                user not in replaced or is_used(user) for user in users
            )

        hidden, listed = {op for op in replaced if not is_used(op)}, graph.get_operations
        graph.get_operations = lambda: [op for op in listed() if op not in hidden]

    def _current_ops(self, old: Iterable[tf.Operation]) -> list[tf.Operation]:
        return list(dict.fromkeys(new for op in old for new in self._new_ops.get(op, [op])))

    def _reach(self, roots: Sequence[tf.Operation]) -> None:
        """Visits `roots`, each after its dependencies. Graphs are too deep for recursion."""
        stack = list(reversed(roots))
        while stack:
            op = stack[-1]
            if op in self._visited:
                stack.pop()
                continue
            needs = [t.op for t in op.inputs] + op.control_inputs
            waiting = [need for need in needs if need not in self._visited]
            if waiting:
                stack += reversed(waiting)
            else:
                self._visit(stack.pop(), any(need in self._new_ops for need in needs))

    def _visit(self, op: tf.Operation, follows_replaced_op: bool) -> None:
        self._visited.add(op)
        if follows_replaced_op:
            self._set_inputs(op, list(map(self.replacement, op.inputs)))
            controls = self._current_ops(op.control_inputs)
            _internals.remove_control_inputs(op)
            _internals.add_control_inputs(op, controls)
        results = self.visit(op)
        if results is None:
            return
        results = [self.current(result) for result in results]
        for old, new in zip(op.outputs, results, strict=True):
            self._new_tensors[id(old)], self._old_tensors[id(new)] = new, old
        self._new_ops[op] = [result.op for result in results]
        self.has_changed = True


def clone(op: tf.Operation, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Copies `op` onto other inputs of the same dtypes, and returns the outputs of the copy.

    Call it inside `Walker.beside(op)`.
    """
    graph, dtypes = tf.compat.v1.get_default_graph(), [output.dtype for output in op.outputs]
    attrs = _internals.attrs_for_clone(op)
    twin = _internals.create_op(graph, op.type, list(inputs), dtypes, attrs=attrs)
    _internals.set_gradient(twin, _internals.own_gradient(op))
    return list(twin.outputs)
