"""The base class of the layers that transform images together with their labels.

Such a layer only chooses a geometry, which is a spatial transform from `_geometry.py`.
`_targets.py` then applies the geometry to the images, masks, boxes and keypoints.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import calls, read
from tf_dynpool.layers import _inputs
from tf_dynpool.layers._common import ImageLayer, Shape
from tf_dynpool.layers._geometry import Geometry, Sampling
from tf_dynpool.layers._pixels import Pixels, as_pixels
from tf_dynpool.layers._rounding import refuse_rounded
from tf_dynpool.layers._targets import TARGETS, Scene


class GeometricLayer(ImageLayer):
    bounding_box_format: str | None
    compute_dtype: str
    name: str

    def __init__(self, *args: Any, mask_fill_value: Any = 0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fill = read.number("mask_fill_value", mask_fill_value)
        if read.is_tensor(fill) or not math.isfinite(fill):
            raise ValueError(
                f"`mask_fill_value` must be a finite Python number, but is {mask_fill_value!r}."
            )
        self.mask_fill_value = int(fill) if fill.is_integer() else fill
        # Keras's autocast would cast masks and boxes too, so the layer casts its images itself.
        self.casts_images: bool = self.autocast
        self.autocast: bool = False
        self.built = True

    def _prepare(self, images: tf.Tensor) -> tuple[tf.Tensor, Sampling]:
        """Returns the images to resample, and the settings to resample them with."""
        raise NotImplementedError

    @calls.public
    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Calls the layer on images, or on a dict of images and their labels.

        Keras rejects a dict that mixes tensors with other values, such as lists or strings. So this
        method converts the images and labels to tensors, and keeps the other keys out of Keras's
        call unless the call is symbolic.
        """
        self._refuse_pairs(inputs, args)
        if not isinstance(inputs, Mapping):
            return super().__call__(_inputs.as_tensor("images", inputs), *args, **kwargs)
        if "images" not in inputs:
            raise ValueError(f'A dict of inputs needs the key "images", but has {list(inputs)}.')
        is_symbolic = isinstance(inputs["images"], keras.KerasTensor)
        passed = {
            key: self._read_target(key, value) if key in TARGETS else value
            for key, value in inputs.items()
            if value is not None and (key in TARGETS or is_symbolic)
        }
        others = {key: _from_numpy(value) for key, value in inputs.items()}
        return others | super().__call__(passed, *args, **kwargs)

    def _refuse_pairs(self, inputs: Any, args: tuple[Any, ...]) -> None:
        """Rejects a tuple of inputs, which would be misread.

        `(image, mask)` would look like a batch of two images. `tf.data` unpacks `(image, label)`,
        so the label would arrive as the layer's next argument.
        """
        is_pair = isinstance(inputs, tuple) and any(hasattr(x, "shape") for x in inputs)
        graph = tf.compat.v1.get_default_graph()
        if is_pair or (args and _internals.is_dataset_function_of(graph, self)):
            raise TypeError(
                f"`{self.name}` takes images or a dict, but got a tuple. Pass masks and boxes in a "
                'dict, as in {"images": x, "segmentation_masks": y}, and a batch as a list. To '
                "pass labels on in tf.data, map `lambda x, y: (layer(x), y)`."
            )

    def _read_target(self, key: str, value: Any) -> Any:
        if key != "bounding_boxes":
            return _inputs.as_tensor(key, value)
        if not self.bounding_box_format:
            raise ValueError(
                "The inputs have `bounding_boxes`, but `bounding_box_format` is "
                f'{self.bounding_box_format!r}. Give the layer one, such as "xyxy".'
            )
        if not isinstance(value, Mapping) or "boxes" not in value:
            given = list(value) if isinstance(value, Mapping) else type(value).__name__
            raise ValueError(
                f'`bounding_boxes` must be a dict with "boxes" and "labels", but is {given}.'
            )
        return {name: _inputs.as_tensor(name, x) for name, x in value.items() if x is not None}

    def _move(self, inputs: Any, draw: Callable[[Pixels], Geometry | None]) -> Any:
        """Applies the geometry that `draw` returns. If that is None, only casts the images."""
        data = refuse_rounded(self, inputs) if isinstance(inputs, dict) else {"images": inputs}
        rank = _inputs.rank_of(data["images"])
        read.number_dtype("images", data["images"].dtype, or_bool=True)
        form = "[batch, ..., height, width, channels], or that of one image"
        images, sampling = self._prepare(
            _inputs.check_rank("images", data["images"], rank >= 3, form)
        )
        is_last = self.data_format == "channels_last"
        pixels, restore = as_pixels(images, rank > 3, is_last)
        scene = Scene(
            pixels, restore, rank, is_last, sampling, self.mask_fill_value, self.bounding_box_format
        )
        if (geometry := draw(pixels)) is None:
            moved = {"images": tf.cast(images, sampling.dtype)}
        else:
            moved = {
                key: TARGETS[key](data[key], scene, geometry) for key in TARGETS if key in data
            }
        return data | moved if isinstance(inputs, dict) else moved["images"]

    def _output_specs(self, inputs: Any, size: Shape) -> Any:
        """Returns the outputs of a symbolic call whose result has the height and width `size`."""
        data = inputs if isinstance(inputs, dict) else {"images": inputs}
        rank = len(data["images"].shape)

        def spec(x: Any, shape: Shape | None = None, dtype: str | None = None) -> Any:
            return keras.KerasTensor(shape or x.shape, dtype or x.dtype)

        specs = keras.tree.map_structure(
            lambda x: keras.KerasTensor(x.shape, x.dtype, ragged=x.ragged), data
        )
        for key, x in data.items():
            if key == "images":
                specs[key] = spec(x, self._with_size(x.shape, size), self.compute_dtype)
            elif key == "segmentation_masks" and len(x.shape) == rank:
                specs[key] = spec(x, self._with_size(x.shape, size))
            elif key in ("segmentation_masks", "instance_masks"):
                specs[key] = spec(x, (*x.shape[:-2], *size))
            elif key == "bounding_boxes":
                specs[key] = {
                    n: spec(y, dtype="float32" if n == "boxes" else None) for n, y in x.items()
                }
            elif key == "keypoints":
                specs[key] = spec(x, dtype="float32")
        return specs if isinstance(inputs, dict) else specs["images"]

    def get_config(self) -> dict[str, Any]:
        # Leave the default out, so that Keras's own layer can load the config.
        own = {"mask_fill_value": self.mask_fill_value} if self.mask_fill_value else {}
        return super().get_config() | own


def _from_numpy(value: Any) -> Any:
    """Converts a numeric NumPy array to a tensor, as Keras's layers do."""
    is_array = getattr(getattr(value, "dtype", None), "kind", "?") in "biuf"
    return tf.convert_to_tensor(value) if is_array else value
