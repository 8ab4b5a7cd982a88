"""The test suite itself repeats its classes on each further device."""

import pytest
from absl.testing import parameterized
from support.processes import ROOT, run_python

pytestmark = pytest.mark.cpu_only


class SecondDeviceTest(parameterized.TestCase):
    def test_the_tests_reach_a_second_device(self):
        chosen = [
            str(ROOT / "tests/functions/test_op_invariants.py"),
            "-k",
            "tested_device and not GPU",
        ]
        printed = run_python(f"import pytest; pytest.main(['-v', '--second-cpu', *{chosen!r}])")
        self.assertRegex(printed, r"(?s)ValueTest_CPU_1.* 4 passed")
        self.assertNotIn("failed", printed)
