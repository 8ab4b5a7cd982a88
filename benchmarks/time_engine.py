"""Times one engine in this process. turns.py runs it as: time_engine.py ENGINE RESULT_FOLDER

It reads lines of `WORKLOAD PASS SECONDS`, and answers each with its fastest call, as JSON.
"""

import functools
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from engines import ENGINES, OTHERS, STOCK
from random_calls import RANDOM_CALLS
from workloads import (
    AVERAGES,
    BILINEAR,
    COSTS,
    FAMILY,
    ODD_PHOTOS,
    ODD_VARIANTS,
    ODD_WARPS,
    PHOTOS,
    SWEEP,
    VARIANTS,
    WARPS,
    WORKLOADS,
    Job,
    Pool,
    make_data,
)

PLAIN = WORKLOADS | SWEEP | COSTS | BILINEAR
SPECIAL = VARIANTS | ODD_VARIANTS | RANDOM_CALLS | AVERAGES
EIGHT_BIT = PHOTOS | ODD_PHOTOS
WARPED = WARPS | ODD_WARPS
MOST_WARM_UPS = 20
FEW_PAGES = 256


def best_time(job: Job, seconds: float = 0.4) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        job.run()
        times.append(time.perf_counter() - start)
    return min(times)


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def warm_up(job: Job) -> None:
    """Calls until the heap stops growing. PyTorch may take a dozen calls to reuse what it frees."""
    for _ in range(MOST_WARM_UPS):
        before = page_faults()
        job.run()
        if page_faults() - before < FEW_PAGES:
            return


def tolerances(engine: str, name: str) -> tuple[float, ...]:
    """For the output and the gradient."""
    if name in EIGHT_BIT:
        # The peers round to 8 bits between their passes.
        return (2.0 if engine in OTHERS else 1.0,)
    if name in WARPED:
        if WARPED[name].dtype == "uint8":
            return (1.0,)
        # OpenCV rounds some positions to a 32nd of a pixel. The grid's gradient is in the hundreds.
        return (0.2,) if engine == "opencv" else (2e-3, 2e-3, 1.0)
    if name in FAMILY:
        # Stock's threads lose some of each other's sums in the gradient of overlapping crops.
        return (1e-3,) if engine in STOCK and name.startswith("crop") else (1e-3, 1e-3)
    if name in SPECIAL:
        if engine == "tf-xla" and name in RANDOM_CALLS and SPECIAL[name].function == "resize":
            # XLA rounds positions otherwise, and may blend in the input's type.
            return ()
        if name in RANDOM_CALLS and (engine != "ours" and SPECIAL[name].dtype != "float32"):
            # Stock sums 16-bit floats in 16 bits, and gives some other gradients to near-ties.
            return (1.0 if "int" in SPECIAL[name].dtype else 7e-2,)
        if SPECIAL[name].function == "crop_and_resize":
            return (1e-3,)
        if "int" in SPECIAL[name].dtype and SPECIAL[name].function == "resize":
            return (1.0,)
        # Stock rounds bicubic weights to a table, and sums 16-bit floats in 16 bits.
        if SPECIAL[name].dtype == "float32":
            return 2e-2, 4e-2
        # Compiled, its 16-bit gradients differ from its own eager ones. It races all the same.
        return (7e-2,) if engine == "tf-xla" else (7e-2, 7e-2)
    # Other libraries round sampling positions differently, as XLA does.
    same_positions = isinstance(PLAIN[name], Pool) or engine not in (*OTHERS, "tf-xla")
    return (0.0, 1e-3) if same_positions else (2e-3, 2e-3)


def disagreement(job: Job, engine: str, name: str, stem: Path) -> str | None:
    """Compares the job's results with those of the first engine."""
    results = zip(job.run(), tolerances(engine, name), strict=False)
    for index, (result, tolerance) in enumerate(results):
        actual, path = job.to_nhwc(result).astype(np.float32), Path(f"{stem}.{index}.npy")
        if not path.exists():
            np.save(path, actual)
        expected = np.load(path)
        # A position on the border of two pixels may go to either, for a row and a column. There the
        # gradient to a grid jumps too.
        spared = 0.01 if (engine in OTHERS and "nearest" in name) or index == 2 else 0
        if (
            actual.shape != expected.shape
            or np.mean(~np.isclose(actual, expected, 0, tolerance, equal_nan=True)) > spared
        ):
            return f"{engine} disagrees with the first engine on result {index} of {stem.name}."
    return None


def prepare(engine: str, name: str, train: bool) -> Job | None:
    if name in EIGHT_BIT:
        return None if train else ENGINES[engine].prepare_photo(EIGHT_BIT[name])
    if name in WARPED:
        return ENGINES[engine].prepare_warp(WARPED[name], train)
    if name in FAMILY:
        return ENGINES[engine].prepare_family(FAMILY[name], train)
    if name in SPECIAL:
        return ENGINES[engine].prepare_variant(SPECIAL[name], train)
    return ENGINES[engine].prepare(PLAIN[name], train, *make_data(PLAIN[name]))


@functools.lru_cache(maxsize=1)
def checked_job(engine: str, name: str, pass_name: str, folder: str) -> Job | None:
    job = prepare(engine, name, pass_name == "train")
    if job is None:
        return None
    if problem := disagreement(job, engine, name, Path(folder, f"{name} {pass_name}")):
        sys.exit(problem)
    warm_up(job)
    return job


def main(engine: str, folder: str) -> None:
    for line in sys.stdin:
        name, pass_name, seconds = line.split()
        job = checked_job(engine, name, pass_name, folder)
        print(json.dumps(job and best_time(job, float(seconds))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
