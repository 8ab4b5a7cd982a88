"""Builds a bucketed call, which pads the arguments, runs compiled code and crops the results.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
import math
from collections.abc import Sequence

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.repairs import functions
from tf_dynpool._rewrite.repairs.context import Settings
from tf_dynpool._rewrite.sizes.ladder import Ladder
from tf_dynpool._rewrite.sizes.symbols import Leaf, Origin
from tf_dynpool._rewrite.sizes.values import Unproven, Value


def bucketed(name: str, source: tf.Graph, settings: Settings, growth: float) -> functions.Body:
    if any(x.shape.rank is None and x.dtype != tf.resource for x in source.inputs):
        raise Unproven("an argument of unknown rank", "Give it a rank with tf.ensure_shape")
    free = list(map(_free_axes, source.inputs))
    with functions.building(f"{source.name}_repaired", source, for_xla=True) as inner:
        true_sizes = tf.compat.v1.placeholder(tf.int64, [sum(map(len, free))], "true_sizes")
        arguments = _as_bounded(inner.inputs, free, true_sizes)
        inner.inputs.append(true_sizes)
        context, results, checked = functions.run(source, arguments, settings)
        inner.outputs += (x.buffer for x in results)
        inner.outputs += (context.vector(x.sizes) for x in results if x.is_bounded)
        inner.outputs += checked
    compiled = _internals.define_function(f"{name}_padded", inner, functions.COMPILED)
    with functions.building(f"{source.name}_in_buckets", source) as graph:
        outputs = iter(functions.call(compiled, _padded(graph.inputs, free, growth)).outputs)
        buffers = [next(outputs) for _ in results]
        shapes = [next(outputs) if x.is_bounded else None for x in results]
        with functions.raising(context, list(outputs)):
            graph.outputs += map(_cut, buffers, shapes)
    return functions.Body(graph, is_for_xla=False)


def has_unknown_sizes(graph: tf.Graph) -> bool:
    return any(x.dtype != tf.resource and not x.shape.is_fully_defined() for x in graph.inputs)


def _free_axes(x: tf.Tensor) -> list[int]:
    has_axes = x.shape.rank and x.dtype != tf.resource
    return [axis for axis, size in enumerate(x.shape) if size is None] if has_axes else []


def _as_bounded(
    padded: Sequence[tf.Tensor], free: Sequence[Sequence[int]], true_sizes: tf.Tensor
) -> list[Value]:
    values, indices = [], itertools.count()
    for x, axes in zip(padded, free, strict=True):
        sizes = list(x.shape) if axes else []
        for axis in axes:
            extent = Leaf("Extent", x, axis, Origin.CONSTANTS, (1, math.inf))
            sizes[axis] = Leaf("Entry", true_sizes, next(indices), Origin.BOUNDS, (0, extent))
        values.append(Value(x, sizes, padding=0) if axes else Value(x, origin=Origin.ARGUMENTS))
    return values


def _padded(
    arguments: Sequence[tf.Tensor], free: Sequence[Sequence[int]], growth: float
) -> list[tf.Tensor]:
    """Returns the arguments padded to their buckets, followed by a vector of the true sizes."""
    pairs = list(zip(arguments, free, strict=True))
    shapes = [(tf.shape(x, tf.int64), axes) for x, axes in pairs if axes]
    with tf.device("CPU:0"):
        sizes = tf.concat([tf.zeros([0], tf.int64), *itertools.starmap(tf.gather, shapes)], 0)
        missing = iter(tf.unstack(Ladder(growth).rungs(sizes) - sizes, sum(map(len, free))))
        paddings = [
            [
                [0, next(missing) if axis in axes else 0]
                for axis in range(x.shape.rank if axes else 0)
            ]
            for x, axes in pairs
        ]
        tables = [tf.convert_to_tensor(rows, tf.int64) if rows else None for rows in paddings]
    padded = [x if t is None else tf.pad(x, t) for x, t in zip(arguments, tables, strict=True)]
    return [*padded, sizes]


def _cut(buffer: tf.Tensor, shape: tf.Tensor | None) -> tf.Tensor:
    return tf.identity(buffer) if shape is None else tf.slice(buffer, tf.zeros_like(shape), shape)
