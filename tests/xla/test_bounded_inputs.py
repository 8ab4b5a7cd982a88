"""Our ops on inputs whose sizes are only bounded."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import LOWERINGS, assert_identical, drawn, in_mode, vjp

import tf_dynpool as dp

X = tf.random.stateless_normal([3, 12, 11, 4], [3, 3])


class BoundedInputTest(parameterized.TestCase):
    """A crop by a computed length has a bounded shape, with stale data in its padding."""

    @parameterized.product(
        axis=(0, 1, 2, 3),
        function=(
            lambda x: dp.max_pool2d(x, 3, 2, "SAME"),
            lambda x: dp.max_pool2d(x, 2, 1, "VALID", "NCHW"),
            lambda x: dp.resize(x, [5, 17]),
            lambda x: dp.resize(x, scale=1.5, data_format="NCHW"),
            lambda x: dp.resize(dp.max_pool2d(dp.resize(x, scale=2), 5, 1, "SAME"), [6, 6]),
        ),
    )
    def test_matches_eager(self, axis, function):
        def step(x, keep):
            crop = [slice(None)] * axis + [slice(tf.size(tf.where(keep)))]
            return vjp(lambda x: tf.square(function(x)), x[tuple(crop)], None)

        compiled = in_mode("compiled", step)
        for length in (2, X.shape[axis]):
            keep = tf.range(X.shape[axis]) < length
            x = tf.where(tf.reshape(keep, [-1] + [1] * (3 - axis)), X, np.nan)
            tf.nest.map_structure(assert_identical, compiled(x, keep), step(x, keep))

    @parameterized.parameters(("NHWC", [1, 1, 1, 2]), ("NCHW", [1, 2, 1, 1]))
    def test_across_channels_with_a_tighter_bound(self, data_format, window):
        def step(x, height):
            def pool(x):
                return dp.max_pool2d(x, window, window, "VALID", data_format, size_bound=4)

            return vjp(pool, x[:, :height] if data_format == "NHWC" else x[..., :height], None)

        x = tf.random.stateless_normal([2, 6, 3, 6], [0, 0])
        x = x[..., :4] if data_format == "NHWC" else x
        actual = in_mode("compiled", lambda x: step(x, drawn(3)))(x)
        tf.nest.map_structure(assert_identical, actual, step(x, 3))

    @parameterized.parameters(*LOWERINGS)
    def test_operands_whose_batches_have_different_bounds(self, mode):
        def step(x, count):
            valid_size = tf.constant([[3, 4], [5, 2]])
            return vjp(lambda x: dp.adaptive_max_pool(x, 2, valid_size=valid_size), x[:count], None)

        x = tf.random.stateless_normal([4, 5, 4, 3], [0, 0])
        actual = in_mode(mode, lambda x: step(x, drawn(2)))(x)
        tf.nest.map_structure(assert_identical, actual, step(x, 2))
