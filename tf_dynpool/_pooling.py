"""Max pooling."""

from typing import Any

import tensorflow as tf

from tf_dynpool import _arguments, _invoke
from tf_dynpool._arguments import Integers, IntegersLike
from tf_dynpool._loader import ops


@_invoke.public
def max_pool2d(
    input: Any,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = "NHWC",
    name: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
    size_bound: IntegersLike = None,
) -> tf.Tensor:
    """`tf.nn.max_pool2d`, whose geometry may be tensors.

    >>> x = tf.reshape(tf.range(9), [1, 3, 3, 1])
    >>> dp.max_pool2d(x, tf.constant(2), 1, "VALID")[0, :, :, 0].numpy().tolist()
    [[4, 5], [7, 8]]

    Args:
      input: A float or integer tensor of rank 4.
      ksize: The window: a scalar, or 1, 2 or 4 values. Each may be an integer, a
        tensor or a variable, as in `[1, k, k, 1]`. None means 1.
      strides: The distance between windows, in the same forms.
      padding: "SAME", "VALID", or a `[before, after]` pair for each of the 4 axes.
      data_format: "NHWC" or "NCHW".
      name: A name for the op.
      dilations: The distance between the elements of a window, in the same forms.
      ceil_mode: Whether to keep a last window that hangs over the end, as PyTorch
        can. It does not affect "SAME".
      size_bound: An upper bound on the output's height and width, with which XLA
        compiles once for all sizes.

    Returns:
      The maxima, in the dtype and layout of `input`. Padding and NaN never win.

    Raises:
      TypeError, ValueError: For a mistake in a type, a shape or a constant.
      tf.errors.InvalidArgumentError: For one in a tensor's value.
    """
    with _invoke.name_scope(name, "MaxPool2d", input) as scope:
        input = _arguments.real_tensor("input", input)
        geometry, attrs = _read(ksize, strides, padding, data_format, dilations, ceil_mode)
        attrs["size_bound"] = _arguments.size_bound(size_bound, 2)
        return _invoke.call(ops.max_pool_dynamic, input, geometry, attrs, scope)


@_invoke.public
def pool_output_shape(
    input_shape: IntegersLike,
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None = None,
    *,
    dilations: IntegersLike = None,
    ceil_mode: bool = False,
) -> tf.TensorShape | tf.Tensor:
    """The shape that `max_pool2d` would give, without any pooling.

    >>> dp.pool_output_shape((None, 32, None, 3), 3, 2, "VALID", dilations=2)
    TensorShape([None, 14, None, 3])

    Args:
      input_shape: A `TensorShape`, a list of integers and None, or a shape that is
        or holds a tensor.
      ksize, strides, padding, data_format, dilations, ceil_mode: As for `max_pool2d`.

    Returns:
      A tensor if `input_shape` is or holds one, and else a `TensorShape`.
    """
    geometry, attrs = _read(ksize, strides, padding, data_format, dilations, ceil_mode)
    extents = _arguments.entries(input_shape)
    if not _arguments.is_tensor(input_shape) and not any(map(_arguments.is_tensor, extents or ())):
        shape = _static_shape(input_shape, extents)
        return _invoke.infer_shape(ops.max_pool_dynamic, shape, geometry, attrs, read_tensors=True)

    # This op has no data and no XLA constants: its `input_shape` is checked like geometry.
    def op(_: tf.Tensor, xla_constants: object, **inputs: Any) -> tf.Tensor:
        return ops.pool_output_shape_dynamic(**inputs)

    geometry["input_shape"] = _arguments.integers("input_shape", input_shape, minimum=0)
    attrs["fixed_channels"] = False
    return _invoke.call(op, _invoke.to_tensor(()), geometry, attrs, None)


def _static_shape(input_shape: Any, extents: list[Any] | None) -> tf.TensorShape:
    if isinstance(input_shape, tf.TensorShape):
        return input_shape
    if extents is None:
        raise TypeError(
            f"`input_shape` must be a TensorShape, a list or a tensor, but is {input_shape!r}."
        )
    return tf.TensorShape(
        [None if e is None else _arguments.integers("input_shape", [e], 0)[0] for e in extents]
    )


def _read(
    ksize: IntegersLike,
    strides: IntegersLike,
    padding: str | IntegersLike,
    data_format: str | None,
    dilations: IntegersLike,
    ceil_mode: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The pooling ops' geometry inputs, and their attributes."""
    geometry = {
        name: 1 if value is None else _arguments.integers(name, value)
        for name, value in (("ksize", ksize), ("strides", strides), ("dilations", dilations))
    }
    padding, geometry["explicit_paddings"] = _read_padding(padding)
    data_format = _arguments.data_format(data_format)
    channel_axis = data_format.index("C")
    fixed_channels = not tf.executing_eagerly() and not any(
        _shows_channel_window(geometry[name], channel_axis) for name in ("ksize", "strides")
    )
    return geometry, {
        "padding": padding,
        "data_format": data_format,
        "ceil_mode": _arguments.flag("ceil_mode", ceil_mode),
        "fixed_channels": fixed_channels,
    }


def _read_padding(padding: Any) -> tuple[str, Integers]:
    text = padding.decode() if isinstance(padding, bytes) else padding
    if isinstance(text, str) and text.upper() in ("SAME", "VALID"):
        return text.upper(), ()
    pads = [pad for pair in _split(padding, 4) for pad in _split(pair, 2)]
    if len(pads) == 8:
        return "EXPLICIT", _arguments.integers("padding", pads, minimum=0)
    raise ValueError(
        '`padding` must be "SAME", "VALID", or a [before, after] pair for each of the 4 axes, '
        f"such as [[0, 0], [1, 1], [1, 1], [0, 0]], but is {padding!r}."
    )


def _split(value: Any, count: int) -> list[Any]:
    """The `count` entries of a list or a tensor, or none if it has another number."""
    if _arguments.is_tensor(value):
        tensor = tf.convert_to_tensor(value)
        return tf.unstack(tensor, count) if tensor.shape[:1].is_compatible_with([count]) else []
    entries = _arguments.entries(value) or []
    return entries if len(entries) == count else []


def _shows_channel_window(argument: Integers, channel_axis: int) -> bool:
    """Whether tracing can tell that the caller may mean to pool across channels.

    Otherwise the channels stay static, even if all four entries are unknown.
    """
    if isinstance(argument, tf.Tensor):
        known = tf.get_static_value(argument, partial=True) if argument.shape == [4] else None
        return known is not None and known[channel_axis] not in (None, 1)
    if not isinstance(argument, tuple) or len(argument) != 4:
        return False
    return isinstance(argument[channel_axis], tf.Tensor) or argument[channel_axis] != 1
