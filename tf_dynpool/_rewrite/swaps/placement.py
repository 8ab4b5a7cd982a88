"""Decides from a stock op's device and context whether `fast_ops()` may swap it for ours.

A `path` lists the calls, branches and loops that lead to an op, outermost first, and then the op.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import build_info
from tf_dynpool._rewrite.swaps.fallbacks import is_fallback


def may_swap(path: Sequence[tf.Operation]) -> bool:
    # A user's gradient function expects the inputs and attributes of the stock op.
    if _internals.has_gradient_override(path[-1]):
        return False
    return is_compiled(path) or (_has_kernel(path) and not is_fallback(path[-1]))


def is_compiled(path: Sequence[tf.Operation]) -> bool:
    # Calling a compiled function traces it inside an XLA context. `get_concrete_function` instead
    # enters that context during the trace, so in that case only the ops show that they are
    # compiled.
    return _internals.is_in_xla(path[0].graph) or any(map(_internals.is_compiled, path))


def _has_kernel(path: Sequence[tf.Operation]) -> bool:
    kinds = {"CPU", "GPU"} if build_info()["cuda"] else {"CPU"}
    return _device_kinds(path) <= kinds


def _device_kinds(path: Sequence[tf.Operation]) -> set[str]:
    """The device types on which the op may run if it is not compiled."""
    for op in reversed(path):
        if kind := tf.DeviceSpec.from_string(op.device).device_type:
            return {kind}
    if _internals.is_dataset_function(path[0].graph):
        return {"CPU"}
    # The caller of the function picks the device. Only compiled code runs on a TPU.
    kinds = {device.device_type for device in tf.config.get_visible_devices()}
    return {kind for kind in kinds if not kind.startswith(("TPU", "XLA"))}
