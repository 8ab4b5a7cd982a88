"""The table of rules, by the type of their op."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tf_dynpool._rewrite.repairs.context import Rule

Apply = TypeVar("Apply", bound=Callable[..., Any])
RULES: dict[str, Rule] = {}


def rule(
    *op_types: str, sizes: Sequence[int] = (), always: bool = False, is_swap: bool = False
) -> Callable[[Apply], Apply]:
    """Enters a function as the one rule of each of `op_types`. `Rule` explains the options."""

    def enter(apply: Apply) -> Apply:
        for op_type in op_types:
            assert op_type not in RULES, op_type
            RULES[op_type] = Rule(apply, sizes, always, is_swap)
        return apply

    return enter
