"""Simplifies a size divided by another size, as when windows are merged back into an image.

Interval arithmetic must assume that such a divisor can be 1. So a quotient gets a tight bound only
if the division cancels. Cancelling may require knowing that a size is a multiple of a window.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping

import tensorflow as tf

from tf_dynpool._rewrite.sizes.ranges import limits, side_of_the_target
from tf_dynpool._rewrite.sizes.symbols import (
    Number,
    Symbol,
    exact_quotient,
    is_bounded,
    symbol,
    terms_of,
)

# Substitutions for symbols, to be applied in order. A "Count" symbol in them equals its operand,
# which is a quotient. The wrapper keeps the simplifier from undoing the substitution.
Facts = Mapping[Symbol, Number]


def with_multiple(facts: Facts, size: Number, factor: int) -> Facts:
    """Returns `facts` plus the fact that `size` is a multiple of `factor`."""
    count = symbol("Count", tf.int64, size // factor)
    for zero in (size // factor - count, size - count * factor):
        terms = terms_of(zero := _rewritten(facts, zero))
        uses = Counter(atom for factors in terms for atom in factors)
        solvable = [
            atom
            for atom, times in uses.items()
            if times == 1 and abs(terms.get((atom,), 0)) == 1 and atom is not count
        ]
        if solvable:
            atom = max(solvable, key=lambda candidate: candidate.serial)
            facts = {**facts, atom: atom - zero * terms[atom,]}
    return facts


def quotient(facts: Facts, dividend: Number, divisor: Number) -> Number | None:
    """The exact quotient of two integers, or None if there may be a remainder."""
    if (exact := exact_quotient(dividend, divisor)) is not None or not facts:
        return exact
    exact = exact_quotient(_rewritten(facts, dividend), _rewritten(facts, divisor))
    if exact is None:
        return None
    return _substituted(exact, lambda atom: atom.operands[0] if atom.kind == "Count" else atom)


def as_integer(number: Number) -> Number | None:
    """`number` as an integer, if it is one or is a float made from one. Otherwise None."""
    if not isinstance(number, Symbol):
        return int(number) if float(number).is_integer() else None
    whole = number.operands[0] if number.kind == "Cast" and number.dtype.is_floating else number
    return whole if whole.dtype == tf.int64 else None


def _rewritten(facts: Facts, number: Number) -> Number:
    for old, new in facts.items():
        number = _substituted(number, lambda atom: new if atom is old else atom)  # noqa: B023
    return number


def _substituted(number: Number, replace: Callable[[Symbol], Number]) -> Number:
    terms = terms_of(number).items()
    return sum(math.prod(map(replace, factors), start=n) for factors, n in terms)


def is_loose(size: Number, known: dict[Symbol, bool]) -> bool:
    """Whether the bound of `size` is far too large, because it takes a divisor to be 1.

    Only divisors that grow with the padded sizes of `bucketed` count. `known` caches the answers.
    """
    if not is_bounded(size):
        return False
    if size not in known:
        parts = (
            [x for term in terms_of(size) for x in term] if size.kind == "Sum" else size.operands
        )
        answers = [is_loose(part, known) for part in parts]
        if size.kind in ("FloorDiv", "RealDiv") and is_bounded(parts[1]):
            answers.append(isinstance(limits(parts[1])[1], Symbol))
        if size.kind == "FloorMod":
            answers = answers[1:]
        if size.kind in ("Mul", "RealDiv") and side_of_the_target(size) is not None:
            answers = []
        known[size] = (all if size.kind in ("Minimum", "Limited") else any)(answers)
    return known[size]
