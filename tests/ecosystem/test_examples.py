"""The examples run, and their models learn."""

import re
import tempfile

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.processes import ROOT, run_script

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "example_learns"


class ExampleTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ("photos", "train_on_photos"), ("multiscale", "multiscale_training")
    )
    def test_example_learns(self, name):
        printed = run_script(f"examples/{name}.py")
        before, *after = map(int, re.findall(r"training: (\d+)%", printed))
        self.assertLess(before, 50)
        self.assertGreater(min(after), 80)

    def test_sequences_example_learns_in_one_compilation_per_bucket(self):
        with tempfile.TemporaryDirectory() as folder:
            printed = run_script("examples/many_lengths.py", XLA_FLAGS=f"--xla_dump_to={folder}")
            dumps = tf.io.gfile.glob(f"{folder}/*train_step*before_optimizations.txt")
        self.assertLen(dumps, len(dp.bucket_sizes(33, 64)))
        before, after = map(int, re.findall(r"training: (\d+)%", printed))
        self.assertLess(before, 65)
        self.assertGreater(after, 90)

    def run_compiled_once(self, name, picture_shape):
        """What an example prints, which must also draw a picture."""
        with tempfile.TemporaryDirectory() as folder:
            picture, flags = f"{folder}/picture.png", f"--xla_dump_to={folder}"
            printed = run_script(f"examples/{name}.py", picture, XLA_FLAGS=flags)
            self.assertLen(tf.io.gfile.glob(f"{folder}/*before_optimizations.txt"), 1)
            self.assertEqual(tf.io.decode_png(tf.io.read_file(picture)).shape, picture_shape)
        return printed

    def test_detector_learns_in_one_compilation_and_draws(self):
        printed = self.run_compiled_once("two_stage_detector", (256, 1024, 3))
        before, after = map(int, re.findall(r"training: (\d+)%", printed))
        self.assertLess(before, 50)
        self.assertGreater(after, 80)
        proposed, corrected = map(float, re.findall(r"([\d.]+) (?:pixels )?as", printed)[-2:])
        self.assertLess(corrected, 0.8 * proposed)

    def test_the_overview_picture_is_the_one_in_the_readme(self):
        with tempfile.NamedTemporaryFile(suffix=".jpg") as picture:
            run_script("examples/overview_picture.py", picture.name)
            drawn, shown = (
                dp.adaptive_avg_pool(tf.cast([tf.io.decode_jpeg(content)], tf.float32), [20, 50])
                for content in (picture.read(), (ROOT / "docs/overview.jpg").read_bytes())
            )
        # Fonts and margins differ a little between versions of Matplotlib.
        self.assertLess(tf.reduce_mean(tf.abs(drawn - shown)), 5)

    def test_registration_learns_in_one_compilation_and_draws(self):
        printed = self.run_compiled_once("registration", (384, 1024, 3))
        before, after = map(float, re.findall(r"training: ([\d.]+)", printed))
        self.assertLess(after, before / 3)

    @pytest.mark.long
    def test_segmentation_example_learns(self):
        printed = run_script("examples/multiscale_segmentation.py")
        before, *after = map(int, re.findall(r"training: (\d+)%", printed))
        self.assertLess(before, 40)
        self.assertGreater(min(after), 70)
