"""multilevel_roi_align and its layer, against a loop over the boxes."""

import math

import keras
import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import ALL_MODES, in_mode, vjp

import tf_dynpool as dp

SLOW_CASES = "values_and_gradients[67]"

SCALES = [1 / 8, 1 / 4, 1 / 32, 1 / 16]
RNG = np.random.default_rng(0)
FEATURES = [tf.constant(RNG.random((2, int(512 * s), int(640 * s), 3), np.float32)) for s in SCALES]
CORNERS = RNG.uniform(-20, 300, (30, 2))
BOXES = np.float32(np.c_[CORNERS, CORNERS + 2 ** RNG.uniform(4, 9.5, (30, 2))])
# On the border between two levels, and without an area.
BOXES[:4] = [[0, 0, 224, 224], [8, 8, 120, 120], [0, 0, 448, 448], [5, 5, 5, 5]]
INDICES = np.repeat([0, 1], 15)


def by_a_loop(features, boxes, **options):
    crops = []
    for box, index in zip(boxes, INDICES, strict=False):
        side = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))
        level = min(max(math.floor(4 + math.log2(max(side, 1) / 224)), 2), 5)
        own = features[SCALES.index(2.0**-level)]
        crops.append(
            dp.roi_align(own, [box], [index], [3, 2], spatial_scale=2.0**-level, **options)
        )
    return tf.concat(crops, 0)


def ours(features, boxes, **options):
    indices = tf.constant(INDICES)[: tf.shape(boxes)[0]]
    return dp.multilevel_roi_align(
        features, boxes, indices, [3, 2], spatial_scales=SCALES, **options
    )


def assert_close(actual, expected):
    for pair in zip(*map(tf.nest.flatten, (actual, expected)), strict=True):
        np.testing.assert_allclose(*pair, 1e-5, 1e-5, strict=True)


class FunctionTest(parameterized.TestCase):
    @parameterized.product(mode=ALL_MODES, aligned=(False, True))
    def test_values_and_gradients(self, mode, aligned):
        options = {"aligned": aligned, "sampling_ratio": 2 * aligned}

        def step(function, features, boxes):
            return vjp(
                lambda features: tf.sin(function(features, boxes, **options)), features, None
            )

        results = in_mode(mode, lambda *given: step(ours, *given))(FEATURES, tf.constant(BOXES))
        assert_close(results, step(by_a_loop, FEATURES, BOXES))

    def test_channels_first_and_no_boxes(self):
        planes = [tf.transpose(x, [0, 3, 1, 2]) for x in FEATURES]
        expected = tf.transpose(by_a_loop(FEATURES, BOXES), [0, 3, 1, 2])
        assert_close(ours(planes, BOXES, data_format="NCHW"), expected)
        self.assertEqual(ours(FEATURES, BOXES[:0]).shape, [0, 3, 2, 3])

    def test_buckets_export_and_a_later_compilation(self):
        crop = lambda boxes: ours(FEATURES, boxes)  # noqa: E731
        traced = tf.function(crop).get_concrete_function(tf.TensorSpec([9, 4]))
        self.assertEqual(traced.output_shapes[1:], [3, 2, 3])
        later = tf.function(lambda boxes: traced(boxes), jit_compile=True)
        for function in (
            dp.bucketed(crop, [tf.TensorSpec([None, 4])]),
            dp.stock_ops()(crop),
            later,
        ):
            assert_close(function(tf.constant(BOXES[:9])), by_a_loop(FEATURES, BOXES[:9]))

    @parameterized.parameters(
        ({"spatial_scales": SCALES[:3]}, "each of the 3 `spatial_scales`, but is 4 maps"),
        ({"spatial_scales": [0.25] * 4}, "each nearest to another power of two"),
        ({"canonical_size": 0}, "`canonical_size` must be positive"),
        ({"features": [*FEATURES[:3], FEATURES[3][..., :1]]}, "same batch, channels and dtype"),
        ({"box_indices": [0]}, r"shapes \[n, 4\] and \[n\]"),
    )
    def test_bad_input(self, options, message):
        given = {"features": FEATURES, "boxes": BOXES, "box_indices": INDICES, "output_size": 2}
        with self.assertRaisesRegex(ValueError, message):
            dp.multilevel_roi_align(**given | {"spatial_scales": SCALES} | options)

    @parameterized.parameters("eager", "compiled")
    def test_a_box_of_nan_is_refused(self, mode):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "finite|invalid geometry"):
            in_mode(mode, ours)(FEATURES, tf.constant([[0, 0, 9, np.nan]]))

    def test_errors_count_among_all_boxes(self):
        crop = tf.function(
            lambda *given: dp.multilevel_roi_align(FEATURES, *given, 2, spatial_scales=SCALES),
            [tf.TensorSpec([None, 4]), tf.TensorSpec([None], tf.int32)],
        )
        for indices, message in (([0, 0, 0], "2 `boxes`, but 3"), ([0, 2], "Box 1 must")):
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
                crop(BOXES[:2], indices)

    def test_vectorized_and_forward_mode(self):
        boxes = np.stack([BOXES, BOXES / 4])
        expected = tf.stack([by_a_loop(FEATURES, own) for own in boxes])
        assert_close(tf.vectorized_map(lambda own: ours(FEATURES, own), boxes), expected)
        with tf.autodiff.ForwardAccumulator(FEATURES, FEATURES) as accumulator:
            crops = ours(FEATURES, BOXES)
        assert_close(accumulator.jvp(crops), crops)


class LayerTest(parameterized.TestCase):
    def test_in_a_model_that_is_saved(self):
        inputs = [[keras.Input(x.shape[1:]) for x in FEATURES], keras.Input([None, 4])]
        model = keras.Model(inputs, dp.layers.RoiAlign((3, 2), SCALES)(*inputs))
        self.assertEqual(model.output_shape, (None, None, 3, 2, 3))
        model = keras.Model.from_config(model.get_config())
        expected = tf.reshape(by_a_loop(FEATURES, BOXES), [2, 15, 3, 2, 3])
        assert_close(model([FEATURES, tf.reshape(BOXES, [2, 15, 4])]), expected)

    def test_one_map_with_indices_under_mixed_precision(self):
        layer = dp.layers.RoiAlign(3, 1 / 8, dtype="mixed_bfloat16")
        x = tf.cast(FEATURES[0], tf.bfloat16)
        expected = dp.roi_align(x, BOXES, INDICES, 3, spatial_scale=1 / 8)
        np.testing.assert_array_equal(layer(FEATURES[0], BOXES, INDICES), expected, strict=True)
        with self.assertRaisesRegex(TypeError, "`boxes` are bfloat16"):
            layer(x, tf.cast(BOXES, tf.bfloat16), INDICES)

    def test_boxes_for_another_batch(self):
        with self.assertRaisesRegex(ValueError, "`boxes` for 1 images, but `features` for 2"):
            dp.layers.RoiAlign(3)(FEATURES[0], BOXES[None])
