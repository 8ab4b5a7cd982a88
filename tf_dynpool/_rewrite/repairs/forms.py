"""Passes items out of a branch, around a loop or into a list, as tensors of static shape.

A *form* describes what is true of an item on every control-flow path, and so determines which
tensors represent the item. In a form, a size that differs between paths is an "Either" symbol. Its
value is read from those tensors at runtime.

See `repairs/__init__.py` for the terms used here.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.sizes.entries import known_entries
from tf_dynpool._rewrite.sizes.ranges import at_most, equal, limits, maximum
from tf_dynpool._rewrite.sizes.symbols import Leaf, Number, Origin, Symbol, is_bounded, symbol
from tf_dynpool._rewrite.sizes.values import (
    Entries,
    Item,
    Sizes,
    TensorList,
    Unproven,
    Value,
    as_entries,
    capacities,
    capacity,
)


class TensorForm(NamedTuple):
    """The form of a tensor, which is passed as its buffer and, if the rank is known, its sizes.

    Each size is stored plus 1, so a stored 0 means that nothing was written. Zeros fill the unused
    elements of a list and the results that only another branch computes.
    """

    dtype: tf.DType
    sizes: Sizes | None
    origin: Origin = Origin.RUN
    entries: Entries | None = None


class ListForm(NamedTuple):
    """The form of a list, which is passed as its length and the stacked tensors of its elements."""

    length: Number
    capacity: Number
    element: Any


Form: TypeAlias = TensorForm | ListForm | None
Layout: TypeAlias = list[tuple[tf.DType, Sizes | None]]


def varies(number: Number) -> bool:
    return isinstance(number, Symbol) and number.kind == "Either"


def form_of(item: Item, with_entries: bool = True) -> Form:
    if item is None or isinstance(item, TensorList):
        return item and ListForm(item.length, item.capacity, item.element)
    if not isinstance(item, Value):
        raise Unproven(
            "with a second derivative of a broadcast", "Take it outside the branch or loop"
        )
    if not item.has_rank or item.dtype in (tf.variant, tf.resource, tf.string):
        return TensorForm(item.dtype, None)
    has_entries = with_entries and item.dtype.is_integer and item.is_small and sum(item.sizes) <= 10
    origin = max(item.origin, Origin.RUN)
    return TensorForm(item.dtype, item.sizes, origin, known_entries(item) if has_entries else None)


def merge(context: Context, a: Any, b: Any, since: float) -> Form:
    """Returns a form that covers both `a` and `b`.

    Symbols born at or after the clock time `since` belong to the branch or loop body. They cannot
    be read outside it, so they count as varying.
    """

    def either(x: Number, y: Number) -> Number:
        if x == y and (varies(x) or getattr(x, "birth", 0) < since):
            return x
        return symbol("Either", tf.int64, x, y, origin=Origin.RUN)

    def size(x: Number, y: Number) -> Number:
        may_be_equal = not (is_bounded(x) or is_bounded(y) or equal(x, y) is False)
        return x if may_be_equal and not context.settings.bounds_all else either(x, y)

    a, b = a or b, b or a
    if isinstance(a, ListForm) and isinstance(b, ListForm):
        element = merge(context, a.element, b.element, since)
        return ListForm(either(a.length, b.length), maximum(a.capacity, b.capacity), element)
    if a is None:
        return None
    if type(a) is not type(b) or a.sizes is None or b.sizes is None or len(a.sizes) != len(b.sizes):
        if type(a) is not type(b) or any(map(is_bounded, [*(a.sizes or ()), *(b.sizes or ())])):
            raise Unproven("with a tensor whose rank may differ", "Give it one rank on every path")
        return TensorForm(a.dtype, None)
    entries = None
    if a.entries is not None and b.entries is not None and a.sizes == b.sizes:
        entries = as_entries(list(map(either, a.entries.flat, b.entries.flat))).reshape(a.sizes)
    return TensorForm(a.dtype, tuple(map(size, a.sizes, b.sizes)), max(a.origin, b.origin), entries)


def pattern(forms: Sequence[Form]) -> list[Any]:
    """Returns a key that is equal for forms that differ only in the limits of varying sizes."""
    numbers: dict[Symbol, int] = {}

    def parts(form: Form) -> Iterator[Any]:
        if isinstance(form, ListForm):
            yield from (varies(form.length) or form.length, *parts(form.element))
        elif form is not None:
            yield form.origin, form.sizes is None, form.entries is None
            for n in (*(form.sizes or ()), *(() if form.entries is None else form.entries.flat)):
                yield ("varies", numbers.setdefault(n, len(numbers))) if varies(n) else n

    return [list(parts(form)) for form in forms]


def layout(form: Form) -> Layout:
    """Returns the dtype and the extents of each tensor that represents an item of this form."""
    if isinstance(form, ListForm):
        return [(tf.int64, []), *stacked(form.capacity, form.element)]
    if form is None or form.sizes is None:
        return [(form.dtype, None)] if form else []
    return [(form.dtype, capacities(form.sizes)), (tf.int64, [len(form.sizes)])]


def stacked(count: Number, element: Form) -> Layout:
    parts: Layout = [
        (dtype, [count, *extents]) for dtype, extents in layout(element) if extents is not None
    ]
    if len(parts) < len(layout(element)):
        raise Unproven("with an element of unknown rank", "Give it a rank with tf.ensure_shape")
    return parts


def convert(
    context: Context, tensors: Sequence[tf.Tensor], old: Layout, new: Layout
) -> list[tf.Tensor]:
    """Crops or pads tensors to the layout `new`. Tensors that `old` lacks are filled with zeros."""
    results = []
    for tensor, own, (dtype, extents) in zip(
        itertools.chain(tensors, itertools.repeat(None)),
        [*old, *new[len(old) :]],
        new,
        strict=False,
    ):
        if extents is None and tensor is None:
            raise Unproven("with a tensor of unknown rank", "Give it a rank with tf.ensure_shape")
        if tensor is None:
            tensor = tf.fill(context.vector(extents or ()), context.filler(0, dtype))
        results.append(tensor if extents is None else context.fit(tensor, own[1] or (), extents))
    return results


def flatten(context: Context, item: Item, form: Form) -> list[tf.Tensor]:
    tensors = []
    if isinstance(item, TensorList):
        tensors = [context.scalar(item.length, tf.int64), *item.stacks]
    elif item is not None and isinstance(form, TensorForm):
        if form.sizes is None:
            return [item.buffer]
        for own, size in zip(item.sizes, form.sizes, strict=True):
            if not is_bounded(size):
                message = (
                    "A tensor has size {} on one path and {} on another. Resize it to one size."
                )
                context.require(equal(own, size), message, own, size)
            elif at_most(capacity(own), capacity(size)) is not True:
                message = "A loop's variable has grown to size {}, but its buffer holds only {}."
                way_out = "Pad it to its largest size before the loop."
                context.require(
                    at_most(own, capacity(size)), f"{message} {way_out}", own, capacity(size)
                )
        tensors = [item.buffer, context.vector([size + 1 for size in item.sizes], tf.int64)]
    return convert(context, tensors, layout(form_of(item, False)), layout(form))


def build(context: Context, forms: Sequence[Form], tensors: Sequence[tf.Tensor]) -> list[Item]:
    """Rebuilds items from `tensors`, which lists the tensors of all `forms` in order."""
    rest, leaves, items = iter(tensors), dict[Symbol, Number](), list[Item]()

    def read(number: Number, tensor: tf.Tensor, index: int, is_size: bool = False) -> Number:
        if varies(number) and number not in leaves:
            reach = (0, capacity(number)) if is_size else limits(number)
            table = tf.maximum(tensor - 1, 0) if is_size else tensor
            leaves[number] = Leaf("Entry", table, index, number.origin, reach)
        return leaves.get(number, number)

    for form in forms:
        own = list(itertools.islice(rest, len(layout(form))))
        for tensor, (_, extents) in zip(own, layout(form), strict=True):
            tensor.set_shape(extents and [n if isinstance(n, int) else None for n in extents])
        if isinstance(form, ListForm):
            length = form.length
            if varies(length):
                length = Leaf("Entry", own[0], 0, length.origin, (0, form.capacity))
            items.append(TensorList(length, form.capacity, form.element, own[1:]))
        elif form is None or form.sizes is None:
            items.append(form and Value(own[0], origin=form.origin))
        elif form.entries is not None:
            known = [read(n, own[0], i) for i, n in enumerate(np.ravel(form.entries))]
            items.append(context.small(as_entries(known).reshape(form.sizes), form.dtype))
        else:
            sizes = [read(n, own[1], axis, True) for axis, n in enumerate(form.sizes)]
            items.append(Value(own[0], sizes, origin=form.origin))
    return items
