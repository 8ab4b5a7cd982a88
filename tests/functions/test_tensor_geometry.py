"""Windows and sizes that are known only when the program runs."""

import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import (
    LOWERINGS,
    assert_identical,
    image,
    in_mode,
    variable,
    vjp,
)
from support.processes import count_compilations

import tf_dynpool as dp


class TensorGeometryTest(parameterized.TestCase):
    @parameterized.parameters("graph", "compiled")
    def test_random_window(self, mode):
        x = tf.reshape(tf.range(75, dtype=tf.int64), [1, 5, 5, 3])

        def pool(x):
            k = tf.random.uniform([], 1, 3, tf.int32)
            y = dp.max_pool2d(x, [k], 1, "SAME")
            self.assertEqual(y.shape, [1, 5, 5, 3])
            return k, y

        pool, seen = in_mode(mode, pool), set()
        for _ in range(40):
            k, y = pool(x)
            assert_identical(y, tf.nn.max_pool2d(x, int(k), 1, "SAME"))
            seen.add(int(k))
        self.assertEqual(seen, {1, 2})

    def test_float_scale_with_unknown_size_survives_saving(self):
        module = tf.Module()
        module.halve = tf.function(
            lambda x: dp.resize(x, scale=[0.5, 1]),
            input_signature=[tf.TensorSpec([1, None, None, 3])],
            jit_compile=True,
        )

        def check(halve):
            for height, halved in ((4, 2), (5, 2), (1, 1)):
                x = tf.random.stateless_normal([1, height, 4, 3], [height, 0])
                assert_identical(halve(x), tf.image.resize(x, [halved, 4]))

        check(module.halve)
        self.assertEqual(module.halve.experimental_get_tracing_count(), 1)
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            check(tf.saved_model.load(folder).halve)

    @parameterized.product(mode=("graph", "compiled"), other_height=(6, None))
    def test_size_from_another_tensor(self, mode, other_height):
        specs = [
            tf.TensorSpec([2, 4, 4, 3]),
            tf.TensorSpec([None, other_height, None, 1]),
            tf.TensorSpec([1], tf.int32),
        ]

        @tf.function(input_signature=specs, jit_compile=mode == "compiled")
        def step(x, other, width):
            size = tf.concat([tf.shape(other)[1:2], width], 0)
            y, gradient = vjp(lambda x: dp.resize(x, size), x, None)
            self.assertEqual(y.shape.as_list(), [2, other_height, None, 3])
            return y, gradient

        x = tf.random.stateless_normal([2, 4, 4, 3], [1, 2])
        y, gradient = step(x, tf.zeros([1, 6, 2, 1]), tf.constant([9]))
        expected, expected_gradient = vjp(lambda x: tf.image.resize(x, [6, 9]), x, None)
        assert_identical(y, expected)
        np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-6)

    def test_output_shape_without_running(self):
        shape = dp.pool_output_shape((None, 32, None, 3), 3, 2, "VALID", dilations=2)
        self.assertIsInstance(shape, tf.TensorShape)
        self.assertEqual(shape.as_list(), [None, 14, None, 3])

    @pytest.mark.cpu_only
    def test_window_from_a_variable_compiles_once(self):
        program = """
            import tensorflow as tf, tf_dynpool as dp
            step, x = tf.Variable(0), tf.random.normal([1, 9, 9, 2])

            @tf.function(jit_compile=True)
            def pool(x):
                y = dp.max_pool2d(x, 2 + step // 100, 1, "SAME")
                step.assign_add(70)
                return y

            for start in range(0, 700, 70):
                expected = tf.nn.max_pool2d(x, 2 + start // 100, 1, "SAME")
                assert tf.reduce_all(pool(x) == expected)
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 1)

    def test_loop_counter_as_window(self):
        x = tf.random.stateless_normal([2, 8, 8, 3], [5, 6])

        @tf.function(jit_compile=True)
        def accumulate(x):
            total = tf.zeros_like(x)
            for k in tf.range(1, 6):
                total += dp.max_pool2d(x, k, 1, "SAME")
            return total

        assert_identical(accumulate(x), sum(tf.nn.max_pool2d(x, k, 1, "SAME") for k in range(1, 6)))

    def test_decoded_image_of_unknown_rank(self):
        pixels = np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8)
        files = tf.data.Dataset.from_tensors(tf.io.encode_png(pixels))
        resized = files.map(lambda file: dp.resize(tf.io.decode_image(file), [8, 8]))
        assert_identical(resized.get_single_element(), tf.image.resize(pixels, [8, 8]))

    @parameterized.parameters(*LOWERINGS)
    def test_training_at_a_random_size(self, mode):
        x = tf.random.stateless_normal([2, 16, 16, 3], [1, 1])
        kernel = variable(tf.random.stateless_normal([3, 3, 3, 4], [2, 2]))

        def step(resize):
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = tf.reduce_mean(tf.nn.conv2d(resize(x), kernel, 1, "SAME") ** 2)
            return loss, *tape.gradient(loss, [x, kernel])

        def at_a_random_size():
            size = tf.random.uniform([2], 8, 33, tf.int32)
            return size, step(lambda x: dp.resize(x, size, size_bound=32))

        compiled = in_mode(mode, at_a_random_size)
        for _ in range(6):
            size, results = compiled()
            for pair in zip(results, step(lambda x: tf.image.resize(x, size)), strict=True):
                np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5)

    @parameterized.parameters(*LOWERINGS)
    def test_resize_after_a_crop_by_a_computed_length(self, mode):
        def crop_and_resize(row):
            length = tf.size(tf.where(tf.reshape(row, [-1]) < 4))
            return dp.resize(row[:, :, :length], [1, 4])

        actual = in_mode(mode, crop_and_resize)(image(range(8), 1, 8))
        assert_identical(actual, image(range(4), 1, 4))

    @parameterized.parameters(False, True)
    def test_adaptive_pools_of_an_unknown_size(self, compiled):
        def traced(function, shape):
            step = tf.function(function, jit_compile=compiled)
            return step.get_concrete_function(tf.TensorSpec(shape))

        average = traced(lambda x: dp.adaptive_avg_pool(x, [1, 3]), [1, None, None, 1])
        assert_identical(average(image(range(5), 1, 5)), image([0.5, 2, 3.5], 1, 3))

        dense = keras.layers.Dense(2)
        pyramid = traced(lambda x: dp.spatial_pyramid_pool(x, [1, 2, 4]), [None, None, None, 8])
        self.assertEqual(pyramid.output_shapes.as_list(), [None, 168])
        model = traced(lambda x: dense(pyramid(x)), [None, None, None, 8])
        self.assertEqual(model(tf.ones([3, 9, 5, 8])).shape, [3, 2])
