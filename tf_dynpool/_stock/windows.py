"""Where a pool's windows and an adaptive pool's bins lie, as in pool_axis.h."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import tensors
from tf_dynpool._stock.integers import (
    LONGEST_AXIS,
    LONGEST_SPAN,
    ceil_div,
    count_to,
    divide_product,
    entries,
    floor_div,
    is_one,
    maximum,
    minimum,
    upper_bound,
)
from tf_dynpool._stock.taps import Axis, Taps

Arguments = Mapping[str, Any]


@dataclass
class Windows:
    """A pool's windows along one axis. Each number may be a tensor."""

    axis: Axis
    ksize: Any
    stride: Any
    dilation: Any
    before: Any
    after: Any

    def is_identity(self) -> bool:
        return is_one(self.ksize) and is_one(self.stride)

    def count(self, extent: Any, attrs: Arguments) -> Any:
        if attrs["padding"] == "SAME":
            return ceil_div(extent, self.stride, LONGEST_AXIS)
        slack = maximum(extent + self.before + self.after - self._span(), 0)
        most = self._longest_padded(extent)
        if not attrs["ceil_mode"]:
            return floor_div(slack, self.stride, most - 1) + 1
        starting_within = ceil_div(extent + self.before, self.stride, most)
        return minimum(ceil_div(slack, self.stride, most) + 1, starting_within)

    def taps(self, extent: Any, attrs: Arguments) -> tuple[Taps, Any]:
        """Returns the inputs that each window reads, and the divisor of each window's average."""
        outputs, span, before = self.count(extent, attrs), self._span(), self.before
        if attrs["padding"] == "SAME":
            uncovered = extent - (outputs - 1) * self.stride
            before = floor_div(maximum(span - uncovered, 0), 2, upper_bound(span, LONGEST_SPAN))
        start = count_to(outputs) * self.stride - before
        first = maximum(start, 0)
        if not is_one(self.dilation):
            first += (self.dilation - (first - start) % self.dilation) % self.dilation
        stop = minimum(start + span, extent)
        count = divisor = ceil_div(maximum(stop - first, 0), self.dilation, LONGEST_AXIS)
        if attrs.get("count_include_pad"):
            padded = minimum(extent + self.after - start, span)
            divisor = (
                tf.ones_like(count) * self.ksize
                if attrs["padding"] == "SAME"
                else ceil_div(padded, self.dilation, self._longest_padded(extent))
            )
        most = min(upper_bound(self.ksize), upper_bound(extent))
        return Taps(self.axis, first, count, most, self.dilation), divisor

    def _span(self) -> Any:
        return (self.ksize - 1) * self.dilation + 1

    def _longest_padded(self, extent: Any) -> int:
        return sum(map(upper_bound, (extent, self.before, self.after)))


def spatial_axes(attrs: Arguments) -> range:
    """Returns the spatial axes of an input that has one batch axis."""
    first = 2 if attrs.get("data_format") == "NCHW" else 1
    return range(first, first + attrs.get("spatial_rank", 2))


def read_windows(geometry: Arguments, attrs: Arguments) -> list[Windows]:
    """Returns the windows of each spatial axis, and of the channels if those may be pooled."""
    spatial = spatial_axes(attrs)
    rank = len(spatial) + 2

    def per_axis(name: str) -> list[Any]:
        values = entries(name, geometry[name])
        if len(values) == rank:
            return values
        values *= len(spatial) // len(values)
        return [values[axis - spatial[0]] if axis in spatial else 1 for axis in range(rank)]

    pads = entries("padding", geometry["explicit_paddings"]) or [0] * (2 * rank)
    columns = (*map(per_axis, ("ksize", "strides", "dilations")), pads[::2], pads[1::2])
    axes = [Windows(Axis(i, rank), *values) for i, values in enumerate(zip(*columns, strict=True))]
    may_pool_channels = not attrs.get("fixed_channels", True)
    return [
        windows
        for windows in axes[1:]
        if windows.axis.number in spatial or (may_pool_channels and not windows.is_identity())
    ]


def output_shape(geometry: Arguments, attrs: Arguments) -> tf.Tensor:
    shape = entries("input_shape", geometry["input_shape"])
    for windows in read_windows(geometry, attrs):
        shape[windows.axis.number] = windows.count(shape[windows.axis.number], attrs)
    dtype = tensors.to_tensor(geometry["input_shape"]).dtype
    return tf.cast(tf.convert_to_tensor(shape, tf.int64), dtype)


def bins(axis: Axis, extent: Any, size: Any, most: int) -> Taps:
    """Returns the inputs that each bin of an adaptive pool reads. `extent` is at most `most`."""
    edges, excess = divide_product(count_to(size + 1), extent, size, most)
    first, stop = edges[..., :-1], (edges + minimum(excess, 1))[..., 1:]
    return Taps(axis, first, stop - first, most // size + 2 if isinstance(size, int) else most)
