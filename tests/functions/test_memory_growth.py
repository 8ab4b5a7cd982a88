"""A long run with changing sizes does not leak memory."""

import pytest
from absl.testing import parameterized
from support.processes import run_python

pytestmark = [pytest.mark.long, pytest.mark.cpu_only]


class SoakTest(parameterized.TestCase):
    @parameterized.parameters("eager", "compiled")
    def test_resident_memory_stays_flat(self, mode):
        printed = run_python(f"""
            import pathlib, random, tensorflow as tf, tf_dynpool as dp

            def step(x, ksize, size):
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    y = dp.resize(dp.max_pool2d(x, ksize, 1, "SAME"), size, size_bound=64)
                    y = dp.resize(dp.avg_pool2d(y, ksize, 1, "SAME"), [9, 9], "bicubic")
                return tape.gradient(y, x)

            convert, x = list, tf.random.normal([2, 24, 24, 3])
            if {mode == "compiled"}:
                step, convert = tf.function(step, jit_compile=True), tf.constant
            random.seed(0)
            for call in range(110_001):
                size = [random.randint(1, 64), random.randint(1, 64)]
                ksize = [random.randint(1, 300), random.randint(1, 300)]
                try:
                    step(x, convert(ksize), convert(size if call % 100 else [0, 1])).numpy()
                except (ValueError, tf.errors.InvalidArgumentError):
                    assert call % 100 == 0
                if call in (10_000, 110_000):
                    print(pathlib.Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])
        """)
        warm, last = map(int, printed.split())
        print(f"{mode}: {warm} kB, and {last} kB after 100,000 more steps")
        # Leaking malloc's smallest block in each step would take 3200 kB.
        self.assertLess(last - warm, 2000)
