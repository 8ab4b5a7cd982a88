"""Builds the stand-in's libraries, and a copy of the package whose CUDA kernels are emulated."""

import contextlib
import os
import tempfile
from pathlib import Path

from core.programs import OBJECTS, building
from cuda.programs import EMULATED

from build_support import compiler, find_tensorflow
from build_support.compiler import Unit, as_one, compile_units, link, sources
from build_support.find_cuda import Choice, Toolkit

ROOT = Path(__file__).resolve().parents[2]
HERE = Path("tests/stand_in")
FOLDER = ROOT / "build/stand_in"
# TensorFlow uses no GPU unless it can open them all.
LIBRARIES = [
    *("libcudart.so.12", "libnvidia-ml.so.1", "libcudnn.so.9", "libcublas.so.12"),
    *("libcublasLt.so.12", "libcufft.so.11", "libcusolver.so.11", "libcusparse.so.12"),
]
XLA_FLAGS = [
    "--xla_dump_emitter_re=llvm",
    "--xla_gpu_autotune_level=0",
    "--xla_gpu_enable_command_buffer=",
]
# XLA then generates the kernels that it would take from cuDNN, cuBLAS, Triton and CUB.
WITHOUT_LIBRARIES = [
    "--xla_disable_hlo_passes=conv-rewriter,triton-softmax-rewriter,fusion-dispatch-pipeline",
    "--xla_gpu_enable_triton_gemm=false",
    "--xla_gpu_gemm_rewrite_size_threshold=1000000000",
    "--xla_gpu_enable_cub_radix_sort=false",
]


def cuda_headers(tensorflow):
    return f"{tensorflow.compile[0]}/third_party/gpus/cuda/include"


def build():
    tensorflow = find_tensorflow.build_flags()
    headers = cuda_headers(tensorflow)
    paths = [HERE / f"{name}.cc" for name in ("devices", "driver", "stock_kernels")]
    units = [Unit(path, "stand_in", [headers]) for path in [*paths, Path("tests/cuda/emulator.cc")]]
    driver = FOLDER / "libcuda.so.1"
    # TensorFlow has stubs of the same names.
    flags = ["-shared", f"-Wl,-Bsymbolic,-soname,{driver.name}"]
    link(driver, compile_units(units, OBJECTS), flags)

    renamed = ["-DRun=UncheckedRun", "-DRunCompiled=UncheckedRunCompiled"]
    kernels = as_one(
        [*sources("cc/core/cuda/**/*.c[cu]"), HERE / "checked_calls.cc"],
        "stand_in",
        [*compiler.CORE_FLAGS, *EMULATED, "-g0", "-Wno-maybe-uninitialized", *renamed],
    )
    name = f"libtf_dynpool.tf{find_tensorflow.locate().minor_version}.so"
    defines = Choice(Toolkit(Path(), "0.0", "", (90,), Path(), Path())).defines
    cuda = compiler.Cuda(defines, [kernels], [str(driver)])
    compiler.build_library(FOLDER / "tf_dynpool" / name, OBJECTS, tensorflow, cuda)

    links = {FOLDER / name: driver for name in LIBRARIES}
    for path in (ROOT / "tf_dynpool").iterdir():
        if path.suffix != ".so" and path.name != "__pycache__":
            links[FOLDER / "tf_dynpool" / path.name] = path
    for path, target in links.items():
        path.unlink(missing_ok=True)
        path.symlink_to(target)


@contextlib.contextmanager
def environment():
    """Yields the variables under which Python's TensorFlow finds a GPU."""
    with building():
        build()
    with tempfile.TemporaryDirectory() as dumps:
        yield os.environ | {
            "STAND_IN": str(FOLDER),
            "STAND_IN_DUMPS": dumps,
            "LD_LIBRARY_PATH": str(FOLDER),
            "PYTHONPATH": os.pathsep.join(map(str, [ROOT / HERE / "site", ROOT / "tests", ROOT])),
            "XLA_FLAGS": " ".join(
                [*XLA_FLAGS, *WITHOUT_LIBRARIES, os.environ.get("XLA_FLAGS", "")]
            ),
        }
