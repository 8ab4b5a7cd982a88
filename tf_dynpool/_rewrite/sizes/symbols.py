"""Represents numbers that are unknown while tracing as typed expressions, called symbols.

Integers are kept as polynomials in a normal form, and every expression exists only once. So two
sizes are the same object if algebra shows that they are equal for all inputs. Different objects may
still be equal at run time, which costs only a run-time check.
"""

import enum
import itertools
import math
import operator
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

# A Symbol, a Python int or bool, or a NumPy float.
Number: TypeAlias = Any
Terms: TypeAlias = dict[tuple["Symbol", ...], int]

clock = itertools.count(1)


class Origin(enum.IntEnum):
    """What a value depends on. Each level includes the earlier ones. XLA can fold the first two."""

    CONSTANTS = enum.auto()
    ARGUMENTS = enum.auto()
    RUN = enum.auto()
    # A size_bound, or an axis that `bucketed` pads.
    BOUNDS = enum.auto()


class Symbol:
    """An expression. `kind` is "Sum" (a polynomial), an op type, or a kind this package defines."""

    __array_ufunc__ = None

    def __init__(self, kind: str, dtype: tf.DType, operands: tuple[Number, ...]) -> None:
        self.kind, self.dtype, self.operands, self.serial = kind, dtype, operands, next(clock)
        parts = [x for m, _ in operands for x in m] if kind == "Sum" else operands
        symbols = [part for part in parts if isinstance(part, Symbol)]
        self.origin: Origin = max((s.origin for s in symbols), default=Origin.CONSTANTS)
        # The `clock` value at the creation of the newest tensor that this symbol reads and that XLA
        # cannot fold.
        self.birth: int = max((s.birth for s in symbols), default=0)
        # Whether no float is involved. Rounding could take a symbol outside its computed range.
        self.is_exact: bool = not dtype.is_floating and all(s.is_exact for s in symbols)
        self.ranges: dict[bool, tuple[Number, Number]] = {}

    def __add__(self, other: Number) -> Number:
        return apply("AddV2", self, other)

    def __sub__(self, other: Number) -> Number:
        return apply("Sub", self, other)

    def __rsub__(self, other: Number) -> Number:
        return apply("Sub", other, self)

    def __mul__(self, other: Number) -> Number:
        return apply("Mul", self, other)

    def __neg__(self) -> Number:
        return apply("Neg", self)

    def __floordiv__(self, other: Number) -> Number:
        return apply("FloorDiv", self, other)

    def __rfloordiv__(self, other: Number) -> Number:
        return apply("FloorDiv", other, self)

    def __mod__(self, other: Number) -> Number:
        return apply("FloorMod", self, other)

    def __rmod__(self, other: Number) -> Number:
        return apply("FloorMod", other, self)

    __radd__, __rmul__ = __add__, __mul__


class Leaf(Symbol):
    """Element `index` of `tensor` (kind "Entry"), or the size of axis `index` (kind "Extent")."""

    def __init__(
        self,
        kind: str,
        tensor: tf.Tensor,
        index: int,
        origin: Origin,
        limits: tuple[Number, Number] = (-math.inf, math.inf),
        birth: int | None = None,
    ) -> None:
        is_integer = kind == "Extent" or tensor.dtype.is_integer
        super().__init__(kind, tf.int64 if is_integer else tensor.dtype, ())
        self.tensor, self.index, self.origin, self.limits = tensor, index, origin, limits
        self.birth = (birth or self.serial) if origin >= Origin.RUN else 0


_existing: weakref.WeakValueDictionary[Any, Symbol] = weakref.WeakValueDictionary()


def symbol(kind: str, dtype: tf.DType, *operands: Number, origin: Origin | None = None) -> Symbol:
    """The unique symbol for an expression, without any simplification.

    Its origin is the highest among those of the operands and `origin`.
    """
    key = kind, dtype, operands, tuple(map(type, operands))
    if (found := _existing.get(key)) is None:
        found = _existing[key] = Symbol(kind, dtype, operands)
        found.origin = max(found.origin, origin or found.origin)
    return found


def origin_of(number: Number) -> Origin:
    return number.origin if isinstance(number, Symbol) else Origin.CONSTANTS


def is_bounded(size: Number) -> bool:
    """Whether XLA cannot fold `size`, so that an axis of this size must be padded to a bound."""
    return origin_of(size) >= Origin.RUN


def dtype_of(number: Number) -> tf.DType:
    if isinstance(number, Symbol | np.generic):
        return tf.as_dtype(number.dtype)
    return tf.bool if isinstance(number, bool) else tf.int64


def ceil_div(dividend: Number, divisor: Number) -> Number:
    return (dividend + divisor - 1) // divisor


def cast(number: Number, dtype: tf.DType) -> Number:
    """Converts `number` to `dtype`. Every integer dtype is treated as int64."""
    dtype = tf.int64 if dtype.is_integer else dtype
    if isinstance(number, Symbol):
        return number if number.dtype == dtype else symbol("Cast", dtype, number)
    converted = dtype.as_numpy_dtype(number)
    return converted if dtype.is_floating else converted.item()


def ratios(new: Sequence[Number], old: Sequence[Number]) -> list[Number]:
    """The ratios `new / old` in float32, computed as `tf.image.resize` computes its scale."""
    pairs = zip(new, old, strict=True)
    return [apply("RealDiv", cast(a, tf.float32), cast(b, tf.float32)) for a, b in pairs]


COMPARISONS: dict[str, Callable[..., Any]] = {
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}
OPERATIONS: dict[str, Callable[..., Any]] = COMPARISONS | {
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "RealDiv": operator.truediv,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Neg": operator.neg,
    "Abs": abs,
    "Maximum": max,
    "Minimum": min,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.round,
    "Rint": np.round,
    "Sqrt": np.sqrt,
    "Log": np.log,
    "Exp": np.exp,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
    "LogicalNot": operator.not_,
}


def apply(kind: str, *operands: Number) -> Number:
    """Applies one of `OPERATIONS` to operands of the same type."""
    if not any(isinstance(operand, Symbol) for operand in operands):
        with np.errstate(all="ignore"):
            result = OPERATIONS[kind](*operands)
        return bool(result) if kind in COMPARISONS else result
    dtype = dtype_of(operands[0])
    if dtype == tf.int64 and (simplified := _on_integers(kind, *operands)) is not None:
        return simplified
    return symbol(kind, tf.bool if kind in COMPARISONS else dtype, *operands)


def _on_integers(kind: str, a: Number, b: Number = 0) -> Number | None:
    if kind in ("AddV2", "Sub"):
        total = Counter(terms_of(a))
        (total.update if kind == "AddV2" else total.subtract)(terms_of(b))
        return _polynomial(total)
    if kind in ("Mul", "Neg"):
        product: Counter[tuple[Symbol, ...]] = Counter()
        pairs = itertools.product(terms_of(a).items(), terms_of(b if kind == "Mul" else -1).items())
        for (first, m), (second, n) in pairs:
            product[tuple(sorted(first + second, key=lambda s: s.serial))] += m * n
        return sum((_undivided(*term) for term in product.items() if term[0]), product[()])
    if kind not in ("FloorDiv", "FloorMod") or b == 0:
        return None
    if isinstance(b, Symbol) or b < 0:
        quotient = exact_quotient(a, b)
        return quotient if quotient is None or kind == "FloorDiv" else 0
    whole = {m: n // b for m, n in terms_of(a).items() if n % b == 0 or not m}
    rest = a - _polynomial(whole) * b
    if kind == "FloorMod":
        for factors, n in terms_of(rest).items():
            if len(factors) == 1 and factors[0].kind == kind and factors[0].operands[1] == b:
                return (rest + n * (factors[0].operands[0] - factors[0])) % b
        return symbol(kind, tf.int64, rest, b) if isinstance(rest, Symbol) else rest
    if not isinstance(rest, Symbol):
        return _polynomial(whole)
    # Two divisions in a row become one, as after two strided convolutions.
    constant = terms_of(rest).get((), 0)
    inner = rest - constant
    if inner.kind == "FloorDiv" and isinstance(inner.operands[1], int) and inner.operands[1] > 0:
        dividend, divisor = inner.operands
        return _polynomial(whole) + (dividend + constant * divisor) // (divisor * b)
    return _polynomial(whole) + symbol(kind, tf.int64, rest, b)


def _undivided(factors: tuple[Symbol, ...], n: int) -> Number:
    """The product of `n` and `factors`. `x // 4 * 4` becomes `x` if `x` is a multiple of 4."""
    for index, factor in enumerate(factors):
        dividend, divisor = factor.operands if factor.kind == "FloorDiv" else (0, 0)
        if isinstance(divisor, int) and divisor > 0 and n % divisor == dividend % divisor == 0:
            return _polynomial({factors[:index] + factors[index + 1 :]: n // divisor}) * dividend
    return _polynomial({factors: n})


def terms_of(number: Number) -> Terms:
    """The terms of a polynomial, as a map from each product of symbols to its coefficient."""
    if not isinstance(number, Symbol):
        return {(): number} if number else {}
    return dict(number.operands) if number.kind == "Sum" else {(number,): 1}


def _order(term: tuple[tuple[Symbol, ...], int]) -> tuple[int, list[int]]:
    return len(term[0]), [factor.serial for factor in reversed(term[0])]


def _polynomial(terms: Terms) -> Number:
    kept = sorted(((factors, n) for factors, n in terms.items() if n), key=_order)
    match kept:
        case []:
            return 0
        case [((), constant)]:
            return constant
        case [((alone,), 1)]:
            return alone
    return symbol("Sum", tf.int64, *kept)


def exact_quotient(dividend: Number, divisor: Number) -> Number | None:
    """Divides polynomials by long division. Returns None if there is a remainder."""
    if divisor == 0:
        return None
    quotient, (leading, factor) = 0, max(terms_of(divisor).items(), key=_order)
    while dividend != 0:
        factors, n = max(terms_of(dividend).items(), key=_order)
        if n % factor or Counter(leading) - Counter(factors):
            return None
        step = math.prod((Counter(factors) - Counter(leading)).elements(), start=n // factor)
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient
