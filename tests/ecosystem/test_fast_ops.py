"""Inside fast_ops(), stock code gets our ops and keeps its results."""

import contextlib
import tempfile

import keras
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import vjp
from support.swaps import SPEC, V1, X, assert_close, pool, stock_in, traced, types_in

import tf_dynpool as dp
from tf_dynpool import _internals

pytestmark = pytest.mark.cpu_only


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
        self.assertEqual(stock_in(fast.graph), stock_in(stock.graph) & {"CropAndResizeGradBoxes"})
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

    @parameterized.parameters(pool, crop, lambda x: tf.nn.avg_pool2d(x, 7, 2, "SAME"))
    def test_a_swapped_function_can_be_bounded_later(self, function):
        with dp.fast_ops():
            fast = traced(lambda x: tf.nest.flatten(vjp(lambda x: function(x) ** 2, x, None)))
        bucketed = dp.bucketed(lambda x: fast(x), [tf.TensorSpec([2, None, None, 3])])
        for x in (X, X[:, :11, :9]):
            assert_close(bucketed(x), list(vjp(lambda x: function(x) ** 2, x, None)), 1e-4)

    @parameterized.parameters(False, True)
    def test_a_tape_around_a_nested_function(self, is_in_branch):
        def function(x):
            if is_in_branch:
                return tf.cond(x[0, 0, 0, 0] >= 0, lambda: crop(pool(x)), lambda: crop(x))
            return crop(pool(x))

        with dp.fast_ops():
            inner = tf.function(function, [SPEC])
            fast = traced(lambda x: vjp(tf.function(lambda x: inner(x)), x, None))
        self.assertContainsSubset(stock_in(fast.graph), {"CropAndResizeGradBoxes"})
        assert_close(fast(X), vjp(function, X, None))

    def test_a_tape_outside_the_function(self):
        with dp.fast_ops():
            actual = vjp(tf.function(mixed), X, None)
        assert_close(actual, vjp(mixed, X, None))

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
        with dp.fast_ops() as report:
            _, actual = train()
        # One pool each for training and for prediction, though Keras traces a first step twice.
        self.assertEqual((report.swapped["MaxPool"], report.swapped["MaxPoolGrad"]), (2, 1))
        self.assertEmpty(set().union(*map(stock_in, graphs)))
        self.assertIn("MaxPoolDynamicGrad", set().union(*map(types_in, graphs)))
        assert_close(actual, expected)

    def test_a_model_that_has_run_keeps_its_optimizer(self):
        def train(scope):
            keras.utils.set_random_seed(0)
            model, y = Subclassed(), tf.ones([2, 12, 10, 4])
            model.compile("adam", "mse", jit_compile=False)
            model.fit(X, y, validation_data=(X, y), shuffle=False, verbose=0)
            model.predict(X, verbose=0)
            optimizer, reports = model.optimizer, []
            for make, run in (
                (model.make_train_function, lambda: model.fit(X, y, shuffle=False, verbose=0)),
                (model.make_test_function, lambda: model.evaluate(X, y, verbose=0)),
                (model.make_predict_function, lambda: model.predict(X, verbose=0)),
            ):
                with scope() as report:
                    make(force=True)
                    run()
                reports.append(report)
            self.assertIs(model.optimizer, optimizer)
            self.assertEqual(optimizer.iterations, 2)
            return [v.numpy() for v in (*model.weights, *optimizer.variables)], reports

        actual, reports = train(dp.fast_ops)
        self.assertEqual([report.swapped["MaxPool"] for report in reports], [1, 1, 1])
        assert_close(actual, train(contextlib.nullcontext)[0])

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

    def test_a_swapped_function_is_saved_and_differentiated(self):
        def function(x):
            return crop(tf.nn.avg_pool2d(pool(x), 5, 1, "SAME"))

        module = tf.Module()
        with dp.fast_ops(), tempfile.TemporaryDirectory() as folder:
            module.run = tf.function(function, [SPEC])
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        self.assertEmpty(stock_in(loaded.signatures["serving_default"].graph))
        for x in (X, X[:, :8, :8]):
            assert_close(vjp(loaded.run, x, None), vjp(function, x, None))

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
