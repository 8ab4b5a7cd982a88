"""The `stock_ops` context, and its guard against functions that were traced outside it."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from typing import Any

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE


@contextlib.contextmanager
def stock_ops() -> Iterator[None]:
    """Makes this thread's calls to tf_dynpool use only TensorFlow's built-in (stock) ops.

    >>> with dp.stock_ops():
    ...     pool = tf.function(lambda x: dp.max_pool2d(x, 2, 2, "VALID"))
    ...     graph = pool.get_concrete_function(tf.TensorSpec([1, 4, 4, 1])).graph
    >>> [op.type for op in graph.get_operations()]
    ['Placeholder', 'MaxPool', 'Identity']

    A model that is traced and exported inside the scope runs without this package, in
    TensorFlow Serving, TFLite or ONNX Runtime. See docs/export.md.

    Raises:
      ValueError: If stock ops cannot express an argument, or if a function that contains
        our ops is saved, or called from a new trace, inside the scope.
    """
    _install_guard()
    with scopes.wanting(scopes.Wanted.STOCK):
        yield


@functools.cache
def _install_guard() -> None:
    """Checks each function that is added to a graph, as any in a trace or a SavedModel must be."""

    def check_if_active(function: Any) -> None:
        if scopes.is_stock():
            _check(_internals.definition_of(function))

    if names := _internals.missing["export"]:
        warnings.warn(
            f"This TensorFlow lacks {', '.join(names)}, so stock_ops() cannot tell whether a "
            "function was traced outside it. Load the export where tf_dynpool is not installed.",
            stacklevel=4,
        )
    else:
        _internals.watch_added_functions(check_if_active)


def _check(definition: Any) -> None:
    for node in definition.node_def:
        if node.op in OPS or node.op == OUTPUT_SHAPE.name or node.op.startswith("Bounded"):
            raise ValueError(
                f"`{definition.signature.name}` holds the op {node.op}, since it was traced "
                "outside stock_ops(), was loaded, or calls dp.raw_ops. Export a new tf.function "
                "of its Python code, with new ones for any that it calls."
            )
