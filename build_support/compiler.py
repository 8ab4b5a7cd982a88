"""Compiles and links the op library with nothing but a C++ compiler, and nvcc if there is one."""

import os
import platform
import shlex
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from build_support import find_compiler
from build_support.find_compiler import flags_in
from build_support.find_cuda import Choice, Toolkit
from build_support.find_tensorflow import Flags

# A fused multiply-add rounds differently from stock TensorFlow. Its headers must
# see NDEBUG, as they did when it was built.
COMMON_FLAGS = ["-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off", "-I."]
CORE_FLAGS = ["-fvisibility=hidden", "-fno-exceptions"]

# From the least demanding up. The linker keeps the first copy of a standard
# library function that several objects share, so this order is the link order.
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    # Only rare types and CPUs take it. This saves a third of its build, for a tenth of its speed.
    INSTRUCTION_SETS["baseline"] = ["-O1", "-ftree-slp-vectorize", "-fstrict-aliasing"]
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mf16c"]

CORE = ["cc/core/call/*.cc", "cc/core/geometry/*.cc", "cc/core/cpu/**/*.cc", "cc/host/*.cc"]
KERNELS = "cc/core/cpu/**/*.simd.cc"


@dataclass(frozen=True)
class Unit:
    source: Path
    variant: str
    flags: list[str]
    # The command that compiles it, if that is not the C++ compiler with our flags.
    command: list[str] | None = None


@dataclass(frozen=True)
class Cuda:
    """Its part in the library."""

    defines: list[str]
    units: list[Unit]
    link_flags: list[str]

    @staticmethod
    def of(choice: Choice) -> "Cuda":
        if choice.toolkit is None:
            return Cuda(choice.defines, [], [])
        return Cuda(choice.defines, cuda_units(choice.toolkit), choice.toolkit.link_flags)


def sources(*patterns: str) -> list[Path]:
    found = [sorted(Path().glob(pattern)) for pattern in patterns]
    if not all(found):
        raise RuntimeError(f"One of {patterns} matches no source. Build in the project's root.")
    return [path for paths in found for path in paths]


def as_one(paths: Iterable[Path], variant: str, flags: list[str]) -> Unit:
    """Files that are compiled together share the time for headers and templates."""
    *others, last = paths
    includes = [f"-include{path}" for path in others]
    return Unit(last, variant, [*flags, *includes])


def core_units(instruction_sets: dict[str, list[str]] = INSTRUCTION_SETS) -> list[Unit]:
    """The core and its host: plain files once, and the kernels once per instruction set."""
    kernels = sources(KERNELS)
    units = [as_one([path for path in sources(*CORE) if path not in kernels], "core", CORE_FLAGS)]
    for name, flags in instruction_sets.items():
        units.append(as_one(kernels, name, [*CORE_FLAGS, *flags, f"-DDYNPOOL_ISA={name}"]))
    return units


def cuda_units(toolkit: Toolkit) -> list[Unit]:
    """The core's CUDA kernels, and the plain C++ that plans their launches."""
    return [
        *(Unit(path, "cuda", [], toolkit.command) for path in sources("cc/core/cuda/**/*.cu")),
        *(Unit(path, "cuda", CORE_FLAGS) for path in sources("cc/core/cuda/*.cc")),
    ]


def adapters(has_cuda: bool) -> list[str]:
    """The sources that need TensorFlow's headers."""
    folders = ["ffi", "tensorflow", *(f"tensorflow/xla{s}" for s in ("", "/portable", "/bounded"))]
    folders += ["ffi/cuda", "tensorflow/cuda"] * has_cuda
    return [f"cc/{folder}/*.cc" for folder in folders]


def build_library(
    library: Path, object_folder: Path, tensorflow: Flags, cuda: Cuda, others: Iterable[Unit] = ()
) -> None:
    # Nothing in them is worth the time of more optimizing.
    flags = ["-O1", *tensorflow.compile]
    units = [
        as_one(sources(*adapters(bool(cuda.units))), f"adapters-{tensorflow.version}", flags),
        *others,
    ]
    # Plain objects precede those for wider instruction sets.
    units += [Unit(Path("cc/build_facts.cc"), "facts", cuda.defines), *cuda.units, *core_units()]
    # The library need only name TensorFlow's, and the linker takes 20 seconds to read those. Empty
    # ones of the same names take their place.
    names = [flag.removeprefix("-l:") for flag in tensorflow.link if flag.startswith("-l:")]
    empty_libraries = [object_folder / name for name in names]
    for path in empty_libraries:
        link(path, [], ["-shared", "-xc++", os.devnull, f"-Wl,-soname,{path.name}"])
    needed = ["-Wl,--no-as-needed", *map(str, empty_libraries), *cuda.link_flags]
    link(library, compile_units(units, object_folder), ["-shared", *needed])


def compile_units(units: list[Unit], object_folder: Path) -> list[Path]:
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        # The largest start first, so that no core waits long for the last.
        order = sorted(
            units[::-1],
            key=lambda unit: (
                not unit.variant.startswith("adapters"),
                ".simd" not in unit.source.name,
            ),
        )
        list(pool.map(lambda unit: _compile(unit, _object_of(unit, object_folder)), order))
    return [_object_of(unit, object_folder) for unit in units]


def link(target: Path, objects: list[Path], flags: list[str]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    inputs = [*map(str, objects), *flags, *flags_in("LDFLAGS")]
    _run([*find_compiler.command(), "-o", str(target), *inputs])


def _object_of(unit: Unit, object_folder: Path) -> Path:
    return object_folder / unit.variant / unit.source.with_suffix(".o")


def _compile(unit: Unit, target: Path) -> None:
    flags = [*COMMON_FLAGS, *unit.flags, *flags_in("CXXFLAGS")]
    command = unit.command or [*find_compiler.command(), *flags]
    command = [*command, "-MD", "-c", str(unit.source), "-o", str(target)]
    record = target.with_suffix(".command")
    if not (record.exists() and record.read_text() == str(command) and _is_up_to_date(target)):
        target.parent.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)
        _run(command)
        record.write_text(str(command))


def _is_up_to_date(target: Path) -> bool:
    # The change time, since an installer may keep a header's modification time.
    try:
        rule = target.with_suffix(".d").read_text().replace("\\\n", " ")
        built = target.stat().st_mtime
        return all(os.stat(path).st_ctime < built for path in shlex.split(rule.partition(":")[2]))
    except (FileNotFoundError, ValueError):
        return False


def _run(command: list[str]) -> None:
    print(shlex.join(command), flush=True)
    subprocess.run(command, check=True)
