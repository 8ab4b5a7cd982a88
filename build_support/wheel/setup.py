"""Packs libraries that are already built. scripts/build-wheel uses this as its setup.py."""

from typing import Any

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel


class WithLibraries(Distribution):
    def has_ext_modules(self) -> bool:
        return True

    def parse_config_files(self, *args: Any, **kwargs: Any) -> None:
        super().parse_config_files(*args, **kwargs)
        self.package_data["tf_dynpool"].append("*.so")


class BuildWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


# TensorFlow is left out, since pip cannot be told that `tensorflow` or `tensorflow-cpu` will do.
# build_support/find_tensorflow.py has the reason for the bound on NumPy.
setup(
    install_requires=["keras>=3.10", "numpy<2.6", "absl-py"],
    distclass=WithLibraries,
    cmdclass={"bdist_wheel": BuildWheel},
)
