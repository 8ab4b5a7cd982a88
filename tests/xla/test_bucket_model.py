"""With bucket_model, Keras gives the results of an uncompiled run, and compiles once per bucket."""

import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from keras import layers
from support import bounded_shape_warnings
from support import keras_jobs as jobs
from support.keras_jobs import JOBS, assert_close, batches_of, compiled, exercise
from support.processes import count_compilations

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "exhaustively|kind_of_step[23]|(mixed_precision|sample_weights|is_the_same)1"
SLOW_CASES = "each_replica|kind_of_step1|mixed_precision|sample_weights|clipped"
FEEDS = {
    "dataset": jobs.as_dataset,
    "generator": lambda batches: (batch for batch in batches),
    "py_dataset": jobs.Batches,
}


def sequences(rng, batch, size):
    x = rng.standard_normal((batch, size, 2), np.float32)
    return x, np.sin(x.cumsum(1))


def regressor(*more):
    stack = [keras.Input([None, 2]), layers.Conv1D(3, 3, padding="same"), *more, layers.Dense(2)]
    return keras.Sequential(stack), {"optimizer": keras.optimizers.SGD(0.1, 0.9), "loss": "mse"}


def assert_as_uncompiled(make, batches, run=exercise, tolerance=1e-4, **options):
    """Under an error for any BoundedShapeWarning."""
    expected = run(compiled(make, **options), batches)
    with bounded_shape_warnings() as messages:
        actual = run(dp.bucket_model(compiled(make, **options)), batches)
    assert not messages, messages
    assert_close(actual, expected, tolerance)


def on_batches(model, batches):
    logs = [model.train_on_batch(*batch) for batch in batches]
    logs += [model.test_on_batch(*batch) for batch in batches]
    # Some versions of Keras log in float64 when they run eagerly.
    logs = np.float32(logs)
    return logs, [model.predict_on_batch(batch[0]) for batch in batches], model.get_weights()


def on_arrays(model, batches):
    logs = [model.fit(*batch, shuffle=False, verbose=0).history for batch in batches]
    logs += [model.evaluate(*batch, verbose=0) for batch in batches]
    return logs, [model.predict(batch[0], verbose=0) for batch in batches], model.get_weights()


def check_job(job, feed):
    make, draw = JOBS[job]
    run = {"on_batch": on_batches, "arrays": on_arrays}.get(feed)
    # The labels of the speech model, of length 3, stay in one bucket at these sizes too.
    batches = batches_of(draw, (18, 20, 19) if job == "speech" else jobs.SIZES)
    assert_as_uncompiled(make, batches, run or (lambda *given: exercise(*given, FEEDS[feed])))


def check_replicas(job):
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy, (make, draw) = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), JOBS[job]
    with strategy.scope():
        plain, bucketed = compiled(make), dp.bucket_model(compiled(make))
    batches = batches_of(draw, (18, 20, 19))
    with bounded_shape_warnings() as messages:
        assert_close(exercise(bucketed, batches), exercise(plain, batches))
    assert not messages, messages


def compilations(call):
    with tempfile.TemporaryDirectory() as folder:
        return count_compilations(f"from xla.test_bucket_model import *; {call}", folder)


class CompilationsTest(parameterized.TestCase):
    @parameterized.parameters(
        ("unet", "dataset"), ("text", "generator"), ("text", "on_batch"), ("speech", "py_dataset")
    )
    def test_one_for_each_kind_of_step(self, job, feed):
        self.assertEqual(compilations(f"check_job({job!r}, {feed!r})"), 3)

    @parameterized.product(job=list(JOBS), feed=[*FEEDS, "on_batch", "arrays"])
    def test_exhaustively(self, job, feed):
        self.assertEqual(compilations(f"check_job({job!r}, {feed!r})"), 3)

    @parameterized.named_parameters(
        ("text", "text"), ("unet_exhaustively", "unet"), ("speech_exhaustively", "speech")
    )
    def test_one_on_each_replica(self, job):
        self.assertEqual(compilations(f"check_replicas({job!r})"), 6)

    def test_one_for_each_bucket_whatever_jit_compile_says(self):
        call = """
model = dp.bucket_model(regressor()[0])
model.compile("sgd", "mse", jit_compile=True)
model.fit(jobs.Batches(batches_of(sequences, range(17, 33))), epochs=2, verbose=0)
"""
        self.assertEqual(compilations(f"exec({call!r})"), len(dp.bucket_sizes(17, 32)))


class Averaging(keras.Model):
    """Built at its first call, and with a step of its own that updates the weights twice."""

    def __init__(self):
        super().__init__()
        self.norm, self.dense = layers.BatchNormalization(), layers.Dense(2)

    def call(self, x, training=False):
        return self.dense(self.norm(x, training=training) - keras.ops.mean(x, 1, keepdims=True))

    def train_step(self, data):
        x, y = data
        super().train_step((x[:, ::-1], y))
        return {**super().train_step(data), "length": tf.shape(x)[1]}


class ResultTest(parameterized.TestCase):
    def test_a_subclass_with_its_own_step(self):
        make = lambda: (Averaging(), {"optimizer": "sgd", "loss": "mae"})  # noqa: E731
        assert_as_uncompiled(make, batches_of(sequences))

    def test_steps_per_execution_and_a_short_last_batch(self):
        batches = batches_of(sequences, (9, 10, 9, 10), 10) + batches_of(sequences, [10], 9)
        assert_as_uncompiled(regressor, batches, steps_per_execution=3)

    def test_predictions_of_several_batches_are_joined(self):
        x = sequences(np.random.default_rng(0), 19, 9)[0]
        predict = lambda model, x: model.predict(x, 4, verbose=0)  # noqa: E731
        assert_as_uncompiled(regressor, x, predict, steps_per_execution=2)

    @parameterized.parameters((1,), (None,))
    def test_sample_weights(self, length):
        batches = [(x, y, np.abs(x[:, :length, 0])) for x, y in batches_of(sequences)]
        assert_as_uncompiled(regressor, batches, weighted_metrics=["mae"])

    @parameterized.parameters(("mixed_float16", 5e-3), ("mixed_bfloat16", 4e-2))
    def test_mixed_precision(self, policy, tolerance):
        self.addCleanup(keras.config.set_dtype_policy, "float32")
        keras.config.set_dtype_policy(policy)

        def run(model, batches):
            results = exercise(model, batches)
            return tf.nest.map_structure(lambda x: np.asarray(x, np.float32), results)

        assert_as_uncompiled(regressor, batches_of(sequences), run, tolerance)

    @parameterized.named_parameters(
        ("sgd", "SGD", {}),
        ("clipped", "SGD", {"momentum": 0.9, "global_clipnorm": 0.1, "use_ema": True}),
        *(
            (f"{name}_exhaustively", name, {"gradient_accumulation_steps": steps})
            for name, steps in (("AdamW", 2), ("RMSprop", None), ("Adagrad", None), ("Nadam", None))
        ),
    )
    def test_sparse_updates_of_an_embedding(self, name, options):
        def make():
            embedding = layers.Embedding(20, 1, mask_zero=True)
            stack = [keras.Input([None]), embedding, layers.GlobalAveragePooling1D()]
            optimizer = getattr(keras.optimizers, name)(0.1, **options)
            return keras.Sequential(stack), {"optimizer": optimizer, "loss": "mse"}

        assert_as_uncompiled(make, batches_of(jobs.texts))

    def test_named_inputs_one_of_which_may_be_empty_or_missing(self):
        class Scorer(keras.Model):
            def call(self, inputs):
                total = keras.ops.sum(inputs["boxes"], (1, 2)) + keras.ops.mean(inputs["x"], 1)
                return total if inputs["shift"] is None else total + inputs["shift"]

        model = dp.bucket_model(Scorer())
        # Older versions of Keras take no None in a dict.
        none = (
            None
            if tuple(map(int, keras.__version__.split(".")[:2])) >= (3, 16)
            else np.zeros(2, "f")
        )
        for count, shift in ((3, none), (0, none), (9, np.ones(2, "f"))):
            x = {"x": np.ones([2, 9], "f"), "boxes": np.ones([2, count, 4], "f"), "shift": shift}
            assert_close(model.predict_on_batch(x), model(x).numpy())

    def test_labels_of_size_1_are_still_squeezed(self):
        def make():
            stack = [
                keras.Input([None, 2]),
                layers.GlobalMaxPooling1D(),
                layers.Dense(3, "softmax"),
            ]
            options = {"loss": "sparse_categorical_crossentropy", "metrics": ["accuracy"]}
            return keras.Sequential(stack), {"optimizer": "sgd", **options}

        batches = [(x, np.int32(y[:, 0, :1] > 0)) for x, y in batches_of(sequences)]
        assert_as_uncompiled(make, batches)

    def test_the_loss_of_each_output_is_weighted_by_the_batch(self):
        def make():
            x = keras.Input([None, 2])
            outputs = [layers.Dense(2, name=name)(x) for name in "ab"]
            return keras.Model(x, outputs), {"loss": ["mae", "mse"]}

        batches = batches_of(sequences, (9, 10)) + batches_of(sequences, [9], 1)
        data = jobs.as_dataset([(x, (y, y * len(y))) for x, y in batches])
        models = dp.bucket_model(compiled(make)), compiled(make, run_eagerly=True)
        assert_close(*(model.evaluate(data, verbose=0) for model in models))

    def test_a_subclass_that_reads_a_size_which_never_changes(self):
        class Mean(keras.Model):
            def call(self, x):
                return tf.reduce_sum(x, 1) / (x.shape[1] or 1)

        self.assertEqual(dp.bucket_model(Mean()).predict_on_batch(np.ones([1, 9, 1], "f")), 1)

    def test_the_optimizer_keeps_its_state(self):
        batches, runs = batches_of(sequences), []
        for change in (lambda model: model, dp.bucket_model):
            model = compiled(regressor)
            on_batches(model, batches)
            self.assertIs(change(model), model)
            runs.append(on_batches(model, batches))
        assert_close(*runs)

    @parameterized.parameters(True, False)
    def test_the_saved_file_is_the_same(self, has_input):
        def saved(change):
            keras.backend.clear_session()
            inputs = [keras.Input([None, 2])] * has_input
            model = keras.Sequential([*inputs, layers.Dense(2, kernel_initializer="ones")])
            model.compile(keras.optimizers.SGD(0.0), "mse", jit_compile=False)
            on_batches(change(model), batches_of(sequences))
            with tempfile.TemporaryDirectory() as folder:
                model.save(path := Path(folder, "model.keras"))
                with zipfile.ZipFile(path) as archive:
                    config = archive.read("config.json").decode()
                    size = len(archive.read("model.weights.h5"))
                weights = keras.saving.load_model(path).get_weights()
            lines = [part for part in config.split(",") if "shared_object_id" not in part]
            return lines, size, [weight.tolist() for weight in weights]

        self.assertEqual(saved(dp.bucket_model), saved(lambda model: model))

    def test_run_eagerly_wins(self):
        seen = []
        peek = layers.Lambda(lambda x: seen.append(hasattr(x, "numpy")) or x, lambda shape: shape)
        model = dp.bucket_model(compiled(lambda: regressor(peek), run_eagerly=True))
        model.train_on_batch(*batches_of(sequences)[0])
        self.assertTrue(seen[-1])


class WarningTest(parameterized.TestCase):
    def assert_warns_once_for_each_step(self, make, pattern):
        batches = batches_of(sequences, (9, 10))
        expected = on_batches(compiled(make, run_eagerly=True), batches)
        model = dp.bucket_model(compiled(make))
        with bounded_shape_warnings() as messages:
            assert_close(on_batches(model, batches), expected)
        self.assertLen(messages, 3)
        for kind, message in zip(("train", "test", "predict"), messages, strict=True):
            self.assertRegex(message, f"^`{model.name}.{kind}_step` {pattern}")
            self.assertNotIn("size_bound", message)

    def test_an_op_without_a_rule(self):
        mixing = layers.Lambda(lambda x: keras.ops.fft2((x, x))[0], lambda shape: shape)
        self.assert_warns_once_for_each_step(lambda: regressor(mixing), "compiles for each.*FFT2D")

    def test_a_layer_that_needs_the_size(self):
        scaling = layers.Lambda(lambda x: x / x.shape[1], lambda shape: shape)
        self.assert_warns_once_for_each_step(
            lambda: regressor(scaling), r"compiles for each.*shapes \(4, None, 2\)"
        )

    def test_a_layer_that_keras_does_not_compile(self):
        def make():
            layer = layers.Identity(name="lookup")
            layer.supports_jit = False
            return regressor(layer)

        self.assert_warns_once_for_each_step(make, "is not compiled.*Identity layer, `lookup`")

    def test_time_distributed_keeps_all_steps(self):
        def make():
            return regressor(layers.TimeDistributed(layers.Dense(2)), layers.GlobalMaxPooling1D())

        model = dp.bucket_model(make()[0])
        for x, _ in batches_of(sequences, (9, 10)):
            with bounded_shape_warnings():
                assert_close(model.predict_on_batch(x), model(x).numpy())

    def test_a_bucketed_step_under_jit_compile(self):
        model = compiled(regressor, jit_compile=True)
        model.train_step = dp.bucketed(model.train_step)
        with bounded_shape_warnings() as messages:
            for batch in batches_of(sequences):
                model.train_on_batch(*batch)
        (message,) = messages
        self.assertRegex(message, "`train_step` is bucketed, but.*each exact size.*bucket_model")


class ErrorTest(parameterized.TestCase):
    def test_no_model(self):
        with self.assertRaisesRegex(TypeError, "`model` must be a model of Keras 3.*Dense"):
            dp.bucket_model(layers.Dense(1))

    def test_growth(self):
        with self.assertRaisesRegex(ValueError, "`growth` must be a Python number above 1"):
            dp.bucket_model(regressor()[0], growth=1)

    def test_labels_of_another_length_change_no_weight(self):
        model = dp.bucket_model(compiled(regressor))
        (x, _), (_, y), *_ = batches_of(sequences)
        before = model.get_weights()
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "has size (17|20) in one"):
            model.train_on_batch(x, y)
        assert_close(model.get_weights(), before, 0)
