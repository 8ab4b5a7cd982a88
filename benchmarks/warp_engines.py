"""How each engine rotates images and moves them by a flow. One that cannot gives None."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import Job, Warp, normal


def _four_gathers(images: Any, grid: Any) -> Any:
    """A bilinear `grid_sample`, as users of stock TensorFlow write it."""
    import tensorflow as tf

    batch, height, width, channels = images.shape
    extents = tf.constant([width, height], tf.float32)
    positions = ((grid + 1) * extents - 1) / 2
    pixels, result = tf.reshape(images, [-1, channels]), 0
    for step in itertools.product((0, 1), (0, 1)):
        corner = tf.floor(positions) + step
        inside = tf.clip_by_value(corner, 0, extents - 1)
        weight_x, weight_y = tf.unstack(
            tf.where(corner == inside, 1 - abs(positions - corner), 0), axis=-1
        )
        x, y = tf.unstack(tf.cast(inside, tf.int32), axis=-1)
        index = (tf.range(batch)[:, None, None] * height + y) * width + x
        result += tf.gather(pixels, index) * (weight_x * weight_y)[..., None]
    return result


def tensorflow(task: Warp, train: bool, *, ours: bool, compiled: bool) -> Job | None:
    import tensorflow as tf

    import tf_dynpool as dp

    def job(function: Callable[..., Any], *arguments: Any) -> Job:
        # A single op is called eagerly, as the peers are.
        if compiled or not (task.motion == "rotation" or (ours and not train)):
            function = tf.function(function, jit_compile=compiled, autograph=False)
        return Job(lambda: [result._numpy() for result in tf.nest.flatten(function(*arguments))])

    images = tf.constant(task.make_images())
    if task.motion == "rotation":
        if train or (not ours and (compiled or task.method == "bicubic")):
            return None
        numbers = tf.constant([[*task.make_matrix().ravel(), 0, 0]], tf.float32)

        def rotate(images: Any, numbers: Any) -> Any:
            if ours:
                return dp.warp(images, numbers, method=task.method)
            return tf.raw_ops.ImageProjectiveTransformV3(
                images=images,
                transforms=numbers,
                output_shape=task.shape[1:3],
                fill_value=0,
                interpolation=task.method.upper(),
            )

        return job(rotate, images, numbers)
    if not ours and (task.method != "bilinear" or task.motion == "not finite"):
        return None
    sample = functools.partial(dp.grid_sample, mode=task.method) if ours else _four_gathers

    def step(images: Any, grid: Any, grad: Any) -> list[Any]:
        if not train:
            return [sample(images, grid)]
        with tf.GradientTape() as tape:
            tape.watch([images, grid])
            y = sample(images, grid)
        return [y, *map(tf.convert_to_tensor, tape.gradient(y, [images, grid], grad))]

    return job(step, images, tf.constant(task.make_grid()), tf.constant(normal(task.shape, seed=1)))


def pytorch(task: Warp, train: bool) -> Job | None:
    import torch
    from torch.nn import functional

    if task.motion == "not finite" or (train and task.motion == "rotation"):
        return None
    # Its own layout is its faster one here, and it is spared making the grid of a rotation.
    images, grad = (
        torch.from_numpy(array).movedim(-1, 1).contiguous()
        for array in (task.make_images(), normal(task.shape, seed=1))
    )
    grid = torch.from_numpy(task.make_grid())
    images.requires_grad_(train)
    grid.requires_grad_(train)

    def run() -> list[Any]:
        y = functional.grid_sample(images.float(), grid, task.method, align_corners=False)
        if task.dtype == "uint8":
            y = y.round_().byte()
        to_images, *to_grid = torch.autograd.grad(y, [images, grid], grad) if train else [y]
        return [y.movedim(1, -1), *[to_images.movedim(1, -1)] * train, *to_grid]

    return Job(run, lambda tensor: tensor.detach().numpy())


def opencv(task: Warp, train: bool) -> Job | None:
    import cv2

    if train or task.motion == "not finite":
        return None
    flag = getattr(cv2, "INTER_" + task.method.removeprefix("bi").upper())
    images, matrix, maps = task.make_images(), task.make_matrix(), task.make_positions()

    def run() -> list[Any]:
        if task.motion == "rotation":
            flags, size = flag | cv2.WARP_INVERSE_MAP, task.shape[2:0:-1]
            return [[cv2.warpAffine(image, matrix, size, flags=flags) for image in images]]
        return [[cv2.remap(x, to, None, flag) for x, to in zip(images, maps, strict=True)]]

    return Job(run, lambda results: np.stack(results).reshape(task.shape))
