"""The export's index arithmetic holds up to the limits of the ops, in each runtime."""

import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.box_reference import crops, roi_matrix
from support.runtimes import FORMS, Call, assert_exports, each_export

import tf_dynpool as dp
from tf_dynpool._stock import integers, sizes

pytestmark = pytest.mark.cpu_only

AXIS, SPAN = 2**31 - 1, 2**63 - 1


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def padded(before, after):
    return [[0, 0], [before, after], [0, 0]]


def large_products():
    """Small data, whose sizes multiply to more than int32 holds."""
    signal, strip = noise(1, 160_000, 1), noise(1, 1, 70_001, 1)
    return [
        Call("bins", dp.adaptive_avg_pool, (signal,), (16_000,)),
        Call(
            "own bins",
            lambda x, n, v: dp.adaptive_max_pool(x, n, valid_size=v),
            (signal,),
            (16_001, [[159_997]]),
        ),
        Call("letterbox", lambda x, n: dp.resize_with_pad(x, 3, n, "nearest"), (strip,), (50_000,)),
        Call("span", lambda x, k: dp.max_pool1d(x, k, 2, "SAME"), (noise(1, 7, 2),), (SPAN,)),
    ]


def large_windows():
    def pools(x, ksize, stride, dilation, *pads, **options):
        window = (x, ksize, stride, padded(*pads) if pads else "SAME", "NWC")
        options["dilations"] = dilation
        return (
            dp.max_pool_with_argmax(*window, **options),
            dp.avg_pool1d(*window, count_include_pad=True, **options),
        )

    def shape(shape, *window):
        return dp.pool_output_shape(shape, *window[:2], padded(*window[2:]), ceil_mode=True)

    x = noise(1, 7, 2)
    return [
        *(
            Call(str(window), functools.partial(pools, ceil_mode=True), (x,), window)
            for window in (
                (SPAN, SPAN, 1),
                (2**32 + 2, 2**32 + 1, 1),
                (3, 2, 2**62 - 1),
                (2**61 + 1, 1, 3),
                (2, 1, 2**32 + 1),
                (2**31 + 1, 2**29 + 1, 1, AXIS, AXIS),
                (2**30, 2**30 + 3, 3, AXIS, AXIS),
            )
        ),
        Call("shape", shape, (np.int64([2**40, AXIS, 3]),), (2**31, 3, AXIS, AXIS)),
    ]


def long_axes():
    """Float32 cannot tell neighbours apart beyond 2^24."""
    length = 2**24 + 2**22 + 3
    row = noise(1, 1, length, 1)
    end = [[0, length - 7, 1, length + 1]]
    return [
        Call("nearest", lambda x, n: dp.resize(x, [1, n], "nearest"), (row,), (1001,)),
        Call("bilinear", lambda x, n: dp.resize1d(x, n), (row,), (1001,)),
        Call("bicubic", lambda x, n: dp.resize1d(x, n, "bicubic"), (row,), (1001,)),
        Call("sharp", lambda x, n: dp.resize1d(x, n, "pytorch_bicubic"), (row,), (1001,)),
        Call("scale", lambda x: dp.resize1d(x, method="nearest", scale=0.3), (row,)),
        Call("crop", dp.crop_and_resize, (row,), ([[0, 0.7, 1, 1]], [0], [1, 99])),
        Call("roi_align", dp.roi_align, (row,), (end, [0], [1, 3])),
        Call("mean", dp.adaptive_avg_pool, (np.ones((1, length, 2), np.float32),), (1,)),
        Call("argmax", lambda x, n: dp.max_pool_with_argmax(x, n, n, "SAME"), (row,), (999,)),
    ]


def far_boxes():
    boxes = [[-1e9, -3e4, 2e9, 5e4], [-1e30, 1, 1e30, 4], [2, 3e38, 5, -3e38]]
    x, geometry = noise(1, 6, 5, 1), (np.float32(boxes), [0, 0, 0], [3, 1])
    return [
        Call("crop", dp.crop_and_resize, (x,), geometry),
        Call("one sample", functools.partial(dp.roi_align, sampling_ratio=1), (x,), geometry),
        Call("adaptive", dp.roi_align, (x,), (np.float32(boxes[:1]), [0], [3, 2])),
    ]


def ties():
    """A ratio that is one bit off would move some of these samples to the next pixel."""
    x = noise(1, 14, 26, 1)

    def resize(x, method, *pairs, **options):
        return [dp.resize(x, size, method, **options) for size in pairs]

    pairs = ([3, 11], [21, 47], [41, 61], [49, 55])
    return [
        Call(
            str(options), lambda x, *pairs, o=options: resize(x, o[0], *pairs, **o[1]), (x,), pairs
        )
        for options in (
            ("nearest", {}),
            ("nearest", {"align_corners": True}),
            ("pytorch_nearest", {}),
            ("bilinear", {}),
        )
    ]


class RuntimeTest(parameterized.TestCase):
    @parameterized.named_parameters(
        each_export(quick=("tensorflow_static", "litert_unknown_sizes", "onnx_tensor_geometry"))
    )
    def test_large_products(self, runtime, form):
        assert_exports(runtime, large_products(), form)

    @parameterized.named_parameters(each_export(quick=("tensorflow_dynamic",)))
    def test_large_windows(self, runtime, form):
        calls = large_windows()
        # A shape needs a known length.
        assert_exports(runtime, calls if form.sizes else calls[:-1], form)

    # With known sizes, a converter takes minutes to fold tables of this length.
    @parameterized.named_parameters(
        case for case in each_export() if case[1] == "tensorflow" or not case[2].sizes
    )
    def test_long_axes(self, runtime, form):
        assert_exports(runtime, long_axes(), form)

    @parameterized.named_parameters(each_export())
    def test_far_boxes(self, runtime, form):
        assert_exports(runtime, far_boxes(), form)

    @parameterized.named_parameters(each_export(quick=("tensorflow_unknown_sizes",)))
    def test_ties(self, runtime, form):
        assert_exports(runtime, ties(), form)

    @pytest.mark.long
    def test_more_than_2_to_the_31_pixels(self):
        images = np.zeros([3, 2**15, 2**15, 1], np.uint8)
        images[2, -2:, -2:, 0] = [[1, 2], [3, 4]]
        call = Call(
            "crop", dp.crop_and_resize, (images,), ([[1 - 2**-15] * 2 + [1, 1]], [2], [2, 2])
        )
        assert_exports("tensorflow", [call], FORMS["dynamic"])


class ArithmeticTest(parameterized.TestCase):
    def test_division_is_exact(self):
        rng = np.random.default_rng(0)
        a, b = (rng.integers(1, SPAN, 9999) >> rng.integers(63, size=9999) for _ in range(2))
        a, b = np.append(a, [SPAN, SPAN, 0]), np.maximum(np.append(b, [2, SPAN, SPAN]), 2)
        for most in (SPAN, 2**40, AXIS + 1, AXIS, 1000):
            dividends = np.minimum(a, most)
            operands = tf.constant(dividends), tf.constant(b), most
            np.testing.assert_array_equal(integers.floor_div(*operands), dividends // b)
            np.testing.assert_array_equal(integers.ceil_div(*operands), -(-dividends // b))

    def test_a_scale_gives_the_size_of_the_op(self):
        lengths = (1, 10, 4032, 2**23 + 1, 2**24 + 1, 45_000_005, 123_456_785, 715_827_881)
        for length, scale in itertools.product(lengths, (0.1, 0.5, 0.7, 1 / 3, 2.9999, 3.0, 1e-7)):
            for factor in (scale, tf.constant(scale), tf.constant(scale, tf.float64)):
                # An empty batch takes no memory.
                expected = dp.resize1d(tf.zeros([0, length, 1]), scale=factor).shape[1]
                (size,) = sizes.resized([length], [None], {"scale": [factor]}, {})
                self.assertEqual(int(size), expected, (length, factor))

    def test_whole_number_boxes_agree_with_exact_arithmetic(self):
        x, boxes = noise(1, 13, 8, 1), np.random.default_rng(0).integers(-9, 25, [300, 4])
        for size, ratio, aligned in (([3, 5], 2, True), ([7, 3], 0, True), ([3, 6], 3, False)):
            with dp.stock_ops():
                y = dp.roi_align(x, boxes, [0] * 300, size, sampling_ratio=ratio, aligned=aligned)
            matrix = functools.partial(roi_matrix, ratio=ratio, aligned=aligned)
            np.testing.assert_allclose(y, crops(x, boxes, [0] * 300, size, matrix), 0, 1e-5)
