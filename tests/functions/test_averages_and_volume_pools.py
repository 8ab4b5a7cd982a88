"""Averages, 1-D, 3-D and adaptive pools beyond the random cases."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    FLOATS,
    assert_identical,
    derivatives,
    image,
    in_mode,
    modes_and,
    reference,
    vjp,
)

import tf_dynpool as dp

X = tf.random.stateless_normal([2, 4, 6, 5, 4], [8, 8])


class PoolTest(parameterized.TestCase):
    @modes_and((tf.float16, tf.bfloat16, tf.float32))
    def test_large_averages_do_not_drift(self, mode, dtype):
        x = tf.fill([1, 3, 200_000, 1], tf.constant(0.1, dtype))
        y = in_mode(mode, lambda x: dp.adaptive_avg_pool(x, 1))(x)
        np.testing.assert_allclose(float(y[0, 0, 0, 0]), float(x[0, 0, 0, 0]), rtol=1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_window_far_larger_than_the_input(self, mode):
        def pools(x, k):
            return (
                dp.avg_pool3d(x, k, 1, "SAME"),
                dp.avg_pool1d(x[0, 0], k, 1, "SAME", count_include_pad=True) * 2.0**62,
                dp.max_pool3d(x, k, k, "SAME"),
            )

        mean, total, maximum = in_mode(mode, pools)(X, tf.constant(2**62))
        np.testing.assert_allclose(mean, 0 * X + tf.reduce_mean(X, [1, 2, 3], True), atol=1e-6)
        np.testing.assert_allclose(total, 0 * X[0, 0] + tf.reduce_sum(X[0, 0], 1, True), atol=1e-5)
        assert_identical(maximum, tf.reduce_max(X, [1, 2, 3], True))

    @modes_and(FLOATS)
    def test_negative_infinity_beats_nan_in_another_plane(self, mode, dtype):
        x = tf.constant([np.nan, np.nan, np.nan, -np.inf], dtype, [1, 2, 1, 2, 1])
        grad, tangent = tf.ones([1] * 5, dtype), tf.constant([1, 2, 3, 4], dtype, x.shape)

        def step(x):
            return derivatives(lambda x: dp.max_pool3d(x, [2, 1, 2], 1, "VALID"), x, grad, tangent)

        first, second = in_mode(mode, step)(x)
        assert_identical(first, tf.constant([0, 0, 0, 1], dtype, x.shape))
        assert_identical(second, 4 * grad)

    @parameterized.product(dtype=("float16", "bfloat16", "float32"), sign=(1, -1))
    def test_infinity_beats_nan_in_one_channel_of_many(self, dtype, sign):
        pool = dp.max_pool3d if sign == 1 else dp.min_pool3d
        x = np.zeros([1, 2, 1, 2, 100], np.float32)
        x[0, 1, 0, 1] = sign
        expected = tf.cast(abs(x), dtype)
        x[..., 3], x[0, 1, 0, 1, 3] = np.nan, -sign * np.inf
        x = tf.cast(x, dtype)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = pool(x, [2, 1, 2], 1, "VALID")
        assert_identical(tape.gradient(y, x), expected)

    @parameterized.parameters("max", "avg")
    def test_volumes_in_many_chunks(self, kind):
        rng = np.random.default_rng(0)
        x = rng.standard_normal([24, 8, 10, 10, 200], np.float32)
        for ksize, stride in ((2, 2), (3, 2)):
            y, gradient = vjp(
                lambda x: getattr(dp, f"{kind}_pool3d")(x, ksize, stride, "VALID"),
                tf.constant(x),
                None,
            )
            windows = [
                reference.axis_windows(n, ksize, stride, 1, "VALID", False)[0] for n in (8, 10, 10)
            ]
            if kind == "max":
                expected, winners = reference.max_pool(x, windows)
                shares = reference.scatter(winners, np.ones(y.shape), x.shape)
            else:
                matrices = list(map(reference.average_matrix, (8, 10, 10), windows))
                expected = reference.multiply(matrices, x)
                shares = reference.multiply([m.T for m in matrices], np.ones(y.shape))
            np.testing.assert_allclose(y, expected, atol=1e-6)
            np.testing.assert_allclose(gradient, shares, atol=1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_across_channels_in_1d_and_3d(self, mode):
        def pools(x):
            last, first = [1, 1, 1, 1, 2], [1, 2, 1]
            return (
                dp.max_pool3d(x, last, last, "VALID"),
                dp.max_pool1d(x[0, :, :, 0], first, first, "SAME", "NCW"),
            )

        volumes, rows = in_mode(mode, pools)(X)
        assert_identical(volumes, tf.maximum(X[..., ::2], X[..., 1::2]))
        assert_identical(rows, tf.maximum(X[0, :, ::2, 0], X[0, :, 1::2, 0]))

    @parameterized.parameters(*ALL_MODES)
    def test_windows_of_only_padding(self, mode):
        def pools(x):
            arguments = x, [1, 2], 1, [[0, 0], [0, 0], [1, 1], [0, 0]]
            return (
                dp.avg_pool2d(*arguments, dilations=[1, 2]),
                *dp.max_pool_with_argmax(*arguments, dilations=[1, 2]),
            )

        results = [result.numpy().item() for result in in_mode(mode, pools)(image([5], 1, 1))]
        self.assertEqual(results, [0, -np.inf, -1])

    @modes_and(("max", "avg"))
    def test_zero_depth(self, mode, kind):
        pool = getattr(dp, f"{kind}_pool3d")
        padding = [[0, 0], [1, 1], [0, 0], [0, 0], [0, 0]]
        step = in_mode(mode, lambda x: (pool(x, 2, 1, "SAME"), pool(x, 2, 1, padding)))
        same, padded = step(X[:, :0])
        self.assertEqual(same.shape, X[:, :0].shape)
        assert_identical(padded, tf.fill([2, 1, 5, 4, 4], -np.inf if kind == "max" else 0.0))

    @parameterized.product(mode=ALL_MODES, pooling_type=("MAX", "AVG"), first=(False, True))
    def test_pyramid(self, mode, pooling_type, first):
        x, sizes = X[0, :2], [[6, 5], [3, 4]]
        order = [0, 3, 1, 2] if first else [0, 1, 2, 3]

        def pyramid(x, valid_size):
            data_format = "NCHW" if first else None
            return dp.spatial_pyramid_pool(
                x, [1, 3], pooling_type, data_format, valid_size=valid_size
            )

        features = in_mode(mode, pyramid)(tf.transpose(x, order), tf.constant(sizes))
        for i, (height, width) in enumerate(sizes):
            crop, levels = x[i : i + 1, :height, :width].numpy(), []
            for level in (1, 3):
                bins = [reference.bins(extent, level) for extent in (height, width)]
                matrices = map(reference.average_matrix, (height, width), bins)
                is_max = pooling_type == "MAX"
                pooled = (
                    reference.max_pool(crop, bins)[0]
                    if is_max
                    else reference.multiply(matrices, crop)
                )
                levels.append(pooled.transpose(order).ravel())
            np.testing.assert_allclose(features[i], np.concatenate(levels), atol=1e-6)

    def test_unknown_rank_takes_the_data_format(self):
        def traced(function):
            return tf.function(function).get_concrete_function(tf.TensorSpec(None))

        assert_identical(
            traced(lambda x: dp.max_pool(x, 2, 2, "SAME", "NDHWC"))(X),
            tf.nn.max_pool(X, 2, 2, "SAME"),
        )
        self.assertEqual(
            traced(lambda x: dp.adaptive_avg_pool(x, [1, 2, 3]))(X).shape, [2, 1, 2, 3, 4]
        )
        with self.assertRaisesRegex(ValueError, "rank of `input` is unknown.*data_format"):
            traced(lambda x: dp.avg_pool(x, 2, 2, "SAME"))

    def test_output_shape_in_1d_and_3d(self):
        self.assertEqual(
            dp.pool_output_shape([None, 2, 9], 3, 2, "VALID", "NCW"), tf.TensorShape([None, 2, 4])
        )
        assert_identical(
            dp.pool_output_shape(tf.shape(X), 2, 2, "SAME"), tf.constant([2, 2, 3, 3, 4])
        )

    def test_indices_that_would_not_fit_their_type(self):
        def trace(shape, counts_batch):
            def pool(x):
                return dp.max_pool_with_argmax(x, 2, 2, "SAME", "NHWC", tf.int32, counts_batch)

            return tf.function(pool).get_concrete_function(tf.TensorSpec(shape))

        self.assertEqual(trace([2, 2**15, 2**15, 2], False).output_dtypes.argmax, tf.int32)
        with self.assertRaisesRegex(ValueError, "int32 cannot index.*Use int64"):
            trace([2, 2**15, 2**15, 2], True)
