"""Odd values and unusual programs give eager's results on bounded shapes too."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import LOWERINGS, bounded_shape_warnings, lowering, vjp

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


def length(x):
    return tf.shape(x)[0]


class EdgeCaseTest(parameterized.TestCase):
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

    def test_nan_in_a_maximum(self):
        def extremes(x):
            return [reduce(x, 1) for reduce in (tf.reduce_max, tf.reduce_min, tf.argmax, tf.argmin)]

        nan = np.nan
        assert_as_eager(extremes, [[nan] * 7, [nan, *range(6)], [*range(6), nan], [-np.inf] * 7])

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

    @parameterized.named_parameters(
        ("switch_case", lambda x: tf.switch_case(length(x) % 2, [lambda: x, lambda: -x])),
        ("gradient_of_linspace", lambda x: vjp(lambda x: tf.linspace(x, x + 1, 3) ** 2, x, None)),
        ("chosen_width", lambda x: tf.reshape(x, [-1, tf.where(length(x) > 100, 8, 4)])),
        ("quotient_of_a_difference", lambda x: tf.range(12 // (length(x) - 3))),
        ("nan_times_a_mask", lambda x: (x - x) / x * tf.cast(tf.range(length(x)) > 1, x.dtype)),
    )
    def test_computed_sizes(self, function):
        for size in (4, 16):
            assert_as_eager(function, ramp(size))

    def test_floats_that_are_computed_from_a_size_round_as_in_eager_mode(self):
        def counts(x):
            n = tf.cast(length(x), tf.float32)
            floats = tf.math.ceil(n / 7), n / 1.1, tf.math.ceil(n * 0.1 * 10), n * 0.7 - 0.1 * n
            return [tf.cast(part, tf.int32) for part in (*floats, length(x) / 49)]

        bucketed = dp.bucketed(counts, [tf.TensorSpec([None])], growth=256)
        for x in map(tf.ones, range(257)):
            np.testing.assert_array_equal(bucketed(x), counts(x))

    def test_a_letterbox(self):
        def area(x):
            return tf.reduce_sum(tf.image.resize_with_pad(x, 224, 224))

        bucketed = dp.bucketed(area, [tf.TensorSpec([None, None, 1])], growth=256)
        for x in (tf.ones([100, width, 1]) for width in range(100, 256, 20)):
            np.testing.assert_allclose(bucketed(x), area(x), 1e-5)

    def test_a_hash_of_a_size_overflows(self):
        def hashed(x):
            n, wide = length(x), tf.cast(length(x), tf.int64)
            row = x[(n * 1103515245 + 12345) % n]
            return row, n * 2**28 >= 0, tf.range((wide * 6364136223846793005 + 1) % 5)

        assert_as_eager(hashed, ramp(9))

    def test_another_product_that_overflows_is_refused(self):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "Cast them to tf.int64"):
            in_buckets(lambda x: length(x) ** 3 * 100 % 7, ramp(999))

    @parameterized.parameters(*LOWERINGS)
    def test_a_call_that_fails_leaves_the_variables_alone(self, mode):
        total, table = tf.Variable(1.0), tf.Variable([1.0, 1])

        def update(x):
            total.assign(x[8])
            table.scatter_update(tf.IndexedSlices([x[8] + 2], [0]))

        bucketed = dp.bucketed(update, [tf.TensorSpec([None])], growth=16)
        with lowering(mode), self.assertRaisesRegex(tf.errors.InvalidArgumentError, "Index 8"):
            bucketed(ramp(8) + 1)
        self.assertEqual([float(total), *table.numpy()], [1, 1, 1])
        bucketed(ramp(9))
        self.assertEqual([float(total), *table.numpy()], [8, 10, 1])

    @parameterized.parameters(
        (8, "Index 8"), (12, "exceeds size_bound"), (0, r"invalid geometry.*size \[0\]")
    )
    def test_raising_midway_leaves_no_scratch_in_a_variable(self, size, message):
        """XLA writes a variable in place, and may use its memory for other things before that."""
        weights = [tf.Variable(tf.range(float(n))) for n in (1, 2, 3, 4, 6, 8, 10, 16, 32)]

        @tf.function(jit_compile=True)
        def update(x, size):
            y = dp.resize1d(
                x[:, None] + tf.add_n(list(map(tf.reduce_sum, weights))), size, size_bound=10
            )
            for weight in weights:
                weight.assign(tf.fill(weight.shape, tf.cumsum(y)[8, 0]))

        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
            update(ramp(8), tf.constant(size))
        for weight in weights:
            self.assertEqual(weight.numpy().tolist(), list(range(weight.shape[0])))

    def test_the_gradient_of_a_product_with_an_unknown_batch(self):
        def step(x, n):
            def product(x):
                y = dp.resize(x, [n, 3], size_bound=8)[..., 0]
                return tf.matmul(y, x[:1, :3, :, 0]) + tf.matmul(y, x[:, :3, :, 0])

            return vjp(product, x, None)

        specs = tf.TensorSpec([None, 4, 4, 1]), tf.TensorSpec([], tf.int32)
        compiled = tf.function(step, specs, jit_compile=True)
        for x in map(tf.constant, (ramp(1, 4, 4, 1), ramp(3, 4, 4, 1))):
            for actual, expected in zip(compiled(x, 5), step(x, 5), strict=True):
                np.testing.assert_allclose(actual, expected, 1e-5, strict=True)

    def test_the_gradient_of_an_empty_slice(self):
        def nothing(x):
            return tf.reduce_sum(tf.slice(x[-1][None, :2], [0, 0], [0, -1]), 0)

        assert_as_eager(lambda x: vjp(nothing, x, None), ramp(3, 3))

    def test_a_resize_in_a_branch_to_a_size_from_outside(self):
        def resized(x):
            rows = tf.shape(x)[1]
            return tf.cond(rows > 3, lambda: dp.resize(x, [rows, 4]), lambda: x[:, :, :4])

        for rows in (3, 7):
            assert_as_eager(resized, ramp(1, rows, 7, 2))

    def test_a_vectorized_bucketed_function(self):
        total = dp.bucketed(tf.reduce_mean, [tf.TensorSpec([None])])
        for wrap, warns in ((lambda f: f, 0), (tf.function, 0), (tf.function(jit_compile=True), 1)):
            with bounded_shape_warnings() as messages:
                totals = wrap(lambda x: tf.vectorized_map(total, x))(tf.constant(ramp(3, 7)))
            np.testing.assert_allclose(totals, [3, 10, 17], 1e-6)
            self.assertLen(messages, warns)

    def test_results_of_map_fn_that_do_not_stack(self):
        def heads(x):
            return tf.map_fn(lambda n: x[:n], tf.constant([3, 1]), fn_output_signature=x.dtype)

        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "do not stack"):
            in_buckets(heads, ramp(7))

    def test_a_range_that_runs_away_from_its_limit(self):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "needs a `delta`"):
            in_buckets(lambda x: tf.range(3, tf.shape(x)[0], 2), [1.0])
