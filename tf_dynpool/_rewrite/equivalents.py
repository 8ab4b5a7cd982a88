"""Maps each stock (built-in) pool, resize, crop or warp to our equivalent op and its arguments."""

from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._ops import checks, nodes, tensors
from tf_dynpool._ops.table import OPS

_FILTERS = {
    b"triangle": "bilinear",
    b"keyscubic": "bicubic",
    **{name.encode(): name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")},
}
# The ops through which the gradient of a function, branch or loop receives forward tensors.
_FROM_FORWARD_PASS = ("Placeholder", "OptionalGetValue", "TensorListPopBack")
MAX_POOLS = ("MaxPool", "MaxPoolV2", "MaxPool3D")
MAX_GRADIENTS = ("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")
MAX_SECOND_GRADIENTS = ("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
RESIZES = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ScaleAndTranslate")
RESIZE_GRADIENTS = tuple(f"{name}Grad" for name in RESIZES)
WARPS = ("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")


def attr(op: tf.Operation, name: str, default: Any) -> Any:
    return op.get_attr(name) if name in op.node_def.attr else default


def is_channels_first(op: tf.Operation) -> bool:
    return bool(attr(op, "data_format", b"NHWC").startswith(b"NC"))


def has_tensor_windows(op: tf.Operation) -> bool:
    return bool(op.type.endswith("V2"))


def spatial_axes(op: tf.Operation) -> range:
    first = 2 if is_channels_first(op) else 1
    return range(first, first + (3 if "3D" in op.type else 2))


def pool_arguments(op: tf.Operation, ksize: Any, strides: Any) -> dict[str, Any] | None:
    """The arguments for our pool, or None if it cannot express the stock op."""
    if op.outputs[0].dtype.is_quantized or b"VECT" in attr(op, "data_format", b""):
        return None
    if "3D" in op.type and op.get_attr("padding") == b"SAME":
        # Without oneDNN, the stock op pads by a negative amount if the stride exceeds the window by
        # 2 or more. That shifts the windows.
        pairs = zip(op.get_attr("ksize"), op.get_attr("strides"), strict=True)
        if any(stride >= window + 2 for window, stride in pairs):
            return None
    arguments = {
        "ksize": tf.convert_to_tensor(ksize, tf.int32),
        "strides": tf.convert_to_tensor(strides, tf.int32),
        "dilations": tf.constant([1]),
        "explicit_paddings": tf.constant(attr(op, "explicit_paddings", []), tf.int32),
        "padding": op.get_attr("padding"),
        "data_format": "NCHW" if is_channels_first(op) else "NHWC",
    }
    return arguments | ({"spatial_rank": 3} if "3D" in op.type else {})


def argmax_arguments(op: tf.Operation) -> dict[str, Any]:
    flag = "include_batch_in_index"
    return {flag: op.get_attr(flag), "output_dtype": op.outputs[1].dtype}


def resize_arguments(op: tf.Operation, size: Any) -> tuple[str, dict[str, Any]] | None:
    """The name of our forward op and its arguments, or None if we lack the resize method."""
    empty = tf.constant([], tf.int32)
    arguments = {"size": tf.convert_to_tensor(size, tf.int32), "valid_size": empty, "scale": []}
    if op.type.startswith("ScaleAndTranslate"):
        method = _FILTERS.get(op.get_attr("kernel_type"))
        own = {"method": method, "antialias": op.get_attr("antialias")}
        return ("ResizeDynamic", arguments | own) if method else None
    arguments["align_corners"] = op.get_attr("align_corners")
    is_centred = attr(op, "half_pixel_centers", False)
    method = op.type.removeprefix("Resize").removesuffix("Grad").removesuffix("Neighbor").lower()
    if method == "bilinear":
        return "ResizeBilinearDynamic", arguments | {"half_pixel_centers": is_centred}
    starts_at_corner = not (arguments["align_corners"] or is_centred or method == "area")
    if starts_at_corner and method == "bicubic":
        return None
    return "ResizeDynamic", arguments | {"method": method, "pytorch_sampling": starts_at_corner}


def crop_arguments(op: tf.Operation, boxes: Any, indices: Any, size: Any) -> dict[str, Any]:
    return {
        "boxes": boxes,
        "box_indices": indices,
        "crop_size": size,
        "fill_value": tf.constant(attr(op, "extrapolation_value", 0), tf.float64),
        "method": op.get_attr("method"),
    }


def warp_as_stock(
    op: tf.Operation, images: tf.Tensor, transforms: tf.Tensor, size: tf.Tensor, fill: Any = 0.0
) -> tf.Tensor:
    """Runs our warp like the stock op, which computes in float32 and truncates integer results."""
    method, dtype = op.get_attr("interpolation").decode().lower(), images.dtype
    images = tf.ensure_shape(images, [None] * 4)
    rows = tf.ensure_shape(transforms, [None, 8])
    (batch, _, _, channels), count = tensors.extents(images), tensors.extents(rows)[0]
    matrices = tf.reshape(tf.pad(rows, [[0, 0], [0, 1]], constant_values=1), [count, 3, 3])
    message = "There are {} transforms for {} images. Give one for all, or one for each."
    matrices = checks.repeated(matrices, batch, message)
    fill = tf.fill([channels], tf.cast(tf.cast(tf.reshape(fill, []), dtype), tf.float64))
    arguments = {
        "size": size,
        "size_bound": [],
        "method": method,
        "fill_mode": op.get_attr("fill_mode").decode().lower(),
        "dtype": tf.float32 if dtype.is_integer and method != "nearest" else dtype,
    }
    return tf.cast(nodes.emit(OPS["WarpDynamic"], [images, matrices, fill], arguments), dtype)


def windows_of(op: tf.Operation) -> tuple[Any, ...]:
    """A key for the windows of a pool or its gradient. Equal keys guarantee equal windows."""
    if has_tensor_windows(op):
        known = ((x, tf.get_static_value(x)) for x in op.inputs[-2:])
        windows = [id(x) if entries is None else entries.tolist() for x, entries in known]
    else:
        windows = [op.get_attr("ksize"), op.get_attr("strides")]
    pads = attr(op, "explicit_paddings", [])
    return *windows, op.get_attr("padding"), pads, is_channels_first(op)


def _is_result_of_own_pool(op: tf.Operation, result: tf.Tensor, index: int) -> bool:
    """Whether `result` is output `index` of a stock max pool with the input and windows of `op`."""
    pool = result.op
    if pool.type not in (*MAX_POOLS, "MaxPoolWithArgmax") or result.value_index != index:
        return False
    return pool.inputs[0] is op.inputs[0] and windows_of(pool) == windows_of(op)


def have_same_indices(pool: tf.Operation, gradient: tf.Operation) -> bool:
    """Whether both ops would assign the same indices to the maxima of a given input."""
    flag = "include_batch_in_index"
    counts_alike = bool(pool.get_attr(flag) == gradient.get_attr(flag))
    return counts_alike and windows_of(pool) == windows_of(gradient)


def has_own_indices(op: tf.Operation, indices: tf.Tensor) -> bool:
    """Whether `indices` come from a pool with the input and windows of a MaxPoolGradWithArgmax."""
    return _is_result_of_own_pool(op, indices, 1) and have_same_indices(indices.op, op)


def has_own_pooled(op: tf.Operation, pooled: tf.Tensor, traced: tf.Graph) -> bool:
    """Whether `pooled`, the `orig_output` of the gradient `op`, holds the maxima of its windows.

    `traced` is the graph in which `op` was traced. If that is the gradient of a function, branch or
    loop, a tensor from the forward pass is assumed to hold them.
    """
    is_in_gradient = _internals.is_any_gradient(traced.name)
    return _is_result_of_own_pool(op, pooled, 0) or (
        is_in_gradient and pooled.op.type in _FROM_FORWARD_PASS
    )
