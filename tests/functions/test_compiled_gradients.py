"""Derivatives that stock TensorFlow gets wrong or refuses, mostly under XLA."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    FLOATS,
    MODES,
    assert_identical,
    image,
    in_mode,
    variable,
    vjp,
)
from support.processes import run_python

import tf_dynpool as dp


class CompiledGradientTest(parameterized.TestCase):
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

    @parameterized.parameters(*ALL_MODES)
    def test_forward_mode_through_a_resize(self, mode):
        def push_forward(x, tangent):
            with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
                y = dp.resize(x, [4, 4])
            return accumulator.jvp(y)

        tangent = image([8, 0, 4, 16], 2, 2)
        actual = in_mode(mode, push_forward)(image(range(4), 2, 2), tangent)
        assert_identical(actual, tf.image.resize(tangent, [4, 4]))


@parameterized.parameters(*ALL_MODES)
class CropGradientTest(parameterized.TestCase):
    def test_the_second_gradient_of_a_crop(self, mode):
        def gradient(x):
            return vjp(
                lambda x: dp.crop_and_resize(x, [[0, 0, 1, 0.25]], [0], [1, 2]) ** 2, x, None
            )[1]

        # The two samples are a and (3 a + b) / 4.
        first, second = in_mode(mode, lambda x: vjp(gradient, x, None))(image([4, 8], 1, 2))
        assert_identical(first, image([8 + 7.5, 2.5], 1, 2))
        assert_identical(second, image([2 + 1.5, 0.5], 1, 2))
