"""Gradients of every order.

Each gradient op is linear in its `grad`, and its own gradient is its transpose.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops

Gradients = list[tf.Tensor | None]
Rule = Callable[[tf.Operation, tf.Tensor], Gradients]

_POOL_INPUTS = ("ksize", "strides", "dilations", "explicit_paddings")
_POOL_ATTRS = ("padding", "data_format", "ceil_mode", "fixed_channels")
_RESIZE_ATTRS = ("data_format", "align_corners", "half_pixel_centers", "preserve_aspect_ratio")


def _gradient_of(op_type: str) -> Callable[[Rule], Rule]:
    """Registers a rule for an op's leading inputs. The geometry after them gets None."""

    def register(rule: Rule) -> Rule:
        def padded(op: tf.Operation, grad: tf.Tensor) -> Gradients:
            gradients = rule(op, grad)
            return gradients + [None] * (len(op.inputs) - len(gradients))

        tf.RegisterGradient(op_type)(padded)
        return rule

    return register


def _pool_geometry(op: tf.Operation, first: int) -> dict[str, Any]:
    inputs = dict(zip(_POOL_INPUTS, op.inputs[first:], strict=False))
    return inputs | {name: op.get_attr(name) for name in _POOL_ATTRS}


def _resize_geometry(op: tf.Operation, first: int) -> dict[str, Any]:
    size, valid_size, *rest = op.inputs[first:]
    inputs = {"size": size, "valid_size": valid_size, "scale": rest[: op.get_attr("scale_parts")]}
    return inputs | {name: op.get_attr(name) for name in _RESIZE_ATTRS}


@_gradient_of("MaxPoolDynamic")
def _max_pool(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    return [ops.max_pool_dynamic_grad(op.inputs[0], grad, **_pool_geometry(op, 1))]


# The winners do not move with the input. Stock gives zeros for that, not None.
@_gradient_of("MaxPoolDynamicGrad")
def _scatter(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    input, like = op.inputs[:2]
    gathered = ops.max_pool_dynamic_grad_grad(input, grad, like, **_pool_geometry(op, 2))

    return [tf.zeros_like(input), gathered]


@_gradient_of("MaxPoolDynamicGradGrad")
def _gather(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    scattered = ops.max_pool_dynamic_grad(op.inputs[0], grad, **_pool_geometry(op, 3))
    return [tf.zeros_like(op.inputs[0]), scattered]


@_gradient_of("ResizeBilinearDynamic")
def _resize(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    if not (op.inputs[0].dtype.is_floating and grad.dtype.is_floating):
        return []
    return [ops.resize_bilinear_dynamic_grad(op.inputs[0], grad, **_resize_geometry(op, 1))]


@_gradient_of("ResizeBilinearDynamicGrad")
def _transposed_resize(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    return [
        None,
        ops.resize_bilinear_dynamic_grad_grad(grad, op.inputs[1], **_resize_geometry(op, 2)),
    ]


@_gradient_of("ResizeBilinearDynamicGradGrad")
def _resize_again(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    return [ops.resize_bilinear_dynamic_grad(op.inputs[0], grad, **_resize_geometry(op, 2))]


tf.no_gradient("PoolOutputShapeDynamic")
