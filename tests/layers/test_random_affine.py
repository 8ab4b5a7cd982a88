"""What RandomAffine draws. test_labels_follow_pixels.py holds its labels to its pixels."""

import keras
import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode

import tf_dynpool as dp
from tf_dynpool.layers import RandomAffine

X = tf.random.stateless_uniform([2, 8, 8, 3], [1, 2], 0, 255)


def moved(count=400, **options):
    """Where the centre of a 20 x 40 image goes, and the images of the two unit vectors."""
    points = np.tile(np.float32([[20, 10], [21, 10], [20, 11]]), [count, 1, 1])
    data = {"images": tf.zeros([count, 20, 40, 1]), "keypoints": points}
    points = RandomAffine(seed=0, **options)(data)["keypoints"].numpy()
    return points[:, 0], points[:, 1] - points[:, 0], points[:, 2] - points[:, 0]


def assert_spans(values, low, high):
    slack = (high - low) / 20
    assert low - 1e-3 <= values.min() < low + slack, values.min()
    assert high - slack < values.max() <= high + 1e-3, values.max()


class DrawTest(parameterized.TestCase):
    def test_rotation_is_counterclockwise_about_the_centre(self):
        turned = RandomAffine(rotation=(90, 90), interpolation="nearest")(X)
        assert_identical(turned, tf.image.rot90(X))
        centre, right, _ = moved(rotation=30)
        np.testing.assert_allclose(centre, [[20, 10]] * 400, 0, 1e-4)
        assert_spans(np.degrees(np.arctan2(-right[:, 1], right[:, 0])), -30, 30)

    def test_scale(self):
        assert_spans(moved(scale=(1.5, 2))[1][:, 0], 1.5, 2)
        assert_spans(moved(scale=2)[2][:, 1], 0.5, 2)

    def test_translation_is_a_fraction_of_each_side(self):
        centre, _, _ = moved(translation=(0, 0.25))
        assert_spans(centre[:, 0], 20, 30)
        assert_spans(centre[:, 1], 10, 15)

    def test_shear_keeps_areas(self):
        _, right, down = moved(shear=20)
        assert_spans(np.degrees(np.arctan(down[:, 0])), -20, 20)
        np.testing.assert_allclose(np.linalg.det(np.stack([right, down], 1)), 1, 1e-4)

    @parameterized.parameters(
        ("horizontal", 1, 0), ("Vertical", 0, 1), ("both", 1, 1), (None, 0, 0)
    )
    def test_flips(self, flip, along, down):
        _, *vectors = moved(flip=flip)
        flipped = np.stack([vectors[0][:, 0], vectors[1][:, 1]], 1) < 0
        np.testing.assert_allclose(flipped.mean(0), [along / 2, down / 2], 0.2)
        self.assertAlmostEqual(flipped.all(1).mean(), along * down / 4, delta=0.07)

    def test_a_flip_moves_whole_pixels(self):
        for image, result in zip(X, RandomAffine(flip="horizontal")(X), strict=True):
            self.assertIn(0, [np.abs(result - x).max() for x in (image, image[:, ::-1])])

    def test_at_inference_the_image_is_fitted(self):
        assert_identical(RandomAffine(rotation=40)(X, training=False), X)
        y = RandomAffine(8, 12, rotation=40, fill_value=[1, 2, 3])(X, training=False)
        np.testing.assert_allclose(y, dp.resize_with_pad(X, 8, 12, fill_value=[1, 2, 3]), 1e-6)

    @parameterized.parameters("eager", "compiled")
    def test_an_enlarged_image_keeps_its_edge_at_inference(self, mode):
        layer = RandomAffine(16, 24, fill_value=7, dtype="uint8")
        y = in_mode(mode, lambda x: layer(x, training=False))(tf.fill([1, 4, 4, 1], np.uint8(255)))
        np.testing.assert_array_equal(y[0, ..., 0], [[7] * 4 + [255] * 16 + [7] * 4] * 16)

    def test_a_fill_value_for_each_channel_with_channels_first(self):
        options = {"rotation": 40, "fill_value": (1, 2, 3), "seed": 1}
        y = RandomAffine(data_format="channels_first", **options)(tf.transpose(X, [0, 3, 1, 2]))
        assert_identical(tf.transpose(y, [0, 2, 3, 1]), RandomAffine(**options)(X))

    @parameterized.parameters("eager", "graph")
    def test_a_ragged_example_reflects_at_its_own_edges(self, mode):
        layer = RandomAffine(9, 9, rotation=(30, 30), scale=(0.5, 0.5), fill_mode="reflect")
        images = [X[0], X[1, :5, :3]]
        batch = tf.ragged.stack([tf.RaggedTensor.from_tensor(x) for x in images])
        np.testing.assert_allclose(in_mode(mode, layer)(batch), list(map(layer, images)), 0, 1e-3)

    def test_a_seed_decides_in_every_mode(self):
        layer = RandomAffine(rotation=40, scale=1.3, shear=5, translation=0.1, flip="both")
        draw = lambda x: layer(x, seed=[1, 2])  # noqa: E731
        np.testing.assert_allclose(in_mode("compiled", draw)(X), draw(X), 0, 1e-2)
        nine = tf.stack([X[0]] * 9)
        padded = dp.bucketed(draw, [tf.TensorSpec([None, *X.shape[1:]], nine.dtype)])
        np.testing.assert_allclose(padded(nine), draw(nine), 0, 1e-2)


class ConfigTest(parameterized.TestCase):
    def test_round_trip_and_shapes(self):
        layer = RandomAffine(
            None, 12, rotation=np.float32(9), fill_value=[1, 2, 3], seed=3, dtype="uint8"
        )
        twin = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
        assert_identical(twin(X), layer(X))
        self.assertEqual(layer(keras.Input([5, None, 3])).shape, (None, 5, 12, 3))

    @parameterized.parameters(
        ({"rotation": (5, 1)}, "`rotation` must be.*the lower first"),
        ({"scale": 0}, "`scale` must be.*above 0"),
        ({"shear": 90}, "`shear` must be.*below 90"),
        ({"flip": True}, "`flip` must be one of"),
        ({"interpolation": "area"}, "`interpolation` must be one of"),
        ({"height": 0}, "`height` must be at least 1"),
    )
    def test_bad_arguments(self, options, message):
        with self.assertRaisesRegex(ValueError, message):
            RandomAffine(**options)

    def test_ragged_images_need_a_size(self):
        with self.assertRaisesRegex(ValueError, "needs a `height` and a `width`"):
            RandomAffine()([X[0], X[1, :5]])
