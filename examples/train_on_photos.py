"""Trains a small network to tell which photograph a patch came from.

Each step pools with a window that is drawn inside the compiled function, and resizes
to a size that is passed in as a tensor.
"""

import keras
import numpy as np
import tensorflow as tf
from photographs import CLASSES, Photographs

import tf_dynpool as dp

SIZES = (16, 24, 32)
STEPS = 240


class Network:
    def __init__(self) -> None:
        self.first = keras.layers.Conv2D(16, 3, padding="same", activation="relu")
        self.second = keras.layers.Conv2D(32, 3, strides=2, activation="relu")
        self.head = keras.layers.Dense(CLASSES)

    def __call__(self, patches: tf.Tensor, window: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        # The first layer learns only through the gradients of these two ops.
        features = dp.max_pool2d(self.first(patches), window, 1, "SAME")
        features = dp.resize(features, [size, size])
        return self.head(tf.reduce_mean(self.second(features), axis=[1, 2]))


def main() -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    photographs = Photographs()
    network, optimizer = Network(), keras.optimizers.Adam(3e-3)

    def step(patches: tf.Tensor, labels: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        window = tf.random.uniform([], 1, 6, tf.int32)
        with tf.GradientTape() as tape:
            logits = network(patches, window, size)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = tape.watched_variables()
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    test_patches, test_labels = photographs.sample(256)

    def accuracy() -> float:
        guesses = tf.argmax(network(test_patches, 3, SIZES[1]), axis=1)
        return float(np.mean(guesses == test_labels))

    print(f"accuracy before training: {accuracy():.0%}")
    # XLA compiles this once for each of the sizes, and never for a new window.
    compiled_step = tf.function(step, jit_compile=True)
    for index in range(1, STEPS + 1):
        size = tf.constant(rng.choice(SIZES))
        loss = compiled_step(*photographs.sample(32), size)
        if index % 40 == 0:
            print(f"step {index:3}  size {size:2}  loss {loss:.3f}")
    print(f"accuracy after training: {accuracy():.0%}")


if __name__ == "__main__":
    main()
