"""Asks NVIDIA's driver what it can run."""

import ctypes
from dataclasses import dataclass

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


@dataclass(frozen=True)
class Driver:
    # The newest version of CUDA that it knows.
    cuda: tuple[int, int]
    # The compute capability of each GPU, such as 86.
    gpus: tuple[int, ...]


def find() -> Driver | None:
    """None on a machine without a GPU."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        library[function](ctypes.byref(answer), *arguments)
        return answer.value

    def capability(index: int) -> int:
        device = ask("cuDeviceGet", index)
        major = ask("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        return 10 * major + ask("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)

    if library.cuInit(0) != 0 or not (count := ask("cuDeviceGetCount")):
        return None
    version = ask("cuDriverGetVersion")
    return Driver((version // 1000, version % 1000 // 10), tuple(map(capability, range(count))))
