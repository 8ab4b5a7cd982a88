"""Rules that replace stock pools and their gradients with our ops.

See `repairs/__init__.py` for the terms used here.
"""

import functools
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes
from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._rewrite import equivalents
from tf_dynpool._rewrite.equivalents import MAX_GRADIENTS, MAX_POOLS, MAX_SECOND_GRADIENTS, attr
from tf_dynpool._rewrite.repairs.buffers import filled, result, shape_in
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.convolutions import count_windows
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import maximum
from tf_dynpool._rewrite.sizes.symbols import Number
from tf_dynpool._rewrite.sizes.values import Sizes, Unproven, Value, capacities

swap = functools.partial(rule, is_swap=True)


def like(context: Context, sizes: Sizes, dtype: tf.DType, given: Value | None = None) -> Value:
    """Returns a tensor of `sizes` and `dtype`, for a gradient op that needs only its shape.

    Such an op of ours takes the forward input, but any tensor of that shape will do. A forward rule
    passes its input as `given`, so that the gradient can reuse it. The default is zeros.
    """

    def zeros() -> Value:
        return result(context, tf.zeros(context.vector(capacities(sizes)), dtype), sizes)

    return context.once(("like", tuple(sizes), dtype, context.is_dry), lambda: given or zeros())  # type: ignore[no-any-return]


class _Pool:
    """Runs one of our pools in place of a stock pool.

    If the window is larger than the input, the stock op returns an empty result, but ours raises.
    The input therefore grows to at least one window, and that extra window is dropped from the
    result.
    """

    def __init__(
        self, context: Context, op: tf.Operation, inputs: list[Value], sizes: Sizes
    ) -> None:
        self.context, self.op, self.sizes = context, op, sizes
        is_given = equivalents.has_tensor_windows(op)
        self.windows = inputs[-2:] if is_given else []
        ksize, strides = (
            map(entries_of, self.windows) if is_given else map(op.get_attr, ("ksize", "strides"))
        )
        self.grown, self.pooled = list(sizes), dict[int, Number]()
        for axis in equivalents.spatial_axes(op) if op.get_attr("padding") != b"SAME" else ():
            span = ksize[axis] - sum(attr(op, "explicit_paddings", [])[2 * axis :][:2])
            self.pooled[axis] = count_windows(context, sizes[axis], span, maximum(strides[axis], 1))
            self.grown[axis] = maximum(sizes[axis], span)

    def _resized(self, x: Value, sizes: Sizes) -> Value:
        return result(self.context, x.buffer, sizes, x.extents)

    def grow_input(self, x: Value) -> Value:
        return self._resized(self.context.with_sizes(x, self.sizes), self.grown)

    def cut_input(self, x: Value) -> Value:
        return self._resized(x, self.sizes)

    def grow_pooled(self, y: Value) -> Value:
        y = self.context.with_sizes(y, [self.pooled.get(a, n) for a, n in enumerate(y.sizes)])
        sizes = [maximum(n, 1) if a in self.pooled else n for a, n in enumerate(y.sizes)]
        return self._resized(Value(filled(self.context, y, 0, self.pooled), y.sizes), sizes)

    def cut_pooled(self, y: Value) -> Value:
        return self._resized(y, [self.pooled.get(axis, size) for axis, size in enumerate(y.sizes)])

    def run(self, name: str, *data: Value, **own: Any) -> Value:
        def call(*tensors: tf.Tensor) -> tf.Tensor:
            windows = tensors[len(data) :] or map(self.op.get_attr, ("ksize", "strides"))
            if (arguments := equivalents.pool_arguments(self.op, *windows)) is None:
                raise Unproven(
                    "with quantized values, or a stride beyond its window", "Use our pool"
                )
            bound: dict[str, Any] = {"size_bound": []} if "size_bound" in OPS[name].attrs else {}
            return nodes.emit(OPS[name], tensors[: len(data)], arguments | own | bound)

        return self.context.expand(call, *data, *self.windows)[0]  # type: ignore[no-any-return]


@swap(*MAX_POOLS, "AvgPool", "AvgPool3D", "MaxPoolWithArgmax")
def _pool(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    pool = _Pool(context, op, inputs, inputs[0].sizes)
    x = pool.grow_input(inputs[0])
    like(context, x.sizes, x.dtype, x)
    results = [pool.run(f"{op.type[:7]}Dynamic", x)]
    if op.type.endswith("Argmax"):
        results.append(pool.run(ARGMAX.name, x, **equivalents.argmax_arguments(op)))
    results = [pool.cut_pooled(y) for y in results]
    results[-1].source = op.outputs[-1], inputs
    return results


def _has_own_indices(op: tf.Operation, x: Value, indices: Value) -> bool:
    """Whether `indices` come from a pool of `x` with the same windows as `op`.

    The pool may be in another function, as when the gradient tape surrounds a call.
    """
    tensor, inputs = indices.source or (None, ())
    if tensor is None or tensor.op.type != "MaxPoolWithArgmax" or inputs[0] is not x:
        return equivalents.has_own_indices(op, op.inputs[2])
    return equivalents.have_same_indices(tensor.op, op)


@swap(*MAX_GRADIENTS, "MaxPoolGradWithArgmax")
def _max_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    """Like XLA's own gradient, finds the maxima again and does not read `orig_output`."""
    has_indices = op.type.endswith("Argmax")
    if has_indices and not _has_own_indices(op, inputs[0], inputs[2]):
        raise Unproven("with indices from elsewhere", "Use dp.max_unpool")
    pool, grad = _Pool(context, op, inputs, inputs[0].sizes), inputs[1 if has_indices else 2]
    return pool.cut_input(
        pool.run("MaxPoolDynamicGrad", pool.grow_input(inputs[0]), pool.grow_pooled(grad))
    )


@swap(*MAX_SECOND_GRADIENTS)
def _max_second_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    if not equivalents.has_own_pooled(op, op.inputs[1], op.graph):
        raise Unproven("with the result of another pool", "Take the gradient with a GradientTape")
    (x, pooled, grad), pool = inputs[:3], _Pool(context, op, inputs, inputs[0].sizes)
    data = pool.grow_input(x), pool.grow_input(grad), pool.grow_pooled(pooled)
    return pool.cut_pooled(pool.run("MaxPoolDynamicGradGrad", *data))


@swap("AvgPoolGrad", "AvgPool3DGrad", sizes=(0,))
def _average_gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Value:
    pool, grad = _Pool(context, op, inputs, shape_in(context, inputs[0])), inputs[1]
    x = like(context, pool.grown, grad.dtype)
    return pool.cut_input(pool.run("AvgPoolDynamicGrad", x, pool.grow_pooled(grad)))
