"""A layer for skip connections between feature maps of unknown size."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.sampling import read_method
from tf_dynpool.layers._common import ImageLayer, exported, lowered, read_data_format
from tf_dynpool.layers._geometry import Sampling, Stretch
from tf_dynpool.layers._pixels import as_pixels


@exported
class ResizeLike(ImageLayer, keras.layers.Layer):  # type: ignore[misc]
    """Resizes images to the height and width of another tensor.

    >>> dp.layers.ResizeLike()(tf.ones([1, 4, 5, 8]), tf.ones([1, 9, 11, 3])).shape
    TensorShape([1, 9, 11, 8])

    Call it as `layer(x, like)` or `layer([x, like])`.

    Args:
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic".
      antialias: Whether to widen the filter when shrinking, which avoids aliasing. The nearest and
        area methods ignore it.
      align_corners: Whether the centres of the corner pixels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it, and only without `antialias`.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.

    Call arguments:
      x: The images to resize, of rank 3 or 4. The result has their dtype.
      like: Images of rank 3 or 4 that have the target height and width. Only their shape is used.
    """

    def __init__(
        self,
        interpolation: str = "bilinear",
        antialias: bool = False,
        align_corners: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.interpolation = read_method("interpolation", lowered(interpolation))
        self.antialias = read.flag("antialias", antialias)
        self.align_corners = read.flag("align_corners", align_corners)
        self.data_format = read_data_format(data_format)
        self.built = True

    def __call__(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Accepts `x, like`, or the list `[x, like]` as Keras's merging layers do."""
        is_pair = isinstance(x, list | tuple) and len(x) == 2 and not args and "like" not in kwargs
        return super().__call__(*(x if is_pair else (x, *args)), **kwargs)

    def call(self, x: Any, like: Any) -> tf.Tensor:
        x, like = read.number_tensor("x", x, or_bool=True), read.number_tensor("like", like, True)
        self._check_shapes(x.shape, like.shape)
        axes = (-2, -1) if self.data_format == "channels_first" else (-3, -2)
        size = [like.shape[axis] or tf.shape(like)[axis] for axis in axes]
        pixels, restore = as_pixels(x, x.shape.rank > 3, self.data_format == "channels_last")
        geometry = Stretch(pixels, size, align_corners=self.align_corners)
        return restore(geometry.move_images(Sampling(self.interpolation, x.dtype, self.antialias)))

    def compute_output_spec(self, x: Any, like: Any) -> Any:
        self._check_shapes(tf.TensorShape(x.shape), tf.TensorShape(like.shape))
        size = like.shape[-2:] if self.data_format == "channels_first" else like.shape[-3:-1]
        return keras.KerasTensor(self._with_size(x.shape, size), x.dtype)

    def _check_shapes(self, x: tf.TensorShape, like: tf.TensorShape) -> None:
        if x.rank not in (3, 4) or like.rank not in (3, 4):
            raise ValueError(
                f"`x` and `like` must be images, of rank 3 or 4, but have the shapes {x} and "
                f"{like}. Use dp.resize3d for volumes, and tf.ensure_shape for an unknown rank."
            )

    def get_config(self) -> dict[str, Any]:
        names = ("interpolation", "antialias", "align_corners", "data_format")
        return super().get_config() | {name: getattr(self, name) for name in names}
