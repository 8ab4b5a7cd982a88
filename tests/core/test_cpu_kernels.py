"""The CPU core against its plain C++ reference, under sanitizers and as the library has it."""

import os
import platform
import re
import shutil
import subprocess

import pytest
from absl.testing import parameterized
from core.programs import AVAILABLE, building, check, check_for_aarch64

from build_support.compiler import INSTRUCTION_SETS

pytestmark = pytest.mark.cpu_only

LONG_CASES = "exhaustively"
SLOW_CASES = "reference_(address|thread)"
# A build, its instruction sets, and arguments of check.cc with the fewest calls that they make.
RUNS = {
    "address": (
        "address",
        sorted({"baseline", AVAILABLE[-1]}),
        {"sweep 0 7": 4000, "random 0 2000": 2000, "geometry 0 10000": 10_000},
    ),
    "address_exhaustively": (
        "address",
        list(INSTRUCTION_SETS),
        {"sweep 0 1": 16_000, "random 0 5000": 5000, "geometry 0 100000": 100_000},
    ),
    # Threads share out tiles alike on every instruction set.
    "thread": ("thread", ["baseline"], {"sweep 100000 20": 1400, "random 0 2600": 2600}),
    "optimized": ("optimized", AVAILABLE, {"sweep 200000 1": 16_000, "random 2000 6000": 6000}),
    "optimized_exhaustively": ("optimized", AVAILABLE, {"random 8000 50000": 50_000}),
}
FLAT_LERPS = {"LerpFlatRows", "LerpInBands"}
ONLY_WIDE = set(FLAT_LERPS)
if platform.machine() == "x86_64":
    ONLY_WIDE.add("NearestByShuffles")
OPTIONS = {"ASAN_OPTIONS": "handle_sigill=1", "TSAN_OPTIONS": "halt_on_error=1"}


def run(*command):
    """The number of calls, the digest of their results, and the paths that never ran."""
    done = subprocess.run(
        command, env=os.environ | OPTIONS, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    passed, digest, paths = re.fullmatch(
        r"(\d+) calls passed, 0 failed. Digest: (\w+). Paths that never ran:(.*)\.\n", done.stdout
    ).groups()
    return int(passed), digest, set(paths.split())


class CoreTest(parameterized.TestCase):
    @parameterized.named_parameters((name, *run) for name, run in RUNS.items())
    def test_agrees_with_the_reference(self, build, sets, runs):
        with building():
            program = check(build, sets)
        # Older ThreadSanitizers cannot start in the widely randomized layouts of newer kernels.
        prefix = ["setarch", "-R"] * (build == "thread")
        never_run = []
        for arguments, calls in runs.items():
            passed, _, paths = run(*prefix, program, *arguments.split(), *sets)
            self.assertGreaterEqual(passed, calls)
            never_run.append(paths)
        self.assertEqual(set.intersection(*never_run), ONLY_WIDE if sets == ["baseline"] else set())

    @pytest.mark.emulated
    def test_aarch64_gives_the_same_bits(self):
        for tool in ("aarch64-linux-gnu-g++", "qemu-aarch64"):
            self.assertTrue(shutil.which(tool), "Install g++-aarch64-linux-gnu and qemu-user.")
        with building():
            native, foreign = check("optimized", AVAILABLE), check_for_aarch64()
        passed, digest, never_run = run("qemu-aarch64", foreign, "random", "0", "3000")
        self.assertEqual((passed, digest), run(native, "random", "0", "3000", AVAILABLE[-1])[:2])
        self.assertNotEqual(digest, run(native, "random", "1", "2999", AVAILABLE[-1])[1])
        self.assertEqual(never_run, FLAT_LERPS)
