"""Trains a spatial transformer that turns, scales and shifts one image until it lies on another.

It is never told the right transform: it learns from the difference of the two images, through the
gradient of `grid_sample`. `aligned.png` then shows the targets, and the images before and after.
"""

import sys

import keras
import tensorflow as tf
from skimage import data

import tf_dynpool as dp

SIDE, BATCH, STEPS = 32, 32, 400


class Aligner:
    def __init__(self) -> None:
        photograph = dp.resize(data.astronaut(), [SIDE, SIDE], antialias=True) / 255
        self.targets = tf.stack([photograph] * BATCH)
        self.disturb = dp.layers.RandomAffine(rotation=30, scale=1.2, translation=0.1, seed=0)
        identity = keras.initializers.Constant([1, 0, 0, 0, 1, 0])
        self.locate = keras.Sequential(
            [
                keras.Input([SIDE, SIDE, 3]),
                dp.layers.AdaptiveAveragePooling2D(8),
                keras.layers.Flatten(),
                keras.layers.Dense(64, "tanh"),
                keras.layers.Dense(6, kernel_initializer="zeros", bias_initializer=identity),
                keras.layers.Reshape([2, 3]),
            ]
        )
        self.optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, STEPS))
        self.optimizer.build(self.locate.trainable_weights)

    @tf.function(jit_compile=True)  # type: ignore[untyped-decorator]
    def step(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the mean squared error, the disturbed images, and those aligned."""
        images = self.disturb(self.targets)
        with tf.GradientTape() as tape:
            grid = dp.affine_grid(self.locate(images - 0.5), [SIDE, SIDE])
            aligned = dp.grid_sample(images, grid)
            # The rim may have left the image.
            error = tf.reduce_mean(tf.square(aligned - self.targets)[:, 4:-4, 4:-4])
        weights = self.locate.trainable_weights
        self.optimizer.apply(tape.gradient(error, weights), weights)
        return error, images, aligned


def main(path: str = "aligned.png") -> None:
    keras.utils.set_random_seed(0)
    aligner = Aligner()
    print(f"Mean squared error before training: {aligner.step()[0]:.4f}")
    for _ in range(STEPS):
        error, images, aligned = aligner.step()
    print(f"Mean squared error after training: {error:.4f}")
    rows = [tf.concat(list(batch[:8]), 1) for batch in (aligner.targets, images, aligned)]
    picture = dp.resize(tf.concat(rows, 0) * 255, scale=4, method="nearest", dtype=tf.uint8)
    tf.io.write_file(path, tf.io.encode_png(picture))
    print(f"{path} shows the target, the images as they came, and as they were aligned.")


if __name__ == "__main__":
    main(*sys.argv[1:])
