"""The runtime checks of a repaired function, and the record of the first one that fails.

Not every device can stop compiled code midway. After a failed check, the code therefore keeps
running on meaningless numbers and raises at the end. A *failure* is a vector that holds the number
of an error message, counted from 1, followed by the values for that message.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._rewrite.repairs.scalars import Scalars
from tf_dynpool._rewrite.sizes.symbols import Number

MOST_VALUES = 15


class Check(NamedTuple):
    # A boolean symbol or tensor.
    holds: Number
    # The failure to report if `holds` is false, as a tensor or as the leading entries of one.
    failure: tf.Tensor | Sequence[Number]


def no_failure() -> tf.Tensor:
    return tf.zeros([1 + MOST_VALUES], tf.int64)


def is_sound(failure: tf.Tensor) -> tf.Tensor:
    return tf.equal(failure[0], 0)


def summarize(scalars: Scalars, given: Mapping[Any, Check]) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns whether all checks pass, and the failure of the first one that does not."""
    if not (checks := given.values()):
        return tf.constant(True), no_failure()
    holds = tf.stack([c if tf.is_tensor(c) else scalars.scalar(c) for c, _ in checks])
    records: list[tf.Tensor] = [
        f if tf.is_tensor(f) else scalars.vector(f, tf.int64) for _, f in checks
    ]
    *starts, end = itertools.accumulate((record.shape[0] for record in records), initial=0)
    first = tf.reduce_min(tf.where(holds, end, starts), keepdims=True)
    places = first + tf.range(1 + MOST_VALUES)
    return tf.reduce_all(holds), tf.gather(tf.concat([*records, no_failure()], 0), places)
