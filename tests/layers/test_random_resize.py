"""`RandomResize`, alone and inside models."""

import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode
from support.processes import count_compilations, run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 13, 10, 3], [1, 2], 0, 255)


def pyramid_model(**options):
    return keras.Sequential(
        [
            keras.Input([None, None, 3]),
            dp.layers.RandomResize(range(12, 21, 4), seed=1, **options),
            keras.layers.Conv2D(4, 3, padding="same", activation="relu"),
            dp.layers.MaxPooling2D(**options),
            dp.layers.AveragePooling2D(2, 1, "same", **options),
            dp.layers.SpatialPyramidPooling2D([1, 2], **options),
            keras.layers.Dense(1),
        ]
    )


class RandomResizeTest(parameterized.TestCase):
    def test_draws_each_size_and_repeats_with_its_seed(self):
        def draws(mode):
            layer = dp.layers.RandomResize([4, (6, 9), 11], seed=5)
            step = in_mode(mode, lambda: layer(X, training=True))
            results = [step() for _ in range(20)]
            for y in results:
                assert_identical(y, tf.image.resize(X, y.shape[1:3]))
            assert_identical(layer(X, training=False), X)
            return [tuple(y.shape[1:3]) for y in results]

        for mode in ("eager", "compiled"):
            sizes = draws(mode)
            self.assertEqual(set(sizes), {(4, 4), (6, 9), (11, 11)})
            self.assertEqual(sizes, draws(mode))

    @parameterized.parameters(
        ("eager", "xywh", "channels_first"),
        ("graph", "rel_yxyx", "channels_last"),
        ("compiled", "xyxy", "channels_last"),
    )
    def test_a_dict_gets_what_resizing_gives_at_the_drawn_size(self, mode, boxes, data_format):
        options = {"bounding_box_format": boxes, "data_format": data_format}
        layer = dp.layers.RandomResize([4, (6, 9), 11], seed=5, **options)
        corners = [[[0.25, 0.5, 0.75, 3.0], [-1, -1, -1, -1]], [[2, 1, 50, 4], [0, 0, 0, 0]]]

        def data():
            return {
                "images": X,
                "segmentation_masks": tf.cast(X > 0, tf.uint8) * 255,
                "bounding_boxes": {
                    "boxes": tf.constant(corners),
                    "labels": tf.constant([[1, 2]] * 2),
                },
                "labels": tf.constant([3, 4]),
            }

        step = in_mode(mode, lambda: layer(data(), training=True))
        for _ in range(4):
            actual = step()
            size = actual["images"].shape[slice(2, 4) if "first" in data_format else slice(1, 3)]
            expected = keras.layers.Resizing(*size, **options)(data())
            assert_identical(
                actual["segmentation_masks"], tf.cast(expected["segmentation_masks"], tf.uint8)
            )
            tf.nest.map_structure(
                lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-6), actual, expected
            )
        tf.nest.map_structure(assert_identical, layer(data(), training=False), data())
        self.assertEqual(type(layer).from_config(layer.get_config()).bounding_box_format, boxes)

    def test_masks_without_channels_and_ragged_boxes(self):
        layer = dp.layers.RandomResize([(4, 6)], bounding_box_format="xyxy", dtype="mixed_float16")
        boxes = tf.ragged.constant([[[0.0, 0, 99, 99]], []], ragged_rank=1)
        given = {
            "images": X,
            "segmentation_masks": np.full(X.shape[:3], 2049.0, np.float32),
            "bounding_boxes": {"boxes": boxes, "labels": tf.ragged.constant([[7], []])},
        }
        resized = layer(given, training=True)
        assert_identical(resized["segmentation_masks"], np.full([2, 4, 6], 2049, np.float32))
        np.testing.assert_array_equal(
            resized["bounding_boxes"]["boxes"], [[[0, 0, 6, 4]], [[0] * 4]]
        )
        np.testing.assert_array_equal(resized["bounding_boxes"]["labels"], [[7], [-1]])

    def test_a_dict_in_a_functional_model(self):
        inputs = {
            "images": keras.Input([9, 9, 3]),
            "segmentation_masks": keras.Input([9, 9], dtype="int32"),
        }
        outputs = dp.layers.RandomResize([4, 6])(inputs)
        self.assertEqual(outputs["images"].shape, (None, None, None, 3))
        masks = outputs["segmentation_masks"]
        self.assertEqual((masks.shape, masks.dtype), ((None, None, None), "int32"))

    @parameterized.parameters(
        ({"image": X}, '"images".*image'),
        ({"images": X, "bounding_boxes": {"boxes": X}}, "`bounding_box_format` is None"),
        (tf.ones([2, 2]), r"`images`.*\(2, 2\)"),
    )
    def test_bad_inputs(self, inputs, message):
        with self.assertRaisesRegex(ValueError, message):
            dp.layers.RandomResize([4])(inputs)

    @parameterized.named_parameters(
        ("float16", "mixed_float16"),
        ("float32_repeat", "float32"),
        ("bfloat16_repeat", "mixed_bfloat16"),
    )
    def test_compiled_fit_learns(self, dtype):
        keras.utils.set_random_seed(0)
        levels = np.linspace(0, 1, 32, dtype=np.float32)
        images = (
            np.random.default_rng(0).random((32, 9, 9, 3), np.float32) * levels[:, None, None, None]
        )
        model = pyramid_model(dtype=dtype)
        model.compile(keras.optimizers.Adam(0.02), "mse", jit_compile=True)
        losses = model.fit(images, levels, batch_size=8, epochs=12, verbose=0).history["loss"]
        self.assertTrue(model.jit_compile)
        self.assertLess(losses[-1], losses[0] / 5)

    def test_fit_compiles_once(self):
        program = """
            import numpy as np
            from layers import test_random_resize
            model = test_random_resize.pyramid_model()
            model.compile("sgd", "mse", jit_compile=True)
            model.fit(np.ones((48, 9, 9, 3)), np.ones(48), batch_size=2, verbose=0)
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 1)

    def test_export_runs_where_the_package_is_imported(self):
        model = pyramid_model()
        with tempfile.TemporaryDirectory() as folder:
            model.export(folder, verbose=False)
            printed = run_python(f"""
                import tensorflow as tf, tf_dynpool
                loaded = tf.saved_model.load({folder!r})
                print(float(loaded.serve(tf.ones([1, 7, 5, 3]))[0, 0]))
            """)
        self.assertAlmostEqual(float(printed), float(model(tf.ones([1, 7, 5, 3]))[0, 0]), 5)
