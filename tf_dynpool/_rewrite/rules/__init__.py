"""One rule per op. The survey of stock ops holds each to eager mode, and others are refused.

A rule gives `Kept` for an op that XLA gets right, or the tensors that replace its results. The
ops that it adds meet their own rules in turn.
"""

from tf_dynpool._rewrite.rules import (  # noqa: F401  (each enters its rules in the table)
    batch_norm,
    convolutions,
    elementwise,
    functions,
    indexing,
    lists,
    making,
    ours,
    padding,
    products,
    reductions,
    reshaping,
    slicing,
    swaps,
)
