"""Every instruction set that this machine has, and any number of threads."""

from pathlib import Path

import pytest
from absl.testing import parameterized
from core.programs import AVAILABLE
from support import run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

TESTS = Path(__file__).parent


def digest(instruction_set, threads, callers):
    """A hash of results and gradients on inputs that are large enough for many threads."""
    program = f"""
        import concurrent.futures, hashlib, itertools, numpy as np, tensorflow as tf
        import tf_dynpool as dp
        tf.config.threading.set_intra_op_parallelism_threads({threads})

        def run(case):
            shape, dtype, function = case
            rng = np.random.default_rng(0)
            # Rounding makes ties, and zeros of both signs.
            x = tf.constant((rng.standard_normal(shape) - 2).round().astype(dtype))
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function(x)
            grad = tf.constant(rng.standard_normal(y.shape), y.dtype)
            return y.numpy().tobytes() + tape.gradient(y, x, grad).numpy().tobytes()

        cases = itertools.product(
            ([1, 600, 500, 1], [1, 300, 300, 3], [1, 40, 40, 300], [900, 14, 14, 2]),
            (np.float32, np.float16),
            (
                lambda x: dp.max_pool2d(x, 3, 1, "SAME"),
                lambda x: dp.max_pool2d(x, 11, [1, 2], "SAME", dilations=[1, 3]),
                lambda x: dp.resize(x, scale=[1.3, 0.6], dtype=x.dtype),
                lambda x: dp.resize(x * 1e-38, scale=[0.4, 2.2]),
                lambda x: dp.resize(x, scale=[0.3, 1.2], method="lanczos3", antialias=True),
                lambda x: dp.avg_pool2d(x, [40, 3], [1, 2], "SAME"),
                lambda x: dp.adaptive_max_pool(x, [13, 9]),
                lambda x: dp.max_pool3d(x[None], 3, 2, "SAME"),
            ),
        )
        with concurrent.futures.ThreadPoolExecutor({callers}) as pool:
            print(hashlib.sha256(b"".join(pool.map(run, cases))).hexdigest())
    """
    return run_python(program, TF_DYNPOOL_CPU=instruction_set)


class InstructionSetTest(parameterized.TestCase):
    def test_the_best_is_the_default(self):
        program = "import tf_dynpool as dp; print(dp.build_info()['cpu'])"
        self.assertEqual(run_python(program, TF_DYNPOOL_CPU="").strip(), AVAILABLE[-1])

    def test_every_half_converts_on_the_others(self):
        chosen = ["-qx", "-k", "every_half", str(TESTS / "test_resizing.py")]
        for name in set(AVAILABLE) - {dp.build_info()["cpu"]}:
            program = f"""
                import pytest, tf_dynpool as dp
                assert dp.build_info()["cpu"] == {name!r}
                raise SystemExit(pytest.main({chosen!r}))
            """
            self.assertIn(" passed", run_python(program, TF_DYNPOOL_CPU=name))

    def test_results_are_bit_identical(self):
        others = [(name, 2, 1) for name in AVAILABLE[1:] or AVAILABLE] + [(AVAILABLE[-1], 7, 16)]
        expected = digest("baseline", threads=1, callers=1)
        for setting in others:
            self.assertEqual(digest(*setting), expected, setting)
