"""What the layers share. Their names and configs are a file format: only add defaulted keys."""

from collections.abc import Sequence
from typing import Any, TypeVar

import keras

from tf_dynpool import _internals
from tf_dynpool._api import calls, read

Shape = tuple[int | None, ...]
LayerClass = TypeVar("LayerClass", bound=type)


def exported(layer_class: LayerClass) -> LayerClass:
    """Stored files name the public module, so that the private ones may move."""
    layer_class.__module__ = "tf_dynpool.layers"
    keras.saving.register_keras_serializable("tf_dynpool")(layer_class)
    return layer_class


class ImageLayer:
    """Comes before a Keras layer among a class's bases."""

    data_format: str
    spatial_rank = 2
    # Arguments of ours that are false by default.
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
        # A window or a size may be a Python number too.
        _internals.allow_python_arguments(self)

    @calls.public
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        named = {name: _unmixed(value) for name, value in kwargs.items()}
        # This skips the step of Keras's preprocessing layers that casts labels to the layer's type.
        return keras.layers.Layer.__call__(self, *map(_unmixed, args), **named)

    def get_config(self) -> dict[str, Any]:
        # Without any of these, Keras's own layer can take the config.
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
    """Keras refuses a list of both tensors and numbers, such as `[height, 64]`."""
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
    """One integer or one per axis, as the latter. What is symbolic is None."""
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
