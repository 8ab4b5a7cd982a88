"""grid_sample and affine_grid against the NumPy reference. test_matches_pytorch.py has PyTorch."""

import functools

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    FLOATS,
    INTEGERS,
    LOWERINGS,
    assert_identical,
    assert_refused,
    drawn,
    in_layout,
    in_mode,
    modes_and,
    on_each_instruction_set,
    random_data,
    vjp,
    warp_reference,
)
from support.warp_reference import GRID_OPTIONS, METHODS, PADDINGS, GridCase

import tf_dynpool as dp

SLOW_CASES = "finite_differences_portable|reads_nothing(9|1[01])"

X = tf.reshape(tf.range(2 * 4 * 5 * 3.0), [2, 4, 5, 3])
GRID = tf.random.stateless_uniform([2, 3, 6, 2], [1, 2], -1.2, 1.2)
NAMED_OPTIONS = {"_".join(map(str, options)): options for options in GRID_OPTIONS}


class ValueTest(parameterized.TestCase):
    @modes_and(NAMED_OPTIONS)
    def test_images_and_volumes_in_both_layouts(self, mode, name):
        rng, options = np.random.default_rng(len(name)), NAMED_OPTIONS[name]
        for index in on_each_instruction_set(range(6 if mode == "eager" else 2)):
            case = GridCase.draw(rng, 2 + index % 2, options)

            def sample(x, grid):
                call = lambda x, **layout: dp.grid_sample(x, grid, *options, **layout)  # noqa: E731
                return in_layout(call, channels_first=rng.integers(2))(x)

            y = in_mode(mode, sample)(tf.constant(case.x), tf.constant(case.grid))
            expected = warp_reference.grid_sample(case.x, case.grid, *options)
            np.testing.assert_allclose(y, expected, 0, 1e-4, err_msg=str(case))

    @modes_and((*FLOATS, *INTEGERS))
    def test_keeps_the_dtype(self, mode, dtype):
        def both(x, grid):
            return [dp.grid_sample(x, grid, method) for method in ("bilinear", "nearest")]

        x = tf.cast(X, dtype)
        blended, _ = in_mode(mode, both)(x, GRID)
        self.assertEqual(blended.dtype, dtype)
        tolerance = {tf.float16: 0.04, tf.bfloat16: 0.26}.get(
            dtype, 0.501 if dtype.is_integer else 1e-4
        )
        expected = warp_reference.grid_sample(X.numpy(), GRID.numpy())
        np.testing.assert_allclose(tf.cast(blended, tf.float64), expected, 0, tolerance)
        # No float could carry all of these.
        extremes = random_data(np.random.default_rng(0), X.shape, dtype)
        identity = dp.affine_grid([np.eye(2, 3)] * 2, [4, 5])
        assert_identical(in_mode(mode, both)(tf.constant(extremes), identity)[1], extremes)

    def test_positions_are_not_rounded_to_the_images_type(self):
        ramp = tf.cast(tf.range(2000) % 2, tf.bfloat16)[None, None, :, None]
        y = dp.grid_sample(ramp, [[[[2 * 1500.25 / 1999 - 1, 0]]]], align_corners=True)
        self.assertAlmostEqual(float(y[0, 0, 0, 0]), 0.25, delta=0.01)

    def test_another_result_type(self):
        pixels = tf.cast(X, tf.uint8)
        assert_identical(dp.grid_sample(pixels, GRID, dtype="float32"), dp.grid_sample(X, GRID))
        ids = tf.cast(X, tf.int32) + 2**30
        wide = dp.grid_sample(ids, GRID, "nearest", dtype=tf.int64)
        assert_identical(wide, tf.cast(dp.grid_sample(ids, GRID, "nearest"), tf.int64))
        assert_identical(
            dp.grid_sample(X > 50, GRID, "nearest"), dp.grid_sample(X, GRID, "nearest") > 50
        )

    @parameterized.product(mode=ALL_MODES, method=METHODS)
    def test_a_position_that_is_not_finite_reads_nothing(self, mode, method):
        odd = [[np.nan, 0], [0, np.inf], [-np.inf, np.nan]]
        grid = tf.constant([[[*odd, [1e30, -3e38], [0.1, 0.2]]]])

        def step(x, grid, padding):
            y, gradients = vjp(lambda pair: dp.grid_sample(*pair, method, padding), [x, grid], None)
            return y, dp.grid_sample(tf.cast(x, tf.uint8), grid, method, padding), *gradients

        each = in_mode(mode, lambda *given: [step(*given, padding) for padding in PADDINGS])
        for padding, (y, whole, to_x, to_grid) in zip(PADDINGS, each(X[:1], grid), strict=True):
            np.testing.assert_array_equal(y[0, 0, :3], np.nan)
            np.testing.assert_array_equal(whole[0, 0, :3], 0)
            np.testing.assert_array_equal(to_grid[0, 0, :3], 0)
            np.testing.assert_allclose(
                to_x, step(X[:1], grid[:, :, 3:], padding)[2], 0, 1e-6, False
            )
            if padding != "reflection":
                np.testing.assert_allclose(y[0, 0, 3], X[0, 0, -1] * (padding == "border"), 1e-6)

    @parameterized.parameters(*ALL_MODES)
    def test_nothing_to_sample(self, mode):
        pairs = [[X[:0], GRID[:0]], [X[..., :0], GRID], [X, GRID[:, :0]]]
        step = in_mode(
            mode, lambda pairs: [vjp(lambda p: dp.grid_sample(*p), p, None) for p in pairs]
        )
        for (x, grid), (y, gradients) in zip(pairs, step(pairs), strict=True):
            self.assertEqual(y.shape, [*grid.shape[:3], x.shape[3]])
            for given, gradient in zip((x, grid), gradients, strict=True):
                assert_identical(gradient, tf.zeros_like(given))

    def test_input_as_people_write_it(self):
        expected = dp.grid_sample(X, GRID, "bicubic", "border")
        for grid in (GRID.numpy().astype(np.float64), GRID.numpy().tolist(), list(GRID)):
            assert_identical(dp.grid_sample(X.numpy(), grid, "Bicubic", "BORDER"), expected)


class DerivativeTest(parameterized.TestCase):
    @modes_and([name for name in NAMED_OPTIONS if "nearest" not in name])
    def test_three_orders_agree_with_finite_differences(self, mode, name):
        rng = np.random.default_rng(len(name))
        is_volume = mode == "eager" and name.endswith("True")
        case = GridCase.draw(rng, 2 + is_volume, NAMED_OPTIONS[name], np.float64)
        point = [tf.constant(case.x), tf.constant(case.grid)]
        direction = [rng.standard_normal(part.shape) for part in point]

        def along(order, point):
            """The derivative of a loss in that direction."""
            if order == 0:
                sample = lambda x, **layout: dp.grid_sample(x, point[1], *case.options, **layout)  # noqa: E731
                return tf.reduce_sum(tf.sin(in_layout(sample, len(name) % 2)(point[0])))
            _, gradients = vjp(functools.partial(along, order - 1), point, None)
            return sum(tf.reduce_sum(g * d) for g, d in zip(gradients, direction, strict=True))

        orders = range(3 if mode == "eager" else 2)
        analytic = in_mode(mode, lambda point: [along(order + 1, point) for order in orders])(point)
        for order in orders:
            ends = [
                [p + step * d for p, d in zip(point, direction, strict=True)]
                for step in (1e-7, -1e-7)
            ]
            numeric = (along(order, ends[0]) - along(order, ends[1])) / 2e-7
            np.testing.assert_allclose(analytic[order], numeric, 1e-5, 1e-5)

    @parameterized.parameters("graph", "compiled")
    def test_jacobian_and_forward_mode(self, mode):
        def step(x, grid):
            with tf.GradientTape() as tape:
                tape.watch(grid)
                y = dp.grid_sample(x, grid)
            with tf.autodiff.ForwardAccumulator(grid, tf.sin(grid)) as accumulator:
                z = dp.grid_sample(x, grid)
            return tf.tensordot(tape.jacobian(y, grid), tf.sin(grid), 4), accumulator.jvp(z)

        np.testing.assert_allclose(*in_mode(mode, step)(X, GRID), 1e-5, 1e-4)

    def test_16_bit_images_and_grids_get_gradients_of_their_type(self):
        pair = [tf.cast(X, tf.bfloat16), tf.cast(GRID, tf.float16)]
        _, gradients = vjp(lambda pair: dp.grid_sample(*pair), pair, None)
        _, expected = vjp(
            lambda p: dp.grid_sample(*p), [tf.cast(x, tf.float32) for x in pair], None
        )
        for given, gradient, exact in zip(pair, gradients, expected, strict=True):
            assert_identical(gradient, tf.cast(exact, given.dtype))


class ShapeTest(parameterized.TestCase):
    def test_static_shapes(self):
        for x, grid, expected in (
            ([None, None, None, 3], [2, 7, None, 2], [2, 7, None, 3]),
            (None, [None, 4, 5, 6, 3], [None, 4, 5, 6, None]),
            ([1, 4, 4, 3], None, [1, None, None, 3]),
        ):
            traced = tf.function(dp.grid_sample).get_concrete_function(
                *map(tf.TensorSpec, (x, grid))
            )
            self.assertEqual(traced.output_shapes.as_list(), expected)

    @parameterized.parameters(
        (X, GRID[:1], {}, r"grid must have the shape \[batch, height, width, 2\].*\[1, 3, 6, 2\]"),
        (X, GRID[..., :1], {}, "grid must have the shape"),
        (X, GRID[0], {}, "grid must have the shape"),
        (X[0], GRID, {}, "`input` must be a batch"),
        (X[:, :0], GRID, {}, r"from 1 to 2\^23 pixels"),
        (X, GRID, {"mode": "cubic"}, "`mode` must be one of.*'cubic'"),
        (X, GRID, {"padding_mode": "reflect"}, "`padding_mode` must be one of.*reflection"),
        (X, GRID, {"data_format": "NDHWC"}, "`data_format`"),
    )
    def test_bad_input(self, x, grid, options, message):
        for mode in ("eager", "graph"):
            with self.assertRaisesRegex(ValueError, message):
                in_mode(mode, functools.partial(dp.grid_sample, **options))(x, grid)

    @parameterized.product(mode=LOWERINGS, rank=(2, 3))
    def test_a_bounded_grid(self, mode, rank):
        def step(x, theta, n, bound):
            def transform(pair):
                grid = dp.affine_grid(pair[1], [n, *[3] * (rank - 1)], size_bound=bound)
                return tf.sin(dp.grid_sample(pair[0], grid, padding_mode="reflection"))

            return vjp(transform, [x, theta], None)

        x = tf.sin(X if rank == 2 else tf.stack([X, -X], 1))
        theta = tf.random.stateless_normal([2, rank, rank + 1], [1, 2])
        compiled = in_mode(mode, lambda x, theta, n: step(x, theta, drawn(n), 6))
        for n in (1, 4, 6):
            results = compiled(x, theta, tf.constant(n)), step(x, theta, n, None)
            for pair in zip(*map(tf.nest.flatten, results), strict=True):
                np.testing.assert_allclose(*pair, 0, 1e-4, strict=True)
        if mode == "compiled":
            assert_refused(mode, "exceeds size_bound", lambda: compiled(x, theta, tf.constant(7)))


class AffineGridTest(parameterized.TestCase):
    @parameterized.product(mode=ALL_MODES, align_corners=(False, True))
    def test_the_identity_gives_the_input(self, mode, align_corners):
        def step(x):
            rank = x.shape.rank - 2
            grid = dp.affine_grid([np.eye(rank, rank + 1)] * 2, tf.shape(x)[1:-1], align_corners)
            return dp.grid_sample(x, grid, align_corners=align_corners)

        for x in (X, X[:, :1], X[:, :, :, :, None]):
            np.testing.assert_allclose(in_mode(mode, step)(x), x, 0, 1e-4)

    def test_dtype(self):
        for given, expected in ((tf.float16, tf.float32), (tf.float64, tf.float64)):
            self.assertEqual(dp.affine_grid(tf.eye(2, 3, [1], given), [2, 2]).dtype, expected)

    @parameterized.parameters(
        (np.ones([1, 2, 3]), [1, 3, 4, 4], "`size` must be the 2 spatial sizes"),
        (np.ones([1, 2, 3]), [4, 0], "`size` must be at least 1"),
        (np.ones([2, 3]), [4, 4], "`theta` must have the shape"),
        (np.ones([1, 3, 3]), [4, 4], "`theta` must have the shape"),
    )
    def test_bad_input(self, theta, size, message):
        with self.assertRaisesRegex(ValueError, message):
            dp.affine_grid(theta, size)
