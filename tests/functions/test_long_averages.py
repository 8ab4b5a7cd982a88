"""Averages whose windows are long and overlap, which share their sums on the CPU."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import reference, vjp

import tf_dynpool as dp
from tf_dynpool import _steering


def matrices(shape, ksize):
    return [
        reference.average_matrix(n, reference.axis_windows(n, ksize, 1, 1, "SAME", False)[0])
        for n in shape[1:3]
    ]


@pytest.mark.cpu_only
class ScanTest(parameterized.TestCase):
    @parameterized.product(ksize=(13, 33, 101, 700), offset=(0, 1000))
    def test_scans_are_no_less_accurate_than_whole_windows(self, ksize, offset):
        # Long windows share most of their errors, so a steady mean takes many channels.
        x = tf.random.stateless_normal([1, 150, 900, 16], [1, 2]) + offset
        forward = matrices(x.shape, ksize)
        exact = [
            reference.multiply(each, x.numpy().astype(float))
            for each in (forward, [matrix.T for matrix in forward])
        ]

        def errors():
            both = vjp(lambda x: dp.avg_pool2d(x, ksize, 1, "SAME"), x, x)
            return [np.abs(a.numpy() - b).mean() for a, b in zip(both, exact, strict=True)]

        _steering.take_paths_run()
        with _steering.avoiding("SumByScans"):
            whole = errors()
            self.assertNotIn("SumByScans", _steering.take_paths_run())
        np.testing.assert_array_less(errors(), whole)
        self.assertIn("SumByScans", _steering.take_paths_run())


class LongAverageTest(parameterized.TestCase):
    @parameterized.parameters(np.nan, np.inf, 1e30)
    def test_an_outlier_touches_only_its_own_windows(self, outlier):
        x = np.ones([1, 90, 120, 2], np.float32)
        x[0, 40, 50, 1] = outlier
        is_touched = np.zeros(x.shape, bool)
        is_touched[0, 25:56, 35:66, 1] = True
        y = dp.avg_pool2d(x, 31, 1, "SAME").numpy()
        np.testing.assert_allclose(y[~is_touched], 1, 1e-6)
        np.testing.assert_allclose(y[is_touched], outlier / 31**2 + 1, 1e-6)

    def test_huge_values_do_not_overflow(self):
        y = dp.avg_pool2d(tf.fill([1, 90, 120, 2], 3e38), 31, 1, "SAME")
        np.testing.assert_allclose(y, 3e38, 1e-6)
