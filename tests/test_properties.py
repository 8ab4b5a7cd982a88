"""Seeded random cases against the NumPy reference and stock TensorFlow.

test_instruction_sets.py runs this file again on each other instruction set.
"""

import dataclasses
import functools

import numpy as np
import reference
import tensorflow as tf
from absl.testing import parameterized
from support import (
    FLOATS,
    INTEGERS,
    MODES,
    STOCK_INTEGERS,
    assert_identical,
    assert_within_rounding,
    in_mode,
    random_data,
    vjp,
)

import tf_dynpool as dp

CASES = {"eager": 60, "graph": 5, "compiled": 5}
CHANNELS = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 21, 32, 33, 64, 65, 130)


def seeded(mode, dtype):
    return np.random.default_rng([MODES.index(mode), dtype.as_datatype_enum])


def random_shape(rng):
    """Mostly small, and now and then enough for several tiles and threads."""
    if rng.random() < 0.85:
        return (
            int(rng.integers(1, 4)),
            *map(int, rng.integers(1, 20, 2)),
            int(rng.choice(CHANNELS)),
        )
    shapes = [(1, 150, 70, 3), (1, 40, 330, 1), (70, 7, 7, 1), (1, 24, 30, 200), (2, 9, 400, 20)]
    return tuple(int(n + rng.integers(n // 8 + 1)) for n in shapes[rng.integers(len(shapes))])


def in_layout(function, channels_first):
    """Gives NHWC in and out, whichever layout `function` is asked for."""
    if not channels_first:
        return functools.partial(function, data_format="NHWC")
    return lambda x: tf.transpose(
        function(tf.transpose(x, [0, 3, 1, 2]), data_format="NCHW"), [0, 2, 3, 1]
    )


@dataclasses.dataclass
class Pool:
    shape: tuple
    ksize: list
    strides: list
    dilations: list
    padding: object
    ceil_mode: bool
    channels_first: bool

    @classmethod
    def draw(cls, rng, like_stock=False):
        while True:
            shape = random_shape(rng)
            ksize = rng.integers(1, rng.choice([4, 4, 9, 25]), 2).tolist()
            strides = rng.integers(1, rng.choice([2, 3, 6]), 2).tolist()
            dilations = rng.integers(1, 2 if like_stock else rng.choice([2, 2, 5]), 2).tolist()
            pads = [
                rng.integers((k - 1) * d + 1, size=2).tolist()
                for k, d in zip(ksize, dilations, strict=True)
            ]
            padding = ["SAME", "VALID", [[0, 0], *pads, [0, 0]]][rng.integers(3)]
            ceil_mode = not like_stock and rng.random() < 0.3
            case = cls(shape, ksize, strides, dilations, padding, ceil_mode, rng.random() < 0.25)
            if case.reference(np.zeros((1, *shape[1:3], 1)))[0].size:
                return case

    def reference(self, x):
        return reference.max_pool(
            x, self.ksize, self.strides, self.padding, self.dilations, self.ceil_mode
        )

    def geometry(self):
        return [tf.constant(values) for values in (self.ksize, self.strides, self.dilations)]

    def ours(self, ksize, strides, dilations):
        padding = self.padding
        if self.channels_first and not isinstance(padding, str):
            padding = [padding[axis] for axis in (0, 3, 1, 2)]
        pool = functools.partial(
            dp.max_pool2d,
            ksize=ksize,
            strides=strides,
            padding=padding,
            dilations=dilations,
            ceil_mode=self.ceil_mode,
        )
        return in_layout(pool, self.channels_first)

    def forward(self, x, *geometry):
        return self.ours(*geometry)(x)

    def derivatives(self, x, grad, tangent, *geometry):
        return vjp(lambda grad: vjp(self.ours(*geometry), x, grad)[1], grad, tangent)

    def stock(self, x):
        return tf.nn.max_pool2d(x, self.ksize, self.strides, self.padding)


class MaxPoolTest(parameterized.TestCase):
    @parameterized.product(mode=MODES, dtype=FLOATS + INTEGERS)
    def test_matches_reference(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in range(CASES[mode]):
            case = Pool.draw(rng)
            x = random_data(rng, case.shape, dtype, rng.choice(["spread", "ties", "special"]))
            expected, winners = case.reference(x)
            x = tf.constant(x)
            y = in_mode(mode, case.forward)(x, *case.geometry()).numpy()
            # Adding zero drops the sign of a zero, which a tie leaves open.
            zero = dtype.as_numpy_dtype(0)
            assert_identical(y + zero, expected + zero, str(case))
            if not dtype.is_floating:
                continue
            grad, tangent = random_data(rng, y.shape, dtype), random_data(rng, case.shape, dtype)
            first, second = in_mode(mode, case.derivatives)(
                x, tf.constant(grad), tf.constant(tangent), *case.geometry()
            )
            assert_within_rounding(
                first,
                reference.scatter(winners, grad, case.shape),
                reference.scatter(winners, np.abs(grad), case.shape),
                tf.float64 if dtype == tf.float64 else tf.float32,
                str(case),
            )
            assert_identical(second, reference.gather(winners, tangent), str(case))

    @parameterized.product(mode=MODES, dtype=FLOATS + STOCK_INTEGERS)
    def test_matches_stock(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in range(CASES[mode] // 2):
            case = Pool.draw(rng, like_stock=True)
            x = tf.constant(random_data(rng, case.shape, dtype, rng.choice(["spread", "ties"])))
            y = in_mode(mode, case.forward)(x, *case.geometry())
            assert_identical(y, case.stock(x), str(case))
            if not dtype.is_floating:
                continue
            # Whole numbers add exactly in float32, where stock's sums do not drift.
            grad = tf.constant(rng.integers(-8, 9, y.shape), tf.float32)
            first, _ = in_mode(mode, case.derivatives)(x, tf.cast(grad, dtype), x, *case.geometry())
            _, expected = vjp(case.stock, tf.cast(x, tf.float32), grad)
            assert_identical(first, tf.cast(expected, dtype), str(case))


@dataclasses.dataclass
class Resize:
    shape: tuple
    size: list
    align_corners: bool
    dtype: tf.DType
    channels_first: bool

    @classmethod
    def draw(cls, rng, dtype):
        shape = random_shape(rng)
        factors = rng.choice([0.1, 0.4, 0.5, 0.8, 1, 1, 1.3, 2, 3.7], 2)
        size = [
            int(n * f) + int(rng.integers(2)) or 1 for n, f in zip(shape[1:3], factors, strict=True)
        ]
        if rng.random() < 0.1 and np.prod(shape) < 3000:
            size[rng.integers(2)] *= 40
        return cls(shape, size, rng.random() < 0.3, dtype, rng.random() < 0.25)

    @property
    def sampling(self):
        real = np.float64 if self.dtype == tf.float64 else np.float32
        return self.align_corners, not self.align_corners, real

    def forward(self, x, size):
        resize = functools.partial(
            dp.resize, size=size, align_corners=self.align_corners, dtype=self.dtype
        )
        return in_layout(resize, self.channels_first)(x)

    def derivatives(self, x, grad, tangent, size):
        return vjp(lambda grad: vjp(lambda x: self.forward(x, size), x, grad)[1], grad, tangent)

    def reference(self, x):
        resized = reference.resize(x, self.size, *self.sampling)
        is_copy = x.dtype == self.dtype.as_numpy_dtype and resized.shape == x.shape
        return x if is_copy else reference.convert(resized, self.dtype.as_numpy_dtype)

    def stock(self, x):
        if self.align_corners:
            return tf.raw_ops.ResizeBilinear(images=x, size=self.size, align_corners=True)
        return tf.image.resize(x, self.size)


class ResizeTest(parameterized.TestCase):
    @parameterized.product(mode=MODES, dtype=FLOATS + INTEGERS)
    def test_matches_reference(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in range(CASES[mode]):
            result_types = (tf.float32, dtype, *FLOATS, INTEGERS[rng.integers(len(INTEGERS))])
            case = Resize.draw(rng, result_types[rng.integers(len(result_types))])
            x = random_data(rng, case.shape, dtype, rng.choice(["spread", "spread", "special"]))
            size = tf.constant(case.size)
            y = in_mode(mode, case.forward)(tf.constant(x), size)
            assert_identical(y, case.reference(x), str(case))
            if not (dtype.is_floating and case.dtype.is_floating):
                continue
            grad, tangent = random_data(rng, y.shape, case.dtype), random_data(rng, x.shape, dtype)
            first, second = in_mode(mode, case.derivatives)(
                *map(tf.constant, (x, grad, tangent)), size
            )
            assert_within_rounding(
                first,
                reference.resize_gradient(grad, case.shape, *case.sampling),
                reference.resize_gradient(np.abs(grad), case.shape, *case.sampling),
                tf.as_dtype(case.sampling[2]),
                str(case),
            )
            assert_identical(second, case.reference(tangent), str(case))

    @parameterized.product(mode=MODES, dtype=FLOATS + STOCK_INTEGERS)
    def test_matches_stock(self, mode, dtype):
        rng = seeded(mode, dtype)
        for _ in range(CASES[mode] // 2):
            case = Resize.draw(rng, tf.float32)
            x = tf.constant(random_data(rng, case.shape, dtype))
            y = in_mode(mode, case.forward)(x, tf.constant(case.size))
            assert_identical(y, case.stock(x), str(case))
            if not dtype.is_floating:
                continue
            grad = tf.constant(random_data(rng, y.shape, tf.float32))
            first, _ = in_mode(mode, case.derivatives)(x, grad, x, tf.constant(case.size))
            # For float64 images stock adds in float64, so its own drift is no factor.
            expected, magnitude = (
                vjp(case.stock, tf.cast(x, tf.float64), g)[1].numpy() for g in (grad, abs(grad))
            )
            self.assertEqual(first.dtype, dtype)
            assert_within_rounding(first, expected, magnitude, tf.float32, str(case))
