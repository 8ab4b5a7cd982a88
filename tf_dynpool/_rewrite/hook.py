"""Rewrites each traced graph that needs it, and refuses what it cannot vouch for."""

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import scopes
from tf_dynpool._rewrite import (  # noqa: F401  (two of them register what they define)
    counting,
    fences,
    gradients,
    refusal,
    results,
    rules,
)
from tf_dynpool._rewrite.flow import Facts, Flow, Trace
from tf_dynpool._rewrite.rules.functions import (
    has_control_flow,
    has_swappable_ops,
    note_results,
    uses_size_bound,
)
from tf_dynpool._rewrite.sizes import Origin


def repair(graph: tf.Graph) -> None:
    # A branch or a loop's body comes here too. Its turn comes with the function around it.
    if _internals.is_branch_or_body(graph) or _internals.output_names(graph) is not None:
        return
    scopes.note_trace()
    trace, is_bounded, failures = Trace(), True, []
    try:
        is_bounded = uses_size_bound(graph)
        trace.may_swap = scopes.may_want_ours(graph) and has_swappable_ops(graph)
        if not (is_bounded or trace.may_swap):
            return
        counting.note_function(graph)
        trace.needs_fences = is_bounded and fences.are_needed()
        trace.has_control_flow = has_control_flow(graph)
        flow = Flow(graph, [Facts(origin=Origin.ARGUMENTS)] * len(graph.inputs), trace)
        with _internals.stop_recording():
            flow.run()
            # A compiled caller must walk through the function again, to meet its doubts.
            if is_bounded and not trace.doubts:
                note_results(flow)
            results.finish(flow)
    except Exception as error:
        if not is_bounded:
            raise RuntimeError(
                f"fast_ops() could not rewrite `{graph.name}`. Trace it outside that scope."
            ) from error
        failures.append(refusal.of_failure(graph, error))
    doubts = [refusal.of_op(*doubt) for doubt in trace.doubts]
    refusal.refuse_if_compiled(graph, doubts + failures)


def require_rewriting(feature: str) -> None:
    if names := _internals.missing["rewriting"]:
        raise RuntimeError(
            f"{feature}() cannot rewrite graphs, since TensorFlow {tf.__version__} lacks "
            f"{', '.join(names)}. Use a TensorFlow that tf_dynpool supports."
        )


# For every trace, since one that loads or reuses a function runs none of our Python.
if not _internals.missing["rewriting"]:
    _internals.trace_hooks.append(repair)
