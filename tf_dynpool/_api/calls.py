"""Calls an op with its geometry: the windows, sizes and boxes that `read` has parsed."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import tensorflow as tf

from tf_dynpool._ops import scopes
from tf_dynpool._ops.nodes import convert_each, emit, explain, infer_shape, listed
from tf_dynpool._ops.table import Op
from tf_dynpool._ops.tensors import to_tensor
from tf_dynpool._rewrite.hooks import require_rewriting
from tf_dynpool._stock.translate import translate

Function = TypeVar("Function", bound=Callable[..., Any])


def public(function: Function) -> Function:
    """Excludes a public function from AutoGraph conversion, which would only slow down tracing."""
    unconverted = tf.autograph.experimental.do_not_convert(function)

    @functools.wraps(unconverted)
    def in_any_mode(*args: Any, **kwargs: Any) -> Any:
        return (function if tf.executing_eagerly() else unconverted)(*args, **kwargs)

    return cast(Function, in_any_mode)


def call(
    op: Op,
    data: tf.Tensor | list[tf.Tensor] | None,
    geometry: Mapping[str, Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> tf.Tensor:
    """Runs `op`. An error that tracing would catch is a ValueError in eager mode too."""
    if scopes.is_stock():
        return translate(op, data, geometry, attrs)
    if attrs.get("size_bound") and not tf.executing_eagerly():
        require_rewriting("`size_bound`")
    try:
        return emit(
            op,
            listed(data),
            {**convert_each(geometry, to_tensor), **attrs, "name": name},
        )
    except tf.errors.InvalidArgumentError:
        infer_shape(op, data, geometry, attrs, read_tensors=False)
        raise
    except ValueError as error:
        raise explain(error, geometry) from None


def name_scope(name: str | None, default_name: str, data: Any) -> Any:
    """Opens a name scope in a graph, as TensorFlow's own functions do. Yields the op's name."""
    if tf.executing_eagerly():
        return contextlib.nullcontext(name)
    return tf.compat.v1.name_scope(name, default_name, [data])
