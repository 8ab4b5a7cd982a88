"""Prints what a whole input pipelines and a whole training step gain, against stock TensorFlow."""

import argparse
import functools
import importlib.util
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from skimage import data

import tf_dynpool as dp

Resize = Callable[[Any, Any], Any]
Runs = dict[str, Callable[[], object]]

IMAGES, BATCH = 128, 8
# Enough to hide the start of a pipeline, which optimizes its graph.
AUGMENTED = 1024
PHOTOGRAPHS = (data.astronaut, data.chelsea, data.coffee, data.rocket)


def pipelines(jpeg_size: tuple[int, int], method: str, antialias: bool) -> Runs:
    """Each decodes JPEGs, and gives batches of uint8 at 224 x 224."""
    jpegs = [
        tf.io.encode_jpeg(dp.resize(load(), jpeg_size, "bicubic", dtype=tf.uint8), quality=90)
        for load in PHOTOGRAPHS
    ]
    options: dict[str, Any] = {"size": [224, 224], "method": method, "antialias": antialias}
    ours = functools.partial(dp.resize, dtype=tf.uint8, **options)

    def pipeline(resize: Callable[[Any], Any]) -> Callable[[], object]:
        dataset = (
            tf.data.Dataset.from_tensor_slices(jpegs)
            .repeat(IMAGES // len(jpegs))
            .map(lambda jpeg: resize(tf.io.decode_jpeg(jpeg, 3)), tf.data.AUTOTUNE)
            .batch(32)
        )
        return lambda: list(dataset)

    def stock(x: Any) -> Any:
        return tf.saturate_cast(tf.round(tf.image.resize(x, **options)), tf.uint8)

    return {
        "stock": pipeline(stock),
        "fast_ops": dp.fast_ops()(pipeline)(stock),
        "ours": pipeline(ours),
        "fixed_point": pipeline(functools.partial(ours, fixed_point=True)),
    }


def augmented(images: Any, augment: Callable[[Any], Any]) -> Callable[[], object]:
    dataset = tf.data.Dataset.from_tensors(images).repeat(AUGMENTED // len(images))
    dataset = dataset.map(augment, tf.data.AUTOTUNE)
    return lambda: sum(1 for _ in dataset)


def augmentations(side: int) -> tuple[Runs, Runs]:
    """Rotations by up to 20 degrees and zooms by up to a fifth, then the same with flips."""
    loaded = [dp.resize(load(), [side, side], "bicubic", dtype=tf.uint8) for load in PHOTOGRAPHS]
    images = tf.stack(loaded * 4)
    of_keras = [keras.layers.RandomRotation(20 / 360), keras.layers.RandomZoom(0.2)]

    def in_turn(*layers: Any) -> Callable[[], object]:
        return augmented(images, lambda x: functools.reduce(lambda y, f: f(y), layers, x))

    unedited = {"stock": in_turn(*of_keras), "fast_ops()": dp.fast_ops()(in_turn)(*of_keras)}
    options: dict[str, Any] = {"rotation": 20, "scale": (0.8, 1.2), "flip": "horizontal"}
    with_flips = {
        "Keras's three layers": in_turn(keras.layers.RandomFlip("horizontal"), *of_keras),
        "RandomAffine": in_turn(
            dp.layers.RandomAffine(**options, fill_mode="reflect", dtype="uint8")
        ),
    }
    if importlib.util.find_spec("albumentations"):
        with_flips["Albumentations"] = albumentations(images.numpy())
    return unedited, with_flips


def albumentations(images: Any) -> Callable[[], object]:
    """As a data loader runs it, with a worker on each core, but spared the workers' processes."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as library
    import cv2

    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    affine = library.Affine((0.8, 1.2), rotate=(-20, 20), border_mode=cv2.BORDER_REFLECT, p=1)
    compose = library.Compose([library.HorizontalFlip(), affine])

    def augment(batch: Any) -> Any:
        return np.stack([compose(image=image)["image"] for image in batch])

    return lambda: sum(1 for _ in pool.map(augment, [images] * (AUGMENTED // len(images))))


def training_step(max_pool: Callable[..., Any], resize: Resize) -> Callable[[], object]:
    """A U-Net with three levels, whose logits for 21 classes are enlarged fourfold."""
    keras.utils.set_random_seed(0)
    stem = keras.layers.Conv2D(16, 3, 2, "same", activation="relu")
    down, up = (
        [keras.layers.Conv2D(n, 3, padding="same", activation="relu") for n in channels]
        for channels in ((16, 32, 64), (32, 16))
    )
    head = keras.layers.Conv2D(21, 1)
    images = tf.random.uniform([BATCH, 256, 256, 3])
    labels = tf.random.uniform([BATCH, 256, 256], 0, 21, tf.int32)
    optimizer = keras.optimizers.SGD()

    def step() -> Any:
        with tf.GradientTape() as tape:
            x, skips = stem(images), []
            for convolution in down:
                x = convolution(max_pool(x, 2, 2, "VALID"))
                skips.append(x)
            for convolution, skip in zip(up, skips[-2::-1], strict=True):
                x = convolution(tf.concat([resize(x, skip.shape[1:3]), skip], -1))
            logits = resize(head(x), images.shape[1:3])
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = [w for layer in (stem, *down, *up, head) for w in layer.trainable_weights]
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    traced = tf.function(step)
    return lambda: float(traced())


def best_times(runs: Runs, rounds: int) -> list[float]:
    """They take turns, after a round to warm up."""

    def seconds(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    times = [[seconds(run) for run in runs.values()] for _ in range(rounds + 1)]
    return [min(column) for column in zip(*times[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print("| images per second | stock | `fast_ops()` | ours | `fixed_point` |")
    print("| --- |" + " ---: |" * 4)
    for size in ((375, 500), (1080, 1920)):
        for method, antialias in (("bilinear", False), ("bicubic", True)):
            times = best_times(pipelines(size, method, antialias), rounds)
            row = f"{size[0]} x {size[1]}, {method}" + ", antialiased" * antialias
            print(f"| {row} | " + " | ".join(f"{IMAGES / t:.0f}" for t in times) + " |")
    print()
    for runs in augmentations(224):
        rates = zip(runs, (AUGMENTED / t for t in best_times(runs, rounds)), strict=True)
        print(
            "Images augmented per second:", ", ".join(f"{n:.0f} with {name}" for name, n in rates)
        )
    steps = {
        "stock": training_step(tf.nn.max_pool2d, tf.image.resize),
        "fast_ops()": dp.fast_ops()(training_step(tf.nn.max_pool2d, tf.image.resize)),
        "ours": training_step(dp.max_pool2d, dp.resize),
    }
    results = zip(steps, best_times(steps, 4 * rounds), strict=True)
    print("\nA training step:", ", ".join(f"{1e3 * t:.0f} ms with {name}" for name, t in results))


if __name__ == "__main__":
    main()
