"""`crop_and_resize` and `roi_align` in stock ops, which gather every sample. See box_axis.h."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._stock.carriers import carried
from tf_dynpool._stock.floats import (
    Summation,
    as_known_as,
    ceil,
    clip,
    divide,
    replace_nan,
    round_half_up,
)
from tf_dynpool._stock.integers import (
    LONGEST_AXIS,
    are_known,
    as_float,
    clamp,
    count_to,
    divide_product,
    entries,
    extents,
    largest,
    less,
    maximum,
    minimum,
    upper_bound,
    wide,
)

Arguments = Mapping[str, Any]

# For box edges up to this far out, the products that place `roi_align`'s samples are exact.
_FARTHEST_EDGE = 2**39


class _Samples(NamedTuple):
    """The samples along one axis. Tensors are `[boxes, outputs, samples per output]`."""

    # A sample lies at `below + fractions`. Both are 0 for a sample before the first pixel.
    below: tf.Tensor
    fractions: tf.Tensor
    # Zero for a sample outside the image.
    weights: tf.Tensor
    summation: Summation

    def taps(self, dtype: tf.DType, origin: int) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """Returns the taps: the two pixels that each sample reads, each with its weight.

        Pixels are numbered from `origin`. A tap whose weight is zero reads pixel 0.
        """
        # As in the stock op, a sample that lies exactly on a pixel adds no gradient to its box.
        fractions = tf.cast(self.fractions, dtype) * tf.cast(self.fractions > 0, dtype)
        weights = [share * tf.cast(self.weights, dtype) for share in (1 - fractions, fractions)]
        return [((self.below + i) * wide(w > 0), w) for i, w in enumerate(weights, origin)]


def crop(x: tf.Tensor, geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    dtype, is_channels_first = attrs.get("dtype", x.dtype), attrs["data_format"] == "NCHW"
    real = tf.float64 if dtype == tf.float64 else tf.float32
    # Every runtime can gather 8-bit values, so those are converted after the gather.
    x = x if x.dtype.size == 1 else tf.cast(x, real)
    x = tf.transpose(x, [0, 2, 3, 1]) if is_channels_first else x
    name = "crop_size" if "crop_size" in geometry else "output_size"
    place = _place_crop if name == "crop_size" else _place_bins
    inputs, size, given = extents(x)[1:3], entries(name, geometry[name]) * 2, {**geometry, **attrs}
    ratios = [clamp(n, 1) for n in entries("sampling_ratio", given.get("sampling_ratio", ()))]
    table = as_known_as(geometry["boxes"], *extents(x), *size, *ratios)
    # TFLite cannot unstack an empty list of boxes.
    table = tf.reshape(table, [-1, 4, 1])
    boxes = [table[:, i : i + 1] for i in range(4)]
    rows, cols = (place(boxes[i], boxes[i + 2], inputs[i], size[i], given) for i in (0, 1))

    images = tf.reshape(wide(geometry["box_indices"]), [-1, 1, 1])
    y = carried(_average(x, images, rows, cols, real), dtype)
    if "fill_value" in geometry:
        is_inside = tf.expand_dims(rows.weights, 3) * tf.expand_dims(cols.weights, 1)
        # Samples outside the image are 0 at this point. The fill value is gathered, because
        # multiplying it by a mask would spread a fill value of NaN to every sample.
        fillers = tf.stack([carried(geometry["fill_value"], dtype), tf.zeros([], y.dtype)])
        y += tf.gather(fillers, tf.cast(is_inside, tf.int32))
    return tf.cast(tf.transpose(y, [0, 3, 1, 2]) if is_channels_first else y, dtype)


def _place_crop(lo: tf.Tensor, hi: tf.Tensor, extent: Any, size: Any, given: Arguments) -> _Samples:
    last, gaps = as_float(extent - 1), as_float(size - 1)
    highest = float(tf.float32.max)
    start = tf.where(gaps > 0, lo, clip((lo + hi) * 0.5, -highest, highest))
    step = clip(divide((hi - lo) * last, tf.maximum(gaps, 1)), -highest, highest)
    # A huge box can make a position NaN.
    positions = replace_nan(start * last + as_float(_outputs(size)) * step, -1)
    # Rounding can push the last sample just outside the image although its box is inside. So a
    # sample counts as outside only if its box leaves the image too.
    leaves_image = (tf.minimum(lo, hi) < 0) | (tf.maximum(lo, hi) > 1)
    is_inside = ~(leaves_image & ((positions < 0) | (positions > last)))
    positions = clip(positions, 0, last)
    positions = round_half_up(positions) if given["method"] == "nearest" else positions
    below = tf.floor(positions)
    weights = tf.cast(is_inside, tf.float32)
    return _Samples(minimum(wide(below), extent - 1), positions - below, weights, Summation(1, 1))


def _outputs(size: Any) -> tf.Tensor:
    return tf.expand_dims(count_to(size), 1)


def _place_bins(lo: tf.Tensor, hi: tf.Tensor, extent: Any, size: Any, given: Arguments) -> _Samples:
    """Places the samples of `roi_align` along one axis.

    Our op computes positions in float64, which TFLite lacks. Here a position is an int64 whole part
    and a float32 fraction.
    """
    lo, hi = (clip(tf.stop_gradient(e) - 0.5 * given["aligned"], -1e38, 1e38) for e in (lo, hi))
    length = hi - lo if given["aligned"] else tf.maximum(hi - lo, 1)
    (ratio,) = entries("sampling_ratio", given["sampling_ratio"])
    if are_known(ratio) and ratio > LONGEST_AXIS:
        raise ValueError(
            f"Inside stock_ops(), `sampling_ratio` must be at most 2^31 - 1, but is {ratio}. "
            "Each sample is gathered, so use fewer, or 0 for about one per pixel."
        )
    is_adaptive, fixed = 1 - clamp(ratio, 1), maximum(ratio, 0)

    def adaptive_count(length: tf.Tensor) -> tf.Tensor:
        return tf.maximum(ceil(divide(length, as_float(size))), 0)

    weight = 1 / tf.maximum(tf.where(wide(ratio) > 0, as_float(fixed), adaptive_count(length)), 1)
    # A box beyond `_FARTHEST_EDGE` is scaled towards the origin. Its samples keep their weight.
    shrinkage = tf.maximum(tf.maximum(tf.abs(lo), tf.abs(hi)) / _FARTHEST_EDGE, 1)
    lo, length = lo / shrinkage, length / shrinkage
    count = tf.where(wide(ratio) > 0, wide(fixed), wide(adaptive_count(length)))
    whole_lo, whole_length = wide(tf.floor(lo)), wide(tf.floor(length))

    # Adaptive samples are over half a pixel apart, so at most `reach` of them fall on the image.
    reach = 2 * extent + 16
    most = ratio if are_known(ratio) and ratio > 0 else 2 * upper_bound(extent) + 16
    needed = minimum(largest(count), reach * is_adaptive + fixed)
    summation = Summation.of(needed, most if are_known(ratio) else 2 * LONGEST_AXIS + 16)
    firsts, numbers = _outputs(size) * count, count_to(summation.room())
    if not (are_known(ratio) and ratio > 0):
        span = maximum(whole_length, 0) + 1
        before, _ = divide_product(clamp(-3 - whole_lo, span), size * count, span, 2**42 - 1)
        numbers += clamp(before - firsts, count - needed)

    # Cut the box into `parts` equal steps. Sample `n` lies `2 * n + 1` steps from the box's start.
    odd, parts = 2 * (firsts + numbers) + 1, 2 * size * maximum(count, 1)
    whole, rest = divide_product(odd, whole_length, parts, 2**42 - 1)
    rest = as_float(rest) + as_float(odd) * (length - tf.floor(length))
    beyond = divide(rest + as_float(parts) * (lo - tf.floor(lo)), as_float(parts))
    below, fractions = whole_lo + whole + wide(tf.floor(beyond)), beyond - tf.floor(beyond)
    is_inside = less(numbers, count) & (below > -2) & less(below + wide(fractions > 0), extent + 1)
    fractions *= as_float((below > -1) & less(below, extent - 1))
    return _Samples(clamp(below, extent - 1), fractions, as_float(is_inside) * weight, summation)


def _average(
    x: tf.Tensor, images: tf.Tensor, rows: _Samples, cols: _Samples, real: tf.DType
) -> tf.Tensor:
    # Taps of zero weight read an added row and column of zeros, so they cannot pick up a NaN.
    border = int(x.dtype.is_floating)
    x = tf.pad(x, [[0, 0], [1, 0], [1, 0], [0, 0]]) if border else x
    batch, height, width, channels = extents(x)
    pixels = tf.reshape(x, [batch * height * width, channels])
    boxes, *across = extents(cols.below)
    down = extents(rows.below)[1:]
    lines, samples = down[0] * down[1], across[0] * across[1]
    column_taps = cols.taps(real, border)
    total: Any = 0
    for row, row_weights in rows.taps(real, border):
        starts = tf.reshape((images * height + row) * width, [boxes, lines, 1])
        line: Any = 0
        for columns, weights in column_taps:
            # Use at most 5 axes, since TFLite cannot broadcast more.
            values = tf.gather(pixels, starts + tf.reshape(columns, [boxes, 1, samples]))
            line += tf.cast(values, real) * tf.reshape(weights, [boxes, 1, samples, 1])
        line = cols.summation.total(tf.reshape(line, [boxes, lines, *across, channels]), 3)
        line = tf.reshape(line, [boxes, *down, across[0], channels])
        total += rows.summation.total(line * tf.reshape(row_weights, [boxes, *down, 1, 1]), 2)
    return total
