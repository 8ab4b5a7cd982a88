"""Derivatives against numeric differences, and through TensorFlow's transforms."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import MODES, in_mode, vjp

import tf_dynpool as dp

# Distinct values far enough apart that a numeric step changes no winner.
X = tf.constant(np.random.default_rng(0).permutation(40).reshape(1, 4, 5, 2) / 40)

FUNCTIONS = {
    "pool": lambda x: dp.max_pool2d(x, tf.constant([3, 2]), [1, 2], "VALID"),
    "resize": lambda x: dp.resize(x, tf.constant([7, 3]), dtype=tf.float64),
    "scale": lambda x: dp.resize(x, scale=tf.constant(1.5), dtype=tf.float64),
}


def derivative(function, order):
    if order == 0:
        return lambda x: tf.sin(function(tf.sin(x)))
    return lambda x: vjp(derivative(function, order - 1), x, None)[1]


class GradientTest(parameterized.TestCase):
    @parameterized.product(mode=MODES, name=tuple(FUNCTIONS), order=(1, 2, 3))
    def test_matches_numeric_differences(self, mode, name, order):
        direction = np.random.default_rng(order).standard_normal(X.shape)
        lower = derivative(FUNCTIONS[name], order - 1)
        numeric = tf.reduce_sum(lower(X + 1e-6 * direction) - lower(X - 1e-6 * direction)) / 2e-6
        analytic = in_mode(mode, derivative(FUNCTIONS[name], order))(X)
        np.testing.assert_allclose(tf.reduce_sum(analytic * direction), numeric, rtol=1e-6)

    @parameterized.product(mode=MODES, name=tuple(FUNCTIONS))
    def test_forward_mode(self, mode, name):
        function, tangent = FUNCTIONS[name], tf.cos(100 * X)

        def push_forward(x, tangent):
            with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
                y = function(x)
            return accumulator.jvp(y)

        numeric = (function(X + 1e-6 * tangent) - function(X)) / 1e-6
        np.testing.assert_allclose(in_mode(mode, push_forward)(X, tangent), numeric, atol=1e-8)

    @parameterized.parameters(*FUNCTIONS)
    def test_jacobian_and_vectorized_map(self, name):
        function = FUNCTIONS[name]
        with tf.GradientTape() as tape:
            tape.watch(X)
            y = function(X)
        # Both ops are linear in their input, given the winners.
        np.testing.assert_allclose(tf.tensordot(tape.jacobian(y, X), X, 4), y, atol=1e-12)
        mapped = tf.vectorized_map(function, tf.stack([X, -X]))
        np.testing.assert_array_equal(mapped, [y, function(-X)])

    @parameterized.parameters("graph", "compiled")
    def test_tape_outside_the_function(self, mode):
        def network(pool, resize, x, k):
            return resize(pool(x, k, 1, "VALID"), [k * 3, 4])

        ours = in_mode(mode, lambda x, k: network(dp.max_pool2d, dp.resize, x, k))
        for k in (2, 3):
            _, actual = vjp(lambda x, k=k: ours(x, tf.constant(k)), X, None)
            _, expected = vjp(
                lambda x, k=k: network(tf.nn.max_pool2d, tf.image.resize, x, k), X, None
            )
            np.testing.assert_allclose(actual, expected, rtol=1e-6)

    @parameterized.product(mode=("graph", "compiled"), order=(1, 2))
    def test_through_branches_that_compute_their_geometry(self, mode, order):
        def branch(x, k):
            # TensorFlow compiles a branch's second derivative only if its shapes are static.
            padding, size = ("VALID", [k, 5]) if order == 1 else ("SAME", [3, 5])
            return dp.resize(dp.max_pool2d(x, [k, 2], 1, padding), size, dtype=tf.float64)

        def gradient(x, k):
            def function(x):
                return tf.cond(k > 2, lambda: branch(x, k), lambda: branch(-x, k))

            return derivative(function, order)(x)

        for k in map(tf.constant, (2, 3)):
            np.testing.assert_allclose(in_mode(mode, gradient)(X, k), gradient(X, k), atol=1e-12)

    @parameterized.parameters("graph", "compiled")
    def test_through_a_loop_whose_window_grows(self, mode):
        def body(k, x):
            return k + 1, dp.resize(dp.max_pool2d(x, k, 2, "SAME"), [4, 5], dtype=tf.float64)

        def loop(x):
            return tf.while_loop(lambda k, _: k < 4, body, (1, x), maximum_iterations=3)[1]

        gradient = derivative(loop, 1)
        np.testing.assert_allclose(in_mode(mode, gradient)(X), gradient(X), atol=1e-12)

    def test_no_gradient_flows_to_the_geometry(self):
        scale = tf.Variable(1.5)
        with tf.GradientTape() as tape:
            y = dp.resize(X, scale=scale)
        self.assertIsNone(tape.gradient(y, scale))

    def test_integer_images_have_no_gradient(self):
        @tf.function
        def gradients(x):
            return tf.gradients(dp.resize(tf.cast(x, tf.uint8), [2, 2]), x)

        self.assertEqual(gradients(X), [None])
