"""The layers that replace Keras's own give its configs and results."""

import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 13, 10, 3], [1, 2], 0, 255)

FIRST = {"data_format": "channels_first"}

CONFIGS = (
    ("MaxPooling2D", {}),
    ("MaxPooling2D", {"pool_size": (3, 2), "strides": 1, "padding": "same", **FIRST}),
    ("AveragePooling2D", {"pool_size": 3, "strides": (2, 1), "padding": "same"}),
    ("AveragePooling2D", {"pool_size": 2, **FIRST}),
    ("AdaptiveMaxPooling2D", {"output_size": (4, 3)}),
    ("AdaptiveAveragePooling2D", {"output_size": 3, **FIRST}),
    ("Resizing", {"height": 7, "width": 16}),
    ("Resizing", {"height": 7, "width": 16, "interpolation": "nearest", **FIRST}),
    ("Resizing", {"height": 5, "width": 4, "interpolation": "lanczos3", "antialias": True}),
    ("Resizing", {"height": 7, "width": 16, "crop_to_aspect_ratio": True}),
    ("Resizing", {"height": 17, "width": 6, "crop_to_aspect_ratio": True, **FIRST}),
    ("Resizing", {"height": 7, "width": 16, "pad_to_aspect_ratio": True, "fill_value": 9.0}),
    ("Resizing", {"height": 17, "width": 6, "pad_to_aspect_ratio": True}),
    ("UpSampling1D", {"size": 3}),
    ("UpSampling2D", {"size": (2, 3), **FIRST}),
    ("UpSampling2D", {"interpolation": "Bilinear"}),
    ("UpSampling3D", {"size": (3, 1, 2)}),
    ("MaxPooling1D", {"pool_size": 3, "strides": 2, "padding": "same"}),
    ("MaxPooling3D", {"pool_size": (2, 3, 1), **FIRST}),
    ("AveragePooling1D", {"pool_size": 2, **FIRST}),
    ("AveragePooling3D", {"pool_size": 2, "strides": 1, "padding": "same"}),
    ("AdaptiveMaxPooling1D", {"output_size": 4}),
    ("AdaptiveMaxPooling3D", {"output_size": (2, 4, 3)}),
    ("AdaptiveAveragePooling1D", {"output_size": 2, **FIRST}),
    ("AdaptiveAveragePooling3D", {"output_size": 2}),
)

OWN_CONFIGS = (
    ("SpatialPyramidPooling2D", {"levels": [1, 3], "pooling_type": "AVG"}),
    ("SpatialPyramidPooling2D", {"levels": [2], **FIRST}),
    ("RandomResize", {"sizes": [8, (6, 12)], "interpolation": "area", "seed": 3}),
    ("MaxPooling2D", {"size_bound": 9}),
    ("AveragePooling3D", {"pool_size": 2, "ceil_mode": True}),
    ("UpSampling3D", {"interpolation": "trilinear", "align_corners": True}),
    ("Resizing", {"height": 7, "width": 16, "align_corners": True}),
    ("RandomResizedCrop", {"height": 7, "width": 16, "scale": (0.5, 0.9), "seed": 3}),
)


def input_for(name):
    return X[0] if "1D" in name else tf.stack([X, X[::-1] / 2], 1) if "3D" in name else X


class DropInTest(parameterized.TestCase):
    @parameterized.product(case=CONFIGS, dtype=("float32", "mixed_float16"))
    def test_gives_the_config_and_results_of_keras(self, case, dtype):
        name, config = case
        if not hasattr(keras.layers, name):
            self.skipTest(f"Keras {keras.__version__} has no {name}.")
        theirs = getattr(keras.layers, name)(**config, dtype=dtype)
        ours = getattr(dp.layers, name).from_config(theirs.get_config())
        self.assertEqual(ours.get_config(), theirs.get_config())
        x = input_for(name)
        # Uncompiled, stock has no 3-D pools in float16.
        expected = in_mode("compiled" if "Pooling3D" in name else "eager", theirs)(x)
        self.assertEqual(ours.compute_output_shape(tuple(x.shape)), expected.shape)
        tolerance = 1e-5 if dtype == "float32" else 2e-3
        for mode in ("eager", "compiled"):
            np.testing.assert_allclose(in_mode(mode, ours)(x), expected, tolerance, strict=True)

    @parameterized.parameters(*CONFIGS, *OWN_CONFIGS)
    def test_unknown_size_and_keras_file(self, name, config):
        x = input_for(name)
        unknown = [None] * (x.shape.rank - 2)
        shape = (x.shape[1], *unknown) if "data_format" in config else (*unknown, 3)
        layer = getattr(dp.layers, name)(**config)
        model = keras.Sequential([keras.Input(shape), layer])
        self.assertEqual(model.output_shape, layer.compute_output_shape((None, *shape)))
        self.assertTrue(layer(x).shape.is_compatible_with(model.output_shape))
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model.keras")
            loaded = keras.saving.load_model(f"{folder}/model.keras")
        self.assertEqual(loaded.layers[0].get_config(), layer.get_config())
        traced = tf.function(lambda x: loaded(x, training=False), [tf.TensorSpec([None, *shape])])
        assert_identical(traced(x), layer(x, training=False))

    @parameterized.parameters(tf.uint8, tf.int32, tf.float64)
    def test_resizing_keeps_the_type_as_keras_does(self, dtype):
        for x in (tf.cast(X, dtype), tf.cast(X[0], dtype)):
            ours, theirs = (m.layers.Resizing(9, 21, autocast=False)(x) for m in (dp, keras))
            assert_identical(ours, theirs)

    def test_flags_reach_the_functions(self):
        corners = {"align_corners": True}
        for layer, expected in (
            (
                dp.layers.MaxPooling2D(3, ceil_mode=True),
                dp.max_pool2d(X, 3, 3, "VALID", ceil_mode=True),
            ),
            (dp.layers.Resizing(5, 20, **corners), dp.resize(X, [5, 20], **corners)),
            (dp.layers.RandomResize([(5, 20)], **corners), dp.resize(X, [5, 20], **corners)),
            (
                dp.layers.UpSampling2D(interpolation="bicubic", **corners),
                dp.resize(X, [26, 20], "bicubic", **corners),
            ),
        ):
            assert_identical(layer(X, training=True), expected)

    def test_a_long_signal_is_repeated_evenly(self):
        x = tf.range(6_000_000)[None, :, None]
        assert_identical(dp.layers.UpSampling1D(3)(x), tf.repeat(x, 3, 1))

    @parameterized.parameters({}, {"crop_to_aspect_ratio": True})
    def test_resizing_a_ragged_batch(self, **options):
        sizes = tf.data.Dataset.from_tensor_slices([[13, 4], [5, 10]])
        batches = sizes.map(lambda size: X[0, : size[0], : size[1]]).ragged_batch(2)
        theirs, ours = (module.layers.Resizing(6, 7, **options) for module in (keras, dp))
        expected = tf.stack([theirs(X[0, :, :4]), theirs(X[0, :5])])
        for actual in (ours(next(iter(batches))), *batches.map(ours)):
            assert_identical(actual, expected)
        model = keras.Sequential(
            [
                keras.Input([None, None, 3], ragged=True),
                ours,
                keras.layers.Flatten(),
                keras.layers.Dense(1),
            ]
        )
        model.compile("sgd", "mae")
        loss = np.mean(np.abs(model.layers[-1](tf.reshape(expected, [2, -1]))))
        history = model.fit(batches.map(lambda x: (x, tf.zeros([2, 1]))), verbose=0).history
        np.testing.assert_allclose(history["loss"], [loss], 1e-5)

    def test_resizing_masks_and_boxes(self):
        def sample():
            boxes = {"boxes": tf.fill([2, 1, 4], 2.0) + tf.range(4.0), "labels": tf.ones([2, 1])}
            return {"images": X, "segmentation_masks": X[..., :1] // 64, "bounding_boxes": boxes}

        ours, theirs = (m.layers.Resizing(9, 21, bounding_box_format="xyxy") for m in (dp, keras))
        # Keras blended masks too, up to 3.12.
        masks = tf.image.resize(sample()["segmentation_masks"], (9, 21), "nearest")
        expected = theirs(sample()) | {"segmentation_masks": masks}
        tf.nest.map_structure(assert_identical, ours(sample()), expected)
        other = dp.layers.Resizing(2, 2, bounding_box_format="xyxy")
        tf.nest.map_structure(assert_identical, other(sample(), tf.constant([9, 21])), expected)
        symbolic = ours(keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape), sample()))
        shapes = [tuple(x.shape) for x in tf.nest.flatten(expected)]
        self.assertEqual([x.shape for x in tf.nest.flatten(symbolic)], shapes)

    def test_resnet50_gives_identical_outputs(self):
        def swap(layer):
            is_pool = type(layer) is keras.layers.MaxPooling2D
            return dp.layers.MaxPooling2D.from_config(layer.get_config()) if is_pool else layer

        model = keras.applications.ResNet50(
            weights=None, input_shape=(64, 64, 3), include_top=False
        )
        swapped = keras.models.clone_model(model, clone_function=swap)
        self.assertIsInstance(swapped.get_layer("pool1_pool"), dp.layers.MaxPooling2D)
        x = tf.random.stateless_normal([2, 64, 64, 3], [3, 4])
        self.assertGreater(np.std(model(x)), 0)
        assert_identical(swapped(x), model(x))


class SecondArgumentTest(parameterized.TestCase):
    @parameterized.parameters(
        ("MaxPooling2D", (2, 1), lambda n: tf.nn.max_pool2d(X, n, 1, "VALID")),
        ("AveragePooling2D", (2, 1), lambda n: dp.avg_pool2d(X, n, 1, "VALID")),
        ("AdaptiveMaxPooling2D", (2,), lambda n: dp.adaptive_max_pool(X, n)),
        ("AdaptiveAveragePooling2D", (2,), lambda n: dp.adaptive_avg_pool(X, n)),
        ("Resizing", (2, 2), lambda n: tf.image.resize(X, n)),
    )
    def test_tensor_replaces_the_config(self, name, arguments, expected):
        layer = getattr(dp.layers, name)(*arguments, size_bound=13)
        inputs = keras.Input(X.shape[1:]), keras.Input(batch_shape=[2], dtype="int32")
        model = keras.Model(inputs, layer(*inputs))
        self.assertEqual(model.output_shape, (None, None, None, 3))
        self.assertEqual(layer(inputs[0], [4, 3]).shape, (None, *expected([4, 3]).shape[1:]))
        self.assertEqual(layer(inputs[0], [inputs[1][0], 3]).shape, (None, None, None, 3))
        compiled = in_mode("compiled", model)
        for n in ([4, 3], [1, 6]):
            assert_identical(layer(X, n), expected(n))
            assert_identical(layer(X, [tf.constant(n[0]), n[1]]), expected(n))
            assert_identical(compiled((X, tf.constant(n))), expected(n))

    @parameterized.parameters(
        (lambda: dp.layers.RandomResize([]), ValueError, "`sizes`"),
        (lambda: dp.layers.RandomResize([(1, 2, 3)]), ValueError, r"`sizes`.*\(1, 2, 3\)"),
        (lambda: dp.layers.RandomResize([0]), ValueError, "`sizes` must be at least 1"),
        (lambda: dp.layers.RandomResize([4], "cubic"), ValueError, "`interpolation`.*cubic"),
        (lambda: dp.layers.AdaptiveMaxPooling2D(tf.constant(2)), TypeError, "`output_size`"),
        (lambda: dp.layers.AdaptiveMaxPooling2D(2, "NHWC"), ValueError, "`data_format`.*NHWC"),
        (lambda: dp.layers.SpatialPyramidPooling2D([1], "SUM"), ValueError, "`pooling_type`"),
        (lambda: dp.layers.Resizing(2, 2, fill_mode="wrap"), ValueError, "`fill_mode`.*wrap"),
    )
    def test_bad_config(self, make, error, message):
        with self.assertRaisesRegex(error, message):
            make()
