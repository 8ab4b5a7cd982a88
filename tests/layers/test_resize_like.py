"""ResizeLike."""

import tempfile

import keras
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 5, 4, 3], [1, 2])
LIKE = tf.ones([2, 9, 7, 6], tf.int32)


class ResizeLikeTest(parameterized.TestCase):
    def test_takes_both_in_a_list(self):
        assert_identical(dp.layers.ResizeLike()([X, LIKE]), dp.resize(X, [9, 7]))

    @parameterized.parameters("eager", "graph", "compiled")
    def test_gives_stocks_resize(self, mode):
        layer = dp.layers.ResizeLike("Lanczos3", True)
        assert_identical(
            in_mode(mode, layer)(X, LIKE), dp.resize(X, [9, 7], "lanczos3", False, True)
        )
        corners = dp.layers.ResizeLike(align_corners=True, data_format="channels_first")
        x, like = (tf.transpose(t, [0, 3, 1, 2]) for t in (X, LIKE))
        expected = tf.compat.v1.image.resize_bilinear(X, [9, 7], align_corners=True)
        assert_identical(in_mode(mode, corners)(x, like), tf.transpose(expected, [0, 3, 1, 2]))

    def test_a_skip_connection_of_unknown_size(self):
        images = keras.Input([None, None, 3])
        restored = dp.layers.ResizeLike()(dp.layers.MaxPool2D(padding="same")(images), images)
        with tempfile.TemporaryDirectory() as folder:
            keras.Model(images, restored).save(f"{folder}/model.keras")
            model = keras.saving.load_model(f"{folder}/model.keras")
        expected = tf.image.resize(tf.nn.max_pool2d(X, 2, 2, "SAME"), [5, 4])
        for function in (model, dp.bucketed(model, [tf.TensorSpec([2, None, None, 3])], growth=3)):
            assert_identical(function(X), expected)

    def test_static_shapes_and_types(self):
        layer = dp.layers.ResizeLike(dtype="mixed_float16")
        symbolic = layer(keras.Input([None, None, 3]), keras.Input([9, None, 1]))
        self.assertEqual((symbolic.shape, symbolic.dtype), ((None, 9, None, 3), "float16"))
        specs = tf.TensorSpec([None, None, None, 3]), tf.TensorSpec([None, 9, None, 1])
        traced = tf.function(layer).get_concrete_function(*specs).structured_outputs
        self.assertEqual((tuple(traced.shape), traced.dtype), (symbolic.shape, tf.float16))

    def test_refuses_volumes(self):
        with self.assertRaisesRegex(ValueError, r"`like` must be images.*\(1, 2, 9, 7, 6\)"):
            dp.layers.ResizeLike()(X[None], LIKE[None])
