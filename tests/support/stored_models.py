"""Writes what tests/ecosystem/test_stored_files.py pins. In the project's root, run:

    PYTHONPATH=tests python -m support.stored_models tests/stored/FORMAT

Users' files must open in every later release. So never rewrite a folder that was released: after
adding an op, an attribute or a config key, write the next one beside it. Use the oldest supported
TensorFlow and Python, since Keras opens only files from its own version or an earlier one.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from google.protobuf.text_format import MessageToString
from tensorflow.python.framework import op_def_registry

import tf_dynpool as dp

X = tf.constant(np.random.default_rng(0).random((2, 9, 8, 3)), tf.float32)


def op_definitions():
    """One line for each input, output and attribute, in order."""

    def lines(definition, field):
        return [MessageToString(part, as_one_line=True) for part in getattr(definition, field)]

    names = sorted(
        name
        for name in vars(dp._loader.ops)
        if re.fullmatch(r"Bounded[A-Za-z]+|[A-Z][A-Za-z]+Dynamic[A-Za-z]*", name)
    )
    fields = ("input_arg", "output_arg", "attr")
    return {n: {f: lines(op_def_registry.get(n), f) for f in fields} for n in names}


def layers():
    first = {"data_format": "channels_first"}
    return [
        dp.layers.RandomResize(
            [12, (10, 14)], "bicubic", True, seed=7, bounding_box_format="xywh", name="random"
        ),
        dp.layers.Resizing(11, 9, "area", crop_to_aspect_ratio=True, size_bound=12, name="resize"),
        dp.layers.Resizing(12, 9, pad_to_aspect_ratio=True, mask_fill_value=255, name="padded"),
        dp.layers.RandomResizedCrop(10, 8, (0.5, 0.9), (1, 2), "lanczos3", seed=7, name="crop"),
        dp.layers.RandomAffine(
            10, 8, rotation=9, scale=1.2, flip="both", fill_value=(1, 2, 3), seed=7, name="affine"
        ),
        dp.layers.UpSampling2D((1, 2), interpolation="bilinear", align_corners=True, name="up"),
        dp.layers.AveragePooling2D((1, 3), (1, 2), ceil_mode=True, name="ceiling"),
        dp.layers.MaxPooling2D(3, 1, "same", size_bound=(12, 10), name="maximum"),
        dp.layers.AveragePooling2D((2, 1), 1, **first, name="average"),
        dp.layers.AdaptiveMaxPooling2D((7, 5), name="adaptive_maximum"),
        dp.layers.AdaptiveAveragePooling2D(4, name="adaptive_average"),
        *layers_of_rank(3),
        *layers_of_rank(1),
        dp.layers.SpatialPyramidPooling2D([1, 3], "AVG", name="pyramid"),
    ]


def layers_of_rank(rank):
    """From 4 x 4 images to the same."""

    def layer(kind, *arguments, **options):
        return getattr(dp.layers, f"{kind}{rank}D")(*arguments, **options, name=f"{kind}{rank}D")

    size = [16] if rank == 1 else [2, 2, 4]
    return [
        keras.layers.Reshape([*size, 3]),
        layer("UpSampling", 2, interpolation="linear", align_corners=True),
        layer("MaxPooling", 2, ceil_mode=True),
        layer("AveragePooling", 2, 1, "same"),
        layer("AdaptiveMaxPooling", 5),
        layer("AdaptiveAveragePooling", size),
        keras.layers.Reshape([4, 4, 3]),
    ]


def resize_like():
    return dp.layers.ResizeLike("bicubic", align_corners=True, name="like")


def roi_align():
    return dp.layers.RoiAlign((9, 8), 0.5, 2, False, name="regions")


def unpooling():
    return (
        dp.layers.MaxPoolingWithArgmax2D(3, 2, "same", name="argmax"),
        dp.layers.MaxUnpooling2D(accumulate=False, name="unpool"),
    )


def keras_model():
    images = keras.Input([None, None, 3])
    stack = keras.Sequential([keras.Input([None, None, 3]), *layers(), keras.layers.Dense(2)])
    corner = keras.ops.reshape(images[:, 0, :4, 0], [-1, 1, 4]) * np.float32([1, 1, 16, 16])
    crops = keras.ops.squeeze(roi_align()(images, corner), 1)
    pool, unpool = unpooling()
    crops += unpool(*pool(crops), crops)
    return keras.Model(images, stack(resize_like()(keras.layers.Cropping2D(1)(crops), images)))


def layer_configs():
    """The keys that we define. Those of Keras's base classes vary with its version."""
    base = keras.layers.Layer().get_config()
    configs = {
        keras.saving.get_registered_name(type(layer)): {
            key: value for key, value in layer.get_config().items() if key not in base
        }
        for layer in (*layers(), resize_like(), roi_align(), *unpooling())
        if type(layer).__name__ in dp.layers.__all__
    }
    return json.loads(json.dumps(configs))


class EveryOp(tf.Module):
    def __init__(self):
        self.gain = tf.Variable([1.0, 2.0, 3.0])

    @tf.function(input_signature=[tf.TensorSpec([2, None, None, 3]), tf.TensorSpec([], tf.int32)])
    def __call__(self, x, n):
        x = x * self.gain
        results = [tf.cast(dp.max_pool_with_argmax(x, n, 2, "SAME").argmax, tf.float32)]
        results += [tf.cast(dp.pool_output_shape(tf.shape(x), n, 2, "VALID"), tf.float32)]
        for function in (
            lambda x: dp.max_pool2d(x, n, 2, "VALID", ceil_mode=True, size_bound=9),
            lambda x: dp.avg_pool2d(x, n, 1, [[0, 0], [1, 0], [0, 1], [0, 0]], dilations=2),
            lambda x: dp.adaptive_max_pool(x, n, valid_size=[[9, 8], [4, 5]]),
            lambda x: dp.adaptive_avg_pool(x, [n, 2], "NCHW"),
            lambda x: dp.resize(x, scale=[0.5, n / 4], align_corners=True),
            lambda x: dp.resize(x, [n, 5], "lanczos3", antialias=True),
            lambda x: dp.min_pool2d(x, n, 2, "SAME"),
            lambda x: dp.resize3d(x, [n, 4, 5], "pytorch_bicubic"),
            lambda x: dp.resize(x, [n, 5], "area", box=[0.5, 1, 7, 6.25]),
            lambda x: dp.resize_with_pad(x, n, 7, fill_value=0.5, valid_size=[[9, 8], [2, 7]]),
            lambda x: dp.crop_and_resize(x, [[0.9, -0.1, 0.2, 0.7]], [1], [n, 4], "bilinear", 0.5),
            lambda x: dp.roi_align(x, [[1, 0.3, 8.2, 7]], [0], n, sampling_ratio=2, aligned=False),
            lambda x: dp.grid_sample(x, x[:, :n, :, :2] / 3, "bicubic", "reflection", True) / 99,
            lambda x: dp.warp(x, tf.eye(3) + x[:, 0, :3] / 50, [n, 4], fill_value=[1, 2, 3]) / 99,
            lambda x: dp.max_unpool(*dp.max_pool_with_argmax(x, n, 1, "SAME"), x, accumulate=False),
            lambda x: dp.multilevel_roi_align(
                [x, -x], [[0, 0, 9, 9], [0, 0, 300, 300]], [0, 1], 2, spatial_scales=[0.5, 0.06]
            ),
        ):
            with tf.GradientTape(persistent=True) as tape:
                tape.watch(x)
                y = function(x)
                with tf.GradientTape() as outer:
                    outer.watch(y)
                    first = tape.gradient(y, x, y)
            results += [y, first, outer.gradient(first, y, x)]
        photos = tf.cast(x * 80, tf.uint8)
        photos = dp.resize(photos, [n, 5], "bicubic", dtype=tf.uint8, fixed_point=True)
        results += [tf.cast(photos, tf.float32), passed_through(x)]
        results += tf.function(repaired, jit_compile=True)(tf.stop_gradient(x), n)
        mean = dp.bucketed(lambda x: tf.reduce_mean(x, [1, 2]), [tf.TensorSpec(x.shape)])
        results.append(mean(tf.stop_gradient(x)))
        return tf.concat([tf.reshape(result, [-1]) for result in results], 0)


def repaired(x, n):
    """Stock ops after a bound. Compiled, their repairs hold the ops that repairs are made of."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = dp.resize(x, [n, n + 1], size_bound=6)
        y = tf.reshape(y[:, -1:] * y[:, ::-1] + dp.resize(x, [n, n + 1], size_bound=7), [2, -1])
        y = y[:, n]
    return [y, tape.gradient(y, x)]


def passed_through(x):
    """The ops that the repairs of format 2 were made of, and a refusal."""
    ops, shape = dp._loader.ops, tf.shape(x)
    x = ops.bounded_buffer(ops.bounded_join([x], [-1] * 4, False)[0], 0.0)
    x = ops.bounded_reshape(x, shape, ops.bounded_capacity(shape, []), False)
    x = ops.bounded_sum_to(ops.bounded_window(x, shape, shape, [0] * 4), shape, shape)
    x = ops.bounded_check(ops.bounded_fence(x, is_result=True), True, [], "Never.")
    return ops.bounded_refusal(x, "Not under XLA.")


def write(folder):
    shutil.rmtree(folder, ignore_errors=True)
    module = EveryOp()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder / "saved_model"), options=options)
    model = keras_model()
    model.save(folder / "model.keras")
    np.savez(folder / "results.npz", saved_model=module(X, 3), keras=model(X))
    for name, table in (("ops", op_definitions()), ("layers", layer_configs())):
        (folder / f"{name}.json").write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
