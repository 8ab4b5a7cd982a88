"""Prints what each special path of the CPU gains on a shape that it is for."""

import argparse
import os
import sys

from engines import ENGINES
from race import KEEP_FREED_MEMORY
from time_engine import best_time
from workloads import (
    ODD_VARIANTS,
    VARIANTS,
    WARPS,
    Job,
    Photo,
    Pool,
    Resize,
    Variant,
    Warp,
    Workload,
    make_data,
)

TURN = 0.03
_PLANES = {"strides": 1, "padding": "SAME", "data_format": "NCHW"}


def _average(shape: tuple[int, int, int, int], ksize: int, stride: int) -> Variant:
    return Variant(shape, "avg_pool2d", ksize, {"strides": stride, "padding": "VALID"})


# For each path: a job, and whether it trains.
JOBS: dict[str, tuple[Workload | Variant | Photo | Warp, bool]] = {
    "MaxInFours": (Pool((8, 128, 128, 32), 7, 1, "SAME"), False),
    "MaxByScans": (Pool((2, 256, 256, 32), 101, 1, "SAME"), False),
    "MaxOfFlatRows": (Pool((16, 512, 512, 1), 3, 2, "SAME"), False),
    "MaxInOnePass": (Pool((8, 256, 256, 4), 2, 2, "VALID"), False),
    "ScatterInFlatRows": (Pool((4, 512, 512, 1), 11, 1, "SAME"), True),
    "ScatterByRows": (Pool((16, 256, 256, 3), 3, 2, "SAME"), True),
    "ScatterByTaps": (Pool((16, 112, 112, 64), 3, 2, "SAME"), True),
    "ScatterStaged": (Pool((16, 56, 56, 256), 2, 2, "VALID"), True),
    "ScatterByWindows": (VARIANTS["max-1d"], True),
    "SumSideBySide": (_average((8, 256, 256, 4), 5, 1), False),
    "SumInOnePass": (_average((16, 512, 512, 1), 2, 1), False),
    "SumByScans": (_average((2, 512, 512, 3), 31, 1), False),
    "SumInIntegers": (Photo((8, 1080, 1920, 3), (224, 398), "lanczos3", True), False),
    "LerpSideBySide": (Photo((8, 1080, 1920, 3), (360, 640), "bilinear"), False),
    "LerpCorners": (Resize((8, 64, 64, 128), (128, 128)), False),
    "LerpFlatRows": (ODD_VARIANTS["resize-uint16"], False),
    "LerpInBands": (ODD_VARIANTS["up-and-down"], False),
    "NearestByShuffles": (Photo((8, 1024, 2048, 1), (769, 1537), "nearest"), False),
    "WarpByCells": (WARPS["rotate-rgb"], False),
    "Transpose": (Variant((32, 512, 7, 7), "max_pool2d", 3, _PLANES), False),
    "Strips": (Pool((16, 512, 512, 1), 5, 2, "SAME"), False),
}


def prepare(workload: Workload | Variant | Photo | Warp, train: bool) -> Job:
    engine = ENGINES["ours"]
    if isinstance(workload, Variant):
        job = engine.prepare_variant(workload, train)
    elif isinstance(workload, Warp):
        job = engine.prepare_warp(workload, train)
    elif isinstance(workload, Photo):
        job = ENGINES["fixed-point"].prepare_photo(workload)
    else:
        job = engine.prepare(workload, train, *make_data(workload))
    assert job
    return job


def gain(path: str, job: Job, rounds: int) -> tuple[float, float]:
    """The seconds without `path`, and with it."""
    from tf_dynpool import _steering

    times: dict[bool, list[float]] = {False: [], True: []}
    for is_allowed in (False, True) * rounds:
        with _steering.avoiding(*[path] * (not is_allowed)):
            _steering.take_paths_run()
            times[is_allowed].append(best_time(job, TURN))
            if (path in _steering.take_paths_run()) != is_allowed:
                sys.exit(f"The job for {path} does not depend on it.")
    return min(times[False]), min(times[True])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--paths", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    # malloc reads its settings when the process starts.
    if not KEEP_FREED_MEMORY.items() <= os.environ.items():
        command = [sys.executable, __file__, *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | KEEP_FREED_MEMORY)
    print("| path | ms without | ms with | gain |\n| --- | ---: | ---: | ---: |")
    for path in args.paths:
        slow, fast = gain(path, prepare(*JOBS[path]), args.rounds)
        print(f"| {path} | {1e3 * slow:.2f} | {1e3 * fast:.2f} | {slow / fast:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
