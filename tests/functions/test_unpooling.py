"""`max_unpool`, against the gradient of the pool and against NumPy."""

import functools
from unittest import mock

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    LOWERINGS,
    MODES,
    assert_identical,
    assert_refused,
    derivatives,
    drawn,
    in_layout,
    in_mode,
    modes_and,
    random_data,
    vjp,
)
from support.cases import CASES, Pool, seeded
from tensorflow.python.ops.parallel_for import pfor

import tf_dynpool as dp

X = tf.constant(np.random.default_rng(0).standard_normal((2, 7, 6, 3)), tf.float32)


def pool_and_unpool(x, counts_batch=False, accumulate=True):
    options = {"include_batch_in_index": counts_batch}
    pooled, argmax = dp.max_pool_with_argmax(x, 3, 2, "SAME", **options)
    return dp.max_unpool(pooled, argmax, x, accumulate=accumulate, **options)


class UnpoolTest(parameterized.TestCase):
    @modes_and((tf.float32, tf.float16, tf.int32, tf.uint8))
    def test_is_the_gradient_of_the_pool(self, mode, dtype):
        rng = seeded(mode, dtype)
        for i in range(CASES[mode] // 2):
            case, counts_batch = Pool.draw(rng), i % 2
            x = tf.constant(random_data(rng, case.shape, tf.float32, "ties"))
            maximum = case.maximum(*case.geometry())
            values = tf.constant(rng.integers(2, size=maximum(x).shape), tf.float32)

            def unpool(x, data_format):
                options = {"include_batch_in_index": counts_batch}
                arguments = case.arguments(*case.geometry()) | {"data_format": data_format}
                argmax = dp.max_pool_with_argmax(x, **arguments, **options).argmax
                given = (
                    tf.experimental.numpy.moveaxis(values, -1, 1) if case.channels_first else values
                )
                return dp.max_unpool(tf.cast(given, dtype), argmax, x, **options)

            actual = in_mode(mode, in_layout(unpool, case.channels_first))(x)
            sums = vjp(maximum, x, values)[1]
            assert_identical(actual, tf.cast(tf.cast(sums, tf.int32), dtype), str(case))

    @modes_and((False, True))
    def test_any_indices_and_their_gradients(self, mode, accumulate):
        rng = seeded(mode, tf.float32, accumulate)
        argmax, like = rng.integers(-1, 12, (3, 5, 4)), tf.zeros([3, 6, 2], tf.bool)
        values, grad = (np.float32(rng.integers(1, 99, x.shape)) for x in (argmax, like))
        matrix = np.zeros((3, 12, 20), np.float32)
        for (example, place), index in np.ndenumerate(argmax.reshape(3, 20)):
            if index >= 0:
                matrix[example, index] *= accumulate
                matrix[example, index, place] = 1

        def step(values, argmax):
            unpool = functools.partial(
                dp.max_unpool, argmax=argmax, like=like, accumulate=accumulate
            )
            return unpool(values), *derivatives(unpool, values, tf.constant(grad), values)

        result, first, second = in_mode(mode, step)(tf.constant(values), tf.constant(argmax))
        for actual in (result, second):
            np.testing.assert_array_equal(
                np.ravel(actual), np.ravel(matrix @ values.reshape(3, 20, 1))
            )
        np.testing.assert_array_equal(np.ravel(first), np.ravel(grad.reshape(3, 1, 12) @ matrix))

    @modes_and((tf.float16, tf.bfloat16))
    def test_16_bit_floats_are_summed_in_float32(self, mode, dtype):
        values, argmax = tf.ones([1, 4096], dtype), tf.zeros([1, 4096], tf.int32)
        total = in_mode(mode, dp.max_unpool)(values, argmax, tf.zeros([1, 1]))
        self.assertEqual(float(total[0, 0]), 4096)

    @parameterized.product(mode=("graph", "compiled"), counts_batch=(False, True))
    def test_gradients_vectorize(self, mode, counts_batch):
        def cubed(x):
            return pool_and_unpool(x, counts_batch) ** 3

        def second(x):
            return vjp(lambda x: vjp(cubed, x, None)[1], x, None)[1]

        with mock.patch.object(pfor, "_fallback_converter", side_effect=AssertionError):
            mapped = in_mode(mode, lambda x: tf.vectorized_map(second, tf.stack([x, -x])))(X)
        for actual, x in zip(mapped, (X, -X), strict=True):
            # Each element is multiplied by the number of windows that it has won.
            wins = vjp(lambda x: dp.max_pool2d(x, 3, 2, "SAME"), x, None)[1]
            np.testing.assert_allclose(actual, 6 * wins**3 * x, 1e-5)

    @modes_and((False, True), modes=LOWERINGS)
    def test_after_size_bound(self, mode, counts_batch):
        def step(x, n):
            def call(x):
                resized = dp.resize(x, [drawn(n), n + 2], size_bound=9)
                return pool_and_unpool(resized, counts_batch, accumulate=counts_batch)

            return vjp(call, x, None)

        compiled = in_mode(mode, step)
        for n in map(tf.constant, (7, 3, 1)):
            for a, b in zip(compiled(X, n), step(X, n), strict=True):
                np.testing.assert_allclose(a, b, 1e-5, 1e-6, strict=True)

    @parameterized.parameters(*MODES)
    def test_an_index_out_of_range(self, mode):
        values, like = tf.ones([2, 2, 1]), tf.zeros([2, 3, 1])
        step = in_mode(mode, lambda argmax: dp.max_unpool(values, argmax[..., None], like))
        actual = step(tf.constant([[2, 2], [-1, 0]]))
        np.testing.assert_array_equal(actual[..., 0], [[0, 0, 2], [1, 0, 0]])
        for bad in (3, -2):
            argmax = tf.constant([[0, bad], [0, 0]])
            assert_refused(mode, f"from -1 to 2, but holds {bad}", lambda: step(argmax))

    def test_a_back_end_that_cannot_raise_gives_nan(self):
        step = in_mode("portable", lambda i: dp.max_unpool([[[1.0]]], i, tf.zeros([1, 3, 1])))
        np.testing.assert_array_equal(step(tf.constant([[[3]]])), np.full([1, 3, 1], np.nan))

    def test_vectorized_batches_must_agree(self):
        def unpool(arguments):
            return dp.max_unpool(*arguments, include_batch_in_index=True)

        specs = [tf.TensorSpec([2, None, 1], dtype) for dtype in (tf.float32, tf.int32, tf.float32)]
        mapped = tf.function(lambda *given: tf.vectorized_map(unpool, given), specs)
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "batch of 1 and `like` of 3"):
            mapped(tf.ones([2, 1, 1]), tf.zeros([2, 1, 1], tf.int32), tf.ones([2, 3, 1]))

    def test_bools(self):
        actual = dp.max_unpool([[[True], [True], [False]]], [[[2], [2], [0]]], tf.zeros([1, 3, 1]))
        np.testing.assert_array_equal(actual, [[[False], [False], [True]]], strict=True)

    def test_indices_in_16_bit_floats_are_refused(self):
        with self.assertRaisesRegex(TypeError, "`argmax`.* bfloat16, which rounds"):
            dp.max_unpool([[[1.0]]], tf.constant([[[257]]], tf.bfloat16), tf.zeros([1, 300, 1]))

    def test_shapes(self):
        def unpool(values, argmax, like):
            return dp.max_unpool(values, argmax, like)

        specs = (
            tf.TensorSpec([None, None, 3], dtype) for dtype in (tf.float32, tf.int32, tf.uint8)
        )
        traced = tf.function(unpool).get_concrete_function(*specs)
        self.assertEqual(traced.output_shapes.as_list(), [None, None, 3])
        values, argmax, like = (
            tf.ones([2, 1, 3]),
            tf.zeros([2, 1, 3], tf.int32),
            tf.zeros([2, 4, 3], tf.uint8),
        )
        self.assertEqual(traced(values[:0], argmax[:0], like[:0]).shape, [0, 4, 3])
        for arguments in ((values[:1], argmax, like), (values[:1], argmax[:1], like)):
            with self.assertRaisesRegex(ValueError, "must have one shape"):
                unpool(*arguments)
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "must have one shape"):
                traced(*arguments)
