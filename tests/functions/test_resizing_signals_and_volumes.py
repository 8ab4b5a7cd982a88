"""`resize1d` and `resize3d`."""

import functools

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    ALL_MODES,
    assert_identical,
    in_mode,
    modes_and,
    on_each_instruction_set,
    reference,
    vjp,
)
from support.cases import CASES, Resize

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 8, 3], [1, 2])


class SignalAndVolumeTest(parameterized.TestCase):
    @modes_and((*reference.METHODS, *reference.PYTORCH_METHODS))
    def test_random_calls(self, mode, method):
        rng = np.random.default_rng([ALL_MODES.index(mode), len(method)])
        for i in on_each_instruction_set(range(CASES[mode] // 3 + 1)):
            case = Resize.draw(rng, method, None, rng.random() < 0.4, rank=(3, 1, 2)[i % 3])
            x = rng.random(case.shape, np.float32)
            grad = rng.standard_normal((len(x), *case.size, x.shape[-1]), np.float32)
            step = in_mode(mode, lambda x, size: vjp(case.resize(size), x, grad))
            y, gradient = step(tf.constant(x), *case.geometry())
            close = functools.partial(np.testing.assert_allclose, rtol=0, err_msg=str(case))
            close(y, reference.multiply(case.matrices(), x), atol=1e-5)
            expected = reference.multiply([m.T for m in case.matrices()], grad)
            close(gradient, expected, atol=1e-5 * max(np.abs(expected).max(), 1))

    def test_forms_of_the_arguments(self):
        volume, signal = dp.resize3d(X[None], [4, 3, 16]), dp.resize1d(X, 12)
        assert_identical(
            dp.resize3d(X, scale=[2, tf.constant(0.5), 2], method="trilinear"), volume[0]
        )
        assert_identical(dp.resize3d(X[None], scale=tf.constant([2, 0.5, 2])), volume)
        assert_identical(dp.resize1d(X[0, 0], [tf.constant(12)], "linear"), signal[0, 0])
        assert_identical(dp.resize1d(X, scale=1.5), signal)
        labels = tf.constant([[2**62 + 1], [3]], tf.int64)
        assert_identical(
            dp.resize3d(labels[:, None, None], [4, 1, 1], "nearest")[::2, 0, 0], labels
        )

    @parameterized.parameters(
        (lambda: dp.resize3d(X, [2, 2]), r"three integers, \[depth, height, width\]"),
        (lambda: dp.resize1d(X, [2, 2]), "size must be one integer"),
        (lambda: dp.resize3d(X, scale=[2, 2]), "one number or three"),
        (lambda: dp.resize3d(X, scale=tf.constant([2.0, 2.0])), "one number or three"),
        (lambda: dp.resize3d(X[0], [2, 2, 2]), "rank 4 or more"),
        (lambda: dp.resize3d(X, [2, 2, 2], data_format="NHWC"), '"NDHWC" or "NCDHW"'),
        (lambda: dp.resize(X, [2, 2], "pytorch_nearest", align_corners=True), "pytorch_nearest"),
    )
    def test_errors(self, call, message):
        with self.assertRaisesRegex(ValueError, message):
            call()
