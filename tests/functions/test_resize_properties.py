"""Seeded random resizes against the NumPy reference and stock TensorFlow.

This machine's instruction sets take turns from case to case.
"""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    FLOATS,
    INTEGERS,
    STOCK_INTEGERS,
    assert_identical,
    assert_within_rounding,
    derivatives,
    in_mode,
    modes_and,
    on_each_instruction_set,
    random_data,
    reference,
    vjp,
)
from support.cases import CASES, Resize, seeded

REALS = FLOATS + INTEGERS


def forward(mode, case, x):
    return in_mode(mode, lambda x, size: case.resize(size)(x))(tf.constant(x), *case.geometry())


def backward(mode, case, *data):
    step = in_mode(mode, lambda data, size: derivatives(case.resize(size), *data))
    return step(list(map(tf.constant, data)), *case.geometry())


def result_type(rng, dtype):
    types = (tf.float32, dtype, *FLOATS, INTEGERS[rng.integers(len(INTEGERS))])
    return types[rng.integers(len(types))]


def assert_is_product(actual, x, case, transposed=False):
    matrices = case.matrices()
    bounds = [abs(matrix) for matrix in matrices]
    if case.method not in ("bilinear", "nearest") or case.antialias or not transposed:
        # The error of a computed weight is relative to the largest beside it, not to itself.
        bounds = [bound + bound.max(1, keepdims=True) * near(bound) for bound in bounds]
    if transposed:
        matrices, bounds = [m.T for m in matrices], [b.T for b in bounds]
    expected = reference.multiply(matrices, x)
    magnitude = reference.multiply(bounds, np.abs(x.astype(np.float64)))
    if actual.dtype.is_integer:
        expected = np.clip(expected, actual.dtype.min, actual.dtype.max)
        error = np.abs(actual.numpy() - expected)
        np.testing.assert_array_less(error, 0.5001 + 2.0**-20 * magnitude, str(case))
    else:
        assert_within_rounding(actual, expected, magnitude, tf.as_dtype(case.real), str(case))


def near(matrix):
    """Where a weight, or one beside it, is not zero."""
    return (matrix != 0) | np.roll(matrix != 0, 1, 1) | np.roll(matrix != 0, -1, 1)


def assert_bilinear(mode, actual, x, case):
    is_copy = x.dtype == case.dtype.as_numpy_dtype and tuple(case.size) == x.shape[1:3]
    if mode == "portable" and not is_copy:
        # It may fuse a product with a sum, and take the axes in the other order.
        return assert_is_product(actual, x, case)
    sampling = case.align_corners, not case.align_corners, case.real
    resized = reference.resize_bilinear(x, case.size, *sampling)
    expected = x if is_copy else reference.convert(resized, case.dtype.as_numpy_dtype)
    assert_identical(actual, expected, str(case))


def moderate(rng, shape, dtype):
    """Data whose sums stay finite in any float type."""
    if dtype.is_floating:
        return random_data(rng, shape, dtype)
    return rng.integers(max(dtype.min, -999), min(dtype.max, 999), shape, dtype.as_numpy_dtype)


class BilinearTest(parameterized.TestCase):
    @modes_and(REALS)
    def test_matches_reference(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in on_each_instruction_set(range(CASES[mode])):
            case = Resize.draw(rng, "bilinear", result_type(rng, dtype))
            x = random_data(rng, case.shape, dtype, rng.choice(["spread", "spread", "special"]))
            if mode == "portable":
                x = moderate(rng, case.shape, dtype)
            y = forward(mode, case, x)
            assert_bilinear(mode, y, x, case)
            if dtype.is_floating and case.dtype.is_floating:
                grad, tangent = moderate(rng, y.shape, case.dtype), moderate(rng, x.shape, dtype)
                first, second = backward(mode, case, x, grad, tangent)
                assert_is_product(first, grad, case, transposed=True)
                assert_bilinear(mode, second, tangent, case)

    @modes_and(FLOATS + STOCK_INTEGERS, modes=("eager", "graph", "compiled"))
    def test_matches_stock(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in on_each_instruction_set(range(CASES[mode] // 2)):
            case = Resize.draw(rng, "bilinear", tf.float32)
            x = tf.constant(random_data(rng, case.shape, dtype))
            y = forward(mode, case, x)
            assert_identical(y, case.stock(x), str(case))
            if not dtype.is_floating:
                continue
            grad = tf.constant(random_data(rng, y.shape, tf.float32))
            first, _ = backward(mode, case, x, grad, x)
            # For float64 images stock adds in float64, so its own drift is no factor.
            expected, magnitude = (
                vjp(case.stock, tf.cast(x, tf.float64), g)[1].numpy() for g in (grad, abs(grad))
            )
            self.assertEqual(first.dtype, dtype)
            assert_within_rounding(first, expected, magnitude, tf.float32, str(case))


class NearestTest(parameterized.TestCase):
    @modes_and(REALS)
    def test_matches_reference(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in on_each_instruction_set(range(CASES[mode] // 2 + 1)):
            case = Resize.draw(rng, "nearest", result_type(rng, dtype) if rng.integers(2) else None)
            x = random_data(rng, case.shape, dtype, rng.choice(["spread", "special"]))
            rows, cols = (matrix.argmax(1) for matrix in case.matrices())
            expected = x[:, rows][:, :, cols]
            y = forward(mode, case, x)
            if y.dtype != dtype:
                expected = reference.convert(expected, case.dtype.as_numpy_dtype)
            assert_identical(y, expected, str(case))
            if dtype.is_floating and y.dtype.is_floating:
                grad = moderate(rng, y.shape, y.dtype)
                first, second = backward(mode, case, x, grad, x)
                assert_is_product(first, grad, case, transposed=True)
                assert_identical(second, expected, str(case))

    @modes_and((tf.float16, tf.float32, tf.float64, tf.uint8, tf.int64))
    def test_matches_stock(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in on_each_instruction_set(range(CASES[mode])):
            case = Resize.draw(rng, "nearest", None, antialias=rng.random() < 0.2)
            x = random_data(rng, case.shape, dtype)
            assert_identical(forward(mode, case, x), case.stock(x), str(case))


class FilterTest(parameterized.TestCase):
    @staticmethod
    def draw(rng, method, dtype):
        return Resize.draw(rng, method, dtype, method == "bilinear" or rng.random() < 0.5)

    @modes_and([method for method in reference.METHODS if method != "nearest"])
    def test_matches_reference(self, mode, method):
        rng = seeded(mode, tf.float32, reference.METHODS.index(method))
        for _ in on_each_instruction_set(range(CASES[mode])):
            dtype = (*REALS, *FLOATS)[rng.integers(16)]
            case = self.draw(rng, method, result_type(rng, dtype))
            x = moderate(rng, case.shape, dtype)
            y = forward(mode, case, x)
            self.assertEqual(y.dtype, case.dtype)
            assert_is_product(y, x, case)
            if dtype.is_floating and case.dtype.is_floating:
                grad = moderate(rng, y.shape, case.dtype)
                first, second = backward(mode, case, x, grad, x)
                assert_is_product(first, grad, case, transposed=True)
                assert_is_product(second, x, case)

    @modes_and([method for method in reference.METHODS if method != "nearest"])
    def test_matches_stock(self, mode, method):
        rng = seeded(mode, tf.float32, reference.METHODS.index(method))
        for _ in on_each_instruction_set(range(CASES[mode])):
            case = self.draw(rng, method, None)
            if method == "area" and case.align_corners and 1 in case.shape[1:3]:
                continue  # Stock gives NaN.
            x = tf.constant(rng.random(case.shape, np.float32))
            # Stock rounds the weights of plain bicubic to a table.
            tolerance = 2e-3 if method == "bicubic" and not case.antialias else 1e-5
            y = forward(mode, case, x)
            # Stock's area weights do not quite add up to 1.
            expected = case.stock(x) / (case.stock(tf.ones_like(x)) if method == "area" else 1)
            np.testing.assert_allclose(y, expected, 0, tolerance, err_msg=str(case))
            if mode == "eager" and method != "area":
                grad = tf.constant(rng.random(y.shape, np.float32))
                expected = vjp(case.stock, x, grad)[1].numpy()
                first = vjp(case.resize(case.size), x, grad)[1]
                bound = 2 * tolerance * max(expected.max(), 1)
                np.testing.assert_allclose(first, expected, 0, bound, err_msg=str(case))
