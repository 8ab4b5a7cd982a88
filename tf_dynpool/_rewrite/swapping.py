"""Decides whether `fast_ops()` may try to swap an op, and undoes an attempt that fails.

Nothing bounded reaches such an op, so it is right as it is, and it can always stay. The reasons
that depend on the kind of op are beside each swap, in `rules/swaps/`.

A `path` has the calls, branches and loops that lead to an op, outermost first, and then the op.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import build_info
from tf_dynpool._rewrite.fallbacks import is_fallback
from tf_dynpool._rewrite.walker import Walker


def swap_if_possible(
    walker: Walker,
    path: Sequence[tf.Operation],
    swap: Callable[[tf.Operation], Sequence[tf.Tensor]],
) -> Sequence[tf.Tensor] | None:
    """The results of `swap`, or None if the op stays."""
    op = path[-1]
    # A user's gradient function expects the inputs and attributes of the stock op.
    if _internals.has_gradient_override(op):
        return None
    if not is_compiled(path) and (is_fallback(op) or not _has_kernel(path)):
        return None
    count = len(walker.graph.get_operations())
    try:
        with walker.beside(op):
            return swap(op)
    except Exception:
        walker.abandon_ops_after(count)
        return None


def is_compiled(path: Sequence[tf.Operation]) -> bool:
    # A call of a compiled function traces it in XLA's context. `get_concrete_function` enters that
    # context within the trace, so then only the ops show it.
    return _internals.is_in_xla(path[0].graph) or any(map(_internals.is_compiled, path))


def _has_kernel(path: Sequence[tf.Operation]) -> bool:
    kinds = {"CPU", "GPU"} if build_info()["cuda"] else {"CPU"}
    return _device_kinds(path) <= kinds


def _device_kinds(path: Sequence[tf.Operation]) -> set[str]:
    """Those on which the op may run, if it is not compiled."""
    for op in reversed(path):
        if kind := tf.DeviceSpec.from_string(op.device).device_type:
            return {kind}
    if _internals.is_dataset_function(path[0].graph):
        return {"CPU"}
    # The caller of the function picks the device. Only compiled code runs on a TPU.
    kinds = {device.device_type for device in tf.config.get_visible_devices()}
    return {kind for kind in kinds if not kind.startswith(("TPU", "XLA"))}
