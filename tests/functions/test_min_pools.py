"""A min pool is a max pool of the negated input."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    FLOATS,
    INTEGERS,
    assert_identical,
    derivatives,
    in_mode,
    modes_and,
    on_each_instruction_set,
    random_data,
)
from support.cases import CASES, Pool, seeded

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 8, 3], [1, 2])


class MinPoolTest(parameterized.TestCase):
    @modes_and(FLOATS + INTEGERS)
    def test_is_the_mirror_image_of_a_max_pool(self, mode, dtype):
        rng = seeded(mode, dtype)
        mirror = tf.negative if dtype.is_floating else tf.bitwise.invert
        for i in on_each_instruction_set(range(CASES[mode] // 2)):
            case = Pool.draw(rng)
            x = tf.constant(
                random_data(rng, case.shape, dtype, ("spread", "ties", "special")[i % 3])
            )
            maximum = case.maximum(*case.geometry())
            y = mirror(maximum(mirror(x)))
            if not dtype.is_floating:
                assert_identical(in_mode(mode, case.minimum(*case.geometry()))(x), y, str(case))
                continue
            grad, tangent = (tf.cast(rng.integers(3, size=t.shape), dtype) for t in (y, x))

            def step(x):
                minimum = case.minimum(*case.geometry())
                return minimum(x), *derivatives(minimum, x, grad, tangent)

            expected = y, *derivatives(maximum, mirror(x), grad, tangent)
            for a, b in zip(in_mode(mode, step)(x), expected, strict=True):
                np.testing.assert_array_equal(*(tf.cast(t, tf.float64) for t in (a, b)), str(case))

    def test_across_channels(self):
        window = [1, 1, 1, 3]
        assert_identical(dp.min_pool2d(X, window, window, "VALID"), tf.reduce_min(X, -1, True))
