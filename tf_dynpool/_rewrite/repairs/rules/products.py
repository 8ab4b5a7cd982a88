"""Rules for matrix products. The padding of a summed axis is zeroed, so it adds nothing.

See `repairs/__init__.py` for the terms used here.
"""

import math
from collections.abc import Hashable, Iterable

import tensorflow as tf

from tf_dynpool._rewrite.repairs.buffers import at_bound, filled, join, result, stretch
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules.reshaping import reshape
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.ranges import broadcast, is_at_most
from tf_dynpool._rewrite.sizes.symbols import Number, is_bounded
from tf_dynpool._rewrite.sizes.values import Value, capacities


@rule("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _matmul(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    names = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    first, second = map(op.get_attr, names)
    if op.type == "MatMul" and (product := _without_merging(context, op, *inputs)):
        return [product]
    equation = f"{'...ki' if first else '...ik'},{'...jk' if second else '...kj'}->...ij"
    return _contract(context, op, inputs, equation)


def _unmerged(matrix: Value) -> Value | None:
    """Returns the tensor whose leading axes were merged into the rows of `matrix`, if any."""
    x = matrix.before_reshape
    has_rows = x and x.rank > 2 and x.sizes[-1] == matrix.sizes[1] and is_at_most(1, x.sizes[-1])
    return x if has_rows else None


def _without_merging(context: Context, op: tf.Operation, a: Value, b: Value) -> Value | None:
    """Multiplies a reshaped matrix without moving its rows, or returns None if that is impossible.

    A dense layer merges the batch with a bounded axis, which would move every element. The product
    does not need that, so the rows stay where they are in the buffer.
    """

    def rows(x: Value, summed: Iterable[int]) -> tf.Tensor:
        shape = [math.prod(x.extents[:-1]), x.extents[-1]]
        return tf.reshape(filled(context, x, 0, summed), context.vector(shape))

    x, y = _unmerged(a), _unmerged(b)
    if x is None:
        return None
    if op.get_attr("transpose_a"):
        if y is None or op.get_attr("transpose_b") or x.sizes[:-1] != y.sizes[:-1]:
            return None
        buffers = [rows(own, range(own.rank - 1)) for own in (x, y)]
        return at_bound(context, op, buffers, [x.sizes[-1], y.sizes[-1]])[0]
    inner, columns = b.sizes[::-1] if op.get_attr("transpose_b") else b.sizes
    if inner != x.sizes[-1] or is_bounded(inner):
        return None
    (product,), sizes = context.clone(op, [rows(x, ()), b.buffer]), [*x.sizes[:-1], columns]
    unmerged = result(context, tf.reshape(product, context.vector(capacities(sizes))), sizes)
    return reshape(context, unmerged, [a.sizes[0], columns])


@rule("Einsum")
def _einsum(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    return _contract(context, op, inputs, op.get_attr("equation").decode())


def _labels(subscripts: str, rank: int) -> list[Hashable]:
    """Returns a label for each axis of an einsum term.

    A named axis gets its letter. Axes in the ellipsis get negative numbers, counted from the last
    of them, because they broadcast.
    """
    before, _, after = subscripts.partition("...")
    return [*before, *range(len(before) + len(after) - rank, 0), *after]


def _contract(
    context: Context, op: tf.Operation, inputs: list[Value], equation: str
) -> list[Value]:
    given, output = equation.split("->")
    labels = [_labels(s, x.rank) for s, x in zip(given.split(","), inputs, strict=True)]
    inputs = join(
        context, inputs, [[n if isinstance(n, str) else None for n in row] for row in labels]
    )
    sizes: dict[Hashable, Number] = {}
    for x, row in zip(inputs, labels, strict=True):
        sizes |= {
            n: broadcast([sizes.get(n, 1), size]) for n, size in zip(row, x.sizes, strict=True)
        }
    kept = _labels(output, len(output.replace("...", "")) + sum(type(n) is int for n in sizes))
    buffers = []
    for x, row in zip(inputs, labels, strict=True):
        summed = [axis for axis, name in enumerate(row) if name not in kept]
        buffers.append(filled(context, stretch(context, x, [sizes[n] for n in row]), 0, summed))
    return at_bound(context, op, buffers, [sizes[name] for name in kept])
