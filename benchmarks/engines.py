"""How each engine runs a workload. Each imports its library only when it is used."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import family_engines
import numpy as np
import photo_engines
import variant_engines
import warp_engines
from runtimes import channels_last, onnx_job, pytorch_job, tensorflow_job
from workloads import Array, Family, Job, Photo, Pool, Variant, Warp, Workload


@dataclass(frozen=True)
class Engine:
    modules: tuple[str, ...]
    # Each gives None for a job that the engine cannot do.
    prepare: Callable[[Workload, bool, Array, Array], Job | None] = lambda *_: None
    prepare_photo: Callable[[Photo], Job | None] = lambda _: None
    prepare_variant: Callable[[Variant, bool], Job | None] = lambda *_: None
    prepare_family: Callable[[Family, bool], Job | None] = lambda *_: None
    prepare_warp: Callable[[Warp, bool], Job | None] = lambda *_: None
    environ: dict[str, str] = field(default_factory=dict)


def _tensorflow(
    workload: Workload, train: bool, x: Array, grad: Array, *, ours: bool, compiled: bool
) -> Job:
    import tensorflow as tf

    max_pool2d, resize = tf.nn.max_pool2d, tf.image.resize
    geometry: Any = workload.ksize if isinstance(workload, Pool) else workload.size
    if ours:
        import tf_dynpool as dp

        max_pool2d, resize, geometry = dp.max_pool2d, dp.resize, tf.constant(geometry)

    def forward(x: Any, geometry: Any) -> Any:
        if isinstance(workload, Pool):
            return max_pool2d(x, geometry, workload.stride, workload.padding)
        return resize(x, geometry)

    return tensorflow_job(forward, tf.constant(x), geometry, grad if train else None, compiled)


def _floor(workload: Workload, train: bool, x: Array, grad: Array) -> Job:
    """About what it costs just to move the bytes."""
    import tensorflow as tf

    data = tf.ones([(x.size + grad.size) // 2])
    negate = tf.function(tf.negative)

    def run() -> list[Any]:
        for _ in range(2 if train else 1):
            negate(data)
        return []

    return Job(run)


def _pytorch(workload: Workload, train: bool, x: Array, grad: Array) -> Job:
    from torch.nn import functional

    def forward(images: Any) -> Any:
        if not isinstance(workload, Pool):
            return functional.interpolate(images, workload.size, mode="bilinear")
        window = workload.ksize, workload.stride, workload.pad_before
        return functional.max_pool2d(images, *window, ceil_mode=workload.padding == "SAME")

    return pytorch_job(forward, channels_last(x), grad if train else None)


def _opencv(workload: Workload, train: bool, x: Array, grad: Array) -> Job | None:
    import cv2

    # It has no gradients, no strides, and no images of more than 128 channels.
    if train or x.shape[3] > 128 or (isinstance(workload, Pool) and workload.stride > 1):
        return None
    if isinstance(workload, Pool):
        apply = functools.partial(cv2.dilate, kernel=np.ones((workload.ksize,) * 2, np.uint8))
    else:
        apply = functools.partial(cv2.resize, dsize=workload.size[::-1])
    return Job(
        lambda: [[apply(image) for image in x]], lambda images: np.stack(images).reshape(grad.shape)
    )


def _onnx_runtime(workload: Workload, train: bool, x: Array, grad: Array) -> Job | None:
    from onnx import helper

    if train:
        return None
    if isinstance(workload, Pool):
        node = helper.make_node(
            "MaxPool",
            ["x"],
            ["y"],
            kernel_shape=[workload.ksize] * 2,
            strides=[workload.stride] * 2,
            auto_pad="SAME_UPPER" if workload.padding == "SAME" else "VALID",
        )
        return onnx_job(node, x)
    node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear")
    return onnx_job(node, x, sizes=np.array([len(x), x.shape[3], *workload.size]))


def _tensorflow_engine(*, ours: bool, compiled: bool, onednn: str = "1") -> Engine:
    mode: dict[str, Any] = {"ours": ours, "compiled": compiled}
    return Engine(
        ("tensorflow",),
        functools.partial(_tensorflow, **mode),
        functools.partial(photo_engines.tensorflow, **mode, fixed_point=False),
        functools.partial(variant_engines.tensorflow, **mode),
        functools.partial(family_engines.tensorflow, **mode),
        functools.partial(warp_engines.tensorflow, **mode),
        {"TF_ENABLE_ONEDNN_OPTS": onednn},
    )


STOCK = {
    "tf": _tensorflow_engine(ours=False, compiled=False, onednn="0"),
    "tf-onednn": _tensorflow_engine(ours=False, compiled=False),
    "tf-xla": _tensorflow_engine(ours=False, compiled=True),
}
OURS = {
    "ours": _tensorflow_engine(ours=True, compiled=False),
    "ours-xla": _tensorflow_engine(ours=True, compiled=True),
    "fixed-point": Engine(
        ("tensorflow",),
        prepare_photo=functools.partial(
            photo_engines.tensorflow, ours=True, compiled=False, fixed_point=True
        ),
    ),
}
OTHERS = {
    "pytorch": Engine(
        ("torch",),
        _pytorch,
        photo_engines.pytorch,
        prepare_family=family_engines.pytorch,
        prepare_warp=warp_engines.pytorch,
    ),
    "opencv": Engine(
        ("cv2",),
        _opencv,
        photo_engines.opencv,
        variant_engines.opencv,
        prepare_warp=warp_engines.opencv,
    ),
    "onnxruntime": Engine(
        ("onnx", "onnxruntime"), _onnx_runtime, prepare_family=family_engines.onnx_runtime
    ),
    "pillow": Engine(("PIL",), prepare_photo=photo_engines.pillow),
    "fast-image-resize": Engine(("pepeline",), prepare_photo=photo_engines.fast_image_resize),
}
ENGINES = {**OURS, **STOCK, **OTHERS, "floor": Engine(("tensorflow",), _floor)}
