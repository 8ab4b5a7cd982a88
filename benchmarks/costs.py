"""Prints what a longer window costs, what a second core gains, and what a tiny call takes."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from engines import Job
from race import KEEP_FREED_MEMORY
from time_engine import best_time
from turns import Runner
from workloads import PASSES, SINGLE_IMAGES, WINDOW_SHAPES

ROUNDS, TURN = 10, 0.05


@contextlib.contextmanager
def ours(**environ: str) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner("ours", Path(folder), KEEP_FREED_MEMORY | environ)
        with runner.process:
            yield runner


def side_by_side(*entries: tuple[Runner, str]) -> list[float]:
    rounds = [[runner.time(row, TURN) for runner, row in entries] for _ in range(ROUNDS)]
    return [min(filter(None, times)) for times in zip(*rounds, strict=True)]


def print_window_costs() -> None:
    print("| time of window 101 over 11 | fwd | train |\n| --- | ---: | ---: |")
    with ours() as first, ours() as second:
        for name in WINDOW_SHAPES:
            pairs = (
                side_by_side((first, f"{name}-101 {p}"), (second, f"{name}-11 {p}")) for p in PASSES
            )
            print(f"| {name} | " + " | ".join(f"{a / b:.2f}" for a, b in pairs) + " |")


def print_second_core_gains() -> None:
    print("| gain from a second core | fwd | less the call | train | less the call |")
    print("| --- |" + " ---: |" * 4)
    # Else the gradient would run beside the forward pass, on the second core.
    in_sequence = functools.partial(ours, TF_NUM_INTEROP_THREADS="1")
    with (
        in_sequence(TF_NUM_INTRAOP_THREADS="1") as one,
        in_sequence(TF_NUM_INTRAOP_THREADS="2") as two,
    ):
        calls = {p: side_by_side((two, f"tiny {p}"))[0] for p in PASSES}
        for name in SINGLE_IMAGES:
            gains = []
            for p in PASSES:
                slow, fast = side_by_side((one, f"{name} {p}"), (two, f"{name} {p}"))
                gains += [slow / fast, (slow - calls[p]) / (fast - calls[p])]
            print(f"| {name} | " + " | ".join(f"{gain:.2f}" for gain in gains) + " |")


def print_tiny_calls() -> None:
    import tensorflow as tf

    import tf_dynpool as dp

    x = tf.ones([1, 8, 8, 3])
    print("| eager call on 1x8x8x3, µs | ours | stock |\n| --- | ---: | ---: |")
    for name, module, arguments in (
        ("max_pool2d", tf.nn, (2, 2, "SAME")),
        ("avg_pool2d", tf.nn, (2, 2, "SAME")),
        ("resize", tf.image, ([12, 12],)),
    ):
        jobs = [Job(functools.partial(getattr(m, name), x, *arguments)) for m in (dp, module)]
        rounds = [[best_time(job, TURN) for job in jobs] for _ in range(ROUNDS)]
        cells = (f"{1e6 * min(times):.0f}" for times in zip(*rounds, strict=True))
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    for print_table in (print_window_costs, print_second_core_gains, print_tiny_calls):
        print_table()
        print()
