"""When the random layers augment, and that their draws repeat only when asked to."""

import concurrent.futures
import json
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode
from support.processes import run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

IMAGE = tf.random.stateless_uniform([40, 40, 3], [1, 2])
BATCH = tf.stack([IMAGE] * 4)
LAYERS = {
    "crop": lambda **options: dp.layers.RandomResizedCrop(8, 8, **options),
    "resize": lambda **options: dp.layers.RandomResize(range(4, 400), **options),
}
each_layer = parameterized.named_parameters(LAYERS.items())


def count_different(results):
    return len({np.asarray(result).tobytes() for result in results})


def classifier(layer):
    return keras.Sequential([layer, keras.layers.GlobalMaxPool2D(), keras.layers.Dense(2)])


class Subclassed(keras.Model):
    def __init__(self, layer):
        super().__init__()
        self.network = classifier(layer)

    def call(self, images):
        return self.network(images)


class TrainingTest(parameterized.TestCase):
    @parameterized.product(
        name=list(LAYERS),
        wrap=[
            lambda layer: layer,
            lambda layer: keras.Sequential([layer]),
            lambda layer: keras.layers.Pipeline([layer]),
            lambda layer: keras.Sequential([dp.layers.Resizing(50, 50), keras.Sequential([layer])]),
            lambda layer: keras.Sequential(
                [keras.Input([40, 40, 3]), keras.layers.Normalization(), layer]
            ),
        ],
    )
    def test_a_pipeline_augments_unless_told_not_to(self, name, wrap):
        pipeline = wrap(LAYERS[name](seed=1))
        copies = tf.data.Dataset.from_tensors(BATCH[:1]).repeat(20)
        self.assertGreater(count_different(copies.map(pipeline)), 15)
        self.assertGreater(count_different(map(pipeline, copies)), 15)
        self.assertEqual(count_different(copies.map(lambda x: pipeline(x, training=False))), 1)

    @each_layer
    def test_single_images_in_a_pipeline(self, make):
        copies = tf.data.Dataset.from_tensors(IMAGE).repeat(20).map(make(seed=1))
        self.assertGreater(count_different([*copies, *copies]), 35)

    @parameterized.product(name=list(LAYERS), build=[classifier, Subclassed], is_frozen=[0, 1])
    def test_a_model_with_weights_infers_unless_told_to_train(self, name, build, is_frozen):
        model = build(keras.Sequential([dp.layers.Resizing(50, 50), LAYERS[name](seed=1)]))
        model.trainable = not is_frozen
        results = [model(BATCH), model(BATCH, training=False), tf.function(model)(BATCH)]
        for result in results:
            np.testing.assert_allclose(result, model.predict(BATCH, verbose=0), 1e-5)
        self.assertEqual(count_different(model(BATCH, training=True) for _ in range(3)), 3)
        assert_identical(model(BATCH), results[0])


class DrawTest(parameterized.TestCase):
    def test_parallel_calls_never_share_a_draw(self):
        crop = LAYERS["crop"](seed=1)
        batches = tf.data.Dataset.from_tensors(BATCH).repeat(400).map(crop, num_parallel_calls=4)
        self.assertEqual(count_different([*batches, *batches]), 800)
        traced = tf.function(crop).get_concrete_function(BATCH)
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            self.assertEqual(count_different(threads.map(traced, [BATCH] * 400)), 400)
            self.assertEqual(count_different(threads.map(crop, [BATCH] * 40)), 40)

    def test_replicas_never_share_a_draw(self):
        printed = run_python("""
            import tensorflow as tf
            (cpu,) = tf.config.list_physical_devices("CPU")
            tf.config.set_logical_device_configuration(
                cpu, [tf.config.LogicalDeviceConfiguration()] * 2
            )
            import tf_dynpool as dp

            x = tf.random.uniform([4, 40, 40, 3])
            strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
            outside = dp.layers.RandomResizedCrop(8, 8, seed=1)
            with strategy.scope():
                inside = dp.layers.RandomResizedCrop(8, 8, seed=1)
            counts = []
            for crop in (inside, outside):
                step = lambda: strategy.experimental_local_results(strategy.run(crop, [x]))
                steps = [step, *[tf.function(step, autograph=False)] * 4]
                crops = [y for step in steps for y in step()]
                crops += tf.data.Dataset.from_tensors(x).repeat(50).map(crop, 4)
                counts.append(len({y.numpy().tobytes() for y in crops}))
            print(counts)
        """)
        self.assertEqual(json.loads(printed), [60, 60])

    @each_layer
    def test_the_seed_of_a_call_alone_decides_its_draw(self, make):
        layer = make(seed=1)
        expected = make(seed=2)(BATCH, seed=(3, 4))
        for seed in ([3, 4], np.array([3, 4]), tf.constant([3, 4]), [tf.constant(3, tf.int64), 4]):
            assert_identical(layer(BATCH, seed=seed), expected)
        for mode in ("graph", "compiled"):
            seeded = in_mode(mode, lambda seed: layer(BATCH, seed=seed))
            assert_identical(seeded(tf.constant([3, 4])), expected)
        numbered = tf.data.Dataset.from_tensors(BATCH).repeat(5).enumerate()
        results = list(numbered.map(lambda i, x: layer(x, seed=[3, i]), 4))
        assert_identical(results[4], expected)
        self.assertEqual(count_different(results), 5)
        # None of that has moved the layer's own sequence on.
        assert_identical(layer(BATCH), make(seed=1)(BATCH))

    @each_layer
    def test_what_fixes_a_layers_sequence(self, make):
        def draws(global_seed, **options):
            keras.utils.set_random_seed(global_seed)
            layer = make(**options)
            return b"".join(layer(IMAGE).numpy().tobytes() for _ in range(3))

        self.assertEqual(draws(0, seed=np.int64(-7)), draws(1, seed=-7))
        self.assertEqual(draws(0), draws(0))
        self.assertLen({draws(0), draws(1), draws(0, seed=0), draws(0, seed=512)}, 4)

    def test_the_frames_of_a_clip_share_a_draw(self):
        clips = LAYERS["crop"](seed=1)(tf.stack([BATCH] * 3))
        self.assertEqual([count_different(clip) for clip in clips], [1, 1, 1])
        self.assertEqual(count_different(clips), 3)

    def test_a_saved_pipeline_goes_on_drawing(self):
        pipeline = keras.Sequential([keras.Input([40, 40, 3]), LAYERS["crop"](seed=1)])
        with tempfile.TemporaryDirectory() as folder:
            pipeline.export(folder, verbose=False)
            pipeline.save(f"{folder}/model.keras")
            exported = tf.saved_model.load(folder)
            for loaded in (exported.serve, keras.saving.load_model(f"{folder}/model.keras")):
                self.assertEqual(count_different(loaded(BATCH) for _ in range(3)), 3)

    @parameterized.parameters(5, [[1, 2, 3]], [tf.constant([[1, 2]])], [(0.5, 1)])
    def test_a_seed_that_is_no_pair_of_integers(self, seed):
        with self.assertRaisesRegex((ValueError, TypeError), "`seed` must be"):
            LAYERS["crop"]()(BATCH, seed=seed)
