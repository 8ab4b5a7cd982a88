"""Rejects traces in which TensorFlow or Keras code gives a different result for an unknown size.

A bucketed function is built from a trace with unknown sizes, so it would keep that mistake.
"""

import functools

import keras
import tensorflow as tf

from tf_dynpool._rewrite.graphs import Library

_WAY_OUT = "dp.bucketed traces it for each size instead if it has no `input_signature`."


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def refuse(graph: tf.Graph) -> None:
    library = Library(graph)
    if library.holds(_miscounts_time_steps):
        raise ValueError(
            f"In Keras {keras.__version__}, TimeDistributed gives too few or too many steps if "
            f"their number is unknown. Dense and its like need no such wrapper. {_WAY_OUT}"
        )
    if library.holds(_rounds_a_crops_fraction):
        raise ValueError(
            "For an image of unknown size, tf.image.central_crop rounds its fraction to float32, "
            f"which can move the crop by a pixel. 0.75 and 0.875 need no rounding. {_WAY_OUT}"
        )


def _miscounts_time_steps(op: tf.Operation) -> bool:
    # Match only a Range that TimeDistributed's `call` creates itself. For a known number of steps,
    # the layer unrolls them instead, and it calls the inner layer from a nested function.
    frames = (op.traceback or ()) if op.type == "Range" else ()
    callers = [frame.name for frame in frames if frame.filename.endswith("time_distributed.py")]
    return callers[-1:] == ["call"] and _takes_the_batch_for_the_steps()


@functools.cache
def _takes_the_batch_for_the_steps() -> bool:
    with tf.init_scope():
        layer = tf.function(keras.layers.TimeDistributed(keras.layers.Identity()))
        return bool(layer.get_concrete_function(tf.TensorSpec([2, None, 1])).output_shapes[1] == 2)


def _rounds_a_crops_fraction(op: tf.Operation) -> bool:
    if op.type != "Cast" or "central_crop" not in op.name or op.inputs[0].dtype != tf.float32:
        return False
    fraction = tf.get_static_value(op.inputs[0])
    return fraction is not None and float(str(fraction)) != float(fraction)
