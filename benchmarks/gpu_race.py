"""Races the CUDA kernels against PyTorch and a device-to-device copy. See scripts/check-gpu."""

import ctypes
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from workloads import PASSES, WORKLOADS, Pool, Workload

# The batch grows until input and output have this many bytes: many times any GPU's cache.
BYTES_PER_JOB = 1 << 30
DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
Job = Callable[[], Any]


class ProbeCall(ctypes.Structure):
    """The Workload of tests/cuda/probe.cc."""

    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("op", "method")),
        *((name, ctypes.c_int64) for name in ("dtype", "result_type", "channels_first")),
        *((name, ctypes.c_int64) for name in ("is_same", "antialias")),
        *((name, ctypes.c_int64 * 4) for name in ("input_shape", "output_shape")),
        ("geometry", ctypes.c_int64 * 3),
        *((name, ctypes.c_void_p) for name in ("device_extents", "device_geometry")),
        *((name, ctypes.c_void_p) for name in ("input", "grad", "result", "scratch")),
        ("scratch_bytes", ctypes.c_int64),
        ("stream", ctypes.c_void_p),
    )


@dataclass
class Race:
    """One workload's tensors, and each engine's jobs on them. Tensors have PyTorch's shapes."""

    probe: ctypes.CDLL
    workload: Workload
    dtype: Any = torch.float32
    channels_first: bool = False
    kept: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        _, height, width, channels = self.workload.shape
        pixels = height * width + math.prod(self.workload.size)
        self.batch = BYTES_PER_JOB // (pixels * channels * self.dtype.itemsize)
        self.x = self._random(channels, height, width)
        self.grad = self._random(channels, *self.workload.size)
        self.y, self.x_grad = torch.empty_like(self.grad), torch.empty_like(self.x)
        self.scratch = torch.empty(3 * BYTES_PER_JOB, dtype=torch.uint8, device="cuda")

    def _random(self, *shape: int) -> Any:
        layout = torch.contiguous_format if self.channels_first else torch.channels_last
        tensor = torch.randn(self.batch, *shape, dtype=self.dtype, device="cuda")
        return tensor.contiguous(memory_format=layout)

    def bytes_moved(self, phase: str) -> int:
        """The least that the op must read and write. A maximum's gradient reads the input too."""
        forward = self.x.nbytes + self.y.nbytes
        again = self.x.nbytes if isinstance(self.workload, Pool) else 0
        return int(forward if phase == "fwd" else 2 * forward + again)

    def ours(self, phase: str, *, compiled: bool) -> Job:
        calls = [self._call(is_grad, compiled) for is_grad in range(1 + (phase == "train"))]

        def run() -> None:
            for call in calls:
                if problem := self.probe.enqueue_workload(ctypes.byref(call)):
                    raise RuntimeError(problem.decode())

        return run

    def _call(self, is_grad: int, compiled: bool) -> ProbeCall:
        job = self.workload
        axes = (0, 1, 2, 3) if self.channels_first else (0, 2, 3, 1)
        shapes = [tuple(tensor.shape[axis] for axis in axes) for tensor in (self.x, self.y)]
        lengths: tuple[int, ...]
        if isinstance(job, Pool):
            op, geometry, lengths = "MaxPoolDynamic", (job.ksize, job.stride, 1), (1, 1, 1, 0)
        else:
            op, geometry, lengths = "ResizeBilinearDynamic", (*job.size, 0), (2, 0)
        extents = [*shapes[0], *(shapes[1] if is_grad else ()), *lengths]
        on_device = [torch.tensor(v, device="cuda") for v in (extents, [*geometry, 0, 0, 0])]
        self.kept += on_device
        return ProbeCall(
            op=(op + "Grad" * is_grad).encode(),
            method=b"bilinear",
            dtype=DTYPES.index(self.dtype),
            result_type=DTYPES.index(self.dtype),
            channels_first=self.channels_first,
            is_same=isinstance(job, Pool) and job.padding == "SAME",
            input_shape=shapes[0],
            output_shape=shapes[1],
            geometry=geometry,
            device_extents=on_device[0].data_ptr() if compiled else None,
            device_geometry=on_device[1].data_ptr(),
            input=self.x.data_ptr(),
            grad=self.grad.data_ptr(),
            result=(self.x_grad if is_grad else self.y).data_ptr(),
            scratch=self.scratch.data_ptr(),
            scratch_bytes=self.scratch.nbytes,
            stream=torch.cuda.current_stream().cuda_stream,
        )

    def pytorch(self, phase: str) -> Job:
        job = self.workload
        x = self.x.detach().requires_grad_(phase == "train")

        def forward() -> Any:
            if not isinstance(job, Pool):
                return functional.interpolate(x, job.size, mode="bilinear")
            overhangs = job.padding == "SAME"
            return functional.max_pool2d(x, job.ksize, job.stride, job.pad_before, 1, overhangs)

        return forward if phase == "fwd" else lambda: torch.autograd.grad(forward(), x, self.grad)

    def verify(self, *, compiled: bool) -> None:
        self.y.fill_(math.nan)
        self.x_grad.fill_(math.nan)
        self.ours("train", compiled=compiled)()
        expected = self.pytorch("fwd")(), self.pytorch("train")()[0]
        # PyTorch rounds a resize's positions differently, and adds 16-bit gradients in 16 bits.
        limit = 1e-3 if self.dtype.itemsize > 2 else 5e-2
        for actual, wanted in zip((self.y, self.x_grad), expected, strict=True):
            error = float((actual - wanted).float().norm() / wanted.float().norm())
            if not error < limit:
                raise RuntimeError(f"{self.workload} differs from PyTorch by {error}.")


def milliseconds(job: Job) -> float:
    """The median of five batches of calls, by the GPU's clock. A slow job has batches of one."""
    times, calls = [], 1
    for _ in range(6):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            job()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / calls)
        calls = max(1, min(10, int(10 / times[-1])))
    return float(statistics.median(times[1:]))


def copy_rate() -> float:
    """The bytes read and written per millisecond."""
    source = torch.randn(BYTES_PER_JOB // 8, device="cuda")
    target = torch.empty_like(source)
    return BYTES_PER_JOB / milliseconds(lambda: target.copy_(source))


def load(library: Path) -> ctypes.CDLL:
    probe = ctypes.CDLL(str(library))
    probe.enqueue_workload.restype = ctypes.c_char_p
    return probe


def table(library: Path, dtype: str = "float32", channels_first: bool = False) -> Iterator[str]:
    """Yields the lines of a Markdown table."""
    probe, rate = load(library), copy_rate()
    yield (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {dtype}, "
        f"{'NCHW' if channels_first else 'NHWC'}. A copy moves {rate / 1e9:.2f} TB/s.\n"
    )
    yield "| row | batch | ours, ms | of copy | compiled, ms | of copy | PyTorch, ms | speed-up |"
    yield "| --- |" + " ---: |" * 7
    speed_ups = []
    for name, workload in WORKLOADS.items():
        race = Race(probe, workload, getattr(torch, dtype), channels_first)
        for compiled in (False, True):
            race.verify(compiled=compiled)
        for phase in PASSES:
            ours = [milliseconds(race.ours(phase, compiled=mode)) for mode in (False, True)]
            peer, floor = milliseconds(race.pytorch(phase)), race.bytes_moved(phase) / rate
            speed_ups.append(peer / max(ours))
            cells = " | ".join(f"{time:.2f} | {floor / time:.0%}" for time in ours)
            yield f"| {name} {phase} | {race.batch} | {cells} | {peer:.2f} | {speed_ups[-1]:.1f}x |"
        del race
    yield (
        f"\nThe slower of our two is {statistics.geometric_mean(speed_ups):.1f}x as fast as "
        f"PyTorch in the geometric mean, and {min(speed_ups):.1f}x at least."
    )
