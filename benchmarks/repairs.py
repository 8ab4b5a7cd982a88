"""What `bucketed` costs a training step, at a size that fills its bucket.

Each model runs bucketed and with a static shape, in turns, both compiled.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

import tf_dynpool as dp


class Job(NamedTuple):
    model: keras.Model
    inputs: tf.Tensor
    spec: tf.TensorSpec


def mobilenet() -> Job:
    whole = keras.applications.MobileNetV2((None, None, 3), include_top=False, weights=None)
    model = keras.Model(whole.input, whole.get_layer("block_2_add").output)
    return Job(model, tf.random.normal([4, 128, 128, 3]), tf.TensorSpec([4, None, None, 3]))


def encoder() -> Job:
    x = tokens = keras.Input([None], dtype="int32")
    x = keras.layers.Embedding(1000, 128, mask_zero=True)(x)
    for _ in range(4):
        x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, 32)(x, x))
        wide = keras.layers.Dense(512, "gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(128)(wide))
    inputs = tf.random.uniform([8, 128], 0, 1000, tf.int32)
    return Job(keras.Model(tokens, x), inputs, tf.TensorSpec([8, None], tf.int32))


JOBS: dict[str, Callable[[], Job]] = {"MobileNetV2": mobilenet, "encoder": encoder}


def compile_step(job: Job, is_bucketed: bool) -> Any:
    def step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(job.model(x, training=True) ** 2)
        weights = job.model.trainable_variables
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(1e-4 * tf.convert_to_tensor(gradient))
        return loss

    if is_bucketed:
        return dp.bucketed(step, [job.spec], growth=2)
    return tf.function(step, jit_compile=True)


def seconds(step: Any, job: Job) -> float:
    start = time.perf_counter()
    float(step(job.inputs))
    return time.perf_counter() - start


def row(job: Job, rounds: int) -> str:
    # The first trace of a model converts its Python code, for all later ones.
    compile_step(job, False).get_concrete_function(job.inputs)
    first, later = [], []
    for _ in range(rounds):
        steps = [compile_step(job, is_bucketed) for is_bucketed in (False, True)]
        first.append([seconds(step, job) for step in steps])
        later += [[seconds(step, job) for step in steps] for _ in range(10)]
    cells = []
    for pairs, unit in (first, 1), (later, 1e3):
        static, bucketed = (unit * statistics.median(own) for own in zip(*pairs, strict=True))
        cells += [f"{static:.1f}", f"{bucketed:.1f}", f"{bucketed / static:.2f}"]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| model | first call, s | bucketed, s | ratio | step, ms | bucketed, ms | ratio |")
    print("| --- |" + " ---: |" * 6)
    for name in arguments.models:
        print(f"| {name} | {row(JOBS[name](), arguments.rounds)} |", flush=True)


if __name__ == "__main__":
    main()
