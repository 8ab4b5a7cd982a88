"""bucketed gives eager's results, and compiles once for each range of sizes."""

import concurrent.futures
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, models
from support.processes import count_compilations

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "exhaustively"
IMAGES = tf.TensorSpec([None, None, None, 3])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(actual, expected):
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, e, 0, 1e-4 * np.abs(e).max(initial=1e-2), strict=True)


def centred(x, axis=0):
    return x - tf.reduce_mean(x, axis)


class ResultTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ("mobilenet", lambda: models.application("MobileNetV2", "block_2_add")),
        ("unet", lambda: models.unet("to_the_skip", "to_the_skip")),
    )
    def test_models(self, make):
        model = make()
        bucketed = dp.bucketed(model, [IMAGES])
        for shape in ((2, 30, 36), (1, 33, 31), (2, 36, 32)):
            assert_close(bucketed(normal(*shape, 3)), model(normal(*shape, 3)))

    def test_a_training_step(self):
        def train(wrap):
            keras.utils.set_random_seed(0)
            model, optimizer = models.unet("to_the_skip"), keras.optimizers.SGD(0.1, 0.9)

            def step(images, masks):
                with tf.GradientTape() as tape:
                    logits = model(images, training=True)
                    losses = keras.losses.sparse_categorical_crossentropy(masks, logits, True)
                    loss = tf.reduce_mean(losses)
                weights = model.trainable_weights
                optimizer.apply(tape.gradient(loss, weights), weights)
                return loss

            step = wrap(step, [IMAGES, tf.TensorSpec([None] * 3, tf.int32)])
            shapes = (3, 13, 15), (3, 15, 14), (3, 14, 13)
            losses = [step(normal(*s, 3), np.int32(normal(*s) > 0)) for s in shapes]
            return losses, model.get_weights()

        assert_close(train(dp.bucketed), train(lambda step, _: step))

    def test_nests_keywords_and_defaults(self):
        def function(batch, weight, power=2):
            first, (flags, fixed) = batch["a"], batch["b"]
            return {"y": centred(first) ** power * weight, "n": tf.size(flags), "fixed": fixed}

        specs = {
            "a": tf.TensorSpec([None, 2]),
            "b": (tf.TensorSpec([None], bool), tf.TensorSpec(3)),
        }
        bucketed = dp.bucketed(function, [specs, tf.TensorSpec([])])
        batch = {"a": normal(7, 2), "b": (np.ones(11, bool), normal(3))}
        assert_close(bucketed(weight=3.0, batch=batch), function(batch, 3.0))

    def test_python_control_flow_is_converted(self):
        def function(x):
            if tf.size(x) > 10:
                x = centred(x)
            return x

        bucketed = dp.bucketed(function, [tf.TensorSpec([None])])
        for n in (10, 11):
            assert_close(bucketed(normal(n)), function(normal(n)))

    @parameterized.parameters(1 + 1e-12, np.float32(1.5), 2, 10)
    def test_threads(self, growth):
        bucketed = dp.bucketed(centred, [tf.TensorSpec([None])], growth=growth)
        inputs = [normal(n) for n in (0, 1, 2, 3, 4, 5, 9, 10, 11)] * 2
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            assert_close(list(threads.map(bucketed, inputs)), list(map(centred, inputs)))

    def test_in_another_function_and_saved(self):
        module, x = tf.Module(), normal(13)
        module.run = dp.bucketed(centred, [tf.TensorSpec([None])])
        for compiled in (False, True):
            assert_close(tf.function(lambda x: module.run(x), jit_compile=compiled)(x), centred(x))
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            assert_close(tf.saved_model.load(folder).run(x), centred(x))

    def test_when_functions_run_eagerly(self):
        self.addCleanup(tf.config.run_functions_eagerly, False)
        tf.config.run_functions_eagerly(True)
        assert_close(dp.bucketed(centred, [tf.TensorSpec([None])])(normal(9)), centred(normal(9)))

    def test_a_tape_outside(self):
        weight = tf.Variable(2.0)

        def function(x):
            return tf.nn.silu(centred(x * weight))[::-1]

        def gradients(function):
            x = tf.constant(normal(9))
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = tf.sin(function(x))
            return y, tape.gradient(y, [x, weight])

        assert_close(gradients(dp.bucketed(function, [tf.TensorSpec([None])])), gradients(function))

    def test_an_op_without_a_rule_warns_once_and_compiles_for_each_size(self):
        calls, dense = tf.Variable(0.0), keras.layers.Dense(1)

        def distinct(x):
            calls.assign_add(1.0)
            return tf.unique(x)[0], dense(x[:, None])

        bucketed = dp.bucketed(distinct, [tf.TensorSpec([None])])
        inputs = tf.range(1.0, 14), tf.constant([2.0, 2, 5])
        with bounded_shape_warnings() as messages:
            actual = [bucketed(x) for x in inputs]
        (message,) = messages
        self.assertRegex(message, "`distinct` compiles for each.*Unique.*test_bucketed.py")
        self.assertEqual(float(calls), 2)
        assert_close(actual, [distinct(x) for x in inputs])

    def test_to_compile_for_each_size_does_not_excuse_a_size_bound(self):
        def distinct(x):
            n = tf.cast(x[0], tf.int32)
            return tf.unique(dp.resize1d(x[:, None], n, size_bound=8)[:, 0])[0]

        with bounded_shape_warnings(), self.assertRaisesRegex(ValueError, "reaches Unique"):
            dp.bucketed(distinct, [tf.TensorSpec([None])])([3.0, 4])

    @parameterized.named_parameters(("of_one_axis", 160, 4), ("exhaustively", 320, 15))
    def test_compilations(self, widest, buckets):
        program = f"""
            import numpy as np, tensorflow as tf, tf_dynpool as dp

            def function(x):
                return tf.image.resize(tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.shape(x)[1:3]) + x

            bucketed = dp.bucketed(function, [tf.TensorSpec([1, None, None, 1])])
            for size in np.random.default_rng(0).integers(160, [321, {widest} + 1], (200, 2)):
                assert np.all(bucketed(np.ones([1, *size, 1], "f")) == np.full([1, *size, 1], 2))
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), buckets)


class ErrorTest(parameterized.TestCase):
    @parameterized.parameters(1, 0.5, -2, float("nan"), float("inf"), (tf.constant(2.0),))
    def test_growth(self, growth):
        with self.assertRaisesRegex(ValueError, "`growth` must be a Python number above 1"):
            dp.bucketed(centred, [IMAGES], growth=growth)

    @parameterized.parameters(
        (None,), (IMAGES,), ([tf.TensorSpec(None)],), ([tf.RaggedTensorSpec([2, None])],), ([3],)
    )
    def test_signature(self, signature):
        with self.assertRaisesRegex(TypeError, "`input_signature` must be a list"):
            dp.bucketed(centred, signature)

    def test_arguments(self):
        bucketed = dp.bucketed(centred, [IMAGES])
        with self.assertRaisesRegex(TypeError, r"shape=\(4, 4, 3\).*shape=\(None, None, None, 3\)"):
            bucketed(tf.ones([4, 4, 3]))
        with self.assertRaisesRegex(TypeError, "dtype=tf.uint8.*dtype=tf.float32"):
            bucketed(tf.ones([1, 4, 4, 3], tf.uint8))
