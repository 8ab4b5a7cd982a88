"""The objects that represent the tensors of the user's function while it is being rewritten.

A bounded tensor, whose sizes are known only at run time, is held in a padded *buffer* of static
shape. The buffer's length along an axis is the *capacity* of that axis's size.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from tf_dynpool._rewrite.sizes.ranges import is_infinite, limits, maximum
from tf_dynpool._rewrite.sizes.symbols import Leaf, Number, Origin, clock, is_bounded

Sizes: TypeAlias = Sequence[Number]
Entries: TypeAlias = npt.NDArray[Any]
FIXED_SIZE = "Do it on a tensor of fixed size, or outside the compiled function"
MOST_ENTRIES = 64


class Unproven(Exception):
    """Raised if no rule in `repairs/rules/` can match eager mode for this use of an op."""

    def __init__(self, detail: str = "", way_out: str = FIXED_SIZE) -> None:
        self.detail, self.way_out = detail, way_out
        # The calls, branches and loops that lead to the op, and then the op.
        self.path: list[tf.Operation] = []


def capacity(size: Number) -> Number:
    """The buffer length that `size` needs. XLA can fold it, and equal sizes get equal lengths."""
    if not is_bounded(size):
        return size
    if is_infinite(highest := limits(size)[1]):
        raise Unproven("with a size that has no upper bound", "Limit it with tf.minimum")
    return maximum(highest, 1)


def capacities(sizes: Sizes) -> list[Number]:
    return [capacity(size) for size in sizes]


def as_entries(numbers: Any) -> Entries:
    """Converts `numbers` to an object array of Python ints and bools, NumPy floats, and symbols."""
    array = np.asarray(numbers, None if isinstance(numbers, np.ndarray | np.generic) else object)
    if array.dtype.kind != "f":
        return array.astype(object)
    return np.fromiter(array.flat, object).reshape(array.shape)


class Value:
    """A buffer of static shape. The first `sizes[axis]` elements along each axis are valid."""

    def __init__(
        self,
        buffer: tf.Tensor | Callable[[], tf.Tensor],
        sizes: Sizes | None = None,
        *,
        origin: Origin = Origin.BOUNDS,
        padding: float | None = None,
        dtype: tf.DType | None = None,
    ) -> None:
        """Without `sizes`, the whole buffer is valid. A callable `buffer` runs on first use."""
        self._make = buffer if callable(buffer) else lambda: buffer
        self._sizes = None if sizes is None else tuple(sizes)
        self.dtype: tf.DType = dtype or self.buffer.dtype
        self.origin, self.birth = origin, next(clock)
        self.is_bounded = any(map(is_bounded, sizes or ()))
        # The number that fills the buffer beyond `sizes`, or None if that may hold anything.
        self.padding = padding
        # For a small tensor: its entries, or the traced tensor and inputs to compute them from.
        self.entries: Entries | None = None
        self.source: tuple[tf.Tensor, Sequence[Value]] | None = None
        # For a reshaped tensor: its value before the reshape. Using that avoids moving elements.
        self.before_reshape: Value | None = None

    @functools.cached_property
    def buffer(self) -> tf.Tensor:
        return self._make()

    @property
    def has_rank(self) -> bool:
        return self._sizes is not None or self.buffer.shape.rank is not None

    @property
    def sizes(self) -> tuple[Number, ...]:
        if not self.has_rank:
            raise Unproven("with a tensor of unknown rank", "Give it a rank with tf.ensure_shape")
        if self._sizes is None:
            self._sizes = tuple(
                Leaf("Extent", self.buffer, axis, Origin.CONSTANTS, (0, math.inf))
                if n is None
                else n
                for axis, n in enumerate(self.buffer.shape)
            )
        return self._sizes

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def extents(self) -> list[Number]:
        return capacities(self.sizes)

    @property
    def is_small(self) -> bool:
        is_known = self.has_rank and all(isinstance(size, int) for size in self.sizes)
        return is_known and math.prod(self.sizes) <= MOST_ENTRIES


class TensorList(NamedTuple):
    """A list of tensors, stored as stacks.

    `repairs/forms.py` describes an element by a *form*, which says what tensors represent it. Each
    of those tensors is stacked along a new first axis.
    """

    length: Number
    capacity: Number
    # The form of the elements, or None until the first element is known.
    element: Any
    stacks: Sequence[tf.Tensor]


class BroadcastAxes(NamedTuple):
    """The axes along which an operand was broadcast, when they are known only at run time."""

    # The operand's sizes. They match the axes of its gradient from axis `first` on.
    sizes: Sizes
    first: int = 0


# A Value, TensorList or BroadcastAxes, or None for a tensor that only another branch computes.
Item: TypeAlias = Any
