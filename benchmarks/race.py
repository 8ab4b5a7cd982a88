"""Races tf_dynpool against the installed peers, checks that all agree, and prints a table."""

import argparse
import importlib.util
import os
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

import chart
from engines import ENGINES, OTHERS, OURS, STOCK
from random_calls import RANDOM_CALLS, RANDOM_PASSES
from turns import Times, take_turns
from workloads import (
    BILINEAR,
    FAMILY,
    ODD_PHOTOS,
    ODD_VARIANTS,
    ODD_WARPS,
    PASSES,
    PHOTOS,
    SWEEP,
    VARIANTS,
    WARPS,
    WORKLOADS,
)

# Without these, page faults on fresh outputs swamp the kernels of some engines.
KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(8 << 30),
    "MALLOC_ARENA_MAX": "1",
}
# Within this of a peer counts as level.
LEVEL = 1.1
# Each flag, its rows, and its help.
OTHER_RACES: dict[str, tuple[Iterable[str], str]] = {
    "variants": (VARIANTS, "race the other functions, types and layouts"),
    "odd-variants": (ODD_VARIANTS, "race 16-bit and 64-bit types, and small planes"),
    "random-calls": (RANDOM_CALLS, "race 640 calls of any function, type, layout and shape"),
    "family": (FAMILY, "race boxes, volumes, min pools and unpooling"),
    "sweep": (SWEEP, "race over channels, windows, strides and scales"),
    "bilinear": (BILINEAR, "race float32 resizes that suit OpenCV"),
    "photos": (PHOTOS, "race 8-bit photographs, on one core"),
    "odd-photos": (ODD_PHOTOS, "the same with thumbnails, tiny images, and 1 or 4 channels"),
    "warps": (WARPS, "race rotations and flows, on one core"),
    "odd-warps": (ODD_WARPS, "the same with wild grids, other channels and other methods"),
}


def print_table(times: Times, engines: list[str]) -> None:
    engines = [engine for engine in engines if any(engine in row for row in times.values())]
    print("| ms | " + " | ".join(engines) + " |")
    print("| --- |" + " ---: |" * len(engines))
    for row, seconds in times.items():
        cells = (f"{1e3 * seconds[e]:.2f}" if e in seconds else "-" for e in engines)
        print(f"| {row} | " + " | ".join(cells) + " |")


def speedups_of(times: Times, ours: str, peers: Iterable[str]) -> dict[str, float]:
    return {
        row: min(seconds[peer] for peer in peers if peer in seconds) / seconds[ours]
        for row, seconds in times.items()
        if ours in seconds and seconds.keys() & set(peers)
    }


def print_verdict(times: Times, ours: str, peers: Iterable[str], label: str) -> None:
    if speedups := speedups_of(times, ours, peers):
        behind = [f"{row} ({ratio:.2f}x)" for row, ratio in speedups.items() if ratio * LEVEL < 1]
        print(
            f"- `{ours}` against {label}: {statistics.geometric_mean(speedups.values()):.2f}x in "
            f"the geometric mean of {len(speedups)} rows, at least {min(speedups.values()):.2f}x. "
            f"Behind: {', '.join(behind) or 'none'}."
        )


def print_distance_from_floor(times: Times, ours: str) -> None:
    for name in PASSES:
        ratios = [
            f"{row.split()[0]} {seconds[ours] / seconds['floor']:.1f}"
            for row, seconds in times.items()
            if row.endswith(name) and {ours, "floor"} <= seconds.keys()
        ]
        if ratios:
            print(f"- `{ours}` over the floor, `{name}`: {', '.join(ratios)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*WORKLOADS, *(name for rows, _ in OTHER_RACES.values() for name in rows)]
    parser.add_argument("--workloads", nargs="+", choices=names, metavar="NAME")
    races = parser.add_mutually_exclusive_group()
    for flag, (_, text) in OTHER_RACES.items():
        races.add_argument(f"--{flag}", action="store_const", const=flag, dest="race", help=text)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument(
        "--rounds", type=int, default=6, help="turns that each engine gets on a row"
    )
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="draw the result, as .svg or .png"
    )
    parser.add_argument(
        "--default-malloc", action="store_true", help="leave malloc as users have it"
    )
    args = parser.parse_args()

    engines = [e for e in args.engines if all(map(importlib.util.find_spec, ENGINES[e].modules))]
    if missing := [engine for engine in args.engines if engine not in engines]:
        print(f"Not installed: {', '.join(missing)}", file=sys.stderr)
    environ = {} if args.default_malloc else KEEP_FREED_MEMORY
    if args.race in ("variants", "sweep", "random-calls"):
        engines = [engine for engine in engines if engine in (*OURS, *STOCK)]
    workloads = args.workloads or list(OTHER_RACES[args.race][0] if args.race else WORKLOADS)
    if {*workloads} & {*PHOTOS, *ODD_PHOTOS, *WARPS, *ODD_WARPS}:
        # An input pipeline gives each image one core. The engines inherit this.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        environ = environ | {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    rows = [
        f"{workload} {name}"
        for workload in workloads
        for name in ([RANDOM_PASSES[workload]] if workload in RANDOM_CALLS else PASSES)
    ]
    times = take_turns(engines, rows, args.rounds, 0.01 if len(rows) > 50 else 0.08, environ)
    if args.race == "random-calls":
        # A short turn may meet a noisy moment, so a row that seems to lose races again at length.
        ratios = speedups_of(times, "ours", STOCK)
        doubtful = [row for row, ratio in ratios.items() if ratio * LEVEL < 1]
        times |= take_turns(engines, doubtful, 2 * args.rounds, 0.02, environ)
    print_table(times, engines)
    print()
    for ours in OURS:
        print_verdict(times, ours, STOCK, "stock TensorFlow's fastest mode")
        if OTHERS.keys() & set(engines):
            print_verdict(times, ours, [*STOCK, *OTHERS], "the fastest of all peers")
        print_distance_from_floor(times, ours)
    if args.chart:
        speedups = {e: found for e in OURS if (found := speedups_of(times, e, [*STOCK, *OTHERS]))}
        chart.draw(speedups, LEVEL, args.chart)


if __name__ == "__main__":
    main()
