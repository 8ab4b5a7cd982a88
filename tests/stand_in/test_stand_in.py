"""Runs the tests for GPUs under TensorFlow on the stand-in, each time in a pytest of their own."""

import subprocess
import sys

import pytest
from absl.testing import parameterized
from support.processes import ROOT

from stand_in.build import environment

pytestmark = pytest.mark.cpu_only

SAMPLE = [
    "tests/functions/test_errors.py",
    "tests/xla/test_stock_ops_after_a_bound.py",
    "tests/xla/test_rules_on_a_gpu.py",
]


class StandInTest(parameterized.TestCase):
    def assert_passes(self, fewest, *arguments, gpus="0"):
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
        with environment() as variables:
            variables["CUDA_VISIBLE_DEVICES"] = gpus
            done = subprocess.run(
                [*command, *arguments], cwd=ROOT, env=variables, capture_output=True, text=True
            )
        self.assertEqual(done.returncode, 0, done.stdout[-20_000:] + done.stderr[-2000:])
        self.assertGreaterEqual(int(done.stdout.splitlines()[-1].split()[0]), fewest)

    @pytest.mark.emulated
    def test_on_two_gpus(self):
        chosen = "not (EveryOpTest_GPU_0 or gives_the_cpus_results1)"
        self.assert_passes(20, "tests/stand_in/on_two_gpus.py", "-k", chosen, gpus="0,1")

    @pytest.mark.long
    def test_all_on_two_gpus(self):
        self.assert_passes(25, "tests/stand_in/on_two_gpus.py", gpus="0,1")

    @pytest.mark.emulated
    def test_a_sample_of_the_suite(self):
        self.assert_passes(100, *SAMPLE, "-k", "_GPU_")

    @pytest.mark.long
    def test_the_whole_suite(self):
        self.assert_passes(1500, "-k", "_GPU_", "--numprocesses=2", "--dist=worksteal")

    @pytest.mark.long
    def test_the_whole_survey(self):
        self.assert_passes(8, "tests/xla/test_rules_on_a_gpu.py", "--long", "--numprocesses=2")
