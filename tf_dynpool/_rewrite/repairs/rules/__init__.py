"""One rule for each op that may receive a bounded tensor.

The tests compare each rule with eager mode, on the cases in `tests/support/stock_cases.py`.

See `repairs/__init__.py` for the terms used here.
"""

from tf_dynpool._rewrite.repairs.rules import (  # noqa: F401  (each registers its rules)
    batch_norm,
    control_flow,
    convolutions,
    elementwise,
    indexing,
    lists,
    making,
    ours,
    padding,
    pools,
    products,
    reductions,
    reshaping,
    resizes,
    segments,
    slicing,
    spectra,
    stored,
    suppression,
)
