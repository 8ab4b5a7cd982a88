"""What the random layers share: a dict of images, masks and boxes that move together."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import ragged, read
from tf_dynpool._api.sampling import read_method
from tf_dynpool._ops import tensors
from tf_dynpool.layers._common import Shape, read_data_format
from tf_dynpool.layers._resizing import ResizeLayer


class RandomLayer(ResizeLayer, keras.layers.Layer):  # type: ignore[misc]
    # The arguments of a subclass's own, and the size that it gives.
    _config: tuple[str, ...]
    _static_size: Shape

    def __init__(
        self,
        interpolation: str,
        antialias: bool,
        data_format: str | None,
        seed: int | None,
        bounding_box_format: str | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.interpolation = read_method("interpolation", interpolation)
        self.antialias = read.flag("antialias", antialias)
        self.data_format = read_data_format(data_format)
        self.seed = seed
        self.bounding_box_format = bounding_box_format
        self.generator = keras.random.SeedGenerator(seed)
        # Masks and boxes keep their precision.
        self.autocast = False
        self.built = True

    def _read(self, inputs: Any) -> dict[str, Any]:
        data = dict(inputs) if isinstance(inputs, dict) else {"images": inputs}
        if "images" not in data:
            raise ValueError(f'A dict of inputs needs the key "images", but has {sorted(data)}.')
        shape = tf.TensorShape(data["images"].shape)
        if shape.rank is not None and shape.rank < 3:
            raise ValueError(
                f"`images` must have a height, a width and channels, but have shape {shape}."
            )
        if "bounding_boxes" in data and not self.bounding_box_format:
            raise ValueError(
                "The inputs have `bounding_boxes`, but `bounding_box_format` is "
                f'{self.bounding_box_format!r}. Give the layer one, such as "xyxy".'
            )
        return data

    def _densified(self, images: Any) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """With the `[height, width]` of all images or of each, and any `valid_size`."""
        if isinstance(images, tf.RaggedTensor):
            ragged.check("images", images, self._layout)
            images, sizes = ragged.padded(images)
            return images, tf.cast(sizes, tf.float32), sizes
        images = read.number_tensor("images", images)
        return images, self._size_of(images), None

    def _size_of(self, images: tf.Tensor) -> tf.Tensor:
        extents = tensors.extents(images)
        size = extents[-2:] if self.data_format == "channels_first" else extents[-3:-1]
        return tf.cast(tf.stack(size), tf.float32)

    def _move(
        self,
        data: dict[str, Any],
        images: tf.Tensor,
        before: tf.Tensor,
        size: list[Any],
        **where: Any,
    ) -> dict[str, Any]:
        """Resizes the `box` of each image, or all of it, and moves masks and boxes along."""
        dtype = tf.as_dtype(self.compute_dtype)
        moved = {
            "images": self._resize(
                images,
                size,
                self.interpolation,
                dtype,
                fixed_point=images.dtype == dtype == tf.uint8,
                **where,
            )
        }
        if "segmentation_masks" in data:
            moved["segmentation_masks"] = self._masks(
                data["segmentation_masks"], images, size, where
            )
        if "bounding_boxes" in data:
            moved["bounding_boxes"] = self._boxes(
                data["bounding_boxes"], before, size, where.get("box")
            )
        return data | moved

    def _masks(
        self, masks: Any, images: tf.Tensor, size: list[Any], where: dict[str, Any]
    ) -> tf.Tensor:
        masks = ragged.padded(masks)[0] if isinstance(masks, tf.RaggedTensor) else masks
        masks = read.number_tensor("segmentation_masks", masks, or_bool=True)
        has_channels = masks.shape.rank == images.shape.rank
        channels = -3 if self.data_format == "channels_first" else -1
        masks = masks if has_channels else tf.expand_dims(masks, channels)
        if "box" in where and where["valid_size"] is None:
            # Masks may have another resolution than the images.
            own = tf.tile(self._size_of(masks), [2])
            box = tf.minimum(where["box"] * (own / tf.tile(self._size_of(images), [2])), own)
            where = where | {"box": box}
        masks = self._resize(masks, size, "nearest", **where)
        return masks if has_channels else tf.squeeze(masks, channels)

    def _boxes(
        self, given: dict[str, Any], before: tf.Tensor, size: list[Any], box: tf.Tensor | None
    ) -> dict[str, Any]:
        """As Keras's Resizing: clips them, and gives an empty one the label -1."""
        utils, own = keras.utils.bounding_boxes, self.bounding_box_format
        dense = {
            key: value.to_tensor(-(key == "labels"))
            if isinstance(value, tf.RaggedTensor)
            else value
            for key, value in given.items()
        }
        boxes = tf.cast(tf.convert_to_tensor(dense["boxes"]), tf.float32)
        # These broadcast over the boxes of an image.
        old, new = (
            tf.unstack(before[..., None, None, :], 2, -1),
            [tf.cast(n, tf.float32) for n in size],
        )
        top, left, bottom, right = (
            (0.0, 0.0, *old) if box is None else tf.unstack(box[..., None, None, :], 4, -1)
        )
        # Keras takes one size for all images, and needs it only for a relative format.
        is_relative = str(own).lower().startswith("rel")
        x1, y1, x2, y2 = tf.split(utils.convert_format(boxes, own, "xyxy", 1, 1), 4, -1)

        def placed(edge: tf.Tensor, axis: int, start: Any, end: Any) -> tf.Tensor:
            pixels = edge * old[axis] if is_relative else edge
            return tf.clip_by_value((pixels - start) * (new[axis] / (end - start)), 0.0, new[axis])

        xs, ys = (
            [placed(x, 1, left, right) for x in (x1, x2)],
            [placed(y, 0, top, bottom) for y in (y1, y2)],
        )
        corners = tf.reshape(tf.concat([xs[0], ys[0], xs[1], ys[1]], -1), tf.shape(boxes))
        is_padding = tf.reduce_all(tf.equal(boxes, -1), -1, keepdims=True)
        corners = tf.where(is_padding, 0.0, corners)
        if "labels" in dense:
            labels = tf.convert_to_tensor(dense["labels"])
            has_area = tf.reduce_prod(corners[..., 2:] - corners[..., :2], -1) > 0
            dense["labels"] = tf.where(has_area, labels, tf.cast(-1, labels.dtype))
        return dense | {"boxes": utils.convert_format(corners, "xyxy", own, *new)}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self._with_size(input_shape, self._static_size)

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        specs = self._resized_spec(self._read(inputs), self._static_size)
        specs["images"] = keras.KerasTensor(specs["images"].shape, self.compute_dtype)
        return specs if isinstance(inputs, dict) else specs["images"]

    def get_config(self) -> dict[str, Any]:
        names = [*self._config, "interpolation", "antialias", "data_format", "seed"]
        names += ["bounding_box_format"] * bool(self.bounding_box_format)
        config = super().get_config() | {name: getattr(self, name) for name in names}
        config.pop("size_bound", None)
        return config
