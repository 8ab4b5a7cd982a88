"""The sizes to which `bucketed` pads an axis. Each size is a *rung*, and together a *ladder*."""

import bisect
import math
from collections.abc import Iterator

import tensorflow as tf

from tf_dynpool._rewrite.sizes.symbols import ceil_div


class Ladder:
    """Each rung is at most `growth` times the previous rung, or else just 1 larger.

    If `growth` is below 2, the span between two powers of two is cut into equal steps. For 1.25,
    the rungs are 4, 5, 6 and 7 times a power of two. If `growth` is 2 or more, the rungs are the
    powers of its integer part.
    """

    def __init__(self, growth: float) -> None:
        base = min(max(int(growth), 2), tf.int32.max)
        # Round first, so that floating-point error does not make 1.2 count as slightly less.
        steps_per_power = math.ceil(round(1 / (growth - 1), 6))
        last_multiple = 1 if growth >= 2 else 2 * steps_per_power
        # A size up to ends[i] is rounded up to a multiple of steps[i].
        self._steps, self._ends = [1], [last_multiple]
        while self._ends[-1] < tf.int32.max:
            self._steps.append(self._steps[-1] * base)
            self._ends.append(self._steps[-1] * last_multiple)

    def rung(self, size: int) -> int:
        """The smallest rung that is at least `size`. A size of 0 is padded to 1."""
        step = self._steps[bisect.bisect_left(self._ends[:-1], size)]
        return int(ceil_div(max(size, 1), step)) * step

    def rungs(self, sizes: tf.Tensor) -> tf.Tensor:
        """Like `rung`, for each element of an int64 vector."""
        rows = tf.searchsorted(tf.constant(self._ends[:-1], tf.int64), sizes)
        steps = tf.gather(tf.constant(self._steps, tf.int64), rows)
        return ceil_div(tf.maximum(sizes, 1), steps) * steps

    def serving(self, low: int, high: int) -> Iterator[int]:
        while low <= high:
            yield (rung := self.rung(low))
            low = rung + 1
