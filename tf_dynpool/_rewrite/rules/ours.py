"""This package's own ops, where bounded shapes begin."""

import functools
from typing import Any

import tensorflow as tf

from tf_dynpool._ops.nodes import shape_inputs
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE, Op
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import join, vector
from tf_dynpool._rewrite.flow import Facts, Kept, Outcome, rule, shape_of, value_of
from tf_dynpool._rewrite.limits import limit
from tf_dynpool._rewrite.rules.reshaping import resolve
from tf_dynpool._rewrite.sizes import Origin, Size, formula_of, fresh, is_bounded, origin_of
from tf_dynpool._rewrite.values import are_numbers, as_value

_FORWARD = [name for name, op in OPS.items() if "size_bound" in op.attrs]
# The output grows with the other inputs.
_SHRINKING = ("ksize", "strides", "dilations")


def _spatial_axes(op: tf.Operation, rank: int) -> range:
    count = op.get_attr("spatial_rank") if "spatial_rank" in OPS[op.type].attrs else 2
    end = rank - (op.get_attr("data_format") == b"NHWC")
    return range(end - count, end)


def _origin(tensor: tf.Tensor) -> Origin:
    value = flow.current().value(tensor)
    if value is None:
        return flow.current().facts(tensor).origin
    return max(map(origin_of, value.flat), default=Origin.CONSTANTS)


@rule(*_FORWARD, is_source=True)
def _forward(op: tf.Operation) -> Outcome:
    current, ours, x = flow.current(), OPS[op.type], op.inputs[0]
    arguments = ours.arguments_of(op.inputs, op.get_attr, ours.attrs)
    bound = arguments["size_bound"]
    deciding = shape_inputs(arguments)
    follows_sizes = any(map(current.holds_sizes, deciding))
    boxes = [arguments[name] for name in ("boxes", "box_indices") if name in arguments]
    if not (bound or follows_sizes or any(current.facts(t).is_bounded for t in (x, *boxes))):
        return None
    constants = op.inputs[len(op.inputs) - len(op.get_attr("Tconstants")) :]
    if follows_sizes and not bound and (not constants or any(map(current.holds_sizes, constants))):
        return _with_largest_geometry(op, ours, arguments)
    if any(current.shape(t) is None for t in (x, *boxes)):
        return Kept(None)
    origin = max(map(_origin, deciding))
    # With a bound, XLA does not compile again for each value of an argument.
    least = Origin.RUN if bound and origin > Origin.CONSTANTS else Origin.CONSTANTS
    shape = list(shape_of(x))
    axes = _spatial_axes(op, len(shape))
    if boxes:
        # The op takes a static number of boxes over a bounded one.
        shape[0] = min((shape_of(t)[0] for t in boxes), key=is_bounded)
    for index, axis in enumerate(axes):
        shape[axis] = _output_size(op, arguments, index, axes, least)
    if "ksize" in arguments and not arguments.get("fixed_channels", True):
        channels = 1 if axes[0] == 2 else -1
        known = op.outputs[0].shape[channels] if op.outputs[0].shape.rank else None
        shape[channels] = fresh(origin_of(shape[channels])) if known is None else known
    return Kept(shape)


def _output_size(
    op: tf.Operation, arguments: dict[str, Any], index: int, axes: range, least: Origin
) -> Size:
    current, declared = flow.current(), op.outputs[0].shape
    if declared.rank is not None and declared[axes[index]] is not None:
        return int(declared[axes[index]])
    inputs = [shape_of(op.inputs[0])[axis] for axis in axes]
    bound = op.get_attr("size_bound")[index : index + 1]
    values = [current.value(tensor) for tensor in shape_inputs(arguments)]
    if any(value is None for value in values):
        return fresh(max(least, *map(_origin, shape_inputs(arguments)), *map(origin_of, inputs)))
    entries = [entry for value in values if value is not None for entry in value.flat]
    keeps_ratio = arguments.get("preserve_aspect_ratio")
    if "ksize" not in arguments and not arguments.get("scale") and not keeps_ratio:
        size: Size = entries[index % len(entries)]
        if not bound or origin_of(size) == Origin.CONSTANTS:
            return size
        return current.symbols.of("bounded", size, *bound, at_least=least)
    is_same = arguments.get("padding") == b"SAME" and are_numbers(values[0])
    if is_same and set(entries) == {1} and not bound:
        return inputs[index]
    attrs = (arguments.get(name) for name in ("padding", "ceil_mode", "data_format"))
    # The same entries mean another size if they are split otherwise among the arguments.
    layout = "ksize" in arguments, *(value.shape for value in values if value is not None)
    sources = inputs if keeps_ratio else [inputs[index]]
    formula = *attrs, layout, index, tuple(bound), *entries, *sources
    return current.symbols.of("output", keeps_ratio, *formula, at_least=least)


def _with_largest_geometry(op: tf.Operation, ours: Op, arguments: dict[str, Any]) -> Outcome:
    """A size that follows from a bounded one needs no size_bound: `xla_constants` limit it."""
    deciding = shape_inputs(arguments)

    def extreme(name: str, tensor: tf.Tensor) -> tf.Tensor:
        if not any(tensor is other for other in deciding):
            if name in _SHRINKING:
                return tf.ones_like(tensor)
            return tensor if name == "explicit_paddings" else vector([])
        if name in _SHRINKING:
            return tf.maximum(limit(tensor, False), 1)
        return limit(tensor, True)

    constants = [
        extreme(name, tensor)
        for name in ours.geometry
        for tensor in tf.nest.flatten(arguments[name])
    ]
    return ours(op.inputs[0], **arguments, xla_constants=constants)


@rule(*(name for name in OPS if name not in _FORWARD))
def _gradient(op: tf.Operation) -> Outcome:
    """Its operands must have one capacity on the batch and channel axes."""
    current, names = flow.current(), OPS[op.type].data
    data = op.inputs[: len(names)]
    if all(current.shape(x) is not None for x in data):
        rank = len(shape_of(data[0]))
        free = {*_spatial_axes(op, rank)}
        if "boxes" in OPS[op.type].geometry:
            free.add(0)
        if "fixed_channels" in OPS[op.type].attrs and not op.get_attr("fixed_channels"):
            free.add(1 if min(free) == 2 else rank - 1)
        labels = [[None if axis in free else axis for axis in range(rank)]] * len(data)
        current.set_inputs(op, [*join(data, labels), *op.inputs[len(names) :]])
    return Kept(current.shape(op.inputs[names.index("like") if "like" in names else 0]))


@rule(OUTPUT_SHAPE.name, sizes=(0,))
def _output_shape(op: tf.Operation) -> Outcome:
    """No axis of the result exceeds that of the input with all the padding."""
    current, pads = flow.current(), value_of(op.inputs[-1])
    inputs = [functools.reduce(current.symbols.sum, pads.flat, n) for n in value_of(op.inputs[0])]
    facts = current.facts(op.outputs[0])
    sizes = [fresh(facts.origin, ("any", 0, size)) for size in inputs]
    return Kept(facts._replace(value=as_value(sizes)))


@rule("BoundedBuffer")
def _buffer(op: tf.Operation) -> Outcome:
    current = flow.current()
    shape = current.shape(op.inputs[0])
    extents = shape and tuple(fresh(Origin.CONSTANTS) if is_bounded(n) else n for n in shape)
    return Kept(Facts(extents, origin=current.facts(op.inputs[0]).origin))


@rule("BoundedCapacity", is_source=True)
def _capacity(op: tf.Operation) -> Outcome:
    size, *bound = op.inputs
    current = flow.current()
    # A caller may have bounded what was static when this function was repaired.
    if any(map(current.holds_sizes, bound)):
        current.set_inputs(op, [size, *(current.current(limit(x, True)) for x in bound)])
    return Kept(Facts())


@rule("BoundedWindow", sizes=(1,), is_source=True)
def _window(op: tf.Operation) -> Outcome:
    if op.get_attr("starts_bounds"):
        _limit_capacity(op)
        return Kept(
            [n if isinstance(n, int) else fresh(Origin.RUN) for n in value_of(op.inputs[1])]
        )
    return _shaping(op) if flow.current().reaches(op) else None


def _limit_capacity(op: tf.Operation) -> None:
    x, shape, capacity, *others = op.inputs
    current = flow.current()
    if current.holds_sizes(capacity):
        current.set_inputs(op, [x, shape, current.current(limit(capacity, True)), *others])


@rule("BoundedSumTo", "BoundedReshape", sizes=(1,))
def _shaping(op: tf.Operation) -> Outcome:
    _limit_capacity(op)
    x, shape = op.inputs[:2]
    target = list(value_of(shape))
    if op.type == "BoundedReshape" and -1 in target:
        remainder, target = target.index(-1), resolve(shape_of(x), target)
        if is_bounded(target[remainder]) and not op.get_attr("bounded_remainder"):
            return tf.reshape(x, shape)
    return Kept(target)


@rule("BoundedCheck", "BoundedFence", "BoundedRefusal")
def _check(op: tf.Operation) -> Outcome:
    return Kept(flow.current().facts(op.inputs[0]))


@rule("BoundedJoin")
def _join(op: tf.Operation) -> Outcome:
    shapes, broadcasts = [list(shape_of(x)) for x in op.inputs], op.get_attr("broadcasts")
    places = [(shape, axis) for shape in shapes for axis in range(len(shape))]
    labels = op.get_attr("labels")
    for label in set(labels) - {-1}:
        members = [place for place, own in zip(places, labels, strict=True) if own == label]
        size = _joined({shape[axis] for shape, axis in members}, broadcasts)
        for shape, axis in members:
            shape[axis] = size
    return Kept(*shapes)


def _joined(sizes: set[Size], broadcasts: bool) -> Size:
    # A static size that is unknown may be a 1 that broadcasts.
    static = [n for n in sizes if isinstance(n, int) or not (broadcasts or is_bounded(n))]
    if static:
        return min(static, key=lambda size: not isinstance(size, int))
    # Joining a result with one of its parts again gives the same symbol.
    formulas = {size: formula_of(size) or () for size in sizes}
    parts = [f[2] if f[:2] == ("join", broadcasts) else {n} for n, f in formulas.items()]
    least = max(map(origin_of, sizes))
    return flow.current().symbols.of("join", broadcasts, frozenset().union(*parts), at_least=least)
