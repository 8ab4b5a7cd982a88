"""Stock resizes and their gradients, as ours."""

from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import OPS
from tf_dynpool._rewrite.buffers import Dim, dims, entries, vector
from tf_dynpool._rewrite.flow import Outcome, Unproven
from tf_dynpool._rewrite.rules.indexing import Sources, take, take_gradient
from tf_dynpool._rewrite.rules.swaps import scales
from tf_dynpool._rewrite.rules.swaps.common import forward, is_compiled, is_optional, shaped, swap


def _resize_arguments(op: tf.Operation, size: tf.Tensor) -> tuple[str, dict[str, Any]]:
    arguments = {"size": size, "valid_size": vector([]), "scale": []}
    if op.type.startswith("ScaleAndTranslate"):
        return "ResizeDynamic", arguments | {
            "method": scales.method_of(op),
            "antialias": op.get_attr("antialias"),
        }
    arguments["align_corners"] = op.get_attr("align_corners")
    if op.type.startswith("ResizeBilinear"):
        half_pixel = op.get_attr("half_pixel_centers")
        return "ResizeBilinearDynamic", arguments | {"half_pixel_centers": half_pixel}
    method = op.type.removeprefix("Resize").removesuffix("Grad").removesuffix("Neighbor").lower()
    if method == "area" and _may_give_nan(op) and is_optional(op) and not is_compiled(op):
        raise Unproven
    is_pytorchs = method == "nearest" and _starts_at_corner(op)
    return "ResizeDynamic", arguments | {"method": method, "pytorch_sampling": is_pytorchs}


def _may_give_nan(area: tf.Operation) -> bool:
    """With `align_corners`, stock's area resize of a single row or column divides by zero."""
    size = area.inputs[0].shape.with_rank(4)[1:3]
    return bool(area.get_attr("align_corners")) and any(n in (None, 1) for n in size)


def _starts_at_corner(op: tf.Operation) -> bool:
    return not (op.get_attr("align_corners") or op.get_attr("half_pixel_centers"))


def _is_legacy_bicubic(op: tf.Operation) -> bool:
    """Of tf.compat.v1.image, whose samples start at the corner. Ours has no such method."""
    return op.type.startswith("ResizeBicubic") and _starts_at_corner(op)


def _require_bounds(op: tf.Operation) -> None:
    """A repair in stock ops is slower than the op itself, so fast_ops() alone does without."""
    if is_optional(op):
        raise Unproven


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
    if op.type == "ScaleAndTranslate":
        scales.require_ratio_of_sizes(op)
    if not _is_legacy_bicubic(op):
        name, arguments = _resize_arguments(op, size)
        return forward(name, x, arguments | {"dtype": op.outputs[0].dtype})
    _require_bounds(op)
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
    if op.type == "ScaleAndTranslateGrad":
        grad = scales.gradient_at_scaled_size(op)
    batch, *size, channels = dims(grad)
    old = entries(x) if "Nearest" in op.type else dims(x)[1:3]
    if not _is_legacy_bicubic(op):
        if "Nearest" in op.type:
            x = shaped(x, [batch, *old, channels], grad.dtype)
        name, arguments = _resize_arguments(op, vector(size))
        return tf.cast(OPS[f"{name}Grad"](x, grad, **arguments), op.outputs[0].dtype)
    _require_bounds(op)
    for axis in (1, 2):
        taps = _legacy_taps(old[axis - 1], size[axis - 1])
        parts = [take_gradient(_weighted(grad, axis, w), axis, old[axis - 1], s) for s, w in taps]
        grad = tf.add_n(parts)
    return tf.cast(grad, op.outputs[0].dtype)
