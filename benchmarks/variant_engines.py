"""How each engine makes a call in any type and layout. One that cannot gives None."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from runtimes import tensorflow_job
from workloads import VARIANTS, Job, Variant


def _data_of(variant: Variant) -> Any:
    rng = np.random.default_rng(0)
    if "int" in variant.dtype:
        return rng.integers(32, 96, variant.shape).astype(variant.dtype)
    if variant.function == "max_pool3d":
        # Stock's gradient goes to near-ties too.
        count = np.prod(variant.shape)
        ranks = rng.permutation(count).reshape(variant.shape).astype(np.float32)
        return ranks / count if "16" in variant.dtype else ranks
    return rng.standard_normal(variant.shape, np.float32)


def _of_boxes(crop: Callable[..., Any], variant: Variant) -> Callable[..., Any]:
    """`crop` as a function of the images and the size, with boxes for a million elements."""
    channels = variant.shape[1 if variant.options["data_format"] == "NCHW" else -1]
    count = min(1_000_000 // (channels * variant.geometry[0] ** 2), 2000)
    rng = np.random.default_rng(0)
    boxes = (rng.uniform(0, 0.45, (count, 4)) + np.array([0, 0, 0.5, 0.5])).astype(np.float32)
    indices = rng.integers(variant.shape[0], size=count, dtype=np.int32)
    return lambda x, size, **options: crop(x, boxes, indices, size, **options)


def _stock_call(variant: Variant) -> tuple[Callable[..., Any], Any]:
    """A function of the input and its geometry, and that geometry."""
    import tensorflow as tf

    name, options = variant.function, dict(variant.options)
    if name.startswith("adaptive"):
        # Stock can do it only with equal bins, of a size that is known while tracing.
        side = variant.shape[1] // variant.geometry
        pool = getattr(tf.nn, name.removeprefix("adaptive_"))
        return functools.partial(pool, strides=side, padding="VALID"), side
    if name not in ("resize", "crop_and_resize"):
        return functools.partial(getattr(tf.nn, name), **options), variant.geometry
    # It is spared the way back from float32.
    options.pop("dtype", None)
    is_first = options.pop("data_format", None) == "NCHW"
    move = tf.image.resize if name == "resize" else _of_boxes(tf.image.crop_and_resize, variant)

    def resize(x: Any, size: Any) -> Any:
        y = move(tf.transpose(x, [0, 2, 3, 1]) if is_first else x, size, **options)
        return tf.transpose(y, [0, 3, 1, 2]) if is_first else y

    return resize, variant.geometry


def _takes_minutes_to_compile(variant: Variant) -> bool:
    """XLA counts the elements of each window while it compiles, for every channel."""
    is_padded = variant.function.startswith("avg") and variant.options["padding"] == "SAME"
    taps = variant.geometry ** (len(variant.shape) - 2) if is_padded else 0
    return bool(taps >= 25) and variant not in VARIANTS.values()


def tensorflow(variant: Variant, train: bool, *, ours: bool, compiled: bool) -> Job | None:
    import tensorflow as tf

    import tf_dynpool as dp

    if compiled and not ours and _takes_minutes_to_compile(variant):
        return None
    x = tf.cast(_data_of(variant), variant.dtype)
    if train and not x.dtype.is_floating:
        return None
    own = getattr(dp, variant.function)
    own = _of_boxes(own, variant) if own is dp.crop_and_resize else own
    own = functools.partial(own, **variant.options)
    grad = None
    if train:
        y, *_ = tf.nest.flatten(own(x, variant.geometry))
        grad = tf.cast(np.random.default_rng(1).standard_normal(y.shape), y.dtype)
    function, geometry = (own, tf.constant(variant.geometry)) if ours else _stock_call(variant)
    job = tensorflow_job(function, x, geometry, grad, compiled)
    try:
        job.run()
    except (tf.errors.OpError, LookupError, TypeError, ValueError):
        if ours:
            raise
        return None
    return job


def opencv(variant: Variant, train: bool) -> Job | None:
    import cv2

    if train or variant.dtype not in ("uint16", "int16", "float32") or variant.shape[-1] > 4:
        return None
    flags = {"bilinear": cv2.INTER_LINEAR, "pytorch_bicubic": cv2.INTER_CUBIC}
    if variant.function == "resize":
        flag = flags[variant.options.get("method", "bilinear")]
        apply = functools.partial(cv2.resize, dsize=variant.geometry[::-1], interpolation=flag)
    elif variant.function == "max_pool2d" and variant.options["strides"] == 1:
        apply = functools.partial(cv2.dilate, kernel=np.ones((variant.geometry,) * 2, np.uint8))
    else:
        return None
    images = _data_of(variant)
    return Job(
        lambda: [[apply(image) for image in images]],
        lambda results: np.stack([np.atleast_3d(image) for image in results]),
    )
