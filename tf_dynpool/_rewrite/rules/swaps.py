"""Stock pools, resizes and crops, and their gradients, as ours."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes
from tf_dynpool._ops.box_gradient import to_boxes
from tf_dynpool._ops.table import ARGMAX, OPS
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import Dim, Dims, dims, entries, size_of, vector
from tf_dynpool._rewrite.flow import Outcome, Unproven, rule, value_of
from tf_dynpool._rewrite.rules.indexing import Sources, take, take_gradient
from tf_dynpool._rewrite.sizes import formula_of

swap = functools.partial(rule, is_swap=True)
_FILTERS = {
    b"triangle": "bilinear",
    b"keyscubic": "bicubic",
    **{name.encode(): name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")},
}


def _attr(op: tf.Operation, name: str, default: Any) -> Any:
    return op.get_attr(name) if name in op.node_def.attr else default


def _windows(op: tf.Operation) -> dict[str, Any]:
    if op.outputs[0].dtype.is_quantized or b"VECT" in _attr(op, "data_format", b""):
        raise Unproven("with quantized values")
    is_in_attrs = "ksize" in op.node_def.attr
    ksize, strides = (
        (vector(op.get_attr(n)) for n in ("ksize", "strides")) if is_in_attrs else op.inputs[-2:]
    )
    is_first = _attr(op, "data_format", b"NHWC").startswith(b"NC")
    arguments = {
        "ksize": ksize,
        "strides": strides,
        "dilations": vector([1]),
        "explicit_paddings": vector(_attr(op, "explicit_paddings", [])),
        "padding": op.get_attr("padding"),
        "data_format": "NCHW" if is_first else "NHWC",
    }
    return arguments | ({"spatial_rank": 3} if "3D" in op.type else {})


def _forward(name: str, x: tf.Tensor, arguments: dict[str, Any]) -> tf.Tensor:
    flow.current().cache["like", x.dtype, flow.current().shape(x)] = x
    return nodes.emit(OPS[name], [x], arguments | {"size_bound": []})


def _shaped(shape: tf.Tensor, sizes: Dims, dtype: tf.DType) -> tf.Tensor:
    """Our gradient ops take the forward input, for its shape alone."""
    source = shape.op.inputs[0].op if shape.op.type == "StridedSlice" else shape.op
    x = source.inputs[0] if source.type == "Shape" else None
    if x is not None and x.dtype == dtype and flow.current().shape(x) == tuple(map(size_of, sizes)):
        return x
    x = flow.current().cache.get(("like", dtype, tuple(map(size_of, sizes))))
    return tf.zeros(vector(sizes), dtype) if x is None else x


@swap("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(op: tf.Operation) -> Outcome:
    return _forward(f"{op.type[:7]}Dynamic", op.inputs[0], _windows(op))


@swap("MaxPoolWithArgmax")
def _pool_with_argmax(op: tf.Operation) -> Outcome:
    own = {
        "include_batch_in_index": op.get_attr("include_batch_in_index"),
        "output_dtype": op.outputs[1].dtype,
    }
    return [
        _forward("MaxPoolDynamic", op.inputs[0], _windows(op)),
        _forward(ARGMAX.name, op.inputs[0], _windows(op) | own),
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
    x = _shaped(shape, entries(shape), grad.dtype)
    return OPS["AvgPoolDynamicGrad"](x, grad, **_windows(op))


def _resize_arguments(op: tf.Operation, size: tf.Tensor) -> tuple[str, dict[str, Any]]:
    arguments = {"size": size, "valid_size": vector([]), "scale": []}
    if op.type.startswith("ScaleAndTranslate"):
        method = _FILTERS.get(op.get_attr("kernel_type"))
        if method is None or not _only_resizes(op):
            raise Unproven("that does more than tf.image.resize", "Use dp.resize")
        return "ResizeDynamic", arguments | {
            "method": method,
            "antialias": op.get_attr("antialias"),
        }
    arguments["align_corners"] = op.get_attr("align_corners")
    if op.type.startswith("ResizeBilinear"):
        half_pixel = op.get_attr("half_pixel_centers")
        return "ResizeBilinearDynamic", arguments | {"half_pixel_centers": half_pixel}
    method = op.type.removeprefix("Resize").removesuffix("Grad").removesuffix("Neighbor").lower()
    is_pytorchs = method == "nearest" and _starts_at_corner(op)
    return "ResizeDynamic", arguments | {"method": method, "pytorch_sampling": is_pytorchs}


def _starts_at_corner(op: tf.Operation) -> bool:
    return not (op.get_attr("align_corners") or op.get_attr("half_pixel_centers"))


def _only_resizes(op: tf.Operation) -> bool:
    """Whether the scale is the ratio of the sizes, and the translation zero."""
    images = op.inputs[1 if op.type.endswith("Grad") else 0]
    scale, translation = op.inputs[2:]
    size = op.inputs[1] if images is op.inputs[0] else None
    old = value_of(tf.cast(vector(dims(images)[1:3]), tf.float32))
    formulas = [formula_of(ratio) or () for ratio in value_of(scale)]
    if any(value_of(translation) != 0) or not all(f[:1] == ("RealDiv",) for f in formulas):
        return False
    new = [f[-2] for f in formulas] if size is None else value_of(tf.cast(size, tf.float32))
    return [f[-2:] for f in formulas] == list(zip(new, old, strict=True))


def _is_legacy_bicubic(op: tf.Operation) -> bool:
    """Of tf.compat.v1.image, whose samples start at the corner. Ours has no such method."""
    if not op.type.startswith("ResizeBicubic") or not _starts_at_corner(op):
        return False
    current = flow.current()
    if not any(current.facts(x).is_bounded or current.holds_sizes(x) for x in op.inputs):
        raise Unproven
    return True


def _legacy_taps(old: Dim, new: Dim) -> list[tuple[Sources, Sources]]:
    """For one axis: where each tap reads, and with which weight."""

    def position(i: tf.Tensor) -> tf.Tensor:
        return tf.cast(i, tf.float32) * (tf.cast(old, tf.float32) / tf.cast(new, tf.float32))

    def tap(offset: int) -> tuple[Sources, Sources]:
        def weight(i: tf.Tensor) -> tf.Tensor:
            # Stock looks Keys' cubic, with a = -0.75, up in a table of 1024 steps.
            t = tf.abs(tf.round(position(i) % 1 * 1024) / 1024 - offset)
            near = (1.25 * t - 2.25) * t * t + 1
            return near if offset in (0, 1) else ((-0.75 * t + 3.75) * t - 6) * t + 3

        def source(i: tf.Tensor) -> tf.Tensor:
            return tf.minimum(tf.maximum(tf.cast(position(i), tf.int32) + offset, 0), old - 1)

        return source, weight

    return [tap(offset) for offset in (-1, 0, 1, 2)]


def _weighted(x: tf.Tensor, axis: int, weight: Sources) -> tf.Tensor:
    return x * weight(tf.range(dims(x)[axis]))[(..., *[None] * (3 - axis))]


@swap(
    *("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"),
    "ScaleAndTranslate",
    sizes=(1,),
)
def _resize(op: tf.Operation) -> Outcome:
    x, size = op.inputs[:2]
    if not _is_legacy_bicubic(op):
        name, arguments = _resize_arguments(op, size)
        return _forward(name, x, arguments | {"dtype": op.outputs[0].dtype})
    x = tf.cast(x, op.outputs[0].dtype)
    for axis, new in enumerate(entries(size), 1):
        taps = _legacy_taps(dims(x)[axis], new)
        x = tf.add_n([_weighted(take(x, axis, new, source), axis, w) for source, w in taps])
    return x


@swap(
    *("ResizeBilinearGrad", "ResizeNearestNeighborGrad", "ResizeBicubicGrad"),
    "ScaleAndTranslateGrad",
    sizes=(1,),
)
def _resize_gradient(op: tf.Operation) -> Outcome:
    grad, x = op.inputs[:2]
    batch, *size, channels = dims(grad)
    old = entries(x) if "Nearest" in op.type else dims(x)[1:3]
    if not _is_legacy_bicubic(op):
        if "Nearest" in op.type:
            x = _shaped(x, [batch, *old, channels], grad.dtype)
        name, arguments = _resize_arguments(op, vector(size))
        return tf.cast(OPS[f"{name}Grad"](x, grad, **arguments), op.outputs[0].dtype)
    for axis in (1, 2):
        taps = _legacy_taps(old[axis - 1], size[axis - 1])
        parts = [take_gradient(_weighted(grad, axis, w), axis, old[axis - 1], s) for s, w in taps]
        grad = tf.add_n(parts)
    return tf.cast(grad, op.outputs[0].dtype)


def _crop_arguments(
    op: tf.Operation, boxes: Sequence[tf.Tensor], size: tf.Tensor
) -> dict[str, Any]:
    return {
        "boxes": boxes[0],
        "box_indices": boxes[1],
        "crop_size": size,
        "fill_value": tf.constant(_attr(op, "extrapolation_value", 0), tf.float64),
        "method": op.get_attr("method"),
    }


@swap("CropAndResize", sizes=(3,))
def _crop(op: tf.Operation) -> Outcome:
    x, *boxes, size = op.inputs
    return _forward("CropAndResizeDynamic", x, _crop_arguments(op, boxes, size))


@swap("CropAndResizeGradImage", sizes=(3,))
def _crop_gradient(op: tf.Operation) -> Outcome:
    grad, *boxes, shape = op.inputs
    x = _shaped(shape, entries(shape), op.outputs[0].dtype)
    arguments = _crop_arguments(op, boxes, vector(dims(grad)[1:3]))
    return OPS["CropAndResizeDynamicGrad"](x, grad, **arguments)


@swap("CropAndResizeGradBoxes")
def _box_gradient(op: tf.Operation) -> Outcome:
    grad, x, *boxes = op.inputs
    return to_boxes(x, grad, _crop_arguments(op, boxes, vector(dims(grad)[1:3])))
