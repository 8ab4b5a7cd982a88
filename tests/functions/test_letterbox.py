"""Where resize_with_pad puts an image, and a filling for each channel."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import MODES, assert_identical, drawn, in_mode, vjp

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 6, 10, 3], [1, 2])
FILL = (114, 0.5, 300)


def channel_by_channel(x, *arguments, **options):
    channels = [
        dp.resize_with_pad(x[..., i : i + 1], *arguments, fill_value=fill, **options)
        for i, fill in enumerate(FILL)
    ]
    return tf.concat(channels, -1)


class BoxTest(parameterized.TestCase):
    def test_is_where_the_pixels_are(self):
        sizes, targets = np.random.default_rng(0).integers(1, 70, [2, 200, 2])
        expected = []
        for size, target in zip(sizes, targets, strict=True):
            places = np.argwhere(dp.resize_with_pad(tf.ones([*size, 1]), *target)[..., 0])
            expected.append([*places.min(0), *places.max(0) + 1])
        for mode in MODES:
            boxes = in_mode(mode, dp.letterbox_box)(tf.constant(sizes), tf.constant(targets))
            assert_identical(boxes, np.float32(expected))

    @parameterized.parameters(
        ([100, 200],),
        (np.float32([100, 200]),),
        ([tf.constant(100), 200],),
        (tf.TensorShape([100, 200]),),
    )
    def test_sizes_as_people_write_them(self, size):
        assert_identical(dp.letterbox_box(size, (64, 64)), np.float32([16, 0, 48, 64]))
        assert_identical(dp.letterbox_box([size] * 3, (64, 64)), np.float32([[16, 0, 48, 64]] * 3))

    def test_large_sizes(self):
        box = dp.letterbox_box(tf.constant([2**30, 2**29]), [2**20, 2**20])
        np.testing.assert_array_equal(box, [0, 2**18, 2**20, 3 * 2**18])

    @parameterized.parameters(
        ([4, 4, 3],), (4,), ([[4, 4], [4]],), ([0, 4],), (tf.constant([4, 0]),)
    )
    def test_a_wrong_size(self, size):
        with self.assertRaisesRegex(ValueError, "`image_size` must be"):
            dp.letterbox_box(size, [8, 8])


class FillTest(parameterized.TestCase):
    @parameterized.product(
        mode=MODES, options=[{}, {"dtype": tf.uint8}, {"valid_size": [[6, 2], [3, 10]]}]
    )
    def test_each_channel_gets_its_own(self, mode, options):
        expected = channel_by_channel(X * 255, 9, 7, **options)
        pad = in_mode(mode, lambda x, fill: dp.resize_with_pad(x, 9, 7, fill_value=fill, **options))
        for fill in (FILL, tf.constant(FILL)):
            assert_identical(pad(X * 255, fill), expected)
        first = tf.transpose(X * 255, [0, 3, 1, 2])
        padded = dp.resize_with_pad(
            first, 9, 7, fill_value=np.array(FILL), data_format="NCHW", **options
        )
        assert_identical(padded, tf.transpose(expected, [0, 3, 1, 2]))

    def test_gradient_at_a_bounded_size(self):
        def step(pad, side):
            return vjp(lambda x: tf.sin(pad(x, side, 7, size_bound=12)), X, None)

        def pad(*arguments, **options):
            return dp.resize_with_pad(*arguments, fill_value=FILL, **options)

        actual = in_mode("compiled", lambda: step(pad, drawn(9)))()
        for pair in zip(actual, step(channel_by_channel, 9), strict=True):
            np.testing.assert_allclose(*pair, 1e-5, 1e-5)

    def test_ragged_images_and_another_count_of_channels(self):
        images = tf.ragged.constant([X[0, :2].numpy(), X[1, :, :3].numpy()], ragged_rank=2)
        expected = [channel_by_channel(image.to_tensor(), 5, 5) for image in images]
        assert_identical(dp.resize_with_pad(images, 5, 5, fill_value=FILL), tf.stack(expected))
        with self.assertRaisesRegex(ValueError, "`fill_value` has 3 entries, but `image` has 1"):
            dp.resize_with_pad(X[..., :1], 5, 5, fill_value=FILL)
