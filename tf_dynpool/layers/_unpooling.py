"""The pair of layers of an encoder and a decoder that share the positions of their maxima."""

from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api import read
from tf_dynpool._api.unpooling import max_pool_with_argmax, max_unpool
from tf_dynpool.layers._common import ImageLayer, Shape, exported
from tf_dynpool.layers._pooling import MaxPooling2D


@exported
class MaxPoolingWithArgmax2D(MaxPooling2D):
    """`MaxPooling2D`, which also gives the int64 index of each maximum within its image.

    >>> pooled, argmax = dp.layers.MaxPoolingWithArgmax2D(2)(tf.ones([1, 5, 4, 3]))
    >>> pooled.shape, argmax.dtype
    (TensorShape([1, 2, 2, 3]), tf.int64)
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
    """Puts values back where the maxima of a `MaxPoolingWithArgmax2D` came from, among zeros.

    >>> x = tf.ones([1, 5, 4, 3])
    >>> pooled, argmax = dp.layers.MaxPoolingWithArgmax2D(2)(x)
    >>> dp.layers.MaxUnpooling2D()(pooled, argmax, x).shape
    TensorShape([1, 5, 4, 3])

    It is called as `layer(values, argmax, like)`, or with a list of those three. `like` is the
    pool's input. Only its shape counts, which is why the layer needs no window and no layout.

    Args:
      accumulate: Whether values that share a position are added up. If not, the last one stays.
    """

    def __init__(self, *, accumulate: bool = True, **kwargs: Any) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.accumulate = read.flag("accumulate", accumulate)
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
        return max_unpool(values, argmax, like, accumulate=self.accumulate)

    def compute_output_spec(self, values: Any, argmax: Any, like: Any) -> Any:
        with tf.Graph().as_default():
            given = (tf.compat.v1.placeholder(x.dtype, x.shape) for x in (values, argmax, like))
            return keras.KerasTensor(self.call(*given).shape.as_list(), values.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"accumulate": self.accumulate}
