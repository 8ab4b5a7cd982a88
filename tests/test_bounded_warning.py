"""The warning follows a bounded tensor wherever it goes, and no further."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, drawn, run_python, vjp

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_normal([2, 9, 9, 4], [2, 2])
KERNEL = tf.random.stateless_normal([3, 3, 4, 4], [3, 3]).numpy() / 6
SPECS = tf.TensorSpec([None, None, None, 4]), tf.TensorSpec([], tf.int32)


def bounded(x, n):
    return dp.resize(x, [n, n], size_bound=12)


def stock(x):
    return tf.image.resize(x, [5, 5])


def conv(x):
    return tf.tanh(tf.nn.conv2d(x, KERNEL, 1, "SAME"))


def warnings_of(function):
    with bounded_shape_warnings() as messages:
        tf.function(function, autograph=False).get_concrete_function(*SPECS)
    return messages


def carried(body, x):
    invariants = tf.TensorShape([]), x.shape
    return tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, body(x)), (0, x), invariants)[1]


def concat_gradient(x, axis):
    return vjp(lambda x: tf.concat([x, x * x], axis) ** 2, x, None)[1]


def ours_then(function):
    return lambda x, n: function(bounded(x, n))


WARNS = {
    "through_ops": ours_then(lambda y: stock(conv(tf.nn.max_pool2d(y, 2, 2, "SAME")) + 1)),
    "through_our_ops": ours_then(lambda y: stock(dp.resize(dp.avg_pool(y, 2, 2, "SAME"), scale=2))),
    "through_a_shape": ours_then(lambda y: stock(tf.ones(tf.shape(y)))),
    "through_reshapes": ours_then(lambda y: stock(tf.reshape(y, [2, -1, 1, 4]))),
    "through_a_gradient": ours_then(
        lambda y: stock(vjp(lambda y: dp.resize(y, [3, 3]), y, None)[1])
    ),
    "from_a_pool": lambda x, n: stock(dp.max_pool2d(x, n, 1, "VALID", size_bound=12)),
    "on_one_axis": lambda x, n: stock(dp.resize(x, [4, n], size_bound=12)),
    "into_a_function": ours_then(tf.function(stock)),
    "out_of_a_function": lambda x, n: stock(tf.function(bounded)(x, n)),
    "into_a_branch": lambda x, n: (lambda y: tf.cond(n > 3, lambda: stock(y), lambda: stock(x)))(
        bounded(x, n)
    ),
    "out_of_a_branch": lambda x, n: stock(tf.switch_case(n, [lambda: x, lambda: bounded(x, n)])),
    "out_of_a_loop": lambda x, n: stock(carried(lambda x: bounded(x, n), x)),
    "into_the_next_iteration": lambda x, n: carried(lambda x: bounded(stock(x), n), x),
    "through_map_fn": ours_then(lambda y: stock(tf.map_fn(tf.square, y))),
}

QUIET = {
    "beside_the_bounded_tensor": lambda x, n: (bounded(x, n), stock(x)),
    "without_a_bound": lambda x, n: (bounded(x, n), stock(dp.resize(x, [n, n]))),
    "constant_size": lambda x, n: stock(dp.resize(x, [7, 7], size_bound=12)),
    "size_from_a_static_shape": lambda x, n: stock(dp.resize(x, tf.shape(x)[1:3], size_bound=12)),
    "fixed_size_again": ours_then(lambda y: stock(dp.resize(conv(y), [6, 6]))),
    "size_of_the_input_again": lambda x, n: stock(dp.resize(bounded(x, n), tf.shape(x)[1:3])),
    "reduced": lambda x, n: stock(x * tf.reduce_mean(bounded(x, n), [1, 2], keepdims=True)),
    "unknown_batch": ours_then(lambda y: (y[-1], concat_gradient(y, 0))),
    "unknown_batch_reduced": ours_then(lambda y: concat_gradient(tf.reduce_mean(y, [1, 2]), 0)),
    "batch_from_the_shape": ours_then(lambda y: tf.ones([tf.shape(y)[0], 4])[-1]),
    "static_axis": lambda x, n: dp.resize(x, [4, n], size_bound=12)[:, -1],
    "transposed": ours_then(lambda y: tf.transpose(y, [1, 2, 0, 3])[:, :, -1]),
    "same_pool_with_any_window": lambda x, n: stock(dp.max_pool2d(x, n, 1, "SAME", size_bound=12)),
}


def loop_gradient(size_of, layer=tf.tanh, wrap=lambda body: body):
    def step(x, n):
        def body(i, x):
            size = size_of(i, n)
            return i + 1, wrap(lambda x: dp.resize(layer(bounded(x, size)), [9, 9]))(x)

        def loop(x):
            return tf.while_loop(lambda i, _: i < 3, body, (0, x), maximum_iterations=3)[1]

        return vjp(loop, x, None)[1]

    return step


def mapped_gradient(x, n):
    def one(pair):
        return tf.reduce_mean(tf.tanh(bounded(pair[0][None], pair[1])))

    sizes = n + 3 * tf.range(2)
    return vjp(lambda x: tf.map_fn(one, (x, sizes), fn_output_signature=tf.float32), x, None)[1]


def tape_inside(x, n):
    def body(i, x):
        return i + 1, x + vjp(lambda x: conv(bounded(x, n + i)), x, None)[1]

    return tf.while_loop(lambda i, _: i < 3, body, (0, x))[1]


class FlowTest(parameterized.TestCase):
    @parameterized.named_parameters(*WARNS.items())
    def test_warns(self, function):
        self.assertRegex(warnings_of(function)[0], "size_bound.*tf.image.resize.*Use dp.resize")

    @parameterized.named_parameters(*QUIET.items())
    def test_is_quiet(self, function):
        self.assertEqual(warnings_of(function), [])

    def test_one_warning_per_cause(self):
        (message,) = warnings_of(ours_then(lambda y: concat_gradient(y, 1)))
        self.assertRegex(message, "gradient of a tf.concat.*ConcatOffset")

    def test_a_trace_that_is_reused(self):
        inner = tf.function(bounded, input_signature=SPECS)
        self.assertEqual(warnings_of(inner), [])
        self.assertLen(warnings_of(lambda x, n: stock(inner(x, n))), 1)
        self.assertEqual(inner.experimental_get_tracing_count(), 1)

    def test_a_function_that_was_saved_in_this_process(self):
        module = tf.Module()
        module.bounded = tf.function(bounded, input_signature=SPECS)
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        self.assertLen(warnings_of(lambda x, n: stock(loaded.bounded(x, n))), 1)


class LoopTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ("size_from_the_counter", loop_gradient(lambda i, n: n + 2 * i), False),
        ("map_fn", mapped_gradient, False),
        ("one_size", loop_gradient(lambda i, n: n + 1), True),
        ("recomputed", loop_gradient(lambda i, n: n + 2 * i, conv, tf.recompute_grad), True),
        ("tape_inside", tape_inside, True),
    )
    def test_warns_just_when_the_gradient_is_wrong(self, step, is_right):
        with bounded_shape_warnings() as messages:
            try:
                actual = tf.function(step, jit_compile=True, autograph=False)(X, tf.constant(5))
            except tf.errors.InvalidArgumentError:
                actual = np.nan
        self.assertEqual(np.allclose(actual, step(X, tf.constant(5)), atol=1e-4), is_right)
        self.assertLen(messages, 0 if is_right else 1)
        for message in messages:
            self.assertRegex(message, "around a loop.*inside the loop's body.*recompute_grad")

    def test_size_drawn_in_each_iteration(self):
        self.assertLen(warnings_of(loop_gradient(lambda i, n: drawn(n))), 1)

    def test_convolution_in_a_differentiated_loop_warns_before_xla_aborts(self):
        program = """
            import resource, tensorflow as tf, test_bounded_warning as t
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            step = t.loop_gradient(lambda i, n: n, t.conv)
            tf.function(step, jit_compile=True, autograph=False)(t.X, tf.constant(5))
        """
        with self.assertRaisesRegex(AssertionError, "(?s)aborts the process.*Check failed"):
            run_python(program, cwd=Path(__file__).parent)
