"""How each engine takes boxes, volumes, minima and indices. One that cannot gives None."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from runtimes import channels_last, onnx_job, pytorch_job, tensorflow_job
from workloads import Family, Job, normal


def _photographs(task: Family) -> Any:
    return np.random.default_rng(0).integers(256, size=task.shape, dtype=np.uint8)


def _between_transposes(function: Callable[..., Any]) -> Callable[..., Any]:
    import tensorflow as tf

    return lambda x, *rest: tf.transpose(
        function(tf.transpose(x, [0, 2, 3, 1]), *rest), [0, 3, 1, 2]
    )


def _call_of(task: Family, ours: bool) -> tuple[Callable[[Any, Any], Any], Any] | None:
    """A function of the input and its geometry, and that geometry."""
    import tensorflow as tf

    import tf_dynpool as dp

    size, stride = task.size, task.stride
    if task.function == "min_pool2d":
        if ours:
            return lambda x, ksize: dp.min_pool2d(x, ksize, stride, "SAME"), tf.constant(size)
        return lambda x, ksize: -tf.nn.max_pool2d(-x, ksize, stride, "SAME"), size
    boxes, indices = map(tf.constant, task.make_boxes())
    if task.function == "crop_and_resize":
        crop = dp.crop_and_resize if ours else tf.image.crop_and_resize
        fractions = boxes / (np.tile(task.shape[1:3], 2) - 1)
        if task.channels_first:
            crop = (
                functools.partial(crop, data_format="NCHW") if ours else _between_transposes(crop)
            )
        return lambda x, boxes: crop(x, boxes, indices, [size, size]), fractions
    if not ours:
        return None
    if task.function == "roi_align":
        return lambda x, boxes: dp.roi_align(x, boxes, indices, size), boxes
    if task.function == "resize3d":
        return dp.resize3d, tf.constant([size] * 3)
    argmax = dp.max_pool_with_argmax(normal(task.shape), size, stride, "VALID").argmax
    return lambda x, others: dp.max_unpool(x, *others), (argmax, tf.zeros(task.shape))


def tensorflow(task: Family, train: bool, *, ours: bool, compiled: bool) -> Job | None:
    import tensorflow as tf

    import tf_dynpool as dp

    if task.function == "RandomResizedCrop":
        if train or not ours:
            return None
        layer = dp.layers.RandomResizedCrop(task.size, task.size, dtype="uint8")
        images = tf.constant(_photographs(task))
        job = tensorflow_job(lambda x, _: layer(x, training=True), images, None, None, compiled)
        # Its boxes are its own, so there is nothing to compare.
        return Job(lambda: job.run()[:0])
    x = tf.constant(np.moveaxis(normal(task.shape), -1, 1 if task.channels_first else -1))
    if not (call := _call_of(task, ours)):
        return None
    forward, geometry = call
    if task.function == "max_unpool":
        x = dp.max_pool2d(x, task.size, task.stride, "VALID")
    if task.function == "crop_and_resize" and compiled and not ours:
        return None
    grad = normal(tuple(forward(x, geometry).shape), seed=1) if train else None
    return tensorflow_job(forward, x, geometry, grad, compiled)


def _drawn_boxes(task: Family, count: int) -> Any:
    """As `RandomResizedCrop` draws them: top, left, height and width."""
    rng, extents = np.random.default_rng(0), np.array(task.shape[1:3])
    areas = rng.uniform(0.08, 1, (2 * count, 1)) * extents.prod()
    sides = np.sqrt(areas * (4 / 3) ** (rng.uniform(-1, 1, areas.shape) * [-1, 1])).round()
    sides = sides[(sides <= extents).all(1)][:count].astype(int)
    return np.hstack([rng.integers(extents - sides + 1), sides]).tolist()


def pytorch(task: Family, train: bool) -> Job | None:
    from torch.nn import functional

    if task.function == "RandomResizedCrop" and not train:
        images = channels_last(_photographs(task))
        boxes = itertools.cycle(_drawn_boxes(task, 64 * len(images)))

        def crop_each() -> list[Any]:
            for image, (top, left, height, width) in zip(images, boxes, strict=False):
                crop = image[None, :, top : top + height, left : left + width]
                functional.interpolate(crop, task.size, mode="bilinear", antialias=True)
            return []

        return Job(crop_each)
    x = channels_last(normal(task.shape))
    others: tuple[Any, ...] = (task.size, None, "trilinear")
    function: Callable[..., Any] = functional.interpolate
    if task.function == "max_unpool":
        x, argmax = functional.max_pool2d(x, task.size, task.stride, return_indices=True)
        function, others = functional.max_unpool2d, (argmax, task.size, task.stride)
    elif task.function != "resize3d":
        return None
    grad = normal(function(x, *others).movedim(1, -1).shape, seed=1) if train else None
    return pytorch_job(lambda x: function(x, *others), x, grad)


def onnx_runtime(task: Family, train: bool) -> Job | None:
    from onnx import helper

    if train or task.function != "roi_align":
        return None
    boxes, indices = task.make_boxes()
    size = {"output_height": task.size, "output_width": task.size}
    node = helper.make_node("RoiAlign", ["x", "boxes", "indices"], ["y"], **size)
    constants = {"boxes": boxes[:, [1, 0, 3, 2]], "indices": indices.astype(np.int64)}
    return onnx_job(node, normal(task.shape), **constants)
