"""Rules for calls, branches and loops.

A call is inlined. A branch or loop body is built twice. First a *dry run* builds it in the
enclosing graph, only to learn the forms of its results (see `repairs/forms.py`). XLA drops those
ops, because only their shapes are read. The real branch or loop then carries the tensors of those
forms, and the first failed check.

See `repairs/__init__.py` for the terms used here.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite.graphs import is_handed_on
from tf_dynpool._rewrite.repairs import checks, forms, triggers
from tf_dynpool._rewrite.repairs.buffers import join_leading
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.symbols import clock
from tf_dynpool._rewrite.sizes.values import Item, Unproven, Value

# The limit on a loop's dry runs. Each round finds another size that varies, and real loops need two
# or three rounds.
_MOST_ROUNDS = 20


def _is_left_alone(context: Context, op: tf.Operation) -> bool:
    return not (context.settings.has_bounds or context.library.holds(triggers.needs_checks, op))


@rule("PartitionedCall", "StatefulPartitionedCall", always=True)
def _call(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    if _is_left_alone(context, op):
        return context.keep(op, inputs)
    name = op.get_attr(triggers.AS_WRITTEN if triggers.AS_WRITTEN in op.node_def.attr else "f").name
    if "non_max_suppression_padded_v2" in name and any(x.is_bounded for x in inputs[:2]):
        # That function divides the number of scores by the number of boxes. The division cancels
        # once the two sizes are joined.
        inputs = [*join_leading(context, inputs[:2]), *inputs[2:]]
    return context.call(context.library.graph(op, name), inputs, len(op.outputs))


@rule("FakeParam", "OptionalNone", "OptionalFromValue", "OptionalGetValue", always=True)
def _optional(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    """Passes a branch's intermediate tensor through, or returns None for a missing one.

    For the gradient, TensorFlow gives each branch an output for every intermediate tensor, even for
    those that only another branch computes.
    """
    if not context.settings.has_bounds:
        return context.keep(op, inputs)
    if len(inputs) > 1 or len(op.outputs) > 1:
        raise Unproven("with several values")
    return inputs or [None]


def _opaque(tensors: Iterable[tf.Tensor]) -> list[forms.Form]:
    return [forms.TensorForm(x.dtype, None) for x in tensors]


def _flatten(
    context: Context, items: Sequence[Item], shapes: Sequence[forms.Form]
) -> list[tf.Tensor]:
    return [x for pair in zip(items, shapes, strict=True) for x in forms.flatten(context, *pair)]


def _note(context: Context, failure: tf.Tensor) -> None:
    context.checks[id(failure)] = checks.Check(checks.is_sound(failure), failure)


def _scalar(value: Value) -> tf.Tensor:
    if value.is_bounded:
        raise Unproven("with a condition that is no scalar", "Reduce it with tf.reduce_any")
    return value.buffer


@rule("If", "StatelessIf", "Case", "StatelessCase", always=True)
def _branch(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    if _is_left_alone(context, op):
        return context.keep(op, inputs)
    is_case = op.type.endswith("Case")
    functions = (
        op.get_attr("branches") if is_case else map(op.get_attr, ("then_branch", "else_branch"))
    )
    graphs = [context.library.graph(op, function.name) for function in functions]
    choice, arguments, shapes = _scalar(inputs[0]), inputs[1:], _opaque(op.outputs)
    if context.settings.has_bounds:
        since = next(clock)
        with context.scope(is_dry=True) as dry_checks:
            results = [context.call(graph, arguments, len(op.outputs)) for graph in graphs]
        merge = functools.partial(forms.merge, context, since=since)
        shapes = [
            functools.reduce(merge, map(forms.form_of, items), None)
            for items in zip(*results, strict=True)
        ]
        if context.is_dry:
            context.checks |= dry_checks
            return forms.build(context, shapes, _flatten(context, results[0], shapes))
    has_checks = False

    def run(graph: tf.Graph) -> list[tf.Tensor]:
        nonlocal has_checks
        with context.scope() as own:
            tensors = _flatten(context, context.call(graph, arguments, len(op.outputs)), shapes)
        has_checks |= bool(own)
        return [checks.summarize(context, own)[1], *tensors]

    branches = [lambda graph=graph: run(graph) for graph in graphs]
    chosen = (
        tf.switch_case(choice, branches)
        if is_case
        else tf.cond(tf.cast(choice, tf.bool), *branches)
    )
    failure, *tensors = tf.nest.flatten(chosen)
    if has_checks:
        _note(context, failure)
    return forms.build(context, shapes, tensors)


class _Loop:
    def __init__(self, context: Context, op: tf.Operation, inputs: list[Item]) -> None:
        self.context, self.inputs = context, inputs
        self.body, self.condition = (
            context.library.graph(op, op.get_attr(n).name) for n in ("body", "cond")
        )
        self.carried = [i for i in range(len(inputs)) if not is_handed_on(self.body, i)]
        self.shapes = _opaque(op.inputs[i] for i in self.carried)

    def flatten(self, items: Sequence[Item]) -> list[tf.Tensor]:
        return _flatten(self.context, [items[i] for i in self.carried], self.shapes)

    def build(self, tensors: Sequence[tf.Tensor]) -> list[Item]:
        built = dict(
            zip(self.carried, forms.build(self.context, self.shapes, tensors), strict=True)
        )
        return [built.get(index, item) for index, item in enumerate(self.inputs)]

    def step(self, items: Sequence[Item]) -> list[Item]:
        return self.context.call(self.body, items, len(self.inputs))

    def find_forms(self) -> dict[Any, checks.Check]:
        """Finds the forms that hold in every iteration. Returns the checks of the last dry run."""
        context, since = self.context, next(clock)
        self.shapes = [forms.form_of(self.inputs[i], with_entries=False) for i in self.carried]
        for _ in range(_MOST_ROUNDS):
            with context.scope(is_dry=True) as dry_checks:
                before = self.build(self.flatten(self.inputs))
                after = self.step(before)
                old, new = (
                    [forms.form_of(x[i], False) for i in self.carried] for x in (before, after)
                )
                merged = list(map(functools.partial(forms.merge, context, since=since), old, new))
                if forms.pattern(merged) == forms.pattern(self.shapes):
                    # Each tensor keeps the buffer size of this dry run, which the lists have room
                    # for.
                    pairs = zip(self.shapes, merged, strict=True)
                    self.shapes = [b if isinstance(b, forms.ListForm) else a for a, b in pairs]
                    self.flatten(after)
                    return dry_checks
            self.shapes = merged
        raise Unproven("whose sizes do not settle", "Resize its variables to a fixed size")

    def run(self, stops_early: bool) -> list[Item]:
        context, has_checks = self.context, set()

        def goes_on(failure: tf.Tensor, *tensors: tf.Tensor) -> tf.Tensor:
            with context.scope() as own:
                go = tf.cast(_scalar(*context.call(self.condition, self.build(tensors))), tf.bool)
            if own:
                has_checks.add("condition")
                go &= checks.summarize(context, own)[0]
            # After a failed check the numbers are meaningless, and the loop might never end.
            return go & checks.is_sound(failure) if stops_early else go

        def step(failure: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
            with context.scope() as own:
                results = self.flatten(self.step(self.build(tensors)))
            if own:
                has_checks.add("body")
                failure = tf.where(
                    checks.is_sound(failure), checks.summarize(context, own)[1], failure
                )
            return [failure, *results]

        first = [checks.no_failure(), *self.flatten(self.inputs)]
        loose = [first[0].shape, *[tf.TensorShape(None)] * (len(first) - 1)]
        failure, *tensors = tf.while_loop(goes_on, step, first, loose)
        if "body" in has_checks:
            _note(context, failure)
        results = self.build(tensors)
        if "condition" in has_checks:
            # A loop condition cannot return its failure, so repeat its checks after the loop.
            context.call(self.condition, results)
        return results


@rule("While", "StatelessWhile", always=True)
def _loop(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    if _is_left_alone(context, op):
        return context.keep(op, inputs)
    loop = _Loop(context, op, inputs)
    if not context.settings.has_bounds:
        return loop.run(stops_early=True)
    dry_checks = loop.find_forms()
    if not context.is_dry:
        return loop.run(stops_early=bool(dry_checks))
    context.checks |= dry_checks
    return loop.build(loop.flatten(inputs))
