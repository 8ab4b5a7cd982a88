"""Plain NumPy versions of the ops, written from their definitions."""

import math

import numpy as np


def window_starts(extent, span, stride, padding, ceil_mode):
    """Where the windows begin, and the padding at the end. `padding` is a name or a pair."""
    if padding == "SAME":
        count = -(-extent // stride)
        total = max(0, (count - 1) * stride + span - extent)
        before, after = total // 2, total - total // 2
    else:
        before, after = (0, 0) if padding == "VALID" else padding
        slack = extent + before + after - span
        count = (-(-slack // stride) if ceil_mode else slack // stride) + 1
        if ceil_mode and (count - 1) * stride >= extent + before:
            count -= 1
    return range(-before, count * stride - before, stride), after


def axis_windows(extent, ksize, stride, dilation, padding, ceil_mode):
    """The real positions of each window, and how many it has with the padding."""
    span = (ksize - 1) * dilation + 1
    starts, after = window_starts(extent, span, stride, padding, ceil_mode)
    windows = [range(start, min(start + span, extent + after), dilation) for start in starts]
    real = [[p for p in range(max(w.start, 0), min(w.stop, extent)) if p in w] for w in windows]
    return real, list(map(len, windows))


def bins(extent, count):
    """The windows of adaptive pooling."""
    return [range(i * extent // count, -(-(i + 1) * extent // count)) for i in range(count)]


def max_pool(x, windows):
    """The maxima of channels-last `x`, and each winner's flat spatial index, or -1 for none.

    `windows` lists those of each spatial axis.
    """
    batch, *size, channels = x.shape
    is_integer = np.issubdtype(x.dtype, np.integer)
    lowest = np.iinfo(x.dtype).min if is_integer else -np.inf
    flat = (x if is_integer else x.astype(np.float64)).reshape(batch, math.prod(size), channels)
    maxima = np.full((batch, *map(len, windows), channels), lowest, flat.dtype)
    winners = np.full(maxima.shape, -1)
    grid = np.arange(math.prod(size)).reshape(size)
    for index in np.ndindex(maxima.shape[1:-1]):
        positions = grid[np.ix_(*(axis[i] for axis, i in zip(windows, index, strict=True)))].ravel()
        if positions.size:
            window, at = flat[:, positions], (slice(None), *index)
            maxima[at] = np.fmax.reduce(window, axis=1, initial=lowest)
            winners[at] = positions[np.argmax(window == maxima[at][:, None], axis=1)]
    return maxima.astype(x.dtype), winners


def scatter(winners, grad, shape):
    """The gradient of max pooling, in float64."""
    result = np.zeros((shape[0], math.prod(shape[1:-1]) + 1, shape[-1]))
    batch, *_, channel = np.indices(winners.shape)
    np.add.at(result, (batch, winners, channel), grad.astype(np.float64))
    return result[:, :-1].reshape(shape)


def gather(winners, values):
    """The transpose of `scatter`."""
    flat = values.reshape(values.shape[0], -1, values.shape[-1])
    batch, *_, channel = np.indices(winners.shape)
    return np.where(winners >= 0, flat[batch, winners, channel], np.zeros((), values.dtype))


def average_matrix(extent, windows, divisors=None):
    matrix = np.zeros((len(windows), extent))
    for i, window in enumerate(windows):
        matrix[i, window] = 1 / (divisors[i] if divisors else max(len(window), 1))
    return matrix


def multiply(matrices, x):
    """Applies one [output, input] matrix to each spatial axis of channels-last `x`, in float64."""
    x = x.astype(np.float64)
    for axis, matrix in enumerate(matrices, 1):
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def _cubic(x, b, c):
    """Mitchell and Netravali's family. With b = 0 it is Keys', with a = -c."""
    inner = (12 - 9 * b - 6 * c) * x**3 + (-18 + 12 * b + 6 * c) * x**2 + 6 - 2 * b
    outer = (-b - 6 * c) * x**3 + (6 * b + 30 * c) * x**2 - (12 * b + 48 * c) * x + 8 * b + 24 * c
    return np.where(x < 1, inner, np.where(x < 2, outer, 0)) / 6


FILTERS = {
    "bilinear": lambda x: np.maximum(1 - x, 0),
    "bicubic": lambda x: _cubic(x, 0, 0.5),
    "mitchellcubic": lambda x: _cubic(x, 1 / 3, 1 / 3),
    "lanczos3": lambda x: np.where(x <= 1e-3, 1, np.sinc(x) * np.sinc(x / 3) * (x < 3)),
    "lanczos5": lambda x: np.where(x <= 1e-3, 1, np.sinc(x) * np.sinc(x / 5) * (x < 5)),
    "gaussian": lambda x: np.exp(-2 * x**2) * (x < 1.5),
}
METHODS = (*FILTERS, "nearest", "area")
PYTORCH_METHODS = ("pytorch_nearest", "pytorch_bicubic")


def resize_matrix(
    extent, size, method, antialias=False, align_corners=False, real=np.float32, box=None
):
    """Positions are in `real` arithmetic, and weights in float64. `box` is a pair."""
    outputs, inputs = np.arange(size), np.arange(extent)
    origin, end = map(real, (0, extent) if box is None else box)
    shrink = int(align_corners and size > 1 and extent > 1)
    ratio = (end - origin - shrink) / real(size - shrink)
    edges, centers, ends = (origin + (outputs.astype(real) + real(i)) * ratio for i in (0, 0.5, 1))
    matrix = np.zeros((size, extent))
    if method == "bilinear" and not antialias:
        matrix = bilinear_matrix(extent, size, align_corners, not align_corners, real, box)
    elif method.endswith("nearest"):
        centers = edges.astype(np.float64) + 0.5 if align_corners else centers
        nearest = np.floor(edges if method == "pytorch_nearest" else centers)
        matrix[outputs, np.minimum(nearest.astype(int), extent - 1)] = 1
    elif method == "area":
        cell_ends = np.append(inputs[1:], np.inf)
        overlap = np.minimum(ends[:, None], cell_ends) - np.maximum(edges[:, None], inputs)
        matrix = np.maximum(overlap, 0)
        matrix /= matrix.sum(1, keepdims=True)
    elif align_corners or (method == "pytorch_bicubic" and not antialias):
        centers = edges if align_corners else centers - real(0.5)
        for tap in range(-1, 3):
            position = np.floor(centers).astype(int) + tap
            weight = _cubic(np.abs(position - centers), 0, 0.75)
            np.add.at(matrix, (outputs, np.clip(position, 0, extent - 1)), weight)
    else:
        ratio = 1 / (real(size) / (end - origin))
        centers = origin + (outputs.astype(real) + real(0.5)) * ratio
        offsets = inputs.astype(real) + real(0.5) - centers[:, None]
        distances = np.abs(offsets * (1 / max(ratio, real(1)) if antialias else real(1)))
        matrix = FILTERS[method.removeprefix("pytorch_")](distances.astype(np.float64))
        matrix /= matrix.sum(1, keepdims=True)
    return matrix


def samples(extent, size, align_corners, half_pixel_centers, real, box=None):
    """Each output's two source positions and the weight of the second."""
    origin, end = map(real, (0, extent) if box is None else box)
    shrink = int(align_corners and size > 1)
    ratio = (end - origin - shrink) / real(size - shrink)
    shift = real(0.5 if half_pixel_centers else 0)
    center = origin + (np.arange(size).astype(real) + shift) * ratio - shift
    low = np.clip(np.floor(center).astype(int), 0, extent - 1)
    high = np.clip(np.ceil(center).astype(int), 0, extent - 1)
    return low, high, center - np.floor(center)


def bilinear_matrix(extent, size, *sampling):
    low, high, weight = samples(extent, size, *sampling)
    matrix = np.zeros((size, extent))
    np.add.at(matrix, (np.arange(size), low), 1 - weight.astype(np.float64))
    np.add.at(matrix, (np.arange(size), high), weight)
    return matrix


def resize_bilinear(x, size, align_corners=False, half_pixel_centers=True, real=np.float32):
    """Bilinear resizing of NHWC `x`, with each step rounded to `real`."""
    x = x.astype(real)
    if tuple(size) == x.shape[1:3]:
        return x
    for axis in (2, 1):
        low, high, weight = samples(
            x.shape[axis], size[axis - 1], align_corners, half_pixel_centers, real
        )
        a, b = x.take(low, axis), x.take(high, axis)
        with np.errstate(all="ignore"):
            x = a + (b - a) * weight.reshape([-1] + [1] * (3 - axis))
    return x


def convert(x, dtype):
    """`x` as `dtype`: an integer type rounds to even and saturates, and NaN gives 0."""
    if not np.issubdtype(dtype, np.integer):
        with np.errstate(over="ignore"):
            return x.astype(dtype)
    limits = np.iinfo(dtype)
    rounded = x.ravel()
    if not np.issubdtype(x.dtype, np.integer):
        rounded = np.rint(np.nan_to_num(rounded.astype(np.float64), nan=0))
    saturated = [min(max(int(value), limits.min), limits.max) for value in rounded]
    return np.array(saturated, dtype).reshape(x.shape)
