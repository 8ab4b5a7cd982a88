"""Minima, bools, and resizes of signals and volumes."""

import functools

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    FLOATS,
    INTEGERS,
    assert_identical,
    derivatives,
    in_layout,
    in_mode,
    modes_and,
    on_each_instruction_set,
    random_data,
    reference,
    vjp,
)
from support.cases import CASES, Pool, Resize, seeded

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 8, 3], [1, 2])


class MinPoolTest(parameterized.TestCase):
    @modes_and(FLOATS + INTEGERS)
    def test_is_the_mirror_image_of_a_max_pool(self, mode, dtype):
        rng = seeded(mode, dtype)
        mirror = tf.negative if dtype.is_floating else tf.bitwise.invert
        for i in on_each_instruction_set(range(CASES[mode] // 2)):
            case = Pool.draw(rng)
            x = tf.constant(
                random_data(rng, case.shape, dtype, ("spread", "ties", "special")[i % 3])
            )
            maximum = case.maximum(*case.geometry())
            y = mirror(maximum(mirror(x)))
            if not dtype.is_floating:
                assert_identical(in_mode(mode, case.minimum(*case.geometry()))(x), y, str(case))
                continue
            grad, tangent = (tf.cast(rng.integers(3, size=t.shape), dtype) for t in (y, x))

            def step(x):
                minimum = case.minimum(*case.geometry())
                return minimum(x), *derivatives(minimum, x, grad, tangent)

            expected = y, *derivatives(maximum, mirror(x), grad, tangent)
            for a, b in zip(in_mode(mode, step)(x), expected, strict=True):
                np.testing.assert_array_equal(*(tf.cast(t, tf.float64) for t in (a, b)), str(case))

    def test_across_channels(self):
        window = [1, 1, 1, 3]
        assert_identical(dp.min_pool2d(X, window, window, "VALID"), tf.reduce_min(X, -1, True))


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


class ArgmaxTest(parameterized.TestCase):
    @modes_and((tf.float32, tf.float16, tf.int8, tf.float64))
    def test_in_one_and_three_dimensions(self, mode, dtype):
        rng = seeded(mode, dtype)
        for i in range(CASES[mode]):
            case, counts_batch = Pool.draw(rng, (3, 1)[i % 2]), rng.random() < 0.5
            x = random_data(rng, case.shape, dtype, ("special", "ties", "spread")[i % 3])

            def argmax(x, data_format):
                arguments = case.arguments(*case.geometry()) | {"data_format": data_format}
                return dp.max_pool_with_argmax(x, **arguments, include_batch_in_index=counts_batch)[
                    1
                ]

            pixels = reference.max_pool(x, case.windows())[1]
            example, *_, channel = np.indices(pixels.shape)
            size, channels = x[0].size, x.shape[-1]
            flat = (
                channel * (size // channels) + pixels
                if case.channels_first
                else pixels * channels + channel
            )
            expected = np.where(pixels < 0, -1, flat + example * size * counts_batch)
            actual = in_mode(mode, in_layout(argmax, case.channels_first))(tf.constant(x))
            assert_identical(actual, expected, str(case))

    def test_takes_the_rank_of_its_input_without_a_format(self):
        self.assertEqual(dp.max_pool_with_argmax(X[0], 2, 2, "SAME", None).argmax.shape, [6, 4, 3])
        with self.assertRaisesRegex(ValueError, "input must have rank 4"):
            dp.max_pool_with_argmax(X[0], 2, 2, "SAME")


class SignalAndVolumeTest(parameterized.TestCase):
    @modes_and((*reference.METHODS, *reference.PYTORCH_METHODS))
    def test_random_calls(self, mode, method):
        rng = np.random.default_rng([ALL_MODES.index(mode), len(method)])
        for i in on_each_instruction_set(range(CASES[mode] // 3 + 1)):
            case = Resize.draw(rng, method, None, rng.random() < 0.4, rank=(3, 1, 2)[i % 3])
            x = rng.random(case.shape, np.float32)
            grad = rng.standard_normal((len(x), *case.size, x.shape[-1]), np.float32)
            step = in_mode(mode, lambda x, size: vjp(case.resize(size), x, grad))
            y, gradient = step(tf.constant(x), *case.geometry())
            close = functools.partial(np.testing.assert_allclose, rtol=0, err_msg=str(case))
            close(y, reference.multiply(case.matrices(), x), atol=1e-5)
            expected = reference.multiply([m.T for m in case.matrices()], grad)
            close(gradient, expected, atol=1e-5 * max(np.abs(expected).max(), 1))

    def test_forms_of_the_arguments(self):
        volume, signal = dp.resize3d(X[None], [4, 3, 16]), dp.resize1d(X, 12)
        assert_identical(
            dp.resize3d(X, scale=[2, tf.constant(0.5), 2], method="trilinear"), volume[0]
        )
        assert_identical(dp.resize3d(X[None], scale=tf.constant([2, 0.5, 2])), volume)
        assert_identical(dp.resize1d(X[0, 0], [tf.constant(12)], "linear"), signal[0, 0])
        assert_identical(dp.resize1d(X, scale=1.5), signal)
        labels = tf.constant([[2**62 + 1], [3]], tf.int64)
        assert_identical(
            dp.resize3d(labels[:, None, None], [4, 1, 1], "nearest")[::2, 0, 0], labels
        )

    @parameterized.parameters(
        (lambda: dp.resize3d(X, [2, 2]), r"three integers, \[depth, height, width\]"),
        (lambda: dp.resize1d(X, [2, 2]), "size must be one integer"),
        (lambda: dp.resize3d(X, scale=[2, 2]), "one number or three"),
        (lambda: dp.resize3d(X, scale=tf.constant([2.0, 2.0])), "one number or three"),
        (lambda: dp.resize3d(X[0], [2, 2, 2]), "rank 4 or more"),
        (lambda: dp.resize3d(X, [2, 2, 2], data_format="NHWC"), '"NDHWC" or "NCDHW"'),
        (lambda: dp.resize(X, [2, 2], "pytorch_nearest", align_corners=True), "pytorch_nearest"),
    )
    def test_errors(self, call, message):
        with self.assertRaisesRegex(ValueError, message):
            call()
