"""Times one engine in this process, and prints its seconds per row as JSON.

race.py runs it as: time_engine.py ENGINE RESULT_FOLDER WORKLOAD...
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from engines import ENGINES, OTHERS, Job
from workloads import PASSES, WORKLOADS, Pool, make_data

SECONDS_PER_ROW = 0.4


def best_time(job: Job) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS_PER_ROW:
        start = time.perf_counter()
        job.run()
        times.append(time.perf_counter() - start)
    return min(times)


def check(job: Job, engine: str, name: str, folder: Path) -> None:
    """Warms the job up, and compares its results with those of the first engine."""
    # Other libraries round sampling positions differently, as XLA does.
    is_pool = isinstance(WORKLOADS[name], Pool)
    same_positions = is_pool or engine not in (*OTHERS, "tf-xla")
    tolerances = (0.0, 1e-3) if same_positions else (2e-3, 2e-3)
    for kind, result, tolerance in zip(("output", "gradient"), job.run(), tolerances, strict=False):
        actual, path = job.to_nhwc(result), folder / f"{name}.{kind}.npy"
        if not path.exists():
            np.save(path, actual)
        expected = np.load(path)
        if actual.shape != expected.shape or not np.abs(actual - expected).max() <= tolerance:
            sys.exit(f"{engine} disagrees with the first engine on the {kind} of {name}.")


def main(engine: str, folder: str, *names: str) -> None:
    seconds = {}
    for name in names:
        data = make_data(WORKLOADS[name])
        for pass_name in PASSES:
            if job := ENGINES[engine].prepare(WORKLOADS[name], pass_name == "train", *data):
                check(job, engine, name, Path(folder))
                seconds[f"{name} {pass_name}"] = best_time(job)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
