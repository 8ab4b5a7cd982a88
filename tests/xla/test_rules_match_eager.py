"""Each use of stock ops after `size_bound` gives eager's results and gradients, or is refused."""

import concurrent.futures
import json
import re
from unittest import mock

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import stock_cases, survey
from support.processes import run_python

from tf_dynpool._rewrite.repairs.table import RULES

pytestmark = pytest.mark.cpu_only

LONG_CASES = "every_rule|test_with_an_unknown_batch"
SLOW_CASES = "a_share_of_the_cases"
BATCHES = 4
SIZES = [tf.constant(size) for size in survey.SIZES]
ANY_SHAPE = tf.TensorSpec([None, None, None, 4]), tf.TensorSpec([2], tf.int32)


def compiled(function, *signature):
    return tf.function(function, *signature, autograph=False, jit_compile=True)


def assert_right(function, is_late):
    """`is_late` has an unknown batch, and takes the gradient around an uncompiled function."""
    step = eager = survey.step(function)
    if is_late:
        step = survey.step(function, tf.function(autograph=False))
    step = compiled(step, ANY_SHAPE if is_late else None)
    for size in SIZES:
        expected = eager(survey.X, size)
        survey.assert_same(step(survey.X, size), expected)
    program = step.experimental_get_compiler_ir(survey.X, SIZES[0])("hlo")
    survey.assert_static(program)
    # An argument that XLA compiles for, value by value, is no parameter of the program.
    assert re.search(r"entry_computation_layout={\(f32\[2,13,13,4\]\S*, s32\[2\]", program)


def check_batch(batch, is_late):
    """Prints the name of each case before it starts, and then the ops whose rules have run."""
    applied = set()

    def noting(rule):
        return rule._replace(apply=lambda *given: applied.add(given[1].type) or rule.apply(*given))

    with mock.patch.dict(RULES, {name: noting(rule) for name, rule in RULES.items()}):
        for name, function in list(stock_cases.RIGHT.items())[batch::BATCHES]:
            print(name, flush=True)
            assert_right(function, is_late)
    print(json.dumps(sorted(applied)))


def applied_rules(batch, is_late=False):
    """XLA never unmaps its code, so each batch takes a process."""
    program = f"from xla.test_rules_match_eager import check_batch; check_batch({batch}, {is_late})"
    return json.loads(run_python(program).splitlines()[-1])


class StockSurveyTest(parameterized.TestCase):
    @parameterized.named_parameters(list(stock_cases.RIGHT.items())[1::32])
    def test_a_few_cases_are_right(self, function):
        assert_right(function, is_late=False)

    def test_a_share_of_the_cases_is_right(self):
        self.assertIn("Mul", applied_rules(0))

    def test_every_case_is_right_and_every_rule_has_one(self):
        with concurrent.futures.ThreadPoolExecutor(2) as threads:
            applied = set().union(*threads.map(applied_rules, range(BATCHES)))
        # Our own ops and those of earlier formats have their own tests.
        elsewhere = ("ours", "stored")
        stock = {op for op, rule in RULES.items() if not rule.apply.__module__.endswith(elsewhere)}
        self.assertEmpty(stock - applied)

    @parameterized.parameters(range(BATCHES))
    def test_with_an_unknown_batch(self, batch):
        self.assertIn("PartitionedCall", applied_rules(batch, is_late=True))

    @parameterized.named_parameters((name, *case) for name, case in stock_cases.REFUSED.items())
    def test_is_refused(self, function, cause):
        with self.assertRaisesRegex(ValueError, f"reaches .*{cause}"):
            compiled(survey.step(function)).get_concrete_function(survey.X, SIZES[0])

    def test_the_check_of_the_program_sees_a_dynamic_axis(self):
        function = compiled(lambda x: tf.reduce_sum(tf.sin(x[x > 0])))
        with self.assertRaises(AssertionError):
            survey.assert_static(function.experimental_get_compiler_ir(survey.X)("hlo"))
