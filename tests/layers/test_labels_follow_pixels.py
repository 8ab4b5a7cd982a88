"""Paints a box, a mask and a keypoint into images. Each must land where its paint lands.

The first channel is the box's paint. The next two rise with the distance from the keypoint, so
they tell where each pixel of a result came from. The last tells the image from a margin.
"""

import dataclasses
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "(aligned_single|padded_clips)_bucketed"
SLOW_CASES = "_bucketed|ragged.*_compiled"

PAINT, MIDDLE, SLOPE = 200, 128, 4
# No 16-bit float holds these.
BACKGROUND, OBJECT, MARGIN, LABEL = 2049, 2051, 2053, 4099
BATCH, FRAMES = 3, 2

LAYERS = {
    "stretched": lambda size, **options: dp.layers.Resizing(*size, **options),
    "cropped": lambda size, **options: dp.layers.Resizing(
        *size, crop_to_aspect_ratio=True, **options
    ),
    "padded": lambda size, **options: dp.layers.Resizing(
        *size, pad_to_aspect_ratio=True, **options
    ),
    "aligned": lambda size, antialias, **options: dp.layers.Resizing(
        *size, pad_to_aspect_ratio=antialias, align_corners=True, **options
    ),
    "random_size": lambda size, **options: dp.layers.RandomResize(
        [size, size[::-1]], seed=1, **options
    ),
    "random_aligned": lambda size, antialias, **options: dp.layers.RandomResize(
        [size, size[::-1]], seed=1, align_corners=True, **options
    ),
    "random_crop": lambda size, **options: dp.layers.RandomResizedCrop(
        *size, (0.3, 1), seed=1, **options
    ),
    "random_affine": lambda size, antialias, **options: dp.layers.RandomAffine(
        *size,
        rotation=180,
        scale=(0.9, 1.5),
        translation=0.1,
        shear=10,
        flip="both",
        seed=1,
        **options,
    ),
}
FORMS = ("dense", "ragged", "single", "clips", "ragged_clips")
MODES = ("eager", "compiled", "data", "data_of_unknown_size", "data_of_unknown_rank", "bucketed")
POLICIES = ("float32", "mixed_float16", "mixed_bfloat16", "float16", "float64", "uint8")
# The pixels of a mask for each pixel of the image, down and along.
DENSITIES = ((1, 1), (2, 2), (0.5, 0.5), (0.25, 1.5))
BOX_FORMATS = ("xyxy", "yxyx", "xywh", "center_xywh", "rel_xyxy", "rel_center_xywh")


@dataclasses.dataclass
class Scene:
    """One example. Its pairs are y and x, and its box lies on a grid that every mask has."""

    size: np.ndarray
    low: np.ndarray
    high: np.ndarray
    point: np.ndarray

    @classmethod
    def draw(cls, rng, size):
        low = rng.integers(size // 4 - 1) * 4
        return cls(
            size, low, rng.integers(low // 4 + 2, size // 4 + 1) * 4, rng.integers(size * 4) / 4
        )

    def centres(self, density=(1, 1)):
        return (np.stack(np.indices((self.size * density).astype(int)), -1) + 0.5) / density

    def is_in_box(self, density=(1, 1)):
        return ((self.centres(density) > self.low) & (self.centres(density) < self.high)).all(-1)

    def image(self):
        ramps = MIDDLE + SLOPE * (self.centres() - self.point)
        return np.dstack([PAINT * self.is_in_box(), ramps, np.full(self.size, PAINT)])

    def mask(self, density):
        return np.where(self.is_in_box(density), OBJECT, BACKGROUND)


def box_in(box_format, low, high, size):
    if box_format.startswith("rel"):
        low, high = low / size, high / size
    first = (low + high) / 2 if "center" in box_format else low
    second = high - low if box_format.endswith("wh") else high
    return np.hstack([first, second] if box_format == "yxyx" else [first[::-1], second[::-1]])


def batched(examples, form):
    if form == "single":
        return tf.constant(examples[0])
    if form.startswith("ragged"):
        first = examples[0]
        # As `ragged_batch` does, this keeps a last axis of channels dense.
        depth = first.ndim - (first.shape[-1] <= 4 and first.ndim > 2)
        return tf.ragged.constant([x.tolist() for x in examples], first.dtype, depth)
    return tf.constant(np.stack(examples))


def run(mode, layer, data):
    def spec(x):
        if isinstance(x, tf.RaggedTensor):
            return tf.type_spec_from_value(x)
        if mode == "bucketed":
            return tf.TensorSpec([None if n > 4 else n for n in x.shape], x.dtype)
        return tf.TensorSpec(None if "rank" in mode else [None] * x.shape.rank, x.dtype)

    specs = tf.nest.map_structure(spec, data)
    if mode == "eager":
        return layer(data)
    if mode == "compiled":
        return tf.function(layer, jit_compile=True)(data)
    if mode == "bucketed":
        return dp.bucketed(lambda data: layer(data), [specs])(data)
    if mode == "data":
        dataset = tf.data.Dataset.from_tensors(data)
    else:
        dataset = tf.data.Dataset.from_generator(lambda: [data], output_signature=specs)
    return dataset.map(layer).get_single_element()


def cases():
    """Every run has each layer in each form and in each mode. The other pairings are repeats."""
    for number, name in enumerate(LAYERS):
        for (i, form), (j, mode) in itertools.product(enumerate(FORMS), enumerate(MODES)):
            if not (mode == "bucketed" and "ragged" in form):
                is_usual = mode == "eager" or (i + j + number) % len(FORMS) == 0
                yield f"{name}_{form}_{mode}" + "_repeat" * (not is_usual), name, form, mode


class PaintTest(parameterized.TestCase):
    @parameterized.named_parameters(
        (name, *case, seed) for seed, (name, *case) in enumerate(cases())
    )
    def test_labels_land_on_their_paint(self, name, form, mode, seed):
        rng = np.random.default_rng(seed)
        for _ in range(6 if mode == "eager" else 1):
            self.check(rng, name, form, mode)

    def check(self, rng, name, form, mode):
        policy, density, box_format = (
            choices[rng.integers(len(choices))] for choices in (POLICIES, DENSITIES, BOX_FORMATS)
        )
        is_first, has_channels, antialias = (bool(flag) for flag in rng.integers(2, size=3))
        sizes = rng.integers(4, 8, [BATCH, 2]) * 4
        scenes = [Scene.draw(rng, size if "ragged" in form else sizes[0]) for size in sizes]
        layer = LAYERS[name](
            rng.integers(24, 40, 2).tolist(),
            antialias=antialias,
            dtype=policy,
            data_format="channels_first" if is_first else "channels_last",
            bounding_box_format=box_format,
            mask_fill_value=MARGIN,
        )

        def each(make, dtype, ends_in_channels=False, has_frames="clips" in form):
            examples = [np.asarray(make(scene), dtype) for scene in scenes]
            if ends_in_channels and is_first:
                examples = [np.moveaxis(x, -1, 0) for x in examples]
            return batched([np.stack([x] * FRAMES) if has_frames else x for x in examples], form)

        data = {
            "images": each(Scene.image, np.uint8 if rng.integers(2) else np.float32, True),
            "segmentation_masks": each(
                lambda s: s.mask(density)[(..., *[None] * has_channels)], np.int32, has_channels
            ),
            "instance_masks": each(lambda s: [s.mask(density)] * 2, np.float32, has_frames=False),
            "bounding_boxes": {
                "boxes": each(lambda s: [box_in(box_format, s.low, s.high, s.size)], np.float32),
                "labels": each(lambda s: [LABEL], np.int64),
            },
            "keypoints": each(lambda s: [[*s.point[::-1], 2]], np.float32),
        }
        moved = run(mode, layer, data)
        for given, result in zip(*map(tf.nest.flatten, (data, moved)), strict=True):
            self.assertEqual(result.shape.rank, given.shape.rank)
            if given is not data["images"]:
                self.assertEqual(result.dtype, given.dtype)

        # In pixels. A result with 8 bits rounds the ramps to whole levels.
        precision = 1 / SLOPE if moved["images"].dtype in (tf.uint8, tf.bfloat16) else 0.1
        for index, scene in enumerate(scenes[:1] if form == "single" else scenes):
            example = tf.nest.map_structure(
                lambda x: x.numpy().astype(np.float64)[... if form == "single" else index], moved
            )
            instances = example.pop("instance_masks")
            for frame in range(FRAMES) if "clips" in form else [...]:
                result = tf.nest.map_structure(lambda x: x[frame], example)
                image, mask = result["images"], result["segmentation_masks"]
                image = np.moveaxis(image, 0, -1) if is_first else image
                mask = mask.squeeze(0 if is_first else -1) if has_channels else mask
                for one in (mask, *instances):
                    self.assert_mask_is_on_the_paint(one, image, name == "random_affine")
                self.assert_points_are_on_the_paint(result, image, scene, box_format, precision)

    def assert_mask_is_on_the_paint(self, mask, image, has_corners):
        paint, coverage = image[..., 0] / PAINT, image[..., 3] / PAINT
        self.assertEqual(mask.shape, paint.shape)
        self.assertContainsSubset(np.unique(mask), [BACKGROUND, OBJECT, MARGIN])
        np.testing.assert_array_equal(mask[paint > 0.6], OBJECT)
        np.testing.assert_array_equal(mask[(paint < 0.15) & (coverage > 0.6)], BACKGROUND)
        # Just within an edge, the image covers half a pixel. Just within a corner, a quarter.
        np.testing.assert_array_equal(mask[coverage < (0.24 if has_corners else 0.4)], MARGIN)

    def assert_points_are_on_the_paint(self, result, image, scene, box_format, precision):
        size = np.array(image.shape[:2])
        centres = np.stack(np.indices(size), -1) + 0.5
        sources = (image[..., 1:3] - MIDDLE) / SLOPE + scene.point
        # Near the image's edge the ramps are flat, or mixed with a margin.
        is_clean = (image[..., 3] >= PAINT - 0.5) & (
            (sources > 2) & (sources < scene.size - 2)
        ).all(-1)
        known = np.column_stack([sources[is_clean], np.ones(is_clean.sum())])
        affine = np.linalg.lstsq(known, centres[is_clean], rcond=None)[0]
        point = np.append(scene.point, 1) @ affine
        moved = [[y, x, 1] @ affine for y, x in itertools.product(*np.c_[scene.low, scene.high])]
        low, high = np.min(moved, 0), np.max(moved, 0)
        tolerance = precision * max(np.abs(affine[:2]).max(), 1)

        ((x, y, visibility),) = result["keypoints"]
        np.testing.assert_allclose([y, x], point, 0, 2 * tolerance)
        depth = min(*point, *(size - point))
        if abs(depth) > 2 * tolerance:
            self.assertEqual(visibility, 2 if depth > 0 else 0)

        (box,), (label,) = (result["bounding_boxes"][key] for key in ("boxes", "labels"))
        corners = keras.utils.bounding_boxes.convert_format(box, box_format, "yxyx", *size).numpy()
        expected = np.clip([low, high], 0, size)
        np.testing.assert_allclose(corners, expected.ravel(), 0, tolerance)
        painted = centres[image[..., 0] > 0.6 * PAINT]
        self.assertTrue(((painted > corners[:2]) & (painted < corners[2:])).all())
        overlap = min(*(np.minimum(high, size) - np.maximum(low, 0)))
        if abs(overlap) > tolerance:
            self.assertEqual(label, LABEL if overlap > 0 else -1)
