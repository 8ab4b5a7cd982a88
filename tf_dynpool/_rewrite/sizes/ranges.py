"""The lowest and highest value of a symbol, and operations that use them to simplify.

We use interval arithmetic. XLA's own analysis instead evaluates a formula at the bound, which gives
0 for `n % 8` at a bound of 64.
"""

import functools
import math
from collections.abc import Iterable

import tensorflow as tf

from tf_dynpool._rewrite.sizes.symbols import (
    Leaf,
    Number,
    Origin,
    Symbol,
    apply,
    cast,
    dtype_of,
    is_bounded,
    origin_of,
    symbol,
)

Range = tuple[Number, Number]
ANYTHING: Range = (-math.inf, math.inf)
_RISING = ("Floor", "Ceil", "Round", "Rint", "Sqrt", "Log", "Exp")


def is_infinite(end: Number) -> bool:
    return not isinstance(end, Symbol) and not math.isfinite(end)


def limits(number: Number, in_numbers: bool = False) -> Range:
    """The lower and upper limit of `number`. Either may be infinite.

    The limits are expressions that XLA can fold, or plain numbers if `in_numbers` is set.
    """
    if not isinstance(number, Symbol) or not (in_numbers or is_bounded(number)):
        return number, number
    if in_numbers not in number.ranges:
        low, high = _work_out(number, in_numbers)
        # Prefer a plain number. If a limit depends on an argument, XLA compiles again for each
        # value of that argument.
        if origin_of(low) == Origin.ARGUMENTS and not is_infinite(limits(number, True)[0]):
            low = limits(number, True)[0]
        number.ranges[in_numbers] = low, high
    return number.ranges[in_numbers]


def is_at_most(a: Number, b: Number) -> bool:
    """Whether `a <= b` is certain to hold."""
    if a is b or limits(a, True)[1] <= limits(b, True)[0]:
        return True
    if is_infinite(a) or is_infinite(b) or not (isinstance(a, Symbol) or isinstance(b, Symbol)):
        return False
    if dtype_of(a) == dtype_of(b) == tf.int64 and limits(b - a, True)[0] >= 0:
        return True
    if isinstance(a, Symbol) and a.kind in ("Minimum", "Maximum", "Limited"):
        return (all if a.kind == "Maximum" else any)(is_at_most(x, b) for x in a.operands)
    return (
        isinstance(b, Symbol) and b.kind == "Maximum" and any(is_at_most(a, x) for x in b.operands)
    )


def maximum(a: Number, b: Number) -> Number:
    return a if is_at_most(b, a) else b if is_at_most(a, b) else apply("Maximum", a, b)


def minimum(a: Number, b: Number) -> Number:
    return a if is_at_most(a, b) else b if is_at_most(b, a) else apply("Minimum", a, b)


def at_most(a: Number, b: Number) -> Number:
    """The condition that the integer `a` is at most `b`."""
    return is_at_most(a, b) or (not is_at_most(b + 1, a) and apply("LessEqual", a, b))


def equal(a: Number, b: Number) -> Number:
    """The condition that two integers are equal."""
    return a == b or (not (is_at_most(a + 1, b) or is_at_most(b + 1, a)) and apply("Equal", a, b))


def all_of(*conditions: Number) -> Number:
    return _combined("LogicalAnd", conditions, True)


def any_of(*conditions: Number) -> Number:
    return _combined("LogicalOr", conditions, False)


def _combined(kind: str, conditions: Iterable[Number], neutral: bool) -> Number:
    rest = [condition for condition in dict.fromkeys(conditions) if condition != neutral]
    if not all(isinstance(condition, Symbol) for condition in rest):
        return not neutral
    return functools.reduce(functools.partial(apply, kind), rest) if rest else neutral


def select(condition: Number, a: Number, b: Number) -> Number:
    if not isinstance(condition, Symbol) or a == b:
        return a if condition else b
    return symbol("SelectV2", dtype_of(a), condition, a, b)


def limited(size: Number, bound: int) -> Symbol:
    """`size` clipped to `[0, bound]`, and marked so that XLA never compiles again if it changes."""
    return symbol("Limited", tf.int64, maximum(size, 0), bound, origin=Origin.BOUNDS)


def up_to(bound: Number) -> Symbol:
    """A size that is only known to lie in `[0, bound]`. It must not be converted to a tensor."""
    size = Symbol("Either", tf.int64, (0, bound))
    size.origin, size.is_exact = Origin.BOUNDS, False
    return size


def broadcast(sizes: Iterable[Number]) -> Number:
    """The size that results from broadcasting `sizes`, assuming that they are compatible."""
    parts: set[Number] = set()
    for size in sizes:
        parts.update(size.operands if getattr(size, "kind", "") == "Broadcast" else [size])
    known = [size for size in parts if not isinstance(size, Symbol) and size != 1]
    ordered = sorted((size for size in parts if isinstance(size, Symbol)), key=lambda s: s.serial)
    if known or len(ordered) < 2:
        return [*known, *ordered, 1][0]
    return symbol("Broadcast", tf.int64, *ordered)


def union(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return functools.reduce(minimum, lows), functools.reduce(maximum, highs)


def _work_out(number: Symbol, in_numbers: bool) -> Range:
    kind = number.kind
    if number.dtype == tf.bool:
        return False, True
    if isinstance(number, Leaf):
        return limits(number.limits[0], in_numbers)[0], limits(number.limits[1], in_numbers)[1]
    if kind == "Sum":
        terms = (
            functools.reduce(_times, (limits(x, in_numbers) for x in factors), (n, n))
            for factors, n in number.operands
        )
        return functools.reduce(_plus, terms)
    ranges = [limits(operand, in_numbers) for operand in number.operands]
    if kind in ("SelectV2", "Either", "Broadcast"):
        return union(ranges[kind == "SelectV2" :])
    if kind == "Cast" or kind in _RISING:
        low, high = (
            x if is_infinite(x) else cast(x, number.dtype) if kind == "Cast" else apply(kind, x)
            for x in ranges[0]
        )
        return -math.inf if is_infinite(low) else low, math.inf if is_infinite(high) else high
    if kind in ("Neg", "Abs"):
        mirrored = -ranges[0][1], -ranges[0][0]
        return (
            mirrored if kind == "Neg" else (cast(0, number.dtype), union([ranges[0], mirrored])[1])
        )
    (low, high), (other_low, other_high) = ranges
    if kind in ("AddV2", "Sub"):
        return _plus(ranges[0], ranges[1] if kind == "AddV2" else (-other_high, -other_low))
    if kind in ("Minimum", "Limited"):
        return minimum(low, other_low), _tighter(minimum, high, other_high)
    if kind == "Maximum":
        return _tighter(maximum, low, other_low), maximum(high, other_high)
    if kind == "FloorMod":
        zero = cast(0, number.dtype)
        return minimum(other_low, zero), maximum(_less_one(other_high, number.dtype), zero)
    if (fitted := side_of_the_target(number)) is not None:
        return cast(0, number.dtype), _plus(
            limits(fitted, in_numbers), (cast(1, number.dtype),) * 2
        )[1]
    return _times(*ranges) if kind == "Mul" else _divided(kind, number.dtype, *ranges)


def _less_one(end: Number, dtype: tf.DType) -> Number:
    return end - 1 if dtype.is_integer else end


def _tighter(choose: Number, a: Number, b: Number) -> Number:
    """Chooses between two valid limits. One that depends on no argument saves compilations."""
    fixed = [end for end in (a, b) if origin_of(end) == Origin.CONSTANTS and not is_infinite(end)]
    return fixed[0] if len(fixed) == 1 else choose(a, b)


def _plus(a: Range, b: Range) -> Range:
    low, high = (
        infinity if is_infinite(x) or is_infinite(y) else apply("AddV2", x, y)
        for x, y, infinity in zip(a, b, ANYTHING, strict=True)
    )
    return low, high


def _times(a: Range, b: Range) -> Range:
    for first, second in ((a, b), (b, a)):
        if is_at_most(first[1], 0) and not is_at_most(0, first[0]):
            low, high = _times((-first[1], -first[0]), second)
            return -high, -low
    if is_at_most(0, a[0]) and is_at_most(0, b[0]):
        is_endless = is_infinite(a[1]) or is_infinite(b[1])
        return apply("Mul", a[0], b[0]), math.inf if is_endless else apply("Mul", a[1], b[1])
    if any(map(is_infinite, (*a, *b))):
        return ANYTHING
    return union((apply("Mul", x, y),) * 2 for x in a for y in b)


def _divided(kind: str, dtype: tf.DType, dividend: Range, divisor: Range) -> Range:
    zero, one = cast(0, dtype), cast(1, dtype)
    (low, high), (least, most) = dividend, divisor
    if not is_at_most(0, least):
        # A nonzero integer divisor has a magnitude of at least 1.
        size = union([dividend, (-high, -low)])[1]
        return (-size, size) if dtype.is_integer else ANYTHING
    # Assume that the divisor is not 0, and use 1 as its lower limit instead. For a float this is
    # only a guess, which a run-time check verifies.
    least = (
        maximum(least, one) if dtype.is_integer else select(apply("Equal", least, zero), one, least)
    )
    most = maximum(most, least)

    def quotient(end: Number, by: Number) -> Number:
        return end if is_infinite(end) else zero if is_infinite(by) else apply(kind, end, by)

    lowest = quotient(low, most if is_at_most(0, low) else least)
    if not (is_at_most(0, low) or is_at_most(low, 0) or least == most):
        lowest = minimum(lowest, quotient(low, most))
    return lowest, quotient(high if least == most else maximum(high, zero), least)


def side_of_the_target(number: Symbol) -> Number | None:
    """The target size `c` in `n * min(c / n, ...)` or `n / max(n / c, ...)`, or else None.

    These formulas scale side `n` of an image so that the image fits into a target.
    """
    extreme, own = {"Mul": ("Minimum", 1), "RealDiv": ("Maximum", 0)}.get(number.kind, ("", 0))
    for side, ratio in (number.operands, number.operands[::-1])[: 1 + own]:
        for part in ratio.operands if getattr(ratio, "kind", None) == extreme else ():
            if getattr(part, "kind", "") == "RealDiv" and part.operands[own] is side:
                return part.operands[1 - own] if is_at_most(0, side) else None
    return None
