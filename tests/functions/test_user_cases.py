"""What users run into with stock TensorFlow, and the right answer to each."""

import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    FLOATS,
    LOWERINGS,
    MODES,
    assert_identical,
    image,
    in_mode,
    variable,
    vjp,
)
from support.processes import count_compilations, run_python

import tf_dynpool as dp


class UserCaseTest(parameterized.TestCase):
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

    @parameterized.parameters(*FLOATS)
    def test_compiled_training_step_on_a_large_image(self, dtype):
        x = tf.cast(tf.random.stateless_uniform([1, 1024, 1024, 1], [3, 4], 0.5, 1), dtype)
        # A power of two, since XLA skips the rounding of a product in 16 bits.
        weight = variable(tf.fill(x.shape, tf.constant(2, dtype)))

        def step(resize):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((resize(weight * x, [2048, 2048]) - 0.25) ** 2)
            return tf.cast(tape.gradient(loss, weight), tf.float64)

        tolerance = {tf.float16: 2e-3, tf.bfloat16: 2e-2}.get(dtype, 1e-6)
        compiled = in_mode("compiled", step)(dp.resize).numpy()
        self.assertGreater(compiled.min(), 1)
        np.testing.assert_allclose(compiled, step(dp.resize), rtol=tolerance)
        np.testing.assert_allclose(compiled, step(tf.image.resize), rtol=tolerance)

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

    @parameterized.parameters(*FLOATS)
    def test_compiled_resize_gradient(self, dtype):
        gradient = in_mode("compiled", lambda x: vjp(lambda x: dp.resize(x, [4, 4]), x, None)[1])
        assert_identical(gradient(image(range(4), 2, 2, dtype)), image([4] * 4, 2, 2, dtype))

    @parameterized.parameters(*MODES)
    def test_second_derivative_of_a_resize(self, mode):
        def first(x):
            return vjp(lambda x: dp.resize(x, [4, 4]) ** 2, x, None)[1]

        second = in_mode(mode, lambda x: vjp(first, x, None)[1])
        assert_identical(second(image(range(4), 2, 2)), image([8] * 4, 2, 2))

    def test_compiled_pool_gradient_with_op_determinism(self):
        printed = run_python("""
            import tensorflow as tf, tf_dynpool as dp
            tf.config.experimental.enable_op_determinism()

            @tf.function(jit_compile=True)
            def gradient(x):
                return tf.gradients(dp.max_pool2d(x, 2, 1, "VALID"), x)[0]

            x = tf.reshape([1.0, 5, 2, 0, 0, 0], [1, 2, 3, 1])
            print(gradient(x).numpy().ravel().tolist())
        """)
        self.assertEqual(printed.strip(), "[0.0, 2.0, 0.0, 0.0, 0.0, 0.0]")

    @parameterized.parameters(*MODES)
    def test_explicit_padding_and_channels_first(self, mode):
        x = tf.random.stateless_normal([2, 6, 7, 3], [7, 8])
        padding = [[0, 0], [2, 1], [0, 2], [0, 0]]
        padded = in_mode(mode, lambda x: dp.max_pool2d(x, 3, 2, padding))
        assert_identical(padded(x), tf.nn.max_pool2d(x, 3, 2, padding))
        channels_first = in_mode(mode, lambda x: dp.max_pool2d(x, 3, 2, "SAME", "NCHW"))
        assert_identical(
            channels_first(tf.transpose(x, [0, 3, 1, 2])),
            tf.transpose(tf.nn.max_pool2d(x, 3, 2, "SAME"), [0, 3, 1, 2]),
        )

    @parameterized.parameters(*MODES)
    def test_ceil_mode(self, mode):
        pool = in_mode(mode, lambda x: dp.max_pool2d(x, 2, 2, "VALID", ceil_mode=True))
        expected = image([6, 8, 9, 16, 18, 19, 21, 23, 24], 3, 3)
        assert_identical(pool(image(range(25), 5, 5)), expected)

    @parameterized.parameters(*MODES)
    def test_align_corners(self, mode):
        resize = in_mode(mode, lambda x: dp.resize(x, [1, 4], align_corners=True))
        assert_identical(resize(image([0, 3], 1, 2)), image([0, 1, 2, 3], 1, 4))

    @parameterized.parameters(*MODES)
    def test_mixed_precision(self, mode):
        x = tf.cast(tf.random.stateless_normal([1, 5, 6, 3], [9, 10]), tf.float16)
        resize = in_mode(mode, lambda x: dp.resize(x, [11, 7], dtype=tf.float16))
        assert_identical(resize(x), tf.cast(tf.image.resize(x, [11, 7]), tf.float16))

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

    @parameterized.parameters(*ALL_MODES)
    def test_forward_mode_through_a_resize(self, mode):
        def push_forward(x, tangent):
            with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
                y = dp.resize(x, [4, 4])
            return accumulator.jvp(y)

        tangent = image([8, 0, 4, 16], 2, 2)
        actual = in_mode(mode, push_forward)(image(range(4), 2, 2), tangent)
        assert_identical(actual, tf.image.resize(tangent, [4, 4]))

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

    @parameterized.product(mode=LOWERINGS, options=({"antialias": True}, {"method": "bicubic"}))
    def test_compiled_filters(self, mode, options):
        x = tf.random.stateless_uniform([1, 20, 20, 3], [4, 4])
        compiled = in_mode(mode, lambda x: dp.resize(x, [7, 33], **options))(x)
        np.testing.assert_allclose(compiled, dp.resize(x, [7, 33], **options), atol=1e-6)


@parameterized.parameters(*ALL_MODES)
class FamilyTest(parameterized.TestCase):
    def test_area_keeps_a_flat_row_flat(self, mode):
        row = tf.constant(40000, tf.uint16, [1, 4032, 1])
        y = in_mode(mode, lambda x: dp.resize(x, [1, 3840], "area", dtype=tf.uint16))(row)
        assert_identical(y, row[:, :3840])

    def test_a_fitted_image_keeps_a_row(self, mode):
        fit = in_mode(mode, lambda x: dp.resize(x, [8, 8], preserve_aspect_ratio=np.array(True)))
        self.assertEqual(fit(tf.ones([1, 100, 1])).shape, [1, 8, 1])

    def test_a_nan_spoils_only_what_its_filter_reaches(self, mode):
        row = image([0] * 4 + [np.nan] + [0] * 4, 1, 9)
        y = in_mode(mode, lambda x: dp.resize(x, [1, 9], "bicubic"))(row)
        np.testing.assert_array_equal(np.flatnonzero(np.isnan(y)), [3, 4, 5])

    def test_a_row_along_the_depth(self, mode):
        y = in_mode(mode, lambda x: dp.resize3d(x, [4, 1, 1]))(
            tf.reshape([0.0, 4.0], [1, 2, 1, 1, 1])
        )
        np.testing.assert_array_equal(np.ravel(y), [0, 1, 3, 4])

    def test_argmax_of_a_volume(self, mode):
        pool = in_mode(mode, lambda x: dp.max_pool_with_argmax(x, 2, 2, "VALID", "NDHWC", None))
        assert_identical(
            pool(tf.reshape(tf.range(8.0), [1, 2, 2, 2, 1])).argmax, np.full([1] * 5, 7)
        )

    def test_a_bool_mask(self, mode):
        y = in_mode(mode, lambda x: dp.resize(x, [1, 4], "nearest"))(image([1, 0], 1, 2, tf.bool))
        np.testing.assert_array_equal(np.ravel(y), np.array([1, 1, 0, 0], bool), strict=True)

    def test_the_second_gradient_of_a_crop(self, mode):
        def gradient(x):
            return vjp(
                lambda x: dp.crop_and_resize(x, [[0, 0, 1, 0.25]], [0], [1, 2]) ** 2, x, None
            )[1]

        # The two samples are a and (3 a + b) / 4.
        first, second = in_mode(mode, lambda x: vjp(gradient, x, None))(image([4, 8], 1, 2))
        assert_identical(first, image([8 + 7.5, 2.5], 1, 2))
        assert_identical(second, image([2 + 1.5, 0.5], 1, 2))
