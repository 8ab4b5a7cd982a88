"""Plain NumPy versions of the ops with boxes, sample by sample."""

import math
from fractions import Fraction

import numpy as np

from support import reference


def _add_sample(row, position, weight):
    position = min(max(float(position), 0), len(row) - 1)
    low = int(position)
    row[low] += weight * (1 - (position - low))
    row[math.ceil(position)] += weight * (position - low)


def crop_matrix(extent, size, lo, hi, method="bilinear", slopes=False):
    """Of crop_and_resize. A row of NaN is a sample outside the image."""
    lo, hi, last = np.float32([lo, hi, extent - 1])
    positions = [(lo + hi) / 2 * last]
    if size > 1:
        with np.errstate(all="ignore"):
            positions = lo * last + np.float32(range(size)) * ((hi - lo) * last / (size - 1))
    matrix = np.zeros((size, extent))
    for row, position in zip(matrix, positions, strict=True):
        if min(lo, hi) >= 0 and max(lo, hi) <= 1:
            position = np.clip(position, 0, last)
        if not 0 <= position <= last:
            row[:] = np.nan
            continue
        position = math.floor(float(position) + 0.5) if method == "nearest" else position
        if slopes:
            row[math.floor(position)] -= 1
            row[math.ceil(position)] += 1
        else:
            _add_sample(row, position, 1)
    return matrix


def roi_matrix(extent, size, lo, hi, ratio=0, aligned=True):
    lo, hi = np.float32([lo, hi]) - np.float32(0.5 * aligned)
    length = hi - lo if aligned else max(hi - lo, np.float32(1))
    count = ratio if ratio > 0 else math.ceil(length / size)
    matrix = np.zeros((size, extent))
    for i, j in np.ndindex(size, max(count, 0)):
        share = (i + Fraction(2 * j + 1, 2 * count)) / int(size)
        position = Fraction(float(lo)) + share * Fraction(float(length))
        if -1 <= position <= extent:
            _add_sample(matrix[i], position, 1 / count)
    return matrix


def crops(x, boxes, indices, size, matrix_of, fill=0, grad=None):
    """Of channels-last `x`, or with `grad` their gradient. `matrix_of(extent, size, lo, hi)`."""
    result = np.zeros((len(boxes), *size, x.shape[-1]) if grad is None else x.shape)
    for k, (box, image) in enumerate(zip(boxes, indices, strict=True)):
        sides = zip(
            np.broadcast_to(matrix_of, 2), x.shape[1:3], size, box[:2], box[2:], strict=True
        )
        rows, cols = (of(*side) for of, *side in sides)
        matrices = [np.nan_to_num(rows), np.nan_to_num(cols)]
        if grad is None:
            result[k] = reference.multiply(matrices, x[image][None])[0]
            result[k][np.isnan(rows[:, :1] + cols[:, 0])] = fill
        else:
            result[image] += reference.multiply([m.T for m in matrices], grad[k][None])[0]
    return result


def pad_matrices(extents, target, matrix_of):
    """Of resize_with_pad. The margins have rows of zeros. `matrix_of(extent, size)`."""
    scale = min(Fraction(room, extent) for room, extent in zip(target, extents, strict=True))
    matrices = []
    for extent, room in zip(extents, target, strict=True):
        size, before = max(int(extent * scale), 1), int((room - extent * scale) / 2)
        matrices.append(np.pad(matrix_of(extent, size), [(before, room - size - before), (0, 0)]))
    return matrices
