"""Stock ops that XLA alone gets wrong or refuses after a `size_bound` give eager's results."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import LOWERINGS, assert_refused, drawn, image, in_mode, vjp

import tf_dynpool as dp

ONES = tf.ones([1, 9, 9, 1])
RAMP = image(range(81), 9, 9) / 81


def bounded(x=ONES, height=5, width=5):
    return dp.resize(x, [drawn(height), drawn(width)], size_bound=12)


def compiled(function):
    return in_mode("compiled", function)()


def weight_gradients(layer):
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(layer(bounded(tf.concat([RAMP, -RAMP], 3)))))
        return tape.gradient(loss, layer.trainable_variables)

    return step


def assert_as_eager(function):
    expected = tf.nest.flatten(function())
    for actual, eager in zip(tf.nest.flatten(compiled(function)), expected, strict=True):
        np.testing.assert_allclose(actual, eager, 1e-4, 1e-5, False, strict=True)


class StockOpTest(parameterized.TestCase):
    """The survey and tests/xla/test_bounded_models.py have many more of each kind."""

    def test_boolean_mask(self):
        def masked():
            x = tf.reshape(tf.range(8.0), [1, 2, 2, 2])
            y = dp.resize(x, [drawn(2), drawn(2)], size_bound=4)
            labels = tf.where(y[..., 0] > 1, 1, 255)
            kept = [tf.boolean_mask(t, labels != 255) for t in (labels, y)]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(*kept))
            return y[y > 0], tf.where(y[0, :, :, 0] > 2), loss

        values, places, loss = compiled(masked)
        self.assertEqual(values.numpy().tolist(), [1, 2, 3, 4, 5, 6, 7])
        self.assertEqual(places.numpy().tolist(), [[1, 0], [1, 1]])
        self.assertAlmostEqual(float(loss), np.log1p(np.exp(-1)), 6)

    def test_ones_like_and_exclusive_scans(self):
        def sums():
            y = bounded()
            scans = tf.cumsum(y, 1, exclusive=True), tf.math.cumprod(2 * y, 1, exclusive=True)
            return [tf.reduce_sum(t) for t in (tf.ones_like(y), *scans)]

        self.assertEqual(list(map(float, compiled(sums))), [25, 50, 155])

    def test_mirror_padding_of_a_static_axis(self):
        def padded():
            y = dp.resize(ONES, [drawn(5), 8], size_bound=12)
            return tf.pad(y, [[0, 0], [0, 0], [1, 1], [0, 0]], "REFLECT")

        np.testing.assert_array_equal(compiled(padded), np.ones([1, 5, 10, 1]))

    def test_sequences_and_diagonals(self):
        def results():
            y = bounded(RAMP)[..., 0]
            diagonals = tf.linalg.diag(y[0, 0]), tf.linalg.set_diag(y, -y[:, 0])
            return tf.reverse_sequence(y, [4], 1), *diagonals, tf.eye(tf.shape(y)[1])

        assert_as_eager(results)
        with self.assertRaisesRegex(ValueError, "reaches Unique"):
            compiled(lambda: tf.unique(tf.reshape(bounded(), [-1])))

    @parameterized.parameters(tf.add, lambda a, b: tf.concat([a, b], 3))
    def test_sizes_that_differ_do_not_join(self, join):
        def joined():
            y = bounded(height=7)
            return join(y, dp.resize(dp.max_pool2d(y, 2, 2, "VALID"), scale=2))

        assert_refused("compiled", "size 7 in one .* 6 in another", lambda: compiled(joined))

    def test_last_row_by_reversing(self):
        assert_as_eager(lambda: tf.reverse(bounded(RAMP), [1])[:, 0])

    def test_a_bound_that_is_no_multiple_of_the_stride(self):
        def skip_connection():
            y = dp.resize(RAMP, [drawn(8), drawn(12)], size_bound=66)
            skip = keras.layers.MaxPooling2D()(y)
            return tf.concat(
                [keras.layers.UpSampling2D()(keras.layers.MaxPooling2D()(skip)), skip], 3
            )

        assert_as_eager(skip_connection)

    def test_gradient_of_a_crop_to_an_aspect_ratio(self):
        layer = dp.layers.Resizing(3, 6, crop_to_aspect_ratio=True)
        assert_as_eager(lambda: vjp(lambda x: tf.sin(layer(bounded(x))), RAMP, None))

    def test_whole_shape_by_an_empty_index(self):
        self.assertEqual(compiled(lambda: tf.shape(bounded())[()]).numpy().tolist(), [1, 5, 5, 1])

    @parameterized.parameters((8, 6), (8, None))
    def test_ctc_loss(self, *size):
        model = keras.Sequential(
            [
                keras.Input([None, None, 1]),
                dp.layers.RandomResize([(8, 6), (10, 7)]),
                *([dp.layers.AdaptiveAveragePooling2D(size)] if size[1] else []),
                keras.layers.Lambda(lambda x: tf.reduce_mean(x, 1), output_shape=(size[1], 1)),
                keras.layers.Dense(4),
            ]
        )
        model.compile(keras.optimizers.SGD(0.1), "ctc", jit_compile=True)
        losses = model.fit(RAMP, tf.constant([[1, 2]]), epochs=6, verbose=0).history["loss"]
        self.assertLess(losses[-1], losses[0])


@pytest.mark.cpu_only
class OnTheCpuTest(parameterized.TestCase):
    """A GPU gets the layers in the survey, and fails on the crop with stock ops alone too."""

    @parameterized.named_parameters(
        ("depthwise", lambda: keras.layers.DepthwiseConv2D(3)),
        ("separable", lambda: keras.layers.SeparableConv2D(2, 3)),
        ("grouped", lambda: keras.layers.Conv2D(2, 3, groups=2)),
        ("dilated", lambda: keras.layers.Conv2D(2, 3, dilation_rate=2)),
    )
    def test_weight_gradients(self, make):
        assert_as_eager(weight_gradients(make()))

    def test_no_stock_max_pool_is_left_for_xla(self):
        """On a GPU its gradient, a select-and-scatter, does not compile on a bounded shape."""
        step = in_mode(
            "compiled", lambda x: vjp(lambda x: keras.layers.MaxPooling2D()(bounded(x)), x, None)
        )
        self.assertNotRegex(
            step.experimental_get_compiler_ir(RAMP)("hlo"), "(?i)select.?and.?scatter"
        )

    @parameterized.parameters(*LOWERINGS)
    def test_gradient_of_a_random_crop_without_a_bound(self, mode):
        def gradient(x):
            n = drawn(2)
            return vjp(lambda x: dp.resize(x[:, :n, :n], [4, 4]), x, None)[1]

        actual = in_mode(mode, gradient)(tf.ones([1, 3, 3, 1]))
        np.testing.assert_array_equal(actual, image([4, 4, 0, 4, 4, 0, 0, 0, 0], 3, 3))
