"""Trains the second stage of a detector, which names the object in a proposal and corrects its box.

The scenes are patches of photographs on noise. One compiled step draws a crop of each scene, turns
the object's box into proposals, and pools their features. `crops.png` then shows what it saw.
"""

import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from photographs import CLASSES, PATCH, Photographs

import tf_dynpool as dp

SCENE, CROP, STRIDE = 96, 64, 2
BATCH, PROPOSALS, STEPS = 16, 4, 200
JITTER = 6.0
RED, GREEN = [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]


def make_scenes(photographs: Photographs, rng: np.random.Generator) -> dict[str, Any]:
    patches, labels = photographs.sample(BATCH)
    images = rng.normal(0, 0.3, (BATCH, SCENE, SCENE, 3)).astype(np.float32)
    corners = rng.integers(SCENE - PATCH, size=(BATCH, 2))
    for image, patch, (top, left) in zip(images, patches.numpy(), corners, strict=True):
        image[top : top + PATCH, left : left + PATCH] = patch
    boxes = np.hstack([corners, corners + PATCH], dtype=np.float32)
    return {
        "images": images,
        "bounding_boxes": {"boxes": boxes[:, None], "labels": labels[:, None]},
    }


class Detector:
    def __init__(self) -> None:
        self.crop = dp.layers.RandomResizedCrop(CROP, CROP, (0.6, 1), bounding_box_format="yxyx")
        self.backbone = keras.Sequential(
            [keras.layers.Conv2D(16, 3, s, "same", activation="relu") for s in (STRIDE, 1)]
        )
        self.head = keras.Sequential(
            [
                keras.layers.Flatten(),
                keras.layers.Dense(64, "relu"),
                keras.layers.Dense(CLASSES + 4),
            ]
        )
        self.optimizer = keras.optimizers.Adam(2e-3)

    def step(self, scenes: dict[str, Any]) -> dict[str, tf.Tensor]:
        crops = self.crop(scenes, training=True)
        # A first stage would propose these.
        indices = tf.repeat(tf.range(BATCH), PROPOSALS)
        truth, labels = (
            tf.gather(crops["bounding_boxes"][key][:, 0], indices) for key in ("boxes", "labels")
        )
        errors = tf.random.uniform(truth.shape, -1, 1)
        proposals = truth + errors * JITTER
        with tf.GradientTape() as tape:
            features = self.backbone(crops["images"])
            pooled = dp.roi_align(features, proposals, indices, 7, spatial_scale=1 / STRIDE)
            logits, guessed_errors = tf.split(self.head(pooled), [CLASSES, 4], 1)
            naming = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_mean(naming) + 3 * tf.reduce_mean((guessed_errors - errors) ** 2)
        weights = tape.watched_variables()
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return {
            "images": crops["images"],
            "proposals": proposals,
            "corrected": proposals - guessed_errors * JITTER,
            "truth": truth,
            "accuracy": tf.reduce_mean(tf.cast(tf.argmax(logits, 1) == labels, tf.float32)),
        }


def report(when: str, seen: dict[str, tf.Tensor]) -> None:
    before, after = (np.mean(abs(seen[key] - seen["truth"])) for key in ("proposals", "corrected"))
    print(f"accuracy {when} training: {seen['accuracy']:.0%}")
    print(f"  edges are off by {before:.1f} pixels as proposed, and {after:.1f} as corrected")


def draw(seen: dict[str, tf.Tensor], path: str) -> None:
    """Each crop with a proposal in red and its correction in green, above what that one holds."""
    images = (seen["images"] + 2) / 4
    boxes = tf.stack([seen[key][::PROPOSALS] for key in ("proposals", "corrected")], 1) / CROP
    marked = tf.image.draw_bounding_boxes(dp.resize(images, scale=2), boxes, [RED, GREEN])
    found = dp.crop_and_resize(images, boxes[:, 1], tf.range(BATCH), [2 * CROP] * 2)
    sheet = np.vstack([np.hstack(row[:8]) for row in (marked, found)])
    tf.io.write_file(path, tf.io.encode_png(tf.saturate_cast(sheet * 255, tf.uint8)))


def main(picture: str = "crops.png") -> None:
    keras.utils.set_random_seed(0)
    rng, photographs = np.random.default_rng(0), Photographs()
    # XLA compiles this once, whatever the crops and the boxes.
    step = tf.function(Detector().step, jit_compile=True)
    report("before", step(make_scenes(photographs, rng)))
    for _ in range(STEPS):
        seen = step(make_scenes(photographs, rng))
    report("after", seen)
    draw(seen, picture)
    print(f"drew {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])
