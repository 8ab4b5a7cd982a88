"""The jobs that the engines race on, with random data."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Shape = tuple[int, int, int, int]

# `fwd` is the forward pass, and `train` adds the gradient to the input.
PASSES = ("fwd", "train")


@dataclass(frozen=True)
class Job:
    """A workload that an engine has made ready."""

    # What is timed. It returns the output, and in training the input's gradient too.
    run: Callable[[], Sequence[Any]]
    to_nhwc: Callable[[Any], Array] = np.asarray


@dataclass(frozen=True)
class Pool:
    shape: Shape
    ksize: int
    stride: int
    padding: str

    @property
    def size(self) -> tuple[int, int]:
        lost = 0 if self.padding == "SAME" else self.ksize - 1
        height, width = (math.ceil((extent - lost) / self.stride) for extent in self.shape[1:3])
        return height, width

    @property
    def pad_before(self) -> int:
        """The padding above the first row, and in these square images left of the first column."""
        return max((self.size[0] - 1) * self.stride + self.ksize - self.shape[1], 0) // 2


@dataclass(frozen=True)
class Resize:
    shape: Shape
    size: tuple[int, int]


@dataclass(frozen=True)
class Variant:
    """Any other call: `function(x, geometry, **options)`."""

    shape: tuple[int, ...]
    function: str
    geometry: Any
    options: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"


@dataclass(frozen=True)
class Photo:
    """A resize from uint8 to uint8."""

    shape: Shape
    size: tuple[int, int]
    method: str
    antialias: bool = False

    def make_images(self) -> NDArray[np.uint8]:
        # Some peers clip between their passes, which no filter makes them do in this range.
        return np.random.default_rng(0).integers(64, 192, self.shape, np.uint8)


@dataclass(frozen=True)
class Family:
    """A call that each peer makes in a way of its own. `size` is that of a result, or a window."""

    function: str
    shape: tuple[int, ...]
    size: int
    stride: int = 1
    boxes: int = 0
    # The shortest and the longest side of a box, in pixels.
    sides: tuple[int, int] = (1, 1)
    # `shape` has its channels last either way.
    channels_first: bool = False

    def make_boxes(self) -> tuple[Array, NDArray[np.int32]]:
        """In pixels, and the index of each one's image."""
        rng = np.random.default_rng(0)
        sides = np.exp(
            rng.uniform(math.log(self.sides[0]), math.log(self.sides[1]), (self.boxes, 2))
        )
        corners = rng.random(sides.shape) * (np.array(self.shape[1:3]) - 1 - sides)
        indices = np.sort(rng.integers(self.shape[0], size=self.boxes, dtype=np.int32))
        return np.hstack([corners, corners + sides], dtype=np.float32), indices


@dataclass(frozen=True)
class Warp:
    """Moves images within their own size, with zeros outside. Training takes both gradients."""

    shape: Shape
    # "rotation" is by a matrix. "flow", "wild" and "not finite" are by a grid.
    motion: str
    dtype: str = "float32"
    method: str = "bilinear"

    def make_images(self) -> NDArray[Any]:
        if self.dtype == "uint8":
            return np.random.default_rng(0).integers(64, 192, self.shape, np.uint8)
        return normal(self.shape)

    def make_matrix(self) -> Array:
        """By 17 degrees about the centre, from an output pixel's x, y to the input's."""
        cos, sin = math.cos(math.radians(17)), math.sin(math.radians(17))
        turn, centre = np.array([[cos, -sin], [sin, cos]]), np.subtract(self.shape[2:0:-1], 1) / 2
        return np.column_stack([turn, centre - turn @ centre]).astype(np.float32)

    def make_positions(self) -> Array:
        """The x, y that each output pixel reads. A flow moves it by a few pixels, smoothly."""
        batch, height, width, _ = self.shape
        own = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
        rng, shape = np.random.default_rng(0), (batch, height, width, 2)
        if self.motion == "rotation":
            positions = own @ self.make_matrix()[:, :2].T + self.make_matrix()[:, 2]
        elif self.motion == "flow":
            phases = rng.uniform(0, 2 * math.pi, (batch, 1, 1, 2))
            positions = own + 4 * np.sin(own @ [[0.021, 0.033], [0.037, 0.017]] + phases)
        elif self.motion == "wild":
            positions = rng.uniform(-0.1, 1.1, shape) * [width, height]
        else:
            positions = rng.choice([np.nan, np.inf, -np.inf, 1e30, -1e30], shape)
        return np.broadcast_to(positions, shape).astype(np.float32, order="C")

    def make_grid(self) -> Array:
        """The same positions, from -1 to 1."""
        return ((2 * self.make_positions() + 1) / self.shape[2:0:-1] - 1).astype(np.float32)


Workload = Pool | Resize

# Float32 and NHWC.
WORKLOADS: dict[str, Workload] = {
    "resnet-stem": Pool((16, 112, 112, 64), 3, 2, "SAME"),
    "vgg": Pool((16, 56, 56, 256), 2, 2, "VALID"),
    "yolo-spp-5": Pool((16, 20, 20, 512), 5, 1, "SAME"),
    "yolo-spp-13": Pool((16, 20, 20, 512), 13, 1, "SAME"),
    "heatmap-nms": Pool((8, 128, 128, 17), 7, 1, "SAME"),
    "mask-dilate": Pool((4, 512, 512, 1), 31, 1, "SAME"),
    "rgb-dilate": Pool((2, 512, 512, 3), 15, 1, "SAME"),
    "grey-upscale": Resize((1, 1024, 1024, 1), (2048, 2048)),
    "imagenet-down": Resize((16, 480, 640, 3), (224, 224)),
    "multiscale-up": Resize((8, 416, 416, 3), (608, 608)),
    "decoder-2x": Resize((8, 64, 64, 128), (128, 128)),
    "logits-8x": Resize((4, 65, 65, 21), (513, 513)),
}


def _sweep() -> Iterator[tuple[str, Workload]]:
    """Every count of channels with short windows and each scale, and a few with every window."""

    def shape(channels: int, shrink: float) -> Shape:
        side = round(math.sqrt(1_000_000 / channels) / shrink) | 1
        return 2, side, side, channels

    for channels in (*range(1, 21), 32, 64):
        for ksize in range(2, 34) if channels in (4, 64) else (2, 3, 5):
            for stride in (1, 2, 3):
                # Stock would take seconds over windows that overlap much.
                images = shape(channels, min(max(ksize / stride / 5, 1), 3))
                yield (
                    f"c{channels}-max-{ksize}-stride-{stride}",
                    Pool(images, ksize, stride, "SAME"),
                )
        for scale in (0.25, 0.5, 0.75, 1.5, 2, 8):
            images = shape(channels, max(scale, 1))
            yield f"c{channels}-scale-{scale}", Resize(images, (round(images[1] * scale),) * 2)


SWEEP = dict(_sweep())

# Where OpenCV is at its best.
BILINEAR: dict[str, Workload] = {
    "rgba-odd-down": Resize((12, 720, 720, 4), (411, 533)),
    "rgba-odd-up": Resize((12, 411, 533, 4), (720, 720)),
    **{
        f"{name}-{change}": Resize(
            (12, side * before, side * before, channels), (side * after,) * 2
        )
        for name, channels, side in (("grey", 1, 720), ("rgb", 3, 416), ("rgba", 4, 360))
        for change, before, after in (("halved", 2, 1), ("doubled", 1, 2))
    },
}

_HD = (8, 1080, 1920, 3)
PHOTOS = {
    "photo-bilinear-aa": Photo(_HD, (224, 398), "bilinear", True),
    "photo-lanczos": Photo(_HD, (224, 398), "lanczos3", True),
    "imagenet-bicubic-aa": Photo((32, 375, 500, 3), (224, 224), "bicubic", True),
    "camera-lanczos": Photo((1, 3279, 4928, 3), (567, 852), "lanczos3", True),
    "photo-bicubic-up": Photo((8, 360, 640, 3), (720, 1280), "bicubic", True),
    "yolo-bilinear": Photo(_HD, (360, 640), "bilinear"),
    "photo-bilinear-up": Photo((8, 480, 640, 3), (800, 1067), "bilinear"),
    "photo-area-down": Photo(_HD, (270, 480), "area"),
    "grey-bilinear-aa": Photo((8, 2048, 2048, 1), (512, 512), "bilinear", True),
    "mask-nearest": Photo((8, 1024, 2048, 1), (769, 1537), "nearest"),
}
ODD_PHOTOS = {
    "thumbnail-aa": Photo(_HD, (64, 114), "bilinear", True),
    "thumbnail-lanczos": Photo((2, 3279, 4928, 3), (85, 128), "lanczos3", True),
    "imagenet-bilinear": Photo((16, 480, 640, 3), (224, 224), "bilinear"),
    "rgb-halved-8": Photo(_HD, (540, 960), "bilinear"),
    "rgb-area-odd": Photo(_HD, (333, 411), "area"),
    "rgb-nearest": Photo(_HD, (541, 811), "nearest"),
    "rgba-bicubic-aa": Photo((8, 1001, 1001, 4), (333, 411), "bicubic", True),
    "rgba-bilinear": Photo((8, 1001, 1001, 4), (333, 411), "bilinear"),
    "rgba-bilinear-up": Photo((8, 301, 301, 4), (733, 711), "bilinear"),
    "grey-bilinear": Photo((32, 1001, 1001, 1), (333, 411), "bilinear"),
    "grey-bilinear-up": Photo((32, 301, 301, 1), (733, 711), "bilinear"),
    "tiny-bicubic-up": Photo((1024, 32, 32, 3), (64, 64), "bicubic", True),
    "tiny-bilinear-aa": Photo((2048, 32, 32, 3), (24, 24), "bilinear", True),
    "tiny-grey-up": Photo((4096, 28, 28, 1), (32, 32), "bilinear"),
}

WINDOW_SHAPES: dict[str, Shape] = {
    "grey": (4, 512, 512, 1),
    "rgb": (2, 512, 512, 3),
    "32-channels": (2, 256, 256, 32),
}
# Batches of one that fit the last-level cache, or take many steps per byte.
SINGLE_IMAGES: dict[str, Workload] = {
    "grey-max-31": Pool((1, 1536, 1536, 1), 31, 1, "SAME"),
    "rgb-max-15": Pool((1, 1024, 1024, 3), 15, 1, "SAME"),
    "32-channels-max-7": Pool((1, 256, 256, 32), 7, 1, "SAME"),
    "rgb-bilinear-up": Resize((1, 720, 720, 3), (1080, 1080)),
}
COSTS: dict[str, Workload] = {
    **{f"{n}-{k}": Pool(s, k, 1, "SAME") for n, s in WINDOW_SHAPES.items() for k in (11, 101)},
    **SINGLE_IMAGES,
    "tiny": Pool((1, 8, 8, 3), 2, 1, "SAME"),
}


def _window(strides: int, padding: str, **more: str) -> dict[str, Any]:
    return {"strides": strides, "padding": padding, **more}


_STEM, _PHOTOS, _DOWN = (16, 112, 112, 64), (16, 480, 640, 3), (224, 224)
_FIRST = {"data_format": "NCHW"}

AVERAGES = {
    f"{name}-average-{k}": Variant(shape, "avg_pool2d", k, _window(1, "SAME"))
    for name, shape in WINDOW_SHAPES.items()
    for k in (11, 101)
}
VARIANTS = {
    "avg-2": Variant((16, 56, 56, 128), "avg_pool2d", 2, _window(2, "VALID")),
    "avg-3": Variant((16, 35, 35, 256), "avg_pool2d", 3, _window(1, "SAME")),
    "avg-blur-15": Variant((2, 256, 256, 3), "avg_pool2d", 15, _window(1, "SAME")),
    "adaptive-avg": Variant((16, 28, 28, 512), "adaptive_avg_pool", 7),
    "adaptive-max": Variant((16, 28, 28, 512), "adaptive_max_pool", 7),
    "max-1d": Variant((32, 4096, 32), "max_pool1d", 4, _window(4, "VALID")),
    "max-3d": Variant((2, 16, 56, 56, 64), "max_pool3d", 2, _window(2, "VALID")),
    "max-3d-overlap": Variant((2, 16, 28, 28, 64), "max_pool3d", 3, _window(1, "SAME")),
    "avg-3d": Variant((2, 16, 56, 56, 64), "avg_pool3d", 2, _window(2, "VALID")),
    "argmax": Variant((8, 112, 112, 64), "max_pool_with_argmax", 2, _window(2, "VALID")),
    "nearest-2x": Variant((8, 64, 64, 128), "resize", (128, 128), {"method": "nearest"}),
    "nearest-mask": Variant((8, 512, 512, 1), "resize", (800, 800), {"method": "nearest"}, "uint8"),
    "bicubic-up": Variant((4, 256, 256, 3), "resize", (512, 512), {"method": "bicubic"}),
    "antialias-down": Variant(_PHOTOS, "resize", _DOWN, {"antialias": True}),
    "lanczos-down": Variant(_PHOTOS, "resize", _DOWN, {"method": "lanczos3", "antialias": True}),
    "area-down": Variant(_PHOTOS, "resize", _DOWN, {"method": "area"}),
    "max-float16": Variant(_STEM, "max_pool2d", 3, _window(2, "SAME"), "float16"),
    "max-bfloat16": Variant(_STEM, "max_pool2d", 3, _window(2, "SAME"), "bfloat16"),
    "max-uint8": Variant(_STEM, "max_pool2d", 3, _window(2, "SAME"), "uint8"),
    "avg-bfloat16": Variant(_STEM, "avg_pool2d", 2, _window(2, "VALID"), "bfloat16"),
    "resize-float16": Variant((8, 64, 64, 64), "resize", (128, 128), {}, "float16"),
    "resize-uint8": Variant(_PHOTOS, "resize", _DOWN, {}, "uint8"),
    "max-nchw": Variant((16, 64, 112, 112), "max_pool2d", 3, _window(2, "SAME", **_FIRST)),
    "avg-nchw": Variant((16, 128, 56, 56), "avg_pool2d", 2, _window(2, "VALID", **_FIRST)),
}

_SCANS, _MAPS = (4, 960, 1280, 1), (8, 96, 96, 48)
ODD_VARIANTS = {
    "resize-uint16": Variant(_SCANS, "resize", (500, 700), {"dtype": "uint16"}, "uint16"),
    "bicubic-int16": Variant(
        (8, 512, 512, 1),
        "resize",
        (700, 700),
        {"method": "pytorch_bicubic", "dtype": "int16"},
        "int16",
    ),
    "max-uint16": Variant(_SCANS, "max_pool2d", 5, _window(1, "SAME"), "uint16"),
    "max-float64": Variant(_MAPS, "max_pool2d", 3, _window(2, "SAME"), "float64"),
    "max-int32": Variant(_MAPS, "max_pool2d", 2, _window(2, "VALID"), "int32"),
    "whole-map-avg": Variant((32, 14, 14, 768), "adaptive_avg_pool", 1),
    "small-avg-nchw": Variant((32, 512, 14, 14), "avg_pool2d", 2, _window(2, "VALID", **_FIRST)),
    "up-and-down": Variant((4, 333, 517, 4), "resize", (419, 401)),
}
# Where OpenCV may lead by the cost of calling a tf.function.
ODD_VARIANTS |= {
    f"{name}-10x": dataclasses.replace(call, shape=(10 * call.shape[0], *call.shape[1:]))
    for name, call in ODD_VARIANTS.items()
    if name in ("resize-uint16", "up-and-down")
}

_LEVEL, _MASKS = (1, 200, 304, 256), (4, 512, 512, 1)
FAMILY = {
    "roi-align": Family("roi_align", _LEVEL, 7, boxes=1000, sides=(4, 56)),
    "crop-features": Family("crop_and_resize", _LEVEL, 7, boxes=1000, sides=(4, 56)),
    "crop-rgb": Family("crop_and_resize", (8, 480, 640, 3), 224, boxes=32, sides=(64, 448)),
    "crop-tiny": Family("crop_and_resize", (1, 480, 640, 3), 8, boxes=8000, sides=(4, 32)),
    "crop-nchw": Family(
        "crop_and_resize", (1, 60, 80, 128), 14, boxes=300, sides=(4, 40), channels_first=True
    ),
    "random-crop": Family("RandomResizedCrop", (64, 375, 500, 3), 224),
    "volume-2x": Family("resize3d", (4, 32, 32, 32, 32), 64),
    "min-stem": Family("min_pool2d", _STEM, 3, stride=2),
    "min-mask": Family("min_pool2d", _MASKS, 31),
    "unpool": Family("max_unpool", (8, 96, 96, 48), 2, stride=2),
}

_FRAMES = 4, 384, 512, 3
WARPS = {
    "rotate-uint8": Warp((16, 384, 384, 3), "rotation", "uint8"),
    "rotate-rgb": Warp((16, 224, 224, 3), "rotation"),
    "rotate-grey": Warp((4, 768, 768, 1), "rotation"),
    "flow-rgb": Warp(_FRAMES, "flow"),
    "flow-features": Warp((4, 96, 128, 48), "flow"),
}
ODD_WARPS = {
    "wild-rgb": Warp(_FRAMES, "wild"),
    "not-finite-rgb": Warp(_FRAMES, "not finite"),
    "flow-grey": Warp((8, 333, 517, 1), "flow"),
    "flow-8": Warp((4, 200, 200, 8), "flow"),
    "flow-tiny": Warp((256, 28, 28, 1), "flow"),
    "flow-bicubic": Warp(_FRAMES, "flow", method="bicubic"),
    "rotate-rgba": Warp((4, 500, 500, 4), "rotation", "uint8"),
    "rotate-grey-uint8": Warp((4, 768, 768, 1), "rotation", "uint8"),
    "rotate-mask-nearest": Warp((4, 768, 768, 1), "rotation", "uint8", "nearest"),
}


@functools.lru_cache(maxsize=4)
def normal(shape: Shape, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def make_data(workload: Workload) -> tuple[Array, Array]:
    """The input, and the gradient of the output."""
    batch, _, _, channels = workload.shape
    return normal(workload.shape, seed=0), normal((batch, *workload.size, channels), seed=1)
