"""Warps in NumPy, a position at a time, and random calls of them."""

import dataclasses
import itertools
import math

import numpy as np

METHODS = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")
FILL_MODES = ("constant", "nearest", "reflect", "wrap")


def _cubic(distance, a=-0.75):
    if distance <= 1:
        return (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return a * distance**3 - 5 * a * distance**2 + 8 * a * distance - 4 * a


def _inside(x, extent, fill_mode, align_corners):
    if fill_mode == "reflect" and extent > 1:
        low, span = (0, extent - 1) if align_corners else (-0.5, extent)
        x = low + span - abs((x - low) % (2 * span) - span)
    if fill_mode == "wrap" and not 0 <= x <= extent - 1:
        x -= extent * (int(x / max(extent - 1, 1)) - (x < 0))
    return x if fill_mode == "constant" else min(max(x, 0), extent - 1)


def _taps(x, extent, method, fill_mode, align_corners=False):
    if method == "bicubic":
        return [
            (
                _inside(i % extent if fill_mode == "wrap" else i, extent, fill_mode, align_corners),
                _cubic(abs(x - i)),
            )
            for i in range(math.floor(x) - 1, math.floor(x) + 3)
        ]
    x = _inside(x, extent, fill_mode, align_corners)
    below = math.floor(x)
    return (
        [(round(x), 1)] if method == "nearest" else [(below, below + 1 - x), (below + 1, x - below)]
    )


def matrix(extents, positions, *options):
    """The weight of each pixel in each sample, for finite positions in pixels as x, y and z."""
    weights = np.zeros([*positions.shape[:-1], *extents])
    for place in np.ndindex(positions.shape[:-1]):
        along_axes = [
            [(int(i), weight) for i, weight in _taps(x, extent, *options) if 0 <= i < extent]
            for x, extent in zip(positions[place][::-1].tolist(), extents, strict=True)
        ]
        for taps in itertools.product(*along_axes):
            pixel, factors = zip(*taps, strict=True)
            weights[place + pixel] += math.prod(factors)
    return weights.reshape(len(positions), -1, math.prod(extents))


def grid_sample(x, grid, mode="bilinear", padding="zeros", align_corners=False):
    """For channels last."""
    extents, fill_mode = x.shape[1:-1], FILL_MODES[PADDINGS.index(padding)]
    pixels = (np.float64(grid) + 1) / 2 * np.subtract(extents[::-1], align_corners)
    weights = matrix(extents, pixels - 0.5 * (not align_corners), mode, fill_mode, align_corners)
    return (weights @ x.reshape(len(x), -1, x.shape[-1])).reshape(*grid.shape[:-1], -1)


def line_matrix(extent, positions):
    """Bilinear samples along one axis, with zeros outside."""
    return np.maximum(1 - np.abs(np.subtract.outer(positions, np.arange(extent))), 0)


@dataclasses.dataclass
class GridCase:
    x: np.ndarray = dataclasses.field(repr=False)
    grid: np.ndarray = dataclasses.field(repr=False)
    options: tuple

    @classmethod
    def draw(cls, rng, rank, options, dtype=np.float32):
        batch, channels = rng.integers(1, 4), rng.choice([1, 2, 3, 4, 5, 19])
        extents, size = rng.integers(1, 24 if rank == 2 else 7, (2, rank))
        reach = rng.choice([0.7, 1.2, 5])
        grid = rng.uniform(-reach, reach, (batch, *size, rank))
        x = rng.standard_normal((batch, *extents, channels))
        return cls(x.astype(dtype), grid.astype(dtype), options)


GRID_OPTIONS = list(itertools.product(METHODS, PADDINGS, (False, True)))


def draw_transforms(rng, count, extents):
    """Stock's 8 numbers, of transforms that keep part of the image in sight."""
    linear = np.eye(2) + rng.normal(0, rng.choice([0.1, 1]), (count, 2, 2))
    shift = rng.normal(0, 0.3, (count, 2, 1)) * np.reshape(extents[::-1], [2, 1])
    tilt = rng.normal(0, rng.choice([0, 0.02]), (count, 2))
    return np.float32(np.hstack([np.concatenate([linear, shift], 2).reshape(count, 6), tilt]))
