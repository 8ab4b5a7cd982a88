"""Rules for tensor lists, in which loops keep their results and what their gradients need.

XLA's own lists give all elements one shape. The lists built here store the sizes of each element
beside it.

See `repairs/__init__.py` for the terms used here.
"""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.repairs import forms
from tf_dynpool._rewrite.repairs.buffers import positions, result, shape_in, update_slice
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.entries import entries_of
from tf_dynpool._rewrite.sizes.ranges import all_of, at_most, is_at_most, maximum, minimum
from tf_dynpool._rewrite.sizes.symbols import Number, Origin, is_bounded
from tf_dynpool._rewrite.sizes.values import (
    Item,
    Sizes,
    TensorList,
    Unproven,
    Value,
    as_entries,
    capacities,
    capacity,
)


def list_rule(*op_types: str) -> Callable[..., Any]:
    """Registers a rule that applies to every list op of the given types, bounded or not.

    A list may be created before anything bounded is put into it.
    """

    def enter(build: Callable[..., Any]) -> Callable[..., Any]:
        @rule(*op_types, always=True)
        def if_bounded(context: Context, op: tf.Operation, inputs: list[Item]) -> Any:
            if not context.settings.has_bounds:
                return context.keep(op, inputs)
            if any(isinstance(x, Value) and x.dtype == tf.variant for x in inputs):
                raise Unproven("with a list from elsewhere", "Make it with tf.TensorArray")
            return build(context, op, inputs)

        return build

    return enter


def _with_element(context: Context, items: TensorList, element: forms.Form) -> TensorList:
    """Returns the list with room for elements of the form `element` as well."""
    merged = forms.merge(context, items.element, element, math.inf)
    old, new = (forms.stacked(items.capacity, form) for form in (items.element, merged))
    return items._replace(element=merged, stacks=forms.convert(context, items.stacks, old, new))


def _write(context: Context, items: TensorList, index: Number, item: Item) -> TensorList:
    items = _with_element(context, items, forms.form_of(item))
    stacks = []
    for stack, tensor in zip(
        items.stacks, forms.flatten(context, item, items.element), strict=True
    ):
        corner = context.vector([index] + [0] * tensor.shape.rank)
        stacks.append(update_slice(stack, tensor[None], corner))
    return items._replace(stacks=stacks) if items.capacity != 0 else items


def _declared(shape: Value) -> Sizes | None:
    """Returns the sizes in an `element_shape`, or None unless all are known."""
    sizes = entries_of(shape) if shape.rank == 1 else [-1]
    return sizes if all(is_at_most(0, size) for size in sizes) else None


def _known(context: Context, op: tf.Operation, items: TensorList, shape: Value) -> TensorList:
    """Gives a list that was never written elements of zeros, shaped as the op's `element_shape`."""
    dtype = op.get_attr("element_dtype")
    if items.element is not None or dtype == tf.variant:
        return items
    if (sizes := _declared(shape)) is None:
        raise Unproven(
            "with a list whose elements have no known shape", "Give it an `element_shape`"
        )
    return _with_element(context, items, forms.TensorForm(dtype, tuple(sizes)))


def _read(
    context: Context, op: tf.Operation, items: TensorList, index: Number, shape: Value
) -> Item:
    items, tensors = _known(context, op, items, shape), []
    for stack, (_, extents) in zip(items.stacks, forms.stacked(1, items.element), strict=True):
        assert extents is not None
        whole = context.fit(
            stack, [items.capacity, *extents[1:]], [maximum(items.capacity, 1), *extents[1:]]
        )
        corner = context.vector([index] + [0] * (len(extents) - 1))
        tensors.append(_internals.xla_dynamic_slice(whole, corner, context.vector(extents))[0])
    (item,) = forms.build(context, [items.element], tensors)
    if isinstance(item, Value) and (sizes := _declared(shape)) and tuple(sizes) != item.sizes:
        # An element that was never written has no sizes of its own.
        return result(context, item.buffer, sizes, item.extents)
    return item


def add(context: Context, a: TensorList, b: TensorList) -> TensorList:
    """Returns the sum of two lists of gradients."""
    form = forms.merge(context, forms.form_of(a), forms.form_of(b), math.inf)
    assert isinstance(form, forms.ListForm)
    stacks = [
        x + y if x.dtype.is_floating else tf.maximum(x, y)
        for x, y in zip(*(forms.flatten(context, items, form)[1:] for items in (a, b)), strict=True)
    ]
    return TensorList(a.length, form.capacity, form.element, stacks)


def _index(context: Context, items: TensorList, given: Value) -> Number:
    (index,) = entries_of(given)
    if is_bounded(items.length):
        is_within = all_of(at_most(0, index), at_most(index + 1, items.length))
        context.require(
            is_within, "Index {} is out of range for a list of length {}.", index, items.length
        )
    return index


@list_rule("TensorListReserve", "EmptyTensorList")
def _new(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    if entries_of(inputs[1]) == [-1]:
        raise Unproven("in a loop of unknown length", "Give the loop `maximum_iterations`")
    (length,) = shape_in(context, inputs[1])
    return [TensorList(length if op.type == "TensorListReserve" else 0, capacity(length), None, [])]


@list_rule("TensorListSetItem")
def _set(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    items, index, item = inputs
    if op.get_attr("resize_if_index_out_of_bounds"):
        (place,) = entries_of(index)
        message = "A list cannot grow to index {} under XLA. Give it its `size` from the start."
        context.require(at_most(place + 1, items.length), message, place)
    return [_write(context, items, _index(context, items, index), item)]


@list_rule("TensorListGetItem")
def _get(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    items, index, shape = inputs
    return [_read(context, op, items, _index(context, items, index), shape)]


@list_rule("TensorListPushBack")
def _push(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    items, item = inputs
    pushed = _write(context, items, items.length, item)
    return [pushed._replace(length=minimum(items.length + 1, items.capacity))]


@list_rule("TensorListPopBack")
def _pop(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    items, shape = inputs
    last = maximum(items.length - 1, 0)
    return [items._replace(length=last), _read(context, op, items, last, shape)]


@list_rule("TensorListFromTensor")
def _unstack(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    x = inputs[0]
    length, *sizes = x.sizes
    row = context.vector([size + 1 for size in sizes], tf.int64)
    table = tf.broadcast_to(row, context.vector([capacity(length), len(sizes)]))
    element = forms.TensorForm(x.dtype, tuple(sizes), max(x.origin, Origin.RUN))
    return [TensorList(length, capacity(length), element, [x.buffer, table])]


def _stacked(context: Context, op: tf.Operation, items: TensorList, shape: Value) -> Value:
    items = _known(context, op, items, shape)
    (buffer, table), element = items.stacks, items.element._replace(entries=None)
    sizes = element.sizes
    if any(map(forms.varies, sizes)):
        is_element = positions(context, items.capacity) < context.scalar(items.length, tf.int32)
        table = tf.where(is_element[:, None], table, 0)
        common = tf.reduce_max(table, 0)
        agree = tf.reduce_all(tf.equal(table, common) | tf.equal(table, 0))
        context.require(
            agree, "Incompatible shapes: the elements of a list differ, so they do not stack."
        )
        sizes = forms.build(context, [element], [buffer[0], common])[0].sizes
    stacked = result(
        context, buffer, [items.length, *sizes], [items.capacity, *capacities(element.sizes)]
    )
    stacked.origin = Origin.BOUNDS if stacked.is_bounded else element.origin
    return stacked


@list_rule("TensorListStack")
def _stack(context: Context, op: tf.Operation, inputs: list[Item]) -> Value:
    return _stacked(context, op, *inputs)


@list_rule("TensorListGather")
def _gather(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Value]:
    return context.expand(tf.gather, _stacked(context, op, inputs[0], inputs[2]), inputs[1])


@list_rule("TensorListConcatV2")
def _concat(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Value]:
    def merged(x: tf.Tensor) -> list[tf.Tensor]:
        count, length, *rest = tf.unstack(tf.shape(x, tf.int64))
        return [tf.reshape(x, [count * length, *rest]), tf.fill([count], length)]

    return context.expand(merged, _stacked(context, op, inputs[0], inputs[1]))


@list_rule("TensorListLength")
def _length(context: Context, op: tf.Operation, inputs: list[TensorList]) -> Value:
    return context.small(as_entries(inputs[0].length), tf.int32)


@list_rule("TensorListElementShape")
def _element_shape(context: Context, op: tf.Operation, inputs: list[TensorList]) -> Value:
    """Returns an unknown shape, and allows only other list ops to use it.

    Those lists do not need the shape, because they learn it from their first element.
    """
    if any(
        not user.type.startswith(("TensorList", "EmptyTensorList"))
        for user in op.outputs[0].consumers()
    ):
        raise Unproven
    return context.small(as_entries(-1), op.outputs[0].dtype)
