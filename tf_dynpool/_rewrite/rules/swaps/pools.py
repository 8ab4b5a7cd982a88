"""Stock pools and their gradients, as ours."""

from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._rewrite.buffers import entries, vector
from tf_dynpool._rewrite.flow import Outcome, Unproven
from tf_dynpool._rewrite.rules.swaps.common import attr, forward, shaped, swap


def _windows(op: tf.Operation) -> dict[str, Any]:
    if op.outputs[0].dtype.is_quantized or b"VECT" in attr(op, "data_format", b""):
        raise Unproven("with quantized values")
    is_in_attrs = "ksize" in op.node_def.attr
    ksize, strides = (
        (vector(op.get_attr(n)) for n in ("ksize", "strides")) if is_in_attrs else op.inputs[-2:]
    )
    is_first = attr(op, "data_format", b"NHWC").startswith(b"NC")
    arguments = {
        "ksize": ksize,
        "strides": strides,
        "dilations": vector([1]),
        "explicit_paddings": vector(attr(op, "explicit_paddings", [])),
        "padding": op.get_attr("padding"),
        "data_format": "NCHW" if is_first else "NHWC",
    }
    return arguments | ({"spatial_rank": 3} if "3D" in op.type else {})


@swap("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(op: tf.Operation) -> Outcome:
    return forward(f"{op.type[:7]}Dynamic", op.inputs[0], _windows(op))


@swap("MaxPoolWithArgmax")
def _pool_with_argmax(op: tf.Operation) -> Outcome:
    own = {
        "include_batch_in_index": op.get_attr("include_batch_in_index"),
        "output_dtype": op.outputs[1].dtype,
    }
    return [
        forward("MaxPoolDynamic", op.inputs[0], _windows(op)),
        forward(ARGMAX.name, op.inputs[0], _windows(op) | own),
    ]


@swap("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "MaxPoolGradWithArgmax")
def _max_gradient(op: tf.Operation) -> Outcome:
    grad = op.inputs[1 if op.type.endswith("Argmax") else 2]
    if op.type.endswith("Argmax"):
        pool = op.inputs[2].op
        if pool.type != ARGMAX.name or pool.inputs[0] is not op.inputs[0]:
            raise Unproven("with indices from elsewhere", "Use dp.max_unpool")
    return OPS["MaxPoolDynamicGrad"](op.inputs[0], grad, **_windows(op))


@swap("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
def _max_second_gradient(op: tf.Operation) -> Outcome:
    x, pooled, grad = op.inputs[:3]
    return OPS["MaxPoolDynamicGradGrad"](x, grad, pooled, **_windows(op))


@swap("AvgPoolGrad", "AvgPool3DGrad", sizes=(0,))
def _average_gradient(op: tf.Operation) -> Outcome:
    shape, grad = op.inputs
    x = shaped(shape, entries(shape), grad.dtype)
    return OPS["AvgPoolDynamicGrad"](x, grad, **_windows(op))
