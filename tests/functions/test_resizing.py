"""resize beyond the random cases: argument forms, shapes and edges."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from core.programs import AVAILABLE
from support import ALL_MODES, assert_identical, image, in_mode, modes_and, variable, vjp

import tf_dynpool as dp
from tf_dynpool import _steering

X = tf.random.stateless_normal([2, 10, 7, 3], [2, 2])


def assert_like_stock(mode, actual, expected):
    if mode == "portable":
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6, strict=True)
    else:
        assert_identical(actual, expected)


class ResizeTest(parameterized.TestCase):
    @parameterized.parameters(*ALL_MODES)
    def test_size_forms(self, mode):
        stored = variable([5, 9], dtype=tf.int64)

        def resize(x, h):
            forms = ([h, 9], (5.0, np.int8(9)), tf.TensorShape([5, 9]), tf.stack([h, 9]), stored)
            return [dp.resize(x, size, tf.image.ResizeMethod.BILINEAR) for size in forms]

        for y in in_mode(mode, resize)(X, tf.constant(5)):
            assert_like_stock(mode, y, tf.image.resize(X, [5, 9]))

    @parameterized.product(
        mode=ALL_MODES,
        case=(
            (0.7, [7, 4]),
            ([2], [20, 14]),
            ([0.01, 1.5], [1, 10]),
            (np.float32([0.7, 3 / 7]), [7, 3]),
            (0.6999, [6, 4]),
        ),
    )
    def test_scale(self, mode, case):
        scale, size = case
        resize = in_mode(mode, lambda x, s: [dp.resize(x, scale=scale), dp.resize(x, scale=s)])
        for y in resize(X, tf.constant(scale)):
            assert_like_stock(mode, y, tf.image.resize(X, size))

    @parameterized.parameters(*ALL_MODES)
    def test_preserve_aspect_ratio(self, mode):
        resize = in_mode(mode, lambda x, size: dp.resize(x, size, preserve_aspect_ratio=True))
        for size in ([5, 100], [15, 11], [100, 3], [25, 25], [10, 7]):
            expected = tf.image.resize(X, size, preserve_aspect_ratio=True)
            assert_like_stock(mode, resize(X, tf.constant(size)), expected)

    @parameterized.product(mode=ALL_MODES, flags=((False, False), (True, False), (False, True)))
    def test_resize_bilinear(self, mode, flags):
        def run(resize, x):
            return vjp(lambda x: resize(x, [13, 4], flags[0], None, flags[1]), x, None)

        y, gradient = in_mode(mode, run)(dp.resize_bilinear, X)
        expected, expected_gradient = run(tf.compat.v1.image.resize_bilinear, X)
        assert_like_stock(mode, y, expected)
        np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_one_image_and_videos(self, mode):
        resize = in_mode(mode, lambda x: dp.resize(x, [4, 9]))
        expected = tf.image.resize(X, [4, 9])
        assert_like_stock(mode, resize(X[0]), expected[0])
        assert_like_stock(mode, resize(tf.stack([X, X, X])), tf.stack([expected] * 3))

    @parameterized.product(mode=("eager", "graph"), count=(0, 2), ragged_rank=(2, 3))
    def test_ragged(self, mode, count, ragged_rank):
        rows = [X[0].numpy().tolist(), X[1, :4, :2].numpy().tolist()]
        images = tf.ragged.constant(rows, ragged_rank=ragged_rank)[:count]
        expected = tf.image.resize(images, [5, 6])
        assert_identical(in_mode(mode, lambda x: dp.resize(x, [5, 6]))(images), expected)
        spec = tf.RaggedTensorSpec([None, *images.shape[1:]], ragged_rank=ragged_rank)
        traced = tf.function(lambda x: dp.resize(x, [5, 6])).get_concrete_function(spec)
        self.assertEqual(traced.output_shapes.as_list(), [None, 5, 6, images.shape[3]])
        assert_identical(traced(images), expected)

    @modes_and(("NHWC", "NCHW"))
    def test_valid_size(self, mode, data_format):
        order = [0, 1, 2, 3] if data_format == "NHWC" else [0, 3, 1, 2]
        sizes = [[8, 8], [3, 5]]
        padded = np.full([2, 10, 9, 3], np.nan, np.float32)
        for i, (h, w) in enumerate(sizes):
            padded[i, :h, :w] = np.random.default_rng(i).standard_normal([h, w, 3])

        def ours(x, valid_size):
            x = tf.transpose(x, order)
            y = dp.resize(x, [8, 8], valid_size=valid_size, data_format=data_format)
            return tf.transpose(y, np.argsort(order))

        def cropped(x):
            return tf.stack(
                [tf.image.resize(x[i, :h, :w], [8, 8]) for i, (h, w) in enumerate(sizes)]
            )

        x = tf.constant(padded)
        expected, expected_gradient = vjp(cropped, x, None)
        for valid_size in (sizes, tf.constant(sizes), [[tf.constant(8), 8], tf.constant([3, 5])]):
            y, gradient = in_mode(mode, lambda x, v: vjp(lambda x: ours(x, v), x, None))(
                x, valid_size
            )
            assert_like_stock(mode, y, expected)
            np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-6)

    @parameterized.parameters(
        (lambda x, k, s: dp.resize(x, [k, 64]), [None, None, 64, 3]),
        (lambda x, k, s: dp.resize(x, [tf.cast(k, tf.int64), 64]), [None, None, 64, 3]),
        (lambda x, k, s: dp.resize(x, tf.shape(x)[1:3]), [None, 8, None, 3]),
        (lambda x, k, s: dp.resize(x, [tf.shape(x)[1] * 2, k]), [None, 16, None, 3]),
        (lambda x, k, s: dp.resize(x, scale=[1.5, s]), [None, 12, None, 3]),
        (lambda x, k, s: dp.resize(x, scale=s), [None, None, None, 3]),
        (lambda x, k, s: dp.resize(x, [4, k], data_format="NCHW"), [None, 8, 4, None]),
        (lambda x, k, s: dp.resize(x[:, :, :4], [4, 4], "bilinear", True), [None, None, None, 3]),
        (lambda x, k, s: dp.resize(tf.ones([8, 4, 1]), [4, 4], "bilinear", True), [4, 2, 1]),
    )
    def test_static_shape(self, resize, expected):
        specs = tf.TensorSpec([None, 8, None, 3]), tf.TensorSpec([], tf.int32), tf.TensorSpec([])
        traced = tf.function(resize).get_concrete_function(*specs)
        self.assertEqual(traced.output_shapes.as_list(), expected)

    @parameterized.product(channels=(1, 2, 3, 4, 5, 8), align_corners=(False, True))
    def test_narrow_pixels_in_long_rows(self, channels, align_corners):
        x = tf.random.stateless_normal([2, 19, 67, channels], [0, 0])
        for width in (30, 66, 67, 68, 95, 134, 541):
            arguments = [23, width], align_corners, None, not align_corners
            expected = tf.compat.v1.image.resize_bilinear(x, *arguments)
            assert_identical(dp.resize_bilinear(x, *arguments), expected)

    def test_integer_results_round_to_even_and_saturate(self):
        x = image([0.5, 1.5, 2.5, -7, 300, float("nan"), float("inf")], 1, 7)
        expected = image([0, 2, 2, 0, 255, 0, 255], 1, 7, tf.uint8)
        assert_identical(dp.resize(x, [1, 7], dtype=tf.uint8), expected)

    @parameterized.product(dtype=(tf.float16, tf.bfloat16), instruction_set=AVAILABLE)
    def test_every_half_converts_as_in_stock(self, dtype, instruction_set):
        self.enter_context(_steering.instruction_set(instruction_set))
        halves = tf.bitcast(tf.cast(tf.reshape(tf.range(2**16), [256, 256, 1]), tf.uint16), dtype)
        floats = tf.cast(halves, tf.float32)
        assert_identical(dp.resize(halves, [256, 256]), floats)
        # Every tie, and a neighbour on each side of it.
        bits = tf.bitcast(floats, tf.int32) + (1 << (12 if dtype == tf.float16 else 15))
        near_ties = tf.bitcast(tf.concat([bits - 1, bits, bits + 1], 2), tf.float32).numpy()
        with np.errstate(all="ignore"):
            expected = near_ties.astype(dtype.as_numpy_dtype)
        assert_identical(dp.resize(near_ties, [256, 256], dtype=dtype), expected)

    @parameterized.product(mode=ALL_MODES, shape=((0, 4, 4, 3), (2, 4, 4, 0)))
    def test_empty_input(self, mode, shape):
        resize = in_mode(mode, lambda x: vjp(lambda x: dp.resize(x, [6, 5]), x, None))
        shapes = [result.shape for result in resize(tf.zeros(shape))]
        self.assertEqual(shapes, [(shape[0], 6, 5, shape[3]), shape])

    def test_long_gradient_sums_do_not_drift(self):
        grad = tf.fill([1, 2, 1_000_000, 1], 0.1)
        _, gradient = vjp(lambda x: dp.resize(x, grad.shape[1:3]), tf.ones([1, 1, 1, 1]), grad)
        np.testing.assert_allclose(gradient, 200_000, rtol=1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_valid_size_of_one_image_and_of_videos(self, mode):
        resize = in_mode(mode, lambda x, v: dp.resize(x, [4, 9], "lanczos3", valid_size=v))
        expected = tf.image.resize(X[1, :6, :5], [4, 9], "lanczos3")
        np.testing.assert_allclose(resize(X[1], tf.constant([6, 5])), expected, atol=1e-5)
        sizes = tf.constant([[[1, 1], [2, 2]], [[3, 3], [4, 4]], [[10, 7], [6, 5]]])
        np.testing.assert_allclose(resize(tf.stack([X] * 3), sizes)[2, 1], expected, atol=1e-5)

    @parameterized.parameters("nearest", "bicubic")
    def test_ragged_and_unknown_rank_with_another_method(self, method):
        images = tf.ragged.stack([tf.cast(X[0] * 9, tf.int32), tf.cast(X[1, :4] * 9, tf.int32)])
        expected = tf.stack([tf.image.resize(one.to_tensor(), [5, 7], method) for one in images])
        np.testing.assert_allclose(dp.resize(images, [5, 7], method), expected, 0, 0.1, strict=True)
        traced = tf.function(lambda x: dp.resize(x, [5, 7], method), [tf.TensorSpec(None)])
        assert_identical(traced(X[0]), dp.resize(X[0], [5, 7], method))

    @parameterized.parameters(*ALL_MODES)
    def test_area_with_aligned_corners_of_a_single_row(self, mode):
        resize = in_mode(mode, lambda x: dp.resize(x, [3, 1], "area", align_corners=True))
        np.testing.assert_allclose(resize(image([2, 4], 1, 2)), image([3] * 3, 3, 1), rtol=1e-6)

    @parameterized.product(mode=ALL_MODES, method=("nearest", "bilinear", "area", "lanczos3"))
    def test_positions_far_from_the_origin(self, mode, method):
        x = tf.random.stateless_uniform([1, 2, 30_011, 1], [7, 7])
        resize = in_mode(mode, lambda x: dp.resize(x, [2, 21_001], method))
        stock, flat = (tf.image.resize(images, [2, 21_001], method) for images in (x, x**0))
        # Stock's area weights do not quite add up to 1.
        np.testing.assert_allclose(resize(x), stock / flat if method == "area" else stock, 0, 1e-5)

    @parameterized.product(
        mode=("eager", "portable"),
        method=("bicubic", "pytorch_bicubic", "lanczos3", "gaussian", "mitchellcubic"),
    )
    def test_axes_on_which_float32_holds_no_half_pixels(self, mode, method):
        """A slow ramp keeps its value, wherever rounding puts the samples."""
        length, count = 2**25 + 100, 1001
        ramp = tf.linspace([[1.0]], [[2.0]], length, axis=1)
        resize = in_mode(mode, lambda x: dp.resize1d(x, count, method))
        expected = 1 + (np.arange(count) + 0.5) / count
        np.testing.assert_allclose(resize(ramp)[0, :, 0], expected, 0, 1e-5)
