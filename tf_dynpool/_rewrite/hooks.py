"""Installs the two rewriting passes when the package is imported.

They cannot be installed on first use, because a program that loads a saved function may never call
our Python code.
"""

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.repairs.hook import define_function
from tf_dynpool._rewrite.swaps.hook import swap_ops


def require_rewriting(feature: str) -> None:
    if names := _internals.missing["rewriting"]:
        raise RuntimeError(
            f"{feature} cannot rewrite graphs, since TensorFlow {tf.__version__} lacks "
            f"{', '.join(names)}. Use a TensorFlow that tf_dynpool supports."
        )


if not _internals.missing["rewriting"]:
    _internals.trace_hooks.append(swap_ops)
    _internals.replace_define_function(define_function)
