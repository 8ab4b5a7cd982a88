"""Rules that expand Keras 2's fused batch norm, which SavedModels may contain, into plain ops.

See `repairs/__init__.py` for the terms used here.
"""

import functools

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import is_channels_first
from tf_dynpool._rewrite.repairs.buffers import along, join_leading
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.values import Value


class _Norm:
    """The moments and the normalized input, for both the forward op and its gradient.

    In training, the gradient recomputes the moments, because what the forward op saves for it
    differs between devices.
    """

    def __init__(
        self, op: tf.Operation, x: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor
    ) -> None:
        channels = 1 if is_channels_first(op) else x.shape.rank - 1
        self.axes = [axis for axis in range(x.shape.rank) if axis != channels]
        self.per_channel = functools.partial(along, axis=channels, rank=x.shape.rank)
        wide = tf.cast(x, mean.dtype)
        self.count = tf.cast(tf.reduce_prod(tf.gather(tf.shape(x), self.axes)), mean.dtype)
        self.mean, self.variance = (
            tf.nn.moments(wide, self.axes) if op.get_attr("is_training") else (mean, variance)
        )
        self.inverse = tf.math.rsqrt(self.variance + op.get_attr("epsilon"))
        self.normal = (wide - self.per_channel(self.mean)) * self.per_channel(self.inverse)


@rule("FusedBatchNormV3")
def _batch_norm(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    def normalize(
        x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, *old: tf.Tensor
    ) -> list[tf.Tensor]:
        norm, running = _Norm(op, x, *old), list(old)
        y = tf.cast(norm.normal * norm.per_channel(scale) + norm.per_channel(offset), x.dtype)
        if op.get_attr("is_training"):
            running = [norm.mean, norm.variance * norm.count / tf.maximum(norm.count - 1, 1)]
            if (rate := op.get_attr("exponential_avg_factor")) != 1:
                running = [(1 - rate) * a + rate * b for a, b in zip(old, running, strict=True)]
        return [y, *running, norm.mean, norm.variance, norm.mean]

    return context.expand(normalize, *inputs)


@rule("FusedBatchNormGradV3")
def _batch_norm_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    def gradients(
        grad: tf.Tensor, x: tf.Tensor, scale: tf.Tensor, *moments: tf.Tensor
    ) -> list[tf.Tensor]:
        norm, grad = _Norm(op, x, *moments), tf.cast(grad, scale.dtype)
        to_offset, to_scale = (tf.reduce_sum(t, norm.axes) for t in (grad, grad * norm.normal))
        if op.get_attr("is_training"):
            grad -= (
                norm.per_channel(to_offset) + norm.normal * norm.per_channel(to_scale)
            ) / norm.count
        to_x = tf.cast(grad * norm.per_channel(scale * norm.inverse), x.dtype)
        return [to_x, to_scale, to_offset, *[tf.zeros([0], scale.dtype)] * 2]

    return context.expand(gradients, *join_leading(context, inputs[:2]), *inputs[2:5])
