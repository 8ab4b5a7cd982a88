"""Layers with which a decoder puts values back where an encoder's max pool found its maxima."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.unpooling import max_pool_with_argmax, max_unpool
from tf_dynpool.layers._common import ImageLayer, Shape, exported
from tf_dynpool.layers._pooling import MaxPooling2D


@exported
class MaxPoolingWithArgmax2D(MaxPooling2D):
    """2-D max pooling that also returns the position of each maximum.

    >>> pooled, argmax = dp.layers.MaxPoolingWithArgmax2D(2)(tf.ones([1, 5, 4, 3]))
    >>> pooled.shape, argmax.dtype
    (TensorShape([1, 2, 2, 3]), tf.int64)

    The layer returns `(pooled, argmax)`. `argmax` holds the int64 index of each maximum in its
    flattened image, which `MaxUnpooling2D` takes.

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

    def _pool(self, *args: Any, **kwargs: Any) -> tuple[tf.Tensor, tf.Tensor]:
        pooled, argmax = max_pool_with_argmax(*args, **kwargs)
        return pooled, argmax

    def compute_output_shape(self, input_shape: Shape) -> Any:
        return (super().compute_output_shape(input_shape),) * 2

    def compute_output_spec(self, inputs: Any, pool_size: Any = None, strides: Any = None) -> Any:
        pooled = super().compute_output_spec(inputs, pool_size, strides)
        return pooled, keras.KerasTensor(pooled.shape, "int64")


@exported
class MaxUnpooling2D(ImageLayer, keras.layers.Layer):  # type: ignore[misc]
    """Scatters values to the positions of a max pool's maxima, and fills the rest with zeros.

    >>> x = tf.ones([1, 5, 4, 3])
    >>> pooled, argmax = dp.layers.MaxPoolingWithArgmax2D(2)(x)
    >>> dp.layers.MaxUnpooling2D()(pooled, argmax, x).shape
    TensorShape([1, 5, 4, 3])

    Call it as `layer(values, argmax, like)`, or with a list of those three.

    Args:
      accumulate: Whether to sum values that share a position. If false, the last value is kept.

    Call arguments:
      values: A tensor with the shape of `argmax`.
      argmax: The indices that `MaxPoolingWithArgmax2D` returned.
      like: The input of that pool. Only its shape is used. The result has this shape, so the layer
        needs no window size and no data format.
    """

    def __init__(self, *, accumulate: bool = True, **kwargs: Any) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.accumulate = read.flag("accumulate", accumulate)
        # Keras's autocast would round an `argmax` of floats, so the layer casts its values itself.
        self.casts_values: bool = self.autocast
        self.autocast: bool = False
        self.built = True

    def __call__(self, values: Any, *args: Any, **kwargs: Any) -> Any:
        is_list = isinstance(values, list | tuple) and not args and "argmax" not in kwargs
        given = values if is_list else (values, *args)
        if len(given) + len(kwargs.keys() & {"argmax", "like"}) != 3:
            raise TypeError(
                "MaxUnpooling2D takes `values`, `argmax` and `like`, the pool's input. The indices "
                "depend on that input's shape, and a pool's result does not tell an odd size."
            )
        return super().__call__(*given, **kwargs)

    def call(self, values: Any, argmax: Any, like: Any) -> tf.Tensor:
        values = read.number_tensor("values", values, or_bool=True)
        like = read.number_tensor("like", like, or_bool=True)
        _check_channels(values.shape, like.shape)
        if self.casts_values and values.dtype.is_floating:
            values = tf.cast(values, self.compute_dtype)
        return max_unpool(values, argmax, like, accumulate=self.accumulate)

    def compute_output_shape(self, values_shape: Any, argmax_shape: Any, like_shape: Any) -> Any:
        return like_shape

    def compute_output_spec(self, values: Any, argmax: Any, like: Any) -> Any:
        with tf.Graph().as_default():
            given = (tf.compat.v1.placeholder(x.dtype, x.shape) for x in (values, argmax, like))
            result = self.call(*given)
            return keras.KerasTensor(result.shape.as_list(), result.dtype.name)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"accumulate": self.accumulate}


def _check_channels(values: tf.TensorShape, like: tf.TensorShape) -> None:
    """The layer has no data format, so the channels may agree on either axis."""
    if values.rank == like.rank == 4 and all(
        None not in (values[axis], like[axis]) and values[axis] != like[axis] for axis in (1, 3)
    ):
        raise ValueError(
            f"`values` has the shape {values} and `like` has {like}, so their channels differ. "
            "`like` must be the input of the pool that made `argmax`."
        )
