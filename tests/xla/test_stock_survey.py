"""Each use of stock ops after `size_bound` gives eager's results and gradients, or is refused."""

import re
from unittest import mock

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import stock_cases, survey
from support.processes import run_python

from tf_dynpool._rewrite.flow import RULES, Flow

pytestmark = pytest.mark.cpu_only

LONG_CASES = "test_in_every_way|test_every_rule"
BATCHES = 16
SIZES = [tf.constant(size) for size in survey.SIZES]
ANY_SHAPE = tf.TensorSpec([None, None, None, 4]), tf.TensorSpec([2], tf.int32)
# Each takes a compilation, so all of them are too many for every run.
SAMPLE = list(stock_cases.RIGHT.items())[::20]


def traced(function, *signature, **options):
    return tf.function(function, *signature, autograph=False, **options)


def assert_right(function, ways):
    expected = [survey.step(function)(survey.X, size) for size in SIZES]
    for way in ways:
        for size, eager in zip(SIZES, expected, strict=True):
            survey.assert_same(way(survey.X, size), eager)


def assert_right_in_every_way(name):
    """Compiled, uncompiled, and with an unknown batch and a gradient taken after the repair."""
    function = stock_cases.RIGHT[name]
    compiled = traced(survey.step(function), jit_compile=True)
    late = traced(survey.step(function, traced), ANY_SHAPE, jit_compile=True)
    assert_right(function, [compiled, traced(survey.step(function)), late])
    # An argument that XLA compiles for, value by value, is no parameter of the program.
    program = compiled.experimental_get_compiler_ir(survey.X, SIZES[0])("hlo")
    assert re.search(r"entry_computation_layout={\(f32\[2,13,13,4\]\S*, s32\[2\]", program)


class StockSurveyTest(parameterized.TestCase):
    @parameterized.named_parameters(*SAMPLE)
    def test_compiled(self, function):
        assert_right(function, [traced(survey.step(function), jit_compile=True)])

    @parameterized.parameters(range(BATCHES))
    def test_in_every_way(self, batch):
        """XLA never unmaps its code, so one process would run out of memory mappings."""
        names = list(stock_cases.RIGHT)[batch::BATCHES]
        printed = run_python(f"""
            from xla.test_stock_survey import assert_right_in_every_way
            for name in {names}:
                print(name, flush=True)
                assert_right_in_every_way(name)
        """)
        self.assertEqual(printed.splitlines(), names)

    @parameterized.named_parameters((name, *case) for name, case in stock_cases.REFUSED.items())
    def test_is_refused(self, function, cause):
        compiled = traced(survey.step(function), jit_compile=True)
        with self.assertRaisesRegex(ValueError, f"reaches .*{cause}"):
            compiled.get_concrete_function(survey.X, SIZES[0])

    def test_is_wide_enough(self):
        self.assertGreater(len(stock_cases.RIGHT), max(200, 9 * len(stock_cases.REFUSED)))

    def test_every_rule_is_proven_by_a_case(self):
        applied, apply = set(), Flow._apply

        def note(flow, op, *arguments):
            applied.add(op.type)
            return apply(flow, op, *arguments)

        with mock.patch.object(Flow, "_apply", note):
            for function in stock_cases.RIGHT.values():
                survey.step(function)(survey.X, SIZES[0])
                for options in ({}, {"jit_compile": True}):
                    traced(survey.step(function), **options).get_concrete_function(
                        survey.X, SIZES[0]
                    )
        # Our own ops have their own tests, and the other two rules vouch for no bounded result.
        vouching = {
            name
            for name, rule in RULES.items()
            if not rule.apply.__module__.endswith("ours")
            and rule.apply.__name__ not in ("_of_fixed_shape", "_no_results")
        }
        self.assertEmpty(vouching - applied)
