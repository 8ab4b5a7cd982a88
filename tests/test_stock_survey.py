"""What XLA does with stock ops on a bounded shape, and that the warning matches.

If a TensorFlow upgrade moves a case, change stock_cases.py, the hazards in
_bounded_warning.py and the table in docs/jit_compile.md together.
"""

import numpy as np
import pytest
import stock_cases
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, vjp

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_normal([2, 9, 9, 4], [1, 1])
SIZES = ([5, 8], [6, 7], [12, 12])


def each(cases):
    return parameterized.named_parameters(*cases.items())


def forward(function, x, size):
    y = function(dp.resize(x, size, size_bound=12))
    # To read back a result whose size XLA got wrong can abort the process.
    weights = tf.cos(tf.cast(tf.range(tf.size(y)), tf.float32))
    return [tf.reduce_sum(tf.reshape(y, [-1]) * weights)]


def gradient(function, x, size):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.sin(function(dp.resize(x, size, size_bound=12))))
    return tape.gradient(loss, [x, *tape.watched_variables()])


def both(*arguments):
    return forward(*arguments) + gradient(*arguments)


def gradient_of_stock_ops_alone(function, x, size):
    """Our gradient op would refuse a `grad` of the wrong size, which hides the silent case."""
    y = dp.resize(x, size, size_bound=12)
    _, to_y = vjp(lambda y: tf.sin(function(y)), y, None)
    return [100 * tf.reduce_mean(to_y * tf.cumsum(to_y, 1))]


def survey(step, function):
    """Says "right", "wrong" or "fails", and whether tracing warned."""
    compiled = tf.function(lambda x, size: step(function, x, size), jit_compile=True)
    with bounded_shape_warnings() as messages:
        compiled.get_concrete_function(X, tf.constant(SIZES[0]))
    for size in map(tf.constant, SIZES):
        try:
            actual = compiled(X, size)
        except tf.errors.OpError:
            return "fails", bool(messages)
        for ours, expected in zip(actual, step(function, X, size), strict=True):
            if not np.allclose(ours, expected, rtol=1e-3, atol=1e-3):
                return "wrong", bool(messages)
    return "right", bool(messages)


class StockSurveyTest(parameterized.TestCase):
    @each(stock_cases.RIGHT)
    def test_right_and_quiet(self, function):
        self.assertEqual(survey(both, function), ("right", False))

    @each(stock_cases.WRONG_FORWARD)
    def test_wrong_forward_warns(self, function):
        self.assertEqual(survey(forward, function), ("wrong", True))

    @each(stock_cases.WRONG_GRADIENT)
    def test_wrong_gradient_warns(self, function):
        self.assertEqual(survey(forward, function), ("right", False))
        self.assertEqual(survey(gradient_of_stock_ops_alone, function), ("wrong", True))

    @each(stock_cases.FAILS_FORWARD | stock_cases.FAILS_IN_THIS_VERSION)
    def test_fails(self, function):
        step = forward if function in stock_cases.FAILS_FORWARD.values() else both
        self.assertEqual(survey(step, function)[0], "fails")

    @each(stock_cases.FAILS_GRADIENT)
    def test_gradient_fails(self, function):
        self.assertEqual(survey(forward, function), ("right", False))
        self.assertEqual(survey(gradient, function)[0], "fails")
