"""Swaps the ops of each graph that was traced inside `fast_ops()`."""

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.graphs import Library
from tf_dynpool._rewrite.swaps import counting, crops, pools, resizes, warps  # noqa: F401  (four register)
from tf_dynpool._rewrite.swaps.swapper import Swapper, is_swappable


def swap_ops(graph: tf.Graph) -> None:
    # A branch or a loop's body comes here too. Its turn comes with the function around it.
    if _internals.is_branch_or_body(graph) or _internals.output_names(graph) is not None:
        return
    scopes.note_trace()
    if not (scopes.may_want_ours(graph) and Library(graph).holds(is_swappable)):
        return
    try:
        counting.note_function(graph)
        with _internals.stop_recording():
            Swapper(graph).run()
    except Exception as error:
        raise RuntimeError(
            f"fast_ops() could not rewrite `{graph.name}`. Trace it outside that scope."
        ) from error
