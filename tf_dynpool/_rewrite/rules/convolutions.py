"""Convolutions and their gradients, which run on whole buffers with zeros in the padding."""

from typing import NamedTuple

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._rewrite.buffers import (
    Dim,
    Dims,
    buffer,
    capacities,
    ceil_div,
    dims,
    entries,
    if_known,
    maximum,
    on_inputs,
    plus,
    require_equal,
    shared,
    vector,
    window,
)
from tf_dynpool._rewrite.flow import Kept, Outcome, Unproven, current, rule, shape_of, value_of
from tf_dynpool._rewrite.sizes import Shape, Size, is_bounded


class _Axis(NamedTuple):
    span: int
    stride: int
    # The sum of both sides, or None for SAME.
    padding: int | None

    @shared
    def output(self, size: Dim) -> Dim:
        if self.padding is None:
            return ceil_div(size, self.stride)
        return ceil_div(plus(size, self.padding + 1 - self.span), self.stride)

    @shared
    def extent_and_shift(self, size: Dim, capacity: Dim) -> tuple[Dim, Dim]:
        """Where the input must lie, for the buffer's SAME padding to be that of the true size."""
        if self.padding is not None or self.stride == 1 or isinstance(size, int):
            return capacity, 0
        extent = if_known(size, ceil_div(capacity, self.stride) * self.stride)
        return extent, self._before(size) - self._before(extent)

    def _before(self, size: Dim) -> Dim:
        return maximum(self.span - 1 - (size - 1) % self.stride, 0) // 2


class _Windows:
    """The geometry of one op, with an `_Axis` that changes nothing for the batch and channels."""

    def __init__(self, op: tf.Operation, kernel: Shape) -> None:
        strides, attrs = op.get_attr("strides"), op.node_def.attr
        is_first = "data_format" in attrs and attrs["data_format"].s.startswith(b"NC")
        self.channel_axis = 1 if is_first else len(strides) - 1
        rates = op.get_attr("rates" if "rates" in attrs else "dilations")
        pads = list(attrs["explicit_paddings"].list.i) if "explicit_paddings" in attrs else []
        spatial = [axis for axis in range(1, len(strides)) if axis != self.channel_axis]
        self.axes = [_Axis(1, 1, 0)] * len(strides)
        for axis, taps in zip(spatial, kernel, strict=False):
            if not isinstance(taps, int):
                raise Unproven("with a kernel of unknown size")
            padding = None if op.get_attr("padding") == b"SAME" else sum(pads[2 * axis :][:2])
            self.axes[axis] = _Axis((taps - 1) * rates[axis] + 1, strides[axis], padding)
        self.is_pointwise = op.type.startswith("Conv") and all(
            axis[:2] == (1, 1) and not axis.padding for axis in self.axes
        )

    def with_channels(self, shape: Dims, channels: Dim) -> list[Dim]:
        return [channels if axis == self.channel_axis else n for axis, n in enumerate(shape)]

    def output(self, sizes: Dims, channels: Dim) -> list[Dim]:
        return self.with_channels(list(map(_Axis.output, self.axes, sizes)), channels)

    def layout(self, sizes: Dims) -> tuple[list[Dim], list[Dim]]:
        """The extents of the buffer for an input of `sizes`, and its place in there."""
        pairs = list(map(_Axis.extent_and_shift, self.axes, sizes, capacities(sizes)))
        return [extent for extent, _ in pairs], [shift for _, shift in pairs]

    def input_buffer(self, x: tf.Tensor) -> tf.Tensor:
        if all(axis.padding is not None or axis.stride == 1 for axis in self.axes):
            return buffer(x)
        extents, shifts = self.layout(dims(x))
        return ops.bounded_window(x, vector(extents), vector(extents), -vector(shifts))

    def grad_buffer(self, grad: tf.Tensor, sizes: Dims, extents: Dims) -> tf.Tensor:
        channels = dims(grad)[self.channel_axis]
        grad = require_equal(grad, dims(grad), self.output(sizes, channels))
        shape = vector(self.output(extents, capacities([channels])[0]))
        return ops.bounded_window(grad, shape, shape, vector([0] * len(sizes)))

    def keeps_pixels(self, a: Shape, b: Shape, kernel: Shape) -> bool:
        """Whether it is a plain matrix product between tensors of those shapes, and may stay."""
        if is_bounded(a[self.channel_axis]) or any(map(is_bounded, kernel)):
            raise Unproven("with bounded channels")
        # A branch makes XLA work out sizes twice, and it aborts if a convolution's are among them.
        if current().trace.has_control_flow:
            return False
        pairs = zip(self.with_channels(a, 1), self.with_channels(b, 1), strict=True)
        agree = all(m == n or not (is_bounded(m) or is_bounded(n)) for m, n in pairs)
        return self.is_pointwise and agree and a[self.channel_axis] == kernel[-2]


@rule("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def _convolve(op: tf.Operation) -> Outcome:
    x, kernel = op.inputs
    if len(shape_of(x)) != len(shape_of(kernel)):
        raise Unproven("with several batch axes", "Merge them with tf.reshape")
    windows = _Windows(op, shape_of(kernel))
    if windows.keeps_pixels(shape_of(x), shape_of(x), shape_of(kernel)):
        return Kept(windows.with_channels(shape_of(x), shape_of(kernel)[-1]))
    *_, inputs, outputs = dims(kernel)
    channels = outputs if op.type.startswith("Conv") else inputs * outputs
    (result,) = on_inputs(op, [windows.input_buffer(x), kernel])
    return window(result, windows.output(dims(x), channels))


@rule(
    "Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput", sizes=(0,)
)
def _input_gradient(op: tf.Operation) -> Outcome:
    shape, kernel, grad = op.inputs
    windows, target = _Windows(op, shape_of(kernel)), tuple(value_of(shape))
    if len(target) != len(shape_of(grad)):
        raise Unproven("with only the spatial sizes", "Pass the whole shape")
    if windows.keeps_pixels(target, shape_of(grad), shape_of(kernel)) and _is_read(shape):
        return Kept(target)
    sizes = entries(shape)
    extents, shifts = windows.layout(sizes)
    (result,) = on_inputs(op, [extents, kernel, windows.grad_buffer(grad, sizes, extents)])
    return window(result, sizes, shifts)


def _is_read(shape: tf.Tensor) -> bool:
    return shape.op.type in ("Shape", "ShapeN")


@rule(
    "Conv2DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNativeBackpropFilter",
    sizes=(1,),
)
def _kernel_gradient(op: tf.Operation) -> Outcome:
    x, shape, grad = op.inputs
    kernel: tuple[Size, ...] = tuple(value_of(shape))
    windows = _Windows(op, kernel)
    if windows.keeps_pixels(shape_of(x), shape_of(grad), kernel):
        return Kept(kernel)
    extents, _ = windows.layout(dims(x))
    return on_inputs(
        op, [windows.input_buffer(x), shape, windows.grad_buffer(grad, dims(x), extents)]
    )


@rule("ExtractImagePatches")
def _patches(op: tf.Operation) -> Outcome:
    (x,), (_, height, width, _) = op.inputs, op.get_attr("ksizes")
    if is_bounded(shape_of(x)[3]):
        raise Unproven("with bounded channels")
    windows = _Windows(op, (height, width))
    (result,) = on_inputs(op, [windows.input_buffer(x)])
    return window(result, windows.output(dims(x), dims(x)[3] * height * width))
