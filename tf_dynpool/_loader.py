"""Finds the op library that was built for the running TensorFlow, and loads it."""

import contextlib
import ctypes
import importlib.metadata
import json
import os
import shlex
import sys
import urllib.parse
import warnings
from pathlib import Path

import tensorflow as tf

# Symbolic links are not resolved, since Bazel puts the library beside links to the sources.
_PACKAGE = Path(__file__).absolute().parent
_PREFIX = "libtf_dynpool.tf"
_DRIVER_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so")
_NVCC_HOME = "~/.cache/tf_dynpool/nvcc"
# These packages work with every NVIDIA driver that TensorFlow works with.
_NVCC_PACKAGES = "cuda-version=12.9 cuda-nvcc-impl cuda-cudart-static cuda-cudart-dev gxx=13"


def _source() -> str:
    """Returns the path or URL at which pip can find this package's source again."""
    if (_PACKAGE.parent / "cc" / "core").is_dir():
        return str(_PACKAGE.parent)
    for distribution in importlib.metadata.distributions(
        path=[str(_PACKAGE.parent)], name="tf_dynpool"
    ):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
        if "dir_info" in origin:
            return urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path)
    return "path/to/tf_dynpool/source"


def _rebuild_command() -> str:
    command = [sys.executable, "-m", "pip", "install", "--force-reinstall", "--no-deps"]
    return shlex.join([*command, "--no-cache-dir", _source()])


def _build_error(problem: str) -> ImportError:
    return ImportError(
        f"{problem} To build it for TensorFlow {tf.__version__}, run:\n\n    {_rebuild_command()}\n"
    )


def _find_library() -> Path:
    # TensorFlow's C++ interface changes between minor versions, and a library for
    # another one may crash the process as it loads.
    minor_version = ".".join(tf.__version__.split(".")[:2])
    built = {path.stem.removeprefix(_PREFIX): path for path in _PACKAGE.glob(f"{_PREFIX}*.so")}
    if not built:
        raise _build_error(f"tf_dynpool's compiled library is missing from {_PACKAGE}.")
    if minor_version not in built:
        raise _build_error(
            f"tf_dynpool was built for TensorFlow {', '.join(sorted(built))}, "
            f"but TensorFlow {tf.__version__} is installed."
        )
    return built[minor_version]


def _call(function_name: str) -> str | None:
    """Calls a function of the library that returns text. An empty string becomes None."""
    function = ctypes.CDLL(str(_library))[function_name]
    function.restype = ctypes.c_char_p
    return function().decode() or None


def operation_rows() -> list[list[str]]:
    """Returns a row for each op: its name, its family, its role, and the names of its data."""
    return [row.split() for row in str(_call("tf_dynpool_operations")).splitlines()]


def _cuda_of_the_driver() -> int:
    """Returns the major CUDA version that the driver supports, or 0 without a driver."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def _way_to_cuda() -> str:
    obstacle = _call("tf_dynpool_cuda_obstacle")
    if obstacle == "gpu":
        return "They need compute capability 7.0, which this GPU lacks."
    rebuild = f"TF_DYNPOOL_CUDA=require {_rebuild_command()}"
    # The rebuild fetches nvcc from PyPI, which has no nvcc older than CUDA 13.
    if obstacle is None and _cuda_of_the_driver() >= 13:
        return f"To add them:\n\n    {rebuild}\n"
    return (
        "To add them, get a compiler that suits this machine, with conda or micromamba:\n\n"
        f"    conda create --yes --prefix {_NVCC_HOME} --channel conda-forge {_NVCC_PACKAGES} && "
        f"NVCC={_NVCC_HOME}/bin/nvcc {rebuild}\n"
    )


def _warn_of_an_unused_gpu() -> None:
    # Asking TensorFlow for its GPUs would start the driver, after which a fork is unsafe.
    has_gpu = tf.test.is_built_with_cuda() and any(map(os.path.exists, _DRIVER_FILES))
    is_wanted = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    if has_gpu and is_wanted and os.environ.get("TF_DYNPOOL_CUDA", "").lower() != "skip":
        warnings.warn(
            "tf_dynpool was built without CUDA kernels, so TensorFlow will copy its tensors to "
            f"the host and back. Set TF_DYNPOOL_CUDA=skip to accept that. {_way_to_cuda()}",
            stacklevel=2,
        )


def build_info() -> dict[str, str | None]:
    """Describes the library that is loaded.

    >>> sorted(dp.build_info())
    ['cpu', 'cuda', 'cuda_architectures', 'library', 'tensorflow']

    Returns:
      `tensorflow`, the version that the library is loaded into; `cpu`, the
      instruction set in use ("baseline", "avx2" or "avx512"); `cuda`, the version
      of nvcc, and `cuda_architectures`, such as "sm_80 sm_90 PTX", which are both
      None in a build without CUDA kernels; and the path of the `library`.
    """
    return {
        "tensorflow": tf.__version__,
        "cpu": _call("tf_dynpool_instruction_set"),
        "cuda": _call("tf_dynpool_cuda_version"),
        "cuda_architectures": _call("tf_dynpool_cuda_architectures"),
        "library": str(_library),
    }


_library = _find_library()
try:
    ops = tf.load_op_library(str(_library))
except tf.errors.NotFoundError as error:
    raise _build_error(f"tf_dynpool's compiled library did not load: {error.message}.") from error
if _setting_error := _call("tf_dynpool_setting_error"):
    raise ImportError(_setting_error)
if build_info()["cuda"] is None:
    _warn_of_an_unused_gpu()
