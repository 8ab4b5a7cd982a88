"""The benchmarks run and print their tables."""

import subprocess
import sys
import tempfile

import pytest
from absl.testing import parameterized
from support.processes import ROOT, run_script

pytestmark = pytest.mark.cpu_only

SLOW_CASES = "test_benchmark_prints"


class BenchmarkTest(parameterized.TestCase):
    @pytest.mark.long
    def test_race_of_warps_prints_its_table(self):
        rows = "rotate-uint8", "flow-features", "not-finite-rgb"
        printed = run_script("benchmarks/race.py", "--workloads", *rows, "--rounds", "1")
        self.assertRegex(printed, r"`ours` against stock.* of 3 rows")

    @pytest.mark.long
    def test_race_of_the_family_prints_its_table(self):
        printed = run_script("benchmarks/race.py", "--family", "--rounds", "1")
        self.assertRegex(printed, r"(?s)\| roi-align train \| [\d.]+ .*\| unpool train \| [\d.]+ ")

    @pytest.mark.long
    def test_benchmark_of_repairs_prints_its_table(self):
        printed = run_script("benchmarks/repairs.py", "--models", "encoder", "--rounds", "1")
        self.assertRegex(printed, r"\| encoder (\| [\d.]+ ){6}\|")

    @pytest.mark.long
    def test_multiscale_benchmark_prints_its_figures(self):
        printed = run_script("benchmarks/multiscale.py", "--sizes", "2")
        self.assertRegex(printed, r"(?s)\| ours-xla \| [\d.]+ \|.*as fast over 4 steps.*would")

    @pytest.mark.long
    def test_benchmark_of_costs_prints_its_tables(self):
        printed = run_script("benchmarks/costs.py")
        rows = ("rgb", "rgb-max-15 fwd", "rgb-max-15 train", "resize")
        in_order = ".*".join(rf"^\| {row} \|( \d[\d.]* \|){{2,3}}$" for row in rows)
        self.assertRegex(printed, f"(?ms){in_order}")

    @pytest.mark.long
    def test_benchmark_of_paths_prints_its_table(self):
        printed = run_script("benchmarks/paths.py", "--rounds", "1")
        self.assertRegex(printed, r"\| Strips \| [\d.]+ \| [\d.]+ \| [\d.]+x \|")

    @pytest.mark.long
    def test_benchmark_of_whole_jobs_prints_its_figures(self):
        printed = run_script("benchmarks/end_to_end.py", "--rounds", "1")
        self.assertRegex(printed, r"(?s)antialiased (\| \d+ ){4}\|.*RandomAffine.*ms with stock")

    @pytest.mark.long
    def test_benchmark_of_buckets_prints_its_table(self):
        command = [sys.executable, ROOT / "benchmarks/buckets.py", "--jobs=text", "--batches=3"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertRegex(printed, r"\| text (\| \d+ ){5}\| [\d.]+x \|")

    @pytest.mark.long
    def test_race_of_photographs_prints_its_table(self):
        rows = "imagenet-bicubic-aa", "rgba-bilinear", "rgb-nearest"
        printed = run_script("benchmarks/race.py", "--workloads", *rows, "--rounds", "1")
        self.assertRegex(printed, r"`fixed-point` against stock.* of 3 rows")

    def test_benchmark_prints_its_table(self):
        options = "--workloads yolo-spp-5 grey-upscale avg-3 --engines ours tf-onednn --rounds 1"
        with tempfile.NamedTemporaryFile("r", suffix=".svg") as chart:
            printed = run_script("benchmarks/race.py", *options.split(), "--chart", chart.name)
            self.assertIn("grey-upscale train", chart.read())
        self.assertRegex(printed, r"\| grey-upscale train \| [\d.]+ \| [\d.]+ \|")
        self.assertIn("geometric mean of 6 rows", printed)
