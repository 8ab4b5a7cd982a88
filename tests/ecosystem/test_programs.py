"""The example, the benchmark and the code in the docs all run."""

import doctest
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec

import keras
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.processes import ROOT, run_python, run_script

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "example_learns"


class ProgramTest(parameterized.TestCase):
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

    def test_registration_learns_in_one_compilation_and_draws(self):
        printed = self.run_compiled_once("registration", (384, 1024, 3))
        before, after = map(float, re.findall(r"training: ([\d.]+)", printed))
        self.assertLess(after, before / 3)

    @pytest.mark.long
    def test_race_of_warps_prints_its_table(self):
        rows = "rotate-uint8", "flow-features", "not-finite-rgb"
        printed = run_script("benchmarks/race.py", "--workloads", *rows, "--rounds", "1")
        self.assertRegex(printed, r"`ours` against stock.* of 3 rows")

    @pytest.mark.long
    def test_race_of_the_family_prints_its_table(self):
        printed = run_script("benchmarks/race.py", "--family", "--rounds", "1")
        self.assertRegex(printed, r"(?s)\| roi-align train \| [\d.]+ .*\| unpool train \| [\d.]+ ")

    @pytest.mark.long
    def test_segmentation_example_learns(self):
        printed = run_script("examples/multiscale_segmentation.py")
        before, *after = map(int, re.findall(r"training: (\d+)%", printed))
        self.assertLess(before, 40)
        self.assertGreater(min(after), 70)

    @pytest.mark.long
    def test_benchmark_of_repairs_prints_its_table(self):
        printed = run_script("benchmarks/repairs.py", "--models", "encoder", "--rounds", "1")
        self.assertRegex(printed, r"\| encoder (\| [\d.]+ ){6}\|")

    def test_the_tests_reach_a_second_device(self):
        chosen = [str(ROOT / "tests/functions/test_every_op.py"), "-k", "tested_device and not GPU"]
        printed = run_python(f"import pytest; pytest.main(['-v', '--second-cpu', *{chosen!r}])")
        self.assertRegex(printed, r"(?s)ValueTest_CPU_1.* 4 passed")
        self.assertNotIn("failed", printed)

    @pytest.mark.long
    def test_multiscale_benchmark_prints_its_figures(self):
        printed = run_script("benchmarks/multiscale.py", "--sizes", "2")
        self.assertRegex(printed, r"(?s)\| ours-xla \| [\d.]+ \|.*as fast over 4 steps.*would")

    @pytest.mark.long
    def test_benchmark_of_costs_prints_its_tables(self):
        printed = run_script("benchmarks/costs.py")
        rows = ("rgb", "rgb-max-15 fwd", "rgb-max-15 train", "resize")
        in_order = ".*".join(rf"^\| {row} \|( \d[\d.]* \|){{2,3}}$" for row in rows)
        self.assertRegex(printed, f"(?ms){in_order}")

    @pytest.mark.long
    def test_benchmark_of_paths_prints_its_table(self):
        printed = run_script("benchmarks/paths.py", "--rounds", "1")
        self.assertRegex(printed, r"\| Strips \| [\d.]+ \| [\d.]+ \| [\d.]+x \|")

    @pytest.mark.long
    def test_benchmark_of_whole_jobs_prints_its_figures(self):
        printed = run_script("benchmarks/end_to_end.py", "--rounds", "1")
        self.assertRegex(printed, r"(?s)antialiased (\| \d+ ){4}\|.*RandomAffine.*ms with stock")

    @pytest.mark.long
    def test_benchmark_of_buckets_prints_its_table(self):
        command = [sys.executable, ROOT / "benchmarks/buckets.py", "--jobs=text", "--batches=3"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertRegex(printed, r"\| text (\| \d+ ){5}\| [\d.]+x \|")

    @pytest.mark.long
    def test_race_of_photographs_prints_its_table(self):
        rows = "imagenet-bicubic-aa", "rgba-bilinear", "rgb-nearest"
        printed = run_script("benchmarks/race.py", "--workloads", *rows, "--rounds", "1")
        self.assertRegex(printed, r"`fixed-point` against stock.* of 3 rows")

    def test_benchmark_prints_its_table(self):
        options = "--workloads yolo-spp-5 grey-upscale avg-3 --engines ours tf-onednn --rounds 1"
        with tempfile.NamedTemporaryFile("r", suffix=".svg") as chart:
            printed = run_script("benchmarks/race.py", *options.split(), "--chart", chart.name)
            self.assertIn("grey-upscale train", chart.read())
        self.assertRegex(printed, r"\| grey-upscale train \| [\d.]+ \| [\d.]+ \|")
        self.assertIn("geometric mean of 6 rows", printed)

    @parameterized.parameters(
        *(name for name in dp.__all__ if name not in ("layers", "raw_ops", "BoundedShapeWarning")),
        *dp.layers.__all__,
    )
    def test_docstring_example(self, name):
        documented = getattr(dp, name, None) or getattr(dp.layers, name)
        (example,) = doctest.DocTestFinder(recurse=False).find(
            documented, globs={"tf": tf, "keras": keras, "dp": dp}
        )
        result = doctest.DocTestRunner().run(example)
        self.assertGreater(result.attempted, 0)
        self.assertEqual(result.failed, 0)

    @parameterized.parameters(
        str(page.relative_to(ROOT))
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
        if "```python" in page.read_text()
    )
    def test_samples_in_the_docs(self, page):
        if "porting" in page and not all(map(find_spec, ("torch", "onnxruntime", "cv2"))):
            self.skipTest('pip install ".[peers]"')
        samples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        self.assertEndsWith(run_python("\n".join([*samples, "print('done')"])), "done\n")
