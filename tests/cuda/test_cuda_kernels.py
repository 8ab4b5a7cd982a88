"""The CUDA kernels' own source and launches, on the host under sanitizers, against the CPU's."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from absl.testing import parameterized
from core.programs import building
from cuda.programs import emulated_check, step_counter

pytestmark = pytest.mark.cpu_only

# Each fault takes another build, and checks only the check.
LONG_CASES = "planted_fault|exhaustively"
KERNEL = Path("cc/core/cuda/separable.h")
FAULTS = {
    "global_overrun": ("first + i * width, slots - 1)", "first + i * width, slots)", "heap-buffer"),
    "shared_overrun": (
        "Tile::kRows * Tile::kSlots]",
        "Tile::kRows * Tile::kSlots / 2]",
        "ILL|buffer-overflow",
    ),
    "no_barrier": ("      __syncthreads();\n", "", "Two runs differ"),
    "divergent_barrier": ("  __syncthreads();", "  if (member_ > 0) __syncthreads();", "only some"),
}


def run(program, seeds=1500):
    done = subprocess.run(
        [program, "0", str(seeds)],
        env=os.environ | {"ASAN_OPTIONS": "handle_sigill=1"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    return done.returncode, done.stdout + done.stderr


class SourceTest(parameterized.TestCase):
    def test_no_array_has_two_dimensions(self):
        """nvcc initializes them wrongly, which a run on the host cannot show. See Matrix."""
        declaration = re.compile(r"(?:\w|>|\)) (?:\w+|\(&\w+\))\[[^]]+\]\[[^]]+\](?:[;,)]| = \{)")
        self.assertRegex("Reducer reducers[kRows][kLanes];", declaration)
        core = Path(__file__).parents[2] / "cc/core"
        sources = [path for path in core.rglob("*.*") if "cpu" not in path.relative_to(core).parts]
        self.assertContainsSubset([KERNEL.name, "sampling.h"], [source.name for source in sources])
        self.assertEqual([s.name for s in sources if declaration.search(s.read_text())], [])


class EmulatedTest(parameterized.TestCase):
    @parameterized.named_parameters(("briefly", 300), ("exhaustively", 2000))
    def test_kernels_pass(self, seeds):
        with building():
            program = emulated_check(Path("build/cuda/emulated")).resolve()
        self.assertEqual(run(program, seeds), (0, f"{2 * seeds} calls passed, 0 failed.\n"))

    def test_the_gradient_of_crops_costs_their_area(self):
        with building():
            program = step_counter(Path("build/cuda/steps")).resolve()

        def steps_per_thread(boxes, side):
            return float(subprocess.check_output([program, str(boxes), str(side)]))

        one, tiny, large = (steps_per_thread(*case) for case in ((1, 2), (512, 2), (512, 28)))
        # A walk over the boxes would take at least a step for each.
        self.assertLess(tiny - one, 512 / 8)
        self.assertLess(large - tiny, 100 * 512 * 28**2 / (200 * 304))

    @parameterized.named_parameters((name, name, *fault) for name, fault in FAULTS.items())
    def test_planted_fault_is_found(self, name, right, wrong, report):
        folder = Path("build/cuda/planted", name)
        self.assertEqual(KERNEL.read_text().count(right), 1)
        with building():
            (folder / KERNEL).parent.mkdir(parents=True, exist_ok=True)
            (folder / KERNEL).write_text(KERNEL.read_text().replace(right, wrong))
            program = emulated_check(folder / "check", planted=folder).resolve()
        status, printed = run(program)
        self.assertNotEqual(status, 0)
        self.assertRegex(printed, report)
