"""The setuptools backend, plus a TensorFlow to build against if the target has none."""

from typing import Any

from setuptools.build_meta import *  # noqa: F403

from build_support import find_tensorflow

Settings = dict[str, Any] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return find_tensorflow.build_requirements()


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return find_tensorflow.build_requirements()


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return find_tensorflow.build_requirements()
