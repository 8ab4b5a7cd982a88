"""Builds the programs that check the CPU core. None of them needs TensorFlow."""

import contextlib
import fcntl
import os
from dataclasses import replace
from pathlib import Path
from unittest import mock

from build_support.compiler import INSTRUCTION_SETS, Unit, compile_units, core_units, link

OBJECTS = Path("build/objects")
FEATURES = {
    "baseline": set(),
    "avx2": {"avx2"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
}
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
AVAILABLE = [name for name, features in FEATURES.items() if features <= CPU_FLAGS]
VECTOR_BYTES = {"avx2": 32, "avx512": 64}

PROPERTIES = [
    *("random_case", "kernel_properties", "geometry_properties"),
    *("reference_geometry", "reference_taps", "reference_boxes", "reference_values"),
    *("reference_warps", "reference_unpool"),
]
CHECKS = "address,undefined,float-cast-overflow"
# The optimizer would make these builds five times as slow, and inline checks twice.
BUILDS = {
    "address": [
        *("-O0", "-g1", f"-fsanitize={CHECKS}", "-fsanitize-undefined-trap-on-error"),
        *("--param=asan-instrumentation-with-call-threshold=0", "-DDYNPOOL_GUARD_SCRATCH"),
    ],
    "thread": ["-O0", "-fsanitize=thread"],
    # Just as in the library.
    "optimized": [],
}


@contextlib.contextmanager
def building():
    """In the project's root, and alone, since test processes share object files."""
    before = os.getcwd()
    os.chdir(Path(__file__).parents[2])
    OBJECTS.mkdir(parents=True, exist_ok=True)
    try:
        with (OBJECTS / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        os.chdir(before)


def harness(*names):
    return [Unit(Path(f"tests/core/{name}.cc"), "harness", []) for name in names]


def _runnable(unit):
    """Swaps instructions that this CPU lacks for those it has, on vectors of the same width."""
    if unit.variant not in VECTOR_BYTES or unit.variant in AVAILABLE:
        return unit
    flags = [flag for flag in unit.flags if not flag.startswith("-m")]
    flags += INSTRUCTION_SETS[AVAILABLE[-1]]
    flags += [f"-DDYNPOOL_VECTOR_BYTES={VECTOR_BYTES[unit.variant]}", "-Wno-psabi"]
    return replace(unit, flags=flags)


def _build(name, main, flags, checks_flags=(), sets=INSTRUCTION_SETS):
    def instrumented(unit):
        if not flags or unit.variant not in ("core", *sets):
            return unit
        unit = _runnable(unit)
        return replace(unit, variant=f"{name}/{unit.variant}", flags=[*unit.flags, *flags])

    core = list(map(instrumented, core_units()))
    checks = harness(main, *PROPERTIES)
    if checks_flags:
        checks = [replace(unit, variant=f"{name}/harness", flags=checks_flags) for unit in checks]
    # The linker keeps the first copy of an inline function, which must be the core's checked one.
    target = Path("build/core", "_".join([name, *sets]) if main == "check" else name)
    link(target, compile_units(core + checks, OBJECTS), ["-pthread", *flags, *checks_flags])
    return target.resolve()


def check(name, sets):
    """tests/core/check.cc, around the core in one of BUILDS for these instruction sets."""
    return _build(name, "check", BUILDS[name], sets=sets)


def check_for_aarch64():
    """The same around the core as an AArch64 machine would build it."""
    target = Path("build/core/aarch64")
    # The compiler remarks on each change that its calling conventions have ever had.
    with mock.patch.dict(os.environ, CXX="aarch64-linux-gnu-g++ -Wno-psabi"):
        units = core_units({"baseline": []}) + harness("check", *PROPERTIES)
        link(target, compile_units(units, OBJECTS / "aarch64"), ["-pthread", "-static"])
    return target.resolve()


def fuzzer():
    flags = ["-O0", "-g1", f"-fsanitize=fuzzer,{CHECKS}", "-fno-sanitize-recover=all"]
    # Arithmetic would drown the comparisons of sizes, and takes most of the time to trace.
    flags += ["-DDYNPOOL_GUARD_SCRATCH", "-fno-sanitize-coverage=trace-cmp,stack-depth"]
    return _build("fuzzer", "fuzz", flags, ["-g1"])
