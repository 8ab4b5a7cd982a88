"""Runs every op on one device, and compares the results with an uncompiled run on the CPU."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

import tf_dynpool as dp

Function = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _tilt(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(x[:, :2, 0, :3], tf.float32) / 4 + tf.eye(2, 3)


# Each function takes the images and a tensor that holds 3. A compiled function learns that value
# only at run time.
_FUNCTIONS: dict[str, Function] = {
    "max_pool2d": lambda x, n: dp.max_pool2d(x, n, 2, "SAME"),
    "avg_pool2d": lambda x, n: dp.avg_pool2d(x, 2 * n, 1, "SAME"),
    "adaptive_max_pool": lambda x, n: dp.adaptive_max_pool(x, 5, valid_size=[[4 * n, 9]] * 2),
    "adaptive_avg_pool": lambda x, n: dp.adaptive_avg_pool(x, 5, valid_size=[[9, 4 * n]] * 2),
    "bilinear resize": lambda x, n: dp.resize(x, [7 * n, 3 * n], size_bound=24),
    "lanczos3 resize": lambda x, n: dp.resize(x, [7, 20], "lanczos3", antialias=True),
    "nearest resize": lambda x, n: dp.resize(x, [7, 20], "nearest"),
    "min_pool2d": lambda x, n: dp.min_pool2d(-x, n, 2, "SAME"),
    "resize of a box": lambda x, n: dp.resize(x, [5, 9], antialias=True, box=[n, 0.5, 16, 12]),
    "resize_with_pad": lambda x, n: dp.resize_with_pad(x, 9, 9, valid_size=[[4 * n, 7]] * 2),
    "crop_and_resize": lambda x, n: dp.crop_and_resize(x, [[0.9, 0.1, 0, n / 2]], [1], [5, 6]),
    "roi_align": lambda x, n: dp.roi_align(x, [[n, 0.5, 16, 12]], [1], 4),
    "max_unpool": lambda x, n: dp.max_unpool(*dp.max_pool_with_argmax(x, n, 2, "SAME"), x),
    # The warps compute their positions from the images, so the position gradient is checked too.
    "grid_sample": lambda x, n: dp.grid_sample(x, tf.cast(x[:, :5, :, :2], tf.float32) / 4) / 64,
    "warp": lambda x, n: dp.warp(x, _tilt(x), [2 * n, 9], fill_mode="reflect", size_bound=9) / 64,
}
# Pairs of dtype and channels. The first uses the kernels that handle any pixel, and the second the
# kernels with wide memory accesses.
_INPUTS = ((tf.float32, 3), (tf.float16, 8))


def _with_gradients(function: Function, x: tf.Tensor, n: tf.Tensor) -> list[tf.Tensor]:
    """Returns the function's result, its gradient and its second gradient."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x, n)
    grad = y / 2
    with tf.GradientTape() as second_tape:
        second_tape.watch(grad)
        x_grad = tape.gradient(y, x, grad)
    return [y, x_grad, second_tape.gradient(x_grad, grad, x)]


def _run_all(images: list[tf.Tensor], n: tf.Tensor) -> dict[str, tf.Tensor]:
    results = {"pool_output_shape": dp.pool_output_shape(tf.shape(images[0]), n, 2, "SAME")}
    for x in images:
        argmax = dp.max_pool_with_argmax(x, n, 1, "SAME").argmax
        results[f"max_pool_with_argmax in {x.dtype.name}"] = argmax
        for name, function in _FUNCTIONS.items():
            parts = ("", ", gradient", ", second gradient")
            for part, result in zip(parts, _with_gradients(function, x, n), strict=True):
                results[f"{name} in {x.dtype.name}{part}"] = result
    return results


def _results(device: str, compiled: bool) -> dict[str, tf.Tensor]:
    rng = np.random.default_rng(0)
    with tf.device(device):
        # The values are mostly negative, to catch a maximum that wrongly starts from zero.
        images = [tf.constant(rng.uniform(-1, 0.1, (2, 17, 13, c)), dtype) for dtype, c in _INPUTS]
        run = tf.function(_run_all, jit_compile=True, autograph=False) if compiled else _run_all
        return dict(run(images, tf.constant(3, tf.int64)))


@functools.cache
def _expected() -> dict[str, tf.Tensor]:
    return _results("CPU:0", compiled=False)


def problems(device: str, *, compiled: bool) -> list[str]:
    """Returns one line for each problem found on `device`."""
    try:
        results = {name: value.numpy() for name, value in _results(device, compiled).items()}
    except tf.errors.OpError as error:
        return [error.message]
    found = []
    for name, actual in results.items():
        expected = _expected()[name].numpy()
        tolerance = {"float16": 2e-3, "float32": 1e-5}.get(expected.dtype.name, 0)
        if actual.shape != expected.shape:
            found.append(f"{name} has shape {actual.shape}, not {expected.shape}.")
        elif not np.allclose(actual, expected, rtol=tolerance, atol=tolerance):
            found.append(f"{name} is off by {np.abs(actual - expected).max()}.")
    return found
