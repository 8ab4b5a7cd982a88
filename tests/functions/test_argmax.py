"""The positions of maxima in signals and volumes."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import (
    assert_identical,
    in_layout,
    in_mode,
    modes_and,
    random_data,
    reference,
)
from support.cases import CASES, Pool, seeded

import tf_dynpool as dp

X = tf.random.stateless_uniform([2, 6, 8, 3], [1, 2])


class ArgmaxTest(parameterized.TestCase):
    @modes_and((tf.float32, tf.float16, tf.int8, tf.float64))
    def test_in_one_and_three_dimensions(self, mode, dtype):
        rng = seeded(mode, dtype)
        for i in range(CASES[mode]):
            case, counts_batch = Pool.draw(rng, (3, 1)[i % 2]), rng.random() < 0.5
            x = random_data(rng, case.shape, dtype, ("special", "ties", "spread")[i % 3])

            def argmax(x, data_format):
                arguments = case.arguments(*case.geometry()) | {"data_format": data_format}
                return dp.max_pool_with_argmax(x, **arguments, include_batch_in_index=counts_batch)[
                    1
                ]

            pixels = reference.max_pool(x, case.windows())[1]
            example, *_, channel = np.indices(pixels.shape)
            size, channels = x[0].size, x.shape[-1]
            flat = (
                channel * (size // channels) + pixels
                if case.channels_first
                else pixels * channels + channel
            )
            expected = np.where(pixels < 0, -1, flat + example * size * counts_batch)
            actual = in_mode(mode, in_layout(argmax, case.channels_first))(tf.constant(x))
            assert_identical(actual, expected, str(case))

    def test_takes_the_rank_of_its_input_without_a_format(self):
        self.assertEqual(dp.max_pool_with_argmax(X[0], 2, 2, "SAME", None).argmax.shape, [6, 4, 3])
        with self.assertRaisesRegex(ValueError, "input must have rank 4"):
            dp.max_pool_with_argmax(X[0], 2, 2, "SAME")
