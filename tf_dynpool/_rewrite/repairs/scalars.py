"""Turns numbers and symbols into tensors, once in each graph that needs them.

See `repairs/__init__.py` for the terms used here.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._rewrite.sizes.symbols import Leaf, Number, Symbol, dtype_of, is_bounded, origin_of
from tf_dynpool._rewrite.sizes.values import Entries, Value

_ROUNDING = ("AddV2", "Sub", "Mul", "RealDiv", "FloorDiv", "FloorMod")


def _opaque(operands: Sequence[tf.Tensor], unknown: tf.Tensor) -> list[tf.Tensor]:
    """Returns `operands` unchanged, but in a way that the compiler cannot see through.

    Otherwise XLA would multiply by a reciprocal instead of dividing, or fuse two roundings into
    one, and `ceil(21 / 7)` would be 4.
    """
    bits = tf.bitcast(unknown, tf.int32 if unknown.dtype == tf.float32 else tf.int64)
    is_nan = tf.equal(bits, -1)
    return [tf.where(is_nan, tf.constant(math.nan, x.dtype), x) for x in operands]


class Scalars:
    def __init__(self) -> None:
        self._made: dict[Any, Any] = {}

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """Returns `make()`, cached by `key` for the graph that is being built."""
        key = tf.compat.v1.get_default_graph(), key
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def scalar(self, number: Number, dtype: tf.DType | None = None) -> tf.Tensor:
        own = dtype_of(number)
        dtype = dtype or own
        if not isinstance(number, Symbol):
            return self.once((repr(number), dtype), lambda: tf.constant(number, dtype))
        if dtype != own:
            return self.once((number, dtype), lambda: tf.cast(self.scalar(number), dtype))
        return self.once(number, lambda: self._compute(number))

    def vector(self, numbers: Sequence[Number], dtype: tf.DType = tf.int32) -> tf.Tensor:
        def make() -> tf.Tensor:
            if not any(isinstance(number, Symbol) for number in numbers):
                return tf.constant(list(numbers), dtype)
            return tf.raw_ops.Pack(values=[self.scalar(number, dtype) for number in numbers])

        return self.once((tuple(numbers), dtype), make)

    def small(self, entries: Entries, dtype: tf.DType) -> Value:
        """Returns a `Value` for a small tensor with known entries, such as a shape.

        The tensor is created on demand, because most shapes are only read by rules.
        """
        graph = tf.compat.v1.get_default_graph()

        def make() -> tf.Tensor:
            with graph.as_default():
                if entries.ndim == 0:
                    return self.scalar(entries.item(), dtype)
                flat = self.vector(list(entries.flat), dtype)
                return flat if entries.ndim == 1 else tf.reshape(flat, entries.shape)

        origin = max(map(origin_of, (0, *entries.flat)))
        value = Value(make, entries.shape, origin=origin, dtype=dtype)
        value.entries = entries
        return value

    def _compute(self, symbol: Symbol) -> tf.Tensor:
        if isinstance(symbol, Leaf):
            return self._read(symbol)
        if symbol.kind == "Sum":
            terms = (
                functools.reduce(
                    operator.mul, map(self.scalar, [*factors, n] if n != 1 else factors or [1])
                )
                for factors, n in symbol.operands
            )
            return functools.reduce(operator.add, terms)
        if symbol.kind in ("FloorDiv", "FloorMod") and is_bounded(symbol):
            # XLA repeats a size's formula in every kernel that needs it, and a division takes many
            # instructions. For a power of two, use a mask or a shift instead.
            dividend, divisor = symbol.operands
            if isinstance(divisor, int) and divisor > 0 and divisor.bit_count() == 1:
                if symbol.kind == "FloorMod":
                    return tf.bitwise.bitwise_and(self.scalar(dividend), self.scalar(divisor - 1))
                bits = self.scalar(divisor.bit_length() - 1)
                return tf.bitwise.right_shift(self.scalar(dividend), bits)
        operands = [self.scalar(operand) for operand in symbol.operands]
        if symbol.dtype.is_floating and symbol.kind in _ROUNDING and is_bounded(symbol):
            operands = _opaque(operands, self.scalar(next(filter(is_bounded, symbol.operands))))
        if symbol.kind == "Cast":
            return tf.cast(operands[0], symbol.dtype)
        if symbol.kind == "Broadcast":
            return functools.reduce(lambda a, b: tf.where(tf.equal(a, 1), b, a), operands)
        if symbol.kind == "SelectV2":
            return tf.where(*operands)
        compute = getattr(tf.raw_ops, "Minimum" if symbol.kind == "Limited" else symbol.kind)
        return compute(**dict(zip("xy", operands, strict=False)))

    def _read(self, leaf: Leaf) -> tf.Tensor:
        tensor, index = leaf.tensor, leaf.index
        if leaf.kind == "Entry":
            if tensor.shape.rank != 0:
                flat = self.once(("flat", id(tensor)), lambda: tf.reshape(tensor, [-1]))
                tensor = tf.reshape(tf.slice(flat, [index], [1]), [])
            return tf.cast(tensor, leaf.dtype)
        if tensor.graph is not tf.compat.v1.get_default_graph():
            # Pass the extent into a branch or loop as the shape of an empty tensor. XLA is sure to
            # fold that shape, and the real tensor does not have to stay alive.
            with tensor.graph.as_default():
                tensor = self.once(("empty", leaf), lambda: tf.fill(self.vector([0, leaf]), False))
            index = 1
        shape = self.once(
            ("shape", id(tensor)), lambda: tf.raw_ops.Shape(input=tensor, out_type=tf.int64)
        )
        return shape[index]
