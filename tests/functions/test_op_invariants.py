"""What holds for every entry of op_table.py."""

import contextlib
import re
from unittest import mock

import numpy as np
import stand_in
import support
import tensorflow as tf
from absl.testing import parameterized
from support import LOWERINGS, assert_refused, derivative, drawn, in_layout, in_mode, modes_and
from support.op_table import BOUND, ENTRIES
from tensorflow.python.ops.parallel_for import pfor

each_op = parameterized.named_parameters((entry.name, entry) for entry in ENTRIES)
TWO = tf.constant(2)


def data(shape, seed=0):
    """Distinct float64 values, far enough apart that a numeric step changes no winner."""
    count = int(np.prod(shape))
    return tf.constant(np.random.default_rng(seed).permutation(count).reshape(shape) / count)


def with_gradient(function, x):
    """The result, and the gradient of half its sum of squares, which is that for `grad = y`."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y, tape.gradient(y, x, y)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11, strict=True)


def assert_expected(results, op, x, n):
    expected = op.expected(np.asarray(x), n)
    assert_close(results[0], expected)
    assert_close(results[1], op.expected(np.asarray(x), n, expected))


class ValueTest(parameterized.TestCase):
    @modes_and(ENTRIES)
    def test_layouts(self, mode, op):
        def step(x, n):
            def call(x, data_format):
                return op.call(x, n, data_format=data_format)

            return [with_gradient(in_layout(call, first), x) for first in (False, True)]

        x = data(op.shape)
        for results in in_mode(mode, step)(x, TWO):
            assert_expected(results, op, x, 2)

    @parameterized.parameters("eager", "compiled")
    def test_runs_on_the_tested_device(self, mode):
        y = in_mode(mode, ENTRIES[0].call)(data(ENTRIES[0].shape), TWO)
        self.assertEndsWith(y.device, self.device)

    @each_op
    def test_dtypes(self, op):
        x = tf.floor(data(op.shape) * 100)
        for dtype in op.dtypes:
            y = op.call(tf.cast(x, dtype), TWO)
            keeps_dtype = re.search("pool|nearest|roi", op.name) or dtype == tf.float64
            self.assertEqual(y.dtype, dtype if keeps_dtype else tf.float32)
            tolerance = {tf.float16: 0.04, tf.bfloat16: 0.26}.get(y.dtype, 2e-4)
            np.testing.assert_allclose(
                tf.cast(y, tf.float64), op.expected(x.numpy(), 2), 0, tolerance
            )

    @each_op
    def test_static_shapes(self, op):
        unknown = [None] * op.spatial_rank
        specs = tf.TensorSpec(op.shape, tf.float64), tf.TensorSpec([], tf.int32)
        for call, expected in (
            (op.call, [2, *unknown, 3]),
            (lambda x, n: op.call(x, 2), list(op.expected(np.zeros(op.shape), 2).shape)),
        ):
            traced = tf.function(call).get_concrete_function(*specs)
            self.assertEqual(traced.output_shapes.as_list(), expected)

    @modes_and(ENTRIES)
    def test_empty_batch_and_no_channels(self, mode, op):
        inputs = [data(op.shape)[:0], data(op.shape)[..., :0]]
        step = in_mode(mode, lambda xs: [with_gradient(lambda x: op.call(x, 2), x) for x in xs])
        size = op.expected(np.zeros(op.shape), 2).shape[1:-1]
        for x, (y, gradient) in zip(inputs, step(inputs), strict=True):
            self.assertEqual((y.shape, gradient.shape), ([x.shape[0], *size, x.shape[-1]], x.shape))

    @modes_and([entry for entry in ENTRIES if entry.takes_valid_size])
    def test_valid_size(self, mode, op):
        def step(x, valid_size):
            def call(x, data_format):
                return op.call(x, 1, data_format=data_format, valid_size=valid_size)

            return with_gradient(in_layout(call, channels_first=len(op.name) % 2), x)

        sizes = np.array([op.shape[1:-1], [1, 4, 3][-op.spatial_rank :]])
        crops = [(slice(i, i + 1), *map(slice, size)) for i, size in enumerate(sizes)]
        x = np.full(op.shape, np.nan)
        for crop in crops:
            x[crop] = data(x[crop].shape)
        y, gradient = in_mode(mode, step)(tf.constant(x), tf.constant(sizes))
        for crop in crops:
            assert_expected((y[crop[0]], gradient[crop]), op, x[crop], 1)
        np.testing.assert_array_equal(gradient[np.isnan(x)], 0)


class DerivativeTest(parameterized.TestCase):
    @modes_and(ENTRIES)
    def test_first_three_orders(self, mode, op):
        def function(x):
            return op.call(x, TWO)

        x, direction = data(op.shape), data(op.shape, 1) - 0.5
        analytic = in_mode(mode, lambda x: [derivative(function, i)(x) for i in (1, 2, 3)])(x)
        for order, gradient in enumerate(analytic):
            lower = derivative(function, order)
            numeric = (
                tf.reduce_sum(lower(x + 1e-6 * direction) - lower(x - 1e-6 * direction)) / 2e-6
            )
            np.testing.assert_allclose(tf.reduce_sum(gradient * direction), numeric, rtol=1e-6)

    @modes_and(ENTRIES, modes=("eager", "graph", "compiled"))
    def test_forward_mode(self, mode, op):
        is_stand_in = stand_in.IS_ATTACHED and mode != "compiled"
        placing = support.tangents_from_the_cpu if is_stand_in else contextlib.nullcontext

        def push_forward(x, tangent):
            with placing(), tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
                y = op.call(x, TWO)
            return accumulator.jvp(y)

        x, tangent = data(op.shape), data(op.shape, 1)
        numeric = (op.call(x + 1e-6 * tangent, 2) - op.call(x, 2)) / 1e-6
        np.testing.assert_allclose(in_mode(mode, push_forward)(x, tangent), numeric, atol=1e-8)

    @modes_and(ENTRIES, modes=("graph", "compiled"))
    def test_vectorizes_without_a_loop(self, mode, op):
        def step(x, n):
            def function(x):
                return op.call(x, n)

            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function(x)
            second = derivative(function, 2)
            return tape.jacobian(y, x), tf.vectorized_map(second, tf.stack([x, x / 2]))

        x = data(op.shape)
        with mock.patch.object(pfor, "_fallback_converter", side_effect=AssertionError):
            jacobian, mapped = in_mode(mode, step)(x, tf.constant(1))
        # Each op is linear in its input, given the winners.
        assert_close(tf.tensordot(jacobian, x, x.shape.rank), op.expected(x.numpy(), 1))
        second = derivative(lambda x: op.call(x, 1), 2)
        assert_close(mapped, tf.stack([second(x), second(x / 2)]))


class BoundTest(parameterized.TestCase):
    @modes_and(ENTRIES, modes=LOWERINGS)
    def test_size_bound(self, mode, op):
        step = in_mode(
            mode, lambda x, n: with_gradient(lambda x: op.call(x, drawn(n), size_bound=BOUND), x)
        )
        x = data(op.shape)
        for n in (1, 2, 3):
            assert_expected(step(x, tf.constant(n)), op, x, n)

    @modes_and(ENTRIES, modes=LOWERINGS)
    def test_bounded_input_with_nan_in_its_padding(self, mode, op):
        def step(x, shape):
            crop = x[tuple(slice(tf.size(tf.where(tf.range(9) < n))) for n in tf.unstack(shape))]
            return with_gradient(lambda x: op.call(x, 2), crop)

        step = in_mode(mode, step)
        for shape in (op.shape, (1, *[2, 3, 4][-op.spatial_rank :], 2)):
            x = data(shape)
            pads = [(0, full - true) for full, true in zip(op.shape, shape, strict=True)]
            padded = tf.pad(x, pads, constant_values=np.nan)
            assert_expected(step(padded, tf.constant(shape)), op, x, 2)


class ErrorTest(parameterized.TestCase):
    @modes_and(ENTRIES, modes=("eager", "graph", "compiled"))
    def test_errors(self, mode, op):
        x = data(op.shape)
        with self.assertRaisesRegex(ValueError, f"{op.argument}.*0"):
            in_mode(mode, lambda x: op.call(x, 0))(x)
        with self.assertRaisesRegex(TypeError, f"{op.argument}.*tf.cast"):
            in_mode(mode, op.call)(x, tf.constant(1.1))
        with self.assertRaisesRegex(ValueError, "rank|axes"):
            in_mode(mode, op.call)(tf.ones([4]), 2)
        bounded = in_mode(mode, lambda x, n: op.call(x, drawn(n), size_bound=2))
        for n, message in ((0, f"{op.argument}.*0"), (1, "exceeds size_bound")):
            assert_refused(mode, message, lambda: bounded(x, tf.constant(n)))

    @modes_and(ENTRIES, modes=LOWERINGS)
    def test_run_time_size_needs_a_bound(self, mode, op):
        with self.assertRaisesRegex(
            tf.errors.InvalidArgumentError, "Pass size_bound.*size_bound=5"
        ):
            in_mode(mode, lambda x, n: op.call(x, drawn(n)))(data(op.shape), TWO)

    @modes_and(ENTRIES, modes=["portable"])
    def test_fills_an_invalid_result(self, mode, op):
        def step(x, n):
            return [
                op.call(tf.cast(x, t), drawn(n), size_bound=2) for t in (tf.float32, op.dtypes[-1])
            ]

        step = in_mode(mode, step)
        for n in (-(2**31), 0, 1, 2**20):
            for y in step(data(op.shape) + 1, tf.constant(n)):
                self.assertEqual(y.shape, [2, *[2] * op.spatial_rank, 3])
                np.testing.assert_array_equal(y, np.nan if y.dtype.is_floating else 0)
