"""Detects labels that mixed precision has rounded.

Mixed precision casts every float input to 16 bits, which would move boxes and merge class ids.
"""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool.layers import _inputs
from tf_dynpool.layers._common import ImageLayer
from tf_dynpool.layers._targets import TARGETS

# Each 16-bit float type represents every integer exactly up to this value.
_EXACT_INTEGERS = {tf.bfloat16: 256, tf.float16: 2048}


def refuse_rounded(layer: Any, data: dict[str, Any]) -> dict[str, Any]:
    """Rejects labels that an enclosing model or an earlier layer may have rounded to 16 bits.

    Float masks are accepted if all their values are small enough to be exact.
    """
    outermost: Any = layer if _internals.missing["layers"] else _internals.outermost_layer(layer)
    policies = layer, outermost, keras.config.dtype_policy()
    cast_to = [dtype for dtype in map(_16_bit_dtype, policies) if dtype]
    # The dtype alone does not reveal every cast: labels that an inner Sequential or one of Keras's
    # image layers has rounded may have been cast back since.
    on_the_way = _cast_on_the_way(outermost, layer)
    data = dict(data)
    for key, value in data.items():
        value = value["boxes"] if key == "bounding_boxes" else value
        if key == "images" or key not in TARGETS or not value.dtype.is_floating:
            continue
        if (dtype := value.dtype if value.dtype in cast_to else on_the_way) is None:
            continue
        cause = (
            f"arrive as {dtype.name}, which rounds them. Under mixed precision, models and "
            "Keras's own layers cast all floats to that. Give the layers before "
            f'`{layer.name}` dtype="float32", and set `autocast` to False on models around it.'
        )
        if not key.endswith("masks"):
            raise ValueError(f"`{key}` {cause}")
        is_exact = tf.reduce_all(tf.abs(value) < _EXACT_INTEGERS[dtype])
        data[key] = _inputs.check(value, is_exact, f"`{key}` with large classes {cause}")
    return data


def _cast_on_the_way(model: Any, layer: Any, dtype: tf.DType | None = None) -> tf.DType | None:
    """Returns the 16-bit dtype that floats are cast to between `model` and `layer`, if any."""
    if model is layer:
        return dtype
    if isinstance(model, keras.Sequential) and model.autocast:
        dtype = _16_bit_dtype(model) or dtype
    for part in model.layers if isinstance(model, keras.Model | keras.layers.Pipeline) else ():
        if found := _cast_on_the_way(part, layer, dtype):
            return found
        is_from_keras = hasattr(part, "bounding_box_format") and not isinstance(part, ImageLayer)
        if is_from_keras and isinstance(model, keras.Sequential | keras.layers.Pipeline):
            dtype = _16_bit_dtype(part) or dtype
    return None


def _16_bit_dtype(layer: Any) -> tf.DType | None:
    dtype = tf.as_dtype(layer.compute_dtype)
    return dtype if dtype in _EXACT_INTEGERS else None
