"""The CPU core against its plain C++ reference, under sanitizers and as the library has it."""

import os
import platform
import re
import subprocess

import pytest
from absl.testing import parameterized
from core.programs import AVAILABLE, building, check

from build_support.compiler import INSTRUCTION_SETS

pytestmark = pytest.mark.cpu_only

LONG_CASES = "exhaustively"
# A build, its instruction sets, and arguments of check.cc with the fewest calls that they make.
RUNS = {
    "address": (
        "address",
        sorted({"baseline", AVAILABLE[-1]}),
        {"sweep 0 4": 4000, "random 0 2000": 2000, "geometry 0 10000": 10_000},
    ),
    "address_exhaustively": (
        "address",
        list(INSTRUCTION_SETS),
        {"sweep 0 1": 16_000, "random 0 5000": 5000, "geometry 0 100000": 100_000},
    ),
    # Threads share out tiles alike on every instruction set.
    "thread": ("thread", ["baseline"], {"sweep 100000 10": 1400, "random 0 2000": 2000}),
    "optimized": ("optimized", AVAILABLE, {"sweep 200000 1": 16_000, "random 2000 6000": 6000}),
    "optimized_exhaustively": ("optimized", AVAILABLE, {"random 8000 50000": 50_000}),
}
ONLY_WIDE = {"EnlargeInBands"}
if platform.machine() == "x86_64":
    ONLY_WIDE.add("NearestByShuffles")
OPTIONS = {"ASAN_OPTIONS": "handle_sigill=1", "TSAN_OPTIONS": "halt_on_error=1"}


class CoreTest(parameterized.TestCase):
    @parameterized.named_parameters((name, *run) for name, run in RUNS.items())
    def test_agrees_with_the_reference(self, build, sets, runs):
        with building():
            program = check(build, sets)
        never_run = []
        for arguments, calls in runs.items():
            # Older ThreadSanitizers cannot start in the widely randomized layouts of newer kernels.
            command = [*["setarch", "-R"] * (build == "thread"), program, *arguments.split()]
            done = subprocess.run(
                command + sets,
                env=os.environ | OPTIONS,
                capture_output=True,
                text=True,
                timeout=900,
            )
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            passed, paths = re.fullmatch(
                r"(\d+) calls passed, 0 failed. Paths that never ran:(.*)\.\n", done.stdout
            ).groups()
            self.assertGreaterEqual(int(passed), calls)
            never_run.append(set(paths.split()))
        self.assertEqual(set.intersection(*never_run), ONLY_WIDE if sets == ["baseline"] else set())
