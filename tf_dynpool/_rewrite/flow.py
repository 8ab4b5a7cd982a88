"""Follows the results of `size_bound` through a graph, and applies the rule of each op they reach.

TensorFlow's static shapes cannot tell a bounded axis from one that is merely unknown while
tracing, so each rule also says what becomes of the axes.
"""

import collections
import contextvars
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite import counting, fences, overrides, swapping, values
from tf_dynpool._rewrite.sizes import Origin, Shape, Size, Symbols, fresh, is_bounded, origin_of
from tf_dynpool._rewrite.values import Value
from tf_dynpool._rewrite.walker import Walker

FIXED_SIZE = "Do it before the size becomes bounded, or after a dp.resize to a fixed size"


class Unproven(Exception):
    """A rule can neither vouch for this use of its op nor repair it."""

    def __init__(self, detail: str = "", way_out: str = FIXED_SIZE) -> None:
        self.detail, self.way_out = detail, way_out


class Facts(NamedTuple):
    # None if the rank is unknown, or nobody has asked. A list has its length, then its element's.
    shape: Shape | None = None
    is_bounded: bool = False
    origin: Origin = Origin.CONSTANTS
    # Whether the value was computed from a bounded size.
    has_sizes: bool = False
    value: Value | None = None


class Kept:
    """For an op that is right as it is: the shape, or the facts, of each result."""

    def __init__(self, *results: Sequence[Size] | Facts | None) -> None:
        self.results = results


Outcome: TypeAlias = Kept | tf.Tensor | Sequence[tf.Tensor] | None


class Rule(NamedTuple):
    # Gives `Kept`, or the replacement, or None if no result is bounded and the op is right.
    apply: Callable[[tf.Operation], Outcome]
    # The inputs whose values decide a shape. A bounded size in any other is just a number.
    size_inputs: Sequence[int]
    # Whether it applies to an op that nothing bounded reaches.
    is_source: bool
    # Whether it does so within fast_ops().
    is_swap: bool


RULES: dict[str, Rule] = {}


def rule(
    *op_types: str, sizes: Sequence[int] = (), is_source: bool = False, is_swap: bool = False
) -> Callable[..., Any]:
    """Enters a function in the table, as the one rule of each of `op_types`."""

    def enter(apply: Callable[[tf.Operation], Outcome]) -> Callable[[tf.Operation], Outcome]:
        for op_type in op_types:
            assert op_type not in RULES, op_type
            RULES[op_type] = Rule(apply, sizes, is_source, is_swap)
        return apply

    return enter


@dataclass
class Trace:
    """What the flows through one traced graph and its functions share."""

    symbols: Symbols = field(default_factory=Symbols)
    # The symbols that are the size of some bounded axis.
    axes: set[Size] = field(default_factory=set)
    needs_fences: bool = False
    may_swap: bool = False
    has_control_flow: bool = False
    # The scales that some ScaleAndTranslate has shown to be a ratio of whole sizes.
    ratios: set[Size] = field(default_factory=set)
    # Each with the calls that lead to it, outermost first.
    doubts: list[tuple[list[tf.Operation], Unproven]] = field(default_factory=list)


_current: contextvars.ContextVar["Flow"] = contextvars.ContextVar("flow")
current = _current.get
_PLAIN = Facts()
_MAY_HOLD_SIZES = frozenset({tf.int32, tf.int64})


class Flow(Walker):
    def __init__(
        self,
        graph: tf.Graph,
        arguments: Sequence[Facts],
        trace: Trace,
        callers: Sequence[tf.Operation] = (),
        random_origin: Origin = Origin.RUN,
    ) -> None:
        super().__init__(graph)
        self.trace, self.symbols = trace, trace.symbols
        self.callers, self.random_origin = list(callers), random_origin
        self._is_fast = functools.reduce(scopes.wants_ours, callers, scopes.is_fast())
        self._caches: dict[Any, dict[Any, Any]] = collections.defaultdict(dict)
        # For each symbol, the first tensor here that has it as an axis, and as an entry.
        self.axes: dict[Size, tuple[tf.Tensor, int]] = {}
        self.entry_sources: dict[Size, tuple[tf.Tensor, int]] = {}
        self._facts: dict[int, Facts] = {}
        self._has_value: set[int] = set()
        self._visiting: list[tf.Operation] = []
        for tensor, facts in zip(graph.inputs, arguments, strict=True):
            self.note(tensor, facts)

    @property
    def cache(self) -> dict[Any, Any]:
        """For tensors that rules have added and can use again."""
        return self._caches[self.cluster]

    def run(self) -> None:
        token = _current.set(self)
        try:
            super().run()
        finally:
            _current.reset(token)

    def facts(self, tensor: tf.Tensor) -> Facts:
        return self.known(self.current(tensor))

    def known(self, tensor: tf.Tensor) -> Facts:
        """Visits nothing, and so works after the run too."""
        return self._facts.get(id(tensor), _PLAIN)

    def shape(self, tensor: tf.Tensor) -> Shape | None:
        tensor = self.current(tensor)
        facts = self.known(tensor)
        if facts.shape is None and not facts.is_bounded and tensor.dtype != tf.variant:
            shape = _static_shape(tensor, Origin.CONSTANTS)
            # TensorFlow does not see through the shapes that gradients compute.
            given = self.value(tensor.op.inputs[1]) if tensor.op.type == "Reshape" else None
            if given is not None and -1 not in given and not any(map(is_bounded, given.flat)):
                shape = shape if tensor.shape.is_fully_defined() else tuple(given.flat)
            facts = facts._replace(shape=shape)
            self._facts[id(tensor)] = facts
        return facts.shape

    def value(self, tensor: tf.Tensor) -> Value | None:
        """The entries of a small tensor. They are worked out only when a rule needs them."""
        tensor = self.current(tensor)
        if id(tensor) not in self._has_value:
            self._has_value.add(id(tensor))
            value = self._evaluate(tensor)
            self.note(tensor, self.known(tensor)._replace(value=value))
        return self._facts[id(tensor)].value

    def all_facts(self, tensor: tf.Tensor) -> Facts:
        """With nothing left to work out, for a tensor that enters or leaves a function."""
        self.shape(tensor)
        may_be_scale = self.trace.may_swap and tensor.shape == (2,)
        if tensor.dtype in _MAY_HOLD_SIZES or self.facts(tensor).has_sizes or may_be_scale:
            self.value(tensor)
        return self.facts(tensor)

    def holds_sizes(self, tensor: tf.Tensor) -> bool:
        if not self.facts(tensor).has_sizes:
            return False
        value = self.value(tensor)
        return value is None or any(map(is_bounded, value.flat))

    def reaches(self, op: tf.Operation) -> bool:
        """Whether `op` takes a bounded tensor, or a bounded size that decides a shape."""
        inputs, entry = op.inputs, RULES.get(op.type)
        integers = (i for i, tensor in enumerate(inputs) if tensor.dtype in _MAY_HOLD_SIZES)
        return any(self.known(tensor).is_bounded for tensor in inputs) or any(
            self.holds_sizes(inputs[i]) for i in (entry.size_inputs if entry else integers)
        )

    def doubt(self, op: tf.Operation, problem: Unproven) -> None:
        # An op that a rule added stands for the user's.
        if self.is_needed:
            self.trace.doubts.append(([*self.callers, [*self._visiting, op][0]], problem))

    def visit(self, op: tf.Operation) -> Sequence[tf.Tensor] | None:
        known, inputs = self._facts, op.inputs
        origin, has_sizes, is_reached = Origin.CONSTANTS, False, False
        for tensor in inputs:
            facts = known.get(id(tensor), _PLAIN)
            origin = max(origin, facts.origin)
            has_sizes |= facts.has_sizes
            is_reached |= facts.is_bounded
        if _internals.is_stateful(op) and not _reads_fixed_variable(op):
            origin = max(origin, self.random_origin)
        if op.type in ("Shape", "ShapeN", "Size", "Rank") and not is_reached:
            return None
        if origin > Origin.CONSTANTS:
            for output in op.outputs:
                is_small = has_sizes and not is_reached and _may_be_small(output)
                known[id(output)] = Facts(origin=origin, has_sizes=is_small)
        entry = RULES.get(op.type)
        is_reached = is_reached or (has_sizes and self.reaches(op))
        is_wanted = bool(entry and entry.is_swap and scopes.wants_ours(self._is_fast, op))
        results = None
        if is_reached or (entry and entry.is_source):
            results = self._repair(op, entry, max(origin, Origin.RUN))
        elif is_wanted:
            results = swapping.swap_if_possible(self, [*self.callers, op], self._swap)
        if is_wanted:
            counting.count([*self.callers, op], is_swapped=results is not None)
        return results

    def _repair(
        self, op: tf.Operation, entry: Rule | None, origin: Origin
    ) -> Sequence[tf.Tensor] | None:
        self._visiting.append(op)
        try:
            with self.beside(op):
                return self._apply(op, entry, origin)
        finally:
            self._visiting.pop()

    def _swap(self, op: tf.Operation) -> Sequence[tf.Tensor]:
        results = tf.nest.flatten(RULES[op.type].apply(op))
        return [self._as_declared(*pair) for pair in zip(results, op.outputs, strict=True)]

    def _apply(
        self, op: tf.Operation, entry: Rule | None, origin: Origin
    ) -> Sequence[tf.Tensor] | None:
        try:
            # A rule whose repair needs the same repair again would never end.
            if entry is None or sum(other.type == op.type for other in self._visiting) > 3:
                raise Unproven
            outcome = entry.apply(op)
        except Unproven as problem:
            self.doubt(op, problem)
            shapes = [_static_shape(output, origin) for output in op.outputs]
            for output, shape in zip(op.outputs, shapes, strict=True):
                self._keep(output, shape, origin)
            return None
        if outcome is None:
            return None
        if isinstance(outcome, Kept):
            for output, result in zip(op.outputs, outcome.results, strict=True):
                self._keep(output, result, origin)
            results = list(op.outputs)
            if self.trace.needs_fences and fences.may_follow(op):
                results = [
                    fences.after(x) if any(map(is_bounded, self.known(x).shape or ())) else x
                    for x in results
                ]
        else:
            results = [outcome] if isinstance(outcome, tf.Tensor) else list(outcome)
            if _internals.has_gradient_override(op) and all(x.op is not op for x in results):
                results = overrides.with_gradient_of(op, results)
        results = [self._as_declared(*pair) for pair in zip(results, op.outputs, strict=True)]
        return None if all(map(lambda a, b: a is b, results, op.outputs)) else results

    def _keep(self, output: tf.Tensor, result: Any, origin: Origin) -> None:
        if not isinstance(result, Facts):
            shape = None if result is None else tuple(result)
            result = Facts(shape, shape is None or any(map(is_bounded, shape)), origin)
        self.note(output, result)

    def note(self, tensor: tf.Tensor, facts: Facts) -> None:
        self._facts[id(tensor)] = facts
        if facts.is_bounded and tensor.dtype != tf.variant:
            for axis, size in enumerate(facts.shape or ()):
                if size not in self.axes and is_bounded(size):
                    self.axes[size] = tensor, axis
                    self.trace.axes.add(size)
        if facts.value is not None:
            self._has_value.add(id(tensor))
            for index, entry in enumerate(facts.value.flat):
                self.entry_sources.setdefault(entry, (tensor, index))

    def _as_declared(self, result: tf.Tensor, original: tf.Tensor) -> tf.Tensor:
        """Makes an axis static under XLA too, if TensorFlow knows its size, as after set_shape."""
        result = self.current(result)
        facts = self.known(result)
        if facts.is_bounded or result is not original:
            # The stand-ins in a branch have 0 for an unknown size, and so has what follows them.
            declared = [known or None for known in _internals.shape_tuple(original) or ()]
            pairs = zip(facts.shape or (), declared, strict=False)
            if any(known and is_bounded(size) for size, known in pairs):
                # The buffers are written in terms of this module.
                from tf_dynpool._rewrite.buffers import with_static_shape

                result = self.current(with_static_shape(result, declared))
            if declared and result is not original:
                result.set_shape(declared)
        return result

    def _evaluate(self, tensor: tf.Tensor) -> Value | None:
        op, facts = tensor.op, self.known(tensor)
        count = tensor.shape.num_elements()
        if facts.is_bounded or (count or 0) > values.MAX_ENTRIES:
            return None
        if op.type == "Const":
            return values.as_value(tf.get_static_value(tensor))
        value, origin = None, facts.origin
        if op.type in ("Shape", "ShapeN", "Size", "Rank"):
            shape = self.shape(op.inputs[tensor.value_index])
            if shape is not None:
                value = values.as_value(shape)
                value = {"Size": value.prod(), "Rank": len(shape)}.get(op.type, value)
                return values.as_value(value)
        elif op.type in values.KNOWN_OPS:
            inputs = [given for given in map(self.value, op.inputs) if given is not None]
            if len(inputs) == len(op.inputs):
                value = values.evaluate(tensor, inputs, self.symbols)
                origins = (origin_of(entry) for array in inputs for entry in array.flat)
                origin = min(origin, max(origins, default=Origin.CONSTANTS))
        elif origin == Origin.CONSTANTS and tensor.dtype in _MAY_HOLD_SIZES:
            folded = _internals.try_to_evaluate(tensor)
            if folded is not None and folded.size <= values.MAX_ENTRIES:
                return values.as_value(folded)
        if value is None and count is not None:
            formula = values.range_of(op, self.value)
            entries = [fresh(origin, formula) for _ in range(count)]
            value = values.as_value(entries).reshape(tensor.shape)
        return value


def _static_shape(tensor: tf.Tensor, origin: Origin) -> Shape | None:
    if tensor.shape.rank is None or tensor.dtype == tf.variant:
        return None
    return tuple(fresh(origin) if extent is None else extent for extent in tensor.shape)


def _may_be_small(tensor: tf.Tensor) -> bool:
    shape = tensor.shape
    if shape.is_fully_defined() and tensor.dtype not in (tf.variant, tf.resource):
        return bool(shape.num_elements() <= values.MAX_ENTRIES)
    return tensor.dtype in _MAY_HOLD_SIZES


def _reads_fixed_variable(op: tf.Operation) -> bool:
    return op.type == "ReadVariableOp" and (
        op.outputs[0].shape.rank not in (0, 1)
        or all(user.type in ("ReadVariableOp", "Identity") for user in op.inputs[0].consumers())
    )


def shape_of(tensor: tf.Tensor) -> Shape:
    shape = current().shape(tensor)
    if shape is None:
        raise Unproven("with a tensor of unknown rank", "Give it a rank with tf.ensure_shape")
    return shape


def value_of(tensor: tf.Tensor) -> Value:
    value = current().value(tensor)
    if value is None:
        raise Unproven("with an argument of unknown length", "Pass its entries as a list")
    return value


def constant_of(tensor: tf.Tensor) -> Any:
    """As Python numbers, in nested lists."""
    value = value_of(tensor)
    if not values.are_numbers(value):
        raise Unproven("with an axis or a step that is not constant", "Pass a Python integer")
    return value.tolist()
