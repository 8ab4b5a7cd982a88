"""What repairs are made of: ways to run a stock op on whole buffers, and then restore the sizes.

Outside XLA a tensor is its own buffer and a size its own capacity, so all this does nothing there.
Every axis that is not a Python integer is treated as bounded, since a later caller may make it so.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.flow import shape_of, value_of
from tf_dynpool._rewrite.limits import limit
from tf_dynpool._rewrite.sizes import Size, is_bounded
from tf_dynpool._rewrite.walker import clone

# A Python integer, or an int32 scalar.
Dim: TypeAlias = Any
Dims: TypeAlias = Sequence[Dim]
Function = TypeVar("Function", bound=Callable[..., Any])


def shared(function: Function) -> Function:
    """Adds the ops for the same arguments only once to a graph, which keeps tracing quick."""

    def identify(argument: Any) -> Any:
        if type(argument) in (list, tuple):
            return tuple(map(identify, argument))
        return argument.ref() if isinstance(argument, tf.Tensor) else argument

    @functools.wraps(function)
    def once(*arguments: Any) -> Any:
        key, cache = (function, *map(identify, arguments)), flow.current().cache
        if key not in cache:
            cache[key] = function(*arguments)
        return cache[key]

    return cast(Function, once)


def dims(x: tf.Tensor) -> list[Dim]:
    """The true size of each axis."""
    x = flow.current().current(x)
    # Outside XLA a join does not broadcast, so its results may be smaller than their symbols say.
    known = {} if x.op.type == "BoundedJoin" else flow.current().cache
    for axis, size in enumerate(shape_of(x)):
        if not isinstance(size, int) and size not in known:
            known[size] = _scalars(x)[axis]
    return [size if isinstance(size, int) else known[size] for size in shape_of(x)]


@shared
def _scalars(x: tf.Tensor) -> list[tf.Tensor]:
    return list(tf.unstack(tf.raw_ops.Shape(input=x), len(shape_of(x))))


def entries(tensor: tf.Tensor) -> list[Dim]:
    """Those of a small integer tensor, in row-major order."""
    value = value_of(tensor)
    known = list(value.flat)
    if all(isinstance(entry, int) or entry in flow.current().cache for entry in known):
        return [flow.current().cache.get(entry, entry) for entry in known]
    if value.ndim == 0:
        scalars = [tensor]
    elif tensor.op.type == "Pack" and value.ndim == 1:
        scalars = list(tensor.op.inputs)
    else:
        scalars = tf.unstack(tensor if value.ndim == 1 else tf.reshape(tensor, [-1]), len(known))
    pairs = zip(known, scalars, strict=True)
    return [entry if isinstance(entry, int) else tf.cast(x, tf.int32) for entry, x in pairs]


def size_of(dim: Dim) -> Size:
    size: Size = dim if isinstance(dim, int) else value_of(dim).item()
    return size


@shared
def vector(sizes: Dims) -> tf.Tensor:
    if all(isinstance(size, int) for size in sizes):
        return tf.constant(list(sizes), tf.int32)
    return tf.raw_ops.Pack(
        values=[constant(n, tf.int32) if isinstance(n, int) else n for n in sizes]
    )


@shared
def constant(number: float, dtype: tf.DType) -> tf.Tensor:
    return tf.constant(number if dtype != tf.bool else bool(number), dtype)


def maximum(a: Dim, b: Dim) -> Dim:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else tf.maximum(a, b)


def minimum(a: Dim, b: Dim) -> Dim:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else tf.minimum(a, b)


def plus(a: Dim, b: Dim) -> Dim:
    """Adds no op for a zero."""
    return a if is_exactly(b, 0) else b if is_exactly(a, 0) else a + b


@shared
def ceil_div(a: Dim, divisor: int) -> Dim:
    return a if divisor == 1 else (a + (divisor - 1)) // divisor


def is_exactly(dim: Dim, number: int) -> bool:
    return isinstance(dim, int) and dim == number


@shared
def if_known(size: Dim, otherwise: Dim) -> Dim:
    """`size` if XLA knows it while compiling, as is always the case outside XLA."""
    return size if isinstance(size, int) else ops.bounded_capacity(size, [otherwise])


@shared
def capacity(size: Dim) -> Dim:
    """The extent of a buffer for `size`, which may also be a vector of sizes."""
    return size if isinstance(size, int) else if_known(size, limit(size, True))


def capacities(sizes: Dims) -> list[Dim]:
    return [capacity(size) for size in sizes]


@shared
def buffer(x: tf.Tensor, fill: Any = 0) -> tf.Tensor:
    """`x` with a static shape, and `fill` beyond its true size."""
    if not flow.current().facts(x).is_bounded and x.shape.is_fully_defined():
        return x
    return ops.bounded_buffer(x, fill if tf.is_tensor(fill) else constant(fill, x.dtype))


def window(x: tf.Tensor, sizes: Dims, start: Dims | None = None) -> tf.Tensor:
    """`sizes` of `x` from `start` on, with zeros beyond it. Outside XLA that must be all of `x`."""
    shape = vector(sizes)
    return ops.bounded_window(x, shape, limit(shape, True), vector(start or [0] * len(sizes)))


def start_bounds(padded: tf.Tensor, sizes: Dims) -> tf.Tensor:
    """While tracing: `sizes` of `padded`, with a bounded axis for each that is a tensor."""
    extents = tf.shape(padded, tf.int32)
    result = ops.bounded_window(padded, sizes, extents, [0] * len(sizes), starts_bounds=True)
    result.set_shape(padded.shape)
    return result


def require(x: tf.Tensor, condition: Any, message: str, *sizes: Dim) -> tf.Tensor:
    """Raises `message`, with `sizes` for each "{}", where the op that is replaced would raise."""
    if condition is True:
        return x
    return ops.bounded_check(x, condition, vector(sizes), message)


def require_equal(x: tf.Tensor, actual: Dims, expected: Dims) -> tf.Tensor:
    pairs = zip(actual, expected, strict=True)
    if all(size_of(a) == size_of(b) for a, b in pairs):
        return x
    fields = ", ".join(["{}"] * len(actual))
    message = f"Incompatible shapes: expected [{fields}], but got [{fields}]."
    same = tf.reduce_all(tf.equal(vector(actual), vector(expected)))
    return require(x, same, message, *expected, *actual)


def with_static_shape(x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
    actual = dims(x)
    wanted = [n if known is None else known for n, known in zip(actual, shape, strict=True)]
    return require_equal(window(x, wanted), actual, wanted)


def on_inputs(op: tf.Operation, inputs: Sequence[Any]) -> list[tf.Tensor]:
    """The results of `op` on other inputs. A list among them is a vector of sizes."""
    tensors = [
        tf.cast(vector(new) if isinstance(new, list) else new, old.dtype)
        if not isinstance(new, tf.Tensor) or new.dtype != old.dtype
        else new
        for old, new in zip(op.inputs, inputs, strict=True)
    ]
    if not _internals.is_stateful(op):
        return clone(op, tensors)
    # It runs even if nothing uses its results, so there must be only one.
    flow.current().set_inputs(op, [flow.current().current(tensor) for tensor in tensors])
    return list(op.outputs)


def at_bound(op: tf.Operation, inputs: Sequence[Any], *sizes: Dims | None) -> list[tf.Tensor]:
    """Runs `op` on `inputs` of static shape, and cuts each result to its `sizes`, if it has any."""
    results = zip(on_inputs(op, inputs), sizes, strict=True)
    return [window(result, kept) if kept else result for result, kept in results]


def join(
    tensors: Sequence[tf.Tensor], labels: Sequence[Sequence[Hashable]], broadcasts: bool = False
) -> list[tf.Tensor]:
    """Gives the axes that share a label one size and one capacity. None labels a free axis."""
    shapes = [shape_of(x) for x in tensors]
    members = defaultdict(set)
    for shape, names in zip(shapes, labels, strict=True):
        for size, name in zip(shape, names, strict=True):
            if name is not None and not (broadcasts and size == 1):
                members[name].add(size)
    differing = [
        n for n, sizes in members.items() if len(sizes) > 1 and any(map(is_bounded, sizes))
    ]
    if not differing:
        return list(tensors)
    numbers = [
        differing.index(name) if name in differing and not (broadcasts and size == 1) else -1
        for shape, names in zip(shapes, labels, strict=True)
        for size, name in zip(shape, names, strict=True)
    ]
    joined = ops.bounded_join(list(tensors), numbers, broadcasts)
    return [flow.current().current(x) for x in joined]


def join_alike(tensors: Sequence[tf.Tensor], broadcasts: bool = False) -> list[tf.Tensor]:
    """Joins all axes, counted from the last."""
    return join(tensors, [range(-len(shape_of(x)), 0) for x in tensors], broadcasts)


def cut(x: tf.Tensor, begin: Dims, sizes: Dims) -> tf.Tensor:
    """As tf.slice. Under XLA a window moves the part that is not known, and a slice the rest."""
    known = [if_known(first, 0) for first in begin]
    late = [0 if isinstance(a, int) else a - b for a, b in zip(begin, known, strict=True)]
    kept = capacity(vector(sizes))
    whole = buffer(x)
    room = tf.maximum(vector(known) + kept, tf.raw_ops.Shape(input=whole))
    moved = ops.bounded_window(whole, room, room, vector(late))
    return window(tf.raw_ops.Slice(input=moved, begin=vector(known), size=kept), sizes)


def place(x: tf.Tensor, before: Dims, sizes: Dims, fill: tf.Tensor | None = None) -> tf.Tensor:
    """Pads `x` to `sizes`, so that it starts at `before`."""
    # A window moves in zeros, so any other filling must be there already.
    known = [if_known(first, 0) if fill is None else capacity(first) for first in before]
    late = [0 if isinstance(a, int) else b - a for a, b in zip(before, known, strict=True)]
    whole = buffer(x, 0 if fill is None else fill)
    after = capacity(vector(sizes)) - tf.raw_ops.Shape(input=whole)
    after = tf.maximum(after - vector([if_known(first, 0) for first in before]), 0)
    paddings = tf.stack([vector(known), after], 1)
    return window(tf.pad(whole, paddings, constant_values=0 if fill is None else fill), sizes, late)
