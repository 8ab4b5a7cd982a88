"""fast_ops() leaves a model's numbers alone: a swap is exact, or else the op stays."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, vjp
from support.processes import ROOT
from support.swaps import SPEC, V1, X, assert_close, pool, stock_in, traced

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "many_more|what_stock_gives1"
SLOW_CASES = "what_stock_gives"
RAW = tf.raw_ops
HALVES = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
THIRDS = HALVES | {"ksize": [1, 3, 3, 1]}


def scale_gradient(x):
    scale = tf.cast([2, 2], tf.float32) / tf.cast(tf.shape(x)[1:3], tf.float32)
    moves = {"scale": scale, "translation": [0.0, 0.0]}
    return vjp(lambda x: RAW.ScaleAndTranslate(images=x, size=[3, 3], **moves), x, None)[1]


def by_indices(x, sign=1, attrs=HALVES, **own):
    y, argmax = RAW.MaxPoolWithArgmax(input=sign * x if sign < 0 else x, **HALVES, **own)
    return RAW.MaxPoolGradWithArgmax(input=x, grad=y, argmax=argmax, **attrs)


def second_gradient_of_another_pool(x):
    y = RAW.MaxPool(input=x, **THIRDS)
    return RAW.MaxPoolGradGrad(orig_input=x, orig_output=y, grad=-x, **HALVES)


def sparse_volume(x):
    return tf.nn.avg_pool3d(x[None], 1, 4, "SAME")


def integer_gradient(x):
    x = tf.cast(x * 100, tf.int32)
    y = RAW.MaxPool(input=x, **HALVES)
    return RAW.MaxPoolGrad(orig_input=x, orig_output=y, grad=y, **HALVES)


def moved(x):
    return RAW.ScaleAndTranslate(images=x, size=[6, 5], scale=[0.5, 0.5], translation=[1.0, 0.0])


def tied_volume(x):
    return vjp(lambda x: tf.nn.max_pool3d(x, 2, 2, "VALID"), tf.round(x[None]), None)


def channel_stride(x):
    strides = tf.cast(x[0, 0, :4, 0] >= 0, tf.int32) * [1, 2, 2, 3]
    return RAW.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=strides, padding="SAME")


# Each with the types of the ops that stay.
STAYS = [
    ("old_bicubic", lambda x: V1.resize_bicubic(x, [7, 13]), "ResizeBicubic"),
    ("translation", moved, "ScaleAndTranslate"),
    ("another_scale", lambda x: scale_gradient(x[:, :4, :4]), "ScaleAndTranslate{,Grad}"),
    ("indices_of_another_input", lambda x: by_indices(x, -1), "MaxPoolGradWithArgmax"),
    ("indices_of_another_window", lambda x: by_indices(x, 1, THIRDS), "MaxPoolGradWithArgmax"),
    (
        "indices_that_count_the_batch",
        lambda x: by_indices(x[:1], include_batch_in_index=True),
        "MaxPoolGradWithArgmax",
    ),
    ("result_of_another_pool", second_gradient_of_another_pool, "MaxPoolGradGrad"),
    ("stride_beyond_a_volume_window", sparse_volume, "AvgPool3D"),
    ("ties_in_a_volume", tied_volume, "MaxPool3D{,Grad}"),
    ("integer_gradient", integer_gradient, "MaxPoolGrad"),
    ("channel_stride_as_a_tensor", channel_stride, "MaxPoolV2"),
    ("area_of_one_row", lambda x: V1.resize_area(x[:, :1], [3, 3], True), "ResizeArea"),
]


class StayTest(parameterized.TestCase):
    @parameterized.named_parameters(STAYS)
    def test_it_stays(self, function, types):
        name, has_gradient, _ = types.partition("{,Grad}")
        expected = {name, f"{name}Grad"} if has_gradient else {name}
        for spec in (SPEC, tf.TensorSpec(X.shape)):
            with dp.fast_ops() as report:
                fast = traced(function, spec)
            self.assertEqual((stock_in(fast.graph), set(report.kept)), (expected, expected))
            np.testing.assert_equal(
                *(tf.nest.map_structure(np.array, f(X)) for f in (fast, traced(function, spec)))
            )

    def test_a_gaussian_from_a_static_size_to_one_that_is_not(self):
        def function(size):
            return tf.image.resize(X[:, :6, :2], size, "gaussian", antialias=True)

        spec, size = tf.TensorSpec([2], tf.int32), tf.constant([7, 6])
        with dp.fast_ops():
            fast = traced(function, spec)
        np.testing.assert_array_equal(fast(size), traced(function, spec)(size))

    def test_the_gradient_of_an_average_with_another_stride(self):
        def function(x):
            attrs = {"ksize": [1, 2, 1, 1], "padding": "VALID"}
            y = RAW.AvgPool(value=x, strides=[1, 1, 1, 1], **attrs)
            return RAW.AvgPoolGrad(
                orig_input_shape=tf.shape(x), grad=y, strides=[1, 2, 1, 1], **attrs
            )

        with dp.fast_ops() as report:
            traced(function)
        self.assertEqual((report.swapped, report.kept), ({"AvgPool": 1}, {"AvgPoolGrad": 1}))

    def test_a_quantized_pool(self):
        with dp.fast_ops():
            fast = traced(pool, tf.TensorSpec(X.shape, tf.qint8))
        self.assertEqual(stock_in(fast.graph), {"MaxPool"})

    @parameterized.parameters(
        (lambda x: by_indices(x, 1, THIRDS), "MaxPoolGradWithArgmax"),
        (second_gradient_of_another_pool, "MaxPoolGradGrad"),
        (sparse_volume, "AvgPool3D"),
    )
    def test_where_it_cannot_stay_a_repair_warns(self, function, op_type):
        with bounded_shape_warnings() as messages:
            dp.bucketed(function, [tf.TensorSpec([2, None, None, 3])]).get_concrete_function()
        self.assertRegex("\n".join(map(str, messages)), f"reaches {op_type} ")

    def test_in_buckets_a_gradient_with_a_scale_of_its_own_raises(self):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "must be the ratio of its"):
            dp.bucketed(scale_gradient, [tf.TensorSpec([2, None, None, 3])])(X)


class ExactTest(parameterized.TestCase):
    @parameterized.product(method=["bilinear", "nearest"], box=[[0, 0, 1, 1], [1, 1, 0, 0]])
    def test_a_crop_loses_the_row_that_stock_loses(self, method, box):
        x, boxes = X[:1, :4, :4], tf.constant([box], tf.float32)

        def crop(x, boxes):
            return tf.image.crop_and_resize(x, boxes, [0], [22, 22], method, -1)

        def step(crop):
            y, to_image = vjp(lambda x: crop(x, boxes), x, None)
            return y, to_image, vjp(lambda boxes: crop(x, boxes), boxes, None)[1]

        expected = step(crop)
        np.testing.assert_array_equal(expected[0][:, -1], -1)
        with dp.fast_ops() as report:
            assert_close(tf.function(lambda: step(crop))(), expected)
            assert_close(step(tf.function(crop)), expected)
        self.assertEqual(set(report.kept), {"CropAndResizeGradBoxes"})

    @parameterized.parameters((21, True), (22, False))
    def test_stock_runs_only_if_it_loses_a_row(self, rows, is_ours):
        """The error for a box that is not finite shows which op ran."""

        def crop(boxes):
            return tf.image.crop_and_resize(X[:, :4], boxes, [0, 0], [rows, 2])

        with dp.fast_ops():
            fast = traced(crop, tf.TensorSpec([2, 4]))
        with self.assertRaises(tf.errors.InvalidArgumentError) as caught:
            fast(tf.constant([[0, 0, 1, 1], [0, 0, np.nan, 1]]))
        self.assertEqual("CropAndResizeDynamic" in caught.exception.message, is_ours)

    def test_a_compiled_caller_swaps_the_fallback_too(self):
        def crop(x):
            return tf.image.crop_and_resize(x, [[0.0, 0, 1, 1]], [0], [3, 5])

        with dp.fast_ops() as report:
            inner = traced(crop)
            assert_close(tf.function(lambda x: inner(x), jit_compile=True)(X), crop(X))
        self.assertEqual((report.swapped, report.kept), ({"CropAndResize": 1}, {}))

    @parameterized.product(name=["max_pool2d", "avg_pool2d"], jit_compile=[False, True])
    def test_a_window_that_does_not_fit_gives_an_empty_result(self, name, jit_compile):
        def function(x):
            return vjp(lambda x: getattr(tf.nn, name)(x, 3, 2, "VALID"), x, None)

        with dp.fast_ops():
            fast = traced(function, jit_compile=jit_compile)
        self.assertEmpty(stock_in(fast.graph))
        y, grad = fast(X[:, :2])
        self.assertEqual(y.shape, [2, 0, 4, 3])
        np.testing.assert_array_equal(grad, tf.zeros_like(X[:, :2]), strict=True)

    def test_a_window_that_stock_refuses_is_still_an_error(self):
        with dp.fast_ops():
            fast = traced(lambda x: tf.nn.max_pool2d(x, 5, 2, "VALID"))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "does not fit"):
            fast(X[:, :1])

    @parameterized.parameters((3, False), (4, False), (5, False), (7, False), (7, True))
    def test_an_average_whose_window_exceeds_the_input(self, ksize, jit_compile):
        def average(x):
            return tf.nn.avg_pool2d(x, ksize, 1, "SAME")

        def step(average, x):
            return vjp(lambda x: average(x) ** 2, x, None)

        def ways():
            inside = traced(lambda x: step(average, x), jit_compile=jit_compile)
            around = traced(average)
            return lambda x: (inside(x), step(around, x))

        with dp.fast_ops() as report:
            fast = ways()
        self.assertEmpty(report.kept)
        stock = ways()
        for rows in range(1, 9):
            assert_close(fast(X[:, :rows]), stock(X[:, :rows]))

    def test_the_gradient_of_a_resize_at_another_size(self):
        def function(x):
            size = tf.shape(x)[1:3] // 2
            scale = tf.cast(size, tf.float32) / tf.cast(tf.shape(x)[1:3], tf.float32)
            moves = {"scale": scale, "translation": [0.0, 0.0]}
            y = RAW.ScaleAndTranslate(images=x, size=size, **moves)
            grads = tf.tile(y, [1, 2, 1, 1])[:, :, 1:]
            return RAW.ScaleAndTranslateGrad(grads=grads, original_image=x, **moves)

        with dp.fast_ops():
            fast = traced(function)
        self.assertEmpty(stock_in(fast.graph))
        assert_close(fast(X), function(X))


class DrawnCallsTest(parameterized.TestCase):
    def compare(self, has_onednn, first, count):
        # TensorFlow reads the variable as it is imported, which is too early for run_python.
        program = f"""if True:
            import tensorflow as tf
            from tensorflow.python.util._pywrap_util_port import IsMklEnabled
            assert IsMklEnabled() == {has_onednn}
            # On several threads, stock's gradient of overlapping crops loses some sums.
            tf.config.threading.set_intra_op_parallelism_threads(1)
            from support.stock_calls import compare
            swapped, kept = compare(range({first}, {first + count}), {has_onednn})
            print(swapped.total(), len(swapped), kept.total())
        """
        environ = {
            "TF_ENABLE_ONEDNN_OPTS": str(int(has_onednn)),
            "PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "tests"])),
        }
        command = [sys.executable, "-c", program]
        run = subprocess.run(command, env=os.environ | environ, capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, run.stderr[-6000:])
        swapped, types, kept = map(int, run.stdout.split())
        self.assertGreater(swapped, max(kept, count * 0.75))
        self.assertGreaterEqual(types, 16)

    @parameterized.parameters(False, True)
    def test_they_give_what_stock_gives(self, has_onednn):
        self.compare(has_onednn, 1000 * has_onednn, 112)

    @parameterized.parameters(False, True)
    def test_many_more(self, has_onednn):
        self.compare(has_onednn, 2000, 1200)
