"""bucketed gives eager's results, and compiles once for each range of sizes."""

import concurrent.futures
import tempfile
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, models
from support.processes import count_compilations

import tf_dynpool as dp
from tf_dynpool._rewrite.repairs import functions
from tf_dynpool._rewrite.sizes.ladder import Ladder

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
        assert_close(tf.function(lambda x: module.run(x))(x), centred(x))
        assert_close(dp.bucketed(lambda x: module.run(x))(x), centred(x))
        with bounded_shape_warnings() as messages:
            outer = tf.function(lambda x: module.run(x), jit_compile=True)
            assert_close([outer(x), outer(x[1:])], [centred(x), centred(x[1:])])
        (message,) = messages
        self.assertRegex(message, "`centred` is bucketed, but `<lambda>` calls it with jit_compile")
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

    @parameterized.named_parameters(("of_one_axis", 161, 4), ("exhaustively", 320, 16))
    def test_compilations(self, widest, buckets):
        program = f"""
            import numpy as np, tensorflow as tf, tf_dynpool as dp

            def function(x):
                return tf.image.resize(tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.shape(x)[1:3]) + x

            bucketed = dp.bucketed(function, [tf.TensorSpec([1, None, None, 1])])
            for size in np.random.default_rng(0).integers(161, [321, {widest} + 1], (200, 2)):
                assert np.all(bucketed(np.ones([1, *size, 1], "f")) == np.full([1, *size, 1], 2))
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), buckets)


class WithoutASignatureTest(parameterized.TestCase):
    def test_an_axis_is_static_until_it_changes(self):
        shapes = []

        @dp.bucketed
        def function(x, scale=1, training=False):
            shapes.append((x.shape, training))
            return centred(x) * (scale + training)

        calls = [(2, 9), (2, 9), (2, 10), (2, 30), (3, 30), (2, 11), (5,), (6,)]
        for shape in calls:
            assert_close(function(normal(*shape)), centred(normal(*shape)))
        assert_close(function(normal(2, 12), 2, training=True), 3 * centred(normal(2, 12)))
        traced = [(2, 9), (2, None), (None, None), (5,), (None,)]
        shapes = [(*shape, training) for shape, training in shapes]
        self.assertEqual(shapes, [*((*shape, False) for shape in traced), (2, None, True)])

    def test_compilations(self):
        program = """
            import numpy as np, tensorflow as tf, tf_dynpool as dp

            mean = dp.bucketed(tf.reduce_mean)
            assert all(mean(np.full(n, 2, "f")) == 2 for n in (7, *range(17, 33), 7))
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 1 + 4)

    def test_methods_that_make_variables_and_are_saved(self):
        class Scaler(tf.Module):
            scale = None

            @dp.bucketed(growth=2)
            def run(self, x):
                if self.scale is None:
                    self.scale = tf.Variable(1.0)
                return centred(x) * self.scale.assign_add(1.0)

        first, second = Scaler(), Scaler()
        for scaler, size, scale in ((first, 5, 2), (first, 6, 3), (second, 6, 2)):
            assert_close(scaler.run(normal(size)), scale * centred(normal(size)))
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(first, folder)
            loaded = tf.saved_model.load(folder)
        assert_close(loaded.run(normal(9)), 4 * centred(normal(9)))

    def test_a_lambda_calls_python_control_flow(self):
        def function(x):
            return x if tf.size(x) > 10 else -x

        bucketed = dp.bucketed(lambda x: function(x))
        for size in (9, 10, 11):
            assert_close(bucketed(normal(size)), function(normal(size)))

    def test_ragged_tensors(self):
        def function(x):
            return centred(x.values), x.row_lengths()

        bucketed = dp.bucketed(function)
        for rows in ([[1.0, 2], [4]], [[1.0] * 9, [], [3]]):
            assert_close(bucketed(tf.ragged.constant(rows)), function(tf.ragged.constant(rows)))

    def test_a_function_that_needs_its_sizes_warns_once(self):
        def by_python(x):
            return x / x.shape[0]

        bucketed, inputs = dp.bucketed(by_python), [normal(n) for n in (9, 10, 11, 9)]
        with bounded_shape_warnings() as messages:
            assert_close(list(map(bucketed, inputs)), list(map(by_python, inputs)))
        (message,) = messages
        self.assertRegex(message, r"^`by_python` compiles for each.*\(None,\).*tf.shape.*Error: .")

    def test_an_unknown_size_is_not_taken_for_a_default(self):
        def sliced(x):
            return tf.range(16.0)[: x.shape[0]]

        def unpacked(x):
            length, _ = x.shape
            return tf.ones([3, 16])[:, :length]

        def or_one(x):
            length = x.shape.as_list()[-2]
            return tf.reduce_sum(x) / (length or 1)

        def compared(x):
            return x * 2 if x.shape[0] == 9 else x

        def returned(x):
            return x, x.shape[0]

        def first(count):
            return tf.range(16.0)[:count]

        def handed_on(x):
            return first(x.shape[0])

        def handed_to_tensorflow(x):
            shape = x.shape
            if shape[1] is None:
                raise ValueError
            return tf.range(3, shape[0])

        def whole_shapes(x):
            return x * 2 if x.shape == x[:9].shape else x

        def caught(x):
            try:
                return x * int(x.shape[0])
            except TypeError:
                return x

        def as_default(x, length=None):
            if length is None:
                length = x.shape[0]
            return tf.range(16.0)[:length]

        def through_keras(x):
            return first(tf.keras.backend.int_shape(x)[0])

        others = [
            lambda x: first(x.shape.dims[0].value),
            lambda x: tf.range(32.0)[: x.shape.num_elements()],
            lambda x: x * len(f"{x.shape[0]}"),
            lambda x: x * 2 if x.shape.is_compatible_with([9, 2]) else x,
        ]
        without_source = eval("lambda x: tf.range(16.0)[: x.shape[0]]")
        functions = [sliced, unpacked, or_one, compared, returned, handed_on, whole_shapes]
        functions += [handed_to_tensorflow, caught, as_default, through_keras, without_source]
        for function in (*functions, *others):
            bucketed, inputs = (
                dp.bucketed(function),
                [tf.constant(normal(n, 2)) for n in (8, 9, 10)],
            )
            with bounded_shape_warnings() as messages:
                for x in inputs:
                    for pair in zip(*map(tf.nest.flatten, (bucketed(x), function(x))), strict=True):
                        np.testing.assert_allclose(*pair, 1e-5)
            (message,) = messages
            self.assertRegex(message, r"(test_bucketed.py|<string>):\d+|UnknownSize")

    def test_code_that_expects_an_unknown_size_stays_in_buckets(self):
        def careful(x):
            length, width = x.shape
            if length is None:
                length = tf.shape(x)[0]
            assert x.shape.is_compatible_with([None, 2])
            other = x.shape[0] or tf.shape(x)[0]
            table = tf.ensure_shape(tf.ones([16, 16])[: sizes(x)[0]], [rows(x), 16])
            return table[:length, :width] + table[:other, : x.shape[-1]] + x

        def rows(x):
            return x.shape[0]

        def sizes(x):
            static = x.shape.as_list()
            return [tf.shape(x)[i] if n is None else n for i, n in enumerate(static)]

        bucketed = dp.bucketed(careful)
        for size in (8, 9, 10):
            assert_close(bucketed(normal(size, 2)), careful(tf.constant(normal(size, 2))))

    def test_a_size_that_stock_does_not_know_either_stays_none(self):
        def positive(x):
            kept = tf.boolean_mask(x, x > 0)
            return tf.reduce_sum(x[: kept.shape[0]])

        x = normal(5)
        assert_close(dp.bucketed(positive)(x), tf.function(positive)(x))

    def test_an_axis_beside_its_own_half_need_not_be_even(self):
        def split(x):
            half = tf.shape(x)[0] // 2
            return tf.reshape(x[:, None] + x[None, :half], [tf.shape(x)[0], half, 2, 2])

        bucketed = dp.bucketed(split, [tf.TensorSpec([None, 4])])
        assert_close(bucketed(normal(9, 4)), split(normal(9, 4)))

    def test_a_last_axis_of_1_is_always_known(self):
        bucketed = dp.bucketed(keras.losses.mean_squared_error)
        for shape in ((3, 3), (4, 4), (4, 1)):
            given = normal(shape[0]), normal(*shape)
            assert_close(bucketed(*given), keras.losses.mean_squared_error(*given))

    def test_a_bad_call_is_only_an_error(self):
        bucketed = dp.bucketed(lambda x: tf.matmul(x, tf.ones([3, 1])))
        bucketed(normal(2, 3))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "size . in one tensor"):
            bucketed(normal(2, 4))
        assert_close(bucketed(normal(9, 3)), normal(9, 3).sum(1, keepdims=True))

    def test_central_crop_rounds_as_in_eager_mode(self):
        def crop(x):
            return tf.image.central_crop(x, 0.6)

        bucketed, inputs = dp.bucketed(crop), [normal(n, 3, 1) for n in (9, 10, 15)]
        with bounded_shape_warnings() as messages:
            assert_close(list(map(bucketed, inputs)), list(map(crop, inputs)))
        self.assertRegex(*messages, "central_crop rounds its fraction")
        with self.assertRaisesRegex(ValueError, "central_crop rounds its fraction"):
            dp.bucketed(crop, [IMAGES])(normal(1, 10, 3, 3))

    def test_under_a_strategy(self):
        program = """
            import numpy as np, tensorflow as tf, tf_dynpool as dp

            (cpu,) = tf.config.list_physical_devices("CPU")
            two = [tf.config.LogicalDeviceConfiguration()] * 2
            tf.config.set_logical_device_configuration(cpu, two)
            strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
            with strategy.scope():
                scale = tf.Variable(3.0)
            total = dp.bucketed(lambda x: tf.reduce_sum(x * scale), [tf.TensorSpec([None])])
            for size in (17, 18, 19):
                shares = strategy.experimental_distribute_values_from_function(
                    lambda replica: tf.ones([size + replica.replica_id_in_sync_group])
                )
                assert strategy.reduce("SUM", strategy.run(total, [shares]), None) == 6 * size + 3
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 2)


class LadderTest(parameterized.TestCase):
    def test_the_default_is_round(self):
        rungs = sorted({1, 2, 3} | {n << k for n in (4, 5, 6, 7) for k in range(9)})
        self.assertEqual(dp.bucket_sizes(0, 1792), rungs)
        self.assertEqual(dp.bucket_sizes(np.int64(224), tf.constant(225)), [224, 256])
        self.assertEqual(dp.bucket_sizes(0, 0), [1])

    @parameterized.parameters(1 + 1e-12, 1.01, 1.1, 1.2, 1.25, 1.4, 1.99, 2, 2.5, 7, 1e300)
    def test_rungs_grow_no_faster_and_are_those_that_calls_get(self, growth):
        rungs = np.array(dp.bucket_sizes(1, 3000, growth=growth))
        self.assertTrue(np.all(rungs[1:] <= np.maximum(rungs[:-1] * growth + 1e-6, rungs[:-1] + 1)))
        sizes = np.arange(3001)
        padded = Ladder(growth).rungs(tf.constant(sizes))
        np.testing.assert_array_equal(padded, rungs[np.searchsorted(rungs, sizes)])

    def test_a_saved_model_is_warm_after_one_call_at_each_rung(self):
        program = """
            import os, sys, numpy as np, tensorflow as tf, tf_dynpool as dp

            folder = os.environ["XLA_FLAGS"].partition("=")[2]
            module = tf.Module()
            module.mean = dp.bucketed(tf.reduce_mean, [tf.TensorSpec([None])])
            tf.saved_model.save(module, f"{folder}/saved")
            loaded = tf.saved_model.load(f"{folder}/saved")
            for size in dp.bucket_sizes(10, 30):
                loaded.mean(tf.ones([size]))
            warm = os.listdir(folder)
            assert all(loaded.mean(tf.ones([size])) == 1 for size in range(10, 31))
            assert os.listdir(folder) == warm
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 8)

    @parameterized.parameters((-1, 4, "low"), (1, 2.5, "high"), (1, 2**31, "high"), (5, 4, "low"))
    def test_bad_limits(self, low, high, name):
        with self.assertRaisesRegex((TypeError, ValueError), f"`{name}`"):
            dp.bucket_sizes(low, high)


class StockOpTest(parameterized.TestCase):
    """Each runs in buckets, since a warning is an error."""

    def test_a_step_on_an_embedding(self):
        def train(wrap):
            table, optimizer = tf.Variable(normal(9, 2)), keras.optimizers.SGD(0.1)

            def step(ids):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(tf.sin(tf.gather(table, ids)))
                optimizer.apply([tape.gradient(loss, table)], [table])

            step = wrap(step, [tf.TensorSpec([None], tf.int32)], growth=7)
            for size in (11, 12):
                step(np.int32(np.abs(normal(size)) * 2))
            return table.numpy()

        assert_close(train(dp.bucketed), train(lambda step, *_, **__: step))

    @parameterized.parameters(
        (lambda *given: tf.image.non_max_suppression_padded(*given, 10, 0.3), (30, 9)),
        (lambda *given: tf.image.non_max_suppression_padded(*given, 10, 0.3, 0.0, True), (30, 9)),
        (lambda *given: tf.image.non_max_suppression(*given, 10, 0.3), (30, 0, 1)),
        (lambda boxes, scores: (boxes * 2, tf.reduce_sum(scores)), (30, 0)),
    )
    def test_boxes(self, function, counts):
        bucketed = dp.bucketed(
            function, [tf.TensorSpec([None, 4]), tf.TensorSpec([None])], growth=7
        )
        for count in counts:
            corners = np.abs(normal(count, 2))
            given = tf.concat([corners, corners + 1], 1), tf.constant(normal(count))
            assert_close(bucketed(*given), function(*given))

    def test_stft(self):
        def spectrum(x):
            return tf.abs(tf.signal.stft(x, 400, 160))

        bucketed = dp.bucketed(spectrum, [tf.TensorSpec([None, None])], growth=7)
        for length in (2000, 2401, 400):
            assert_close(bucketed(normal(2, length)), spectrum(normal(2, length)))

    @parameterized.parameters(([0, 0, 7], "8 segments for only 3 rows"), ([1, 0, 1], "must rise"))
    def test_segments_that_cannot_be_compiled(self, ids, message):
        specs = [tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)]
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
            dp.bucketed(tf.math.segment_sum, specs)(tf.ones(3), ids)


class ErrorTest(parameterized.TestCase):
    @parameterized.parameters(1, 0.5, -2, float("nan"), float("inf"), (tf.constant(2.0),))
    def test_growth(self, growth):
        with self.assertRaisesRegex(ValueError, "`growth` must be a Python number above 1"):
            dp.bucketed(centred, [IMAGES], growth=growth)

    @parameterized.parameters(
        (IMAGES,), ([tf.TensorSpec(None)],), ([tf.RaggedTensorSpec([2, None])],), ([3],)
    )
    def test_signature(self, signature):
        with self.assertRaisesRegex(TypeError, "`input_signature` must be a list"):
            dp.bucketed(centred, signature)

    def test_sizes_that_do_not_join(self):
        def total(a, b):
            return a + b

        with self.assertRaises(tf.errors.InvalidArgumentError) as caught:
            dp.bucketed(total, [tf.TensorSpec([None])] * 2)(normal(9), normal(11))
        self.assertRegex(str(caught.exception), "size 9 in one tensor and 11.*`add` in `total`")
        self.assertEqual(str(caught.exception).count("Incompatible"), 1)
        self.assertNotIn("size_bound", str(caught.exception))

    def test_a_failed_analysis_leaves_the_function_to_stock(self):
        failing = mock.patch.object(functions, "run", side_effect=KeyError("anything"))
        with failing, bounded_shape_warnings() as messages:
            actual = dp.bucketed(centred, [tf.TensorSpec([None])])(normal(9))
        assert_close(actual, centred(normal(9)))
        self.assertRegex(*messages, "`centred` compiles for each exact size.*KeyError")

    def test_arguments(self):
        bucketed = dp.bucketed(centred, [IMAGES])
        with self.assertRaisesRegex(TypeError, r"shape=\(4, 4, 3\).*shape=\(None, None, None, 3\)"):
            bucketed(tf.ones([4, 4, 3]))
        with self.assertRaisesRegex(TypeError, "dtype=tf.uint8.*dtype=tf.float32"):
            bucketed(tf.ones([1, 4, 4, 3], tf.uint8))
