"""Tensors beyond 32-bit indices. They need 10 GB of memory."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode, modes_and
from support.processes import in_its_own_process

import tf_dynpool as dp

pytestmark = [pytest.mark.long, pytest.mark.cpu_only]

# Beyond 2^31 elements in one image, and beyond 2^32 in a batch.
SHAPES = {"image": (1, 46400, 46400, 1), "batch": (3, 21888, 21888, 3)}

PERIOD = 16

BAND = 64


def huge_input(shape):
    """Rows that repeat, but for random bands at the top and bottom of each image."""
    rng = np.random.default_rng(0)
    batch, height, *row = shape
    top, bottom = rng.integers(0, 256, (2, batch, BAND, *row), np.uint8)
    middle = rng.integers(0, 256, (batch, PERIOD, *row), np.uint8)
    parts = [top, *[tf.constant(middle)] * ((height - 2 * BAND) // PERIOD), bottom]
    return tf.concat(parts, 1), tf.concat([top, *[middle] * 4, bottom], 1)


class HugeTensorTest(parameterized.TestCase):
    def assert_like_the_short_one(self, actual, expected, period):
        """`expected` is the result for the input with only four of its repeats."""
        actual, half = actual._numpy(), expected.shape[1] // 2
        self.assertEqual(actual.shape[2:], expected.shape[2:])
        assert_identical(actual[:, :half], expected[:, :half])
        assert_identical(actual[:, -half:], expected[:, -half:])
        for row in range(half, actual.shape[1] - half, period):
            self.assertTrue(
                np.array_equal(actual[:, row : row + period], expected[:, half : half + period]),
                row,
            )

    @modes_and(SHAPES, ("eager", "compiled"))
    @in_its_own_process
    def test_input(self, mode, name):
        x, short = huge_input(SHAPES[name])
        self.assertGreater(x.shape.num_elements(), 2**31)
        for ksize, stride in (2, 2), (3, 1), (9, 1):
            actual = in_mode(mode, lambda x: dp.max_pool2d(x, ksize, stride, "SAME"))(x)
            self.assertEqual(actual.shape[1], x.shape[1] // stride)
            expected = tf.nn.max_pool2d(short, ksize, stride, "SAME").numpy()
            self.assert_like_the_short_one(actual, expected, PERIOD // stride)
            del actual
        for method in "bilinear", "nearest", "area":
            actual = in_mode(mode, lambda x: dp.resize(x, scale=0.25, method=method))(x)
            expected = tf.image.resize(short, [n // 4 for n in short.shape[1:3]], method).numpy()
            self.assert_like_the_short_one(actual, expected, PERIOD // 4)
            del actual

    @modes_and(SHAPES, ("eager", "compiled"))
    @in_its_own_process
    def test_output(self, mode, name):
        batch, height, width, channels = SHAPES[name]
        x, short = huge_input((batch, height // 4, width // 4, channels))
        for method in "bilinear", "nearest":
            actual = in_mode(mode, lambda x: dp.resize(x, scale=4, method=method, dtype=tf.uint8))(
                x
            )
            self.assertEqual(actual.shape, SHAPES[name])
            expected = tf.image.resize(short, [4 * n for n in short.shape[1:3]], method).numpy()
            self.assert_like_the_short_one(actual, np.rint(expected).astype(np.uint8), 4 * PERIOD)
            del actual

    @in_its_own_process
    def test_argmax_beyond_int32(self):
        x, _ = huge_input(SHAPES["batch"])
        maxima, argmax = dp.max_pool_with_argmax(x, 4, 64, "VALID", include_batch_in_index=True)
        self.assertGreater(argmax.numpy().max(), 2**32)
        corners = x._numpy().reshape(3, 342, 64, 342, 64, 3)[:, :, :4, :, :4]
        assert_identical(maxima, corners.max((2, 4)))
        assert_identical(maxima, x._numpy().ravel()[argmax.numpy()])
