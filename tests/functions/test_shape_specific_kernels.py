"""Each kind of shape that has a CPU kernel of its own, in the cache and beyond it."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_layout, vjp

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 20, 32, 33, 64, 100, 260)
SMALL_WINDOWS = (2, 1), (2, 2), (2, 3), (3, 1), (3, 2), (3, 3), ((1, 3), (1, 2)), ((2, 1), (2, 1))
LONGER_WINDOWS = (4, 1), (5, 3), (7, 1), (9, 1), (9, 9), (10, 2), (11, 1), (25, 1)


def small_integers(shape, seed):
    """Windows of them have ties, and their sums are exact in any order."""
    return tf.constant(np.random.default_rng(seed).integers(-9, 10, shape).astype(np.float32))


def with_gradient(function, x, *arguments):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x, *arguments)
    # Negated for its negative zeros, which a sum from zero makes positive.
    return y, tape.gradient(y, x, -small_integers(y.shape, 1))


class ShapeKindTest(parameterized.TestCase):
    def check_resize(self, shape, size):
        x = tf.random.stateless_normal(shape, [0, 0])
        (y, gradient), (stock_y, stock_gradient) = (
            with_gradient(resize, x, size) for resize in (dp.resize, tf.image.resize)
        )
        assert_identical(y, stock_y)
        np.testing.assert_allclose(gradient, stock_gradient, atol=1e-3)

    def check_max_pool(self, shape, *windows):
        x = small_integers(shape, 0)
        ours, stock = (
            with_gradient(pool, x, *windows) for pool in (dp.max_pool2d, tf.nn.max_pool2d)
        )
        tf.nest.map_structure(assert_identical, ours, stock)

    @parameterized.parameters(*CHANNELS)
    def test_resize(self, channels):
        for size in ((7, 9), (19, 31), (15, 50), (54, 46), (81, 69), (130, 101)):
            self.check_resize((2, 27, 23, channels), size)

    @parameterized.parameters(*CHANNELS)
    def test_max_pool(self, channels):
        for ksize, stride in (*SMALL_WINDOWS, *LONGER_WINDOWS):
            for padding in ("SAME", "VALID"):
                self.check_max_pool((2, 37, 29, channels), ksize, stride, padding)

    @parameterized.product(
        shape=((1, 1, 20011), (2, 3, 9001), (5, 17, 1301)), is_first=(False, True)
    )
    def test_long_lines(self, shape, is_first):
        x = small_integers(shape, 0).numpy()
        given, layout = (x, "NCW") if is_first else (x.transpose(0, 2, 1), "NWC")
        for ksize, stride, dilation, pads in (
            *((2, 2, 1, (0, 0)), (3, 1, 1, (1, 1)), (5, 3, 2, (8, 0))),
            *((2, 7, 1, (0, 1)), (64, 1, 1, (63, 63)), (4, 1, 5, (15, 2))),
        ):
            padded = np.pad(x, [(0, 0), (0, 0), pads], constant_values=np.nan)
            spans = np.lib.stride_tricks.sliding_window_view(padded, (ksize - 1) * dilation + 1, 2)
            windows = spans[:, :, ::stride, ::dilation]
            padding = [(0, 0), (0, 0), pads] if is_first else [(0, 0), pads, (0, 0)]
            for pool, expected in (
                (dp.max_pool1d, np.nanmax(windows, 3)),
                (dp.min_pool1d, np.nanmin(windows, 3)),
                (dp.avg_pool1d, np.nanmean(windows, 3)),
                (partial(dp.avg_pool1d, count_include_pad=True), np.nansum(windows, 3) / ksize),
            ):
                y = pool(given, ksize, stride, padding, layout, dilations=dilation).numpy()
                np.testing.assert_allclose(
                    y if is_first else y.transpose(0, 2, 1), expected, 0, 1e-5
                )
            grad, sums = small_integers(windows.shape[:3], 1).numpy(), np.zeros(padded.shape)
            for start in range(0, ksize * dilation, dilation):
                shares = grad / np.sum(~np.isnan(windows), 3)
                sums[..., start::stride][..., : grad.shape[2]] += shares
            pool = partial(dp.avg_pool1d, data_format=layout, dilations=dilation)
            order = (0, 1, 2) if is_first else (0, 2, 1)
            _, actual = vjp(
                lambda x: pool(x, ksize, stride, padding),
                tf.constant(given),
                tf.constant(grad.transpose(order)),
            )
            expected = sums[..., pads[0] : pads[0] + x.shape[2]]
            np.testing.assert_allclose(actual, expected.transpose(order), 0, 1e-5)

    @parameterized.product(
        shape=((1, 7, 7, 16), (3, 14, 9, 75), (2, 3, 2, 600)), dtype=("half", "float32", "float64")
    )
    def test_small_planes_give_what_channels_last_does(self, shape, dtype):
        x, boxes = (
            tf.cast(small_integers(shape, 0), dtype),
            [[0, 0, 1, 1], [0.75, 0.25, -0.25, 0.5]],
        )
        for function in (
            partial(dp.max_pool2d, ksize=3, strides=2, padding="SAME"),
            partial(dp.avg_pool2d, ksize=2, strides=1, padding="SAME"),
            partial(dp.resize, size=[5, 12], dtype=dtype),
            partial(
                dp.crop_and_resize,
                boxes=boxes,
                box_indices=[0, len(x) - 1],
                crop_size=[5, 9],
                dtype=dtype,
            ),
        ):
            results = [vjp(in_layout(function, is_first), x, None) for is_first in (False, True)]
            for first, last in zip(*results, strict=True):
                np.testing.assert_allclose(first, last, 1e-3 if dtype == "half" else 1e-6, 1e-5)

    @parameterized.product(pool=(dp.max_pool3d, dp.avg_pool3d), dtype=("half", "float32"))
    def test_small_volumes_give_what_channels_last_does(self, pool, dtype):
        x = tf.cast(small_integers((3, 5, 7, 6, 25), 0), dtype)
        for ksize, padding in ((2, "VALID"), (3, "SAME")):
            function = partial(pool, ksize=ksize, strides=2, padding=padding)
            results = [vjp(in_layout(function, is_first), x, None) for is_first in (False, True)]
            for first, last in zip(*results, strict=True):
                np.testing.assert_allclose(first, last, 1e-3 if dtype == "half" else 1e-6, 1e-5)

    @parameterized.parameters(*CHANNELS)
    def test_max_pool_that_tiles_each_row(self, channels):
        for ksize in (4, 5, 12):
            self.check_max_pool((2, 3, 60, channels), (1, ksize), (1, ksize), "VALID")

    @parameterized.product(channels=(1, 3, 17), dtype=("float32", "float16", "uint8", "int64"))
    def test_max_pool_of_pairs_in_long_rows(self, channels, dtype):
        x = tf.abs(small_integers((2, 5, 601, channels), 0))
        for ksize, stride in ((2, 1), (2, (2, 1)), ((1, 2), 1)):
            for padding in ("SAME", "VALID", [[0, 0], [0, 0], [1, 1], [0, 0]]):
                assert_identical(
                    dp.max_pool2d(tf.cast(x, dtype), ksize, stride, padding),
                    tf.cast(tf.nn.max_pool2d(x, ksize, stride, padding), dtype),
                )

    @parameterized.parameters("float32", "float64", "bfloat16", "uint8", "int16", "int64")
    def test_max_pool_that_halves_long_rows(self, dtype):
        for width in (127, 128, 131, 601):
            x = tf.abs(small_integers((2, 5, width, 1), 0))
            for ksize in (2, 3, 4, (1, 3)):
                for padding in ("SAME", "VALID", [[0, 0], [0, 0], [1, 1], [0, 0]]):
                    assert_identical(
                        dp.max_pool2d(tf.cast(x, dtype), ksize, 2, padding),
                        tf.cast(tf.nn.max_pool2d(x, ksize, 2, padding), dtype),
                    )

    @parameterized.product(channels=(1, 3, 17), dtype=("half", "float32", "float64"))
    def test_avg_pool_of_flat_rows(self, channels, dtype):
        x = small_integers((2, 6, 131, channels), 0)
        for ksize, stride in ((2, 1), (3, 1), ((3, 2), (2, 1)), ((1, 3), 1)):
            for padding in ("SAME", "VALID"):
                pool = partial(dp.avg_pool2d, ksize=ksize, strides=stride, padding=padding)
                expected = with_gradient(tf.nn.avg_pool2d, x, ksize, stride, padding)
                grad = tf.cast(-small_integers(expected[0].shape, 1), dtype)
                for ours, stock in zip(vjp(pool, tf.cast(x, dtype), grad), expected, strict=True):
                    np.testing.assert_allclose(ours, stock, 1e-3 if dtype == "half" else 0, 1e-5)

    @parameterized.product(channels=(1, 3, 5), dtype=("uint8", "float32", "int64"))
    def test_nearest_resize_of_many_small_images(self, channels, dtype):
        x = tf.abs(small_integers((70, 7, 9, channels), 0))
        for size in ((1, 1), (4, 3), (16, 5), (3, 23)):
            assert_identical(
                dp.resize(tf.cast(x, dtype), size, "nearest"),
                tf.cast(tf.image.resize(x, size, "nearest"), dtype),
            )

    @parameterized.parameters(*CHANNELS)
    def test_avg_pool(self, channels):
        x = small_integers((2, 37, 29, channels), 0)
        for ksize, stride in (*SMALL_WINDOWS, (4, 2)):
            for padding in ("SAME", "VALID"):
                ours, stock = (
                    with_gradient(pool, x, ksize, stride, padding)
                    for pool in (dp.avg_pool2d, tf.nn.avg_pool2d)
                )
                for actual, expected in zip(ours, stock, strict=True):
                    np.testing.assert_allclose(actual, expected, atol=1e-5)

    @parameterized.parameters(3, 32, 40)
    def test_beyond_the_cache(self, channels):
        side = round((7e6 / channels) ** 0.5)
        self.check_resize((1, side // 2, side // 3, channels), (side, side + 1))
        for ksize in (2, 3):
            self.check_max_pool((1, side, side, channels), ksize, 2, "SAME")
