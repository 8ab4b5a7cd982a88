"""An encoder and a decoder that share the positions of their maxima."""

import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = np.random.default_rng(0).random((2, 7, 9, 3), np.float32)


def segnet(shape, **options):
    images = keras.Input(shape)
    features = keras.layers.Dense(shape[-1] or 3)(images)
    pooled, argmax = dp.layers.MaxPoolingWithArgmax2D(2, **options)(features)
    return keras.Model(images, dp.layers.MaxUnpooling2D()([pooled * 2, argmax, features]))


class UnpoolingLayersTest(parameterized.TestCase):
    @parameterized.parameters("valid", "same")
    def test_the_pool_is_stocks(self, padding):
        actual = dp.layers.MaxPoolingWithArgmax2D((3, 2), 2, padding)(X)
        expected = tf.nn.max_pool_with_argmax(X, (3, 2), 2, padding.upper())
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(*pair, strict=True)

    @parameterized.parameters((True, 14), (False, 7))
    def test_overlapping_windows(self, accumulate, expected):
        x = np.float32([1, 7, 2]).reshape(1, 1, 1, 3)
        pool = dp.layers.MaxPoolingWithArgmax2D((1, 2), 1, data_format="channels_first")
        unpooled = dp.layers.MaxUnpooling2D(accumulate=accumulate)(*pool(x), like=x)
        np.testing.assert_array_equal(np.ravel(unpooled), [0, expected, 0])

    @parameterized.parameters(False, True)
    def test_a_model_trains_and_is_stored(self, jit_compile):
        model = segnet([None, None, 3])
        self.assertEqual(model.output_shape, (None, None, None, 3))
        model.compile("sgd", "mse", jit_compile=jit_compile)
        first, second = model.fit(X, X, epochs=2, verbose=0).history["loss"]
        self.assertLess(second, first)
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model.keras")
            np.testing.assert_array_equal(
                keras.saving.load_model(f"{folder}/model.keras")(X), model(X)
            )

    def test_static_shapes(self):
        pool = dp.layers.MaxPoolingWithArgmax2D(2, padding="same")
        self.assertEqual(pool.compute_output_shape((None, 7, 9, 3)), ((None, 4, 5, 3),) * 2)
        self.assertEqual(segnet([7, 9, 3]).output_shape, (None, 7, 9, 3))

    def test_mixed_precision_rounds_values_and_not_indices(self):
        layer = dp.layers.MaxUnpooling2D(dtype="mixed_bfloat16")
        values, argmax = tf.ones([1, 1, 1, 1]), tf.fill([1, 1, 1, 1], 257.0)
        unpooled = layer(values, argmax, tf.zeros([1, 20, 20, 1]))
        self.assertEqual(unpooled.dtype, tf.bfloat16)
        self.assertEqual(np.flatnonzero(unpooled).tolist(), [257])

    def test_a_like_with_other_channels_is_refused(self):
        with self.assertRaisesRegex(ValueError, "their channels differ"):
            dp.layers.MaxUnpooling2D()(*dp.layers.MaxPoolingWithArgmax2D()(X), X[..., :2])

    def test_it_asks_for_the_pools_input(self):
        pair = dp.layers.MaxPoolingWithArgmax2D()(X)
        for arguments in (pair, [pair]):
            with self.assertRaisesRegex(TypeError, "`like`, the pool's input"):
                dp.layers.MaxUnpooling2D()(*arguments)
