"""Walks the ops of a user's function, and builds the repaired function by applying their rules.

See `repairs/__init__.py` for the terms used here.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.graphs import Library, in_order
from tf_dynpool._rewrite.repairs.checks import MOST_VALUES, Check
from tf_dynpool._rewrite.repairs.scalars import Scalars
from tf_dynpool._rewrite.sizes import entries, quotients
from tf_dynpool._rewrite.sizes.ranges import all_of, at_most, equal, is_infinite, limits
from tf_dynpool._rewrite.sizes.symbols import Number, Origin, Symbol, apply, cast, is_bounded
from tf_dynpool._rewrite.sizes.values import (
    BroadcastAxes,
    Item,
    Unproven,
    Value,
    as_entries,
    capacities,
    capacity,
)

# Parts of the names of stateful ops that a dry run may emit, because their effects cannot show in
# the function's results.
_HARMLESS = ("ReadVariableOp", "ResourceGather", "VariableShape", "Random", "Truncated", "Empty")


class Rule(NamedTuple):
    # Takes the context, the op and an item for each input. Returns one item or a list of items.
    apply: Callable[["Context", tf.Operation, list[Item]], Any]
    # The inputs whose entries determine a shape. In any other input, a bounded size is just a
    # number.
    size_inputs: Sequence[int] = ()
    # Whether the rule also applies to ops that nothing bounded reaches.
    always: bool = False
    # Whether the rule replaces a stock op with one of ours.
    is_swap: bool = False


class Settings(NamedTuple):
    # Whether any axis is bounded. If none is, the repair only collects the checks of our own ops.
    has_bounds: bool = True
    # Whether to also bound the dynamic sizes that come from stock ops alone, such as `tf.where`.
    bounds_all: bool = True
    # Whether our ops replace stock pools, resizes and crops even if nothing bounded reaches them.
    swaps_all: bool = False
    # Whether the arguments are padded to buckets. A failed repair then only costs compilations.
    has_buckets: bool = False
    # Whether errors must be raised outside XLA. XLA uses the memory of a variable that it will
    # write as scratch space, so a call that stops midway would corrupt the variable.
    defers_failure: bool = False


class Context(Scalars):
    def __init__(self, rules: Mapping[str, Rule], library: Library, settings: Settings) -> None:
        super().__init__()
        self.rules, self.library, self.settings = rules, library, settings
        self.messages: list[str] = []
        # The checks of the function, branch or loop body that is being built.
        self.checks: dict[Any, Check] = {}
        # A dry run only finds the shapes of results, so it must not emit ops with side effects.
        self.is_dry = False
        # The bounded sizes that the user's code has read from a shape.
        self.axes: set[Number] = set()
        # What the checks so far imply about sizes. Facts have the same scope as `checks`.
        self.facts: quotients.Facts = {}
        self._is_loose: dict[Symbol, bool] = {}
        self._path: list[tf.Operation] = []

    def call(
        self, graph: tf.Graph, arguments: Sequence[Item], count: int | None = None
    ) -> list[Item]:
        """Inlines the repaired body of `graph`, and returns its first `count` results."""
        outputs = graph.outputs[:count]
        items = {id(x): item for x, item in zip(graph.inputs, arguments, strict=False)}
        for op in in_order(graph, outputs):
            if not (op.outputs and id(op.outputs[0]) in items):
                results = self._visit(op, [items[id(x)] for x in op.inputs])
                items.update(zip(map(id, op.outputs), results, strict=True))
        return [items[id(x)] for x in outputs]

    def expand(self, function: Callable[..., Any], *values: Value) -> list[Item]:
        """Traces `function` as if `values` had their true sizes, then repairs and inlines it."""
        graph = _internals.FuncGraph("expansion")
        with graph.as_default():
            for value in values:
                shape = [size if isinstance(size, int) else None for size in value.sizes]
                graph.inputs.append(tf.compat.v1.placeholder(value.dtype, shape))
            graph.outputs += tf.nest.flatten(function(*graph.inputs))
        return self.call(graph, values)

    def bounds_own_sizes(self, inputs: Sequence[Value]) -> bool:
        """Whether to bound the result of an op like `tf.where`, whose size depends on its data."""
        is_reached = any(x.origin == Origin.BOUNDS for x in inputs)
        return is_reached or (self.settings.has_bounds and self.settings.bounds_all)

    def require(self, condition: Number, message: str, *numbers: Number) -> None:
        """Adds a runtime check that raises `message` unless `condition` holds.

        `numbers` fill the `{}` fields of the message.
        """
        key = id(condition) if tf.is_tensor(condition) else condition
        if condition is True or key in self.checks:
            return
        written = next((op for op in reversed(self._path) if op.graph.name != "expansion"), None)
        message += f" At `{written.name}` in `{self._path[0].graph.name}`." if written else ""
        if message not in self.messages:
            self.messages.append(message)
        self.checks[key] = Check(
            condition, [self.messages.index(message) + 1, *numbers[:MOST_VALUES]]
        )

    @contextlib.contextmanager
    def scope(self, is_dry: bool = False) -> Iterator[dict[Any, Check]]:
        """Yields the separate checks of a branch or loop body, which apply only if it runs."""
        before = self.checks, self.facts, self.is_dry
        self.checks, self.is_dry = {}, is_dry or self.is_dry
        try:
            yield self.checks
        finally:
            self.checks, self.facts, self.is_dry = before

    def clone(self, op: tf.Operation, inputs: Sequence[Any], **changed: Any) -> list[tf.Tensor]:
        """Runs a copy of `op` on `inputs`. A Python list among them becomes a vector."""
        has_effect = _internals.is_stateful(op) and not any(n in op.type for n in _HARMLESS)
        if self.is_dry and has_effect:
            return [tf.zeros(x.shape, x.dtype) for x in op.outputs]
        tensors = [
            self.vector(new, old.dtype) if isinstance(new, list) else new
            for old, new in zip(op.inputs, inputs, strict=True)
        ]
        return self.library.clone(op, tensors, changed)

    def keep(self, op: tf.Operation, inputs: Sequence[Item]) -> list[Item]:
        """Copies an op that nothing bounded reaches, so that it runs as it was written."""
        if not all(isinstance(x, Value) and not x.is_bounded for x in inputs):
            raise Unproven
        origin = max((x.origin for x in inputs), default=Origin.CONSTANTS)
        if op.type in entries.SHAPE_OPS:
            origin = Origin.CONSTANTS
        elif _internals.is_stateful(op) and not _reads_fixed_variable(op):
            origin = max(origin, Origin.RUN)
        results = []
        for old, new in zip(op.outputs, self.clone(op, [x.buffer for x in inputs]), strict=True):
            new.set_shape(self.declared_shape(old))
            if old.dtype in (tf.resource, tf.variant):
                _internals.copy_handle_data(old, new)
            results.append(Value(new, origin=origin))
            results[-1].source = old, inputs
        return results

    def _visit(self, op: tf.Operation, inputs: list[Item]) -> list[Item]:
        self._path.append(op)
        try:
            results = (
                self._cancelled(op, inputs)
                or self._as_entries(op, inputs)
                or self._apply_rule(op, inputs)
            )
            if self.settings.has_buckets:
                self._refuse_loose_sizes(results)
            return [self._as_declared(*pair) for pair in zip(results, op.outputs, strict=True)]
        except Exception as error:
            written = [op for op in self._path if op.graph.name != "expansion"]
            vars(error)["path"] = getattr(error, "path", None) or written
            raise
        finally:
            self._path.pop()

    def _cancelled(self, op: tf.Operation, inputs: list[Item]) -> list[Item] | None:
        """Cancels a division of sizes that leaves no remainder, even if it is done in floats."""
        if op.type not in ("FloorDiv", "RealDiv", "Cast") or op.outputs[0].shape.rank != 0:
            return None
        dtype = op.outputs[0].dtype
        if not all(isinstance(x, Value) for x in inputs) or dtype.size < 4 or dtype.is_complex:
            return None
        if not any(x.origin == Origin.BOUNDS and x.entries is not None for x in inputs):
            return None
        arrays = [entries.known_entries(x) for x in inputs]
        numbers = [None if x is None else quotients.as_integer(x.item()) for x in arrays]
        if op.type == "Cast":
            is_way_back = inputs[0].dtype.is_floating and dtype in (tf.int32, tf.int64)
            exact = numbers[0] if is_way_back else None
        else:
            exact = None if None in numbers else quotients.quotient(self.facts, *numbers)
        if exact is None:
            return None
        for number in numbers if inputs[0].dtype == tf.float32 else ():
            is_held = all_of(at_most(-(2**24), number), at_most(number, 2**24))
            self.require(is_held, "A size of {} is too large for float32. Use integers.", number)
        self._require_nonzero(numbers[1:])
        return [self.small(as_entries(cast(exact, dtype)), dtype)]

    def _require_nonzero(self, divisors: Sequence[Number]) -> None:
        for divisor in divisors:
            self.require(apply("LogicalNot", equal(divisor, 0)), "Integer division by zero.")

    def _refuse_loose_sizes(self, results: Sequence[Item]) -> None:
        for size in (n for x in results if isinstance(x, Value) and x.is_bounded for n in x.sizes):
            if quotients.is_loose(size, self._is_loose) and isinstance(capacity(size), Symbol):
                raise Unproven(
                    "with a size that is divided by another, and so has no bound near it",
                    "Limit it with tf.minimum, or avoid the division",
                )

    def _as_entries(self, op: tf.Operation, inputs: list[Item]) -> list[Item] | None:
        """Evaluates arithmetic on sizes symbolically, because XLA cannot fold part of a vector."""
        if not all(isinstance(x, Value) for x in inputs):
            return None
        if op.type in entries.SHAPE_OPS:
            self.axes.update(size for x in inputs if x.is_bounded for size in x.sizes)
            has_sizes = any(x.is_bounded or x.buffer.shape.is_fully_defined() for x in inputs)
        else:
            has_sizes = any(x.origin >= Origin.RUN and x.entries is not None for x in inputs)
        known = [entries.evaluate(x, inputs) if has_sizes else None for x in op.outputs]
        arrays = [array for array in known if array is not None]
        if len(arrays) < len(known):
            return None
        if op.type in entries.PRODUCTS and op.outputs[0].dtype == tf.int32:
            # Check the limits of each product, not its value, so that XLA can fold the check.
            ends = [limits(entry) for entry in arrays[0].flat]
            if any(map(is_infinite, itertools.chain(*ends))):
                return None
            for low, high in ends:
                fits = all_of(at_most(tf.int32.min, low), at_most(high, tf.int32.max))
                self.require(fits, "A product of sizes may overflow. Cast them to tf.int64.")
        if op.type in ("FloorDiv", "FloorMod") and inputs[1].dtype.is_integer:
            self._require_nonzero(entries.entries_of(inputs[1]))
        return [self.small(array, x.dtype) for array, x in zip(arrays, op.outputs, strict=True)]

    def _apply_rule(self, op: tf.Operation, inputs: list[Item]) -> list[Item]:
        if op.type == "AddV2" and isinstance(inputs[1], BroadcastAxes):
            # The gradient of an einsum adds the position of the ellipsis to the broadcast axes.
            return [inputs[1]._replace(first=entries.constants_of(inputs[0])[0])]
        rule = self.rules.get(op.type)
        if rule is None and self.settings.has_bounds and self.library.find(op, op.type):
            # The op calls a Defun, as in tf.nn.ctc_loss.
            return self.call(self.library.graph(op, op.type), inputs)
        if rule is None:
            if self.settings.has_bounds and _may_take_a_bounded_size(op, inputs):
                raise Unproven
            return self.keep(op, inputs)
        is_reached = not all(isinstance(x, Value) and not x.is_bounded for x in inputs)
        origin = max((inputs[i].origin for i in rule.size_inputs if i < len(inputs)), default=0)
        is_wanted = rule.always or (rule.is_swap and self.settings.swaps_all)
        if not (is_wanted or is_reached or origin == Origin.BOUNDS):
            is_dynamic = origin == Origin.RUN and not op.outputs[0].shape.is_fully_defined()
            if not (is_dynamic and self.settings.has_bounds and self.settings.bounds_all):
                return self.keep(op, inputs)
        if (
            op.type != "Sum"
            and not rule.always
            and any(isinstance(x, BroadcastAxes) for x in inputs)
        ):
            raise Unproven(
                "for a second derivative of a broadcast whose sizes may differ",
                "Give both tensors their size from one tf.shape",
            )
        results = rule.apply(self, op, inputs)
        return results if isinstance(results, list) else [results]

    def _as_declared(self, item: Item, tensor: tf.Tensor) -> Item:
        """Makes an axis static if TensorFlow knows its size, as after `set_shape`."""
        if not (isinstance(item, Value) and item.is_bounded) or tensor.dtype == tf.variant:
            return item
        declared = self.declared_shape(tensor) or [None] * item.rank
        pairs = zip(declared, item.sizes, strict=True)
        return self.with_sizes(item, [n if n and is_bounded(own) else own for n, own in pairs])

    def with_sizes(self, value: Value, sizes: Sequence[Number]) -> Value:
        """Returns `value` with the given `sizes`, and checks at runtime that they equal its own."""
        if value.sizes == tuple(sizes):
            return value
        for axis, (own, wanted) in enumerate(zip(value.sizes, sizes, strict=True)):
            self.require(equal(own, wanted), mismatch(axis), wanted, own)
        return Value(self.fit(value.buffer, value.extents, capacities(sizes)), sizes)

    def fit(self, buffer: tf.Tensor, old: Sequence[Number], new: Sequence[Number]) -> tf.Tensor:
        """Crops or zero-pads a buffer from the extents `old` to the extents `new`."""
        return self.pad(buffer, old, [0] * len(old), new, self.filler(0, buffer.dtype))

    def pad(
        self,
        buffer: tf.Tensor,
        old: Sequence[Number],
        before: Sequence[Number],
        new: Sequence[Number],
        fill: tf.Tensor,
    ) -> tf.Tensor:
        """Like `fit`, but pads with `fill`, and puts `before` slices of it in front on each axis.

        XLA must be able to fold `old`, `before` and `new`.
        """
        after = [n - own - first for n, own, first in zip(new, old, before, strict=True)]
        if any(n != 0 for n in (*before, *after)):
            margins = (self.vector(n) for n in (before, after, [0] * len(old)))
            buffer = _internals.xla_pad(buffer, fill, *margins)
        buffer.set_shape([n if isinstance(n, int) else None for n in new])
        return buffer

    def filler(self, number: float, dtype: tf.DType) -> tf.Tensor:
        return self.scalar(bool(number) if dtype == tf.bool else number, dtype)

    @staticmethod
    def declared_shape(tensor: tf.Tensor) -> list[int | None] | None:
        """Returns the static shape of `tensor`, treating a size of 0 as unknown.

        For a tensor that only another branch computes, TensorFlow declares each unknown size as 0,
        and the tensors derived from it inherit those zeros.
        """
        return None if tensor.shape.rank is None else [n or None for n in tensor.shape]


def mismatch(axis: int) -> str:
    return (
        f"Incompatible shapes: axis {axis} has size {{}} in one tensor and {{}} in another. "
        "Resize or crop one to the size of the other."
    )


def _may_take_a_bounded_size(op: tf.Operation, inputs: Sequence[Item]) -> bool:
    """For an op without a rule: whether an integer input may decide the shape of a result."""
    return not all(x.shape.is_fully_defined() for x in op.outputs) and any(
        isinstance(x, Value) and x.origin == Origin.BOUNDS and x.dtype.is_integer and x.is_small
        for x in inputs
    )


def _reads_fixed_variable(op: tf.Operation) -> bool:
    """Whether `op` reads a variable that the function never changes. XLA can fold such a read."""
    users = op.inputs[0].consumers() if op.type == "ReadVariableOp" else []
    return bool(users) and all(user.type == "ReadVariableOp" for user in users)
