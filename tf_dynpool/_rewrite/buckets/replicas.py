"""Compiles each replica's part of a step that runs under a MirroredStrategy.

XLA compiles for one device, but such a step spans several. So we trace the step as Keras would run
it uncompiled, and then split the graph. A replica's part is everything that its device computes
from its own data before it needs a result from another replica's data. That is usually the forward
pass, the gradients and the metrics. Each part becomes a bucketed function. The rest, such as the
all-reduce and the optimizer, stays as it was traced.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.buckets import pitfalls
from tf_dynpool._rewrite.buckets.marking import marked
from tf_dynpool._rewrite.graphs import Library, in_order

_COMMUNICATION = ("Nccl", "Collective")
Tensors = dict[int, tf.Tensor]


def compiling_each_replica(
    step: Callable[..., Any], growth: float, name: str
) -> Callable[..., Any]:
    """Returns a function to trace instead of `step`. Both take one nest of tensors."""

    def run(nest: Any) -> Any:
        leaves = tf.nest.flatten(nest, expand_composites=True)
        data = list(filter(tf.is_tensor, leaves))

        def flat_step(*tensors: tf.Tensor) -> Any:
            given = iter(tensors)
            flat = [next(given) if tf.is_tensor(leaf) else leaf for leaf in leaves]
            return step(tf.nest.pack_sequence_as(nest, flat, expand_composites=True))

        traced = tf.function(flat_step, autograph=False).get_concrete_function(*data)
        graph = traced.graph
        pitfalls.refuse(graph)
        tensors = dict(zip(map(id, graph.inputs), [*data, *traced.captured_inputs], strict=True))
        ops = [op for op in in_order(graph, graph.outputs) if op.type != "Placeholder"]
        before, parts, after = _split(ops, graph.inputs[: len(data)])
        _copy(graph, before, tensors)
        needed = {id(x) for op in after for x in op.inputs} | set(map(id, graph.outputs))
        for device, part in parts.items():
            results = [x for op in part for x in op.outputs if id(x) in needed]
            body = _body(graph, _with_sources(part, before), tensors, results)
            with tf.device(device):
                compiled = tf.function(marked(body, growth, name), autograph=False)()
            tensors.update(zip(map(id, results), compiled, strict=True))
        _copy(graph, after, tensors)
        outputs = iter(tensors[id(x)] for x in graph.outputs)
        return tf.nest.map_structure(
            lambda x: x if x is None else next(outputs),
            traced.structured_outputs,
            expand_composites=True,
        )

    return run


def _split(
    ops: Sequence[tf.Operation], data: Sequence[tf.Tensor]
) -> tuple[list[tf.Operation], dict[str, list[tf.Operation]], list[tf.Operation]]:
    """Splits `ops` into those that do not depend on `data`, each device's part, and the rest."""
    before, parts, after = [], defaultdict(list), []
    # For each op that depends on the data: the device whose part contains it, or None.
    owners: dict[tf.Operation, str | None] = {}
    sources = {x.op for x in data}
    for op in ops:
        # TensorFlow chains all stateful ops with control edges, even across replicas that share no
        # resource. Ignore the edges between such replicas.
        controls = (c for c in op.control_inputs if not owners.get(c) or not _are_apart(c, op))
        needs = [*(x.op for x in op.inputs), *controls]
        devices = {owners[need] for need in needs if need in owners}
        if not devices and sources.isdisjoint(needs):
            before.append(op)
        elif op.device and devices <= {op.device} and not op.type.startswith(_COMMUNICATION):
            owners[op] = op.device
            parts[op.device].append(op)
        else:
            owners[op] = None
            after.append(op)
    return before, parts, after


def _are_apart(first: tf.Operation, second: tf.Operation) -> bool:
    own, other = ({id(x) for x in op.inputs if x.dtype == tf.resource} for op in (first, second))
    return first.device != second.device and own.isdisjoint(other)


def _with_sources(
    part: Sequence[tf.Operation], before: Sequence[tf.Operation]
) -> list[tf.Operation]:
    """Returns `part`, preceded by the stateless ops in `before` that it depends on.

    Each part needs its own copy of these, because XLA must see the constants that decide shapes.
    """
    wanted, sources = {x.op for op in part for x in op.inputs}, []
    for op in reversed(before):
        if op in wanted and not _internals.is_stateful(op):
            sources.append(op)
            wanted.update(x.op for x in op.inputs)
    return [*reversed(sources), *part]


def _body(
    graph: tf.Graph, ops: Sequence[tf.Operation], outside: Tensors, results: Sequence[tf.Tensor]
) -> Callable[[], list[tf.Tensor]]:
    def run() -> list[tf.Tensor]:
        tensors = dict(outside)
        _copy(graph, ops, tensors, keeps_devices=False)
        return [tensors[id(x)] for x in results]

    return run


def _copy(
    graph: tf.Graph, ops: Iterable[tf.Operation], tensors: Tensors, keeps_devices: bool = True
) -> None:
    """Copies `ops` into the function being traced, which keeps their side effects in order."""
    library = Library(graph)
    # Add every function, since one from Defun does not add the functions that it calls.
    for function in _internals.functions_of(graph).values():
        _internals.add_function(tf.compat.v1.get_default_graph(), function)
    for op in ops:
        with tf.device(op.device if keeps_devices else None):
            copies = library.clone(op, [tensors[id(x)] for x in op.inputs], {})
        for old, new in zip(op.outputs, copies, strict=True):
            new.set_shape(old.shape)
            if old.dtype in (tf.resource, tf.variant):
                _internals.copy_handle_data(old, new)
            tensors[id(old)] = new
