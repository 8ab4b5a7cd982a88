"""The adaptive 1-D layers follow a Keras mask."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import in_mode

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

TOKENS = tf.constant([[3, 1, 4, 1, 5, 2], [2, 6, 5, 0, 0, 0], [0] * 6])


class MaskTest(parameterized.TestCase):
    @parameterized.product(kind=["Max", "Average"], mode=["eager", "graph", "compiled"])
    def test_padding_changes_nothing(self, kind, mode):
        warnings.filterwarnings("error", ".*mask")
        embed = keras.layers.Embedding(7, 4, mask_zero=True)
        pool = getattr(dp.layers, f"Adaptive{kind}Pooling1D")(2)
        model = keras.Sequential([keras.Input([None], dtype="int32"), embed, pool])
        vectors = embed.embeddings.numpy()[TOKENS]
        reduce = np.max if kind == "Max" else np.mean
        bins = [
            vectors[0, :3],
            vectors[0, 3:],
            vectors[1, :2],
            vectors[1, 1:3],
            *[np.zeros([1, 4])] * 2,
        ]
        expected = np.reshape([reduce(steps, 0) for steps in bins], [3, 2, 4])
        for function in (
            model,
            lambda tokens: pool(embed(tokens), tf.constant(2)),
            lambda tokens: pool(tf.constant(vectors), mask=tokens > 0),
        ):
            pooled = in_mode(mode, function)(TOKENS)
            np.testing.assert_allclose(pooled, expected, 1e-5, 1e-7)
            self.assertIsNone(getattr(pooled, "_keras_mask", None))

    @parameterized.parameters("eager", "graph", "compiled")
    def test_any_other_mask_is_refused(self, mode):
        pool = in_mode(
            mode, lambda mask: dp.layers.AdaptiveMaxPooling1D(2)(tf.ones([3, 6, 1]), mask=mask)
        )
        errors = ValueError, tf.errors.InvalidArgumentError
        with self.assertRaisesRegex(errors, "Pad each sequence at its end"):
            pool(TOKENS[:, ::-1] > 0)
        with self.assertRaisesRegex(errors, "`mask` has 4 steps, but `inputs` have 6"):
            pool(TOKENS[:, :4] > 0)

    def test_the_mask_outlives_a_cast_to_the_layers_dtype(self):
        embed = keras.layers.Embedding(3, 1, mask_zero=True, weights=np.float32([[0], [4], [6]]))
        pool = dp.layers.AdaptiveAveragePooling1D(1, dtype="mixed_bfloat16")
        tokens = tf.constant([[1, 2, 0, 0]])
        model = keras.Sequential([keras.Input([None], dtype="int32"), embed, pool])
        self.assertEqual(model.output_shape, (None, 1, 1))
        self.assertEqual(model.outputs[0].dtype, "bfloat16")
        for pooled in (pool(embed(tokens)), model(tokens)):
            self.assertEqual((float(pooled[0, 0, 0]), pooled.dtype), (5, tf.bfloat16))
