"""Pooling layers that produce a given output size from any input size."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool._api.adaptive_pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    read_pyramid,
    spatial_pyramid_pool,
)
from tf_dynpool._ops import tensors
from tf_dynpool._ops.checks import require
from tf_dynpool.layers._common import (
    ImageLayer,
    Shape,
    constant_size,
    exported,
    read_data_format,
    static_size,
)


# These layers cannot subclass Keras's adaptive pooling layers, which need Keras 3.13 or later.
class _AdaptivePooling(ImageLayer, keras.layers.Layer):  # type: ignore[misc]
    _pool: Callable[..., tf.Tensor]

    def __init__(self, output_size: Any, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_size = constant_size("output_size", output_size, self.spatial_rank)
        self.data_format = read_data_format(data_format)
        self.input_spec = keras.InputSpec(ndim=self.spatial_rank + 2)

    def call(self, inputs: Any, output_size: Any = None) -> tf.Tensor:
        size = self.output_size if output_size is None else output_size
        return self._pool(inputs, size, self._layout, size_bound=self.size_bound)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self._with_size(input_shape, self.output_size)

    def compute_output_spec(self, inputs: Any, output_size: Any = None) -> Any:
        given = self.output_size if output_size is None else output_size
        size = static_size("output_size", given, self.spatial_rank)
        return keras.KerasTensor(self._with_size(inputs.shape, size), inputs.dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"output_size": self.output_size, "data_format": self.data_format}
        return super().get_config() | own


class _AdaptivePooling1D(_AdaptivePooling):
    """Pools each sequence up to the end of its Keras mask. A fully masked one returns zeros."""

    spatial_rank = 1

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Keras's autocast would drop the mask, so the layer casts its inputs itself.
        self.casts_inputs: bool = self.autocast
        self.autocast: bool = False

    # Keras passes the mask as `inputs_mask` if `output_size` is a tensor too.
    def call(
        self, inputs: Any, output_size: Any = None, mask: Any = None, inputs_mask: Any = None
    ) -> tf.Tensor:
        mask = inputs_mask if mask is None else mask
        inputs = self.dtype_policy.convert_input(inputs, self.casts_inputs, self.compute_dtype)
        if mask is None:
            return super().call(inputs, output_size)
        lengths = self._lengths(inputs, tf.cast(mask, tf.bool))
        size = self.output_size if output_size is None else output_size
        options = {"valid_size": tf.maximum(lengths, 1), "size_bound": self.size_bound}
        pooled = self._pool(inputs, size, self._layout, **options)
        return tf.where(lengths[..., None] > 0, pooled, tf.zeros([], pooled.dtype))

    def _lengths(self, inputs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        steps = tensors.extents(inputs)[2 if self.data_format == "channels_first" else 1]
        mask.set_shape([inputs.shape[0], None])
        own = tensors.extents(mask)[1]
        mask = require(mask, own == steps, "`mask` has {} steps, but `inputs` have {}.", own, steps)
        lengths = tf.reduce_sum(tf.cast(mask, tf.int32), 1, keepdims=True)
        ends_in_padding = tf.reduce_all(mask == (tf.range(own) < lengths))
        message = "`mask` hides a step before one that it keeps. Pad each sequence at its end."
        return require(lengths, ends_in_padding, message)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Returns no mask, because no bin of the result is padding."""

    def compute_output_spec(self, inputs: Any, output_size: Any = None, **masks: Any) -> Any:
        is_cast = self.casts_inputs and tf.as_dtype(inputs.dtype).is_floating
        shape = super().compute_output_spec(inputs, output_size).shape
        return keras.KerasTensor(shape, self.compute_dtype if is_cast else inputs.dtype)


@exported
class AdaptiveMaxPooling2D(_AdaptivePooling):
    """Max-pools images of any size to `output_size`.

    >>> dp.layers.AdaptiveMaxPooling2D(2)(tf.ones([1, 9, 7, 3]), tf.constant([4, 3])).shape
    TensorShape([1, 4, 3, 3])

    The layer divides each spatial axis into bins, and takes the maximum of each bin. It is a
    drop-in replacement for `keras.layers.AdaptiveMaxPooling2D`, and also works if the input's size
    is unknown while tracing.

    Args:
      output_size: The number of bins: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 4.
      output_size: An optional override for this call, which may be a tensor.
    """

    _pool = staticmethod(adaptive_max_pool)


@exported
class AdaptiveAveragePooling2D(_AdaptivePooling):
    """Average-pools images of any size to `output_size`.

    >>> dp.layers.AdaptiveAveragePooling2D(2)(tf.ones([1, 9, 7, 3])).shape
    TensorShape([1, 2, 2, 3])

    The layer divides each spatial axis into bins, and takes the average of each bin. It is a
    drop-in replacement for `keras.layers.AdaptiveAveragePooling2D`, and also works if the input's
    size is unknown while tracing.

    Args:
      output_size: The number of bins: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 4.
      output_size: An optional override for this call, which may be a tensor.
    """

    _pool = staticmethod(adaptive_avg_pool)


@exported
class AdaptiveMaxPooling1D(_AdaptivePooling1D):
    """Max-pools sequences of any length to `output_size`.

    >>> dp.layers.AdaptiveMaxPooling1D(2)(tf.ones([1, 9, 3])).shape
    TensorShape([1, 2, 3])

    The layer divides the sequence into bins, and takes the maximum of each bin. It is a drop-in
    replacement for `keras.layers.AdaptiveMaxPooling1D`, and also works if the input's length is
    unknown while tracing.

    Args:
      output_size: The number of bins: an integer.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as a Python integer. XLA then compiles once for
        all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 3.
      output_size: An optional override for this call, which may be a tensor.
      mask: An optional Keras mask, whose padding must be at the end. Each sequence is pooled up to
        its own length, and a sequence of only padding returns zeros. The result has no mask.
    """

    _pool = staticmethod(adaptive_max_pool)


@exported
class AdaptiveMaxPooling3D(_AdaptivePooling):
    """Max-pools volumes of any size to `output_size`.

    >>> dp.layers.AdaptiveMaxPooling3D(2)(tf.ones([1, 5, 9, 7, 3])).shape
    TensorShape([1, 2, 2, 2, 3])

    The layer divides each spatial axis into bins, and takes the maximum of each bin. It is a
    drop-in replacement for `keras.layers.AdaptiveMaxPooling3D`, and also works if the input's size
    is unknown while tracing.

    Args:
      output_size: The number of bins: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 5.
      output_size: An optional override for this call, which may be a tensor.
    """

    _pool, spatial_rank = staticmethod(adaptive_max_pool), 3


@exported
class AdaptiveAveragePooling1D(_AdaptivePooling1D):
    """Average-pools sequences of any length to `output_size`.

    >>> dp.layers.AdaptiveAveragePooling1D(2)(tf.ones([1, 9, 3])).shape
    TensorShape([1, 2, 3])

    The layer divides the sequence into bins, and takes the average of each bin. It is a drop-in
    replacement for `keras.layers.AdaptiveAveragePooling1D`, and also works if the input's length is
    unknown while tracing.

    Args:
      output_size: The number of bins: an integer.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as a Python integer. XLA then compiles once for
        all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 3.
      output_size: An optional override for this call, which may be a tensor.
      mask: An optional Keras mask, whose padding must be at the end. Each sequence is pooled up to
        its own length, and a sequence of only padding returns zeros. The result has no mask.
    """

    _pool = staticmethod(adaptive_avg_pool)


@exported
class AdaptiveAveragePooling3D(_AdaptivePooling):
    """Average-pools volumes of any size to `output_size`.

    >>> dp.layers.AdaptiveAveragePooling3D(2)(tf.ones([1, 5, 9, 7, 3])).shape
    TensorShape([1, 2, 2, 2, 3])

    The layer divides each spatial axis into bins, and takes the average of each bin. It is a
    drop-in replacement for `keras.layers.AdaptiveAveragePooling3D`, and also works if the input's
    size is unknown while tracing.

    Args:
      output_size: The number of bins: one integer, or one per spatial axis.
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
      size_bound: An upper bound on `output_size`, as one Python integer or one per axis. XLA then
        compiles once for all sizes up to the bound. A larger size is an error.

    Call arguments:
      inputs: A tensor of rank 5.
      output_size: An optional override for this call, which may be a tensor.
    """

    _pool, spatial_rank = staticmethod(adaptive_avg_pool), 3


@exported
class SpatialPyramidPooling2D(ImageLayer, keras.layers.Layer):  # type: ignore[misc]
    """Pools images of any size to feature vectors of a fixed length.

    >>> dp.layers.SpatialPyramidPooling2D([1, 2, 4]).compute_output_shape((None, None, None, 8))
    (None, 168)

    The output has the shape `[batch, channels * sum(level ** 2)]`.

    Args:
      levels: A list of Python integers. For each level, the image is divided into `level x level`
        bins, and each bin is pooled to one value per channel. The levels are then flattened and
        concatenated.
      pooling_type: "MAX" or "AVG".
      data_format: "channels_last" or "channels_first". The default is Keras's global setting.
    """

    def __init__(
        self,
        levels: Sequence[int],
        pooling_type: str = "MAX",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(size_bound=None, **kwargs)
        self.levels, self.pooling_type = read_pyramid(levels, pooling_type)
        self.data_format = read_data_format(data_format)
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, inputs: Any) -> tf.Tensor:
        return spatial_pyramid_pool(inputs, self.levels, self.pooling_type, self._layout)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        channels = input_shape[1 if self.data_format == "channels_first" else -1]
        return input_shape[0], channels and channels * sum(level**2 for level in self.levels)

    def compute_output_spec(self, inputs: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), inputs.dtype)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("levels", "pooling_type", "data_format")}
        return super().get_config() | own
