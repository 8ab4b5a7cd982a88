"""Plain NumPy versions of the ops, written from their definitions."""

import math

import numpy as np


def axis_windows(extent, ksize, stride, dilation, padding, ceil_mode):
    """The real input positions of each window. `padding` is a name or a pair."""
    span = (ksize - 1) * dilation + 1
    if padding == "SAME":
        count = math.ceil(extent / stride)
        before = max(0, (count - 1) * stride + span - extent) // 2
    else:
        before, after = (0, 0) if padding == "VALID" else padding
        rounding = math.ceil if ceil_mode else math.floor
        count = rounding((extent + before + after - span) / stride) + 1
        if ceil_mode and (count - 1) * stride >= extent + before:
            count -= 1
    starts = (i * stride - before for i in range(count))
    return [[p for p in range(s, s + span, dilation) if 0 <= p < extent] for s in starts]


def max_pool(x, ksize, strides, padding, dilations=(1, 1), ceil_mode=False):
    """The maxima of NHWC `x`, and each winner's `y * width + x`, or -1 for none."""
    batch, height, width, channels = x.shape
    pads = [padding] * 2 if isinstance(padding, str) else padding[1:3]
    rows, cols = (
        axis_windows(x.shape[1 + i], ksize[i], strides[i], dilations[i], pads[i], ceil_mode)
        for i in range(2)
    )
    is_integer = np.issubdtype(x.dtype, np.integer)
    lowest = np.iinfo(x.dtype).min if is_integer else -np.inf
    flat = (x if is_integer else x.astype(np.float64)).reshape(batch, height * width, channels)
    maxima = np.full((batch, len(rows), len(cols), channels), lowest, flat.dtype)
    winners = np.full(maxima.shape, -1)
    for i, ys in enumerate(rows):
        for j, xs in enumerate(cols):
            if ys and xs:
                positions = np.add.outer(np.multiply(ys, width), xs).ravel()
                window = flat[:, positions]
                maxima[:, i, j] = np.fmax.reduce(window, axis=1, initial=lowest)
                winners[:, i, j] = positions[np.argmax(window == maxima[:, i, j, None], axis=1)]
    return maxima.astype(x.dtype), winners


def scatter(winners, grad, shape):
    """The gradient of max pooling, in float64."""
    result = np.zeros((shape[0], shape[1] * shape[2] + 1, shape[3]))
    batch, _, _, channel = np.indices(winners.shape)
    np.add.at(result, (batch, winners, channel), grad.astype(np.float64))
    return result[:, :-1].reshape(shape)


def gather(winners, values):
    """The transpose of `scatter`."""
    flat = values.reshape(values.shape[0], -1, values.shape[3])
    batch, _, _, channel = np.indices(winners.shape)
    return np.where(winners >= 0, flat[batch, winners, channel], np.zeros((), values.dtype))


def samples(extent, size, align_corners, half_pixel_centers, real):
    """Each output's two source positions and the weight of the second."""
    shrink = int(align_corners and size > 1)
    ratio = real(extent - shrink) / real(size - shrink)
    shift = real(0.5 if half_pixel_centers else 0)
    center = (np.arange(size).astype(real) + shift) * ratio - shift
    low = np.clip(np.floor(center).astype(int), 0, extent - 1)
    high = np.clip(np.ceil(center).astype(int), 0, extent - 1)
    return low, high, center - np.floor(center)


def resize(x, size, align_corners=False, half_pixel_centers=True, real=np.float32):
    """Bilinear resizing of NHWC `x`, in `real` arithmetic."""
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


def resize_gradient(grad, shape, align_corners=False, half_pixel_centers=True, real=np.float32):
    """The transpose of `resize`, summed in float64."""
    grad = grad.astype(np.float64)
    for axis in (1, 2):
        size = grad.shape[axis]
        low, high, weight = samples(shape[axis], size, align_corners, half_pixel_centers, real)
        matrix = np.zeros((shape[axis], size))
        np.add.at(matrix, (low, np.arange(size)), 1 - weight.astype(np.float64))
        np.add.at(matrix, (high, np.arange(size)), weight)
        grad = np.moveaxis(np.tensordot(matrix, grad, (1, axis)), 0, axis)
    return grad


def convert(x, dtype):
    """Floats as `dtype`: an integer type rounds to even and saturates, and NaN gives 0."""
    if not np.issubdtype(dtype, np.integer):
        with np.errstate(over="ignore"):
            return x.astype(dtype)
    limits = np.iinfo(dtype)
    rounded = np.rint(np.nan_to_num(x.astype(np.float64), nan=0)).ravel()
    saturated = [min(max(int(value), limits.min), limits.max) for value in rounded]
    return np.array(saturated, dtype).reshape(x.shape)
