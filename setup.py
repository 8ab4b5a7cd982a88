"""Builds the op library against the TensorFlow that the package will run with."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

from build_support import compiler, find_cuda, find_tensorflow


class BuildOpLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        # The loader reads the version from the name, before it loads anything.
        return f"{Path(*fullname.split('.'))}.tf{find_tensorflow.locate().minor_version}.so"

    def build_extension(self, ext: Extension) -> None:
        library = Path(self.get_ext_fullpath(ext.name))
        for stale in library.parent.glob("*.so"):
            stale.unlink()
        objects = Path("build", "objects")
        # Importing TensorFlow takes as long as compiling the first of these.
        with ThreadPoolExecutor() as pool:
            plain_core = pool.submit(compiler.compile_units, compiler.core_units()[:1], objects)
            tensorflow = find_tensorflow.build_flags()
            plain_core.result()
        cuda = compiler.Cuda.of(find_cuda.choose(tensorflow.has_cuda))
        compiler.build_library(library, objects, tensorflow, cuda)
        # Python imports the checkout, not the installed copy, when it is started there.
        beside_sources = Path("tf_dynpool", library.name)
        beside_sources.unlink(missing_ok=True)
        shutil.copy(library, beside_sources)


class BuildWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        # The library does not use Python's C interface.
        return "py3", "none", super().get_tag()[2]


setup(
    install_requires=[
        find_tensorflow.runtime_requirement(),
        "keras>=3.10",
        find_tensorflow.NUMPY,
        "absl-py",
    ],
    ext_modules=[Extension("tf_dynpool.libtf_dynpool", sources=[])],
    cmdclass={"build_ext": BuildOpLibrary, "bdist_wheel": BuildWheel},
)
