"""The setuptools backend, plus a TensorFlow and an nvcc to build with, if the target has none."""

from typing import Any

from setuptools.build_meta import *  # noqa: F403

from build_support import find_compiler, find_cuda, find_tensorflow

# Before pip downloads a TensorFlow for the build.
find_compiler.require_linux()

Settings = dict[str, Any] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    if tensorflow := find_tensorflow.build_requirements():
        return tensorflow + find_cuda.build_requirements()
    is_for_cpus = find_tensorflow.locate().distribution.endswith("-cpu")
    return [] if is_for_cpus else find_cuda.build_requirements()


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return get_requires_for_build_wheel()


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return find_tensorflow.build_requirements()
