"""Compiles and links the op library with nothing but a C++ compiler."""

import os
import platform
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from build_support.find_tensorflow import Flags

# A fused multiply-add rounds differently from stock TensorFlow. Its headers must
# see NDEBUG, as they did when it was built.
COMMON_FLAGS = [
    *("-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off"),
    *("-Wall", "-Wextra", "-I."),
]
CORE_FLAGS = ["-fvisibility=hidden", "-fno-exceptions"]

# From the least demanding up. The linker keeps the first copy of a standard
# library function that several objects share, so this order is the link order.
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mf16c"]


@dataclass(frozen=True)
class Unit:
    source: Path
    variant: str
    flags: list[str]


def core_units() -> list[Unit]:
    """The core: its plain files once, and its kernels once per instruction set."""
    units = [Unit(source, "core", CORE_FLAGS) for source in sorted(Path("cc/core").glob("*.cc"))]
    for name, flags in INSTRUCTION_SETS.items():
        units += [
            Unit(source, name, [*CORE_FLAGS, *flags, f"-DDYNPOOL_ISA={name}"])
            for source in sorted(Path("cc/core/cpu").glob("*.cc"))
        ]
    return units


def build_library(library: Path, object_folder: Path, tensorflow: Flags) -> None:
    adapters = [
        Unit(source, folder, tensorflow.compile)
        for folder in ("xla", "xla/portable", "ops", "kernels")
        for source in sorted(Path("cc", folder).glob("*.cc"))
    ]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        objects = list(
            pool.map(lambda unit: _compile(unit, object_folder), adapters + core_units())
        )
    library.parent.mkdir(parents=True, exist_ok=True)
    _run(
        [
            *_compiler(),
            "-shared",
            *map(str, objects),
            "-o",
            str(library),
            *tensorflow.link,
            *shlex.split(os.environ.get("LDFLAGS", "")),
        ]
    )


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX", ""))
    command = command or [name for name in ("c++", "g++", "clang++") if shutil.which(name)][:1]
    if not command or not shutil.which(command[0]):
        raise RuntimeError("tf_dynpool needs a C++17 compiler. Install g++, or set CXX to one.")
    return command


def _compile(unit: Unit, object_folder: Path) -> Path:
    target = object_folder / unit.variant / f"{unit.source.stem}.o"
    command = [
        *_compiler(),
        *COMMON_FLAGS,
        *unit.flags,
        *shlex.split(os.environ.get("CXXFLAGS", "")),
        "-MD",
        "-c",
        str(unit.source),
        "-o",
        str(target),
    ]
    record = target.with_suffix(".command")
    if not (record.exists() and record.read_text() == str(command) and _is_up_to_date(target)):
        target.parent.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)
        _run(command)
        record.write_text(str(command))
    return target


def _is_up_to_date(target: Path) -> bool:
    # The change time, since an installer may keep a header's modification time.
    try:
        rule = target.with_suffix(".d").read_text().replace("\\\n", " ")
        built = target.stat().st_mtime
        return all(os.stat(path).st_ctime < built for path in shlex.split(rule)[1:])
    except (FileNotFoundError, ValueError):
        return False


def _run(command: list[str]) -> None:
    print(shlex.join(command), flush=True)
    subprocess.run(command, check=True)
