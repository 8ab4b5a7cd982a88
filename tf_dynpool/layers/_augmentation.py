"""The base class of the random layers. It decides when they augment, and seeds their draws."""

import random
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._api import read
from tf_dynpool._api.sampling import read_method
from tf_dynpool._ops import tensors
from tf_dynpool.layers._common import Shape, lowered, read_data_format
from tf_dynpool.layers._geometric import GeometricLayer
from tf_dynpool.layers._geometry import Geometry, Sampling
from tf_dynpool.layers._pixels import Pixels

_LOWEST_SEED = -(2**63)


class RandomLayer(GeometricLayer, keras.layers.Layer):  # type: ignore[misc]
    # Each subclass sets the names of its own config keys, and its output's height and width.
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
        self.interpolation = read_method("interpolation", lowered(interpolation))
        self.antialias = read.flag("antialias", antialias)
        self.data_format = read_data_format(data_format)
        self.bounding_box_format = bounding_box_format
        self.seed = None if seed is None else read.integer("seed", seed, _LOWEST_SEED)
        if read.is_tensor(self.seed):
            raise TypeError(f"`seed` is stored in the config, so it cannot be a tensor: {seed!r}.")
        # keras.utils.set_random_seed() seeds Python's generator.
        key = random.getrandbits(63) if self.seed is None else self.seed
        # Keras's SeedGenerator does not advance atomically, so parallel calls would share draws.
        with tf.init_scope():
            self.generator = tf.random.Generator.from_state([0, 0, key % 2**64], "philox")

    def _draw(self, images: Pixels, seed: tf.Tensor | None) -> Geometry | None:
        """Returns the spatial transform for `seed`. The seed is None at inference."""
        raise NotImplementedError

    def call(self, inputs: Any, training: bool | None = None, seed: Any = None) -> Any:
        if not self._augments(training):
            return self._move(inputs, lambda images: self._draw(images, None))
        seed = self._next_seed() if seed is None else _read_seed(seed)
        return self._move(inputs, lambda images: self._draw(images, seed))

    def _augments(self, training: bool | None) -> bool:
        if training is not None:
            return read.flag("training", training)
        if _internals.is_in_keras_2_call():
            raise TypeError(
                f"{type(self).__name__} is a Keras 3 layer, so Keras 2 (tf_keras, which is "
                "tf.keras under TF_USE_LEGACY_KERAS) does not tell it whether the model is "
                "training. Call it as `layer(x, training=bool(training))`, or build the model with "
                "`import keras`."
            )
        if names := _internals.missing["layers"]:
            raise ValueError(
                f"`training` is None, and Keras {keras.__version__} lacks {', '.join(names)} to "
                "tell whether a model is around this layer. Pass training=True or training=False."
            )
        return not _internals.can_be_trained(_internals.outermost_layer(self))

    def _next_seed(self) -> tf.Tensor:
        seed = self.generator.uniform_full_int([2], tf.int32)
        # A generator gives each replica its own numbers only if it was created in the strategy's
        # scope, so mix in the replica's id.
        replica = tf.distribute.get_replica_context()
        if replica is None or replica.num_replicas_in_sync == 1:
            return seed
        return tf.bitwise.bitwise_xor(seed, replica.replica_id_in_sync_group)

    def _prepare(self, images: tf.Tensor) -> tuple[tf.Tensor, Sampling]:
        dtype = tf.as_dtype(self.compute_dtype)
        is_8_bit = images.dtype == dtype == tf.uint8
        return images, Sampling(self.interpolation, dtype, self.antialias, fixed_point=is_8_bit)

    def _size_for(self, shape: Shape) -> Shape:
        """Returns the output's height and width for images of `shape`, with None if unknown."""
        return self._static_size

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self._with_size(input_shape, self._size_for(input_shape))

    def compute_output_spec(self, inputs: Any, training: Any = None, seed: Any = None) -> Any:
        images = inputs["images"] if isinstance(inputs, dict) else inputs
        return self._output_specs(inputs, self._size_for(images.shape))

    def get_config(self) -> dict[str, Any]:
        names = [*self._config, "interpolation", "antialias", "data_format", "seed"]
        names += ["bounding_box_format"] * bool(self.bounding_box_format)
        config = super().get_config() | {name: getattr(self, name) for name in names}
        config.pop("size_bound", None)
        return config


def _read_seed(seed: Any) -> tf.Tensor:
    pair = tensors.to_tensor(read.integers("seed", seed, _LOWEST_SEED))
    if not pair.shape.is_compatible_with([2]):
        raise ValueError(f"A call's `seed` must be a pair of integers, but is {seed!r}.")
    # Cast, so that int32 and int64 seeds of the same value produce the same draw.
    return tf.cast(pair, tf.int64)


def random_integers(shape: Any, count: int, seed: tf.Tensor) -> tf.Tensor:
    """Draws integers from 0 to `count - 1`.

    Philox produces the same integers on every device, with or without XLA.
    """
    return tf.random.stateless_uniform(shape, seed, 0, count, tf.int32, alg="philox")


def uniform(shape: Any, seed: tf.Tensor) -> tf.Tensor:
    """Draws floats in [0, 1) from integers, since TensorFlow's random floats differ under XLA."""
    return tf.cast(random_integers(shape, 2**24, seed), tf.float32) * 2.0**-24
