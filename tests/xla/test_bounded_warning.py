"""The warning follows a bounded tensor wherever it goes, and no further."""

import tempfile
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, vjp

import tf_dynpool as dp
from tf_dynpool._rewrite.flow import RULES

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_normal([2, 9, 9, 4], [2, 2])
KERNEL = tf.random.stateless_normal([3, 3, 4, 4], [3, 3]).numpy() / 6
SPECS = tf.TensorSpec([None, None, None, 4]), tf.TensorSpec([], tf.int32)


def bounded(x, n):
    return dp.resize(x, [n, n], size_bound=12)


def stock(x):
    """An op without a rule, to a fixed size."""
    return tf.image.extract_glimpse(x, [5, 5], [[0.0, 0]] * 2, noise="zero")


def along(x, axis):
    """The same, on one axis of `x` alone."""
    others = [other for other in range(x.shape.rank) if other != axis]
    return tf.unique(tf.reduce_sum(x, others))[0]


def conv(x):
    return tf.tanh(tf.nn.conv2d(x, KERNEL, 1, "SAME"))


def warnings_of(function):
    with bounded_shape_warnings() as messages:
        tf.function(function, autograph=False).get_concrete_function(*SPECS)
    return messages


def carried(body, x):
    invariants = tf.TensorShape([]), x.shape
    return tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, body(x)), (0, x), invariants)[1]


def ours_then(function):
    return lambda x, n: function(bounded(x, n))


WARNS = {
    "through_ops": ours_then(lambda y: stock(conv(tf.nn.max_pool2d(y, 2, 2, "SAME")) + 1)),
    "through_our_ops": ours_then(lambda y: stock(dp.resize(dp.avg_pool(y, 2, 2, "SAME"), scale=2))),
    "through_a_shape": ours_then(lambda y: stock(tf.ones(tf.shape(y)))),
    "through_reshapes": ours_then(lambda y: stock(tf.reshape(y, [2, -1, 1, 4]))),
    "through_a_gradient": ours_then(
        lambda y: stock(vjp(lambda y: dp.resize(y, [3, 3]), y, None)[1])
    ),
    "from_a_pool": lambda x, n: stock(dp.max_pool2d(x, n, 1, "VALID", size_bound=12)),
    "on_one_axis": lambda x, n: stock(dp.resize(x, [4, n], size_bound=12)),
    "into_a_function": ours_then(tf.function(stock)),
    "out_of_a_function": lambda x, n: stock(tf.function(bounded)(x, n)),
    "into_a_branch": lambda x, n: (lambda y: tf.cond(n > 3, lambda: stock(y), lambda: stock(x)))(
        bounded(x, n)
    ),
    "out_of_a_branch": lambda x, n: stock(tf.switch_case(n, [lambda: x, lambda: bounded(x, n)])),
    "out_of_a_loop": lambda x, n: stock(carried(lambda x: bounded(x, n), x)),
    "into_the_next_iteration": lambda x, n: carried(lambda x: bounded(stock(x), n), x),
    "through_map_fn": ours_then(lambda y: stock(tf.map_fn(tf.square, y))),
}

QUIET = {
    "beside_the_bounded_tensor": lambda x, n: (bounded(x, n), stock(x)),
    "without_a_bound": lambda x, n: (bounded(x, n), stock(dp.resize(x, [n, n]))),
    "constant_size": lambda x, n: stock(dp.resize(x, [7, 7], size_bound=12)),
    "size_from_a_static_shape": lambda x, n: stock(dp.resize(x, tf.shape(x)[1:3], size_bound=12)),
    "fixed_size_again": ours_then(lambda y: stock(dp.resize(conv(y), [6, 6]))),
    "size_of_the_input_again": lambda x, n: stock(dp.resize(bounded(x, n), tf.shape(x)[1:3])),
    "reduced": lambda x, n: stock(x * tf.reduce_mean(bounded(x, n), [1, 2], keepdims=True)),
    "unknown_batch": ours_then(lambda y: along(y, 0)),
    "unknown_batch_reduced": ours_then(lambda y: along(tf.reduce_mean(y, [1, 2]), 0)),
    "batch_from_the_shape": ours_then(lambda y: along(tf.ones([tf.shape(y)[0], 4]), 0)),
    "static_axis": lambda x, n: along(dp.resize(x, [4, n], size_bound=12), 1),
    "transposed": ours_then(lambda y: along(tf.transpose(y, [1, 2, 0, 3]), 2)),
    "same_pool_with_any_window": lambda x, n: stock(dp.max_pool2d(x, n, 1, "SAME", size_bound=12)),
}


class FlowTest(parameterized.TestCase):
    @parameterized.named_parameters(*WARNS.items())
    def test_warns(self, function):
        self.assertRegex("\n".join(warnings_of(function)), "size_bound reaches ExtractGlimpse")

    @parameterized.named_parameters(*QUIET.items())
    def test_is_quiet(self, function):
        self.assertEqual(warnings_of(function), [])

    @parameterized.parameters(lambda f: f, lambda f: tf.function(f, autograph=False))
    def test_names_the_line_and_a_way_out(self, wrap):
        (message,) = warnings_of(ours_then(wrap(stock)))
        line = stock.__code__.co_firstlineno + 2
        self.assertRegex(message, f"test_bounded_warning.py:{line}\\).*dp.resize to a fixed size")

    def test_a_failure_of_the_analysis_becomes_a_warning(self):
        broken = mock.patch.dict(RULES, Tanh=RULES["Tanh"]._replace(apply=lambda op: 1 / 0))
        function = tf.function(ours_then(lambda y: conv(y[:, ::-1])), autograph=False)
        with broken, bounded_shape_warnings() as messages:
            actual = function(X, tf.constant(5))
        self.assertRegex(*messages, "was not checked.*ZeroDivisionError")
        np.testing.assert_allclose(actual, function.python_function(X, 5), atol=1e-6)

    def test_a_trace_that_is_reused(self):
        inner = tf.function(bounded, input_signature=SPECS)
        self.assertEqual(warnings_of(inner), [])
        self.assertLen(warnings_of(lambda x, n: stock(inner(x, n))), 1)
        self.assertEqual(inner.experimental_get_tracing_count(), 1)

    def test_a_function_that_was_saved_in_this_process(self):
        module = tf.Module()
        module.bounded = tf.function(bounded, input_signature=SPECS)
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        self.assertLen(warnings_of(lambda x, n: stock(loaded.bounded(x, n))), 1)
