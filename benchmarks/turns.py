"""Lets engines take short turns on each row, so that a noisy moment slows them all alike."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engines import ENGINES

# Seconds by row, then by engine.
Times = dict[str, dict[str, float]]

# One call of this many seconds is too long for a moment of noise to matter.
SLOW_CALL = 0.05


class Runner:
    """An engine in a process of its own, since idle thread pools spin."""

    def __init__(self, engine: str, folder: Path, environ: dict[str, str]) -> None:
        self._log = folder / f"{engine}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("time_engine.py"), engine, folder],
                env=os.environ | environ | ENGINES[engine].environ,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def time(self, row: str, turn: float) -> float | None:
        """The fastest call in a turn of so many seconds. None if the engine cannot do the job."""
        assert self.process.stdin
        assert self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(row, turn, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(self._log.read_text() or f"{self._log.stem} stopped on {row}.")
        seconds: float | None = json.loads(answer)
        return seconds


def take_turns(
    engines: list[str], rows: list[str], rounds: int, turn: float, environ: dict[str, str]
) -> Times:
    times: Times = {}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runners = {engine: Runner(engine, folder, environ) for engine in engines}
        for runner in runners.values():
            stack.enter_context(runner.process)
        for index, row in enumerate(rows):
            print(f"[{index + 1}/{len(rows)}] {row}", file=sys.stderr)
            best: dict[str, float] = {}
            racing = engines
            for done in range(1, rounds + 1):
                for engine in racing:
                    if (seconds := runners[engine].time(row, turn)) is not None:
                        best[engine] = min(seconds, best.get(engine, seconds))
                racing = [engine for engine in best if done < 2 or best[engine] < SLOW_CALL]
            for result in folder.glob("*.npy"):
                result.unlink()
            if best:
                times[row] = best
    return times
