"""Warns while tracing if a result of `size_bound` reaches a stock op that XLA gets wrong.

tests/test_stock_survey.py measures which ops those are.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import transform

from tf_dynpool._bounded_flow import Axes, Facts, Origin, follow, offset_entries
from tf_dynpool._op_table import OPS

Inputs = Sequence[Facts]


class BoundedShapeWarning(UserWarning):
    """Under `jit_compile=True`, the traced function would give wrong numbers without an error."""


class _Hazard(NamedTuple):
    applies: Callable[[tf.Operation, Inputs], object]
    cause: str
    way_out: str
    effect: str = "can give wrong numbers without an error"


def _along(op: tf.Operation, attr: str, axes: Axes) -> bool:
    """Whether a pool's `ksize` or `strides` exceeds 1 on any of `axes`."""
    return any(value > 1 for axis, value in enumerate(op.get_attr(attr)) if axis in axes)


def _is_same(op: tf.Operation) -> bool:
    return bool(op.get_attr("padding") == b"SAME")


def _pads_bounded_axis(op: tf.Operation, inputs: Inputs) -> bool:
    paddings = tf.get_static_value(op.inputs[1])
    return any(paddings is None or paddings[axis : axis + 1].any() for axis in inputs[0].axes)


def _sliced_axes(op: tf.Operation, rank: int | None) -> Iterator[tuple[int, int]]:
    """Pairs each entry of a strided slice's `begin` with the axis that it applies to."""
    count = op.inputs[1].shape.num_elements() or 0
    new_axes, ellipsis = op.get_attr("new_axis_mask"), op.get_attr("ellipsis_mask")
    axis = 0
    for entry in range(count):
        if ellipsis >> entry & 1:
            axis = (rank or count) - sum(not new_axes >> e & 1 for e in range(entry + 1, count))
        elif not new_axes >> entry & 1:
            yield entry, axis
            axis += 1


def _is_negative(vector: tf.Tensor, entry: int) -> bool:
    if vector.op.type == "Pack":
        element = vector.op.inputs[entry]
        value = tf.get_static_value(element)
        return bool(element.op.type == "Neg" if value is None else value < 0)
    values = tf.get_static_value(vector)
    return values is not None and bool(values[entry] < 0)


def _starts_from_end(op: tf.Operation, inputs: Inputs) -> bool:
    return any(
        axis in inputs[0].axes and _is_negative(op.inputs[1], entry)
        for entry, axis in _sliced_axes(op, op.inputs[0].shape.rank)
    )


def _has_run_time_limits(op: tf.Operation, inputs: Inputs) -> bool:
    return bool(inputs[0].sizes) and any(facts.value_origin >= Origin.RUN for facts in inputs[1:3])


def _has_window(op: tf.Operation) -> bool:
    return "padding" in op.node_def.attr and op.type not in OPS


_FIXED_SIZE = "Do it before the size becomes bounded, or after a dp.resize to a fixed size"
_RESIZE = _Hazard(lambda op, inputs: inputs[0].axes & {1, 2}, "tf.image.resize", "Use dp.resize")
_AVERAGE = _Hazard(
    lambda op, inputs: _is_same(op) and _along(op, "ksize", inputs[0].axes),
    "a stock SAME average pool",
    "Use dp.avg_pool",
)
_AVERAGE_GRADIENT = _Hazard(
    lambda op, inputs: _along(op, "strides", inputs[1].axes),
    "the gradient of a strided stock average pool",
    "Use dp.avg_pool",
)
_DIAGONAL = _Hazard(lambda op, inputs: inputs[0].axes, "tf.linalg.diag_part", _FIXED_SIZE)

_HAZARDS = {
    "ResizeBilinear": _RESIZE,
    "ResizeNearestNeighbor": _RESIZE,
    "AvgPool": _AVERAGE,
    "AvgPool3D": _AVERAGE,
    "AvgPoolGrad": _AVERAGE_GRADIENT,
    "AvgPool3DGrad": _AVERAGE_GRADIENT,
    "MatrixDiagPartV3": _DIAGONAL,
    "MaxPool3DGrad": _Hazard(
        lambda op, inputs: _is_same(op) and _along(op, "strides", inputs[0].axes),
        "the gradient of a strided stock SAME 3-D max pool",
        "Use dp.max_pool3d",
    ),
    "ConcatOffset": _Hazard(
        offset_entries,
        "the gradient of a tf.concat along that axis",
        "Concatenate along another axis, or after a dp.resize to a fixed size",
    ),
    "MirrorPad": _Hazard(
        _pads_bounded_axis, "REFLECT or SYMMETRIC padding", "Pad with a constant instead"
    ),
    "AdjustContrastv2": _Hazard(
        lambda op, inputs: inputs[0].axes, "tf.image.adjust_contrast", _FIXED_SIZE
    ),
    "StridedSlice": _Hazard(
        _starts_from_end,
        "a slice that starts from the end, as in x[:, -1]",
        "Use tf.reverse and slice from the front",
    ),
    "StridedSliceGrad": _Hazard(
        _has_run_time_limits, "the gradient of a slice with run-time limits", "Use tf.gather"
    ),
    "Slice": _Hazard(
        lambda op, inputs: (
            inputs[0].axes
            and inputs[1].value_origin >= Origin.RUN
            and op.inputs[1].op.type != "ConcatOffset"
        ),
        "a tf.slice from a run-time position",
        "Use tf.gather",
    ),
}
# A loop keeps a tensor for its gradient by pushing it onto a list.
_TAPE_INSIDE = "Put the GradientTape inside the loop's body, or wrap the body in tf.recompute_grad"
_LOOP_HAZARDS = (
    _Hazard(
        lambda op, inputs: inputs[1].size_origin == Origin.ITERATION,
        "a gradient taken around a loop in which that size changes",
        _TAPE_INSIDE,
    ),
    _Hazard(
        lambda op, inputs: inputs[1].axes and any(map(_has_window, op.inputs[1].consumers())),
        "a stock convolution or pool in a loop that a gradient is taken around",
        _TAPE_INSIDE,
        "aborts the process",
    ),
)


def _uses_size_bound(graph: tf.Graph) -> bool:
    nodes = [op.node_def for op in graph.get_operations() if op.type in OPS]
    for function in graph._functions.values():
        nodes += [node for node in function.cached_definition.node_def if node.op in OPS]
    return any("size_bound" in node.attr and node.attr["size_bound"].list.i for node in nodes)


def _check(graph: tf.Graph) -> None:
    found: dict[_Hazard, str] = {}

    def visit(op: tf.Operation, inputs: Inputs) -> None:
        hazards = _LOOP_HAZARDS if op.type == "TensorListPushBack" else [_HAZARDS.get(op.type)]
        for hazard in hazards:
            if hazard and hazard.applies(op, inputs):
                found.setdefault(hazard, op.name)

    if _uses_size_bound(graph):
        follow(graph, visit)
    for hazard, name in found.items():
        warnings.warn(
            f"In `{graph.name}`, a tensor whose size is bounded by size_bound reaches "
            f"{hazard.cause} (node `{name}`). Under jit_compile=True, XLA then "
            f"{hazard.effect}. {hazard.way_out}.",
            BoundedShapeWarning,
            stacklevel=2,
        )


def watch_traces() -> None:
    """Checks each `tf.function` that is traced from now on.

    A hook on the current graph alone would miss a later caller, which reuses the trace.
    """
    if _check not in transform.FUNC_GRAPH_TRANSFORMS:
        transform.FUNC_GRAPH_TRANSFORMS.append(_check)
