"""Keeps the user's code from mistaking a `None` in `x.shape` for a size.

Most uses of `None` raise, which ends the trace. But some silently mean something else, as in
`table[:x.shape[1]]`. So where we have made a size unknown, the user's code reads an `UnknownSize`
instead, which raises on every use. Only code that tests that same size for `None` gets `None`.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.buckets.none_tests import is_tested_for_none

# These packages are written to handle unknown sizes, so they always read None.
_LIBRARIES = ("tensorflow", "keras", "tf_keras", "tf_dynpool")
# The errors so far in each thread whose trace is being checked. They are recorded because the
# traced code may catch them.
_errors: dict[int, list[Exception]] = {}


class UnknownSize:
    def __init__(self, filename: str, line: int, errors: list[Exception]) -> None:
        self._place, self._errors = f"{filename}:{line}", errors

    def __repr__(self) -> str:
        return f"<the unknown size read at {self._place}>"

    def refuse(self, *_: Any) -> NoReturn:
        self._errors.append(TypeError(f"{self._place} uses a size that is unknown in x.shape."))
        raise self._errors[-1]

    def __eq__(self, other: object) -> bool:
        return False if other is None else self.refuse()

    @property
    def value(self) -> "UnknownSize":
        """Supports `x.shape.dims[0].value`."""
        return self

    __bool__ = __hash__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = refuse
    __str__ = __format__ = refuse


@contextlib.contextmanager
def checking() -> Iterator[None]:
    """Raises if the code inside the `with` block uses an unknown size."""
    _watch()
    thread = threading.get_ident()
    is_outermost = thread not in _errors
    errors = _errors.setdefault(thread, [])
    count = len(errors)
    try:
        yield
        if errors[count:]:
            raise errors[count]
    finally:
        del errors[count:]
        if is_outermost:
            del _errors[thread]


def _current_errors() -> list[Exception] | None:
    if not _errors:
        return None
    # MirroredStrategy traces each replica in a thread of its own.
    is_replica = tf.distribute.has_strategy() and tf.inside_function()
    return _errors.get(threading.get_ident(), next(iter(_errors.values())) if is_replica else None)


@functools.cache
def _watch() -> None:
    def as_seen_by(module: str, sizes: Sequence[int | None]) -> Sequence[Any]:
        errors = _current_errors()
        if errors is None or module.partition(".")[0] in _LIBRARIES:
            return sizes
        place = _internals.line_outside(_LIBRARIES)
        return [
            UnknownSize(*place, errors)
            if size is None and not is_tested_for_none(*place, axis, len(sizes))
            else size
            for axis, size in enumerate(sizes)
        ]

    _internals.replace_unknown_sizes(as_seen_by, UnknownSize)
