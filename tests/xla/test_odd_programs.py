"""Odd values and unusual programs give eager's results on bounded shapes too."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import vjp

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only


def in_buckets(function, *inputs):
    """Every axis varies, but for the channels of images. A length of 7 has a bucket of 8."""
    inputs = [tf.constant(x) for x in inputs]
    shapes = [[None if axis < 3 else n for axis, n in enumerate(x.shape)] for x in inputs]
    specs = [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, inputs, strict=True)]
    return dp.bucketed(function, specs)(*inputs)


def assert_as_eager(function, *inputs):
    actual, expected = in_buckets(function, *inputs), function(*map(tf.constant, inputs))
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, e, 1e-5, 1e-6, strict=True)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class OddProgramTest(parameterized.TestCase):
    def test_a_mask_of_a_fixed_size_that_is_computed_from_a_bounded_tensor(self):
        def selections(x):
            by_sum = tf.boolean_mask([1.0, 2, 3], tf.range(3.0) < tf.reduce_sum(x) - 1)
            largest = tf.reduce_max(x)
            return tf.where([largest > 1]), tf.where([largest > 9]), by_sum

        assert_as_eager(selections, [1.0, 2])

    def test_a_convolution_beside_a_branch_with_another_size(self):
        def either(x, y):
            convolved = tf.nn.conv2d(x, tf.ones([1, 1, 2, 2]), 1, "SAME")
            return tf.cond(tf.shape(y)[1] > 3, lambda: convolved, lambda: y)

        assert_as_eager(either, ramp(2, 7, 9, 2), ramp(2, 4, 7, 2))

    def test_a_row_of_logits_that_is_masked_throughout(self):
        def probabilities(x):
            dense = tf.nn.softmax_cross_entropy_with_logits(tf.ones_like(x) / 7, x)
            sparse = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(x, 1), x)
            gradient = vjp(lambda x: tf.nn.log_softmax(x)[:, 0], x, None)
            return tf.nn.softmax(x), dense, sparse, gradient

        logits = ramp(7, 7) / 9
        logits[2] = tf.float32.min
        assert_as_eager(probabilities, logits)

    def test_a_sort_keeps_nan(self):
        x = [3.0, 1, 2, 4, 6, 5, np.nan]
        np.testing.assert_array_equal(in_buckets(tf.sort, x), np.sort(x))

    def test_pools_whose_arguments_have_the_same_entries(self):
        def sums(x):
            pools = dp.max_pool2d(x, 2, [2, 1], "VALID"), dp.max_pool2d(x, [2, 2], 1, "VALID")
            return [tf.cumsum(pooled, 1) for pooled in pools]

        assert_as_eager(sums, ramp(1, 5, 4, 1))

    def test_a_size_that_changes_in_two_nested_loops(self):
        def total(x):
            def outer(i, total):
                y = x[i:]
                _, z = tf.while_loop(
                    lambda j, _: j < 2,
                    lambda j, z: (j + 1, z[1:] * tf.reduce_sum(tf.cumsum(y))),
                    (0, y),
                    (tf.TensorShape([]), tf.TensorShape([None])),
                )
                return i + 1, total + tf.reduce_sum(z)

            return tf.while_loop(lambda i, _: i < 1, outer, (0, 0.0))[1]

        self.assertEqual(float(in_buckets(total, [1.0, 2, 3, 4])), 2800)

    def test_the_trace_of_a_vectorized_bucketed_function_ends(self):
        total = dp.bucketed(tf.reduce_sum, [tf.TensorSpec([None])])
        totals = tf.function(lambda x: tf.vectorized_map(total, x))
        self.assertEqual(totals.get_concrete_function(ramp(3, 7)).output_shapes, [3])

    def test_a_range_that_runs_away_from_its_limit(self):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "needs a `delta`"):
            in_buckets(lambda x: tf.range(3, tf.shape(x)[0], 2), [1.0])
