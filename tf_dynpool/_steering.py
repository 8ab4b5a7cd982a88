"""Controls which CPU kernels run and reports which did, for tests and benchmarks.

A path is one way for a kernel to compute its result; see docs/maintainers/cpu_kernels.md. Use this
module only while no op is running.
"""

import contextlib
import ctypes
import itertools
from collections.abc import Iterator

from tf_dynpool._loader import build_info

_library = ctypes.CDLL(build_info()["library"])
_library.tf_dynpool_limit_instruction_set.restype = ctypes.c_bool
_library.tf_dynpool_path_name.restype = ctypes.c_char_p
_library.tf_dynpool_avoid_paths.argtypes = [ctypes.c_uint64]
_library.tf_dynpool_take_paths_run.restype = ctypes.c_uint64

_names = itertools.takewhile(bool, map(_library.tf_dynpool_path_name, itertools.count()))
PATHS = [name.decode() for name in _names]


@contextlib.contextmanager
def instruction_set(name: str) -> Iterator[None]:
    """Limits the kernels to instruction sets up to `name` in this scope, like TF_DYNPOOL_CPU."""
    before = str(build_info()["cpu"])
    if not _library.tf_dynpool_limit_instruction_set(name.encode()):
        raise ValueError(f"`name` must be baseline, avx2 or avx512, but is {name!r}.")
    try:
        yield
    finally:
        _library.tf_dynpool_limit_instruction_set(before.encode())


@contextlib.contextmanager
def avoiding(*paths: str) -> Iterator[None]:
    _library.tf_dynpool_avoid_paths(sum(1 << PATHS.index(path) for path in paths))
    try:
        yield
    finally:
        _library.tf_dynpool_avoid_paths(0)


def take_paths_run() -> set[str]:
    """Returns the names of the paths that have run since the last call."""
    mask = _library.tf_dynpool_take_paths_run()
    return {path for index, path in enumerate(PATHS) if mask >> index & 1}
