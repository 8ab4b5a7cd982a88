"""Unedited models train after `size_bound`: one compilation gives what eager mode gives."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import models, survey
from support.processes import in_its_own_process

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

# Each model takes 10 to 30 seconds, so every run has only one of each kind.
LONG_CASES = "^test_(?!first_blocks_MobileNetV2|.*nearest_and_bilinear)"
SLOW_CASES = "first_blocks"
IMAGES = tf.random.stateless_uniform([2, 24, 24, 3], [1, 2])


def assert_trains_as_eager(model, bound, sizes, scale=1.0):
    """The loss, the weights' gradients and the batch-norm statistics."""
    statistics = [v for v in model.non_trainable_variables if "float" in v.dtype]
    initial = [v.numpy() for v in model.variables]

    def step(images, size):
        with tf.GradientTape() as tape:
            x = dp.resize(images * scale, size, size_bound=bound, dtype=model.compute_dtype)
            y = model(x, training=True)
            loss = tf.reduce_mean(tf.sin(y + 1))
        return loss, tape.gradient(loss, model.trainable_variables)

    def run(function, size):
        for variable, value in zip(model.variables, initial, strict=True):
            variable.assign(value)
        loss, grads = function(IMAGES, tf.constant(size))
        return [
            np.concatenate([np.ravel(t) for t in [0.0, *p]]) for p in ([loss], grads, statistics)
        ]

    def drawn_step(images, size):
        # XLA cannot compile per value of this, so there is just one compilation.
        return step(images, size + tf.random.uniform([2], 0, 1, tf.int32))

    specs = tf.TensorSpec([None, 24, 24, 3]), tf.TensorSpec([2], tf.int32)
    compiled = tf.function(drawn_step, specs, jit_compile=True, autograph=False)
    for size in sizes:
        for actual, expected in zip(run(compiled, size), run(step, size), strict=True):
            np.testing.assert_allclose(actual, expected, 0, 1e-3 * np.abs(expected).max(), False)
    program = compiled.experimental_get_compiler_ir(IMAGES, tf.constant(sizes[0]))("hlo")
    survey.assert_static(program)


class ModelTest(parameterized.TestCase):
    def setUp(self):
        keras.utils.set_random_seed(0)
        keras.backend.clear_session(free_memory=False)

    def check_application(self, name, last_layer, bound, sizes):
        model = models.application(name, last_layer)
        for layer in model.layers:
            if isinstance(layer, keras.layers.Dropout):
                layer.rate = 0.0
        takes_bytes = name.startswith(("ConvNeXt", "EfficientNet", "MobileNetV3"))
        assert_trains_as_eager(model, bound, sizes, 255.0 if takes_bytes else 1.0)

    @parameterized.named_parameters((name, name) for name in models.APPLICATIONS)
    def test_first_blocks(self, name):
        sizes = [[41, 50], [49, 42], [57, 49]]
        self.check_application(name, models.APPLICATIONS[name], 58, sizes)

    @parameterized.named_parameters((n, n) for n in models.APPLICATIONS if n != "NASNetMobile")
    @in_its_own_process
    def test_whole_application(self, name):
        if name == "Xception":
            # In float32, rounding decides a near tie in one of its max pools.
            self.addCleanup(keras.config.set_dtype_policy, "float32")
            keras.config.set_dtype_policy("float64")
        self.check_application(name, None, 150, [[139, 144], [148, 141]])

    @parameterized.named_parameters(
        ("nearest_and_bilinear", "nearest", "bilinear"),
        ("transposed_and_shuffled", "transposed", "shuffled"),
    )
    def test_unet_whose_bound_is_no_multiple_of_its_stride(self, *upsamplings):
        assert_trains_as_eager(models.unet(*upsamplings), 66, [[16, 24], [64, 12], [40, 64]])

    def test_unet_for_any_size(self):
        assert_trains_as_eager(
            models.unet(*["to_the_skip"] * 2), 30, [[13, 22], [27, 16], [30, 30]]
        )

    def test_deeplab(self):
        assert_trains_as_eager(models.deeplab(), 50, [[17, 30], [49, 24], [40, 43]])

    def test_fpn(self):
        assert_trains_as_eager(models.fpn(), 42, [[20, 28], [40, 24], [16, 36]])

    def test_vit(self):
        assert_trains_as_eager(models.vit(), 30, [[13, 22], [27, 16], [8, 29]])


def fitted_weights(make, data, **options):
    """After a few steps from the same start, at the same sizes."""
    keras.utils.set_random_seed(0)
    model, loss, metrics = make()
    model.compile(keras.optimizers.SGD(0.1), loss, metrics=metrics, **options)
    history = model.fit(*data, batch_size=2, epochs=2, shuffle=False, verbose=0).history
    return [*history.values(), *(w for w in model.get_weights() if w.dtype == np.float32)]


def classifier():
    model = keras.Sequential(
        [
            keras.Input([None, None, 3]),
            dp.layers.RandomResize([(17, 22), 25, (30, 19), 33], seed=2),
            models.application("MobileNetV2", "expanded_conv_project_BN"),
            keras.layers.MaxPooling2D(3, 2, "same"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(3),
        ]
    )
    return model, keras.losses.SparseCategoricalCrossentropy(True), ["accuracy"]


class Segmenter(keras.Model):
    def __init__(self):
        super().__init__()
        self.resize = dp.layers.RandomResize([(8, 14), 12, (18, 10), 22], seed=2)
        self.network = models.unet("bilinear")

    def call(self, images, training=False):
        return self.network(images, training=training)

    def train_step(self, data):
        batch = self.resize({"images": data[0], "segmentation_masks": data[1]}, training=True)
        return super().train_step((batch["images"], batch["segmentation_masks"]))


def segmenter():
    loss = keras.losses.SparseCategoricalCrossentropy(True, ignore_class=255)
    iou = keras.metrics.MeanIoU(3, ignore_class=255, sparse_y_pred=False)
    return Segmenter(), loss, ["sparse_categorical_accuracy", iou]


class FitTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ("classification", classifier, [0, 1, 2, 1]),
        ("segmentation", segmenter, np.random.default_rng(0).choice([0, 1, 2, 255], (4, 24, 24))),
    )
    def test_behind_random_resize(self, make, labels):
        data = np.concatenate([IMAGES, 1 - IMAGES]), np.array(labels)
        compiled = fitted_weights(make, data, jit_compile=True)
        for actual, expected in zip(
            compiled, fitted_weights(make, data, run_eagerly=True), strict=True
        ):
            np.testing.assert_allclose(actual, expected, 1e-3, 1e-4, False)
