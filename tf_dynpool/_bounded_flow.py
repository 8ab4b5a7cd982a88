"""Follows the results of `size_bound` through a traced graph, and the functions that it calls.

TensorFlow's static shapes cannot tell a bounded axis from one that is merely unknown while
tracing, so this works it out, op by op. Where it cannot tell, an unknown axis counts as bounded.
"""

import enum
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_dynpool._op_table import OPS, Op, shape_inputs

Axes = frozenset[int]
_ANY = frozenset(range(16))


class Origin(enum.IntEnum):
    """What decides a value. Each takes in the ones before it."""

    CONSTANTS = enum.auto()
    ARGUMENTS = enum.auto()
    RUN = enum.auto()
    ITERATION = enum.auto()


class Facts(NamedTuple):
    # The bounded axes. A tensor list or an optional has all, if anything in it is bounded.
    axes: Axes = frozenset()
    # The entries of a vector that are computed from a bounded size. A scalar has all or none.
    sizes: Axes = frozenset()
    value_origin: Origin = Origin.CONSTANTS
    size_origin: Origin = Origin.CONSTANTS


def _join(all_facts: Iterable[Facts]) -> Facts:
    axes, sizes, values, shapes = zip(Facts(), *all_facts, strict=True)
    return Facts(frozenset().union(*axes), frozenset().union(*sizes), max(values), max(shapes))


Visitor = Callable[[tf.Operation, Sequence[Facts]], None]


def follow(graph: tf.Graph, visit: Visitor) -> None:
    """Calls `visit` with each op and the facts about its inputs, at any depth."""
    arguments = [Facts(value_origin=Origin.ARGUMENTS)] * len(graph.inputs)
    _Walk(visit, Origin.RUN).graph(graph, arguments)


class _Walk(NamedTuple):
    visit: Visitor
    # The origin of a random number here.
    fresh: Origin

    def graph(self, graph: tf.Graph, arguments: Sequence[Facts]) -> list[Facts]:
        known = {
            tensor.ref(): facts for tensor, facts in zip(graph.inputs, arguments, strict=False)
        }
        for op in graph.get_operations():
            inputs = [known.get(tensor.ref(), Facts()) for tensor in op.inputs]
            self.visit(op, inputs)
            for tensor, facts in zip(op.outputs, self.outputs(op, inputs), strict=False):
                known.setdefault(tensor.ref(), _fit(facts, tensor))
        return [known.get(tensor.ref(), Facts()) for tensor in graph.outputs]

    def outputs(self, op: tf.Operation, inputs: list[Facts]) -> list[Facts]:
        def function(attr: tf.compat.v1.NameAttrList) -> tf.Graph:
            return op.graph._get_function(attr.name).graph

        kind = op.type.removeprefix("Stateless").removeprefix("Stateful")
        if kind == "PartitionedCall":
            return self.graph(function(op.get_attr("f")), inputs)
        if kind == "While":
            return self.loop(function(op.get_attr("body")), inputs)
        if kind in ("If", "Case"):
            both = ("then_branch", "else_branch")
            branches = op.get_attr("branches") if kind == "Case" else map(op.get_attr, both)
            outcomes = [self.graph(function(branch), inputs[1:]) for branch in branches]
            choice = inputs[0].value_origin
            chosen = Facts(value_origin=choice, size_origin=choice)
            return [_join([chosen, *alternatives]) for alternatives in zip(*outcomes, strict=True)]
        results = [_result(op, inputs, index) for index in range(len(op.outputs))]
        if op.op_def.is_stateful and not _reads_fixed_variable(op):
            return [facts._replace(value_origin=self.fresh) for facts in results]
        return results

    def loop(self, body: tf.Graph, inputs: list[Facts]) -> list[Facts]:
        carried = [_at_most(facts, Origin.RUN) for facts in inputs]
        for index, (first, last) in enumerate(zip(body.inputs, body.outputs, strict=True)):
            while last.op.type == "Identity":
                last = last.op.inputs[0]
            if last is not first:
                carried[index] = carried[index]._replace(value_origin=Origin.ITERATION)
        before = None
        while carried != before:
            before = carried
            after = _Walk(self.visit, Origin.ITERATION).graph(body, before)
            carried = [_join(pair) for pair in zip(before, after, strict=True)]
        latest = max(Origin.RUN, *(max(f.value_origin, f.size_origin) for f in inputs))
        return [_at_most(facts, latest) for facts in carried]


def _at_most(facts: Facts, origin: Origin) -> Facts:
    return facts._replace(
        value_origin=min(facts.value_origin, origin), size_origin=min(facts.size_origin, origin)
    )


def _reads_fixed_variable(op: tf.Operation) -> bool:
    return op.type == "ReadVariableOp" and all(
        user.type in ("ReadVariableOp", "Identity") for user in op.inputs[0].consumers()
    )


def _unknown_axes(tensor: tf.Tensor) -> Axes:
    if tensor.shape.rank is None or tensor.dtype == tf.variant:
        return _ANY
    return frozenset(axis for axis, extent in enumerate(tensor.shape) if extent is None)


def _fit(facts: Facts, tensor: tf.Tensor) -> Facts:
    """Drops what a tensor's static shape rules out."""
    axes = facts.axes & _unknown_axes(tensor)
    is_small = tensor.shape.rank in (0, 1) and tensor.dtype != tf.variant
    return Facts(
        axes,
        facts.sizes if is_small else frozenset(),
        facts.value_origin,
        facts.size_origin if axes else Origin.CONSTANTS,
    )


def _result(op: tf.Operation, inputs: list[Facts], index: int) -> Facts:
    if op.type in ("Shape", "ShapeN", "Size"):
        axes = inputs[index].axes
        sizes = _ANY if axes and op.type == "Size" else axes
        return Facts(sizes=sizes, value_origin=inputs[index].size_origin)
    everything = _join(inputs)
    if op.type in OPS:
        return _our_result(OPS[op.type], op, inputs)._replace(value_origin=everything.value_origin)
    if not everything.axes and not everything.sizes:
        return everything
    sizes = _size_entries(op, inputs)
    # An entry that is picked out of a shape is no more unknown than its own axis.
    is_static = not sizes and op.type in ("StridedSlice", "ConcatOffset") and not everything.axes
    return Facts(
        _bounded_axes(op, inputs, op.outputs[index]),
        sizes,
        Origin.CONSTANTS if is_static else everything.value_origin,
        max(facts.value_origin if facts.sizes else facts.size_origin for facts in inputs),
    )


def _size_entries(op: tf.Operation, inputs: list[Facts]) -> Axes:
    if op.type == "Pack":
        return frozenset(entry for entry, facts in enumerate(inputs) if facts.sizes)
    if op.type in ("Identity", "Cast"):
        return inputs[0].sizes
    if op.type == "ConcatOffset":
        return offset_entries(op, inputs)
    if op.type == "StridedSlice" and op.inputs[0].shape.rank == 1 and op.inputs[0].shape[0]:
        limits = [tf.get_static_value(tensor) for tensor in op.inputs[1:]]
        if not any(limit is None for limit in limits):
            begin, end, step = (int(limit[0]) for limit in limits)
            entries = range(op.inputs[0].shape[0])
            if op.get_attr("shrink_axis_mask"):
                return _ANY if entries[begin] in inputs[0].sizes else frozenset()
            first = None if op.get_attr("begin_mask") else begin
            picked = entries[first : None if op.get_attr("end_mask") else end : step]
            return frozenset(i for i, entry in enumerate(picked) if entry in inputs[0].sizes)
    return _ANY if any(facts.sizes for facts in inputs) else frozenset()


def offset_entries(offsets: tf.Operation, inputs: Sequence[Facts]) -> Axes:
    """The axis of a `ConcatOffset` op, if a part before the last is bounded along it."""
    axis = offsets.inputs[0]
    if axis.op.type == "FloorMod":
        axis = axis.op.inputs[0]
    rank = offsets.inputs[1].shape[0] or len(_ANY)
    return _join(inputs[1:-1]).sizes & {int(tf.get_static_value(axis) or 0) % rank}


def _bounded_axes(op: tf.Operation, inputs: list[Facts], output: tf.Tensor) -> Axes:
    rank = output.shape.rank
    if op.type == "Transpose" and (order := tf.get_static_value(op.inputs[1])) is not None:
        return frozenset(axis for axis, source in enumerate(order) if source in inputs[0].axes)
    axes: set[int] = set()
    for tensor, facts in zip(op.inputs, inputs, strict=True):
        if facts.sizes and tensor.dtype.is_integer:
            axes |= facts.sizes if tensor.shape == [rank] else _ANY
        if facts.axes and tensor.shape.rank == rank and op.type != "Reshape":
            axes |= facts.axes
        elif facts.axes:
            # Most ops keep the batch first, and that is often unknown but not bounded.
            merges = op.type == "Reshape" and _unknown_axes(output) == {0}
            axes |= _ANY if 0 in facts.axes or merges else _ANY - {0}
            axes |= _unknown_axes(output) if 0 not in _unknown_axes(tensor) else set()
    return frozenset(axes)


def _our_result(ours: Op, op: tf.Operation, inputs: list[Facts]) -> Facts:
    if "size_bound" not in ours.own_attrs:
        return inputs[ours.data.index("like") if "like" in ours.data else 0]
    rank = op.outputs[0].shape.rank
    count = op.get_attr("spatial_rank") if "spatial_rank" in ours.attrs else 2
    end = (rank or 0) - (op.get_attr("data_format") == b"NHWC")
    spatial = _ANY if rank is None else frozenset(range(end - count, end))
    arguments = ours.shared_arguments(inputs, op.get_attr)
    geometry = _join(shape_inputs(arguments))
    follows_input = "ksize" in arguments or arguments.get("scale")
    follows_input = follows_input or arguments.get("preserve_aspect_ratio")
    axes = inputs[0].axes if follows_input else inputs[0].axes - spatial
    origin = inputs[0].size_origin if axes else Origin.CONSTANTS
    if op.get_attr("size_bound") and geometry.value_origin > Origin.CONSTANTS:
        axes, origin = axes | spatial, max(origin, geometry.value_origin, Origin.RUN)
    return Facts(axes, size_origin=origin)
