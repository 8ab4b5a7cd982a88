"""Every instruction set that this machine has, and any number of threads."""

import functools
from pathlib import Path

import pytest
from absl.testing import parameterized
from support import run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

TESTS = Path(__file__).parent
FEATURES = {
    "baseline": set(),
    "avx2": {"avx2"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
}
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
AVAILABLE = [name for name, features in FEATURES.items() if features <= CPU_FLAGS]


@functools.cache
def digest(instruction_set, threads):
    """A hash of results and gradients on inputs that are large enough for many threads."""
    program = f"""
        import hashlib, numpy as np, tensorflow as tf, tf_dynpool as dp
        tf.config.threading.set_intra_op_parallelism_threads({threads})
        rng, digest = np.random.default_rng(0), hashlib.sha256()
        for shape in ([1, 600, 500, 1], [1, 300, 300, 3], [1, 40, 40, 300], [900, 14, 14, 2]):
            for dtype in (np.float32, np.float16):
                # Rounding makes ties, and zeros of both signs.
                x = tf.constant((rng.standard_normal(shape) - 2).round().astype(dtype))
                for function in (
                    lambda: dp.max_pool2d(x, 3, 1, "SAME"),
                    lambda: dp.max_pool2d(x, 11, [1, 2], "SAME", dilations=[1, 3]),
                    lambda: dp.resize(x, scale=[1.3, 0.6], dtype=dtype),
                    lambda: dp.resize(x * 1e-38, scale=[0.4, 2.2]),
                    lambda: dp.resize(x, scale=[0.3, 1.2], method="lanczos3", antialias=True),
                    lambda: dp.avg_pool2d(x, [40, 3], [1, 2], "SAME"),
                    lambda: dp.adaptive_max_pool(x, [13, 9]),
                    lambda: dp.max_pool3d(x[None], 3, 2, "SAME"),
                ):
                    with tf.GradientTape() as tape:
                        tape.watch(x)
                        y = function()
                    grad = tf.constant(rng.standard_normal(y.shape), y.dtype)
                    digest.update(y.numpy().tobytes() + tape.gradient(y, x, grad).numpy().tobytes())
        print(digest.hexdigest())
    """
    return run_python(program, TF_DYNPOOL_CPU=instruction_set)


class InstructionSetTest(parameterized.TestCase):
    def test_the_best_is_the_default(self):
        program = "import tf_dynpool as dp; print(dp.build_info()['cpu'])"
        self.assertEqual(run_python(program, TF_DYNPOOL_CPU="").strip(), AVAILABLE[-1])

    def test_properties_hold_on_the_others(self):
        files = list(map(str, [*TESTS.glob("test_*_properties.py"), TESTS / "test_resizing.py"]))
        for name in set(AVAILABLE) - {dp.build_info()["cpu"]}:
            program = f"""
                import pytest, tf_dynpool as dp
                assert dp.build_info()["cpu"] == {name!r}
                chosen = ["-k", "matches and eager or half", *{files!r}]
                raise SystemExit(pytest.main(["-qx", *chosen]))
            """
            self.assertIn(" passed", run_python(program, TF_DYNPOOL_CPU=name))

    @parameterized.parameters(*[(name, 2) for name in AVAILABLE], (AVAILABLE[-1], 7))
    def test_results_are_bit_identical(self, instruction_set, threads):
        self.assertEqual(digest(instruction_set, threads), digest("baseline", 1))
