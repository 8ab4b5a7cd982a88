"""The windows of a stock pool or of its gradient, and whether ours would read the same ones."""

from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import Dims, entries, is_exactly, vector
from tf_dynpool._rewrite.copies import traced_graph
from tf_dynpool._rewrite.flow import Unproven, value_of
from tf_dynpool._rewrite.rules.swaps.common import attr, is_optional

MAX_POOLS = ("MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolWithArgmax")
# How the gradient of a function, a branch or a loop gets the tensors of the forward pass.
_FROM_FORWARD_PASS = ("Placeholder", "OptionalGetValue", "TensorListPopBack")


def _has_tensor_windows(op: tf.Operation) -> bool:
    return bool(op.type.endswith("V2"))


def _is_channels_first(op: tf.Operation) -> bool:
    return bool(attr(op, "data_format", b"NHWC").startswith(b"NC"))


def spatial_axes(op: tf.Operation) -> range:
    first = 2 if _is_channels_first(op) else 1
    return range(first, first + (3 if "3D" in op.type else 2))


def ksize_and_strides(op: tf.Operation) -> tuple[Dims, Dims]:
    if _has_tensor_windows(op):
        return entries(op.inputs[-2]), entries(op.inputs[-1])
    return op.get_attr("ksize"), op.get_attr("strides")


def our_arguments(op: tf.Operation) -> dict[str, Any]:
    """Raises `Unproven` if ours cannot stand for `op`."""
    if op.outputs[0].dtype.is_quantized or b"VECT" in attr(op, "data_format", b""):
        raise Unproven("with quantized values")
    if "3D" in op.type:
        _check_volume(op)
    if not _has_tensor_windows(op):
        ksize, strides = map(vector, ksize_and_strides(op))
    elif is_optional(op):
        _check_channels(op)
        ksize, strides = map(vector, ksize_and_strides(op))
    else:
        ksize, strides = op.inputs[-2:]
    arguments = {
        "ksize": ksize,
        "strides": strides,
        "dilations": vector([1]),
        "explicit_paddings": vector(attr(op, "explicit_paddings", [])),
        "padding": op.get_attr("padding"),
        "data_format": "NCHW" if _is_channels_first(op) else "NHWC",
    }
    return arguments | ({"spatial_rank": 3} if "3D" in op.type else {})


def _check_volume(op: tf.Operation) -> None:
    pairs = zip(*ksize_and_strides(op), strict=True)
    # Without oneDNN, stock then pads by a negative amount, which shifts the windows.
    if op.get_attr("padding") == b"SAME" and any(stride >= ksize + 2 for ksize, stride in pairs):
        raise Unproven(
            "with SAME padding and a stride larger than its window",
            "Use VALID padding, dp.max_pool3d or dp.avg_pool3d",
        )
    # Stock's kernel sends the gradient to every tie, where ours picks the first. The pool itself
    # stays too, since its gradient may be taken later.
    if op.type.startswith("Max") and is_optional(op):
        raise Unproven


def _check_channels(op: tf.Operation) -> None:
    """Stock ignores some entries that ours refuses, which must show before the function runs."""
    ksize, strides = ksize_and_strides(op)
    axis = 1 if _is_channels_first(op) else -1
    keeps_channels = is_exactly(ksize[axis], 1) and is_exactly(strides[axis], 1)
    if not (keeps_channels or all(isinstance(n, int) for n in (*ksize, *strides))):
        raise Unproven


def is_gradient_of(op: tf.Operation, pool: tf.Operation) -> bool:
    """Whether `op` has the input and the windows of `pool`."""
    replacement = flow.current().replacement
    if replacement(op.inputs[0]) is not replacement(pool.inputs[0]):
        return False
    return _geometry(op) == _geometry(pool)


def _geometry(op: tf.Operation) -> tuple[Any, ...]:
    if _has_tensor_windows(op):
        windows = [list(value_of(x)) for x in op.inputs[-2:]]
    else:
        windows = list(map(list, ksize_and_strides(op)))
    pads = attr(op, "explicit_paddings", [])
    return *windows, op.get_attr("padding"), pads, _is_channels_first(op)


def has_other_windows(op: tf.Operation, x: tf.Tensor) -> bool:
    """Whether `x` is averaged here, but never over the windows of the gradient op `op`."""
    pools = [user for user in x.consumers() if f"{user.type}Grad" == op.type]
    return bool(pools) and all(_geometry(pool) != _geometry(op) for pool in pools)


def pool_behind(op: tf.Operation, result: tf.Tensor, index: int) -> tf.Operation | None:
    """The stock max pool that `op` is the gradient of, if `result` is that output of it."""
    for pool in op.inputs[0].consumers():
        outputs = pool.outputs[index : index + 1] if pool.type in MAX_POOLS else []
        if any(flow.current().replacement(x) is result for x in outputs):
            return pool if is_gradient_of(op, pool) else None
    return None


def has_own_pooled(op: tf.Operation) -> bool:
    """Whether the `orig_output` of a gradient op is the maximum over its own windows."""
    pooled = op.inputs[1]
    if pool_behind(op, pooled, 0) is not None:
        return True
    is_in_gradient = _internals.is_any_gradient(traced_graph(op.graph).name)
    return is_in_gradient and pooled.op.type in _FROM_FORWARD_PASS
