"""Finds the TensorFlow of the environment that pip installs into.

pip runs a build with that environment's Python, but hides its packages through
environment variables. A child process without those variables sees them again.
"""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SUPPORTED_VERSIONS = ("2.20", "2.21", "2.22")
SUPPORTED = "tensorflow>=2.20,<2.23"
# TensorFlow 2.22 accepts NumPy 2.6 in its metadata, but fails to import with it.
NUMPY = "numpy<2.6"

_FIND_DISTRIBUTION = """
import importlib.metadata, json
def version(name):
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None
names = ["tensorflow", "tensorflow-cpu", "tensorflow-aarch64", "tensorflow-rocm"]
names += ["tf-nightly", "tf-nightly-cpu"]
print(json.dumps(next(([name, version(name)] for name in names if version(name)), None)))
"""

_READ_FLAGS = """
import json, tensorflow as tf
flags = [tf.sysconfig.get_compile_flags(), tf.sysconfig.get_link_flags()]
print(json.dumps([tf.__version__, *flags, tf.test.is_built_with_cuda()]))
"""


@dataclass(frozen=True)
class TensorFlow:
    distribution: str
    version: str
    environ: dict[str, str]

    @property
    def minor_version(self) -> str:
        return ".".join(self.version.split(".")[:2])


@dataclass(frozen=True)
class Flags:
    version: str
    compile: list[str]
    link: list[str]
    has_cuda: bool


def _ask(program: str, environ: dict[str, str], python: Path = Path(sys.executable)) -> Any:
    answer = subprocess.run([python, "-c", program], env=environ, capture_output=True, text=True)
    if answer.returncode != 0:
        raise RuntimeError(f"Could not inspect TensorFlow with {python}:\n{answer.stderr}")
    return json.loads(answer.stdout.splitlines()[-1])


def _without_isolation() -> dict[str, str]:
    environ = dict(os.environ)
    if "pip-build-env-" in environ.get("PYTHONPATH", ""):
        del environ["PYTHONPATH"]
        environ.pop("PYTHONNOUSERSITE", None)
    return environ


def _check_version(tensorflow: TensorFlow) -> None:
    own, newest = (
        [int(part) for part in version.split(".")]
        for version in (tensorflow.minor_version, SUPPORTED_VERSIONS[-1])
    )
    may_try = own > newest and os.environ.get("TF_DYNPOOL_TRY_NEWER") == "1"
    if tensorflow.minor_version not in SUPPORTED_VERSIONS and not may_try:
        raise RuntimeError(
            f"tf_dynpool does not support TensorFlow {tensorflow.version}. "
            + "To try it all the same, set TF_DYNPOOL_TRY_NEWER=1. " * (own > newest)
            + f'To install one that it does: pip install "{SUPPORTED}"'
        )


@functools.cache
def _find() -> TensorFlow | None:
    """The target environment's TensorFlow, or else the one brought in for the build."""
    for environ in (_without_isolation(), dict(os.environ)):
        if found := _ask(_FIND_DISTRIBUTION, environ):
            tensorflow = TensorFlow(found[0], found[1], environ)
            _check_version(tensorflow)
            return tensorflow
    return None


def locate() -> TensorFlow:
    tensorflow = _find()
    if tensorflow is None:
        raise RuntimeError(f'tf_dynpool needs TensorFlow to build: pip install "{SUPPORTED}"')
    return tensorflow


def build_requirements() -> list[str]:
    return [] if _find() else [SUPPORTED, NUMPY]


def runtime_requirement() -> str:
    tensorflow = locate()
    # A pre-release sorts before its release, so `~=2.22.0` would exclude it.
    return f"{tensorflow.distribution}=={tensorflow.minor_version}.*"


def build_flags() -> Flags:
    return flags_of(Path(sys.executable), locate().environ)


def flags_of(python: Path, environ: dict[str, str]) -> Flags:
    """Returns the flags of the TensorFlow that an interpreter imports."""
    version, compile_flags, link_flags, has_cuda = _ask(_READ_FLAGS, environ, python)
    include = next(flag[2:] for flag in compile_flags if flag.startswith("-I"))
    # As system headers, so that our warning flags judge only our own code.
    folders = ["", "/external/highwayhash", "/external/farmhash_archive/src"]
    return Flags(
        version,
        [f"-isystem{include}{folder}" for folder in folders]
        + [flag for flag in compile_flags if not flag.startswith("-I")],
        [*link_flags, "-l:libtensorflow_cc.so.2"],
        has_cuda,
    )
