"""Tries to swap each stock op for ours, in a graph and in copies of the functions that it calls."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import nodes, scopes
from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.graphs import Library, is_handed_on
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.symbols import Number, Origin
from tf_dynpool._rewrite.sizes.values import Sizes, Value
from tf_dynpool._rewrite.swaps import counting, placement
from tf_dynpool._rewrite.swaps.copies import call_instead, copy_function
from tf_dynpool._rewrite.swaps.walker import Walker

# A swap returns the tensors that replace the op's outputs. If it raises, the stock op stays.
Swap = Callable[["Swapper", tf.Operation], Any]
SWAPS: dict[str, Swap] = {}
_FUNCTION_ATTRS = {
    "PartitionedCall": ("f",),
    "If": ("then_branch", "else_branch"),
    "Case": ("branches",),
    "While": ("body", "cond"),
}


class Differs(Exception):
    """Raised by a swap if our op would not return the same numbers as the stock op."""


def swap(*op_types: str) -> Callable[[Swap], Swap]:
    def enter(apply: Swap) -> Swap:
        SWAPS.update(dict.fromkeys(op_types, apply))
        return apply

    return enter


def is_swappable(op: tf.Operation) -> bool:
    return op.type in SWAPS


class Swapper(Walker):
    def __init__(
        self,
        graph: tf.Graph,
        callers: Sequence[tf.Operation] = (),
        known: dict[int, Value] | None = None,
    ) -> None:
        """`callers` are the calls, branches and loops that lead to `graph`, outermost first."""
        super().__init__(graph)
        self.callers, self.library = list(callers), Library(graph)
        # Pairs of a scale and an input size, for which a forward ScaleAndTranslate has shown that
        # the scale is a ratio of integer sizes.
        self.ratios: set[Number] = set()
        self._is_fast = reduce(scopes.wants_ours, callers, scopes.is_fast())
        self._values = known or {}
        self._inputs_of_ours: dict[Any, tf.Tensor] = {}

    def value(self, tensor: tf.Tensor) -> Value:
        """What is known about the sizes of `tensor` and, if it is small, about its entries."""
        return self._values[id(self.current(tensor))]

    def entries(self, vector: tf.Tensor) -> list[Any]:
        """The entries of `vector`: Python integers where known, and scalar tensors otherwise."""
        known = entries_of(self.value(vector))
        return [n if isinstance(n, int) else vector[index] for index, n in enumerate(known)]

    def is_compiled(self, op: tf.Operation) -> bool:
        return placement.is_compiled([*self.callers, op])

    def forward(self, name: str, x: tf.Tensor, arguments: dict[str, Any]) -> tf.Tensor:
        if self.value(x).has_rank:
            self._inputs_of_ours[self.cluster, x.dtype, self.value(x).sizes] = x
        return nodes.emit(OPS[name], [x], arguments | {"size_bound": []})

    def shaped(self, shape: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        """Any tensor of this shape and dtype, to pass to a gradient op as the forward input.

        The gradient ops that get this tensor read only its shape.
        """
        if shape.op.type == "Shape" and shape.op.inputs[0].dtype == dtype:
            return shape.op.inputs[0]
        sizes: Sizes = tuple(entries_of(self.value(shape)))
        x = self._inputs_of_ours.get((self.cluster, dtype, sizes))
        return tf.zeros(self.entries(shape), dtype) if x is None else x

    def visit(self, op: tf.Operation) -> Sequence[tf.Tensor] | None:
        inputs = [self._values.get(id(x)) or Value(x, origin=Origin.ARGUMENTS) for x in op.inputs]
        is_known = op.type != "Placeholder" and not _internals.is_stateful(op)
        origin = max(
            [Origin.CONSTANTS if is_known else Origin.ARGUMENTS, *(x.origin for x in inputs)]
        )
        for output in op.outputs:
            value = inputs[0] if op.type == "Identity" else Value(output, origin=origin)
            if op.type != "Identity":
                value.source = output, inputs
            self._values.setdefault(id(output), value)
        kind = op.type.removeprefix("Stateless").removeprefix("Stateful")
        if kind in _FUNCTION_ATTRS and self.library.holds(is_swappable, op):
            self._enter(op, kind, inputs)
        if not (is_swappable(op) and scopes.wants_ours(self._is_fast, op)):
            return None
        results = self._try_to_swap(op) if placement.may_swap([*self.callers, op]) else None
        counting.count([*self.callers, op], is_swapped=results is not None)
        return results

    def _try_to_swap(self, op: tf.Operation) -> Sequence[tf.Tensor] | None:
        count = len(self.graph.get_operations())
        try:
            with self.beside(op):
                results = tf.nest.flatten(SWAPS[op.type](self, op))
            for new, old in zip(results, op.outputs, strict=True):
                # Treat a static size of 0 as unknown. For a tensor that a branch does not compute,
                # TensorFlow puts 0 in place of each unknown size.
                new.set_shape([n or None for n in old.shape] if old.shape else None)
        except Exception:
            self.abandon_ops_after(count)
            return None
        return list(results)

    def _enter(self, op: tf.Operation, kind: str, values: list[Value]) -> None:
        first = int(kind in ("If", "Case"))
        given = dict(enumerate(values[first:]))
        for attr in _FUNCTION_ATTRS[kind]:
            inner = []
            for function in tf.nest.flatten(op.get_attr(attr)):
                copy = copy_function(self.library.find(op, function.name), op, op.inputs[first:])
                if attr == "body":
                    given = {i: x for i, x in given.items() if is_handed_on(copy, i)}
                known = {id(copy.inputs[i]): x for i, x in given.items() if x.has_rank}
                inner.append(swapper := Swapper(copy, [*self.callers, op], known))
                swapper.ratios = self.ratios
                swapper.run()
            if attr == "f":
                self._values.update(
                    zip(map(id, op.outputs), map(swapper.value, copy.outputs), strict=False)
                )
            if any(swapper.has_changed for swapper in inner):
                call_instead(op, attr, [swapper.graph for swapper in inner], self.library)
                self.has_changed = True
