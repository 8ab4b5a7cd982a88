"""Multi-scale training: each step draws its own image size, and XLA compiles once.

The network learns to tell which photograph a patch came from.
"""

import time

import keras
import numpy as np
import tensorflow as tf
from photographs import CLASSES, Photographs

import tf_dynpool as dp

SMALLEST, LARGEST = 12, 40
STEPS = 200


def main() -> None:
    keras.utils.set_random_seed(0)
    photographs, optimizer = Photographs(), keras.optimizers.Adam(3e-3)
    first = keras.layers.Conv2D(16, 3, padding="same", activation="relu")
    second = keras.layers.Conv2D(32, 3, padding="same", activation="relu")
    head = keras.layers.Dense(CLASSES)

    def network(images: tf.Tensor) -> tf.Tensor:
        features = second(dp.avg_pool2d(first(images), 2, 2, "SAME"))
        # The pyramid gives a static shape again, whatever the size of the images.
        return head(dp.spatial_pyramid_pool(features, [1, 2], "AVG"))

    @tf.function(jit_compile=True)  # type: ignore[untyped-decorator]
    def step(patches: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        size = tf.random.uniform([], SMALLEST, LARGEST + 1, tf.int32)
        images = dp.resize(patches, [size, size], antialias=True, size_bound=LARGEST)
        # One compilation covers the backward pass because the tape is in here too.
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(images))
            loss = tf.reduce_mean(losses)
        weights = tape.watched_variables()
        optimizer.apply(tape.gradient(loss, weights), weights)
        return size, loss

    test_patches, test_labels = photographs.sample(256)

    def accuracy(size: int) -> float:
        logits = network(dp.resize(test_patches, [size, size], antialias=True))
        return float(np.mean(tf.argmax(logits, axis=1) == test_labels))

    print(f"accuracy before training: {accuracy(LARGEST):.0%}")
    for index in range(STEPS):
        batch, start = photographs.sample(32), time.perf_counter()
        size, loss = (result.numpy() for result in step(*batch))
        if index < 3 or index % 40 == 0:
            milliseconds = 1e3 * (time.perf_counter() - start)
            print(f"step {index:3}  size {size:2}  loss {loss:.3f}  {milliseconds:5.0f} ms")
    for size in (SMALLEST, LARGEST):
        print(f"accuracy at size {size} after training: {accuracy(size):.0%}")


if __name__ == "__main__":
    main()
