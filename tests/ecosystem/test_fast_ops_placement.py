"""A new op keeps the device, cluster and gradient of the old one, or else the old one stays."""

import contextlib
import types
from unittest import mock

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import vjp
from support.swaps import SPEC, X, assert_close, pool, stock_in, traced, types_in
from tensorflow.python.tpu import tpu

import tf_dynpool as dp
from tf_dynpool._ops.table import Op
from tf_dynpool._rewrite.swaps import placement

pytestmark = pytest.mark.cpu_only

PADDED = tf.TensorSpec([2, None, None, 3])
KERNEL = tf.random.stateless_normal([3, 3, 3, 3], [1, 2])


@contextlib.contextmanager
def machine(has_cuda, *kinds):
    devices = [types.SimpleNamespace(device_type=kind) for kind in ("CPU", *kinds)]
    with (
        mock.patch.object(placement, "build_info", lambda: {"cuda": "12.9" if has_cuda else None}),
        mock.patch.object(tf.config, "get_visible_devices", lambda: devices),
    ):
        yield


def placed(device, function=pool):
    def run(x):
        with tf.device(device):
            return function(x)

    return run


def in_branch(x):
    return tf.cond(x[0, 0, 0, 0] > 0, lambda: pool(x), lambda: x)


class DeviceTest(parameterized.TestCase):
    @parameterized.parameters(
        (False, [], None, True),
        (False, ["GPU"], None, False),
        (False, ["GPU"], "CPU:0", True),
        (False, ["GPU"], "GPU:0", False),
        (False, ["TPU", "TPU_SYSTEM"], None, True),
        (True, ["GPU"], None, True),
        (True, ["GPU"], "GPU:0", True),
        (True, ["XPU"], None, False),
        (True, ["TPU"], "TPU:0", False),
    )
    def test_it_needs_a_kernel(self, has_cuda, kinds, device, is_swapped):
        for function in (pool, in_branch):
            with machine(has_cuda, *kinds), dp.fast_ops() as report:
                traced(placed(device, function))
            self.assertEqual(report.swapped if is_swapped else report.kept, {"MaxPool": 1})

    @parameterized.named_parameters(
        ("called", lambda f: tf.function(f, jit_compile=True)(X)),
        ("concrete", lambda f: traced(f, jit_compile=True)),
        ("nested", lambda f: traced(lambda x: tf.function(f)(x), jit_compile=True)),
        ("cluster", lambda f: traced(lambda x: tf.xla.experimental.compile(f, [x]))),
        ("dataset", lambda f: tf.data.Dataset.from_tensors(X).map(f)),
    )
    def test_compiled_code_and_datasets_need_no_gpu_kernel(self, trace):
        for function in (pool, in_branch):
            with machine(False, "GPU"), dp.fast_ops() as report:
                trace(lambda x: function(x))
            self.assertEqual((report.swapped, report.kept), ({"MaxPool": 1}, {}))


class FailureTest(parameterized.TestCase):
    @parameterized.parameters(KeyError, TypeError, NotImplementedError)
    def test_a_swap_that_fails_leaves_nothing_behind(self, error):
        def function(x):
            return tf.nn.max_pool_with_argmax(x, 2, 2, "VALID")

        def refuse_argmax(op, *data, call=Op.__call__, **others):
            if "Argmax" in op.name:
                raise error
            return call(op, *data, **others)

        with mock.patch.object(Op, "__call__", refuse_argmax), dp.fast_ops() as report:
            fast = traced(function)
            followed = traced(lambda x: pool(function(x)[0]))
        self.assertEqual((report.swapped, report.kept), ({"MaxPool": 1}, {"MaxPoolWithArgmax": 2}))
        nodes, stock_nodes = (f.function_def.node_def for f in (fast, traced(function)))
        self.assertEqual([node.op for node in nodes], [node.op for node in stock_nodes])
        assert_close(followed(X), pool(pool(X)))


def new_ops(graph, name):
    found = [op for op in graph.get_operations() if op.name.startswith(f"{name}/")]
    assert found
    return found


def smooth(x):
    return tf.nn.conv2d(pool(x), KERNEL, 2, "SAME", name="conv")


def bounded(x):
    return dp.resize(x, tf.cast(x[0, 0, :2, 0] < 2, tf.int32) * [9, 8], size_bound=11)


class AttributeTest(parameterized.TestCase):
    def test_clusters_of_xla_compile(self):
        def inside(x):
            return tf.reduce_sum(smooth(x), [1, 2])

        def function(x):
            first, second = (tf.xla.experimental.compile(inside, [y])[0] for y in (x, -x))
            return first, second, pool(x)

        with dp.fast_ops():
            fast = traced(function, SPEC)
        self.assertIn("MaxPoolDynamic", types_in(fast.graph))
        assert_close(fast(X), (inside(X), inside(-X), pool(X)))

    def test_a_tpu_cluster(self):
        def function(x):
            return tpu.rewrite(pool, [x])

        with dp.fast_ops():
            graph = traced(function, tf.TensorSpec(X.shape)).graph
        (ours,) = (op for op in graph.get_operations() if op.type == "MaxPoolDynamic")
        (stock,) = (op for op in ours.inputs[0].consumers() if op.type == "MaxPool")
        for op in new_ops(graph, stock.name):
            self.assertEqual(op.get_attr("_tpu_replicate"), stock.get_attr("_tpu_replicate"))
            self.assertIs(op._get_control_flow_context(), stock._get_control_flow_context())

    def test_a_jit_scope_and_colocation(self):
        def function(x):
            x = tf.identity(x, "anchor")
            graph = tf.compat.v1.get_default_graph()
            with tf.xla.experimental.jit_scope(), graph.colocate_with(x):
                return smooth(x)

        with dp.fast_ops():
            fast = traced(function, tf.TensorSpec(X.shape))
        for op in new_ops(fast.graph, "MaxPool2d"):
            self.assertEqual(op.colocation_groups(), [b"loc:@anchor"])
            self.assertEqual(op.get_attr("_XlaScope"), b"jit_scope_0")
            self.assertTrue(op.get_attr("_XlaCompile"))

    def test_an_op_that_is_colocated_with_a_swapped_one(self):
        def function(x):
            y = pool(x)
            with tf.compat.v1.get_default_graph().colocate_with(y):
                return tf.negative(y, "follower")

        with dp.fast_ops():
            fast = traced(function)
            assert_close(traced(lambda x: pool(fast(x)))(X), pool(-pool(X)))
        groups = fast.graph.get_operation_by_name("follower").colocation_groups()
        for op in new_ops(fast.graph, "MaxPool2d"):
            self.assertEqual(op.colocation_groups(), groups)


@tf.RegisterGradient("ScaledByItsStride")
def scaled_by_its_stride(op, grad):
    """It reads what only the stock op has."""
    scaled = op.inputs[0] * op.get_attr("strides")[1] * tf.reduce_sum(grad * op.outputs[0])
    return [scaled, None][: len(op.inputs)]


def overridden(op_type, x):
    with tf.compat.v1.get_default_graph().gradient_override_map({op_type: "ScaledByItsStride"}):
        return tf.reduce_sum(smooth(x), [1, 2])


class GradientOverrideTest(parameterized.TestCase):
    def test_the_op_stays(self):
        with dp.fast_ops():
            fast = traced(lambda x: overridden("MaxPool", x))
        self.assertEqual(stock_in(fast.graph), {"MaxPool"})
        assert_close(vjp(fast, X, None), vjp(traced(lambda x: overridden("MaxPool", x)), X, None))

    @parameterized.product(op_type=["MaxPool", "Conv2D"], is_nested=[False, True])
    def test_a_repair_keeps_it(self, op_type, is_nested):
        spec = tf.TensorSpec(X.shape)
        repaired = traced(lambda x: overridden(op_type, bounded(x)), spec)
        stock = traced(lambda x: overridden(op_type, dp.resize(x, [9, 8])), spec)

        def step(x):
            return vjp(repaired, x, None)

        actual = tf.function(step, jit_compile=True)(X) if is_nested else step(X)
        assert_close(actual, vjp(stock, X, None))
