"""The trace hook that swaps stock ops for ours in each graph traced inside `fast_ops()`."""

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.graphs import Library

# Importing crops, pools, resizes and warps registers their swaps.
from tf_dynpool._rewrite.swaps import counting, crops, pools, resizes, warps  # noqa: F401
from tf_dynpool._rewrite.swaps.swapper import Swapper, is_swappable


def swap_ops(graph: tf.Graph) -> None:
    # TensorFlow also calls this hook for branches and loop bodies. Skip them here, because they are
    # rewritten with the function that contains them.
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
