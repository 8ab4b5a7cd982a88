"""warp against stock's ImageProjectiveTransformV3, and against grid_sample where stock ends."""

import functools

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    MODES,
    assert_identical,
    in_layout,
    in_mode,
    modes_and,
    on_each_instruction_set,
    vjp,
)
from support.warp_reference import FILL_MODES, METHODS, draw_transforms

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 7, 3], [1, 2], 0, 255)
TILTED = np.float32([[0.9, 0.2, -1.3, -0.3, 1.1, 0.6, 0.01, -0.02], [1, 0, 0.5, 0, 1, -2.25, 0, 0]])
STOCK_CASES = [f"{method} {fill}" for method in METHODS[:2] for fill in FILL_MODES]


def stock(x, transforms, size, method="bilinear", fill_mode="constant", fill_value=0.0):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=x,
        transforms=transforms,
        output_shape=size,
        interpolation=method.upper(),
        fill_mode=fill_mode.upper(),
        fill_value=fill_value,
    )


class ValueTest(parameterized.TestCase):
    @modes_and(STOCK_CASES)
    def test_is_stocks(self, mode, case):
        rng, (method, fill_mode) = np.random.default_rng(len(case)), case.split()
        for _ in on_each_instruction_set(range(30 if mode == "eager" else 2)):
            batch, channels = rng.integers(1, 4), rng.choice([1, 2, 3, 4, 7, 18])
            extents, size = rng.integers(1, 40, (2, 2)).tolist()
            x = tf.constant(rng.standard_normal((batch, *extents, channels), np.float32))
            transforms = draw_transforms(rng, rng.choice([1, batch]), extents)

            def ours(x, transforms):
                options = {
                    "transforms": transforms,
                    "size": size,
                    "method": method,
                    "fill_value": 2.5,
                }
                return in_layout(
                    functools.partial(dp.warp, fill_mode=fill_mode, **options), rng.integers(2)
                )(x)

            expected = stock(x, transforms, size, method, fill_mode, 2.5)
            y = in_mode(mode, ours)(x, tf.constant(transforms))
            # Plain HLO may fuse a product with a sum.
            np.testing.assert_allclose(y, expected, 0, 1e-6 * (mode == "portable"), strict=True)

    @parameterized.parameters(
        ("constant", "zeros"), ("nearest", "border"), ("reflect", "reflection")
    )
    def test_bicubic_is_grid_samples(self, fill_mode, padding):
        y, x = np.mgrid[:9, :8]
        points = (
            np.c_[TILTED, [1, 1]].reshape(2, 3, 3)
            @ np.stack([x, y, 0 * x + 1], -1)[..., None, :, None]
        )
        grid = np.moveaxis((2 * points[..., :2, 0] / points[..., 2:, 0] + 1) / [7, 6] - 1, 2, 0)
        warped = dp.warp(X, TILTED, [9, 8], "bicubic", fill_mode=fill_mode)
        np.testing.assert_allclose(warped, dp.grid_sample(X, grid, "bicubic", padding), 0, 1e-3)

    def test_bicubic_wraps_as_in_a_tiled_image(self):
        shift = np.float32([[1, 0, 0.4], [0, 1, -0.7]])
        tiled = dp.warp(
            tf.tile(X, [1, 5, 5, 1]),
            shift + np.float32([[0, 0, 7], [0, 0, 6]]),
            [18, 21],
            "bicubic",
        )
        np.testing.assert_allclose(
            dp.warp(X, shift, [18, 21], "bicubic", fill_mode="wrap"), tiled, 0, 1e-3
        )

    @parameterized.parameters(*ALL_MODES)
    def test_forms_of_transforms(self, mode):
        eight = TILTED[0] * [1, 1, 1, 1, 1, 1, 0, 0]
        forms = [eight, eight[:6].reshape(2, 3), 2 * np.r_[eight, 1].reshape(3, 3)]
        forms = [*forms, *(form[None] for form in forms), *(np.stack([form] * 2) for form in forms)]
        given = [*map(tf.constant, forms), *(form.tolist() for form in forms)]
        for y in in_mode(mode, lambda x: [dp.warp(x, form) for form in given])(X):
            np.testing.assert_allclose(y, stock(X, [eight.tolist()], [6, 7]), 0, 1e-4)
        assert_identical(dp.warp(X[0], eight), dp.warp(X, eight)[0])

    @parameterized.parameters(*ALL_MODES)
    def test_integers_round_to_nearest(self, mode):
        pixels = tf.cast(X, tf.uint8)
        y = in_mode(mode, lambda x: dp.warp(x, TILTED, fill_value=300))(pixels)
        exact = stock(tf.cast(pixels, tf.float32), TILTED, [6, 7], fill_value=300.0)
        self.assertEqual(y.dtype, tf.uint8)
        np.testing.assert_allclose(y, np.minimum(exact, 255), 0, 0.5001)

    @parameterized.product(mode=ALL_MODES, method=METHODS[:2])
    def test_a_fill_value_for_each_channel(self, mode, method):
        def step(x, fill):
            call = functools.partial(dp.warp, transforms=TILTED, method=method, fill_value=fill)
            return [in_layout(call, is_first)(x) for is_first in (False, True)]

        planes = [
            stock(X[..., c, None], TILTED, [6, 7], method, fill_value=c - 1.5) for c in range(3)
        ]
        for y in in_mode(mode, step)(X, tf.constant([-1.5, -0.5, 0.5])):
            np.testing.assert_allclose(y, tf.concat(planes, 3), 0, 1e-4)

    def test_other_modes_do_not_spread_a_fill_value_of_nan(self):
        y = dp.warp(X, TILTED, fill_mode="nearest", fill_value=np.nan)
        assert_identical(y, stock(X, TILTED, [6, 7], fill_mode="nearest"))

    @parameterized.parameters(*ALL_MODES)
    def test_singular_and_huge_transforms(self, mode):
        horizon, flat = [1, 0, 0, 0, 1, 0, -0.5, 0], [0] * 8
        transforms = tf.constant(
            [horizon, flat, [1e30, 0, 1e30, 0, 1, 0, 0, 0], [np.nan, *flat[1:]]]
        )
        x = tf.tile(X[:1], [4, 1, 1, 1])
        step = in_mode(mode, lambda pair: vjp(lambda p: dp.warp(*p, fill_value=7), pair, None))
        y, gradients = step([x, transforms])
        np.testing.assert_allclose(
            y[:2], stock(x[:2], transforms[:2], [6, 7], fill_value=7.0), 1e-6
        )
        np.testing.assert_array_equal(y[2], 7)
        np.testing.assert_array_equal(y[3], np.nan)
        for gradient in gradients:
            self.assertTrue(np.isfinite(gradient).all())
            np.testing.assert_array_equal(gradient[2:], 0)


class GradientTest(parameterized.TestCase):
    @parameterized.parameters(*ALL_MODES)
    def test_a_zoom_hands_all_its_gradient_back(self, mode):
        zoom = functools.partial(dp.warp, transforms=[[0.5, 0, 1], [0, 0.5, 1]])
        _, gradient = in_mode(mode, lambda x: vjp(zoom, x, None))(tf.ones([1, 6, 6, 1]))
        self.assertEqual(tf.reduce_sum(gradient), 36)

    @modes_and([f"{method} {fill}" for method in METHODS for fill in FILL_MODES])
    def test_that_to_the_images_is_the_transpose(self, mode, case):
        method, fill_mode = case.split()
        warp = functools.partial(
            dp.warp, transforms=TILTED[0], size=[9, 8], method=method, fill_mode=fill_mode
        )
        matrix = warp(np.eye(42).reshape(42, 6, 7, 1)).numpy().reshape(42, 72)
        grad = tf.random.stateless_normal([1, 9, 8, 3], [1, 2], dtype=tf.float64)
        _, gradient = in_mode(mode, lambda x: vjp(warp, x, grad))(
            tf.zeros([1, 6, 7, 3], tf.float64)
        )
        np.testing.assert_allclose(
            tf.reshape(gradient, [42, 3]), matrix @ tf.reshape(grad, [72, 3]), 0, 1e-12
        )

    @modes_and([f"{method} {fill}" for method in ("bilinear", "bicubic") for fill in FILL_MODES])
    def test_two_orders_agree_with_finite_differences(self, mode, case):
        rng, (method, fill_mode) = np.random.default_rng(0), case.split()
        point = [tf.cast(X / 255, tf.float64), tf.constant(TILTED[0] + rng.normal(0, 1e-3, 8))]
        direction = [rng.standard_normal(part.shape) for part in point]

        def along(order, point):
            if order == 0:
                y = dp.warp(*point, [9, 8], method, fill_mode=fill_mode, fill_value=0.7)
                return tf.reduce_sum(tf.sin(y))
            _, gradients = vjp(functools.partial(along, order - 1), point, None)
            return sum(tf.reduce_sum(g * d) for g, d in zip(gradients, direction, strict=True))

        analytic = in_mode(mode, lambda point: [along(1, point), along(2, point)])(point)
        for order in (0, 1):
            ends = [
                [p + step * d for p, d in zip(point, direction, strict=True)]
                for step in (1e-8, -1e-8)
            ]
            numeric = (along(order, ends[0]) - along(order, ends[1])) / 2e-8
            np.testing.assert_allclose(analytic[order], numeric, 1e-5)


class ErrorTest(parameterized.TestCase):
    @parameterized.parameters(
        ({"transforms": np.eye(2)}, r"`transforms` must be 8 numbers.*\(2, 2\)"),
        ({"transforms": np.ones([3, 8])}, "3 `transforms` for 2 images"),
        ({"fill_value": [1, 2]}, "2 entries, but `images` have 3 channels"),
        ({"fill_mode": "mirror"}, "`fill_mode` must be one of.*'mirror'"),
        ({"size": [4]}, "size must be two integers"),
        ({"size": [4, 2**23 + 1]}, r"size must be from 1 to 2\^23"),
    )
    def test_bad_input(self, options, message):
        for mode in ("eager", "graph"):
            with self.assertRaisesRegex(ValueError, message):
                in_mode(mode, functools.partial(dp.warp, **{"transforms": TILTED} | options))(X)

    @parameterized.parameters(*MODES[1:])
    def test_a_number_of_transforms_that_only_the_run_tells(self, mode):
        warp = in_mode(mode, dp.warp, [tf.TensorSpec([None] * 4), tf.TensorSpec([None, 8])])
        for count in (1, 2):
            assert_identical(warp(X, TILTED[:count]), stock(X, TILTED[:count], [6, 7]))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "3 `transforms` for 2 images"):
            warp(X, np.ones([3, 8], np.float32))
