"""Every instruction set that this machine has, and any number of threads."""

import concurrent.futures
import hashlib
import itertools

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from core.programs import AVAILABLE
from support import vjp
from support.processes import run_python

import tf_dynpool as dp
from tf_dynpool import _steering

pytestmark = pytest.mark.cpu_only

# Large enough for many threads.
SHAPES = ([1, 600, 500, 1], [1, 300, 300, 3], [1, 40, 40, 300], [900, 14, 14, 2])
FUNCTIONS = (
    lambda x: dp.max_pool2d(x, 3, 1, "SAME"),
    lambda x: dp.max_pool2d(x, 11, [1, 2], "SAME", dilations=[1, 3]),
    lambda x: dp.resize(x, scale=[1.3, 0.6], dtype=x.dtype),
    lambda x: dp.resize(x * 1e-38, scale=[0.4, 2.2]),
    lambda x: dp.resize(x, scale=[0.3, 1.2], method="lanczos3", antialias=True),
    lambda x: dp.avg_pool2d(x, [40, 3], [1, 2], "SAME"),
    lambda x: dp.adaptive_max_pool(x, [13, 9]),
    lambda x: dp.max_pool3d(x[None], 3, 2, "SAME"),
    lambda x: dp.resize(x, [9, 9], valid_size=[[11, 13]] * x.shape[0]),
)


def digest(callers):
    """A hash of results and gradients."""

    def run(case):
        shape, dtype, function = case
        rng = np.random.default_rng(0)
        # Rounding makes ties, and zeros of both signs.
        x = tf.constant((rng.standard_normal(shape, np.float32) - 2).round().astype(dtype))
        y = function(x)
        grad = tf.constant(rng.standard_normal(y.shape, np.float32), y.dtype)
        return y.numpy().tobytes() + vjp(function, x, grad)[1].numpy().tobytes()

    def run_on_the_cpu(case):
        # A new thread is outside the test's device scope.
        with tf.device("CPU:0"):
            return run(case)

    cases = itertools.product(SHAPES, (np.float32, np.float16), FUNCTIONS)
    with concurrent.futures.ThreadPoolExecutor(callers) as pool:
        return hashlib.sha256(b"".join(pool.map(run_on_the_cpu, cases))).hexdigest()


def in_another_process(setting, threads, callers):
    program = f"""
        import runpy, tensorflow as tf, tf_dynpool as dp
        tf.config.threading.set_intra_op_parallelism_threads({threads})
        print(dp.build_info()["cpu"], runpy.run_path({__file__!r})["digest"]({callers}))
    """
    return run_python(program, TF_DYNPOOL_CPU=setting, CUDA_VISIBLE_DEVICES="").split()


class InstructionSetTest(parameterized.TestCase):
    def test_results_are_bit_identical(self):
        name, expected = in_another_process("baseline", threads=1, callers=1)
        self.assertEqual(name, "baseline")
        self.assertEqual(in_another_process("", threads=7, callers=16), [AVAILABLE[-1], expected])
        for name in AVAILABLE:
            with _steering.instruction_set(name):
                self.assertEqual([dp.build_info()["cpu"], digest(callers=1)], [name, expected])
