"""Prints what a longer window costs, what a second core gains, and what a tiny call takes."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from engines import ENGINES, Job
from race import KEEP_FREED_MEMORY
from time_engine import best_time
from workloads import PASSES, Pool, Resize, Shape, Workload, make_data

ROUNDS = 3
WINDOW_SHAPES: tuple[Shape, ...] = ((4, 512, 512, 1), (2, 512, 512, 3), (2, 256, 256, 32))
# Batches of one that fit the last-level cache, or take many steps per byte.
SINGLE_IMAGES: dict[str, Workload] = {
    "max 31, grey": Pool((1, 1536, 1536, 1), 31, 1, "SAME"),
    "max 15, RGB": Pool((1, 1024, 1024, 3), 15, 1, "SAME"),
    "max 7, 32 channels": Pool((1, 256, 256, 32), 7, 1, "SAME"),
    "bilinear up, RGB": Resize((1, 720, 720, 3), (1080, 1080)),
}


def take_turns(jobs: list[Job]) -> list[float]:
    rounds = [[best_time(job, 0.15) for job in jobs] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def our_times(*workloads: Workload) -> list[float]:
    """For each workload, each pass."""
    prepare = ENGINES["ours"].prepare
    jobs = [prepare(w, name == "train", *make_data(w)) for w in workloads for name in PASSES]
    return take_turns([job for job in jobs if job])


def print_ratios(title: str, rows: dict[str, list[float]]) -> None:
    print(f"| {title} | fwd | train |\n| --- | ---: | ---: |")
    for name, (fwd, train, base_fwd, base_train) in rows.items():
        print(f"| {name} | {fwd / base_fwd:.2f} | {train / base_train:.2f} |")
    print()


def tiny_calls() -> dict[str, list[float]]:
    import tensorflow as tf

    import tf_dynpool as dp

    x = tf.ones([1, 8, 8, 3])

    def race(ours: Callable[..., Any], stock: Callable[..., Any], *arguments: Any) -> list[float]:
        return take_turns([Job(lambda: ours(x, *arguments)), Job(lambda: stock(x, *arguments))])

    return {
        "max_pool2d": race(dp.max_pool2d, tf.nn.max_pool2d, 2, 2, "SAME"),
        "avg_pool2d": race(dp.avg_pool2d, tf.nn.avg_pool2d, 2, 2, "SAME"),
        "resize": race(dp.resize, tf.image.resize, [12, 12]),
    }


def measure(part: str) -> dict[str, list[float]]:
    if part == "tiny":
        return tiny_calls()
    if part == "images":
        return {name: our_times(workload) for name, workload in SINGLE_IMAGES.items()}
    return {
        f"{shape[-1]} channels": our_times(*(Pool(shape, k, 1, "SAME") for k in (101, 11)))
        for shape in WINDOW_SHAPES
    }


def in_a_process(part: str, **environ: str) -> dict[str, list[float]]:
    printed = subprocess.check_output(
        [sys.executable, __file__, part],
        env=os.environ | KEEP_FREED_MEMORY | environ,
        stderr=subprocess.DEVNULL,
    )
    return dict(json.loads(printed.splitlines()[-1]))


def main() -> None:
    print_ratios("time of window 101 over 11", in_a_process("windows"))
    # Else the gradient would run beside the forward pass, on the second core.
    one, two = (
        in_a_process("images", TF_NUM_INTRAOP_THREADS=count, TF_NUM_INTEROP_THREADS="1")
        for count in "12"
    )
    print_ratios("gain from a second core", {name: one[name] + two[name] for name in one})
    print("| eager call on 1x8x8x3, µs | ours | stock |\n| --- | ---: | ---: |")
    for name, (ours, stock) in in_a_process("tiny").items():
        print(f"| {name} | {1e6 * ours:.0f} | {1e6 * stock:.0f} |")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]))) if sys.argv[1:] else main()
