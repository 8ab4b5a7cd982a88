"""Exact values, types and shapes of the labels that move with images, in the forms people give."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, in_mode

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

ONES = tf.ones([2, 8, 8, 3])
XYXY = {"bounding_box_format": "xyxy"}
MODES = ("eager", "compiled", "data", "unknown_sizes")


def run(mode, layer, data):
    data = tf.nest.map_structure(lambda x: tf.constant(x) if type(x) is np.ndarray else x, data)
    if mode == "data":
        return tf.data.Dataset.from_tensors(data).map(layer).get_single_element()
    if mode == "unknown_sizes":
        specs = tf.nest.map_structure(lambda x: tf.TensorSpec([None] * x.ndim, x.dtype), data)
        return tf.function(lambda data: layer(data), [specs])(data)
    return in_mode(mode, layer)(data)


def with_boxes(images, boxes, labels):
    return {"images": images, "bounding_boxes": {"boxes": boxes, "labels": labels}}


def ragged(*examples):
    spec = tf.TensorSpec([None, None, *examples[0].shape[2:]], examples[0].dtype)
    dataset = tf.data.Dataset.from_generator(lambda: examples, output_signature=spec)
    return next(iter(dataset.ragged_batch(len(examples))))


class MaskTest(parameterized.TestCase):
    def test_ragged_masks_of_another_resolution(self):
        lower_half = np.repeat(np.int32([0, 1]), 8)[:, None] * np.ones([1, 16], np.int32)
        images, crop = ragged(*ONES.numpy()), dp.layers.RandomResizedCrop(4, 4)
        for masks in (ragged(lower_half, lower_half), np.stack([lower_half] * 2)):
            moved = crop({"images": images, "segmentation_masks": masks}, training=False)
            np.testing.assert_array_equal(moved["segmentation_masks"][..., 0], [[0, 0, 1, 1]] * 2)

    @parameterized.parameters(*MODES)
    def test_masks_without_channels_keep_their_batch(self, mode):
        masks = np.arange(48, dtype=np.int32).reshape(3, 4, 4)
        data = {"images": tf.ones([3, 4, 4, 3]), "segmentation_masks": masks}
        moved = run(mode, dp.layers.Resizing(2, 2), data)
        assert_identical(moved["segmentation_masks"], masks[:, 1::2, 1::2])

    @parameterized.parameters(*MODES)
    def test_nothing_is_rounded_to_16_bits(self, mode):
        data = with_boxes(
            tf.ones([1, 2, 2000, 1]), np.float32([[[1001, 0, 1003, 2]]]), np.int32([[257]])
        )
        data["segmentation_masks"] = tf.fill([1, 2, 2000], 257)
        data["keypoints"], data["labels"] = np.float32([[[1001, 1]]]), np.float32([257])
        moved = run(mode, dp.layers.Resizing(2, 2000, dtype="mixed_bfloat16", **XYXY), data)
        data["images"] = tf.cast(data["images"], tf.bfloat16)
        tf.nest.map_structure(assert_identical, moved, data)

    def test_what_a_sequential_has_rounded_is_refused(self):
        keras.config.set_dtype_policy("mixed_bfloat16")
        self.addCleanup(keras.config.set_dtype_policy, "float32")
        layer = dp.layers.Resizing(8, 8, **XYXY)
        boxes = with_boxes(ONES, tf.constant([[[1.001, 1, 2, 2]]] * 2), tf.ones([2, 1], tf.int32))
        masks = {"images": ONES, "segmentation_masks": ONES * 257}
        for data in (boxes, masks):
            nested = keras.Sequential([keras.Sequential([layer])])
            nested.autocast = False
            after_keras = keras.layers.Pipeline([keras.layers.RandomBrightness(0.0, **XYXY), layer])
            for model in (keras.Sequential([layer]), nested, after_keras):
                with self.assertRaisesRegex(ValueError, 'arrive as bfloat16.*dtype="float32"'):
                    model(data)
            as_given = keras.Sequential([layer])
            as_given.autocast = False
            in_float32 = keras.Sequential([layer])
            in_float32.dtype_policy = "float32"
            for model in (keras.layers.Pipeline([layer]), as_given, in_float32):
                tf.nest.map_structure(np.testing.assert_array_equal, model(data), data)
        moved = keras.Sequential([layer])({"images": ONES, "segmentation_masks": ONES * 255})
        np.testing.assert_array_equal(moved["segmentation_masks"], ONES * 255)

    @parameterized.parameters(*MODES)
    def test_a_letterbox_puts_all_in_one_place(self, mode):
        options = {"pad_to_aspect_ratio": True, "fill_value": 114, **XYXY}
        # Keras pads both sides by a whole number of pixels, which is none for 3 rows.
        for rows, top, bottom in ((3, 0, 8), (2, 2, 6)):
            data = with_boxes(tf.ones([rows, 4, 1]), np.float32([[0, 0, 4, rows]]), np.int32([1]))
            data["segmentation_masks"] = tf.ones([rows, 4], tf.uint8)
            is_image = np.broadcast_to([[top <= row < bottom] for row in range(8)], [8, 8])
            for own, margin in (({}, 0), ({"mask_fill_value": 255}, 255)):
                moved = run(mode, dp.layers.Resizing(8, 8, "nearest", **options, **own), data)
                np.testing.assert_array_equal(moved["images"][..., 0], np.where(is_image, 1, 114))
                np.testing.assert_array_equal(
                    moved["bounding_boxes"]["boxes"], [[0, top, 8, bottom]]
                )
                assert_identical(
                    moved["segmentation_masks"], np.uint8(np.where(is_image, 1, margin))
                )

    def test_a_mask_gets_what_keras_gives_a_nearest_image(self):
        rng = np.random.default_rng(0)
        for i in range(60):
            old, new = rng.integers(1, 40, [2, 2]).tolist()
            options = {("crop_to_aspect_ratio", "pad_to_aspect_ratio")[i % 2]: True}
            masks = rng.integers(1, 99, [1, *old, 1]).astype(np.float32)
            moved = dp.layers.Resizing(*new, **options)(
                {"images": masks, "segmentation_masks": masks}
            )
            expected = keras.layers.Resizing(*new, "nearest", **options)(masks)
            assert_identical(moved["segmentation_masks"], expected, str((old, new)))

    @parameterized.product(mode=MODES, shape=[(5, 8, 12), (5, 16, 24), (1, 8, 12), (40, 28, 28)])
    def test_instance_masks_under_the_wrong_key(self, mode, shape):
        data = {"images": tf.ones([2, 8, 12, 3]), "segmentation_masks": tf.ones([2, *shape])}
        with self.assertRaisesRegex(
            (ValueError, tf.errors.InvalidArgumentError), "`instance_masks`"
        ):
            run(mode, dp.layers.Resizing(4, 4), data)

    @parameterized.parameters((8, 12, 12), (8, 12, 21), (3, 4, 6), (16, 6, 3), (5, 5, 1))
    def test_masks_with_many_channels_or_another_ratio_are_not(self, *shape):
        data = {
            "images": tf.ones([2, 8, 12, 3]),
            "segmentation_masks": tf.ones([2, *shape], tf.bool),
        }
        moved = dp.layers.Resizing(4, 4)(data)
        assert_identical(moved["segmentation_masks"], np.ones([2, 4, 4, shape[-1]], bool))

    def test_an_image_without_instances_in_a_ragged_batch(self):
        masks = [np.ones([2, 4, 4], np.uint8), np.ones([0, 4, 4], np.uint8)]
        for layer in (dp.layers.RandomResizedCrop(3, 3), dp.layers.Resizing(3, 3, "area", True)):
            moved = layer({"images": ONES, "instance_masks": masks})["instance_masks"]
            assert_identical(moved, np.uint8([np.ones([2, 3, 3]), np.zeros([2, 3, 3])]))


class BoxTest(parameterized.TestCase):
    @parameterized.product(
        mode=MODES, labels=[np.int32([[[3], [4]]]), np.float16([[[0, 1], [1, 0]]])]
    )
    def test_labels_keep_their_shape(self, mode, labels):
        crop = dp.layers.RandomResizedCrop(4, 4, **XYXY)
        data = with_boxes(
            tf.ones([1, 4, 12, 3]), np.float32([[[0, 0, 2, 2], [5, 1, 7, 3]]]), labels
        )
        moved = run(mode, lambda data: crop(data, training=False), data)["bounding_boxes"]
        assert_identical(moved["labels"], np.stack([-np.ones_like(labels[:, 0]), labels[:, 1]], 1))
        assert_identical(moved["boxes"], np.float32([[[0, 0, 0, 2], [1, 1, 3, 3]]]))

    def test_ragged_images_with_boxes(self):
        images = ragged(np.ones([4, 8, 3], np.float32), np.ones([16, 2, 3], np.float32))
        data = with_boxes(images, np.float32([[[1, 2, 2, 4]]] * 2), np.int32([[5], [6]]))
        for mode in MODES[:3]:
            moved = run(mode, dp.layers.Resizing(8, 8, **XYXY), data)["bounding_boxes"]
            np.testing.assert_array_equal(moved["boxes"], [[[1, 4, 2, 8]], [[4, 1, 8, 2]]])

    @parameterized.parameters(
        lambda rows: rows,
        lambda rows: [np.array(row) for row in rows],
        lambda rows: [tf.constant(row) for row in rows],
        tf.ragged.constant,
        lambda rows: tf.ragged.constant(rows, ragged_rank=1),
    )
    def test_boxes_as_people_write_them(self, form):
        crop = dp.layers.RandomResizedCrop(16, 16, bounding_box_format="XYWH")
        data = with_boxes(ONES, form([[], [[1, 2, 3, 4], [0, 0, 1, 1]]]), form([[], [7, 8]]))
        moved = crop(data | {"name": "first", "keypoints": None}, training=False)
        expected = np.float32([[[0] * 4] * 2, [[2, 4, 6, 8], [0, 0, 2, 2]]])
        assert_identical(moved["bounding_boxes"]["boxes"], expected)
        np.testing.assert_array_equal(moved["bounding_boxes"]["labels"], [[-1, -1], [7, 8]])
        self.assertEqual((moved["name"], moved["keypoints"]), ("first", None))

    @parameterized.parameters(
        (ONES, tf.zeros([2, 0, 4]), (2, 0, 4)),
        (ONES, [[], []], (2, 0, 4)),
        (ONES, tf.ragged.constant([[], []]), (2, 0, 4)),
        (ONES, tf.ragged.constant([[], []], ragged_rank=2), (2, 0, 4)),
        (ONES, tf.ragged.constant([[], []], ragged_rank=1, inner_shape=(4,)), (2, 0, 4)),
        (ONES[0], [], (0, 4)),
    )
    def test_no_boxes(self, images, boxes, shape):
        data = with_boxes(images, boxes, tf.zeros(shape[:-1], tf.int32))
        crop = dp.layers.RandomResizedCrop(4, 4, **XYXY)
        for mode in MODES[: 1 if isinstance(boxes, list) else 3]:
            moved = run(mode, crop, data)["bounding_boxes"]
            self.assertEqual((moved["boxes"].shape, moved["labels"].shape), (shape, shape[:-1]))

    def test_keypoints_on_the_edge_outside_and_in_padding(self):
        points = tf.ragged.constant(
            [[[7.0, 3, 2], [0, 0, 1], [7.1, 1, 2], [1, 1, 0]], []], ragged_rank=1
        )
        layer = dp.layers.Resizing(25, 25, pad_to_aspect_ratio=True)
        moved = layer({"images": tf.ones([2, 3, 7, 1]), "keypoints": points})["keypoints"]
        expected = (points[0][:, :2] + [0, 2]) * 25 / 7
        np.testing.assert_allclose(moved[0], np.column_stack([expected, [2, 1, 0, 0]]), 1e-6)
        np.testing.assert_array_equal(moved[1], np.zeros([4, 3]))


class InputTest(parameterized.TestCase):
    @parameterized.parameters(True, False)
    def test_after_decode_image(self, expand_animations):
        photo = tf.cast(tf.random.stateless_uniform([12, 9, 3], [1, 2], 0, 255), tf.uint8)
        files = tf.data.Dataset.from_tensors(tf.io.encode_png(photo))
        photos = files.map(
            lambda file: tf.io.decode_image(file, expand_animations=expand_animations)
        )
        crop = dp.layers.RandomResizedCrop(5, 4)
        for dataset, given in ((photos, photo), (photos.batch(1), photo[None])):
            (actual,) = dataset.map(lambda x: crop(x, seed=(1, 2)))
            assert_identical(actual, crop(given, seed=(1, 2)))

    def test_a_list_of_images_is_a_ragged_batch(self):
        rng = np.random.default_rng(0)
        images = [rng.random([*size, 3], np.float32) for size in ((5, 9), (8, 4), (8, 9))]
        layer = dp.layers.Resizing(6, 6, "BICUBIC", pad_to_aspect_ratio=True)
        for given in (images, list(map(tf.constant, images))):
            assert_identical(layer(given), tf.stack(list(map(layer, images))))

    @parameterized.parameters("channels_last", "channels_first")
    def test_a_filling_per_channel_is_that_of_keras(self, data_format):
        options = {"pad_to_aspect_ratio": True, "fill_value": (7, 8, 9), "data_format": data_format}
        ours, theirs = (m.layers.Resizing(9, 4, **options)(ONES[:, :3, :3]) for m in (dp, keras))
        assert_identical(ours, theirs)

    @parameterized.parameters("eager", "data")
    def test_integer_images_get_the_type_that_keras_gives(self, mode):
        photos = tf.cast(tf.random.stateless_uniform([1, 6, 9, 3], [1, 2], 0, 255), tf.uint8)
        for options in ({}, {"pad_to_aspect_ratio": True, "fill_value": 7.5}):
            assert_identical(
                *(run(mode, m.layers.Resizing(4, 4, **options), photos) for m in (dp, keras))
            )

    def test_a_functional_model_knows_the_shapes_and_keeps_its_config(self):
        data = with_boxes(ONES, tf.ones([2, 1, 4], tf.int32), tf.ones([2, 1], tf.int64))
        data |= {"instance_masks": tf.ones([2, 3, 4, 4], tf.bool), "keypoints": tf.ones([2, 5, 3])}
        inputs = tf.nest.map_structure(lambda x: keras.Input(x.shape[1:], 2, x.dtype.name), data)
        options = {"mask_fill_value": np.int64(1), "dtype": "mixed_float16", **XYXY}
        for layer in (
            dp.layers.Resizing(5, 6, **options),
            dp.layers.RandomResizedCrop(5, 6, **options),
        ):
            layer = type(layer).from_config(layer.get_config())
            self.assertEqual(layer.mask_fill_value, 1)
            for spec, x in zip(*map(tf.nest.flatten, (layer(inputs), layer(data))), strict=True):
                self.assertEqual((spec.shape, spec.dtype), (tuple(x.shape), x.dtype.name))

    @parameterized.parameters(
        ({"segmentation_masks": tf.ones([8, 8])}, r"`segmentation_masks` must .* shape \(8, 8\)"),
        ({"segmentation_masks": tf.ones([3, 8, 8])}, "Axis 0 of `segmentation_masks` has length 3"),
        ({"segmentation_masks": tf.ones([2, 8, 8], tf.uint8)}, "`mask_fill_value` is -1.* uint8"),
        ({"instance_masks": tf.ones([2, 8, 8])}, r"`instance_masks` must .*\[batch, n, height"),
        (
            {"keypoints": tf.ones([2, 5, 4])},
            "`keypoints` must have length 2 or 3, but has length 4",
        ),
        ({"keypoints": tf.ones([1, 5, 2])}, "Axis 0 of `keypoints` has length 1"),
        ({"keypoints": [[[1, 2]], [[1, 2, 2]]]}, "`keypoints` must have length 2 or 3"),
        ({"bounding_boxes": tf.ones([2, 1, 4])}, '`bounding_boxes` must be a dict with "boxes"'),
        (with_boxes(ONES, tf.ones([2, 1, 5]), tf.ones([2, 1])), "`boxes` must have length 4"),
        (with_boxes(ONES, tf.ones([2, 3, 4]), tf.ones([2, 1])), "Axis 1 of `labels` has length 1"),
        ({"images": [ONES[0], ONES[0, 0]]}, "`images` must be a tensor, an array, or a list"),
    )
    def test_mistakes(self, data, message):
        with self.assertRaisesRegex(ValueError, message):
            dp.layers.Resizing(4, 4, mask_fill_value=-1, **XYXY)({"images": ONES} | data)

    def test_an_unknown_box_format(self):
        with self.assertRaisesRegex(ValueError, "`bounding_box_format` is 'coco'.*xywh"):
            dp.layers.Resizing(4, 4, bounding_box_format="coco")(with_boxes(ONES[0], [], []))


class MistakenLayoutTest(parameterized.TestCase):
    IMAGES = tf.ones([2, 12, 16, 3])

    @parameterized.parameters(dp.layers.Resizing, dp.layers.RandomResizedCrop)
    def test_a_pair_is_neither_a_batch_nor_two_arguments(self, kind):
        layer = kind(8, 8)
        with self.assertRaisesRegex(TypeError, "got a tuple"):
            layer((self.IMAGES[0], self.IMAGES[1]))
        pairs = tf.data.Dataset.from_tensors((self.IMAGES, [3, 5]))
        with self.assertRaisesRegex(TypeError, "got a tuple"):
            pairs.map(layer)

    def test_a_function_may_pass_a_size_on_in_tf_data(self):
        layer, pairs = dp.layers.Resizing(8, 8), tf.data.Dataset.from_tensors((ONES, [3, 5]))
        resized = pairs.map(lambda x, size: layer(x, size)).get_single_element()
        self.assertEqual(resized.shape, [2, 3, 5, 3])

    def test_images_with_different_channels(self):
        with self.assertRaisesRegex(ValueError, "same channels.*from 1 to 3"):
            dp.layers.Resizing(8, 8)([self.IMAGES[0], self.IMAGES[0, ..., :1]])

    def test_masks_whose_last_axis_must_come_before_the_height(self):
        masks, planes = tf.ones([2, 12, 16, 5]), tf.ones([2, 3, 12, 16])
        with self.assertRaisesRegex(ValueError, "`instance_masks` must end in a height and a"):
            dp.layers.Resizing(8, 8)({"images": self.IMAGES, "instance_masks": masks})
        layer = dp.layers.Resizing(8, 8, data_format="channels_first")
        with self.assertRaisesRegex(ValueError, "`segmentation_masks` must end in a height and a"):
            layer({"images": planes, "segmentation_masks": masks})

    def test_a_square_one_hot_mask_of_an_oblong_image(self):
        data = {"images": tf.ones([1, 375, 500, 3]), "segmentation_masks": tf.ones([1, 64, 64, 80])}
        self.assertEqual(dp.layers.Resizing(8, 8)(data)["segmentation_masks"].shape, [1, 8, 8, 80])
