"""Times a model on images of many sizes from a cold start: bucketed, compiled, and neither."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import tf_dynpool as dp

SPEC = tf.TensorSpec([1, None, None, 3])


class ResizeLike(layers.Layer):  # type: ignore[misc]
    def call(self, x: Any, like: Any) -> Any:
        return tf.image.resize(x, tf.shape(like)[1:3])


def unet() -> keras.Model:
    images = x = keras.Input([None, None, 3])
    skips = []
    for width in (16, 32, 64):
        skips.append(layers.Conv2D(width, 3, padding="same", activation="relu")(x))
        x = layers.MaxPooling2D()(skips[-1])
    for skip in reversed(skips):
        x = layers.Concatenate()([ResizeLike()(x, skip), skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return keras.Model(images, layers.Conv2D(4, 1)(x))


def mobilenet() -> keras.Model:
    model = keras.applications.MobileNetV2((None, None, 3), include_top=False, weights=None)
    # Without statistics, random weights would shrink every result to nothing.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(tf.random.normal([4, 96, 96, 3]), training=True)
    return model


MODELS = {"MobileNetV2": mobilenet, "U-Net": unet}


def timed(function: Callable[[Any], Any], images: list[Any]) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    results = [function(image).numpy() for image in images]
    return time.perf_counter() - start, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument(
        "--compiled", type=int, help="time stock's compilations on so many images, and scale up"
    )
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    sizes = rng.integers(160, 321, (args.images, 2))
    images = [tf.constant(rng.standard_normal([1, *size, 3], np.float32)) for size in sizes]
    print("| seconds | bucketed | again | stock, compiled | stock, not compiled | largest error |")
    print("| --- |" + " ---: |" * 5)
    for name in args.models:
        keras.utils.set_random_seed(0)
        model = MODELS[name]()
        bucketed = dp.bucketed(model, [SPEC])
        (cold, actual), (warm, _) = timed(bucketed, images), timed(bucketed, images)
        plain, expected = timed(tf.function(model, [SPEC]), images)
        error = max(abs(a - e).max() / abs(e).max() for a, e in zip(actual, expected, strict=True))
        stock, some = tf.function(model, [SPEC], jit_compile=True), images[: args.compiled]
        stock.get_concrete_function()
        compiled = timed(stock, some)[0] * len({*map(tuple, sizes)}) / len(some)
        cells = " | ".join(f"{seconds:.1f}" for seconds in (cold, warm, compiled, plain))
        print(f"| {name} | {cells} | {error:.0e} |", flush=True)


if __name__ == "__main__":
    main()
