"""Inside fast_ops(), stock code gets our ops and keeps its results."""

import concurrent.futures
import contextlib
import re
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import vjp

import tf_dynpool as dp
from tf_dynpool import _internals

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 12, 10, 3], [1, 2])
SPEC = tf.TensorSpec([None, None, None, 3])
V1 = tf.compat.v1.image
STOCK = re.compile(r"(MaxPool|AvgPool|Resize|ScaleAndTranslate|CropAndResize)(?!.*Dynamic)")


def types_in(graph):
    """Of the ops in `graph`, and in all the functions that it calls."""
    definition = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    functions = {f.signature.name: f for f in definition.library.function}
    # The definition of a traced graph also has the ops that are no part of its function.
    own = definition.node if graph is definition else [op.node_def for op in graph.get_operations()]
    waiting, found = list(own), set()
    while waiting:
        node = waiting.pop()
        found.add(node.op)
        for attr in node.attr.values():
            for called in (attr.func, *attr.list.func):
                waiting += functions.pop(called.name).node_def if called.name in functions else []
    return found


def stock_in(graph):
    return set(filter(STOCK.match, types_in(graph)))


def traced(function, spec=SPEC, **options):
    return tf.function(function, **options).get_concrete_function(spec)


def pool(x):
    return tf.nn.max_pool2d(x, 2, 2, "VALID")


def mixed(x):
    x = tf.nn.avg_pool2d(pool(x), 3, 1, "SAME")
    return tf.image.resize(tf.image.resize(x, [9, 7]), [4, 5], "lanczos3", antialias=True)


def crop(x, method="bilinear"):
    boxes = [[0.11, 0.2, 0.83, 1.3], [0.9, 0.13, 0.21, 0.6]] + 0.01 * tf.reduce_mean(x)
    return tf.image.crop_and_resize(x, boxes, [1, 0], [3, 4], method, 0.5)


def looped(x):
    return tf.map_fn(lambda image: tf.image.resize(pool(image[None]), [3, 4]), x)


CALLS = {
    "max_pool": pool,
    "explicit": lambda x: tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
    "max_pool1d": lambda x: tf.nn.max_pool1d(x[0], 3, 2, "SAME"),
    "avg_pool": lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"),
    "avg_pool3d": lambda x: tf.nn.avg_pool3d(x[None], 2, 1, "VALID"),
    "max_pool3d": lambda x: tf.nn.max_pool3d(x[None], 2, 2, "VALID"),
    "argmax": lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME")[0],
    "second_order": lambda x: vjp(lambda x: pool(x) ** 2, x, None)[1],
    **{
        method: lambda x, method=method: tf.image.resize(x, [7, 13], method)
        for method in ("bilinear", "nearest", "bicubic", "lanczos5", "gaussian")
    },
    "area": lambda x: tf.stop_gradient(tf.image.resize(x, [7, 3], "area")) * x[:, :7, :3],
    "antialias": lambda x: tf.image.resize(x, tf.shape(x)[1:3] // 2, antialias=True),
    "with_pad": lambda x: tf.image.resize_with_pad(x, 8, 9),
    "old_bilinear": lambda x: V1.resize_bilinear(x, [7, 13]),
    "old_nearest": lambda x: V1.resize_nearest_neighbor(x, [7, 13]),
    "old_corners": lambda x: V1.resize_bicubic(x, [7, 13], align_corners=True),
    "crop": crop,
    "nearest_crop": lambda x: crop(x, "nearest"),
    "nested": tf.function(mixed),
    "branch": lambda x: tf.cond(x[0, 0, 0, 0] >= 0, lambda: crop(pool(x)), lambda: crop(-x)),
    "loop": looped,
}
# Stock rounds their weights.
COARSE = ("bicubic", "old_corners")


def assert_close(actual, expected, atol=1e-5):
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, e, 0, atol * max(np.abs(e).max(), 1), strict=True)


class SwapTest(parameterized.TestCase):
    @parameterized.product(name=list(CALLS), is_static=[False, True])
    def test_results_and_gradients(self, name, is_static):
        def step(x):
            return vjp(lambda x: tf.sin(CALLS[name](x)), x, None)

        spec = tf.TensorSpec(X.shape) if is_static else SPEC
        stock = traced(step, spec)
        with dp.fast_ops():
            fast = traced(step, spec)
        self.assertNotEmpty(stock_in(stock.graph))
        self.assertEmpty(stock_in(fast.graph))
        self.assertEqual(fast.output_shapes, stock.output_shapes)
        assert_close(fast(X), stock(X), 2e-3 if name in COARSE else 1e-5)

    @parameterized.parameters("bicubic", "area", "antialias", "crop")
    def test_what_stock_cannot_compile(self, name):
        def step(x):
            return vjp(CALLS[name], x, None)

        with self.assertRaises(tf.errors.InvalidArgumentError):
            tf.function(step, jit_compile=True)(X)
        with dp.fast_ops():
            actual = tf.function(step, jit_compile=True)(X)
        assert_close(actual, step(X), 2e-3 if name in COARSE else 1e-5)

    def test_a_tape_outside_the_function(self):
        with dp.fast_ops():
            actual = vjp(tf.function(mixed), X, None)
        assert_close(actual, vjp(mixed, X, None))

    @parameterized.named_parameters(
        ("old_bicubic", lambda x: V1.resize_bicubic(x, [7, 13])),
        (
            "translation",
            lambda x: tf.raw_ops.ScaleAndTranslate(
                images=x, size=[6, 5], scale=[0.5, 0.5], translation=[1.0, 0.0]
            ),
        ),
        (
            "indices_of_another_pool",
            lambda x: tf.raw_ops.MaxPoolGradWithArgmax(
                input=x,
                grad=x[:, ::2, ::2],
                argmax=tf.nn.max_pool_with_argmax(-x, 2, 2, "VALID")[1],
                ksize=[1, 2, 2, 1],
                strides=[1, 2, 2, 1],
                padding="VALID",
            ),
        ),
    )
    def test_what_ours_cannot_express_stays(self, function):
        with dp.fast_ops():
            fast = traced(function)
        self.assertLen(stock_in(fast.graph), 1)
        np.testing.assert_array_equal(fast(X), function(X))

    def test_a_quantized_pool_stays(self):
        with dp.fast_ops():
            fast = traced(pool, tf.TensorSpec(X.shape, tf.qint8))
        self.assertEqual(stock_in(fast.graph), {"MaxPool"})

    def test_bucketed_gives_stock_ops_when_those_are_wanted(self):
        with dp.stock_ops():
            function = dp.bucketed(pool, [SPEC]).get_concrete_function()
        self.assertEmpty([name for name in types_in(function.graph) if "Bounded" in name])
        assert_close(function(X), pool(X))
        outside = dp.bucketed(pool, [SPEC])
        outside.get_concrete_function()
        with (
            dp.stock_ops(),
            self.assertRaisesRegex(ValueError, "holds the op (Bounded|MaxPoolDyn)"),
        ):
            traced(lambda x: outside(x))


@contextlib.contextmanager
def watching_traces(graphs):
    _internals.trace_hooks.append(graphs.append)
    yield
    _internals.trace_hooks.pop()


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.backbone = keras.Sequential(
            [keras.layers.Conv2D(4, 3), keras.layers.MaxPooling2D(), keras.layers.AvgPool2D(2, 1)]
        )
        self.up = keras.layers.UpSampling2D(interpolation="bilinear")

    def call(self, x):
        return tf.image.resize(self.up(self.backbone(x)), tf.shape(x)[1:3], antialias=True)


class ReachTest(parameterized.TestCase):
    def test_fit_and_predict(self):
        def train():
            keras.utils.set_random_seed(0)
            model = Subclassed()
            model.compile("sgd", "mse", jit_compile=False)
            model.fit(X, tf.ones([2, 12, 10, 4]), epochs=2, shuffle=False, verbose=0)
            return model, model.predict(X, verbose=0)

        graphs = []
        self.enter_context(watching_traces(graphs))
        _, expected = train()
        self.assertNotEmpty(set().union(*map(stock_in, graphs)))
        graphs.clear()
        with dp.fast_ops():
            _, actual = train()
        self.assertEmpty(set().union(*map(stock_in, graphs)))
        self.assertIn("MaxPoolDynamicGrad", set().union(*map(types_in, graphs)))
        assert_close(actual, expected)

    def test_a_map(self):
        def pipeline():
            return tf.data.Dataset.from_tensors(X).map(mixed, tf.data.AUTOTUNE)

        with dp.fast_ops():
            fast = pipeline()
        serialized = tf.raw_ops.DatasetToGraphV2(
            input_dataset=tf.data.experimental.to_variant(fast)
        )
        graph = tf.compat.v1.GraphDef.FromString(serialized.numpy())
        self.assertEmpty(stock_in(graph))
        self.assertIn("ResizeDynamic", types_in(graph))
        assert_close(list(fast), list(pipeline()))

    def test_a_loaded_model(self):
        module = tf.Module()
        module.run = tf.function(mixed, [SPEC])
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        with dp.fast_ops():
            fast = traced(lambda x: vjp(loaded.run, x, None))
        self.assertEmpty(stock_in(fast.graph))
        assert_close(fast(X), vjp(mixed, X, None))
        self.assertLen(stock_in(loaded.signatures["serving_default"].graph), 4)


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
