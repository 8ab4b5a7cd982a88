"""The jobs that the engines race on: float32, NHWC, normal random data."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Shape = tuple[int, int, int, int]

# `fwd` is the forward pass, and `train` adds the gradient to the input.
PASSES = ("fwd", "train")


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


Workload = Pool | Resize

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


def make_data(workload: Workload) -> tuple[Array, Array]:
    """The input, and the gradient of the output."""
    rng = np.random.default_rng(0)
    batch, _, _, channels = workload.shape
    return (
        rng.standard_normal(workload.shape, np.float32),
        rng.standard_normal((batch, *workload.size, channels), np.float32),
    )
