"""Runs one of our ops, or infers its output shape without running it.

An op's geometry is its inputs other than the data, such as `ksize`, `strides`, `size` or `boxes`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import Op
from tf_dynpool._ops.tensors import to_tensor


def shape_inputs(arguments: dict[str, Any]) -> list[tf.Tensor]:
    """Returns the inputs of a forward op that determine the size of its output."""
    for name in ("size", "output_size", "crop_size"):
        if name in arguments:
            return [arguments[name], *arguments.get("scale", ())]
    if tf.compat.as_str(arguments["padding"]) == "SAME":
        return [arguments["strides"]]
    return [arguments[name] for name in ("ksize", "strides", "dilations", "explicit_paddings")]


def convert_each(
    geometry: Mapping[str, Any], convert: Callable[[Any], tf.Tensor]
) -> dict[str, Any]:
    def factor(part: Any) -> tf.Tensor:
        return convert(tf.cast(part, tf.float64) if isinstance(part, tf.Tensor) else part)

    return {
        name: list(map(factor, value)) if name == "scale" else convert(value)
        for name, value in geometry.items()
    }


def listed(data: Any) -> list[Any]:
    return [] if data is None else data if isinstance(data, list) else [data]


def emit(op: Op, data: Sequence[tf.Tensor], arguments: dict[str, Any]) -> tf.Tensor:
    """Runs `op`, and lists in `xla_constants` the inputs that XLA must treat as constants."""
    if "size_bound" not in op.attrs:
        return op(*data, **arguments)
    is_folded = not (tf.executing_eagerly() or arguments["size_bound"])
    return op(*data, **arguments, xla_constants=shape_inputs(arguments) if is_folded else [])


def infer_shape(
    op: Op,
    data: Any,
    geometry: Mapping[str, Any],
    attrs: Mapping[str, Any],
    *,
    read_tensors: bool,
) -> tf.TensorShape:
    """Returns the output shape from the op's shape function, which runs in a temporary graph.

    `data` is a tensor or a spec, a list of those, or None.
    """

    def placeholder_for(leaf: Any) -> Any:
        if not isinstance(leaf, tf.Tensor):
            return leaf
        may_be_partial = leaf.dtype.is_integer and leaf.shape.rank == 1
        known = tf.get_static_value(leaf, partial=may_be_partial) if read_tensors else None
        if known is None:
            return tf.compat.v1.placeholder(leaf.dtype, leaf.shape)
        if getattr(known, "dtype", None) != object:  # noqa: E721
            return tf.constant(known, leaf.dtype)
        unknown = tf.compat.v1.placeholder(leaf.dtype, [])
        return tf.stack([unknown if entry is None else int(entry) for entry in known])

    with tf.Graph().as_default():
        inputs = convert_each(tf.nest.map_structure(placeholder_for, dict(geometry)), to_tensor)
        like = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in listed(data)]
        try:
            return emit(op, like, {**inputs, **attrs}).shape
        except ValueError as error:
            raise explain(error, geometry) from None


def explain(error: ValueError, geometry: Mapping[str, Any]) -> ValueError:
    """Returns `error` with the caller's arguments in place of TensorFlow's dump of the node."""
    problem = str(error).partition(" for '{{node ")[0]
    given = {
        name: value
        for name, value in geometry.items()
        if tf.nest.flatten(value) and name not in ("boxes", "box_indices")
    }
    received = ", ".join(f"{name}={value}" for name, value in given.items())
    return ValueError(f"{problem} Received: {received}" if given else problem)
