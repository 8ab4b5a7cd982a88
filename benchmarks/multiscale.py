"""Times multi-scale training from a cold start: one compilation against one per size."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from typing import Any

import numpy as np

BATCH, SOURCE, SMALLEST = 8, 96, 33
# Whether each uses our ops, and whether it compiles.
ENGINES = {
    "ours-xla": (True, True),
    "tf-xla": (False, True),
    "ours": (True, False),
    "tf": (False, False),
}


def train(engine: str, size_count: int) -> dict[str, float]:
    """Takes two steps at each size, and so a second one with all compiled."""
    import keras
    import tensorflow as tf

    import tf_dynpool as dp

    ours, compiled = ENGINES[engine]
    sizes = np.arange(SMALLEST, SMALLEST + size_count, dtype=np.int32)
    keras.utils.set_random_seed(0)
    convolutions = [
        keras.layers.Conv2D(width, 3, padding="same", activation="relu") for width in (16, 32, 32)
    ]
    head, optimizer = keras.layers.Dense(10), keras.optimizers.SGD(0.05)

    def step(images: Any, labels: Any, size: Any) -> Any:
        with tf.GradientTape() as tape:
            if ours:
                x = dp.resize(images, [size, size], size_bound=int(sizes[-1]))
            else:
                x = tf.image.resize(images, [size, size])
            for convolution in convolutions:
                x = (dp if ours else tf.nn).max_pool2d(convolution(x), 2, 2, "SAME")
            logits = head(tf.reduce_mean(x, [1, 2]))
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = tape.watched_variables()
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    rng = np.random.default_rng(0)
    images = tf.constant(rng.standard_normal([BATCH, SOURCE, SOURCE, 3], np.float32))
    labels = tf.constant(rng.integers(10, size=BATCH))
    function, seconds = tf.function(step, jit_compile=compiled), []
    for size in [*rng.permutation(sizes), *rng.permutation(sizes)]:
        start = time.perf_counter()
        loss = float(function(images, labels, tf.constant(size)))
        seconds.append(time.perf_counter() - start)
    return {
        "total": sum(seconds),
        "steady": statistics.mean(seconds[size_count:]),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "loss": loss,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, default=64, help="how many; there are twice the steps")
    parser.add_argument("--engine", choices=ENGINES, help="run just this one, and print JSON")
    args = parser.parse_args()
    if args.engine:
        return print(json.dumps(train(args.engine, args.sizes)))

    steps, runs = 2 * args.sizes, {}
    print(f"| engine | {steps} steps, s | steady step, ms | peak memory, MiB | last loss |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for engine in ENGINES:
        command = [sys.executable, __file__, "--engine", engine, "--sizes", str(args.sizes)]
        run = runs[engine] = json.loads(subprocess.check_output(command).splitlines()[-1])
        print(
            f"| {engine} | {run['total']:.1f} | {1e3 * run['steady']:.1f} | {run['memory']:.0f} "
            f"| {run['loss']:.4f} |"
        )
    if np.ptp([run["loss"] for run in runs.values()]) > 0.01:
        sys.exit("The engines disagree on the loss.")

    ours, stock = runs["ours-xla"], runs["tf-xla"]
    print(f"\nCompiling once is {stock['total'] / ours['total']:.1f}x as fast over {steps} steps.")
    loss_per_step = ours["steady"] - stock["steady"]
    if loss_per_step > 0:
        even = steps + max(stock["total"] - ours["total"], 0) / loss_per_step
        print(f"Compiling per size would win after {even:.0f} steps.")
    else:
        print("Compiling per size would never win: its steady step is no faster.")


if __name__ == "__main__":
    main()
