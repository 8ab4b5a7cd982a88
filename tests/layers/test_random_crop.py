"""RandomResizedCrop."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

X = tf.random.stateless_uniform([2, 12, 20, 3], [1, 2], 0, 255)


def coordinates(count, height, width):
    """Images whose two channels are each pixel's row and column."""
    grid = np.moveaxis(np.indices([height, width], np.float32), 0, -1)
    return tf.constant(np.broadcast_to(grid, (count, *grid.shape)))


def boxes_of(crops):
    """From nearest enlargements of coordinates()."""
    return np.concatenate([crops[:, 0, 0], crops[:, -1, -1] + 1], -1)


def drawn_boxes(mode, images, **options):
    layer = dp.layers.RandomResizedCrop(64, 64, interpolation="nearest", seed=3, **options)
    step = in_mode(mode, lambda images: layer(images, training=True))
    return np.concatenate([boxes_of(step(images)) for _ in range(2)])


def torchvision_boxes(count, height, width, rng):
    """By the method that its documentation gives."""
    boxes = []
    while len(boxes) < count:
        area, ratio = height * width * rng.uniform(0.08, 1), (4 / 3) ** rng.uniform(-1, 1)
        rows, cols = round((area / ratio) ** 0.5), round((area * ratio) ** 0.5)
        if rows <= height and cols <= width:
            top, left = rng.integers(height - rows + 1), rng.integers(width - cols + 1)
            boxes.append([top, left, top + rows, left + cols])
    return np.array(boxes)


class RandomResizedCropTest(parameterized.TestCase):
    @parameterized.parameters("eager", "compiled")
    def test_draws_as_torchvision_does(self, mode):
        images = coordinates(500, 40, 60)
        boxes = drawn_boxes(mode, images)
        np.testing.assert_array_equal(boxes, drawn_boxes(mode, images))
        self.assertGreater(len(np.unique(boxes, axis=0)), 950)
        expected = torchvision_boxes(20_000, 40, 60, np.random.default_rng(0))
        for sample in (lambda b: b, lambda b: b[:, 2:] - b[:, :2]):
            quartiles = (np.percentile(sample(b), [25, 50, 75], 0) for b in (boxes, expected))
            np.testing.assert_allclose(*quartiles, atol=2)

    def test_falls_back_on_the_centre(self):
        for extents, box in (
            ((3, 60), [0, 28, 3, 32]),
            ((60, 3), [28, 0, 32, 3]),
            ((1, 1), [0, 0, 1, 1]),
        ):
            boxes = drawn_boxes("eager", coordinates(2, *extents), scale=(0.9, 1))
            np.testing.assert_array_equal(boxes, [box] * 4)

    @parameterized.parameters("channels_last", "channels_first")
    def test_takes_the_centre_at_inference(self, data_format):
        layer = dp.layers.RandomResizedCrop(8, 10, data_format=data_format)
        order = [0, 3, 1, 2] if "first" in data_format else range(4)
        expected = tf.transpose(
            dp.resize(X, [8, 10], antialias=True, box=[0, 2.5, 12, 17.5]), order
        )
        assert_identical(layer(tf.transpose(X, order), training=False), expected)
        assert_identical(layer(tf.transpose(X, order)[0], training=False), expected[0])

    def test_gives_the_layers_type(self):
        photos = tf.cast(X, tf.uint8)
        exact = dp.layers.RandomResizedCrop(5, 6, seed=1)(photos, training=True)
        self.assertEqual(exact.dtype, tf.float32)
        for dtype, tolerance in (("uint8", 1.5), ("mixed_float16", 0.07)):
            layer = dp.layers.RandomResizedCrop(5, 6, seed=1, dtype=dtype)
            y = layer(photos, training=True)
            self.assertEqual(y.dtype, layer.compute_dtype)
            np.testing.assert_allclose(y, exact, 0, tolerance)

    @parameterized.parameters(("eager", "yxyx"), ("compiled", "rel_yxyx"))
    def test_masks_and_boxes_follow(self, mode, box_format):
        layer = dp.layers.RandomResizedCrop(
            40, 50, interpolation="nearest", seed=2, bounding_box_format=box_format
        )
        images, corners = coordinates(6, 12, 20), np.float32([[2, 3, 9, 15], [-1] * 4])
        units = np.float32([12, 20] * 2) if "rel" in box_format else 1
        masks = tf.cast(images[..., 0] * 20 + images[..., 1], tf.int32)
        data = {
            "images": images,
            "segmentation_masks": tf.repeat(masks, 2, 1),
            "bounding_boxes": {
                "boxes": np.stack([np.where(corners < 0, -1, corners / units)] * 6),
                "labels": np.full([6, 2], 7),
            },
            "labels": tf.range(6),
        }
        y = in_mode(mode, lambda data: layer(data, training=True))(data)
        assert_identical(y["labels"], data["labels"])
        assert_identical(
            y["segmentation_masks"], tf.cast(y["images"] @ [[20.0], [1.0]], tf.int32)[..., 0]
        )
        start, end = (np.tile(half, 2) for half in np.split(boxes_of(y["images"]), 2, -1))
        fractions = np.clip((corners[0] - start) / (end - start), 0, 1)
        expected = fractions * (1 if "rel" in box_format else [40, 50] * 2)
        np.testing.assert_allclose(y["bounding_boxes"]["boxes"][:, 0], expected, 1e-5, 1e-5)
        np.testing.assert_array_equal(y["bounding_boxes"]["labels"], [[7, -1]] * 6)

    def test_a_ragged_batch_in_a_pipeline(self):
        sizes = tf.data.Dataset.from_tensor_slices([[3, 60], [60, 3]])
        grid = coordinates(1, 60, 60)[0]
        batches = sizes.map(lambda size: grid[: size[0], : size[1]]).ragged_batch(2)
        layer = dp.layers.RandomResizedCrop(64, 64, (0.9, 1), interpolation="nearest")
        (crops,) = batches.map(lambda images: layer(images, training=True))
        np.testing.assert_array_equal(boxes_of(crops), [[0, 28, 3, 32], [28, 0, 32, 3]])

    def test_trains_compiled(self):
        model = keras.Sequential(
            [
                keras.Input([None, None, 3]),
                keras.layers.Conv2D(1, 1),
                dp.layers.RandomResizedCrop(4, 4),
                keras.layers.GlobalAveragePooling2D(),
            ]
        )
        model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=True)
        losses = model.fit(X / 255, np.full(2, 9), epochs=9, verbose=0).history["loss"]
        self.assertLess(losses[-1], losses[0] / 20)

    @parameterized.parameters(
        ({"height": 0}, "`height` must be at least 1"),
        ({"scale": (1, 0.5)}, r"`scale` must be two .*\(1, 0.5\)"),
        ({"ratio": 1}, "`ratio` must be two"),
    )
    def test_bad_config(self, options, message):
        with self.assertRaisesRegex(ValueError, message):
            dp.layers.RandomResizedCrop(**{"height": 4, "width": 4} | options)
