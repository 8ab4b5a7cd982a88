"""Arithmetic on sizes and indices, each of which is a Python integer or an int64 tensor.

Divide tensors with the functions here, and use `%` only on numbers that are not negative. TFLite
cannot divide int64, and ONNX rounds a negative quotient towards zero.

Compare tensors with `less`, unless one side is small, because tf2onnx casts both sides of `<` and
`>` to float32. Avoid `<=` and `>=`, for floats as well. ONNX Runtime infers no shape through those
two, and fails to load a resize whose size input has no shape.
"""

from typing import Any

import numpy as np
import tensorflow as tf

LONGEST_AXIS = 2**31 - 1
LONGEST_SPAN = 2**63 - 1
# A division in float32 gets at least this many leading bits of a quotient right.
_BITS_OF_AN_ESTIMATE = 21


def entries(name: str, value: Any) -> list[Any]:
    """Returns the entries of an argument such as `ksize` or `size`, as Python integers if known."""
    if isinstance(value, tuple):
        return [entry for item in value for entry in entries(name, item)]
    known = tf.get_static_value(value)
    if known is not None:
        return np.ravel(known).tolist()  # type: ignore[no-any-return]
    if not value.shape.is_fully_defined():
        raise ValueError(
            f"Inside stock_ops(), `{name}` needs a static shape, but has {value.shape}. "
            "Use tf.reshape, or pass its entries as a list."
        )
    value = wide(value)
    # TFLite cannot unstack int64.
    return [value[i] for i in range(value.shape[0])] if value.shape.rank else [value]


def extents(x: tf.Tensor) -> list[Any]:
    """Returns the shape of a tensor of known rank, with Python integers for the known sizes."""
    known = x.shape.as_list()
    shape = tf.shape(x, tf.int64) if None in known else known
    return [shape[axis] if n is None else n for axis, n in enumerate(known)]


def are_known(*numbers: Any) -> bool:
    return all(isinstance(n, int) for n in numbers)


def is_one(number: Any) -> bool:
    return isinstance(number, int) and number == 1


def upper_bound(number: Any, limit: int = LONGEST_AXIS) -> int:
    """Returns an upper bound on `number`, given that no valid value exceeds `limit`."""
    return min(number, limit) if isinstance(number, int) else limit


def wide(number: Any) -> tf.Tensor:
    return tf.constant(number, tf.int64) if are_known(number) else tf.cast(number, tf.int64)


def as_float(number: Any, dtype: tf.DType = tf.float32) -> tf.Tensor:
    return tf.constant(float(number), dtype) if are_known(number) else tf.cast(number, dtype)


def count_to(count: Any) -> tf.Tensor:
    return tf.range(wide(count), dtype=tf.int64)


def minimum(a: Any, b: Any) -> Any:
    return min(a, b) if are_known(a, b) else tf.minimum(wide(a), wide(b))


def maximum(a: Any, b: Any) -> Any:
    return max(a, b) if are_known(a, b) else tf.maximum(wide(a), wide(b))


def less(a: Any, b: Any) -> tf.Tensor:
    return tf.not_equal(wide(minimum(a, b)), wide(b))


def largest(counts: tf.Tensor) -> tf.Tensor:
    """Returns the largest entry, or 1 if that is larger or `counts` is empty."""
    return tf.reduce_max(tf.concat([tf.reshape(counts, [-1]), tf.ones([1], tf.int64)], 0))


def clamp(number: Any, highest: Any) -> Any:
    """Clamps `number` to the range from 0 to `highest`."""
    # TFLite would fuse a minimum with 6 and a maximum with 0 into Relu6, which it lacks for
    # integers.
    below = minimum(number, highest)
    return below - minimum(below, 0)


def floor_div(dividend: Any, divisor: Any, most: int = LONGEST_SPAN) -> Any:
    """Returns `dividend // divisor`, for a dividend from 0 to `most`. A lower `most` saves ops."""
    if is_one(divisor):
        return dividend
    if are_known(dividend, divisor):
        return dividend // divisor
    if most > LONGEST_AXIS:
        return divide_product(dividend, 1, divisor, most)[0]
    narrow = tf.cast(dividend, tf.int32) // tf.cast(minimum(divisor, LONGEST_AXIS), tf.int32)
    if most == LONGEST_AXIS and upper_bound(divisor, LONGEST_SPAN) > LONGEST_AXIS:
        return wide(narrow) * wide(less(divisor, LONGEST_AXIS + 1))
    return wide(narrow)


def ceil_div(dividend: Any, divisor: Any, most: int = LONGEST_SPAN) -> Any:
    """Like `floor_div`, but rounds up."""
    if is_one(divisor):
        return dividend
    return floor_div(maximum(dividend - 1, 0), divisor, most - 1) + minimum(dividend, 1)


def divide_product(a: Any, b: Any, divisor: Any, most: int) -> tuple[Any, Any]:
    """Returns `divmod(a * b, divisor)`, for a positive divisor and `abs(quotient) <= most`.

    The quotient is estimated in float32, and then corrected with the exact remainder. The product
    may be as large as 2^83, since int64 overflow cancels out in the remainder.
    """
    if are_known(a, b, divisor):
        return a * b // divisor, a * b % divisor
    quotient, remainder = 0, wide(a) * b
    estimate, approximate_divisor = as_float(a) * as_float(b), as_float(divisor)
    for _ in range(0, most.bit_length(), _BITS_OF_AN_ESTIMATE):
        part = wide(tf.floor(estimate / approximate_divisor))
        quotient, remainder = quotient + part, remainder - part * divisor
        estimate = as_float(remainder)
    last = wide(less(divisor - 1, remainder)) - wide(remainder < 0)
    return quotient + last, remainder - last * divisor
