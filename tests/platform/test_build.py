"""The build finds the TensorFlow of the environment that it installs into."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest
from absl.testing import parameterized

pytestmark = pytest.mark.cpu_only

ROOT = Path(__file__).parents[2]
PROGRAM = """
from build_support import find_tensorflow
try:
    print(find_tensorflow.build_requirements() or find_tensorflow.runtime_requirement())
except RuntimeError as error:
    print(error)
"""
# What pip's isolation does to the Python that runs a build.
HIDE_SITE_PACKAGES = "import sys; sys.path[:] = [p for p in sys.path if 'target' not in p]"


def pretend_to_install(folder, requirement):
    if requirement:
        name, version = requirement.split("==")
        metadata = folder / f"{name.replace('-', '_')}-{version}.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


class FindTensorFlowTest(parameterized.TestCase):
    @parameterized.parameters(
        (None, None, "['tensorflow>=2.20,<2.23', 'numpy<2.6']"),
        (None, "tensorflow==2.22.0", "tensorflow==2.22.*"),
        ("tensorflow-cpu==2.20.1", None, "tensorflow-cpu==2.20.*"),
        ("tensorflow==2.21.0", "tensorflow==2.22.0", "tensorflow==2.21.*"),
        ("tensorflow==2.19.0", None, "does not support TensorFlow 2.19.0. To install"),
        ("tensorflow==2.19.0", None, "does not support TensorFlow 2.19.0. To install", "1"),
        ("tensorflow==2.100.0", None, "2.100.0. To try it all the same, set TF_DYNPOOL_TRY_NEWER"),
        ("tensorflow==2.100.0", None, "tensorflow==2.100.*", "1"),
        ("tf-nightly==2.23.0.dev1", None, "tf-nightly==2.23.*", "1"),
        ("tf-nightly-cpu==2.23.0.dev1", None, "tf-nightly-cpu==2.23.*", "1"),
    )
    def test_under_isolation(self, in_target, in_build_environment, expected, try_newer=""):
        with tempfile.TemporaryDirectory() as folder:
            target, overlay = Path(folder, "target"), Path(folder, "pip-build-env-1")
            venv.create(target, symlinks=True)
            overlay.mkdir()
            (overlay / "sitecustomize.py").write_text(HIDE_SITE_PACKAGES)
            pretend_to_install(next(target.glob("lib/*/site-packages")), in_target)
            pretend_to_install(overlay, in_build_environment)
            printed = subprocess.check_output(
                [target / "bin" / "python", "-c", PROGRAM],
                cwd=ROOT,
                env={"PYTHONPATH": str(overlay), "TF_DYNPOOL_TRY_NEWER": try_newer},
                text=True,
            )
        self.assertIn(expected, printed)


class OtherSystemTest(parameterized.TestCase):
    @parameterized.parameters("darwin", "win32")
    def test_the_build_stops_when_pip_imports_its_backend(self, system):
        program = f"""import setuptools.build_meta, sys
sys.platform = {system!r}
import build_support.backend"""
        build = subprocess.run(
            [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True
        )
        self.assertEqual(build.returncode, 1)
        self.assertStartsWith(build.stderr, "tf_dynpool builds and runs only on Linux")
        self.assertIn(system, build.stderr)
