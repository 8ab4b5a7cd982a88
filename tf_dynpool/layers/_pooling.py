"""Pooling layers with a window."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api.average_pooling import avg_pool
from tf_dynpool._api.max_pooling import max_pool
from tf_dynpool._api.output_shape import pool_output_shape
from tf_dynpool.layers._common import ImageLayer, Shape, exported, static_size


class _Pooling(ImageLayer):
    _pool: Callable[..., tf.Tensor]
    pool_size: Shape
    strides: Shape
    padding: str
    ceil_mode: bool
    _flags = ("ceil_mode",)

    def call(self, inputs: Any, pool_size: Any = None, strides: Any = None) -> tf.Tensor:
        return self._pool(
            inputs,
            self.pool_size if pool_size is None else pool_size,
            self.strides if strides is None else strides,
            self.padding,
            self._layout,
            ceil_mode=self.ceil_mode,
            size_bound=self.size_bound,
        )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self._output_shape(input_shape, self.pool_size, self.strides)

    def compute_output_spec(self, inputs: Any, pool_size: Any = None, strides: Any = None) -> Any:
        shape = self._output_shape(
            inputs.shape,
            self.pool_size
            if pool_size is None
            else static_size("pool_size", pool_size, self.spatial_rank),
            self.strides if strides is None else static_size("strides", strides, self.spatial_rank),
        )
        return keras.KerasTensor(shape, inputs.dtype)

    def _output_shape(self, input_shape: Shape, pool_size: Shape, strides: Shape) -> Shape:
        with tf.Graph().as_default():
            unknown = tf.compat.v1.placeholder(tf.int32, [])
            ksize, steps = (
                [unknown if n is None else n for n in size] for size in (pool_size, strides)
            )
            shape = pool_output_shape(
                input_shape, ksize, steps, self.padding, self._layout, ceil_mode=self.ceil_mode
            )
        return tuple(shape.as_list())


@exported
class MaxPooling2D(_Pooling, keras.layers.MaxPooling2D):  # type: ignore[misc]
    """2-D max pooling whose window size and strides can change with each call.

    >>> layer = dp.layers.MaxPooling2D(3, strides=1, padding="same")
    >>> layer(tf.ones([1, 9, 9, 2]), tf.constant(5)).shape
    TensorShape([1, 9, 9, 2])

    This layer is a drop-in replacement for `keras.layers.MaxPooling2D`.

    Args:
      pool_size: The window size: one integer, or one per spatial axis.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 4.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool = staticmethod(max_pool)


@exported
class AveragePooling2D(_Pooling, keras.layers.AveragePooling2D):  # type: ignore[misc]
    """2-D average pooling whose window size and strides can change with each call.

    >>> dp.layers.AveragePooling2D(2)(tf.ones([1, 9, 9, 2]), pool_size=3, strides=3).shape
    TensorShape([1, 3, 3, 2])

    This layer is a drop-in replacement for `keras.layers.AveragePooling2D`.

    Args:
      pool_size: The window size: one integer, or one per spatial axis.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's height and width, as one Python integer or one per
        axis. XLA then compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 4.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool = staticmethod(avg_pool)


@exported
class MaxPooling1D(_Pooling, keras.layers.MaxPooling1D):  # type: ignore[misc]
    """1-D max pooling whose window size and strides can change with each call.

    >>> dp.layers.MaxPooling1D(2, ceil_mode=True)(tf.ones([1, 5, 2])).shape
    TensorShape([1, 3, 2])

    This layer is a drop-in replacement for `keras.layers.MaxPooling1D`.

    Args:
      pool_size: The window size: an integer.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's width, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 3.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool, spatial_rank = staticmethod(max_pool), 1


@exported
class MaxPooling3D(_Pooling, keras.layers.MaxPooling3D):  # type: ignore[misc]
    """3-D max pooling whose window size and strides can change with each call.

    >>> dp.layers.MaxPooling3D(2, ceil_mode=True)(tf.ones([1, 5, 5, 5, 2])).shape
    TensorShape([1, 3, 3, 3, 2])

    This layer is a drop-in replacement for `keras.layers.MaxPooling3D`.

    Args:
      pool_size: The window size: one integer, or one per spatial axis.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Call arguments:
      inputs: A tensor of rank 5.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool, spatial_rank = staticmethod(max_pool), 3


@exported
class AveragePooling1D(_Pooling, keras.layers.AveragePooling1D):  # type: ignore[misc]
    """1-D average pooling whose window size and strides can change with each call.

    >>> dp.layers.AveragePooling1D(2, ceil_mode=True)(tf.ones([1, 5, 2])).shape
    TensorShape([1, 3, 2])

    This layer is a drop-in replacement for `keras.layers.AveragePooling1D`.

    Args:
      pool_size: The window size: an integer.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's width, as a Python integer. XLA then compiles once
        for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 3.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool, spatial_rank = staticmethod(avg_pool), 1


@exported
class AveragePooling3D(_Pooling, keras.layers.AveragePooling3D):  # type: ignore[misc]
    """3-D average pooling whose window size and strides can change with each call.

    >>> dp.layers.AveragePooling3D(2, ceil_mode=True)(tf.ones([1, 5, 5, 5, 2])).shape
    TensorShape([1, 3, 3, 3, 2])

    This layer is a drop-in replacement for `keras.layers.AveragePooling3D`.

    Args:
      pool_size: The window size: one integer, or one per spatial axis.
      strides: The distance between windows, in the same form. The default is `pool_size`.
      padding: "valid" or "same".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      ceil_mode: Whether to round the output size up, as in PyTorch, which keeps a last window that
        extends past the end. It has no effect with "same".
      size_bound: An upper bound on the output's depth, height and width, as one Python integer or
        one per axis. XLA then compiles once for all sizes up to the bound. A larger size is an
        error.

    Call arguments:
      inputs: A tensor of rank 5.
      pool_size, strides: Optional overrides for this call, which may be tensors. They are
        independent: a new `pool_size` keeps the layer's `strides`.
    """

    _pool, spatial_rank = staticmethod(avg_pool), 3
