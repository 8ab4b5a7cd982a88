"""Calls, branches and loops. Others may share their functions, so a repair works on copies."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.copies import call_instead, copy_function, find_function
from tf_dynpool._rewrite.flow import Facts, Flow, Kept, Outcome, Unproven, rule
from tf_dynpool._rewrite.results import finish
from tf_dynpool._rewrite.sizes import Origin, Size, fresh, is_bounded, origin_of
from tf_dynpool._rewrite.values import as_value

_STAND_INS = ("FakeParam", "OptionalNone")
_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_LOOPS = ("While", "StatelessWhile")
_SOURCES = {*OPS, "BoundedWindow"}
_contents: weakref.WeakKeyDictionary[Any, "_Contents"] = weakref.WeakKeyDictionary()
# The results of graphs that were repaired as they were traced, if they hold no shape or size.
_sealed: weakref.WeakKeyDictionary[tf.Graph, list[Facts]] = weakref.WeakKeyDictionary()


class _Contents(NamedTuple):
    has_bound: bool
    has_swappable: bool
    has_control_flow: bool


def _is_bounding(node: Any) -> bool:
    has_bound = "size_bound" in node.attr and bool(node.attr["size_bound"].list.i)
    return has_bound or ("starts_bounds" in node.attr and node.attr["starts_bounds"].b)


def _is_swappable(op_type: str) -> bool:
    return op_type in flow.RULES and flow.RULES[op_type].is_swap


def _contents_of(function: Any) -> _Contents:
    if function not in _contents:
        nodes = _internals.definition_of(function).node_def
        _contents[function] = _Contents(
            any(node.op in _SOURCES and _is_bounding(node) for node in nodes),
            any(_is_swappable(node.op) for node in nodes),
            any(node.op in _BRANCHES + _LOOPS for node in nodes),
        )
    return _contents[function]


def _holds_bound(function: Any) -> bool:
    return _contents_of(function).has_bound


def _holds_swappable(function: Any) -> bool:
    return _contents_of(function).has_swappable


def uses_size_bound(graph: tf.Graph) -> bool:
    """A graph's library has the functions that it calls, at any depth."""
    own = (op.node_def for op in graph.get_operations() if op.type in _SOURCES)
    return any(map(_is_bounding, own)) or any(
        map(_holds_bound, _internals.functions_of(graph).values())
    )


def has_swappable_ops(graph: tf.Graph) -> bool:
    return any(_is_swappable(op.type) for op in graph.get_operations()) or any(
        map(_holds_swappable, _internals.functions_of(graph).values())
    )


def has_control_flow(graph: tf.Graph) -> bool:
    return any(op.type in _BRANCHES + _LOOPS for op in graph.get_operations()) or any(
        _contents_of(function).has_control_flow
        for function in _internals.functions_of(graph).values()
    )


def note_results(finished: Flow) -> None:
    """Spares the callers of a training step a second walk through it."""
    results = [(x.dtype.is_floating, finished.facts(x)) for x in finished.graph.outputs]
    if not any(facts.is_bounded if is_float else _is_reached(facts) for is_float, facts in results):
        _sealed[finished.graph] = [Facts(None, False, Origin.RUN, f.has_sizes) for _, f in results]


def _is_reached(facts: Facts) -> bool:
    return facts.is_bounded or facts.has_sizes


def _takes_bounded_inputs(op: tf.Operation) -> bool:
    return any(_is_reached(flow.current().facts(x)) for x in op.inputs)


def _matters(op: tf.Operation, names: Sequence[str]) -> bool:
    """Whether anything bounded enters the functions or may arise in them, or an op be swapped."""
    return _takes_bounded_inputs(op) or _any(_holds_bound, op, names) or _may_swap(op, names)


def _may_swap(op: tf.Operation, names: Sequence[str]) -> bool:
    return flow.current().trace.may_swap and _any(_holds_swappable, op, names)


def _any(holds: Callable[[Any], bool], op: tf.Operation, names: Sequence[str]) -> bool:
    """Of the functions of `op`, and those that they call."""
    waiting = [find_function(op.graph, name) for name in names]
    while waiting:
        function = waiting.pop()
        if holds(function):
            return True
        waiting += getattr(function, "children", ())
    return False


def _follow(
    op: tf.Operation, name: str, inputs: Sequence[tf.Tensor], arguments: Sequence[Facts]
) -> Flow:
    outer = flow.current()
    random_origin = Origin.ITERATION if op.type.endswith("While") else outer.random_origin
    copy = copy_function(op.graph, name, inputs)
    inner = Flow(copy, arguments, outer.trace, [*outer.callers, op], random_origin)
    inner.is_needed = outer.is_needed
    inner.run()
    return inner


def _results(inner: Flow) -> list[Facts]:
    return [inner.all_facts(output) for output in inner.graph.outputs]


def _adopt(op: tf.Operation, attr: str, flows: Sequence[Flow]) -> None:
    if any(inner.has_changed for inner in flows):
        call_instead(op, attr, [inner.graph for inner in flows])
        flow.current().has_changed = True


@rule("PartitionedCall", "StatefulPartitionedCall", is_source=True)
def _call(op: tf.Operation) -> Outcome:
    name = op.get_attr("f").name
    original = getattr(find_function(op.graph, name), "graph", None)
    sealed = _sealed.get(original) if original else None
    # For a gradient, a function gains results.
    is_sealed = sealed is not None and len(sealed) == len(op.outputs)
    if is_sealed and not (_takes_bounded_inputs(op) or _may_swap(op, [name])):
        return Kept(*sealed or ())
    if not _matters(op, [name]):
        return None
    inner = _follow(op, name, op.inputs, list(map(flow.current().all_facts, op.inputs)))
    outcome = Kept(*_results(inner))
    # A copy is compiled anew, so a function that needs nothing more stays.
    is_finished = hasattr(original, "repaired_results")
    inner.has_changed |= _internals.is_compiled_call(op) and not is_finished
    if inner.has_changed:
        finish(inner)
    _adopt(op, "f", [inner])
    return outcome


@rule(*_BRANCHES, is_source=True)
def _branch(op: tf.Operation) -> Outcome:
    attrs = ["branches"] if op.type.endswith("Case") else ["then_branch", "else_branch"]
    names = {attr: [f.name for f in tf.nest.flatten(op.get_attr(attr))] for attr in attrs}
    if not _matters(op, tf.nest.flatten(names)):
        return None
    choice, *arguments = map(flow.current().all_facts, op.inputs)
    flows = {
        attr: [_follow(op, n, op.inputs[1:], arguments) for n in names[attr]] for attr in attrs
    }
    branches = [inner for attr in attrs for inner in flows[attr]]
    results = []
    for index, output in enumerate(op.outputs):
        # For its gradient, each branch has stand-ins for what only the others compute.
        kinds = [inner.graph.outputs[index].op.type for inner in branches]
        actual = [b for b, kind in zip(branches, kinds, strict=True) if kind not in _STAND_INS]
        alternatives = [inner.all_facts(inner.graph.outputs[index]) for inner in actual or branches]
        facts = _either(alternatives, max(choice.origin, Origin.RUN))
        flow.current().note(output, facts)
        if flow.current().trace.needs_fences:
            for inner in branches:
                _hide_stand_in(inner, index)
        results.append(_static_again(output, facts) if "FakeParam" in kinds else output)
    for attr in attrs:
        _adopt(op, attr, flows[attr])
    # Or TensorFlow would fold the shape of such a result to the zeros of its stand-in.
    declared = [tf.TensorShape(shape) for shape in op.get_attr("output_shapes")]
    loose = [tf.TensorShape([n or None for n in s]) if s.rank else s for s in declared]
    _internals.set_shapes_attr(op, "output_shapes", loose)
    return results


def _hide_stand_in(branch: Flow, index: int) -> None:
    """XLA:GPU folds an empty one to a constant, and then fails or aborts for want of its size."""
    graph, stand_in = branch.graph, branch.graph.outputs[index]
    if stand_in.op.type != "FakeParam" or stand_in.shape.num_elements() != 0:
        return
    sources = [x for x in graph.inputs if branch.known(x).is_bounded and x.dtype != tf.variant]
    if not sources:
        problem = "with a gradient, on a GPU, where only a branch bounds the size"
        return flow.current().doubt(branch.callers[-1], Unproven(problem))
    with graph.as_default():
        # Zero, which XLA learns only in the run.
        zero = tf.minimum(tf.raw_ops.Size(input=sources[0]), 0)
        capacity = [n or 1 for n in stand_in.shape]
        sizes = [n or zero for n in stand_in.shape]
        graph.outputs[index] = ops.bounded_window(stand_in, sizes, capacity, [0] * len(sizes))
    branch.has_changed = True


def _static_again(output: tf.Tensor, facts: Facts) -> tf.Tensor:
    """A stand-in has 0 for each size that TensorFlow does not know, so XLA bounds those axes."""
    if facts.shape is None or output.dtype == tf.variant or facts.has_sizes:
        return output
    declared = output.shape.with_rank(len(facts.shape))
    if all(known or is_bounded(size) for size, known in zip(facts.shape, declared, strict=True)):
        return output
    keeps_size = [is_bounded(size) for size in facts.shape]
    loose = tuple(size if is_bounded(size) else fresh(Origin.RUN) for size in facts.shape)
    flow.current().note(output, facts._replace(shape=loose, is_bounded=True))
    shape = tf.raw_ops.Shape(input=output)
    extents = ops.bounded_capacity(shape, [])
    sizes = [(shape if keeps else extents)[axis] for axis, keeps in enumerate(keeps_size)]
    result = flow.current().current(ops.bounded_window(output, sizes, extents, [0] * len(sizes)))
    flow.current().note(result, facts)
    return result


def _either(alternatives: Sequence[Facts], origin: Origin) -> Facts:
    if len(alternatives) == 1:
        return alternatives[0]
    origin = max(origin, *(facts.origin for facts in alternatives))
    has_sizes = any(facts.has_sizes for facts in alternatives)
    shapes = [facts.shape for facts in alternatives if facts.shape is not None]
    if len(shapes) < len(alternatives) or len(set(map(len, shapes))) > 1:
        return Facts(None, any(facts.is_bounded for facts in alternatives), origin, has_sizes)

    def size(*sizes: Size) -> Size:
        # XLA bounds an axis on which the branches differ.
        differ = any(map(is_bounded, sizes)) or all(isinstance(n, int) for n in sizes)
        if len(set(sizes)) == 1:
            return sizes[0]
        return fresh(max(origin, *map(origin_of, sizes)) if differ else Origin.CONSTANTS)

    def entry(*entries: Size) -> Size:
        return entries[0] if len(set(entries)) == 1 else fresh(origin, ("any", *entries))

    shape = tuple(map(size, *shapes))
    known = [facts.value for facts in alternatives if facts.value is not None]
    value = None
    if len(known) == len(alternatives) and len({entries.shape for entries in known}) == 1:
        value = as_value(np.frompyfunc(entry, len(known), 1)(*known))
    return Facts(shape, any(map(is_bounded, shape)), origin, has_sizes, value)


@rule(*_LOOPS, is_source=True)
def _loop(op: tf.Operation) -> Outcome:
    outer, names = flow.current(), [op.get_attr(attr).name for attr in ("body", "cond")]
    if not _matters(op, names):
        return None
    first = list(map(outer.all_facts, op.inputs))
    definition = _internals.definition_of(find_function(op.graph, names[0]))
    is_fixed = _invariants(definition)
    carried = [
        facts if fixed else _varying(facts, x.dtype == tf.variant)
        for x, facts, fixed in zip(op.inputs, first, is_fixed, strict=True)
    ]
    known_doubts, before = len(outer.trace.doubts), None
    changing: set[Size] = set()
    while before is None or any(a is not b for a, b in zip(before, carried, strict=True)):
        del outer.trace.doubts[known_doubts:]
        before, body = carried, _follow(op, names[0], op.inputs, carried)
        carried = [
            _widened(old, new, x.dtype == tf.variant, changing)
            for old, new, x in zip(before, _results(body), op.inputs, strict=True)
        ]
    for index, (start, facts, last) in enumerate(zip(first, carried, _results(body), strict=True)):
        if op.inputs[index].dtype != tf.variant and facts.is_bounded and facts.shape != last.shape:
            _keep_capacity(op, body, index, start, facts)
    _adopt(op, "body", [body])
    _adopt(op, "cond", [_follow(op, names[1], op.inputs, carried)])
    origin = max(outer.random_origin, *(facts.origin for facts in first))
    return Kept(
        *(f if fixed else _after(f, origin) for f, fixed in zip(carried, is_fixed, strict=True))
    )


def _invariants(body: Any) -> list[bool]:
    """Which of a loop's variables its body only hands on."""
    sources = {node.name: node.input[0] for node in body.node_def if node.op == "Identity"}
    results = [body.ret[result.name] for result in body.signature.output_arg]
    for index, name in enumerate(results):
        while (source := sources.get(name.partition(":")[0])) is not None:
            results[index] = name = source
    return [a.name == name for a, name in zip(body.signature.input_arg, results, strict=True)]


def _varying(facts: Facts, is_list: bool) -> Facts:
    """The value of a list is that of any element, which still holds."""
    return facts._replace(origin=Origin.ITERATION, value=facts.value if is_list else None)


def _widened(before: Facts, after: Facts, is_list: bool, changing: set[Size]) -> Facts:
    """What holds in every iteration. It is `before` itself, if that does.

    `changing` has the symbols for sizes that change in this loop, as opposed to one around it.
    """

    def size(old: Size, new: Size) -> Size:
        if old == new or old in changing or not (is_bounded(old) or is_bounded(new)):
            return old
        changing.add(symbol := fresh(Origin.ITERATION))
        return symbol

    widened = before._replace(has_sizes=before.has_sizes or after.has_sizes)
    # Once a rank is lost it stays so, or the search for a fixed point would never end.
    has_lost_rank = before.shape is None and before.is_bounded
    if is_list and not has_lost_rank and len(before.shape or ()) < len(after.shape or ()):
        # It was empty.
        widened = after._replace(origin=before.origin)
    elif before.shape is not None and after.is_bounded | before.is_bounded:
        if after.shape is None or len(after.shape) != len(before.shape):
            return Facts(None, True, Origin.ITERATION)
        shape = tuple(map(size, before.shape, after.shape))
        widened = widened._replace(shape=shape, is_bounded=True)
    return before if widened[:4] == before[:4] else widened


def _keep_capacity(op: tf.Operation, body: Flow, index: int, start: Facts, carried: Facts) -> None:
    """XLA wants a loop's variable to keep its buffer."""
    pairs = zip(start.shape or (), carried.shape or (), strict=False)
    if carried.shape is None or any(is_bounded(b) and not is_bounded(a) for a, b in pairs):
        way_out = (
            "Give it that size_bound before the loop, or resize it to a fixed size in the body"
        )
        flow.current().doubt(op, Unproven("with a variable that becomes bounded", way_out))
        return
    graph = body.graph
    with graph.as_default():
        result, rank = graph.outputs[index], len(carried.shape)
        extents = ops.bounded_capacity(tf.shape(graph.inputs[index], tf.int32), [])
        graph.outputs[index] = ops.bounded_window(
            result, tf.shape(result, tf.int32), extents, [0] * rank
        )
    body.has_changed = True


def _after(facts: Facts, origin: Origin) -> Facts:
    """Once the loop is over, what varied in it is settled."""
    shape = facts.shape and tuple(
        fresh(origin) if origin_of(size) == Origin.ITERATION else size for size in facts.shape
    )
    return facts._replace(shape=shape, origin=origin)
