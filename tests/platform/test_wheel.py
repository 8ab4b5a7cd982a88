"""One wheel installs without a compiler, and works beside every supported TensorFlow."""

import os
import subprocess
import tempfile
import venv
import zipfile
from pathlib import Path

import pytest
from absl.testing import parameterized
from support.processes import ROOT

from build_support.find_tensorflow import SUPPORTED_VERSIONS

pytestmark = [pytest.mark.long, pytest.mark.cpu_only]

REPORT = """
import tf_dynpool as dp
info = dp.build_info()
print(info["tensorflow"], info["library"], info["cuda"])
"""


class WheelTest(parameterized.TestCase):
    def build(self):
        """The script fails unless auditwheel accepts the wheel."""
        subprocess.run([ROOT / "scripts/build-wheel"], check=True)
        (wheel,) = ROOT.glob("dist/*manylinux*.whl")
        self.assertLess(wheel.stat().st_size, 100e6)
        # auditwheel would have copied in any other library that a system may lack.
        libraries = [name for name in zipfile.ZipFile(wheel).namelist() if ".so" in name]
        expected = [f"tf_dynpool/libtf_dynpool.tf{version}.so" for version in SUPPORTED_VERSIONS]
        self.assertCountEqual(libraries, expected)
        return wheel

    def test_it_keeps_working_while_tensorflow_changes(self):
        wheel = self.build()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        venv.create(folder, with_pip=True)
        # No compiler is on this PATH, and the checkout is not on Python's.
        environ = os.environ | {"PATH": str(folder / "bin"), "PYTHONPATH": "", "CXX": "none"}

        def python(*arguments):
            command = [folder / "bin/python", *arguments]
            return subprocess.check_output(command, cwd=folder, env=environ, text=True)

        install = "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"
        python(*install, wheel)
        for distribution in ("tensorflow-cpu", "tensorflow"):
            for version in SUPPORTED_VERSIONS:
                python(*install, f"{distribution}=={version}.*")
                python("-m", "tf_dynpool")
                tensorflow, library, cuda = python("-c", REPORT).split()
                self.assertStartsWith(tensorflow, version)
                self.assertTrue(Path(library).is_relative_to(folder), library)
                self.assertEqual(cuda, "12.9")
            python("-m", "pip", "uninstall", "--yes", distribution)
