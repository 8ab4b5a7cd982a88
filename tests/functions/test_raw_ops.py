"""Raw ops with inconsistent or impossible arguments, in processes with little memory and time."""

import ctypes
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import MODES, in_mode
from support.processes import run_python, run_script

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

SLOW_CASES = "test_random_calls"

CALLS = {
    "eager": 1500,
    "static": 150,
    "graph": 100,
    "compiled": 100,
    "bounded": 30,
    "portable": 20,
}
NONE = tf.zeros([0], tf.int32)
POOL = {"ksize": 2, "strides": 1, "dilations": 1, "explicit_paddings": NONE, "padding": "VALID"}


class RawOpTest(parameterized.TestCase):
    def check_random_calls(self, first_seed, factor):
        counts = [f"{mode}={factor * count}" for mode, count in CALLS.items()]
        printed = run_script("tests/support/raw_calls.py", first_seed, *counts)
        outcomes = re.findall(r"(\w+): (\d+) answered, (\d+) refused", printed)
        self.assertLen(outcomes, len(CALLS))
        for mode, *both in outcomes:
            self.assertGreater(min(map(int, both)), factor * CALLS[mode] / 5, mode)

    def test_random_calls(self):
        self.check_random_calls(0, 1)

    @pytest.mark.long
    def test_more_random_calls(self):
        self.check_random_calls(10_000, 20)

    @parameterized.parameters(*MODES)
    def test_numpy_geometry_does_not_wrap_around(self, mode):
        def pool(x):
            arguments = POOL | {"strides": np.array([2**32 + 1]), "xla_constants": []}
            return dp.raw_ops.MaxPoolDynamic(input=x, **arguments)

        self.assertEqual(in_mode(mode, pool)(tf.ones([1, 5, 5, 1])).shape, (1, 1, 1, 1))

    @parameterized.parameters(*MODES)
    def test_call_with_an_empty_result_is_checked(self, mode):
        def gradient(x, ksize):
            return dp.raw_ops.AvgPoolDynamicGrad(input=x, grad=x, **POOL | {"ksize": ksize})

        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "grad must have the shape"):
            in_mode(mode, gradient)(tf.ones([0, 5, 5, 1]), tf.constant(2))


class MemoryTest(parameterized.TestCase):
    def test_too_large_a_call_is_refused_before_it_takes_memory(self):
        printed = run_python("""
            import re, resource, tensorflow as tf, tf_dynpool as dp
            resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
            x = tf.ones([1, 2, 2, 1], tf.uint8)
            for size, dtype in ([2**16, 2**15], tf.float32), ([1, 2**31 - 1], tf.uint8):
                resize = lambda x: dp.resize(x, size, dtype=dtype)
                for function in resize, tf.function(resize), tf.function(resize, jit_compile=True):
                    try:
                        function(x).numpy()
                    except tf.errors.ResourceExhaustedError as error:
                        print(re.search("scratch|at most 6442450944", error.message)[0])
            # getrusage would count the peak of the parent process too.
            print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) < 2 << 20)
        """)
        self.assertEqual(
            printed.splitlines(), ["at most 6442450944"] * 3 + ["scratch"] * 3 + ["True"]
        )

    @parameterized.parameters(
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 2000, "memory.max": 3000}, 2000),
        ("0::/unseen/by/the/container", {"memory.max": 3000}, 3000),
        ("5:cpu:/x\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 1000}, 1000),
        ("0::/", {"memory.max": "max"}, None),
    )
    def test_a_container_limits_the_memory(self, groups, files, expected):
        memory_bytes = ctypes.CDLL(dp.build_info()["library"])[
            "_ZN10tf_dynpool15HostMemoryBytesEPKc"
        ]
        memory_bytes.restype = ctypes.c_int64
        kilobytes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
        machine, swap = (1024 * int(kilobytes[key]) for key in ("MemTotal", "SwapTotal"))
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        with tempfile.TemporaryDirectory() as root:
            for name, text in {**files, "proc/self/cgroup": groups}.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_text(f"{text}\n")
            self.assertEqual(memory_bytes(root.encode()), (expected or machine) + swap)
