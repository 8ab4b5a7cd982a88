"""One entry per function and method. test_op_invariants.py gives each all its tests."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

import tf_dynpool as dp
from support import FLOATS, INTEGERS, box_reference, reference, warp_reference

# The spatial size of the inputs is the end of this.
SIZE = (5, 7, 6)
# `n` from 1 to 3 gives no output larger than this.
BOUND = 12


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    # `call(x, n, **options)`, where the integer `n` decides the output's size.
    call: Callable
    # `windows(extent, n)` for a maximum, or else `matrix(extent, n)`, along each axis.
    windows: Callable | None = None
    matrix: Callable | None = None
    spatial_rank: int = 2
    dtypes: tuple = FLOATS + INTEGERS
    # What the error names when `n` is 0.
    argument: str = "size"
    takes_valid_size: bool = True
    # `matrices(extents, n)`, in place of `matrix` where the axes depend on each other.
    matrices: Callable | None = None

    @property
    def shape(self):
        return (2, *SIZE[-self.spatial_rank :], 3)

    def expected(self, x, n, grad=None):
        """The result for channels-last `x`, or with `grad` the gradient."""
        if self.matrices:
            per_axis = self.matrices(x.shape[1:-1], n)
        else:
            per_axis = [(self.windows or self.matrix)(extent, n) for extent in x.shape[1:-1]]
        if self.windows:
            sign = -1 if self.name.startswith("min") else 1
            maxima, winners = reference.max_pool(sign * x, per_axis)
            return sign * maxima if grad is None else reference.scatter(winners, grad, x.shape)
        if grad is None:
            return reference.multiply(per_axis, x)
        return reference.multiply([matrix.T for matrix in per_axis], grad)


def _windows(extent, n):
    return reference.axis_windows(extent, n, 2, 1, "VALID", True)[0]


def _bins(extent, n):
    return reference.bins(extent, 3 * n)


def _pool(name, function, spatial_rank, windows, **fields):
    if "avg" not in name:
        return Entry(name, function, windows, None, spatial_rank, **fields)

    def matrix(extent, n):
        return reference.average_matrix(extent, windows(extent, n))

    return Entry(name, function, None, matrix, spatial_rank, FLOATS, **fields)


def _window_pool(name, spatial_rank):
    def call(x, n, **options):
        result = getattr(dp, name)(x, n, 2, "VALID", ceil_mode=True, **options)
        return result.output if "argmax" in name else result

    return _pool(name, call, spatial_rank, _windows, argument="ksize", takes_valid_size=False)


def _adaptive_pool(name, spatial_rank):
    def call(x, n, **options):
        return getattr(dp, name)(x, 3 * n, **options)

    return _pool(f"{name}{spatial_rank}d", call, spatial_rank, _bins, argument="output_size")


def _dtype_for(x):
    return tf.float64 if x.dtype == tf.float64 else None


_matrix = functools.partial(reference.resize_matrix, real=np.float64)


def _resize(method, antialias, rank=2):
    function = (dp.resize1d, dp.resize, dp.resize3d)[rank - 1]

    def call(x, n, **options):
        return function(
            x, [4 * n] * rank, method, antialias=antialias, dtype=_dtype_for(x), **options
        )

    def matrix(extent, n):
        return _matrix(extent, 4 * n, method, antialias)

    name = method + "_antialias" * antialias + f"_{rank}d" * (rank != 2)
    return Entry(name, call, matrix=matrix, spatial_rank=rank)


def _resize_box():
    side = (0.25, 2.75)

    def call(x, n, **options):
        box = np.repeat(side, 2)
        return dp.resize(x, [4 * n] * 2, "bicubic", box=box, dtype=_dtype_for(x), **options)

    return Entry("box", call, matrix=lambda extent, n: _matrix(extent, 4 * n, "bicubic", box=side))


def _resize_with_pad():
    def call(x, n, **options):
        return dp.resize_with_pad(x, 4 * n, 4 * n, dtype=_dtype_for(x), **options)

    def matrices(extents, n):
        return box_reference.pad_matrices(extents, [4 * n] * 2, lambda *a: _matrix(*a, "bilinear"))

    return Entry("resize_with_pad", call, argument="(size|target_height)", matrices=matrices)


def _crops(name, matrix_of, side, **fields):
    """With one box for each image."""

    def call(x, n, **options):
        count = tf.shape(x)[0] if x.shape[0] is None else x.shape[0]
        boxes = tf.tile(np.float32([np.repeat(side, 2)]), [count, 1])
        options |= {"dtype": _dtype_for(x)} if name == "crop_and_resize" else {}
        return getattr(dp, name)(x, boxes, tf.range(count), [4 * n] * 2, **options)

    def matrix(extent, n):
        return matrix_of(extent, 4 * n, *side)

    return Entry(name, call, matrix=matrix, takes_valid_size=False, **fields)


def _warp():
    def call(x, n, **options):
        return dp.warp(
            x,
            [[0.75, 0, -0.5], [0, 0.75, -0.5]],
            [4 * n] * 2,
            dtype=_dtype_for(x) or tf.float32,
            **options,
        )

    def matrix(extent, n):
        return warp_reference.line_matrix(extent, 0.75 * np.arange(4 * n) - 0.5)

    return Entry("warp", call, matrix=matrix, takes_valid_size=False)


def _grid_sample(rank):
    def call(x, n, size_bound=None, **options):
        count = tf.shape(x)[0] if x.shape[0] is None else x.shape[0]
        theta = tf.tile(tf.constant(np.eye(rank, rank + 1)[None] * -1.25), [count, 1, 1])
        grid = dp.affine_grid(theta, [4 * n] * rank, size_bound=size_bound)
        return dp.grid_sample(x, grid, dtype=_dtype_for(x) or tf.float32, **options)

    def matrix(extent, n):
        centres = (2 * np.arange(4 * n) + 1) / (4 * n) - 1
        return warp_reference.line_matrix(extent, (1 - 1.25 * centres) * extent / 2 - 0.5)

    return Entry(
        f"grid_sample{rank}d", call, matrix=matrix, spatial_rank=rank, takes_valid_size=False
    )


ENTRIES = (
    *(_window_pool(f"{kind}_pool{rank}d", rank) for kind in ("max", "avg") for rank in (1, 2, 3)),
    *(_window_pool(f"min_pool{rank}d", rank) for rank in (2, 3)),
    _window_pool("max_pool_with_argmax", 2),
    *(
        _adaptive_pool(f"adaptive_{kind}_pool", rank)
        for kind in ("max", "avg")
        for rank in (1, 2, 3)
    ),
    *(_resize(method, False) for method in ("bilinear", "nearest", "bicubic", "area")),
    *(_resize(method, True) for method in reference.FILTERS if method != "bicubic"),
    _resize("pytorch_bicubic", False),
    _resize("bicubic", True, 1),
    _resize("bilinear", False, 3),
    _resize("nearest", False, 3),
    _resize_box(),
    _resize_with_pad(),
    _crops("crop_and_resize", box_reference.crop_matrix, (0.9, 0.05), argument="crop_size"),
    _crops(
        "roi_align", box_reference.roi_matrix, (-0.3, 4.4), argument="output_size", dtypes=FLOATS
    ),
    _warp(),
    _grid_sample(2),
    _grid_sample(3),
)
