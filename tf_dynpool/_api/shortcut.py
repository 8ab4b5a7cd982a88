"""A fast path for simple eager pooling calls.

For a small input, parsing the arguments in full takes longer than the kernel does.
"""

import functools
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import read
from tf_dynpool._api.windows import Windows
from tf_dynpool._ops import scopes, tensors
from tf_dynpool._ops.table import OPS

_IS_AVAILABLE = not _internals.missing["shortcut"]
_ONLY_INT = frozenset([int])
_PLAIN_TYPES = frozenset((str, bool, type(None)))


def pool(
    op_name: str,
    spatial_rank: int | None,
    input: Any,
    windows: Windows,
    count_include_pad: bool = False,
) -> tf.Tensor | None:
    """Runs the pool eagerly. Returns None if the call does not qualify, or if it fails.

    The caller then takes the normal path, which raises a helpful error if there is one.
    """
    ksize, strides, padding, data_format, dilations, ceil_mode = windows
    if not _IS_AVAILABLE or type(input) is not _internals.EagerTensor:
        return None
    state = _internals.eager_context()
    if dilations is not None or scopes.is_stock() or not state.executing_eagerly():
        return None
    try:
        rank = spatial_rank or read.spatial_rank("input", input.ndim, data_format)
        rest = _other_arguments(op_name, rank, padding, data_format, ceil_mode, count_include_pad)
        # Skip the op's generated Python wrapper, and call what it calls. Each step of the wrapper
        # costs a few percent of the total time.
        return _internals.execute_eagerly(
            state, op_name, None, input, _integers(ksize), _integers(strides), *rest
        )
    except (TypeError, ValueError, *_internals.EXECUTION_ERRORS):
        return None


def _integers(value: Any) -> tf.Tensor:
    if type(value) is int:
        return tensors.eager_constant(value)
    if type(value) is _internals.EagerTensor:
        return value
    if type(value) in (list, tuple) and _ONLY_INT.issuperset(map(type, value)):
        return tensors.eager_constant(tuple(value))
    raise TypeError


@functools.lru_cache(maxsize=256, typed=True)
def _other_arguments(
    op_name: str, rank: int, padding: Any, data_format: Any, ceil_mode: Any, count_include_pad: Any
) -> tuple[Any, ...]:
    """Returns the op's inputs after `strides`, then each non-default attribute's name and value."""
    if not _PLAIN_TYPES.issuperset(map(type, (padding, data_format, ceil_mode, count_include_pad))):
        raise TypeError
    geometry, attrs = Windows(1, 1, padding, data_format, None, ceil_mode).read(rank, None)
    attrs["spatial_rank"] = rank
    if read.flag("count_include_pad", count_include_pad):
        attrs["count_include_pad"] = True
    defaults = OPS[op_name].defaults
    xla_constants: list[tf.Tensor] = []
    return (
        tensors.eager_constant(geometry["dilations"]),
        tensors.eager_constant(geometry["explicit_paddings"]),
        xla_constants,
        *(part for attr in attrs.items() if attr not in defaults.items() for part in attr),
    )
