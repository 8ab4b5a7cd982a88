"""fast_ops() and stock's projective transform, on which Keras's geometric layers run."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, vjp
from support.swaps import X, types_in
from support.warp_reference import FILL_MODES, draw_transforms

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

DTYPES = (tf.uint8, tf.int32, tf.int64, tf.float16, tf.bfloat16, tf.float32, tf.float64)
LAYERS = {
    "RandomRotation": (0.2,),
    "RandomZoom": (0.3,),
    "RandomTranslation": (0.2, 0.2),
    "RandomShear": (0.2, 0.2),
    "RandomPerspective": (1.0, 0.5),
}


def transform(x, transforms, method="bilinear", fill_mode="constant"):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=x,
        transforms=transforms,
        output_shape=[9, 14],
        fill_value=113.7,
        interpolation=method.upper(),
        fill_mode=fill_mode.upper(),
    )


class WarpSwapTest(parameterized.TestCase):
    @parameterized.parameters((dtype,) for dtype in DTYPES)
    def test_gives_stocks_bits(self, dtype):
        def every_mode(x, transforms):
            return [
                transform(x, transforms, m, f) for m in ("bilinear", "nearest") for f in FILL_MODES
            ]

        rng, x = np.random.default_rng(0), tf.cast(X * 255, dtype)
        specs = tf.TensorSpec(None, dtype), tf.TensorSpec(None)
        with dp.fast_ops() as report:
            fast = tf.function(every_mode).get_concrete_function(*specs)
        self.assertEqual((report.swapped, report.kept), ({"ImageProjectiveTransformV3": 8}, {}))
        for count in (1, 2, 2):
            transforms = tf.constant(draw_transforms(rng, count, X.shape[1:3]))
            for pair in zip(fast(x, transforms), every_mode(x, transforms), strict=True):
                assert_identical(*pair)

    def test_keeps_stocks_gradient_inside_and_outside(self):
        transforms = draw_transforms(np.random.default_rng(0), 2, X.shape[1:3])
        warp = lambda x: transform(x, transforms)  # noqa: E731
        with dp.fast_ops():
            inside = tf.function(lambda x: vjp(warp, x, None))(X)
            outside = vjp(tf.function(warp), X, None)
        for _, gradient in (inside, outside):
            assert_identical(gradient, vjp(warp, X, None)[1])

    def test_version_2_and_a_wrong_number_of_transforms(self):
        def old(x, transforms):
            return tf.raw_ops.ImageProjectiveTransformV2(
                images=x, transforms=transforms, output_shape=[5, 5], interpolation="BILINEAR"
            )

        transforms = draw_transforms(np.random.default_rng(0), 3, X.shape[1:3])
        with dp.fast_ops():
            fast = tf.function(old).get_concrete_function(X, tf.TensorSpec([None, 8]))
        self.assertIn("WarpDynamic", types_in(fast.graph))
        assert_identical(fast(X, transforms[:2]), old(X, transforms[:2]))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "3 transforms for 2 images"):
            fast(X, transforms)

    @parameterized.parameters(LAYERS.items())
    def test_keras_layers_in_a_pipeline_and_compiled(self, name, arguments):
        def make():
            return getattr(keras.layers, name)(*arguments, seed=1)

        data = tf.data.Dataset.from_tensors(X)
        expected = data.map(make()).get_single_element()
        with dp.fast_ops() as report:
            assert_identical(data.map(make()).get_single_element(), expected)
            layer = make()
            draw = layer.get_random_transformation(X)
            compiled = tf.function(lambda x: layer.transform_images(x, draw), jit_compile=True)(X)
        self.assertEqual(report.swapped, {"ImageProjectiveTransformV3": 2})
        np.testing.assert_allclose(compiled, layer.transform_images(X, draw), 0, 1e-4)
