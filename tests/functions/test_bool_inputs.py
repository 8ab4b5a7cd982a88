"""Bools are accepted wherever no values are blended."""

import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    assert_identical,
    in_mode,
)

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 8, 3], [1, 2])


class BoolTest(parameterized.TestCase):
    @parameterized.parameters(*ALL_MODES)
    def test_gives_what_numbers_do(self, mode):
        def step(x):
            return [
                dp.max_pool2d(x, 2, 1, "SAME"),
                dp.min_pool1d(x[0], 2, 1, "SAME"),
                *dp.max_pool_with_argmax(x, 2, 2, "VALID"),
                dp.spatial_pyramid_pool(x, [1, 5]),
                dp.resize(x, [4, 13], "pytorch_nearest"),
                dp.resize3d(x, [3, 4, 5], "nearest"),
            ]

        expected = step(tf.cast(X > 0.5, tf.int64))
        results = in_mode(mode, step)(X > 0.5)
        self.assertEqual([y.dtype for y in results], [tf.bool] * 3 + [tf.int64] + [tf.bool] * 3)
        for actual, numbers in zip(results, expected, strict=True):
            assert_identical(tf.cast(actual, tf.int64), numbers)

    def test_only_where_nothing_is_blended(self):
        assert_identical(
            dp.resize([[[True]]], [1, 1], "nearest", dtype=tf.float32), tf.ones([1] * 3)
        )
        for call, message in (
            (lambda: dp.resize(X > 0, [2, 2]), "Only \"nearest\".*'bilinear'"),
            (lambda: dp.resize(X, [2, 2], "nearest", dtype=tf.bool), "`dtype` is bool"),
            (lambda: dp.avg_pool2d(X > 0, 2, 2, "SAME"), "`input` must have a float"),
        ):
            with self.assertRaisesRegex(TypeError, message):
                call()
