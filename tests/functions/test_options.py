"""Each option gives the expected values on a small input, in every execution mode."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    LOWERINGS,
    MODES,
    assert_identical,
    image,
    in_mode,
)

import tf_dynpool as dp


class OptionTest(parameterized.TestCase):
    @parameterized.parameters(*MODES)
    def test_explicit_padding_and_channels_first(self, mode):
        x = tf.random.stateless_normal([2, 6, 7, 3], [7, 8])
        padding = [[0, 0], [2, 1], [0, 2], [0, 0]]
        padded = in_mode(mode, lambda x: dp.max_pool2d(x, 3, 2, padding))
        assert_identical(padded(x), tf.nn.max_pool2d(x, 3, 2, padding))
        channels_first = in_mode(mode, lambda x: dp.max_pool2d(x, 3, 2, "SAME", "NCHW"))
        assert_identical(
            channels_first(tf.transpose(x, [0, 3, 1, 2])),
            tf.transpose(tf.nn.max_pool2d(x, 3, 2, "SAME"), [0, 3, 1, 2]),
        )

    @parameterized.parameters(*MODES)
    def test_ceil_mode(self, mode):
        pool = in_mode(mode, lambda x: dp.max_pool2d(x, 2, 2, "VALID", ceil_mode=True))
        expected = image([6, 8, 9, 16, 18, 19, 21, 23, 24], 3, 3)
        assert_identical(pool(image(range(25), 5, 5)), expected)

    @parameterized.parameters(*MODES)
    def test_align_corners(self, mode):
        resize = in_mode(mode, lambda x: dp.resize(x, [1, 4], align_corners=True))
        assert_identical(resize(image([0, 3], 1, 2)), image([0, 1, 2, 3], 1, 4))

    @parameterized.parameters(*MODES)
    def test_mixed_precision(self, mode):
        x = tf.cast(tf.random.stateless_normal([1, 5, 6, 3], [9, 10]), tf.float16)
        resize = in_mode(mode, lambda x: dp.resize(x, [11, 7], dtype=tf.float16))
        assert_identical(resize(x), tf.cast(tf.image.resize(x, [11, 7]), tf.float16))

    @parameterized.product(mode=LOWERINGS, options=({"antialias": True}, {"method": "bicubic"}))
    def test_compiled_filters(self, mode, options):
        x = tf.random.stateless_uniform([1, 20, 20, 3], [4, 4])
        compiled = in_mode(mode, lambda x: dp.resize(x, [7, 33], **options))(x)
        np.testing.assert_allclose(compiled, dp.resize(x, [7, 33], **options), atol=1e-6)


@parameterized.parameters(*ALL_MODES)
class SmallInputTest(parameterized.TestCase):
    def test_area_keeps_a_flat_row_flat(self, mode):
        row = tf.constant(40000, tf.uint16, [1, 4032, 1])
        y = in_mode(mode, lambda x: dp.resize(x, [1, 3840], "area", dtype=tf.uint16))(row)
        assert_identical(y, row[:, :3840])

    def test_a_fitted_image_keeps_a_row(self, mode):
        fit = in_mode(mode, lambda x: dp.resize(x, [8, 8], preserve_aspect_ratio=np.array(True)))
        self.assertEqual(fit(tf.ones([1, 100, 1])).shape, [1, 8, 1])

    def test_a_nan_spoils_only_what_its_filter_reaches(self, mode):
        row = image([0] * 4 + [np.nan] + [0] * 4, 1, 9)
        y = in_mode(mode, lambda x: dp.resize(x, [1, 9], "bicubic"))(row)
        np.testing.assert_array_equal(np.flatnonzero(np.isnan(y)), [3, 4, 5])

    def test_a_row_along_the_depth(self, mode):
        y = in_mode(mode, lambda x: dp.resize3d(x, [4, 1, 1]))(
            tf.reshape([0.0, 4.0], [1, 2, 1, 1, 1])
        )
        np.testing.assert_array_equal(np.ravel(y), [0, 1, 3, 4])

    def test_argmax_of_a_volume(self, mode):
        pool = in_mode(mode, lambda x: dp.max_pool_with_argmax(x, 2, 2, "VALID", "NDHWC", None))
        assert_identical(
            pool(tf.reshape(tf.range(8.0), [1, 2, 2, 2, 1])).argmax, np.full([1] * 5, 7)
        )

    def test_a_bool_mask(self, mode):
        y = in_mode(mode, lambda x: dp.resize(x, [1, 4], "nearest"))(image([1, 0], 1, 2, tf.bool))
        np.testing.assert_array_equal(np.ravel(y), np.array([1, 1, 0, 0], bool), strict=True)
