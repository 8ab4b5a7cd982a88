"""Under TF_USE_LEGACY_KERAS, the layers work or say why they cannot."""

import functools
import subprocess
import sys

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.processes import ROOT, run_python

pytestmark = pytest.mark.cpu_only

PROGRAM = """
    import keras, tensorflow as tf, tf_keras as old, tf_dynpool as dp

    x = tf.ones([1, 4, 4, 3])
    layer = dp.layers.RandomResize([8])

    def functional(library, layer):
        images = library.Input([4, 4, 3])
        return library.Model(images, layer(images))

    class Silent(old.Model):
        def call(self, x, training=None):
            return layer(x)

    class Explicit(old.Model):
        def call(self, x, training=None):
            return layer(x, training=bool(training))

    for name, make in {
        "functional": lambda: functional(old, layer),
        "sequential": lambda: old.Sequential([layer]),
        "silent": Silent,
        "explicit": Explicit,
        "keras 3": lambda: functional(keras, layer),
        "function": lambda: functional(old, old.layers.Lambda(lambda x: dp.resize(x, [8, 8]))),
    }.items():
        try:
            model = make()
            print(name, [model(x, training=flag).shape[1] for flag in (True, False)], sep=": ")
        except TypeError as error:
            print(name, " ".join(str(error).split()), sep=": ")
"""


@functools.cache
def folder_with_keras_2():
    """It is kept apart, since installing it would pin TensorFlow's version."""
    version = tf.__version__.rpartition(".")[0]
    folder = ROOT / f"build/tf-keras-{version}"
    if not (folder / "tf_keras").exists():
        install = "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder
        subprocess.run([sys.executable, "-m", *install, f"tf-keras=={version}.*"], check=True)
    return str(folder)


class Keras2Test(parameterized.TestCase):
    def test_layers_work_or_refuse(self):
        printed = run_python(PROGRAM, search=[folder_with_keras_2()], TF_USE_LEGACY_KERAS="1")
        outcomes = dict(line.split(": ", 1) for line in printed.splitlines())
        self.assertIn("input comes from Keras 2", outcomes["functional"])
        self.assertIn("must be an instance of class Layer", outcomes["sequential"])
        self.assertIn("training=bool(training)", outcomes["silent"])
        self.assertEqual(outcomes["explicit"], "[8, 4]")
        self.assertEqual(outcomes["keras 3"], "[8, 4]")
        self.assertEqual(outcomes["function"], "[8, 8]")
