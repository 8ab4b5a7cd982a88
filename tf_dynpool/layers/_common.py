"""The base class and the helpers of all layers.

Layer names and configs are stored in users' files, so a config may only gain keys with defaults.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import calls, read

Shape = tuple[int | None, ...]
LayerClass = TypeVar("LayerClass", bound=type)


def exported(layer_class: LayerClass) -> LayerClass:
    """Registers a layer under the public module, so that stored files name no private one."""
    layer_class.__module__ = "tf_dynpool.layers"
    keras.saving.register_keras_serializable("tf_dynpool")(layer_class)
    return layer_class


class ImageLayer:
    """A mixin for all our layers. List it before the Keras layer among the base classes."""

    data_format: str
    spatial_rank = 2
    # The boolean constructor arguments that we add to Keras's. They are false by default.
    _flags: tuple[str, ...] = ()

    def __init__(self, *args: Any, size_bound: Any = None, **kwargs: Any) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ValueError(
                f"tf_dynpool's layers need Keras's TensorFlow backend, but it is "
                f'"{keras.backend.backend()}". Set KERAS_BACKEND=tensorflow.'
            )
        flags = {name: read.flag(name, kwargs.pop(name, False)) for name in self._flags}
        super().__init__(*args, **kwargs)
        for name, value in flags.items():
            setattr(self, name, value)
        self.size_bound = tuple(read.size_bound(size_bound, self.spatial_rank)) or None
        # Keras would reject a window or a size that is passed as a positional Python number.
        _internals.allow_python_arguments(self)

    @calls.public
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if any(map(_internals.is_keras_2_input, tf.nest.flatten([args, kwargs]))):
            raise TypeError(
                f"{type(self).__name__} is a Keras 3 layer, but its input comes from Keras 2 "
                "(tf_keras, which is tf.keras under TF_USE_LEGACY_KERAS). Build the model with "
                "`import keras`, or call a function such as dp.resize from a Keras 2 layer."
            )
        named = {name: _unmixed(value) for name, value in kwargs.items()}
        # Keras's preprocessing layers cast labels to their own dtype in __call__, so we skip it.
        return keras.layers.Layer.__call__(self, *map(_unmixed, args), **named)

    def get_config(self) -> dict[str, Any]:
        # We leave out our keys at their defaults, so that Keras's layer can load the config.
        own = {
            name: value for name in ("size_bound", *self._flags) if (value := getattr(self, name))
        }
        return {**super().get_config(), **own}  # type: ignore[misc]

    @property
    def _layout(self) -> str:
        axes = "DHW"[-self.spatial_rank :]
        return f"NC{axes}" if self.data_format == "channels_first" else f"N{axes}C"

    def _with_size(self, shape: Sequence[int | None], size: Sequence[int | None]) -> Shape:
        if self.data_format == "channels_first":
            return (*shape[: -len(size)], *size)
        return (*shape[: -len(size) - 1], *size, shape[-1])


def _unmixed(value: Any) -> Any:
    """Stacks a list of both tensors and numbers, such as `[height, 64]`, which Keras rejects."""
    if not isinstance(value, list | tuple) or len(set(map(read.is_tensor, value))) < 2:
        return value
    dtype = next(filter(read.is_tensor, value)).dtype
    return keras.ops.stack(
        [
            keras.ops.convert_to_tensor(entry, dtype) if isinstance(entry, int) else entry
            for entry in value
        ]
    )


def read_data_format(data_format: str | None) -> str:
    name = lowered(data_format or keras.config.image_data_format())
    if name not in ("channels_last", "channels_first"):
        raise ValueError(
            f'`data_format` must be "channels_last" or "channels_first", but is {data_format!r}.'
        )
    return str(name)


def lowered(name: Any) -> Any:
    return name.lower() if isinstance(name, str) else name


def static_size(name: str, value: Any, rank: int = 2) -> Shape:
    """Returns one entry per axis, from one integer or one per axis. A tensor becomes None."""
    entries = read.entries(value)
    entries = [value] * rank if entries is None else entries
    if len(entries) != rank:
        forms = ("one integer", "one integer or two", "one integer or three")
        raise ValueError(f"`{name}` must be {forms[rank - 1]}, but is {value!r}.")
    return tuple(
        None if read.is_tensor(entry) else read.integers(name, [entry])[0] for entry in entries
    )


def constant_size(name: str, value: Any, rank: int = 2) -> Shape:
    size = static_size(name, value, rank)
    if None in size:
        raise TypeError(f"`{name}` is stored in the config, so it cannot be a tensor: {value!r}.")
    return size
