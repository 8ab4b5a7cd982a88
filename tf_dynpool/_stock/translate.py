"""Picks the stock translation of a call."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes, scopes, tensors
from tf_dynpool._ops.table import OUTPUT_SHAPE, Op
from tf_dynpool._stock import crops, pooling, resizing


def translate(
    op: Op, data: tf.Tensor | None, geometry: Mapping[str, Any], attrs: Mapping[str, Any]
) -> tf.Tensor:
    """The result of `op`. Its own shape function checks the arguments that are known."""
    with scopes.wanting(scopes.Wanted.NAMED):
        shape = nodes.infer_shape(op, data, geometry, attrs, read_tensors=True)
    if op is OUTPUT_SHAPE:
        return pooling.output_shape(geometry, attrs)
    assert data is not None
    if "ksize" in geometry:
        result = pooling.windowed(op, data, geometry, attrs)
    elif "boxes" in geometry:
        result = crops.crop(data, geometry, attrs)
    else:
        result = _to_size(op, data, geometry, attrs)
    result.set_shape(shape)
    return result


def _to_size(
    op: Op, batch: tf.Tensor, geometry: Mapping[str, Any], attrs: Mapping[str, Any]
) -> tf.Tensor:
    """With a loop over the batch, if each example has its own `valid_size` or `box`."""
    sized = resizing.resize if "size" in geometry else pooling.adaptive
    own = {}
    if not isinstance(geometry["valid_size"], tuple) or geometry["valid_size"]:
        own["valid_size"] = tf.cast(tensors.to_tensor(geometry["valid_size"]), tf.int32)
    if "box" in geometry and tf.TensorShape(geometry["box"].shape).rank != 1:
        own["box"] = tf.convert_to_tensor(geometry["box"])
    if not own:
        return sized(op, batch, geometry, attrs)
    spatial_rank = attrs.get("spatial_rank", 2)
    if batch.shape.rank != spatial_rank + 2:
        raise ValueError(
            f"Inside stock_ops(), `{next(iter(own))}` needs exactly one batch axis, but the input "
            f"has shape {batch.shape}. Reshape it."
        )

    def each(pair: tuple[tf.Tensor, dict[str, tf.Tensor]]) -> tf.Tensor:
        example, given = pair
        crop = [slice(None)] * (attrs.get("data_format") == "NCHW")
        if "valid_size" in given:
            crop += [slice(given["valid_size"][i]) for i in range(spatial_rank)]
        return sized(op, example[(None, *crop)], {**geometry, **given}, attrs)[0]

    return tf.map_fn(each, (batch, own), fn_output_signature=attrs.get("dtype", batch.dtype))
