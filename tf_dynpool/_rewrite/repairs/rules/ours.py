"""Rules for this package's own ops, which are where bounded sizes originate.

Their kernels take buffers and true sizes.

See `repairs/__init__.py` for the terms used here.
"""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops
from tf_dynpool._ops.nodes import shape_inputs
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE, Op
from tf_dynpool._rewrite.repairs import triggers
from tf_dynpool._rewrite.repairs.buffers import join, join_leading, replaced, result
from tf_dynpool._rewrite.repairs.checks import MOST_VALUES
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import (
    at_most,
    is_infinite,
    limited,
    limits,
    maximum,
    minimum,
    select,
    up_to,
)
from tf_dynpool._rewrite.sizes.symbols import (
    Leaf,
    Number,
    Origin,
    Symbol,
    apply,
    cast,
    ceil_div,
    is_bounded,
    origin_of,
)
from tf_dynpool._rewrite.sizes.values import (
    Item,
    Sizes,
    Unproven,
    Value,
    as_entries,
    capacities,
    capacity,
)

Arguments = dict[str, Any]


def _read(op: tf.Operation, inputs: Sequence[Value]) -> tuple[Op, Arguments]:
    ours = OPS.get(op.type, OUTPUT_SHAPE)
    return ours, ours.arguments_of(inputs, op.get_attr, ours.attrs)


def _spatial_axes(arguments: Arguments, rank: int) -> range:
    end = rank - (arguments["data_format"] == b"NHWC")
    return range(end - arguments.get("spatial_rank", 2), end)


def _channel_axis(arguments: Arguments, rank: int) -> int:
    return 1 if _spatial_axes(arguments, rank)[0] == 2 else rank - 1


def _run(
    context: Context, op: tf.Operation, operands: Sequence[Value], sizes: Sizes | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs `op` on buffers, and returns a buffer for `sizes` and the result's true sizes.

    If `sizes` is None, XLA determines the shape of the result.
    """

    def bits(shape: Sizes) -> int:
        return sum(is_bounded(size) << axis for axis, size in enumerate(shape))

    ours, arguments = _read(op, operands)
    count = len(ours.data) + len(tf.nest.flatten([arguments[name] for name in ours.geometry]))
    shapes = [x.sizes if x.is_bounded else () for x in operands[:count]]
    definition = op.node_def
    definition.ClearField("input")
    if context.settings.defers_failure:
        definition.attr["defers_failure"].b = True
    buffer, true_sizes, is_valid = ops.bounded_operation(
        [x.buffer for x in operands[:count]],
        [x.buffer for x in operands[count:]] if sizes is None else [],
        [context.scalar(size) for shape in shapes for size in shape if is_bounded(size)],
        context.vector(capacities(sizes or ()), tf.int64),
        op.outputs[0].dtype,
        definition.SerializeToString(deterministic=True),
        [*map(bits, shapes), bits(sizes or ())],
    )
    context.require(is_valid, *_complaint(op, ours, arguments, operands[0]))
    return buffer, true_sizes


def _complaint(op: tf.Operation, ours: Op, arguments: Arguments, x: Value) -> list[Any]:
    """Returns the error message and its values, for a device whose kernels cannot raise."""
    shown: dict[str, Sizes] = {"a shape of": x.sizes} if x.has_rank and ours.data else {}
    for name in ours.geometry:
        value = arguments[name]
        if (
            isinstance(value, Value)
            and value.dtype.is_integer
            and value.is_small
            and value.rank < 2
        ):
            shown[name] = entries_of(value)
    parts, numbers = [], list[Number]()
    for name, entries in shown.items():
        if entries and len(numbers) + len(entries) <= MOST_VALUES:
            parts.append(f"{name} [{', '.join(['{}'] * len(entries))}]")
            numbers += entries
    names = ", ".join(
        [*(ours.geometry or ours.data), *["size_bound"] * bool(arguments.get("size_bound"))]
    )
    return [
        f"{op.type} has invalid geometry, in one of {names}. It has {' and '.join(parts)}. Run it "
        "uncompiled to learn the exact cause.",
        *numbers,
    ]


def _only_checked(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    """Handles an op without a bounded axis, which needs at most a check of its geometry."""
    if not triggers.needs_checks(op):
        return context.keep(op, inputs)
    buffer, _ = _run(context, op, inputs, None)
    buffer.set_shape(context.declared_shape(op.outputs[0]))
    return Value(buffer, origin=max(x.origin for x in inputs))


def _pooled(arguments: Arguments, shape: Sizes) -> list[Number]:
    """Returns a pool's output sizes, as `PoolResolution` in pool_geometry.h computes them.

    For invalid geometry the sizes are meaningless, but the kernel rejects such geometry.
    """
    axes, rank = _spatial_axes(arguments, len(shape)), len(shape)

    def per_axis(name: str) -> list[Number]:
        given = [maximum(entry, 1) for entry in entries_of(arguments[name])]
        if len(given) == rank:
            return given
        return [given[(axis - axes[0]) % len(given)] if axis in axes else 1 for axis in range(rank)]

    pads = entries_of(arguments["explicit_paddings"]) or [0] * 2 * rank
    sizes, strides = list(shape), per_axis("strides")
    if not arguments.get("fixed_channels", True):
        channels = _channel_axis(arguments, rank)
        sizes[channels] //= strides[channels]
    for axis in axes:
        if arguments["padding"] == b"SAME":
            sizes[axis] = ceil_div(shape[axis], strides[axis])
            continue
        span = (per_axis("ksize")[axis] - 1) * per_axis("dilations")[axis] + 1
        reach = shape[axis] + pads[2 * axis]
        slack = reach + pads[2 * axis + 1] - span
        sizes[axis] = maximum(slack // strides[axis] + 1, 0)
        if arguments["ceil_mode"]:
            counts = ceil_div(maximum(slack, 0), strides[axis]) + 1, ceil_div(reach, strides[axis])
            sizes[axis] = maximum(minimum(*counts), 0)
    return sizes


def _resized(arguments: Arguments, shape: Sizes) -> list[Number]:
    """Returns the output sizes, as `SizeResolution` in size_geometry.h computes them."""
    axes = _spatial_axes(arguments, len(shape))
    old = [shape[axis] for axis in axes]
    if parts := arguments.get("scale"):
        factors = [factor for part in parts for factor in entries_of(part)] * len(old)
        new = [_scaled(size, factor) for size, factor in zip(old, factors, strict=False)]
    else:
        (name,) = {"size", "output_size", "crop_size"} & set(arguments)
        new = (entries_of(arguments[name]) * len(old))[: len(old)]
    if arguments.get("preserve_aspect_ratio"):
        sides = [cast(size, tf.float32) for size in old]
        ratios = (
            apply("RealDiv", cast(n, tf.float32), side) for n, side in zip(new, sides, strict=True)
        )
        ratio = apply("Minimum", *ratios)
        new = [
            maximum(cast(apply("Round", apply("Mul", ratio, side)), tf.int64), 1) for side in sides
        ]
    sizes = [*shape[: axes[0]], *(maximum(size, 0) for size in new), *shape[axes[-1] + 1 :]]
    return replaced(sizes, 0, arguments["boxes"].sizes[0]) if "boxes" in arguments else sizes


def _scaled(size: Number, factor: Number) -> Number:
    if not isinstance(factor, Symbol) and factor >= 1 and factor == int(factor):
        return size * int(factor)
    product = apply("Mul", cast(size, tf.float64), factor)
    nearest, slack = apply("Round", product), apply("Mul", product, cast(2**-23, tf.float64))
    is_whole = apply("LessEqual", apply("Abs", apply("Sub", nearest, product)), slack)
    return maximum(cast(select(is_whole, nearest, apply("Floor", product)), tf.int64), 1)


def _with_rank(x: Value, rank: int) -> Value:
    return x if x.has_rank else Value(tf.ensure_shape(x.buffer, [None] * rank), origin=x.origin)


def _joined_for_warp(
    context: Context, ours: Op, arguments: Arguments, inputs: list[Value]
) -> list[Value]:
    rank = arguments.get("spatial_rank", 2)

    def in_layout(spatial: Sequence[Any]) -> list[Any]:
        is_first = arguments["data_format"] == b"NCHW"
        return ["batch", "channels", *spatial] if is_first else ["batch", *spatial, "channels"]

    by_name: dict[str, list[Any]] = {
        "grad": in_layout(range(rank)),
        "grid": ["batch", *range(rank), None],
        "transforms": ["batch", None, None],
        "fill_value": ["channels"],
    }
    labels = [by_name.get(name, in_layout([None] * rank)) for name in ours.data]
    data = [_with_rank(x, len(names)) for x, names in zip(inputs, labels, strict=False)]
    if any(x.rank != len(names) for x, names in zip(data, labels, strict=True)):
        raise Unproven("with an input of the wrong rank", "Run it uncompiled to learn which")
    return join(context, data, labels)


def _prepared(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    """Gives each data input a rank, and joins the axes that must agree in a warp or a crop."""
    ours, arguments = _read(op, inputs)
    if ours.family == "warp":
        return [*_joined_for_warp(context, ours, arguments, inputs), *inputs[len(ours.data) :]]
    count, usual = len(ours.data), arguments.get("spatial_rank", 2) + 2
    rank = next((x.rank for x in inputs[:count] if x.has_rank), usual)
    data, rest = [_with_rank(x, rank) for x in inputs[:count]], inputs[count:]
    if ours.family == "crop":
        rest[:2] = join_leading(context, [_with_rank(rest[0], 2), _with_rank(rest[1], 1)], 1)
    return [*data, *rest]


def _result_sizes(arguments: Arguments, shape: Sizes) -> tuple[list[Number], bool]:
    """Returns the output sizes, and whether they are certain.

    If they are not, the caller must read the bounded ones from the kernel's result.
    """
    try:
        sizes = (_pooled if "ksize" in arguments else _resized)(arguments, shape)
        # XLA may round these formulas differently from the kernel.
        is_rounded = arguments.get("scale") or arguments.get("preserve_aspect_ratio")
        return sizes, not is_rounded
    except Unproven:
        if not arguments["size_bound"]:
            raise
    # The geometry has an unknown length, so only the bound is known.
    sizes, axes = list(shape), _spatial_axes(arguments, len(shape))
    bounds = dict(zip(axes, arguments["size_bound"], strict=False))
    if not arguments.get("fixed_channels", True):
        channels = _channel_axis(arguments, len(shape))
        bounds[channels] = capacity(shape[channels])
    for axis, bound in bounds.items():
        sizes[axis] = up_to(bound)
    return replaced(sizes, 0, arguments["boxes"].sizes[0]) if "boxes" in arguments else sizes, False


@rule(*(name for name, op in OPS.items() if "size_bound" in op.attrs), always=True)
def _forward(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    _, arguments = _read(op, inputs)
    deciding = shape_inputs(arguments)
    follows_sizes = any(x.origin == Origin.BOUNDS for x in deciding)
    # A resize accepts several ranks, so its input's rank may be unknown. If XLA is told to fold its
    # size (through `xla_constants`), the bound changes nothing and can be ignored.
    is_folded = not inputs[0].has_rank and all(inputs.count(x) > 1 for x in deciding)
    has_bound = arguments["size_bound"] and not (is_folded and op.get_attr("Tconstants"))
    if not (has_bound or follows_sizes or any(x.is_bounded for x in inputs)):
        return _only_checked(context, op, inputs)
    inputs = _prepared(context, op, inputs)
    _, arguments = _read(op, inputs)
    sizes, are_certain = _result_sizes(arguments, inputs[0].sizes)
    for axis, bound in zip(
        _spatial_axes(arguments, len(sizes)), arguments["size_bound"], strict=False
    ):
        size = sizes[axis]
        message = f"The output's size along axis {axis}, {{}}, exceeds size_bound {bound}."
        context.require(at_most(size, bound), f"{message} Raise size_bound.", size)
        # A size read from another tensor's shape keeps its symbol, so that the two tensors need no
        # check that their sizes agree.
        if origin_of(size) > Origin.CONSTANTS and size not in context.axes:
            sizes[axis] = limited(size, bound)
    declared = context.declared_shape(op.outputs[0]) or [None] * len(sizes)
    sizes = [known or size for known, size in zip(declared, sizes, strict=True)]
    if any(is_infinite(limits(size)[1]) for size in sizes):
        raise Unproven("with a size that has no upper bound", "Give it a size_bound")
    buffer, true_sizes = _run(context, op, inputs, sizes)
    if not are_certain:
        for axis, size in enumerate(sizes):
            if is_bounded(size) and not size.is_exact:
                sizes[axis] = Leaf("Entry", true_sizes, axis, Origin.BOUNDS, (0, capacity(size)))
    return result(context, buffer, sizes)


_UNSIZED = [op for op in OPS.values() if "size_bound" not in op.attrs]


@rule(*(op.name for op in _UNSIZED if op.family == "warp"), always=True)
def _warp(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    if not any(x.is_bounded for x in inputs):
        return _only_checked(context, op, inputs)
    inputs = _prepared(context, op, inputs)
    (ours, arguments), sizes = _read(op, inputs), list(inputs[0].sizes)
    axes = _spatial_axes(arguments, len(sizes))
    if ours.role == "forward":
        sizes[axes.start : axes.stop] = inputs[1].sizes[1:-1]
    elif ours.role == "position_grad":
        sizes = [sizes[0], *inputs[1].sizes[axes.start : axes.stop], len(axes)]
    return result(context, _run(context, op, inputs, sizes)[0], sizes)


@rule(*(op.name for op in _UNSIZED if op.family == "unpool"), always=True)
def _unpool(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    if not any(x.is_bounded for x in inputs):
        return _only_checked(context, op, inputs)
    rank = next(x.rank for x in inputs if x.has_rank)
    data = [_with_rank(x, rank) for x in inputs]
    if any(x.rank != rank for x in data):
        raise Unproven("with inputs of different ranks", "Give the pool's input as `like`")
    # The last input has the shape of the pool's input. The others have the shape of its output.
    data = join(context, data, [*[range(rank)] * (len(data) - 1), [0, *[None] * (rank - 1)]])
    sizes = data[0 if OPS[op.type].is_gradient else -1].sizes
    return result(context, _run(context, op, data, sizes)[0], sizes)


@rule(*(op.name for op in _UNSIZED if op.family not in ("warp", "unpool")), always=True)
def _gradient(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    if not any(x.is_bounded for x in inputs):
        return _only_checked(context, op, inputs)
    inputs = _prepared(context, op, inputs)
    (ours, arguments), rank = _read(op, inputs), inputs[0].rank
    free = {*_spatial_axes(arguments, rank), *[0] * (ours.family == "crop")}
    if not arguments.get("fixed_channels", True):
        channels, ksize = _channel_axis(arguments, rank), entries_of(arguments["ksize"])
        free |= {channels} if len(ksize) == rank and ksize[channels] != 1 else set()
    labels = [[None if axis in free else axis for axis in range(rank)]] * len(ours.data)
    data = join(context, inputs[: len(ours.data)], labels)
    sizes = data[ours.data.index("like") if "like" in ours.data else 0].sizes
    buffer, _ = _run(context, op, [*data, *inputs[len(data) :]], sizes)
    return result(context, buffer, sizes)


@rule(OUTPUT_SHAPE.name, always=True)
def _output_shape(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    checked = _only_checked(context, op, inputs)
    if all(x.origin < Origin.BOUNDS for x in inputs):
        return checked
    sizes = _pooled(_read(op, inputs)[1], entries_of(inputs[0]))
    return context.small(as_entries(sizes), op.outputs[0].dtype)


@rule("BoundedCheck", always=True)
def _check(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    x, condition, numbers = inputs
    if not numbers.is_small or not condition.is_small or math.prod(condition.sizes) != 1:
        return context.keep(op, inputs)
    message = op.get_attr("message").decode()
    context.require(*entries_of(condition), message, *entries_of(numbers))
    return x
