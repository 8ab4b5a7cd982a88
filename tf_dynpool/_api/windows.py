"""Parses the arguments that define a pool's windows."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.read import Integers, IntegersLike

# An op's geometry inputs (window size, strides, dilations and padding), and its attributes.
Arguments = tuple[dict[str, Any], dict[str, Any]]


class Windows(NamedTuple):
    """The window arguments of a pooling call, as the caller passed them."""

    ksize: IntegersLike
    strides: IntegersLike
    padding: str | IntegersLike
    data_format: str | None
    dilations: IntegersLike
    ceil_mode: bool

    def read(self, spatial_rank: int, size_bound: IntegersLike) -> Arguments:
        given = {"ksize": self.ksize, "strides": self.strides, "dilations": self.dilations}
        geometry = {
            name: 1 if value is None else read.integers(name, value)
            for name, value in given.items()
        }
        padding, geometry["explicit_paddings"] = _read_padding(self.padding, spatial_rank + 2)
        return geometry, {
            "padding": padding,
            "data_format": read.data_format(self.data_format, spatial_rank),
            "ceil_mode": read.flag("ceil_mode", self.ceil_mode),
            "size_bound": read.size_bound(size_bound, spatial_rank),
        }

    def read_for_max(self, spatial_rank: int, size_bound: IntegersLike) -> Arguments:
        """Like `read`, for the max and min pools, which can also pool across channels."""
        geometry, attrs = self.read(spatial_rank, size_bound)
        channel_axis = 1 if attrs["data_format"] == "NCHW" else -1
        attrs["spatial_rank"] = spatial_rank
        attrs["fixed_channels"] = not tf.executing_eagerly() and not any(
            _shows_channel_window(geometry[name], spatial_rank + 2, channel_axis)
            for name in ("ksize", "strides")
        )
        return geometry, attrs


def _read_padding(padding: Any, rank: int) -> tuple[str, Integers]:
    text = padding.decode() if isinstance(padding, bytes) else padding
    if isinstance(text, str) and text.upper() in ("SAME", "VALID"):
        return text.upper(), ()
    pads = [pad for pair in _split(padding, rank) for pad in _split(pair, 2)]
    if len(pads) == 2 * rank:
        return "EXPLICIT", read.integers("padding", pads, minimum=0)
    raise ValueError(
        f'`padding` must be "SAME", "VALID", or a [before, after] pair for each of the {rank} '
        f"axes, such as {[[0, 0], *[[1, 1]] * (rank - 2), [0, 0]]}, but is {padding!r}."
    )


def _split(value: Any, count: int) -> list[Any]:
    """Splits a list or a tensor into `count` entries. Returns [] if it has another length."""
    if read.is_tensor(value):
        tensor = tf.convert_to_tensor(value)
        return tf.unstack(tensor, count) if tensor.shape[:1].is_compatible_with([count]) else []
    entries = read.entries(value) or []
    return entries if len(entries) == count else []


def _shows_channel_window(argument: Integers, rank: int, channel_axis: int) -> bool:
    """Whether it is visible while tracing that the caller may want to pool across channels.

    If not, the output keeps a static number of channels, even if no entry of `argument` is known.
    """
    if isinstance(argument, tf.Tensor):
        known = tf.get_static_value(argument, partial=True) if argument.shape == [rank] else None
        return known is not None and known[channel_axis] not in (None, 1)
    if not isinstance(argument, tuple) or len(argument) != rank:
        return False
    return isinstance(argument[channel_axis], tf.Tensor) or argument[channel_axis] != 1
