"""Tests that read the stand-in's notes. test_stand_in.py runs them with two GPUs."""

import collections
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest
import support
import tensorflow as tf
from absl.testing import parameterized
from support import derivatives, drawn, in_mode, keras_jobs, vjp
from support.op_table import BOUND, ENTRIES
from support.processes import ROOT, run_python

import stand_in
import tf_dynpool as dp
from build_support import find_compiler, find_driver, find_tensorflow
from stand_in.build import FOLDER, cuda_headers
from tf_dynpool._ops.table import OPS

RANDOM = np.random.default_rng(0)


def on(device, shape):
    with tf.device(device):
        return tf.constant(RANDOM.standard_normal(shape), tf.float32)


def every_op(images, n, **options):
    """Each function of the table, and its first two derivatives."""
    results = [dp.pool_output_shape(tf.shape(images[1]), n, 2, "VALID")]
    for entry, x in zip(ENTRIES, images, strict=True):
        y = entry.call(x, n, **options)
        results += [y, *derivatives(lambda x: entry.call(x, n, **options), x, y, x)]
    for sample in (
        lambda p: dp.warp(images[1], p[:, 0, :2]),
        lambda p: dp.grid_sample(images[1], p[..., :2]),
    ):
        results += support.vjp(sample, images[1] / 4, None)
    pooled, argmax = dp.max_pool_with_argmax(images[1], 2, 1, "SAME")
    unpooled = support.vjp(lambda y: dp.max_unpool(y, argmax, images[1]), pooled, images[1])
    return [*results, argmax, *unpooled]


@pytest.mark.gpu_only
class EveryOpTest(parameterized.TestCase):
    @parameterized.parameters("eager", "graph", "compiled", "bounded")
    def test_gives_the_cpus_results(self, mode):
        images = [on("CPU:0", entry.shape) for entry in ENTRIES]
        if mode == "bounded":
            run = in_mode("compiled", lambda xs, n: every_op(xs, drawn(n), size_bound=BOUND))
        else:
            run = in_mode(mode, every_op)
        actual = run(images, tf.constant(2))
        notes = stand_in.take_notes()
        self.assertEmpty([note for note in notes if note.startswith("fault")])
        suffix = " compiled" * (mode in ("compiled", "bounded")) + f" on {self.device}"
        self.assertEqual({n for n in notes if " on " in n}, {name + suffix for name in OPS})

        with support.placing_our_ops("CPU:0"):
            expected = every_op(images, tf.constant(2))
        self.assertEmpty(stand_in.take_notes())
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_allclose(*pair, 1e-5, 1e-5, strict=True)


@pytest.mark.gpu_only
class BadGeometryTest(parameterized.TestCase):
    @parameterized.parameters(
        (lambda x, n: dp.resize(x, [n, n], size_bound=8), "9, exceeds size_bound 8"),
        (lambda x, n: dp.resize(x, [n, 4], size_bound=9) + x[:, :8, :4], "Incompatible shapes"),
        (lambda x, n: dp.max_pool2d(x, 9 - n, 1, "SAME"), "invalid geometry.*ksize \\[0\\]"),
        (lambda x, n: dp.roi_align(x, [[0.0, 0, 4, 4]], [n - 8], 2), "invalid geometry"),
    )
    def test_raises_by_the_end_of_the_call(self, function, message):
        def total(x, n):
            return tf.reduce_sum(tf.nn.relu(dp.max_pool2d(function(x, drawn(n)), 2, 2, "SAME")))

        x, compiled = on("CPU:0", [1, 9, 9, 2]), in_mode("compiled", total)
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
            compiled(x, tf.constant(9))
        with support.placing_our_ops("CPU:0"):
            np.testing.assert_allclose(compiled(x, tf.constant(8)), total(x, 8), 1e-5)

    def test_only_a_check_that_is_left_waits_for_the_gpu(self):
        def copies(size_of):
            x = on(self.device, [1, 9, 9, 2])
            compiled = in_mode("compiled", lambda x: dp.max_pool2d(x, size_of(x), 1, "SAME"))
            compiled(x)
            stand_in.take_notes()
            compiled(x)
            return stand_in.take_notes().count("copy to the host")

        self.assertEqual(copies(lambda x: tf.size(x) // 81), 0)
        self.assertEqual(copies(lambda x: drawn(2)), 1)


# Here TensorFlow places each op, as it does for a user.
@pytest.mark.cpu_only
class PlacementTest(parameterized.TestCase):
    def copies_to_the_host(self, function, *arguments):
        """In a call of an uncompiled function and its gradient, after the first."""
        x = on("GPU:0", [2, 9, 9, 3])

        @tf.function(autograph=False)
        def step(x, *arguments):
            y = function(x, *arguments)
            return vjp(lambda x: function(x, *arguments), x, y)

        with tf.device(None):
            step(x, *arguments)
            stand_in.take_notes()
            results = step(x, *arguments)
        notes = collections.Counter(stand_in.take_notes())
        self.assertEqual({y.backing_device[-5:] for y in results}, {"GPU:0"})
        self.assertEqual({note[-5:] for note in notes.keys() - {"copy to the host"}}, {"GPU:0"})
        return notes["copy to the host"]

    @parameterized.parameters(
        lambda x: dp.max_pool2d(x, 3, 2, "SAME"),
        lambda x: dp.avg_pool2d(x, [3, 2], 1, [[0, 0], [1, 1], [0, 1], [0, 0]], dilations=2),
        lambda x: dp.max_pool2d(x, 2**40, tf.constant([1, 2], tf.int64), "SAME"),
        lambda x: dp.adaptive_max_pool(x, 2, valid_size=np.array([[4, 5], [9, 2]])),
        lambda x: dp.resize(x, scale=[1.5, tf.constant(2.0)]),
        lambda x: dp.resize(x, tf.shape(x)[1:3] * 2, "bicubic"),
        lambda x: dp.layers.Resizing(4, 5)(dp.layers.MaxPooling2D()(x)),
    )
    def test_constant_geometry_is_not_copied(self, function):
        self.assertEqual(self.copies_to_the_host(function), 0)

    def test_geometry_on_the_gpu_is(self):
        with tf.device("GPU:0"):
            ksize = tf.constant(2, tf.int64)
        pool = lambda x, ksize: dp.max_pool2d(x, ksize, 1, "SAME")  # noqa: E731
        self.assertGreater(self.copies_to_the_host(pool, ksize), 0)

    def test_boxes_and_indices_stay_on_the_gpu(self):
        """A forward op reads one flag back, so that it can raise, and a gradient op nothing."""

        def copies(function, table):
            x = on("GPU:0", [2, 9, 9, 3])
            with tf.device("GPU:0"):
                table = tf.constant(table)
                stand_in.take_notes()
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    y = function(x, table)
                tape.gradient(y, x, y)
            return [note for note in stand_in.take_notes() if " on " not in note]

        def crop(x, boxes):
            return dp.crop_and_resize(x, boxes, np.zeros(len(boxes), np.int64), [2, 2])

        def unpool(x, argmax):
            return dp.max_unpool(x, argmax, x)

        boxes, argmax = np.float32([[0, 0, 1, 1]] * 50), np.zeros([2, 9, 9, 3], np.int64)
        self.assertEqual(copies(crop, boxes), ["copy of a flag to the host"])
        self.assertEqual(copies(unpool, argmax), ["copy of a flag to the host"])
        boxes[7, 1], argmax[1, 2] = np.inf, 243
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "finite, but box 7 is"):
            copies(crop, boxes)
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "to 242, but holds 243"):
            copies(unpool, argmax)

    def test_the_traced_graph_is_the_same_without_a_gpu(self):
        program = """
            import tensorflow as tf
            with tf.device("CPU:0"):
                from support import survey
                step = survey.step(lambda x: tf.nn.max_pool2d(tf.sin(x) ** 2, 2, 2, "SAME"))
                compiled = tf.function(step, jit_compile=True, autograph=False)
                traced = compiled.get_concrete_function(survey.X, tf.constant([5, 6]))
            graph = tf.Graph()
            traced.add_to_graph(graph)
            print(len(tf.config.list_logical_devices("GPU")))
            for function in graph.as_graph_def().library.function:
                print(*(node.op for node in function.node_def))
        """
        printed = [run_python(program, CUDA_VISIBLE_DEVICES=n).splitlines() for n in ("", "0")]
        self.assertEqual([lines[0] for lines in printed], ["0", "1"])
        self.assertIn("BoundedOperation", str(printed[0]))
        self.assertCountEqual(printed[0][1:], printed[1][1:])

    def test_keras_trains_with_its_default_compile(self):
        def trained(device):
            keras.utils.set_random_seed(0)
            with support.placing_our_ops(device), support.variables_on_device():
                model = keras.Sequential(
                    [
                        keras.Input([16, 16, 3]),
                        dp.layers.RandomResize([9, 12], seed=1),
                        keras.layers.Conv2D(4, 3, activation="silu"),
                        keras.layers.MaxPooling2D(),
                        keras.layers.AveragePooling2D(2, 1, "same"),
                        keras.layers.GlobalMaxPooling2D(),
                    ]
                )
                model.compile("sgd", "mse")
                self.assertIs(model.jit_compile, True)
                model.optimizer.build(model.trainable_variables)
                with tf.device(device):
                    model.fit(data, shuffle=False, verbose=0)
            return model.get_weights()

        images, targets = RANDOM.standard_normal([2, 16, 16, 3], "f"), np.ones([2, 4], "f")
        data = tf.data.Dataset.from_tensors((images, targets)).repeat(4)
        for pair in zip(trained("GPU:0"), trained("CPU:0"), strict=True):
            np.testing.assert_allclose(*pair, 1e-4, 1e-5)
        # Keras works out the mean loss for its log without compiling.
        faults = {note for note in stand_in.take_notes() if note.startswith("fault")}
        self.assertEqual(faults, {"fault: cannot run DivNoNan_GPU_DT_FLOAT_DT_FLOAT_kernel"})


@pytest.mark.cpu_only
class BucketModelTest(parameterized.TestCase):
    @parameterized.parameters(*keras_jobs.JOBS)
    def test_on_one_gpu(self, job):
        self.check(f"on_one_gpu({job!r})")

    def test_on_two_gpus(self):
        self.check("on_two_gpus()")

    def check(self, call):
        run_python(
            f"from stand_in import keras_in_buckets; keras_in_buckets.{call}",
            CUDA_VISIBLE_DEVICES="0,1",
            TF_NUM_INTEROP_THREADS="1",
        )


@pytest.mark.cpu_only
class StandInTest(parameterized.TestCase):
    def test_a_stock_kernel_is_a_fault(self):
        x = on("GPU:0", [3])
        with tf.device("GPU:0"):
            tf.sin(x)
        with self.assertRaisesRegex(AssertionError, "cannot run"):
            stand_in.assert_no_fault()

    def test_the_host_cannot_read_a_gpus_memory(self):
        program = """
import ctypes
driver, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cudaSetDevice(0), driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4))
print(bool(memory), flush=True), ctypes.string_at(memory, 4)
"""
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        self.assertEqual((done.stdout, done.returncode), ("True\n", -11))


@pytest.mark.cpu_only
class DriverTest(parameterized.TestCase):
    def test_the_build_reads_it(self):
        settings = {"STAND_IN_CUDA": "13020", "STAND_IN_CAPABILITY": "86"}
        with mock.patch.dict(os.environ, settings, CUDA_VISIBLE_DEVICES="0,1"):
            self.assertEqual(find_driver.find(), find_driver.Driver((13, 2), (86, 86)))
        self.assertIsNone(find_driver.find())

    def test_a_failed_launch_names_the_way_out(self):
        source = """
            #include "cc/core/cuda/launch.h"
            int main(int, char** error) {
              std::puts(tf_dynpool::cuda::LaunchFailure(cudaError_t(atoi(error[1]))).message());
            }
        """
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "explain")
            flags = ["-std=c++17", f"-I{ROOT}", "-w", "-fpermissive", "-o", program]
            flags += [cuda_headers(find_tensorflow.build_flags()), FOLDER / "libcuda.so.1"]
            command = [*find_compiler.command(), "-xc++", "-", "-xnone", *flags]
            subprocess.run(command, input=source, text=True, check=True)
            for error, capability, advice in (
                ("35", "90", r"Update the driver to one for CUDA 12.\d, or reinstall"),
                ("209", "75", "code for this GPU, reinstall .* without TF_DYNPOOL_CUDA_ARCHS"),
                ("209", "61", "capability 7.0. Reinstall tf_dynpool with TF_DYNPOOL_CUDA=skip"),
            ):
                environ = os.environ | {"STAND_IN_CAPABILITY": capability}
                printed = subprocess.check_output([program, error], env=environ, text=True)
                self.assertRegex(printed, advice)
