"""Drop-in replacements for Keras's upsampling layers."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.resizing_nd import METHODS, resize_axes
from tf_dynpool._api.sampling import read_method
from tf_dynpool.layers._common import ImageLayer, Shape, exported, lowered, static_size


class _UpSampling(ImageLayer):
    size: Any
    align_corners: bool
    _flags = ("align_corners",)

    def _set_interpolation(self, interpolation: str) -> None:
        self.interpolation = read_method("interpolation", lowered(interpolation), METHODS)

    def call(self, inputs: Any, size: Any = None) -> tf.Tensor:
        inputs = read.number_tensor("inputs", inputs, or_bool=True)
        repeats = self.interpolation == "nearest"
        resized = resize_axes(
            self.spatial_rank,
            inputs,
            None,
            self.interpolation,
            scale=read.integers("size", self.size if size is None else size),
            align_corners=self.align_corners,
            data_format=self._layout,
            # As in Keras, the arithmetic is float32 and the result has the type of the inputs.
            dtype=inputs.dtype if repeats or inputs.dtype != tf.float64 else None,
            size_bound=self.size_bound,
            # Float32 positions would repeat the samples unevenly in a signal with millions of them.
            float64_positions=repeats and self.spatial_rank == 1,
        )
        return tf.cast(resized, inputs.dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self._output_shape(input_shape, self.size)

    def compute_output_spec(self, inputs: Any, size: Any = None) -> Any:
        shape = self._output_shape(inputs.shape, self.size if size is None else size)
        return keras.KerasTensor(shape, inputs.dtype)

    def _output_shape(self, shape: Shape, size: Any) -> Shape:
        extents = shape[2:] if self.data_format == "channels_first" else shape[1:-1]
        pairs = zip(extents, static_size("size", size, self.spatial_rank), strict=True)
        return self._with_size(shape, [n and factor and n * factor for n, factor in pairs])

    def get_config(self) -> dict[str, Any]:
        # Leave the default out, because Keras's 1-D and 3-D layers do not accept this key.
        own = {} if self.interpolation == "nearest" else {"interpolation": self.interpolation}
        return super().get_config() | own


@exported
class UpSampling2D(_UpSampling, keras.layers.UpSampling2D):  # type: ignore[misc]
    """Upsamples images by integer factors, which can change with each call.

    >>> dp.layers.UpSampling2D(interpolation="bilinear")(tf.ones([1, 4, 5, 3])).shape
    TensorShape([1, 8, 10, 3])

    This layer is a drop-in replacement for `keras.layers.UpSampling2D`.

    Args:
      size: The upsampling factor: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". "linear" and "trilinear" are aliases of "bilinear".
        The default is "nearest".
      align_corners: Whether the centres of the corner pixels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it.
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 4.
      size: An optional override for this call, which may be a tensor.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_interpolation(self.interpolation)


@exported
class UpSampling1D(_UpSampling, keras.layers.UpSampling1D):  # type: ignore[misc]
    """Upsamples sequences by an integer factor, which can change with each call.

    >>> layer = dp.layers.UpSampling1D(interpolation="linear")
    >>> layer(tf.constant([[[0.0], [4.0]]])).numpy().ravel().tolist()
    [0.0, 1.0, 3.0, 4.0]

    This layer is a drop-in replacement for `keras.layers.UpSampling1D`.

    Args:
      size: The upsampling factor: an integer.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". "linear" and "trilinear" are aliases of "bilinear".
        The default is "nearest".
      align_corners: Whether the centres of the first and last steps stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it.
      size_bound: An upper bound on the output's length, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor `[batch, steps, channels]`.
      size: An optional override for this call, which may be a tensor.
    """

    spatial_rank, data_format = 1, "channels_last"

    def __init__(self, *args: Any, interpolation: str = "nearest", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_interpolation(interpolation)


@exported
class UpSampling3D(_UpSampling, keras.layers.UpSampling3D):  # type: ignore[misc]
    """Upsamples volumes by integer factors, which can change with each call.

    >>> dp.layers.UpSampling3D(interpolation="trilinear")(tf.ones([1, 2, 4, 5, 3])).shape
    TensorShape([1, 4, 8, 10, 3])

    This layer is a drop-in replacement for `keras.layers.UpSampling3D`.

    Args:
      size: The upsampling factor: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      interpolation: Any `tf.image.ResizeMethod`, such as "bilinear", "nearest" or "bicubic", or
        "pytorch_nearest" or "pytorch_bicubic". "linear" and "trilinear" are aliases of "bilinear".
        The default is "nearest".
      align_corners: Whether the centres of the corner voxels stay in place. Only "bilinear",
        "nearest", "bicubic", "pytorch_bicubic" and "area" support it.
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Call arguments:
      inputs: A tensor of rank 5.
      size: An optional override for this call, which may be a tensor.
    """

    spatial_rank = 3

    def __init__(self, *args: Any, interpolation: str = "nearest", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._set_interpolation(interpolation)
