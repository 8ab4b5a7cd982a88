"""Reduces along one axis by gathering each output's taps, which every exporter can express."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_dynpool._ops import tensors

# Exporters compute in int32, where sums of such numbers still fit.
_LARGEST = 2**29


def entries(name: str, value: Any) -> list[Any]:
    """A geometry argument as Python integers where they are known, and else int32 scalars."""
    if isinstance(value, tuple):
        return [entry for item in value for entry in entries(name, item)]
    known = tf.get_static_value(value)
    if known is not None:
        if np.size(known) and np.max(known) > _LARGEST:
            raise ValueError(f"Inside stock_ops(), `{name}` must be at most 2^29, but is {known}.")
        return np.ravel(known).tolist()  # type: ignore[no-any-return]
    if not value.shape.is_fully_defined():
        raise ValueError(
            f"Inside stock_ops(), `{name}` needs a static shape, but has {value.shape}. "
            "Use tf.reshape, or pass its entries as a list."
        )
    value = tf.cast(value, tf.int32)
    return list(tf.unstack(value)) if value.shape.rank else [value]


def ceil_div(dividend: Any, divisor: Any) -> Any:
    return (dividend + divisor - 1) // divisor


def along(values: Any, axis: int, rank: int) -> tf.Tensor:
    """Shapes `values`, which has one axis per output or tap, to broadcast from `axis` on."""
    values = tf.convert_to_tensor(values)
    return tf.reshape(values, tensors.extents(values) + [1] * (rank - 1 - axis))


def convert(x: Any, dtype: tf.DType) -> tf.Tensor:
    """An integer rounds to nearest even and saturates, and NaN gives 0."""
    if isinstance(x, float):
        # In Python, since TFLite has no float64.
        whole = 0 if x != x or dtype.is_floating else round(min(max(x, dtype.min), dtype.max))
        return tf.constant(x if dtype.is_floating else whole, dtype)
    if dtype.is_floating or x.dtype == dtype:
        return tf.cast(x, dtype)
    if x.dtype.is_floating:
        x = tf.cast(x, tf.float64 if dtype.size > 2 or x.dtype == tf.float64 else tf.float32)
        x = tf.round(tf.where(tf.equal(x, x), x, tf.zeros_like(x)))
    # In place of tf.saturate_cast, whose ClipByValue TFLite lacks.
    low, high = max(dtype.min, x.dtype.min), min(dtype.max, x.dtype.max)
    if x.dtype.is_floating and float(high) > high:
        return tf.where(x < high, tf.cast(tf.maximum(x, low), dtype), tf.constant(high, dtype))
    return tf.cast(tf.minimum(tf.maximum(x, low), high), dtype)


class Taps(NamedTuple):
    """Output `i` has `count[i]` inputs from `first[i]` on, `step` apart."""

    axis: int
    first: tf.Tensor
    count: tf.Tensor
    step: Any = 1

    def positions(self) -> tuple[tf.Tensor, tf.Tensor]:
        """As `[outputs, taps]`, and whether each is one. The others are 0."""
        taps = tf.range(tf.maximum(tf.reduce_max(self.count), 1))
        is_tap = taps < self.count[:, None]
        return tf.cast(is_tap, tf.int32) * (self.first[:, None] + taps * self.step), is_tap

    def gather(self, x: tf.Tensor, filler: Any) -> tf.Tensor:
        """Adds an axis of taps after `axis`, with `filler` for those that are missing."""
        positions, is_tap = self.positions()
        is_tap = along(is_tap, self.axis, x.shape.rank)
        return tf.where(
            is_tap, tf.gather(x, positions, axis=self.axis), tf.constant(filler, x.dtype)
        )
