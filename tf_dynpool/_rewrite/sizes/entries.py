"""Works out the entries of small tensors, such as shapes and paddings, as numbers and symbols."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.sizes import ranges
from tf_dynpool._rewrite.sizes.symbols import (
    OPERATIONS,
    Leaf,
    Number,
    Origin,
    Symbol,
    apply,
    cast,
    terms_of,
)
from tf_dynpool._rewrite.sizes.values import MOST_ENTRIES, Entries, Unproven, Value, as_entries

_DTYPES = (tf.int32, tf.int64, tf.float32, tf.float64, tf.bool)
PRODUCTS = ("Mul", "Prod", "Square", "Pow")
_ARITHMETIC = (*PRODUCTS, "Add", "AddV2", "Sub", "Neg", "Sum", "Cast")
SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank")


def entries_of(value: Value) -> list[Number]:
    """The entries of `value` in row-major order."""
    if (entries := known_entries(value)) is None:
        raise Unproven("with an argument of unknown length", "Pass its entries as a list")
    return list(entries.flat)


def constants_of(value: Value) -> list[int]:
    entries = entries_of(value)
    if any(isinstance(entry, Symbol) for entry in entries):
        raise Unproven("with an axis or a step that is not constant", "Pass a Python integer")
    return entries


def axes_of(value: Value, rank: int) -> list[int]:
    return [axis % max(rank, 1) for axis in constants_of(value)]


def known_entries(value: Value) -> Entries | None:
    """The entries of `value`, or None if the tensor is large or its shape is unknown."""
    if value.entries is not None or value.is_bounded or value.dtype not in _DTYPES:
        return value.entries
    (tensor, inputs), value.source = value.source or (None, ()), None
    if tensor is not None:
        value.entries = evaluate(tensor, inputs)
    if value.entries is None and value.is_small:
        is_fixed = value.origin == Origin.CONSTANTS
        if is_fixed and (folded := _internals.try_to_evaluate(value.buffer)) is not None:
            value.entries = as_entries(folded)
        else:
            limits = ranges.ANYTHING if tensor is None else _limits(tensor.op, inputs)
            leaves = [
                Leaf("Entry", value.buffer, index, value.origin, limits, value.birth)
                for index in range(math.prod(value.sizes))
            ]
            value.entries = as_entries(leaves).reshape(value.sizes)
    return value.entries


def _limits(op: tf.Operation, inputs: Sequence[Value]) -> ranges.Range:
    """The range of an entry that cannot be computed, but lies between values that can."""
    if "RandomUniformInt" in op.type:
        (low,), (end,) = map(entries_of, inputs[-2:])
        return ranges.limits(low)[0], ranges.limits(end - 1)[1]
    if "RandomUniform" in op.type and op.outputs[0].dtype.is_floating:
        return cast(0, op.outputs[0].dtype), cast(1, op.outputs[0].dtype)
    table = known_entries(inputs[0]) if op.type == "GatherV2" else None
    if table is None or table.size < 2:
        return ranges.ANYTHING
    return ranges.union(map(ranges.limits, table.flat))


def evaluate(tensor: tf.Tensor, inputs: Sequence[Value]) -> Entries | None:
    """Computes the entries of `tensor`, a tensor in the user's function, from its op's inputs.

    Returns None if the op is not supported, or if it needs a constant where an input has a symbol.
    """
    entries = _evaluate(tensor, inputs)
    if entries is not None and tensor.dtype.is_integer and tensor.op.type in _ARITHMETIC:
        # Symbols never overflow, but arithmetic with such large coefficients may be a hash that
        # relies on overflow.
        factors = (n for entry in entries.flat for n in terms_of(entry).values())
        return None if any(abs(n) > tensor.dtype.max >> 7 for n in factors) else entries
    return entries


def _evaluate(tensor: tf.Tensor, inputs: Sequence[Value]) -> Entries | None:
    op, index = tensor.op, tensor.value_index
    kind = {"Add": "AddV2", "Select": "SelectV2"}.get(op.type, op.type)
    if kind in SHAPE_OPS and inputs[index].has_rank:
        sizes = inputs[index].sizes
        return as_entries({"Size": math.prod(sizes), "Rank": len(sizes)}.get(kind, sizes))
    is_known = kind in _MOVES or kind in _PER_ENTRY or kind in _REDUCTIONS
    if (
        not is_known
        or tensor.dtype not in _DTYPES
        or (tensor.shape.num_elements() or 0) > MOST_ENTRIES
    ):
        return None
    arrays = [array for array in map(known_entries, inputs) if array is not None]
    try:
        if len(arrays) < len(inputs):
            return None
        if kind in _MOVES:
            moved = _MOVES[kind](op, *arrays)
            return as_entries(moved[index] if kind in _SEVERAL_RESULTS else moved)
        if kind in _REDUCTIONS:
            return _reduced(op, *arrays)
        one = (lambda x: cast(x, tensor.dtype)) if kind == "Cast" else _PER_ENTRY[kind]
        together = np.broadcast_arrays(*arrays)
        results = list(map(one, *(array.flat for array in together)))
        return as_entries(results).reshape(together[0].shape)
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return None


def _numbers(entries: Entries) -> Any:
    """The entries as Python integers. Raises TypeError if one is a symbol."""
    return entries.astype(np.int64).tolist()


def _few(count: int) -> int:
    if count > MOST_ENTRIES:
        raise ValueError
    return count


def slice_key(op: tf.Operation, begin: Any, end: Any, strides: Any) -> tuple[Any, ...]:
    """The arguments of a strided slice, or of its gradient, as they were written in Python."""
    names = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
    masks = [op.get_attr(f"{name}_mask") for name in names]
    key: list[Any] = []
    for entry, (first, last, step) in enumerate(zip(begin, end, strides, strict=True)):
        ellipsis, new_axis, shrink, from_start, to_end = (mask >> entry & 1 for mask in masks)
        if ellipsis or new_axis:
            key.append(... if ellipsis else None)
        else:
            span = slice(None if from_start else first, None if to_end else last, step)
            key.append(first if shrink else span)
    return tuple(key)


def _range(op: tf.Operation, *arguments: Entries) -> Any:
    start, end, step = (x.item() for x in arguments)
    entries = range(start, end, step)
    # TensorFlow rejects a range that runs the wrong way, so make `_few` raise for it.
    return list(entries[: _few(len(entries) if (end - start) * step >= 0 else MOST_ENTRIES + 1)])


def _slice(op: tf.Operation, x: Entries, begin: Entries, size: Entries) -> Any:
    pairs = list(zip(_numbers(begin), _numbers(size), strict=True))
    part = x[tuple(slice(first, None if n < 0 else first + n) for first, n in pairs)]
    return part.reshape([max(-1, n) for _, n in pairs])


def _split(op: tf.Operation, x: Entries, lengths: Entries, along: Entries) -> Any:
    given, axis = _numbers(lengths), _numbers(along)
    sizes = [x.shape[axis] - sum(given) - 1 if n == -1 else n for n in given]
    if min(sizes) < 0 or sum(sizes) != x.shape[axis]:
        raise ValueError
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), axis)


def _pad(op: tf.Operation, x: Entries, paddings: Entries, fill: Entries | None = None) -> Any:
    ((before, after),) = _numbers(paddings)
    filling = [cast(0, op.outputs[0].dtype) if fill is None else fill.item()]
    return filling * _few(before) + list(x) + filling * _few(after)


def _stitch(op: tf.Operation, *parts: Entries) -> Any:
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    if any(indices.shape != data.shape for indices, data in zip(*halves, strict=True)):
        raise ValueError
    indices, data = (np.concatenate([part.ravel() for part in half]) for half in halves)
    entries = dict(zip(_numbers(indices), data, strict=True))
    return [entries[index] for index in range(len(entries))]


def _gather(op: tf.Operation, x: Entries, indices: Entries, axis: Entries) -> Any:
    places = np.array(_numbers(indices), np.int64)
    if op.get_attr("batch_dims") or (places < 0).any():
        raise ValueError
    return np.take(x, places, _numbers(axis))


def _offsets(op: tf.Operation, along: Entries, *shapes: Entries) -> Any:
    axis = _numbers(along) % len(shapes[0])
    starts = itertools.accumulate((shape[axis] for shape in shapes), initial=0)
    return [[start if a == axis else 0 for a in range(len(shapes[0]))] for start in starts]


def _difference(op: tf.Operation, x: Entries, others: Entries) -> Any:
    places = [index for index, n in enumerate(_numbers(x)) if n not in _numbers(others)]
    return x[places], places


def _full(shape: Any, entry: Number) -> Any:
    return as_entries([entry] * _few(math.prod(shape))).reshape(shape)


def _power(base: Number, exponent: Number) -> Number:
    """Supports only integers, since `range` raises TypeError for any other exponent."""
    if exponent < 0:
        raise ValueError
    return math.prod(base for _ in range(_few(exponent)))


def _reduced(op: tf.Operation, x: Entries, axes: Entries) -> Entries | None:
    if x.ndim != 1 or axes.size != 1:
        return None
    entries = list(x) or [cast({"Prod": 1, "Sum": 0}[op.type], op.outputs[0].dtype)]
    total = functools.reduce(_PER_ENTRY[_REDUCTIONS[op.type]], entries)
    return as_entries([total] if op.get_attr("keep_dims") else total)


# The ops that rearrange the entries of their inputs, or generate entries.
_MOVES: dict[str, Callable[..., Any]] = {
    "Pack": lambda op, *parts: np.stack(parts, op.get_attr("axis")),
    "Unpack": lambda op, x: np.moveaxis(x, op.get_attr("axis"), 0),
    "ConcatV2": lambda op, *parts: np.concatenate(parts[:-1], _numbers(parts[-1])),
    "ConcatOffset": _offsets,
    "Split": lambda op, axis, x: np.split(x, len(op.outputs), _numbers(axis)),
    "SplitV": _split,
    "StridedSlice": lambda op, x, *limits: x[slice_key(op, *map(_numbers, limits))],
    "Slice": _slice,
    "Reshape": lambda op, x, shape: x.reshape(_numbers(shape)),
    "ExpandDims": lambda op, x, axis: np.expand_dims(x, _numbers(axis)),
    "Squeeze": lambda op, x: x.squeeze(tuple(op.get_attr("squeeze_dims")) or None),
    "Transpose": lambda op, x, order: x.transpose(_numbers(order)),
    "ReverseV2": lambda op, x, axes: np.flip(x, _numbers(axes)),
    "Pad": _pad,
    "PadV2": _pad,
    "GatherV2": _gather,
    "DynamicStitch": _stitch,
    "InvertPermutation": lambda op, order: np.argsort(_numbers(order)),
    "ListDiff": _difference,
    "Range": _range,
    "Fill": lambda op, shape, entry: _full(_numbers(shape), entry.item()),
    "ZerosLike": lambda op, x: _full(x.shape, cast(0, op.outputs[0].dtype)),
    "OnesLike": lambda op, x: _full(x.shape, cast(1, op.outputs[0].dtype)),
}
_SEVERAL_RESULTS = ("Unpack", "Split", "SplitV", "ConcatOffset", "ListDiff")
_PER_ENTRY: dict[str, Callable[..., Number]] = {
    **{kind: functools.partial(apply, kind) for kind in (*OPERATIONS, "Cast")},
    "Square": lambda x: apply("Mul", x, x),
    "Pow": _power,
    "SelectV2": ranges.select,
    "LogicalAnd": ranges.all_of,
    "LogicalOr": ranges.any_of,
    "Maximum": ranges.maximum,
    "Minimum": ranges.minimum,
}
_REDUCTIONS = {
    "Prod": "Mul",
    "Sum": "AddV2",
    "Max": "Maximum",
    "Min": "Minimum",
    "All": "LogicalAnd",
    "Any": "LogicalOr",
}
