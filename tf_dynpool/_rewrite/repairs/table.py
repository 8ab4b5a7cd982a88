"""The table of repair rules, keyed by op type.

See `repairs/__init__.py` for the terms used here.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tf_dynpool._rewrite.repairs.context import Rule

Apply = TypeVar("Apply", bound=Callable[..., Any])
RULES: dict[str, Rule] = {}


def rule(
    *op_types: str, sizes: Sequence[int] = (), always: bool = False, is_swap: bool = False
) -> Callable[[Apply], Apply]:
    """Registers a function as the only rule for each of `op_types`. See `Rule` for the options."""

    def enter(apply: Apply) -> Apply:
        for op_type in op_types:
            assert op_type not in RULES, op_type
            RULES[op_type] = Rule(apply, sizes, always, is_swap)
        return apply

    return enter
