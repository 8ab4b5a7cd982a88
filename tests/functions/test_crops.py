"""crop_and_resize and roi_align: against stock and the reference, and with any boxes."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    LOWERINGS,
    MODES,
    assert_identical,
    assert_refused,
    drawn,
    in_layout,
    in_mode,
    modes_and,
    on_each_instruction_set,
    vjp,
)
from support.box_reference import crops, roi_matrix
from support.cases import CASES, Crops
from tensorflow.python.framework import config
from tensorflow.python.ops.parallel_for import pfor

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 9, 8, 3], [1, 2])
BOXES = tf.constant([[0.11, 0.23, 0.74, 0.92], [0.83, 1.21, 0.19, 0.38], [0.0, 0.0, 1.0, 1.0]])
INDICES = tf.constant([1, 0, 1])
FUNCTIONS = ("crop_and_resize", "roi_align")


def crop(name, x, boxes, indices, size=(3, 4), **options):
    """The boxes are fractions for both."""
    scale = {"spatial_scale": 8} if name == "roi_align" else {}
    return getattr(dp, name)(x, boxes, indices, size, **scale, **options)


@contextlib.contextmanager
def determinism():
    config.enable_op_determinism()
    try:
        yield
    finally:
        config.disable_op_determinism()


class RandomCallTest(parameterized.TestCase):
    @modes_and(("bilinear", "nearest"))
    def test_crop_and_resize_is_stocks(self, mode, method):
        rng = np.random.default_rng([ALL_MODES.index(mode), len(method)])
        for _ in on_each_instruction_set(range(CASES[mode])):
            case = Crops.draw(rng)
            x, boxes = tf.constant(rng.standard_normal(case.shape, np.float32)), case.fractions()
            grad = rng.standard_normal((len(boxes), *case.size, case.shape[-1]), np.float32)

            def step(function, x, boxes, indices):
                def call(inputs):
                    return function(*inputs, indices, case.size, method, -2.5)

                y, gradients = vjp(call, (x, boxes), grad)
                return y, *gradients

            def ours(x, *arguments):
                call = lambda x, **layout: dp.crop_and_resize(x, *arguments, **layout)  # noqa: E731
                return in_layout(call, case.channels_first)(x)

            arguments = x, tf.constant(boxes), tf.constant(case.indices)
            actual = in_mode(mode, functools.partial(step, ours))(*arguments)
            # Otherwise stock's threads lose some of each other's sums in the gradient.
            with determinism():
                expected = step(tf.image.crop_and_resize, *arguments)
            if mode != "portable":
                assert_identical(actual[0], expected[0], str(case))
            # Stock sums a box's gradient one element at a time.
            for a, b, share in zip(actual, expected, (1e-6, 1e-5, 1e-4), strict=True):
                np.testing.assert_allclose(
                    a, b, 0, share * np.abs(b).max() + 1e-6, err_msg=str(case)
                )

    @modes_and((tf.float32, tf.float64, tf.float16, tf.bfloat16))
    def test_roi_align_is_the_references(self, mode, dtype):
        rng = np.random.default_rng([ALL_MODES.index(mode), dtype.as_datatype_enum])
        for _ in on_each_instruction_set(range(CASES[mode] // 2)):
            case = Crops.draw(rng)
            ratio, aligned = int(rng.choice([0, -1, 1, 2, 5])), rng.random() < 0.6
            x = tf.cast(rng.standard_normal(case.shape), dtype)
            grad = tf.cast(rng.standard_normal((len(case.boxes), *case.size, x.shape[-1])), dtype)

            def step(x, boxes, indices, ratio):
                options = {"spatial_scale": 0.25, "sampling_ratio": ratio, "aligned": aligned}
                call = functools.partial(
                    dp.roi_align, boxes=boxes, box_indices=indices, output_size=case.size, **options
                )
                return vjp(in_layout(call, case.channels_first), x, grad)

            actual = in_mode(mode, step)(
                x, *map(tf.constant, (4 * case.boxes, case.indices, ratio))
            )
            matrix = functools.partial(roi_matrix, ratio=ratio, aligned=aligned)
            tolerance = {tf.float64: 1e-11, tf.float32: 1e-5, tf.float16: 1e-3}.get(dtype, 8e-3)
            for result, given in zip(actual, (None, grad.numpy()), strict=True):
                expected = crops(x.numpy(), case.boxes, case.indices, case.size, matrix, grad=given)
                self.assertEqual(result.dtype, dtype)
                np.testing.assert_allclose(
                    tf.cast(result, tf.float64), expected, tolerance, tolerance, err_msg=str(case)
                )


class ValueTest(parameterized.TestCase):
    @parameterized.parameters(*ALL_MODES)
    def test_a_sample_on_the_cut_off_counts(self, mode):
        def align(x, boxes, size, ratio):
            indices = [0] * len(boxes)
            return in_mode(mode, lambda x: dp.roi_align(x, boxes, indices, size, **ratio))(x)

        ones = tf.ones([1, 13, 8, 1])
        bins = align(ones, [[3, 2, 17, 4]], [3, 1], {"sampling_ratio": 2})
        np.testing.assert_allclose(np.ravel(bins), [1, 1, 0.5], 1e-6)
        # The reference places each sample in exact arithmetic.
        rng = np.random.default_rng(0)
        x, boxes = rng.random([1, 13, 8, 1], np.float32), rng.integers(-9, 25, [300, 4])
        for size, ratio, aligned in (([3, 5], 2, True), ([7, 3], 0, True), ([3, 6], 3, False)):
            matrix = functools.partial(roi_matrix, ratio=ratio, aligned=aligned)
            actual = align(x, boxes, size, {"sampling_ratio": ratio, "aligned": aligned})
            np.testing.assert_allclose(actual, crops(x, boxes, [0] * 300, size, matrix), 0, 1e-5)

    @parameterized.parameters(*ALL_MODES)
    def test_a_box_within_the_image_keeps_its_last_row(self, mode):
        rows, boxes = tf.reshape([1.0, 2.0, 3.0, 4.0], [1, 4, 1, 1]), [[0, 0, 1, 1], [1, 0, 0, 1]]
        self.assertEqual(tf.image.crop_and_resize(rows, boxes, [0, 0], [22, 1])[0, -1, 0, 0], 0)
        y = in_mode(mode, lambda x: dp.crop_and_resize(x, boxes, [0, 0], [22, 1]))(rows)
        np.testing.assert_allclose(y[..., 0, 0], np.linspace([1, 4], [4, 1], 22, axis=1), 1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_what_is_not_sampled_does_not_spread(self, mode):
        x = np.ones([1, 8, 8, 1], np.float32)
        x[0, 3] = np.nan
        step = in_mode(mode, lambda x: dp.roi_align(x, [[0, 0, 8, 8]], [0], 1, sampling_ratio=2))
        assert_identical(step(x), tf.ones([1, 1, 1, 1]))

    @parameterized.parameters(*ALL_MODES)
    def test_huge_reversed_and_empty_boxes(self, mode):
        most = float(np.finfo(np.float32).max)
        boxes = [
            [0, 0, 1e30, 1e30],
            [-most, -most, most, most],
            [6, 6, 2, 2],
            [0] * 4,
            [3, 2, 3, 2],
        ]

        def step(x, boxes):
            calls = [
                functools.partial(dp.roi_align, sampling_ratio=ratio) for ratio in (0, 2**62)
            ] + [dp.crop_and_resize]
            return [vjp(lambda x: f(x, boxes, [0] * 5, [2, 2]), x, None) for f in calls]

        results = in_mode(mode, step)(tf.ones([1, 8, 8, 1]), tf.constant(boxes))
        sums = [np.sum(y, (1, 2, 3)) for y, _ in results]
        np.testing.assert_allclose(sums, [[0] * 5, [0, 0, 4, 4, 4], [1, 0, 0, 4, 0]], atol=1e-6)
        np.testing.assert_allclose([np.sum(g) for _, g in results], [0, 12, 5], atol=1e-5)

    @modes_and(FUNCTIONS)
    def test_no_boxes(self, mode, name):
        def step(x, boxes, indices):
            return vjp(lambda x: crop(name, x, boxes, indices), x, None)

        y, gradient = in_mode(mode, step)(X, BOXES[:0], INDICES[:0])
        self.assertEqual(y.shape, [0, 3, 4, 3])
        assert_identical(gradient, tf.zeros_like(X))
        self.assertEqual(crop(name, X, [], []).shape, [0, 3, 4, 3])

    @pytest.mark.cpu_only
    @parameterized.parameters(*FUNCTIONS)
    def test_no_boxes_need_no_scratch(self, name):
        def call(x):
            return getattr(dp, name)(x, BOXES[:0], INDICES[:0], [2**31 - 1, 2])

        assert_identical(vjp(call, X, None)[1], tf.zeros_like(X))

    @parameterized.parameters(*FUNCTIONS)
    def test_boxes_as_people_write_them(self, name):
        expected = crop(name, X, BOXES, INDICES)
        for boxes, indices in (
            (BOXES.numpy().tolist(), [1, 0, 1]),
            (BOXES.numpy().astype(np.float64), np.uint8([1, 0, 1])),
            (tf.cast(BOXES, tf.float64), tf.cast(INDICES, tf.int16)),
            (tf.unstack(BOXES), [INDICES[0], 0, np.int64(1)]),
            ([list(BOXES[0]), BOXES[1].numpy(), [0, 0, BOXES[2, 2], 1]], (1.0, 0.0, 1.0)),
            (tf.Variable(BOXES), tf.Variable(INDICES)),
        ):
            assert_identical(crop(name, X, boxes, indices), expected)

    def test_types_of_crop_and_resize(self):
        pixels = tf.cast(X * 255, tf.uint8)
        exact = tf.image.crop_and_resize(pixels, BOXES[:2], INDICES[:2], [3, 4], "bilinear", 300)
        call = functools.partial(crop, "crop_and_resize", boxes=BOXES[:2], indices=INDICES[:2])
        assert_identical(call(pixels, extrapolation_value=tf.constant(300)), exact)
        rounded = tf.saturate_cast(tf.round(exact), tf.uint8)
        assert_identical(call(pixels, extrapolation_value=300, dtype=tf.uint8), rounded)
        mask = call(X > 0.5, method="nearest", dtype=tf.bool)
        assert_identical(
            tf.cast(mask, tf.uint8), tf.cast(call(X, method="nearest") > 0.5, tf.uint8)
        )


class BoxGradientTest(parameterized.TestCase):
    @parameterized.parameters(*ALL_MODES)
    def test_first_two_orders(self, mode):
        x, boxes = tf.cast(X, tf.float64), BOXES[:2]

        def loss(inputs):
            y = dp.crop_and_resize(*inputs, INDICES[:2], [3, 4], dtype=tf.float64)
            return tf.reduce_sum(tf.sin(y))

        def penalty(inputs):
            gradients = vjp(loss, inputs, None)[1]
            return sum(tf.reduce_sum(tf.cast(g, tf.float64) ** 2) for g in gradients)

        rng = np.random.default_rng(0)
        # Too small to move a sample past a pixel, and a power of two, which float32 adds exactly.
        step = 2.0**-12 * rng.choice([-1, 1], boxes.shape).astype(np.float32)
        nudge = 1e-4 * rng.standard_normal(x.shape)
        analytic = in_mode(mode, lambda *both: [vjp(f, both, None)[1] for f in (loss, penalty)])
        for function, (to_x, to_boxes) in zip((loss, penalty), analytic(x, boxes), strict=True):
            by_boxes = function((x, boxes + step)) - function((x, boxes - step))
            np.testing.assert_allclose(2 * np.sum(to_boxes * step), by_boxes, 2e-3)
            by_x = function((x + nudge, boxes)) - function((x - nudge, boxes))
            np.testing.assert_allclose(2 * np.sum(to_x * nudge), by_x, 2e-3)

    def test_of_integer_images_and_of_constant_boxes(self):
        pixels = tf.cast(X * 255, tf.uint8)

        def gradient(function):
            boxes = tf.constant(BOXES.numpy()[:2])
            return vjp(lambda boxes: function(pixels, boxes, [1, 0], [1, 5]), boxes, None)[1]

        expected = gradient(tf.image.crop_and_resize)
        np.testing.assert_allclose(tf.function(gradient)(dp.crop_and_resize), expected, 1e-4)

    def test_roi_align_gives_none(self):
        self.assertIsNone(vjp(lambda boxes: crop("roi_align", X, boxes, INDICES), BOXES, None)[1])


class TransformTest(parameterized.TestCase):
    @modes_and(FUNCTIONS, modes=("graph", "compiled"))
    def test_boxes_per_iteration_vectorize(self, mode, name):
        def each(inputs):
            return vjp(lambda x: crop(name, x, *inputs[1:]) ** 2, inputs[0], None)

        def step(*stacked):
            shared = tf.vectorized_map(lambda boxes: crop(name, X, boxes, INDICES), stacked[1])
            return *tf.vectorized_map(each, stacked), shared

        stacked = [tf.stack([x, x[::-1]]) for x in (X, BOXES, tf.constant([1, 0, 0]))]
        with mock.patch.object(pfor, "_fallback_converter", side_effect=AssertionError):
            actual = in_mode(mode, step)(*stacked)
        for i in (0, 1):
            expected = *each([x[i] for x in stacked]), crop(name, X, stacked[1][i], INDICES)
            for a, b in zip(actual, expected, strict=True):
                np.testing.assert_allclose(a[i], b, 1e-6)
        wrong = tf.constant([[2, 0, 0], [0, 0, 0]])
        assert_refused(mode, "box_indices", lambda: in_mode(mode, step)(*stacked[:2], wrong)[0])

    @modes_and(FUNCTIONS, modes=LOWERINGS)
    def test_a_run_time_number_of_boxes_and_a_bounded_image(self, mode, name):
        def step(x, boxes, n):
            def call(inputs):
                y = dp.resize(inputs[0], [drawn(n) + 4] * 2, size_bound=9)
                kept = tf.where(tf.range(3) < drawn(n))[:, 0]
                # XLA:GPU cannot gather a run-time number of scalars from a very short vector.
                indices = tf.gather(tf.tile(INDICES, [2]), kept)
                y = crop(name, y, tf.gather(inputs[1], kept), indices)
                return tf.sin(y) * tf.cast(tf.shape(y)[0], y.dtype)

            y, gradients = vjp(call, (x, boxes), None)
            return y, *(tf.convert_to_tensor(g) for g in gradients if g is not None)

        compiled = in_mode(mode, step)
        for n in map(tf.constant, (3, 0, 2)):
            for a, b in zip(compiled(X, BOXES, n), step(X, BOXES, n), strict=True):
                np.testing.assert_allclose(a, b, 1e-4, 1e-5, strict=True)


class ErrorTest(parameterized.TestCase):
    @modes_and(FUNCTIONS, modes=MODES)
    def test_values(self, mode, name):
        step = in_mode(mode, lambda boxes, indices: crop(name, X, boxes, indices))
        for bad in (np.nan, np.inf, -np.inf):
            boxes = tf.tensor_scatter_nd_update(BOXES, [[1, 2]], [bad])
            assert_refused(mode, "boxes must be finite, but box 1", lambda: step(boxes, INDICES))
        for bad in (-1, 2, 2**32):
            indices = tf.constant([0, 0, bad], tf.int64)
            assert_refused(mode, f"box_indices .* entry 2 is {bad}", lambda: step(BOXES, indices))

    @parameterized.parameters(*FUNCTIONS)
    def test_the_portable_lowering_gives_nan(self, name):
        step = in_mode("portable", lambda boxes, indices: crop(name, X, boxes, indices))
        for arguments in ((BOXES / [1, 1, 0, 1], INDICES), (BOXES, INDICES + 1)):
            np.testing.assert_array_equal(step(*arguments), np.nan)

    @parameterized.product(
        name=FUNCTIONS,
        case=(
            ((X[0], BOXES, INDICES), ValueError, "must be a batch of images"),
            ((X, BOXES[:, :3], INDICES), ValueError, r"\[n, 4\] and \[n\].*\[3, 3\]"),
            ((X, BOXES, INDICES[:2]), ValueError, r"\[n, 4\] and \[n\].*\[2\]"),
            ((X, BOXES[0], INDICES[0]), ValueError, r"\[n, 4\] and \[n\]"),
            ((X, [[0, 0, 1, np.nan]], [0]), ValueError, "boxes must be finite"),
            ((X, [[0, 0, 1, 1]], [2]), ValueError, "batch size, 2, but entry 0 is 2"),
            ((X, [[0, 0, 1, 1], [0]], [0, 0]), ValueError, "`boxes` must have rows of one length"),
            ((X, BOXES, [0, 0.5, 1]), TypeError, "`box_indices` must hold integers"),
            ((X, tf.ragged.constant([[1.0]]), [0]), TypeError, "`boxes` must be dense"),
            ((X[:, :0], BOXES, INDICES), ValueError, "must have a height and a width"),
        ),
    )
    def test_what_shows_while_tracing(self, name, case):
        arguments, error, message = case
        for mode in ("eager", "graph"):
            with self.assertRaisesRegex(error, message):
                in_mode(mode, lambda: crop(name, *arguments))()

    def test_other_arguments(self):
        with self.assertRaisesRegex(ValueError, "`method` must be one of bilinear, nearest, but"):
            dp.crop_and_resize(X, BOXES, INDICES, [2, 2], "bicubic")
        with self.assertRaisesRegex(TypeError, "`extrapolation_value` must be one number"):
            dp.crop_and_resize(X, BOXES, INDICES, [2, 2], extrapolation_value=[1, 2, 3])
        with self.assertRaisesRegex(ValueError, "`spatial_scale` must be positive.*0"):
            dp.roi_align(X, BOXES, INDICES, 2, spatial_scale=0)
        with self.assertRaisesRegex(TypeError, "`input` must have a float type"):
            dp.roi_align(tf.cast(X, tf.uint8), BOXES, INDICES, 2)
