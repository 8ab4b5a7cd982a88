"""The lowering to plain HLO, for back ends that cannot call our kernels."""

import math
import os
import re
from unittest import mock

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import in_mode, lowering, vjp
from tensorflow.python.framework import kernels

import tf_dynpool as dp

X = tf.random.stateless_normal([3, 12, 11, 4], [3, 3])


class PortableLoweringTest(parameterized.TestCase):
    @staticmethod
    def hlo(function, x, stage):
        step = tf.function(lambda x, n: vjp(lambda x: function(x, n), x, None), jit_compile=True)
        with lowering("portable"):
            return step.experimental_get_compiler_ir(x, tf.constant(2))(stage)

    @parameterized.parameters(
        (lambda x, n: dp.max_pool2d(x, 20 * n, 1, "SAME"), [2, 64, 64, 3]),
        (lambda x, n: dp.avg_pool3d(x, 9 * n, 1, "SAME"), [2, 16, 16, 16, 3]),
        (lambda x, n: dp.resize(x, [n, n], "lanczos5", False, True, size_bound=9), [2, 64, 64, 3]),
        (lambda x, n: dp.resize(x, [2, 3000], "bicubic"), [1, 3000, 2, 1]),
        (lambda x, n: dp.adaptive_max_pool(x, [3000, 2]), [1, 2, 3000, 1]),
    )
    def test_has_no_custom_call_and_no_array_larger_than_the_data(self, function, shape):
        text = self.hlo(function, tf.ones(shape), "hlo")
        self.assertNotIn("custom-call", text)
        arrays = re.findall(r"[a-z]\d+\[([\d,<=]+)\]", text)
        largest = max(math.prod(map(int, re.findall(r"\d+", array))) for array in arrays)
        self.assertEqual(largest, math.prod(shape))

    def test_invalid_values_give_nan(self):
        def step(x, valid_size, k):
            return dp.resize(x, [3, 3], valid_size=valid_size), dp.max_pool2d(x, k, 1, "SAME")

        for y in in_mode("portable", step)(
            X, tf.constant([[1, 1], [13, 1], [1, 1]]), tf.constant(0)
        ):
            np.testing.assert_array_equal(y, np.nan)

    def test_unknown_setting(self):
        with (
            mock.patch.dict(os.environ, TF_DYNPOOL_XLA="hlo"),
            self.assertRaisesRegex(tf.errors.InvalidArgumentError, 'TF_DYNPOOL_XLA is "hlo"'),
        ):
            in_mode("compiled", lambda x: dp.resize(x, [2, 2]))(X)

    def test_is_registered_for_other_back_ends(self):
        for name in filter(str.isalpha, dir(dp.raw_ops)):
            devices = {k.device_type for k in kernels.get_registered_kernels_for_op(name).kernel}
            self.assertContainsSubset({"XLA_GPU_JIT", "XLA_TPU_JIT"}, devices)
