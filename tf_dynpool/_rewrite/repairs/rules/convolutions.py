"""Rules for convolutions and their gradients, which run on whole buffers with zeroed padding.

See `repairs/__init__.py` for the terms used here.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import attr, is_channels_first
from tf_dynpool._rewrite.repairs.buffers import place, replaced, result, shape_in, window
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import at_most, maximum
from tf_dynpool._rewrite.sizes.symbols import Number, ceil_div, is_bounded
from tf_dynpool._rewrite.sizes.values import Sizes, Unproven, Value, capacities


def count_windows(context: Context, size: Number, span: int, stride: int) -> Number:
    """Returns the number of windows that fit an axis.

    As in the stock ops, an axis that is only slightly too short has no windows, and a shorter one
    is an error.
    """
    message = "A window of {} does not fit an axis of size {}."
    context.require(at_most(span + 1 - 2 * stride, size), message, span, size)
    return maximum((size - span) // stride + 1, 0)


class _Windows:
    """Where an input of `sizes` must lie in its buffer for the op to compute the true result."""

    def __init__(self, context: Context, op: tf.Operation, sizes: Sizes, kernel: Sizes) -> None:
        strides, rates = op.get_attr("strides"), attr(op, "rates", None) or op.get_attr("dilations")
        if len(sizes) != len(strides):
            raise Unproven(
                "with a shape of another rank", "Give it one batch axis, and the whole shape"
            )
        self.channels = 1 if is_channels_first(op) else len(sizes) - 1
        spatial = [axis for axis in range(1, len(sizes)) if axis != self.channels]
        if is_bounded(sizes[self.channels]) or any(map(is_bounded, kernel)):
            raise Unproven("with bounded channels")
        spans = {a: (taps - 1) * rates[a] + 1 for a, taps in zip(spatial, kernel, strict=False)}
        pads, is_same = attr(op, "explicit_paddings", []), op.get_attr("padding") == b"SAME"
        # With strides, the leading `SAME` padding depends on the true size. The rule then pads the
        # input itself and runs the op with `VALID`.
        is_moved = is_same and any(
            is_bounded(sizes[a]) and 1 not in (strides[a], spans[a]) for a in spatial
        )
        self.changed = {"padding": tf.compat.v1.AttrValue(s=b"VALID")} if is_moved else {}
        # The axes along which a window may reach into the padding.
        self.wide = [a for a in spatial if spans[a] != 1 or any(pads[2 * a :][:2])]
        self.starts, self.extents = [0] * len(sizes), capacities(sizes)
        self.output, self.output_extents = list(sizes), capacities(sizes)
        for axis in spatial:
            size, span, stride = sizes[axis], spans[axis], strides[axis]
            if is_same:
                self.output[axis] = ceil_div(size, stride)
                self.output_extents[axis] = ceil_div(self.extents[axis], stride)
            else:
                span -= sum(pads[2 * axis :][:2])
                self.output[axis] = count_windows(context, size, span, stride)
                self.extents[axis] = maximum(self.extents[axis], span)
                self.output_extents[axis] = (self.extents[axis] - span) // stride + 1
            if is_moved:
                self.starts[axis] = maximum(span - 1 - (size - 1) % stride, 0) // 2
                self.extents[axis] = (self.output_extents[axis] - 1) * stride + span

    def forward(
        self, context: Context, op: tf.Operation, inputs: list[Value], channels: Number
    ) -> Value:
        reads_padding = self.wide if op.get_attr("padding") != b"VALID" else []
        x = place(context, inputs[0], self.starts, self.extents, 0, reads_padding)
        (buffer,) = context.clone(op, [x, *(k.buffer for k in inputs[1:])], **self.changed)
        shapes = (replaced(n, self.channels, channels) for n in (self.output, self.output_extents))
        return result(context, buffer, *shapes)

    def gradient(self, context: Context, grad: Value, axes: Sequence[int] | None) -> tf.Tensor:
        """Returns the buffer of the output's gradient, with zeros in the padding of `axes`."""
        channels = grad.sizes[self.channels]
        grad = context.with_sizes(grad, replaced(self.output, self.channels, channels))
        extents = replaced(self.output_extents, self.channels, channels)
        return place(context, grad, [0] * grad.rank, extents, 0, axes)


@rule("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def _convolve(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, kernel = inputs
    channels = kernel.sizes[-1] * (1 if op.type.startswith("Conv") else kernel.sizes[-2])
    return _Windows(context, op, x.sizes, kernel.sizes).forward(context, op, inputs, channels)


@rule("ExtractImagePatches")
def _patches(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    (x,), (_, height, width, _) = inputs, op.get_attr("ksizes")
    windows = _Windows(context, op, x.sizes, (height, width))
    return windows.forward(context, op, inputs, x.sizes[3] * height * width)


@rule(
    "Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput", sizes=(0,)
)
def _input_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    sizes, kernel, grad = shape_in(context, inputs[0]), *inputs[1:]
    windows = _Windows(context, op, sizes, kernel.sizes)
    buffers = [windows.extents, kernel.buffer, windows.gradient(context, grad, windows.wide)]
    (whole,) = context.clone(op, buffers, **windows.changed)
    return window(context, Value(whole, windows.extents), windows.starts, sizes)


@rule(
    "Conv2DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNativeBackpropFilter",
    sizes=(1,),
)
def _kernel_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    x, kernel, grad = inputs[0], entries_of(inputs[1]), inputs[2]
    windows = _Windows(context, op, x.sizes, kernel)
    placed = place(context, x, windows.starts, windows.extents)
    buffers = [placed, kernel, windows.gradient(context, grad, None)]
    return result(context, context.clone(op, buffers, **windows.changed)[0], kernel)
