"""Prints how time and peak memory grow when each workload gets ten times its size.

It grows once in the batch, and once in height and width.
"""

import dataclasses
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

from engines import ENGINES
from time_engine import best_time
from workloads import PASSES, WORKLOADS, Resize, Workload, make_data

FACTOR = 10
# Freed blocks go back to the system, so the peak shows what a call holds, at any size. With
# oneDNN, which some CPUs get by default, TensorFlow would keep them in a pool.
RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(64 << 10), "TF_ENABLE_ONEDNN_OPTS": "0"}


def grown(workload: Workload, batch: int, side: float) -> Workload:
    images, height, width, channels = workload.shape
    changes: dict[str, Any] = {
        "shape": (images * batch, round(height * side), round(width * side), channels)
    }
    if isinstance(workload, Resize):
        changes["size"] = tuple(round(extent * side) for extent in workload.size)
    return dataclasses.replace(workload, **changes)


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def measure(workload: Workload) -> list[tuple[float, int]]:
    """For each pass: seconds, and the most memory that a call adds."""
    data, results = make_data(workload), []
    for name in PASSES:
        job = ENGINES["ours"].prepare(workload, name == "train", *data)
        assert job
        job.run()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = kilobytes("VmRSS")
        results.append((best_time(job), kilobytes("VmHWM") - before))
    return results


def main(*names: str) -> None:
    print("| growth | batch: time | memory | image: time | memory |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]
        sizes = workload, grown(workload, FACTOR, 1), grown(workload, 1, math.sqrt(FACTOR))
        for pass_name, base, *larger in zip(PASSES, *map(measure, sizes), strict=True):
            ratios = (f"{a / b:.1f}" for both in larger for a, b in zip(both, base, strict=True))
            print(f"| {name} {pass_name} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    if not RETURN_FREED_MEMORY.items() <= os.environ.items():
        # malloc reads its settings when a process starts.
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | RETURN_FREED_MEMORY)
    main(*sys.argv[1:])
