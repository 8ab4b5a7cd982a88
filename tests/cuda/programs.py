"""Builds the programs that check the CUDA kernels. None of them needs TensorFlow."""

from dataclasses import replace
from pathlib import Path

from core.programs import OBJECTS, harness

from build_support.compiler import CORE_FLAGS, Unit, compile_units, core_units, cuda_units, link

HERE = Path("tests/cuda")
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SANITIZERS.append("-fsanitize-undefined-trap-on-error")
# Calls in place of inline checks halve the time to compile.
SANITIZERS.append("--param=asan-instrumentation-with-call-threshold=0")
EMULATED = [f"-include{HERE}/emulated_launch.h", "-Wno-unknown-pragmas", "-O1", "-g1"]
SANITIZED = [*CORE_FLAGS, *EMULATED, *SANITIZERS, "-x", "c++"]


def _harness(*names, flags=()):
    return [Unit(HERE / f"{name}.cc", "cuda_harness", list(flags)) for name in names]


def _emulated_kernels():
    sources = sorted(Path("cc/core/cuda").rglob("*.c[cu]"))
    units = [Unit(source, "emulated", SANITIZED) for source in sources]
    return [*units, Unit(HERE / "emulator.cc", "emulated", EMULATED)]


def emulated_check(target, planted=None):
    """The check with the kernels' own source on the host, under sanitizers.

    `planted` is a folder that holds changed copies of headers, for the window maximum alone.
    """
    units = _emulated_kernels()
    if planted:
        changed = {
            "variant": f"planted/{planted.name}",
            "flags": ["-iquote", str(planted), *SANITIZED, "-O0"],
        }
        units = [replace(u, **changed) if u.source.stem == "window_max" else u for u in units]
    units += (
        _harness("check", "verdict", "emulator_backend")
        + harness("random_case", "reference_warps", "reference_unpool")
        + core_units()
    )
    link(target, compile_units(units, OBJECTS), SANITIZERS)
    return target


def step_counter(target):
    """The program of steps.cc. It shares all objects with the check but the kernels of crops."""
    counted = [*CORE_FLAGS, *EMULATED, "-fsanitize-coverage=trace-pc", "-x", "c++"]
    units = [
        replace(unit, variant="counted", flags=counted)
        if unit.source.stem in ("crop", "box_tables")
        else unit
        for unit in _emulated_kernels()
    ]
    units += _harness("steps", "emulator_backend") + core_units()
    link(target, compile_units(units, OBJECTS), SANITIZERS)
    return target


def gpu_programs(toolkit, ffi_headers, folder):
    """The check for a GPU, and the library through which Python reaches the kernels."""
    check = _harness("check") + _harness("gpu_backend", flags=[f"-isystem{toolkit.root}/include"])
    probe = [*_harness("probe"), Unit(Path("benchmarks/any_call.cc"), "harness", [])]
    if ffi_headers:
        probe.append(Unit(Path("cc/ffi/cuda/handler.cc"), "harness", [f"-isystem{ffi_headers}"]))
    shared = [replace(unit, variant="gpu") for unit in cuda_units(toolkit)]
    shared += (
        _harness("verdict")
        + harness("random_case", "reference_warps", "reference_unpool")
        + core_units()
    )
    objects = compile_units(check + probe + shared, OBJECTS)
    programs = folder / "check", folder / "libprobe.so"
    link(programs[0], objects[:2] + objects[-len(shared) :], toolkit.link_flags)
    link(programs[1], objects[2:], ["-shared", *toolkit.link_flags])
    return programs
