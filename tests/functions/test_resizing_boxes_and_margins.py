"""A resize of a box, and one into margins."""

import functools
from unittest import mock

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    MODES,
    assert_identical,
    assert_refused,
    in_layout,
    in_mode,
    modes_and,
    on_each_instruction_set,
    reference,
    vjp,
)
from support.box_reference import pad_matrices
from support.cases import CASES, Resize
from tensorflow.python.ops.parallel_for import pfor

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 9, 8, 3], [1, 2])
METHODS = (*reference.METHODS, *reference.PYTORCH_METHODS)


def assert_each_example(actual, x, grad, sizes, matrices_of, message):
    """`actual` is a result and a gradient, and `matrices_of(example)` gives what they follow."""
    for i, size in enumerate(sizes):
        part, matrices = (slice(i, i + 1), *map(slice, size)), matrices_of(i)
        expected = np.zeros_like(x[i : i + 1])
        expected[(slice(None), *part[1:])] = reference.multiply(
            [m.T for m in matrices], grad[part[0]]
        )
        close = functools.partial(np.testing.assert_allclose, err_msg=message)
        close(actual[0][part[0]], reference.multiply(matrices, x[part]), 0, 2e-5)
        close(actual[1][part[0]], expected, 0, 2e-5 * max(np.abs(expected).max(), 1))


def random_calls(mode, method):
    """Yields a case, its data and gradient, and a size for each example or none."""
    rng = np.random.default_rng([ALL_MODES.index(mode), METHODS.index(method)])
    for _ in on_each_instruction_set(range(CASES[mode] // 4 or 1)):
        case = Resize.draw(rng, method, tf.float32, rng.random() < 0.5)
        batch, *extents, channels = case.shape
        sizes = rng.integers(1, np.add(extents, 1), (batch, 2)) if rng.random() < 0.5 else None
        grad = rng.standard_normal((batch, *case.size, channels), np.float32)
        yield rng, case, rng.random(case.shape, np.float32), grad, sizes


class BoxTest(parameterized.TestCase):
    @modes_and(METHODS)
    def test_random_calls(self, mode, method):
        for rng, case, x, grad, valid_size in random_calls(mode, method):
            sizes = [case.shape[1:3]] * len(x) if valid_size is None else valid_size
            edges = np.sort(rng.random((len(x), 2, 2)), 1) * np.array(sizes)[:, None]
            boxes = edges.reshape(-1, 4).astype(np.float32)
            is_shared = valid_size is None and rng.random() < 0.5

            def step(x, box):
                options = {"antialias": case.antialias, "box": box, "valid_size": valid_size}
                call = functools.partial(dp.resize, size=case.size, method=method, **options)
                return vjp(in_layout(call, case.channels_first), x, grad)

            def matrices_of(i):
                sides = zip(
                    sizes[i], case.size, boxes[i * (not is_shared)].reshape(2, 2).T, strict=True
                )
                return [
                    reference.resize_matrix(extent, size, method, case.antialias, box=side)
                    for extent, size, side in sides
                ]

            actual = in_mode(mode, step)(
                tf.constant(x), tf.constant(boxes[0] if is_shared else boxes)
            )
            assert_each_example(actual, x, grad, sizes, matrices_of, str(case))

    @parameterized.parameters(*METHODS)
    def test_the_whole_image_and_a_tiny_box(self, method):
        resize = functools.partial(dp.resize, size=[5, 12], method=method, antialias=True)
        assert_identical(resize(X, box=[0, 0, 9, 8]), resize(X))
        tiny = [3, 4, np.nextafter(np.float32(3), 4), np.nextafter(np.float32(4), 5)]
        np.testing.assert_allclose(resize(tf.ones_like(X), box=tiny), 1, 1e-6)

    def test_fixed_point_and_a_ragged_batch(self):
        photos = tf.cast(X * 255, tf.uint8)
        options = {
            "method": "bicubic",
            "antialias": True,
            "dtype": tf.uint8,
            "box": [0.5, 1, 6, 4.5],
        }
        exact = dp.resize(photos, [4, 7], **options)
        quick = dp.resize(photos, [4, 7], **options, fixed_point=True)
        np.testing.assert_allclose(quick, exact, 0, 1)
        images = [photos[0], photos[1, :6, :5]]
        expected = tf.stack([dp.resize(image, [4, 7], **options) for image in images])
        assert_identical(dp.resize(tf.ragged.stack(images), [4, 7], **options), expected)

    @parameterized.parameters("graph", "compiled")
    def test_a_box_per_iteration_vectorizes(self, mode):
        def each(box):
            return vjp(lambda x: dp.resize(x, [3, 4], box=box) ** 2, X, None)

        boxes = tf.constant([[0.5, 1, 6, 4.5], [2, 0, 9, 8]])
        with mock.patch.object(pfor, "_fallback_converter", side_effect=AssertionError):
            actual = in_mode(mode, lambda boxes: tf.vectorized_map(each, boxes))(boxes)
        np.testing.assert_allclose(actual[1], [each(box)[1] for box in boxes], 1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_a_box_beyond_its_image(self, mode):
        step = in_mode(mode, lambda box: dp.resize(X, [3, 3], box=box, valid_size=[[9, 8], [5, 6]]))
        for bad in ([0, 0, 6, 6], [-1, 0, 2, 2], [2, 0, 2, 2], [0, 3, 2, 2], [0, 0, np.nan, 2]):
            box = tf.constant([[0, 0, 9, 8], bad], tf.float32)
            if mode in MODES:
                assert_refused(
                    mode, r"box must be .* for image 1 of size \[5, 6\]", lambda: step(box)
                )
            else:
                np.testing.assert_array_equal(step(box), np.nan)

    @parameterized.parameters(
        ({"box": [0, 0, 10, 8]}, r"but is \[0, 0, 10, 8\] for image 0 of size \[9, 8\]"),
        ({"box": [0, 0, 9]}, r"box must be \[y1, x1, y2, x2\].*\[3\]"),
        ({"box": [[0, 0, 1, 1]]}, r"one such for each image, \[2, 4\].*\[1, 4\]"),
        ({"box": [0, 0, 1, 1], "align_corners": True}, "`box` needs .* `align_corners`"),
        ({"box": [0, 0, 1, 1], "preserve_aspect_ratio": True}, "`box` needs .* `preserve"),
        ({"box": [0, 0, 1, 1], "size": None, "scale": 2}, "`box` needs .* `scale`"),
    )
    def test_what_shows_while_tracing(self, options, message):
        for mode in ("eager", "graph"):
            with self.assertRaisesRegex(ValueError, message):
                in_mode(mode, lambda: dp.resize(X, **{"size": [3, 3]} | options))()


class PadTest(parameterized.TestCase):
    @modes_and(METHODS)
    def test_random_calls(self, mode, method):
        for _, case, x, grad, valid_size in random_calls(mode, method):
            sizes = [case.shape[1:3]] * len(x) if valid_size is None else valid_size.tolist()

            def step(x, size):
                def call(x, **options):
                    options["valid_size"] = valid_size
                    return dp.resize_with_pad(
                        x, size[0], size[1], method, case.antialias, **options
                    )

                return vjp(in_layout(call, case.channels_first), x, grad)

            matrix = functools.partial(
                reference.resize_matrix, method=method, antialias=case.antialias
            )
            actual = in_mode(mode, step)(tf.constant(x), tf.constant(case.size))
            assert_each_example(
                actual,
                x,
                grad,
                sizes,
                lambda i: pad_matrices(sizes[i], case.size, matrix),
                str(case),
            )

    @parameterized.parameters("eager", "compiled")
    def test_is_stocks_where_that_keeps_its_rows(self, mode):
        rng, compared = np.random.default_rng(0), 0
        for _ in range(2 * CASES[mode]):
            method, antialias = rng.choice(["bilinear", "nearest", "lanczos3"]), rng.random() < 0.3
            shape = [2] * rng.integers(2) + rng.integers(8, 30, 3).tolist()
            x, target = tf.constant(rng.integers(1, 255, shape, np.uint8)), rng.integers(8, 40, 2)
            expected = tf.image.resize_with_pad(x, *target, str(method), antialias)
            step = in_mode(mode, lambda x: dp.resize_with_pad(x, *target, str(method), antialias))
            actual = step(x)
            if np.array_equal(actual != 0, expected != 0):
                np.testing.assert_allclose(actual, expected, 0, 2e-3, strict=True)
                compared += 1
        self.assertGreater(compared, 1.5 * CASES[mode])

    @parameterized.parameters(*ALL_MODES)
    def test_loses_no_row_and_keeps_one(self, mode):
        square, line = tf.ones([228, 228, 1]), tf.ones([1, 100, 1])
        self.assertEqual(np.min(tf.image.resize_with_pad(square, 224, 224)), 0)
        step = in_mode(
            mode, lambda: [dp.resize_with_pad(*a) for a in ((square, 224, 224), (line, 3, 8))]
        )
        whole, thin = step()
        assert_identical(whole, tf.ones([224, 224, 1]))
        np.testing.assert_array_equal(thin[..., 0], [[0] * 8, [1] * 8, [0] * 8])

    @parameterized.parameters(*ALL_MODES)
    def test_fill_values(self, mode):
        def step(x, fill):
            pad = functools.partial(dp.resize_with_pad, target_height=3, target_width=1)
            return [
                pad(x, fill_value=fill),
                pad(tf.cast(x, tf.uint8), fill_value=fill, dtype=tf.uint8, fixed_point=True),
                pad(tf.cast(x, tf.int64), method="nearest", fill_value=-(2**40)),
                pad(x < 0, method="nearest", fill_value=True),
            ]

        results = in_mode(mode, step)(tf.fill([1, 1, 1], 7.0), tf.constant(300.5))
        self.assertEqual([y.dtype for y in results], [tf.float32, tf.uint8, tf.int64, tf.bool])
        self.assertEqual(
            [y.numpy().ravel().tolist() for y in results],
            [[300.5, 7, 300.5], [255, 7, 255], [-(2**40), 7, -(2**40)], [True, False, True]],
        )

    @parameterized.parameters("eager", "graph")
    def test_a_ragged_batch(self, mode):
        images = [X[0, :3], X[1, :, :2]]
        expected = tf.stack([dp.resize_with_pad(image, 6, 7) for image in images])
        step = in_mode(mode, lambda batch: dp.resize_with_pad(batch, 6, 7))
        batch = tf.RaggedTensor.from_row_lengths(
            tf.RaggedTensor.from_row_lengths(
                tf.concat([tf.reshape(x, [-1, 3]) for x in images], 0), [8] * 3 + [2] * 9
            ),
            [3, 9],
        )
        assert_identical(step(batch), expected)
        self.assertEqual(step(batch[:0]).shape, [0, 6, 7, 3])

    def test_errors(self):
        with self.assertRaisesRegex(ValueError, "`target_width` must be at least 1, but is 0"):
            dp.resize_with_pad(X, 3, 0)
        with self.assertRaisesRegex(TypeError, "`fill_value` must be one number"):
            dp.resize_with_pad(X, 3, 3, fill_value=[[1, 2, 3]])
