"""The survey of stock ops after `size_bound` on XLA:GPU, which is another compiler."""

import pytest
from absl.testing import parameterized
from support.processes import run_python

pytestmark = pytest.mark.gpu_only

LONG_CASES = "test_batch"
BATCHES = 8
# Each was wrong, or did not compile, on a GPU alone.
SAMPLE = [
    *("chained_constants", "integer_constants", "digamma", "gather_channels", "sort"),
    "conv_transposed",
    "branch",
]


def check(names):
    """Layers make their weights once, so those for a GPU take a process of their own."""
    program = f"""
        from support.gpu_survey import check
        check({names!r})
    """
    return run_python(program).split()


class GpuSurveyTest(parameterized.TestCase):
    def test_sample(self):
        self.assertEqual(check(SAMPLE), SAMPLE)

    @parameterized.parameters(range(BATCHES))
    def test_batch(self, batch):
        self.assertGreater(len(check(slice(batch, None, BATCHES))), 35)
