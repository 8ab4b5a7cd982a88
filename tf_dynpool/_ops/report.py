"""What a `fast_ops()` scope did with the stock ops that were traced in it."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple


class StockOp(NamedTuple):
    type: str
    function: Hashable
    trace: Hashable
    # Within that trace.
    name: Hashable


class Report:
    """`swapped` and `kept` count stock pools, resizes and crops by op type, such as "MaxPool"."""

    def __init__(self) -> None:
        self._is_swapped: dict[StockOp, bool] = {}

    def __repr__(self) -> str:
        return f"Report(swapped={dict(self.swapped)}, kept={dict(self.kept)})"

    @property
    def swapped(self) -> Counter[str]:
        """The ops that became ours."""
        return self._count(is_swapped=True)

    @property
    def kept(self) -> Counter[str]:
        """The ops that stayed."""
        return self._count(is_swapped=False)

    def record(self, op: StockOp, is_swapped: bool) -> None:
        """A caller may swap what stayed in the function itself, so the last record holds."""
        self._is_swapped[op] = is_swapped

    def _count(self, is_swapped: bool) -> Counter[str]:
        """Several traces of one function repeat its ops, so the largest of their counts holds."""
        ops = (op for op, value in self._is_swapped.items() if value == is_swapped)
        by_trace = Counter((op.type, op.function, op.trace) for op in ops)
        by_function: Counter[tuple[str, Hashable]] = Counter()
        for (op_type, function, _), count in by_trace.items():
            by_function[op_type, function] = max(by_function[op_type, function], count)
        return Counter(sorted(op_type for op_type, _ in by_function.elements()))
