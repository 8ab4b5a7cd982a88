"""Where a fast_ops() scope applies, what it reports, and when it warns."""

import concurrent.futures
import contextlib
import warnings

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import vjp
from support.swaps import SPEC, V1, X, assert_close, pool, stock_in, traced, types_in

import tf_dynpool as dp

pytestmark = [pytest.mark.cpu_only, pytest.mark.filterwarnings("error:fast_ops")]


class ScopeTest(parameterized.TestCase):
    def test_nothing_changes_elsewhere(self):
        earlier, names = tf.function(pool, [SPEC]), dict(vars(tf.nn))
        earlier(X)
        with dp.fast_ops(), concurrent.futures.ThreadPoolExecutor() as threads:
            self.assertEmpty(stock_in(traced(lambda x: earlier(x)).graph))
            others = [earlier.get_concrete_function(), threads.submit(traced, pool).result()]
            self.assertEqual(names, vars(tf.nn))
        for function in (*others, traced(pool), traced(lambda x: earlier(x))):
            self.assertEqual(stock_in(function.graph), {"MaxPool"})

    def test_it_ends_with_an_exception(self):
        with self.assertRaises(KeyError), dp.fast_ops():
            raise KeyError
        self.assertEqual(stock_in(traced(pool).graph), {"MaxPool"})

    @parameterized.parameters(False, True)
    def test_a_scope_within_a_trace(self, is_in_branch):
        def function(x):
            fast = dp.fast_ops()(pool)
            x = tf.cond(x[0, 0, 0, 0] > 0, lambda: fast(x), lambda: x) if is_in_branch else fast(x)
            return tf.nn.avg_pool2d(x, 2, 2, "VALID")

        self.assertEqual(stock_in(traced(function).graph), {"AvgPool"})

    def test_the_innermost_scope_wins(self):
        def both(x):
            with dp.stock_ops():
                x = dp.avg_pool2d(x, 2, 1, "VALID")
                with dp.fast_ops():
                    x = dp.resize(pool(x), [3, 3])
            return tf.image.resize(x, [2, 2], "nearest")

        self.assertEqual(stock_in(traced(both).graph), {"AvgPool", "ResizeNearestNeighbor"})
        with dp.fast_ops():
            self.assertEqual(stock_in(traced(both).graph), {"AvgPool"})
            with dp.stock_ops():
                self.assertEqual(stock_in(traced(pool).graph), {"MaxPool"})
        with dp.stock_ops(), dp.fast_ops():
            self.assertEmpty(stock_in(traced(pool).graph))


def both(x):
    """One op that is swapped, and one that stays."""
    return V1.resize_bicubic(pool(x), [4, 4])


def in_branch(x):
    return tf.cond(x[0, 0, 0, 0] > 0, lambda: both(x), lambda: x[:, :4, :4])


def in_loop(x):
    invariants = [tf.TensorShape([None] * 4)]
    return tf.while_loop(lambda x: True, lambda x: [both(x)], [x], invariants, maximum_iterations=2)


def twice_nested(function):
    inner = tf.function(function, [SPEC])
    return tf.function(lambda x: inner(x) + inner(-x))


class ReportTest(parameterized.TestCase):
    def assert_counts(self, report, swapped, kept=()):
        self.assertEqual((report.swapped, report.kept), (swapped, dict(kept)))

    @parameterized.product(
        function=[both, in_branch, in_loop], wrap=[lambda f: f, tf.function, twice_nested]
    )
    def test_each_op_counts_once(self, function, wrap):
        wrapped = wrap(function)
        with dp.fast_ops() as report:
            traced(lambda x: wrapped(x))
        self.assert_counts(report, {"MaxPool": 1}, {"ResizeBicubic": 1})

    @parameterized.parameters(both, in_branch, in_loop)
    def test_gradients(self, function):
        with dp.fast_ops() as report:
            traced(lambda x: vjp(function, x, None))
        kept = {"ResizeBicubic": 1, "ResizeBicubicGrad": 1}
        self.assert_counts(report, {"MaxPool": 1, "MaxPoolGrad": 1}, kept)

    @parameterized.parameters(both, in_branch, in_loop)
    def test_the_gradient_of_a_swapped_function_is_ours_from_the_start(self, function):
        with dp.fast_ops() as report:
            traced(lambda x: vjp(tf.function(function), x, None))
        self.assert_counts(report, {"MaxPool": 1}, {"ResizeBicubic": 1, "ResizeBicubicGrad": 1})

    def test_a_function_that_was_traced_earlier(self):
        earlier = tf.function(in_branch, [SPEC])
        earlier(X)
        with dp.fast_ops() as report:
            traced(lambda x: earlier(x) + earlier(-x))
        self.assert_counts(report, {"MaxPool": 1}, {"ResizeBicubic": 1})

    def test_ops_of_the_same_name_count_apart(self):
        blocks = [tf.function(lambda x: pool(x)) for _ in range(3)]
        with dp.fast_ops() as report:
            traced(lambda x: [block(x) for block in blocks])
            traced(lambda x: tf.switch_case(tf.size(x), [lambda: pool(x), lambda: pool(-x)]))
            traced(lambda x: [in_loop(x), in_loop(x), in_branch(x), in_branch(x)])
        self.assert_counts(report, {"MaxPool": 9}, {"ResizeBicubic": 4})

    def test_tracing_again_counts_nothing_more(self):
        function = tf.function(lambda x: both(x))
        with dp.fast_ops() as report:
            function(X)
            function(X[:1])
        self.assertEqual(function.experimental_get_tracing_count(), 2)
        self.assert_counts(report, {"MaxPool": 1}, {"ResizeBicubic": 1})

    def test_an_op_that_only_its_caller_swaps(self):
        with dp.fast_ops() as report:
            inner = traced(lambda x: V1.resize_area(x, [3, 3], align_corners=True))
            self.assert_counts(report, {}, {"ResizeArea": 1})
            traced(lambda x: inner(x), jit_compile=True)
        self.assert_counts(report, {"ResizeArea": 1})

    def test_a_bounded_loop(self):
        with dp.fast_ops() as report:
            dp.bucketed(lambda x: tf.map_fn(pool, x[None]), [SPEC]).get_concrete_function()
        self.assert_counts(report, {"MaxPool": 1})

    def test_an_outer_scope_counts_what_an_inner_one_does(self):
        with dp.fast_ops() as outer:
            traced(lambda x: tf.nn.avg_pool2d(x, 2, 2, "SAME"))
            with dp.fast_ops() as inner:
                traced(pool)
            with dp.stock_ops():
                traced(pool)
        self.assert_counts(inner, {"MaxPool": 1})
        self.assert_counts(outer, {"MaxPool": 1, "AvgPool": 1})
        self.assertEqual(repr(inner), "Report(swapped={'MaxPool': 1}, kept={})")

    @parameterized.parameters(False, True)
    def test_scopes_within_a_trace_count_their_own_ops(self, has_outer):
        reports = []

        def branch(x):
            with dp.fast_ops() as report:
                reports.append(report)
                return tf.image.resize(x, [4, 4])

        def function(x):
            with dp.fast_ops() as report:
                reports.append(report)
                x = in_branch(x)
            return tf.cond(x[0, 0, 0, 0] > 0, lambda: branch(x), lambda: pool(x))

        with dp.fast_ops() if has_outer else contextlib.nullcontext() as outer:
            traced(function)
        self.assert_counts(reports[0], {"MaxPool": 1}, {"ResizeBicubic": 1})
        self.assert_counts(reports[1], {"ResizeBilinear": 1})
        if has_outer:
            self.assert_counts(outer, {"MaxPool": 2, "ResizeBilinear": 1}, {"ResizeBicubic": 1})


class WarningTest(parameterized.TestCase):
    def test_a_scope_without_a_trace(self):
        earlier = tf.function(pool)
        earlier(X)
        with self.assertWarnsRegex(UserWarning, "no function was traced") as caught, dp.fast_ops():
            earlier(X)
            pool(X)
        self.assertEqual(caught.filename, __file__)

    def test_a_trace_without_pools_is_a_trace(self):
        with dp.fast_ops() as report:
            traced(lambda x: -x)
        self.assertEmpty(report.swapped + report.kept)

    def test_a_decorated_function_that_never_traces_warns_once(self):
        function = dp.fast_ops(pool)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(X)
            function(X)
        self.assertEqual([warning.filename for warning in caught], [__file__])


def stacks(fast):
    return [lambda f: fast(tf.function(f)), lambda f: tf.function(fast(f))]


DECORATORS = [*stacks(dp.fast_ops), *stacks(dp.fast_ops())]


class DecoratorTest(parameterized.TestCase):
    @parameterized.parameters(DECORATORS)
    def test_a_function(self, decorate):
        @decorate
        def function(x, sign=1):
            """Its own."""
            if x[0, 0, 0, 0] >= 0:
                x = sign * x
            return pool(x)

        for _ in range(3):
            assert_close(function(X, sign=-1), pool(-X))
        self.assertIn("MaxPoolDynamic", types_in(function.get_concrete_function(X, -1).graph))
        self.assertIn("MaxPoolDynamic", types_in(function.get_concrete_function(SPEC).graph))
        self.assertEqual((function.__name__, function.__doc__), ("function", "Its own."))

    @parameterized.parameters(DECORATORS)
    def test_a_method_that_makes_a_variable_for_each_instance(self, decorate):
        class Scaled:
            def __init__(self, factor):
                self.factor, self.variable = factor, None

            @decorate
            def run(self, x):
                if self.variable is None:
                    self.variable = tf.Variable(self.factor)
                return pool(x) * self.variable

        for instance in (Scaled(2.0), Scaled(3.0)):
            for _ in range(2):
                assert_close(instance.run(X), pool(X) * instance.factor)
            self.assertEmpty(stock_in(instance.run.get_concrete_function(X).graph))

    def test_a_function_that_traces_on_its_first_call(self):
        inner = tf.function(pool)
        function = dp.fast_ops(lambda x: inner(x))
        for _ in range(3):
            assert_close(function(X), pool(X))
        self.assertEmpty(stock_in(inner.get_concrete_function(X).graph))

    def test_only_a_function_can_be_decorated(self):
        with self.assertRaisesRegex(TypeError, "but got True"):
            dp.fast_ops(True)
