"""Inside stock_ops(), traces hold only TensorFlow's ops and give our results."""

import functools
import tempfile
import threading

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import in_layout, random_data, reference, vjp, warp_reference
from support.cases import AdaptivePool, Crops, Pool, Resize
from support.op_table import ENTRIES

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

LONG_CASES = "test_(pools|resizes|crops|valid_size)_static"

X = tf.random.stateless_uniform([2, 9, 7, 4], [1, 2])


def assert_translates(function, x, *geometry, is_static, message="", tolerance=1e-5):
    """Unless `is_static`, the trace knows neither the input's size nor the geometry."""
    shape = x.shape if is_static else [None] * x.shape.rank
    constants = [np.asarray(value).tolist() for value in geometry] if is_static else []
    tensors = [] if is_static else geometry
    specs = tf.TensorSpec(shape, x.dtype), *map(tf.TensorSpec.from_tensor, tensors)

    def trace():
        call = tf.function(lambda *args: function(*args, *constants), autograph=False)
        return call.get_concrete_function(*specs)

    with dp.stock_ops():
        translated = trace()
    ours = trace()
    assert b"Dynamic" not in translated.graph.as_graph_def().SerializeToString(), message
    assert str(translated.output_shapes) == str(ours.output_shapes), message
    actual, expected = (tf.nest.flatten(f(x, *tensors)) for f in (translated, ours))
    for pair in zip(actual, expected, strict=True):
        assert pair[0].dtype == pair[1].dtype, message
        a, b = (value.numpy().astype(np.float64) for value in pair)
        np.testing.assert_allclose(a, b, 0, tolerance, err_msg=message, strict=True)


@parameterized.named_parameters(
    (f"{kind}_{seed}_repeat" if seed else kind, kind == "static", seed)
    for kind in ("static", "dynamic")
    for seed in range(4)
)
class TranslationTest(parameterized.TestCase):
    def test_pools(self, is_static, seed):
        rng = np.random.default_rng([is_static, seed])
        for i in range(20):
            case = AdaptivePool.draw(rng) if i % 4 == 0 else Pool.draw(rng, like_stock=i % 4 == 1)
            dtype = (tf.float32, tf.float64, tf.float16, tf.uint8, tf.int64)[rng.integers(5)]
            x = tf.constant(random_data(rng, case.shape, dtype))
            extreme = case.minimum if i % 4 == 2 else case.maximum
            for pool in (extreme, case.average)[: 1 + dtype.is_floating]:
                assert_translates(
                    lambda x, *geometry: pool(*geometry)(x),
                    x,
                    *case.geometry(),
                    is_static=is_static,
                    message=str(case),
                    tolerance=4e-3 if dtype == tf.float16 else 1e-5,
                )

    def test_argmax(self, is_static, seed):
        rng = np.random.default_rng([is_static, seed])
        for i in range(8):
            case = Pool.draw(rng)
            case.channels_first = False

            def pool(x, *geometry):
                options = {
                    "data_format": ("NWC", "NHWC", "NDHWC")[len(case.ksize) - 1],
                    "include_batch_in_index": i % 2,
                    "output_dtype": (tf.int32, tf.int64)[i // 4],
                }
                return dp.max_pool_with_argmax(x, **case.arguments(*geometry), **options)

            x = tf.constant(random_data(rng, case.shape, tf.float32, "ties"))
            assert_translates(pool, x, *case.geometry(), is_static=is_static, message=str(case))

    def test_resizes(self, is_static, seed):
        rng = np.random.default_rng([is_static, seed])
        for i, method in enumerate((*reference.METHODS, *reference.PYTORCH_METHODS) * 2):
            dtype = (None, tf.float64)[rng.random() < 0.3]
            case = Resize.draw(
                rng, method, dtype, rng.random() < 0.4, rank=(2, 2, 1, 2, 3, 2, 2)[i % 7]
            )
            assert_translates(
                lambda x, size: case.resize(size)(x),
                tf.constant(rng.random(case.shape, np.float32)),
                *case.geometry(),
                is_static=is_static,
                message=str(case),
            )

    def test_crops(self, is_static, seed):
        rng = np.random.default_rng([is_static, seed])
        for i in range(6):
            case = Crops.draw(rng)
            x = tf.constant(rng.random(case.shape, np.float32))
            options = {"method": ("bilinear", "nearest")[i % 2], "extrapolation_value": -2}
            for function, boxes, own in (
                (dp.crop_and_resize, case.fractions(), options),
                (dp.roi_align, case.boxes, {"sampling_ratio": i % 3, "aligned": i % 2}),
            ):
                assert_translates(
                    lambda x, *geometry: in_layout(
                        lambda x, **layout: function(x, *geometry, **own, **layout),
                        case.channels_first,
                    )(tf.ensure_shape(x, [None] * 4)),
                    x,
                    *map(tf.constant, (boxes, case.indices, case.size)),
                    is_static=is_static,
                    message=str(case),
                    # Its positions are float32, and those of our roi_align float64.
                    tolerance=1e-4 if function is dp.roi_align else 1e-5,
                )


@parameterized.named_parameters(("static", True), ("dynamic", False))
class ArgumentTest(parameterized.TestCase):
    def test_further_arguments(self, is_static):
        pixels = tf.cast(X * 255, tf.uint8)
        for x, call in (
            (X, lambda x, n: dp.resize(x, scale=[0.7, n / 2])),
            (X, lambda x, n: dp.resize(x, [n * 4, 20], preserve_aspect_ratio=True)),
            (X[0], lambda x, n: dp.resize(x, [n, 5], "nearest", dtype=tf.float64)),
            (X[None], lambda x, n: dp.resize(x, [n, 5], data_format="NCHW")),
            (pixels, lambda x, n: dp.resize(x, [n, 16], dtype=tf.uint8)),
            (pixels, lambda x, n: dp.resize(x, [n, 16], "nearest", align_corners=True)),
            (X, lambda x, n: dp.resize(x, [n, 5], "area", box=[[0.5, 1, 7, 6.5], [1, 2, 3, 4]])),
            (X, lambda x, n: dp.resize(x, [n, 5], "nearest", box=[0.5, 1, 7, 6.5])),
            (pixels, lambda x, n: dp.resize_with_pad(x, n, 9, "nearest", fill_value=300)),
            (X, lambda x, n: dp.resize(x * 1e10, [n, 5], "nearest", dtype=tf.int32)),
            (X > 0.5, lambda x, n: dp.min_pool2d(x, n, 1, "SAME")),
            (X, lambda x, n: dp.max_unpool(*dp.max_pool_with_argmax(x, n, 2, "SAME"), x)),
            (X, lambda x, n: dp.resize_bilinear(x, [n, 16])),
            (X, lambda x, n: dp.max_pool2d(x, [1, 1, 1, n - 1], [1, 1, 1, n - 1], "VALID")),
            (X, lambda x, n: dp.spatial_pyramid_pool(x, [1, 2], "AVG", valid_size=[[n, 2]] * 2)),
            (X, lambda x, n: dp.pool_output_shape(tf.shape(x), n, 2, "VALID", ceil_mode=True)),
        ):
            assert_translates(call, x, tf.constant(3), is_static=is_static)

    def test_scale_needs_no_float64(self, is_static):
        for scale in (0.7, 1 / 3, 1.1, 2.9999, 3.0, 0.001):
            for factor in (scale, tf.constant(scale)):
                for width in (10, 30, 999, 4032):
                    x = tf.zeros([1, 1, width, 1])
                    with dp.stock_ops():
                        y = dp.resize(x, scale=[1, factor])
                    self.assertEqual(y.shape, dp.resize(x, scale=[1, factor]).shape)
        with dp.stock_ops():
            step = tf.function(lambda x, factor: dp.resize(x, scale=[1.5, factor]))
            spec = tf.TensorSpec([1, *[9 if is_static else None] * 2, 3])
            graph = step.get_concrete_function(spec, tf.TensorSpec([])).graph
        self.assertNotIn("DT_DOUBLE", str(graph.as_graph_def()))

    def test_valid_size(self, is_static):
        for op in (entry for entry in ENTRIES if entry.takes_valid_size):
            x = tf.random.stateless_uniform(op.shape, [3, 4])
            sizes = tf.constant([op.shape[1:-1], [1, 4, 3][-op.spatial_rank :]])
            assert_translates(
                lambda x, sizes: op.call(x, 1, valid_size=sizes), x, sizes, is_static=is_static
            )


class ScopeTest(parameterized.TestCase):
    @parameterized.parameters(
        (lambda x, n: dp.max_pool2d(x, n, 1, "SAME"), "`ksize` needs a static shape"),
        (
            lambda x, n: dp.roi_align(x, [[0, 0, 2, 2]], [0], 1, sampling_ratio=2**40),
            "`sampling_ratio` must be at most",
        ),
        (lambda x, n: dp.max_pool2d(x, 12, 1, "VALID"), "ksize 12"),
        (lambda x, n: dp.resize(tf.reshape(x, n), [2, 2]), "`images` needs a known rank"),
    )
    def test_names_what_it_cannot_express(self, call, message):
        with dp.stock_ops(), self.assertRaisesRegex(ValueError, message):
            tf.function(call).get_concrete_function(X, tf.TensorSpec([None], tf.int32))

    def test_an_earlier_trace_does_not_slip_through(self):
        module = tf.Module()
        module.pool = tf.function(lambda x: dp.max_pool2d(x, 2, 2, "VALID"))
        concrete = module.pool.get_concrete_function(X)
        outer = tf.function(lambda x: tf.cond(x[0, 0, 0, 0] > 0, lambda: module.pool(x), lambda: x))
        module.outer = outer.get_concrete_function(X)
        with tempfile.TemporaryDirectory() as folder:
            for export in (
                lambda: tf.function(lambda x: module.pool(x)).get_concrete_function(X),
                lambda: tf.function(lambda x: outer(x)).get_concrete_function(X),
                lambda: tf.saved_model.save(module, folder),
                lambda: tf.saved_model.save(tf.Module(), folder, concrete),
            ):
                with dp.stock_ops(), self.assertRaisesRegex(ValueError, "MaxPoolDynamic.*outside"):
                    export()
                export()

    def test_is_for_one_thread_and_ends_with_an_error(self):
        def op_type():
            with tf.Graph().as_default():
                return dp.max_pool2d(tf.ones([1, 2, 2, 1]), 2, 2, "VALID").op.type

        seen = []
        with self.assertRaises(KeyError), dp.stock_ops():
            with dp.stock_ops():
                seen.append(op_type())
            thread = threading.Thread(target=lambda: seen.append(op_type()))
            thread.start()
            thread.join()
            seen.append(op_type())
            raise KeyError
        self.assertEqual([*seen, op_type()], ["MaxPool", "MaxPoolDynamic"] * 2)


class WarpTest(parameterized.TestCase):
    def assert_translates(self, function, inputs):
        def step(inputs):
            y, gradients = vjp(lambda x: function(*x), inputs, None)
            zeros = [
                tf.zeros_like(x) if g is None else g for x, g in zip(inputs, gradients, strict=True)
            ]
            return [y, *map(tf.convert_to_tensor, zeros)]

        inputs = list(map(tf.constant, inputs))
        for own, wanted in zip(dp.stock_ops()(step)(inputs), step(inputs), strict=True):
            np.testing.assert_allclose(own, wanted, 1e-9, 1e-9, strict=True)

    @parameterized.parameters(warp_reference.GRID_OPTIONS)
    def test_grid_sample(self, *options):
        rng = np.random.default_rng(0)
        for rank in (2, 3):
            case = warp_reference.GridCase.draw(rng, rank, options, np.float64)
            case.grid.flat[[0, -1]] = np.nan, -np.inf
            call = lambda x, grid, **layout: dp.grid_sample(x, grid, *options, **layout)  # noqa: E731
            self.assert_translates(
                lambda x, grid: in_layout(functools.partial(call, grid=grid), rank == 3)(x),
                [case.x, case.grid],
            )

    @parameterized.product(method=warp_reference.METHODS, fill_mode=warp_reference.FILL_MODES)
    def test_warp(self, method, fill_mode):
        rng = np.random.default_rng(0)
        transforms = np.float64(warp_reference.draw_transforms(rng, 3, [5, 6]))
        transforms[0, 6:], transforms[1, 0] = [-0.5, 0], np.nan
        options = {"size": [7, 9], "method": method, "fill_mode": fill_mode, "fill_value": [1, 2]}
        self.assert_translates(
            functools.partial(dp.warp, **options), [rng.random((3, 5, 6, 2)), transforms]
        )
