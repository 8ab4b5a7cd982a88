"""Spares an eager pool the reading of constants that it has seen, which outlasts a small kernel."""

from collections.abc import Hashable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.ops import EagerTensor

from tf_dynpool import _invoke
from tf_dynpool._op_table import Op
from tf_dynpool._stock import scope

_MOST_REMEMBERED = 256
_CONSTANT_TYPES = frozenset((int, bool, str, type(None)))
_arguments_by_call: dict[Hashable, dict[str, Any]] = {}


def _key(op: Op, data: Any, given: tuple[Any, ...]) -> Hashable:
    """None unless the call is eager, and `given` holds only constants and flat lists of them."""
    if type(data) is not EagerTensor or not tf.executing_eagerly() or scope.state.is_active:
        return None
    if not _CONSTANT_TYPES.issuperset(map(type, given)):
        given = tuple([tuple(value) if type(value) is list else value for value in given])
        entries = [entry for v in given for entry in (v if type(v) is tuple else (v,))]
        if not _CONSTANT_TYPES.issuperset(map(type, entries)):
            return None
    return op.name, data._rank(), given


def remember(
    op: Op,
    data: tf.Tensor,
    given: tuple[Any, ...],
    geometry: Mapping[str, Any],
    attrs: Mapping[str, Any],
) -> None:
    """Notes what the caller's arguments, `given`, were read as."""
    if (key := _key(op, data, given)) is not None:
        if len(_arguments_by_call) >= _MOST_REMEMBERED:
            _arguments_by_call.clear()
        _arguments_by_call[key] = _invoke.eager_arguments(geometry, attrs)


def call(op: Op, data: Any, given: tuple[Any, ...]) -> tf.Tensor | None:
    """None for a new call, and for one that fails: the full way explains why."""
    arguments = _arguments_by_call.get(_key(op, data, given))
    try:
        return None if arguments is None else op(data, **arguments)
    except (tf.errors.InvalidArgumentError, tf.errors.NotFoundError):
        return None
