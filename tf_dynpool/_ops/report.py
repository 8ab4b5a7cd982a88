"""Records which of TensorFlow's built-in (stock) ops a `fast_ops()` scope replaced with ours."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple


class StockOp(NamedTuple):
    type: str
    function: Hashable
    trace: Hashable
    # Identifies the op within `trace`.
    name: Hashable


class Report:
    """`swapped` and `kept` count stock pools, resizes and crops by op type, such as "MaxPool"."""

    def __init__(self) -> None:
        self._is_swapped: dict[StockOp, bool] = {}

    def __repr__(self) -> str:
        return f"Report(swapped={dict(self.swapped)}, kept={dict(self.kept)})"

    @property
    def swapped(self) -> Counter[str]:
        """The stock ops that were replaced with ours."""
        return self._count(is_swapped=True)

    @property
    def kept(self) -> Counter[str]:
        """The stock ops that were left in place."""
        return self._count(is_swapped=False)

    def record(self, op: StockOp, is_swapped: bool) -> None:
        """An op's last record wins, since a caller may swap an op that its own function kept."""
        self._is_swapped[op] = is_swapped

    def _count(self, is_swapped: bool) -> Counter[str]:
        """Counts ops by type. A function with several traces contributes its largest count."""
        ops = (op for op, value in self._is_swapped.items() if value == is_swapped)
        by_trace = Counter((op.type, op.function, op.trace) for op in ops)
        by_function: Counter[tuple[str, Hashable]] = Counter()
        for (op_type, function, _), count in by_trace.items():
            by_function[op_type, function] = max(by_function[op_type, function], count)
        return Counter(sorted(op_type for op_type, _ in by_function.elements()))
