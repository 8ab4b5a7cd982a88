"""Random programs of stock ops give eager's results and gradients in buckets."""

import pytest
from absl.testing import parameterized
from support.processes import run_python

pytestmark = pytest.mark.cpu_only

LONG_CASES = "test_many"
SLOW_CASES = "test_a_few"


def run(first, count):
    """The numbers of programs that are right, that fail, and that are wrong; and their names."""
    printed = run_python(f"""
        from support.random_programs import check_all
        check_all(range({first}, {first + count}))
    """)
    return *map(int, printed.splitlines()[-1].split()), printed


class RandomProgramTest(parameterized.TestCase):
    def test_a_few(self):
        *counts, printed = run(0, 6)
        self.assertEqual(counts, [6, 0, 0], printed)

    @parameterized.parameters(range(0, 2000, 200))
    def test_many(self, first):
        _, fails, wrong, printed = run(first, 200)
        self.assertEqual(wrong, 0, printed)
        self.assertLessEqual(fails, 2, printed)
