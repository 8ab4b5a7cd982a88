"""A model that was trained with our ops runs without them, in TensorFlow, TFLite and ONNX."""

import functools
import tempfile
from importlib.util import find_spec

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.processes import run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "without_the_package_(?!tensorflow_dynamic)"
# Each leaves the result for `x` in `y`, from the SavedModel in `folder`.
RUNTIMES = {
    "tensorflow": """
        loaded = tf.saved_model.load(folder)
        y = loaded.serve(x)
    """,
    "ai_edge_litert": """
        from ai_edge_litert.interpreter import Interpreter
        content = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        runner = Interpreter(model_content=content).get_signature_runner()
        (y,) = runner(images=x).values()
    """,
    "tf2onnx": """
        import onnxruntime, runpy
        sys.argv[1:] = ["--saved-model", folder, "--output", folder + "/model.onnx"]
        runpy.run_module("tf2onnx.convert", run_name="__main__")
        (y,) = onnxruntime.InferenceSession(folder + "/model.onnx").run(None, {"images": x})
    """,
}


class Unusual(keras.Layer):
    """What no stock pool or resize does in all three runtimes."""

    def call(self, x):
        x = dp.max_pool2d(x, 3, 1, "VALID", dilations=2, ceil_mode=True)
        x = dp.avg_pool2d(x, 3, 2, [[0, 0], [1, 1], [2, 0], [0, 0]], count_include_pad=True)
        x = dp.resize(x, [9, 7], "lanczos3", antialias=True)
        x = dp.min_pool2d(dp.resize_with_pad(x, 10, 12, fill_value=0.5), 2, 1, "SAME")
        x = dp.crop_and_resize(x, [[0.9, 0.1, 0.2, 1.1], [0, 0, 1, 1]], [1, 0], [11, 9])
        return dp.roi_align(x, [[0.3, 1, 10, 8.2], [-2, 0.4, 7, 12]], [0, 1], [9, 7])


@functools.cache
def trained_model(size):
    model = keras.Sequential(
        [
            keras.Input([*size, 3], name="images"),
            dp.layers.RandomResize([24, 32]),
            keras.layers.Conv2D(4, 3),
            dp.layers.UpSampling2D((1, 2), interpolation="bicubic"),
            dp.layers.MaxPooling2D(3, 2, "same"),
            dp.layers.AdaptiveAveragePooling2D((9, 11)),
            dp.layers.Resizing(20, 17),
            dp.layers.RandomResizedCrop(18, 19),
            Unusual(),
            dp.layers.AveragePooling2D(2, 1, "same"),
            dp.layers.Resizing(12, 12, "nearest"),
            dp.layers.SpatialPyramidPooling2D([1, 5]),
            keras.layers.Dense(5),
        ]
    )
    model.compile("sgd", "mse")
    model.fit(np.ones((2, 30, 27, 3)), np.ones((2, 5)), verbose=0)
    return model


class ExportTest(parameterized.TestCase):
    @parameterized.named_parameters(
        (f"{runtime}_{name}", runtime, size)
        for runtime in RUNTIMES
        for name, size in (("static", (30, 27)), ("dynamic", (None, None)))
    )
    def test_runs_without_the_package(self, runtime, size):
        if not find_spec(runtime):
            self.skipTest('pip install ".[peers]"')
        model = trained_model(size)
        x = np.random.default_rng(0).random((2, 30, 27, 3), np.float32)
        with tempfile.TemporaryDirectory() as folder:
            with dp.stock_ops():
                model.export(folder, verbose=False)
            np.save(f"{folder}/x.npy", x)
            run_python(f"""
        import sys, numpy as np, tensorflow as tf
        folder = {folder!r}
        x = np.load(folder + "/x.npy")
        {RUNTIMES[runtime]}
        assert "tf_dynpool" not in sys.modules
        np.save(folder + "/y.npy", y)
            """)
            y = np.load(f"{folder}/y.npy")
        np.testing.assert_allclose(y, model(tf.constant(x)), atol=1e-5, strict=True)

    def test_a_scale_and_an_integer_result_convert_to_tflite(self):
        interpreter = pytest.importorskip("ai_edge_litert.interpreter")

        def enlarge(images):
            return dp.resize(dp.resize(images, scale=2) * 1.5, scale=0.7, dtype=tf.uint8)

        with dp.stock_ops():
            traced = tf.function(enlarge).get_concrete_function(tf.TensorSpec([1, None, None, 3]))
            content = tf.lite.TFLiteConverter.from_concrete_functions(
                [traced], tf.Module()
            ).convert()
        x = np.random.default_rng(0).uniform(-20, 200, (1, 5, 9, 3)).astype(np.float32)
        (y,) = (
            interpreter.Interpreter(model_content=content).get_signature_runner()(images=x).values()
        )
        np.testing.assert_allclose(y, enlarge(x), 0, 1, strict=True)
