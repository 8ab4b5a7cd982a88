"""Seeded random calls, each with its NumPy reference."""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

import tf_dynpool as dp
from support import ALL_MODES, in_layout, reference

CASES = {"eager": 40, "graph": 4, "compiled": 3, "portable": 2}
CHANNELS = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 21, 32, 33, 64, 65, 130)
# Enough for several tiles and threads.
LARGE_SHAPES = {
    1: [(40, 900, 1), (1, 3000, 3), (3, 300, 70)],
    2: [(1, 150, 70, 3), (1, 40, 330, 1), (70, 7, 7, 1), (1, 24, 30, 200), (2, 9, 400, 20)],
    3: [(1, 20, 20, 20, 3), (30, 4, 5, 6, 1), (2, 9, 12, 12, 70)],
}


def seeded(mode, dtype, *more):
    return np.random.default_rng([ALL_MODES.index(mode), dtype.as_datatype_enum, *more])


def random_shape(rng, rank=2):
    if rng.random() < 0.88:
        size = rng.integers(1, (40, 20, 9)[rank - 1], rank).tolist()
        return (int(rng.integers(1, 4)), *size, int(rng.choice(CHANNELS)))
    shape = LARGE_SHAPES[rank][rng.integers(len(LARGE_SHAPES[rank]))]
    return tuple(int(n + rng.integers(n // 8 + 1)) for n in shape)


@dataclasses.dataclass
class Pool:
    shape: tuple
    ksize: list
    strides: list
    dilations: list
    padding: object
    ceil_mode: bool
    count_include_pad: bool
    channels_first: bool

    @classmethod
    def draw(cls, rng, rank=None, like_stock=False):
        rank = rank or int(rng.choice([1, 2, 2, 2, 3]))
        while True:
            ksize = rng.integers(1, rng.choice([4, 4, 9, 25]), rank).tolist()
            strides = rng.integers(1, rng.choice([2, 3, 6]), rank).tolist()
            dilations = rng.integers(1, 2 if like_stock else rng.choice([2, 2, 5]), rank).tolist()
            pads = [
                rng.integers((k - 1) * d + 1, size=2).tolist()
                for k, d in zip(ksize, dilations, strict=True)
            ]
            padding = ["SAME", "VALID", [[0, 0], *pads, [0, 0]]][rng.integers(3)]
            flags = [not like_stock and rng.random() < 0.3 for _ in range(2)]
            shape = random_shape(rng, rank)
            case = cls(shape, ksize, strides, dilations, padding, *flags, rng.random() < 0.25)
            if 0 < np.prod([len(axis) for axis in case.windows()]) < 12_000:
                return case

    def _axes(self):
        is_named = isinstance(self.padding, str)
        pads = [self.padding] * len(self.ksize) if is_named else self.padding[1:-1]
        axes = zip(self.shape[1:-1], self.ksize, self.strides, self.dilations, pads, strict=True)
        return [reference.axis_windows(*axis, self.ceil_mode) for axis in axes]

    def windows(self):
        return [windows for windows, _ in self._axes()]

    def average_matrices(self):
        return [
            reference.average_matrix(extent, windows, padded if self.count_include_pad else None)
            for extent, (windows, padded) in zip(self.shape[1:-1], self._axes(), strict=True)
        ]

    def geometry(self):
        return [tf.constant(values) for values in (self.ksize, self.strides, self.dilations)]

    def arguments(self, ksize, strides, dilations):
        padding = self.padding
        if self.channels_first and not isinstance(padding, str):
            padding = [[0, 0], *padding[:-1]]
        return {
            "ksize": ksize,
            "strides": strides,
            "padding": padding,
            "dilations": dilations,
            "ceil_mode": self.ceil_mode,
        }

    def maximum(self, *geometry):
        pool = functools.partial(dp.max_pool, **self.arguments(*geometry))
        return in_layout(pool, self.channels_first)

    def minimum(self, *geometry):
        pool = functools.partial(dp.min_pool, **self.arguments(*geometry))
        return in_layout(pool, self.channels_first)

    def average(self, *geometry):
        arguments = self.arguments(*geometry) | {"count_include_pad": self.count_include_pad}
        return in_layout(functools.partial(dp.avg_pool, **arguments), self.channels_first)


@dataclasses.dataclass
class AdaptivePool:
    shape: tuple
    size: list
    channels_first: bool

    @classmethod
    def draw(cls, rng):
        shape = random_shape(rng, int(rng.choice([1, 2, 2, 3])))
        size = [int(rng.integers(1, rng.choice([4, 9, n + 4]))) for n in shape[1:-1]]
        return cls(shape, size, rng.random() < 0.25)

    def windows(self):
        return list(map(reference.bins, self.shape[1:-1], self.size))

    def average_matrices(self):
        return list(map(reference.average_matrix, self.shape[1:-1], self.windows()))

    def geometry(self):
        return [tf.constant(self.size)]

    def maximum(self, size):
        pool = functools.partial(dp.adaptive_max_pool, output_size=size)
        return in_layout(pool, self.channels_first)

    def average(self, size):
        pool = functools.partial(dp.adaptive_avg_pool, output_size=size)
        return in_layout(pool, self.channels_first)


@dataclasses.dataclass
class Resize:
    shape: tuple
    size: list
    method: str
    antialias: bool
    align_corners: bool
    dtype: tf.DType | None
    channels_first: bool

    @classmethod
    def draw(cls, rng, method, dtype, antialias=False, rank=2):
        shape = random_shape(rng, rank)
        factors = rng.choice([0.1, 0.4, 0.5, 0.8, 1, 1, 1.3, 2, 3.7], rank)
        size = [
            int(n * f) + int(rng.integers(2)) or 1
            for n, f in zip(shape[1:-1], factors, strict=True)
        ]
        if rng.random() < 0.1 and np.prod(shape) < 3000:
            size[rng.integers(rank)] *= 40
        may_align = (
            method in ("bilinear", "nearest", "bicubic", "area", "pytorch_bicubic")
            and not antialias
        )
        align_corners = may_align and rng.random() < 0.3
        return cls(shape, size, method, antialias, align_corners, dtype, rng.random() < 0.25)

    @property
    def real(self):
        return np.float64 if self.dtype == tf.float64 else np.float32

    def matrices(self):
        sampling = self.method, self.antialias, self.align_corners, self.real
        axes = zip(self.shape[1:-1], self.size, strict=True)
        return [reference.resize_matrix(extent, size, *sampling) for extent, size in axes]

    def geometry(self):
        return [tf.constant(self.size)]

    def resize(self, size):
        resize = functools.partial(
            (dp.resize1d, dp.resize, dp.resize3d)[len(self.size) - 1],
            size=size,
            method=self.method,
            antialias=self.antialias,
            align_corners=self.align_corners,
            dtype=self.dtype,
        )
        return in_layout(resize, self.channels_first)

    def stock(self, x):
        if self.align_corners:
            v1 = tf.compat.v1.image
            name = "nearest_neighbor" if self.method == "nearest" else self.method
            return getattr(v1, f"resize_{name}")(x, self.size, align_corners=True)
        return tf.image.resize(x, self.size, self.method, antialias=self.antialias)


@dataclasses.dataclass
class Crops:
    shape: tuple
    # In pixels. Some leave the image.
    boxes: np.ndarray
    indices: np.ndarray
    size: list
    channels_first: bool

    @classmethod
    def draw(cls, rng, may_reverse=True):
        shape, count = random_shape(rng), rng.integers(1, rng.choice([4, 4, 40]))
        edges = rng.uniform(-0.2, 1.2, (count, 2, 2)) * shape[1:3]
        edges = edges if may_reverse and rng.random() < 0.3 else np.sort(edges, 1)
        boxes, indices = np.float32(edges.reshape(-1, 4)), rng.integers(shape[0], size=count)
        size = rng.integers(1, rng.choice([3, 9, 30]), 2).tolist()
        return cls(shape, boxes, np.int32(indices), size, rng.random() < 0.25)

    def fractions(self):
        return self.boxes / np.float32(self.shape[1:3] * 2)
