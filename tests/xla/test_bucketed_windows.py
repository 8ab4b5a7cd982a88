"""Windows, as in a Swin transformer, run in buckets on buffers near their true size."""

import math
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import bounded_shape_warnings, vjp
from support.keras_jobs import assert_close
from support.processes import count_compilations

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "near_the_true_size[234]"
SLOW_CASES = "near_the_true_size1"

SPEC = tf.TensorSpec([None, None, None, 2])
SIDE = 7
# How many images there are, as people work it out from the number of windows.
BATCHES = {
    "left_open": lambda count, height, width: -1,
    "by_windows": lambda count, height, width: count // ((height // SIDE) * (width // SIDE)),
    "by_area": lambda count, height, width: count // (height * width // SIDE // SIDE),
    "in_floats": lambda count, height, width: tf.cast(
        tf.cast(count, tf.float64) / (height * width / SIDE / SIDE), tf.int32
    ),
    "in_float32": lambda count, height, width: tf.cast(
        tf.cast(count, tf.float32) / (tf.cast(height * width, tf.float32) / SIDE**2), tf.int32
    ),
}
MARGINS = {
    "none": lambda size: 0,
    "by_remainder": lambda size: (SIDE - size % SIDE) % SIDE,
    "by_negation": lambda size: -size % SIDE,
    "by_rounding": lambda size: (size + SIDE - 1) // SIDE * SIDE - size,
}


def block(x, batch_of, margin_of):
    size = tf.shape(x)[1:3]
    y = tf.pad(x, [[0, 0], [0, margin_of(size[0])], [0, margin_of(size[1])], [0, 0]])
    height, width = tf.shape(y)[1], tf.shape(y)[2]
    y = tf.reshape(tf.roll(y, [-3, -3], [1, 2]), [-1, height // SIDE, SIDE, width // SIDE, SIDE, 2])
    y = tf.reshape(tf.transpose(y, [0, 1, 3, 2, 4, 5]), [-1, SIDE * SIDE, 2])
    y = tf.nn.softmax(y, 1)
    batch = batch_of(tf.shape(y)[0], height, width)
    channels = 2 if isinstance(batch, int) else -1
    y = tf.reshape(y, [batch, height // SIDE, width // SIDE, SIDE, SIDE, channels])
    y = tf.reshape(tf.transpose(y, [0, 1, 3, 2, 4, 5]), [batch, height, width, channels])
    return x + y[:, : size[0], : size[1]]


def check(batch, margin):
    def network(x):
        x = tf.nn.avg_pool2d(x, 2, 2, "VALID")
        for _ in range(2):
            x = block(x, BATCHES[batch], MARGINS[margin])
        return tf.sin(block(x[:, ::2, ::2], BATCHES[batch], MARGINS[margin]))

    step = lambda x: vjp(network, x, None)  # noqa: E731
    with bounded_shape_warnings() as messages:
        bucketed = dp.bucketed(step, [SPEC])
        for size in ((56, 85), (57, 84)) if margin == "none" else ((57, 85), (63, 96)):
            x = tf.random.stateless_normal([3, *size, 2], size)
            assert_close(bucketed(x), step(x))
    assert not messages, messages


class WindowsTest(parameterized.TestCase):
    @parameterized.parameters(
        ("left_open", "none"),
        ("in_floats", "none"),
        ("by_area", "by_remainder"),
        ("by_windows", "by_negation"),
        ("in_float32", "by_rounding"),
    )
    def test_buffers_stay_near_the_true_size(self, batch, margin):
        program = f"from xla.test_bucketed_windows import check; check({batch!r}, {margin!r})"
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), 1 + (margin == "none"))
            text = "".join(map(Path.read_text, Path(folder).glob("*before_optimizations.txt")))
        shapes = re.findall(r"f32\[([\d,]+)\]", text)
        largest = max(math.prod(map(int, shape.split(","))) for shape in shapes)
        self.assertLessEqual(largest, 3 * 64 * 96 * 2)

    def test_an_axis_that_does_not_split_is_an_error(self):
        bucketed = dp.bucketed(lambda x: block(x, BATCHES["by_area"], MARGINS["none"]), [SPEC])
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "15 does not split.* 7"):
            bucketed(np.ones([1, 14, 15, 2], "f"))

    def test_a_buffer_that_would_be_far_too_large_falls_back(self):
        def to_a_short_side(x):
            size = tf.shape(x)[1:3]
            return tf.image.resize(x, size * 32 // tf.reduce_min(size))

        x = tf.random.normal([1, 20, 30, 2])
        with bounded_shape_warnings() as messages:
            assert_close(dp.bucketed(to_a_short_side, [SPEC])(x), to_a_short_side(x))
        (message,) = messages
        self.assertRegex(message, "ResizeBilinear with a size that is divided by another")
