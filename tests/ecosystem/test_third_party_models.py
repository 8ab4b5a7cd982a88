"""Models from other projects give eager's results through `bucketed`, as the docs' table says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from absl.testing import parameterized
from core.programs import building
from ecosystem import zoo
from support.processes import ROOT

pytestmark = pytest.mark.cpu_only

LONG_CASES = "test_model"
MINOR = tf.__version__.rpartition(".")[0]
# KerasHub 0.32 does not import on Keras 3.16, and Transformers 5 has no TensorFlow models. These go
# without their dependencies, since KerasHub's would replace TensorFlow.
PACKAGES = [
    *("keras==3.15.*", "keras-hub==0.32.*", f"tf-keras=={MINOR}.*", "transformers==4.57.*"),
    *("huggingface-hub<1", "tokenizers==0.22.*", "safetensors", "regex", "pyyaml", "tqdm"),
    *("kagglehub", "kagglesdk", "filelock", "fsspec"),
]
FOLDER = ROOT / f"build/zoo-{MINOR}"
MODELS = [(source, name) for source, models in zoo.MODELS.items() for name in models]
# What the others print is "bucketed".
EXCEPTIONS = {
    ("KerasHub", "FNet"): "FFT2D of a length that varies",
    ("Transformers", "Longformer"): "stock cannot compile it",
    ("Transformers", "Swin"): "stock cannot compile it",
}


def install():
    with building():
        if not FOLDER.exists():
            command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *PACKAGES]
            subprocess.run([*command, "--target", FOLDER], check=True)


class ZooTest(parameterized.TestCase):
    @parameterized.named_parameters((" ".join(model), *model) for model in MODELS)
    def test_model(self, source, name):
        install()
        done = subprocess.run(
            [sys.executable, zoo.__file__, source, name],
            env=os.environ | {"PYTHONPATH": str(FOLDER), "HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr[-4000:])
        outcome = done.stdout.splitlines()[-1]
        self.assertRegex(outcome, EXCEPTIONS.get((source, name), "^bucketed$"))

    def test_the_docs_list_the_bucketed_ones(self):
        page = Path(ROOT, "docs/buckets.md").read_text()
        for source in zoo.MODELS:
            listed = re.search(rf"^\| `?{source}`?[^|]*\| ([^|]*) \|", page, re.MULTILINE)[1]
            names = [name for name in zoo.MODELS[source] if (source, name) not in EXCEPTIONS]
            self.assertCountEqual(listed.split(", "), names)
