"""What users stored keeps opening. stored_models.py says how to add a format."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from absl.testing import parameterized
from support import stored_models
from support.processes import run_python

pytestmark = pytest.mark.cpu_only

FORMATS = sorted(Path(__file__).parents[1].glob("stored/*"), key=lambda folder: int(folder.name))
each_format = parameterized.named_parameters((folder.name, folder) for folder in FORMATS)


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


class FormatTest(parameterized.TestCase):
    def test_the_last_format_is_the_current_one(self):
        self.assertEqual(stored_models.op_definitions(), read(FORMATS[-1], "ops"))
        self.assertCountEqual(stored_models.layer_configs(), read(FORMATS[-1], "layers"))

    @each_format
    def test_ops_only_gained_attributes_with_defaults(self, folder):
        current = stored_models.op_definitions()
        for name, stored in read(folder, "ops").items():
            self.assertEqual(current[name] | {"attr": stored["attr"]}, stored)
            self.assertContainsSubset(stored["attr"], current[name]["attr"])
            for added in set(current[name]["attr"]) - set(stored["attr"]):
                self.assertIn("default_value", added)

    @each_format
    def test_layers_take_their_configs(self, folder):
        for name, stored in read(folder, "layers").items():
            config = keras.saving.get_registered_object(name).from_config(stored).get_config()
            self.assertEqual(json.loads(json.dumps({key: config[key] for key in stored})), stored)

    @each_format
    def test_saved_model_holds_every_op(self, folder):
        stored = (folder / "saved_model/saved_model.pb").read_bytes()
        for name in read(folder, "ops"):
            self.assertIn(b"\x12" + bytes([len(name)]) + name.encode(), stored)

    @each_format
    def test_models_give_their_results_and_train_on_in_a_fresh_process(self, folder):
        printed = run_python(f"""
            import keras, numpy as np, tensorflow as tf, tf_dynpool
            x = tf.constant(np.random.default_rng(0).random((2, 9, 8, 3)), tf.float32)
            results = np.load("{folder}/results.npz")
            loaded = tf.saved_model.load("{folder}/saved_model")
            model = keras.saving.load_model("{folder}/model.keras")
            np.testing.assert_allclose(loaded(x, 3), results["saved_model"], 1e-5, 1e-5)
            compiled = tf.function(lambda x, n: loaded(x, n), jit_compile=True, autograph=False)
            np.testing.assert_allclose(compiled(x, tf.constant(3)), loaded(x, 3), 1e-5, 1e-5)
            np.testing.assert_allclose(model(x), results["keras"], 1e-5, 1e-5)

            for _ in range(2):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(loaded(x, 3) ** 2)
                loaded.gain.assign_sub(0.01 * tape.gradient(loss, loaded.gain))
                print(float(loss))
            model.compile(keras.optimizers.SGD(0.02), "mse")
            print(*model.fit(x, tf.fill([2, 2], 9.0), epochs=2, verbose=0).history["loss"])
        """)
        losses = np.array(printed.split(), float).reshape(2, 2)
        np.testing.assert_array_less(losses[:, 1], losses[:, 0])
