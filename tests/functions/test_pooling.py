"""max_pool2d beyond the random cases: argument forms, shapes and edges."""

import inspect

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import ALL_MODES, FLOATS, assert_identical, image, in_mode, modes_and, variable, vjp

import tf_dynpool as dp

X = tf.random.stateless_normal([2, 7, 8, 6], [1, 1])
NAN, INF = float("nan"), float("inf")

# Each builds a 3 x 3 window from `k`, an int32 tensor that holds 3.
WINDOW_FORMS = {
    "int": lambda k: 3,
    "whole_float": lambda k: 3.0,
    "numpy_scalar": lambda k: np.uint8(3),
    "numpy_0d": lambda k: np.array(3),
    "numpy_vector": lambda k: np.array([1.0, 3, 3, 1]),
    "tensor_shape": lambda k: tf.TensorShape([3, 3]),
    "range": lambda k: range(3, 4),
    "tensor": lambda k: k,
    "uint8_tensor": lambda k: tf.cast(k, tf.uint8),
    "whole_float_constant": lambda k: tf.constant([3.0, 3.0]),
    "vector": lambda k: tf.stack([k, k]),
    "full_vector": lambda k: tf.stack([1, k, k, 1]),
    "list": lambda k: [k],
    "mixed": lambda k: (k, 3),
    "mixed_widths": lambda k: [1, k, tf.cast(k, tf.int64), np.int16(1)],
}


def static_shape(function, *specs):
    return tf.function(function).get_concrete_function(*specs).output_shapes.as_list()


class ArgumentTest(parameterized.TestCase):
    def test_positional_arguments_are_stocks(self):
        for ours, stock in (
            (dp.max_pool2d, tf.nn.max_pool2d),
            (dp.resize_bilinear, tf.compat.v1.image.resize_bilinear),
        ):
            positional = [
                [
                    (p.name, p.default)
                    for p in inspect.signature(f).parameters.values()
                    if p.kind != p.KEYWORD_ONLY
                ]
                for f in (ours, stock)
            ]
            self.assertEqual(*positional)

    @modes_and(WINDOW_FORMS)
    def test_forms(self, mode, form):
        def pool(x, k):
            return dp.max_pool2d(x, WINDOW_FORMS[form](k), WINDOW_FORMS[form](k), "VALID")

        actual = in_mode(mode, lambda x, k: vjp(lambda x: pool(x, k), x, None))(X, tf.constant(3))
        expected = vjp(lambda x: tf.nn.max_pool2d(x, 3, 3, "VALID"), X, None)
        tf.nest.map_structure(assert_identical, actual, expected)

    @parameterized.parameters(*ALL_MODES)
    def test_variables_are_read_at_each_call(self, mode):
        k, pads = variable(2), variable([[0, 0], [1, 0], [0, 1], [0, 0]])
        pool = in_mode(mode, lambda x: dp.max_pool2d(x, [k, 3], k, pads))
        for value in (2, 4):
            k.assign(value)
            assert_identical(pool(X), tf.nn.max_pool2d(X, [value, 3], value, pads.numpy().tolist()))

    @parameterized.parameters(*ALL_MODES)
    def test_padding_forms(self, mode):
        def pool(x, one):
            forms = ([(0, 0), [one, 2], tf.stack([0, one]), np.zeros(2, int)], "same", b"VALID")
            return [dp.max_pool2d(x, 3, None, padding, None) for padding in forms]

        forms = ([[0, 0], [1, 2], [0, 1], [0, 0]], "SAME", "VALID")
        expected = [tf.nn.max_pool2d(X, 3, 1, padding) for padding in forms]
        tf.nest.map_structure(assert_identical, in_mode(mode, pool)(X, tf.constant(1)), expected)

    @parameterized.parameters("max_pool", "avg_pool")
    def test_repeated_eager_calls_mind_every_change(self, name):
        pool, stock = getattr(dp, name), getattr(tf.nn, name)
        x, ksize, held = tf.random.stateless_normal([2, 6, 5, 3], [0, 0]), [2], variable(2)
        for size in (2, 2, 3, 3):
            ksize[0] = size
            held.assign(size)
            for data in (x, x[0], tf.cast(x, tf.float64)):
                expected = stock(data, size, 1, "VALID")
                for window in (ksize, held, [held], np.array(ksize), size, tf.constant(size)):
                    np.testing.assert_allclose(
                        pool(data, window, 1, "VALID"), expected, atol=1e-6, strict=True
                    )
        with self.assertRaisesRegex(ValueError, "does not fit"):
            pool(x[:, :2], ksize, 1, "VALID")
        with self.assertRaisesRegex(TypeError, "complex"):
            pool(tf.complex(x, x), ksize, 1, "VALID")
        pool(x, 2, 1, "VALID", ceil_mode=1)
        with self.assertRaisesRegex(TypeError, "ceil_mode"):
            pool(x, 2, 1, "VALID", ceil_mode=1.0)

    @parameterized.product(name=("max_pool2d", "avg_pool2d"), ceil_mode=(False, True))
    def test_plain_eager_calls_give_the_tape_their_attributes(self, name, ceil_mode):
        x = tf.random.stateless_normal([2, 3, 6, 5], [0, 0])

        def derivatives(**options):
            with tf.GradientTape() as tape, tf.autodiff.ForwardAccumulator(x, x * x) as forward:
                tape.watch(x)
                y = getattr(dp, name)(x, 3, 2, "VALID", "NCHW", ceil_mode=ceil_mode, **options)
            return y, tape.gradient(y, x, y), forward.jvp(y)

        tf.nest.map_structure(assert_identical, derivatives(), derivatives(dilations=1))

    def test_v1_graph(self):
        with tf.Graph().as_default(), tf.device("CPU:0"), tf.compat.v1.Session() as session:
            k, x = tf.compat.v1.placeholder(tf.int32), tf.compat.v1.placeholder(tf.float32)
            y = dp.resize(dp.max_pool2d(x, k, 2, "SAME", name="pool"), [k, 5])
            self.assertEqual(y.op.inputs[0].name, "pool:0")
            self.assertEqual(y.op.inputs[0].op.type, "MaxPoolDynamic")
            self.assertEqual(y.op.type, "ResizeBilinearDynamic")
            (gradient,) = tf.gradients(y, x, tf.ones_like(y))
            actual, gradient = session.run([y, gradient], {k: 3, x: X.numpy()})
        expected = vjp(
            lambda x: tf.image.resize(tf.nn.max_pool2d(x, 3, 2, "SAME"), [3, 5]), X, None
        )
        assert_identical(actual, expected[0])
        np.testing.assert_allclose(gradient, expected[1], rtol=1e-6)

    def test_numpy_input_keeps_its_dtype(self):
        x = np.full([1, 1, 1, 1], 2**53 + 1)
        assert_identical(dp.max_pool2d(x, 1, 1, "SAME"), x)


class ShapeTest(parameterized.TestCase):
    @parameterized.parameters(
        (lambda x, k, v: dp.max_pool2d(x, k, 2, "SAME"), [None, 5, 5, 3]),
        (lambda x, k, v: dp.max_pool2d(x, v, [k, 2], "SAME", dilations=k), [None, None, 5, 3]),
        (lambda x, k, v: dp.max_pool2d(x, [3, k], 1, "VALID"), [None, 7, None, 3]),
        (lambda x, k, v: dp.max_pool2d(x, 1, 1, "VALID", dilations=k), [None, 9, 10, 3]),
        (lambda x, k, v: dp.max_pool2d(x, v, v, "VALID"), [None, None, None, 3]),
        (lambda x, k, v: dp.max_pool2d(x, v, v, "SAME", "NCHW"), [None, 9, None, None]),
        (lambda x, k, v: dp.max_pool2d(x, tf.shape(x)[1:3], 1, "VALID"), [None, 1, 1, 3]),
        (lambda x, k, v: dp.max_pool2d(x, tf.shape(x)[1], 1, "VALID"), [None, 1, 2, 3]),
        (
            lambda x, k, v: dp.max_pool2d(x, 3, 1, [[0, 0], [1, 1], [k, 0], [0, 0]]),
            [None, 9, None, 3],
        ),
        (lambda x, k, v: dp.max_pool2d(x, [1, 1, 1, k], [1, 1, 1, k], "SAME"), [None, 9, 10, None]),
    )
    def test_static_shape(self, pool, expected):
        specs = (
            tf.TensorSpec([None, 9, 10, 3]),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([4], tf.int32),
        )
        self.assertEqual(static_shape(pool, *specs), expected)

    def test_unknown_rank_becomes_four(self):
        specs = tf.TensorSpec(None), tf.TensorSpec(None, tf.int32)
        self.assertEqual(
            static_shape(lambda x, k: dp.max_pool2d(x, k, k, "SAME"), *specs), [None] * 4
        )

    @parameterized.product(
        mode=ALL_MODES,
        arguments=(
            (2, "SAME", "NHWC"),
            ([1, 3], "VALID", "NCHW"),
            (3, [[0, 0], [2, 1], [0, 2], [0, 0]], None),
        ),
    )
    def test_output_shape_agrees_with_the_op(self, mode, arguments):
        options = {"dilations": [2, 1], "ceil_mode": True}
        expected = dp.max_pool2d(X, 3, *arguments, **options).shape
        self.assertEqual(
            dp.pool_output_shape(X.shape, tf.constant(3), *arguments, **options), expected
        )

        def shapes(x, k):
            forms = (tf.shape(x), tf.shape(x, tf.int64), [2, tf.shape(x)[1], 8, 6])
            return [dp.pool_output_shape(form, k, *arguments, **options) for form in forms]

        actual = in_mode(mode, shapes)(X, tf.constant(3))
        self.assertEqual([shape.numpy().tolist() for shape in actual], [expected.as_list()] * 3)
        self.assertEqual([shape.dtype for shape in actual], [tf.int32, tf.int64, tf.int32])

    def test_output_shape_keeps_what_is_known_while_tracing(self):
        @tf.function
        def trace(k):
            shape = dp.pool_output_shape([1, 9, 9, 3], tf.stack([k, 3]), 1, "VALID")
            self.assertEqual(shape.as_list(), [1, None, 7, 3])

        trace(tf.constant(2))

    def test_output_shape_can_size_a_compiled_tensor(self):
        def zeros(x, k):
            return tf.zeros(dp.pool_output_shape(tf.shape(x), k, 1, "VALID"))

        self.assertEqual(in_mode("compiled", zeros)(X, tf.constant(3)).shape, [2, 5, 6, 6])


class EdgeTest(parameterized.TestCase):
    @parameterized.product(mode=ALL_MODES, data_format=("NHWC", "NCHW"), padding=("SAME", "VALID"))
    def test_across_channels(self, mode, data_format, padding):
        order = [0, 1, 2, 3] if data_format == "NHWC" else [0, 3, 1, 2]
        window = [[1, 1, 1, 3][axis] for axis in order]
        pool = in_mode(
            mode,
            lambda x: vjp(
                lambda x: dp.max_pool2d(x, window, window, padding, data_format), x, None
            ),
        )
        y, gradient = pool(tf.transpose(X, order))
        expected = tf.nn.max_pool2d(X, [1, 1, 1, 3], [1, 1, 1, 3], padding)
        assert_identical(y, tf.transpose(expected, order))
        won = tf.cast(tf.repeat(expected, 3, axis=3) == X, tf.float32)
        assert_identical(gradient, tf.transpose(won, order))

    @parameterized.product(
        dtype=FLOATS,
        channels=(1, 16),
        case=(
            ([NAN, 1, NAN], 1, 1),
            ([NAN, NAN, NAN], -INF, 0),
            ([NAN, -INF, -INF], -INF, 1),
            ([-1, -0.0, 0.0], 0, 1),
            ([2, INF, INF], INF, 1),
        ),
    )
    def test_non_finite_windows(self, dtype, channels, case):
        row, maximum, winner = case
        x = tf.tile(image(row, 1, 3, dtype), [1, 1, 1, channels])
        y, gradient = vjp(lambda x: dp.max_pool2d(x, [1, 3], 1, "VALID"), x, None)
        self.assertEqual(float(y[0, 0, 0, -1]), maximum)
        self.assertEqual(gradient[0, 0, :, -1].numpy().tolist(), np.eye(3)[winner].tolist())

    @parameterized.parameters((tf.float32, -INF), (tf.float16, -INF), (tf.int8, -128))
    def test_window_of_only_padding(self, dtype, lowest):
        y = dp.max_pool2d(image([5], 1, 1, dtype), [1, 2], 1, "SAME", dilations=[1, 2])
        self.assertEqual(float(y[0, 0, 0, 0]), lowest)

    @parameterized.product(
        mode=ALL_MODES, shape=((0, 4, 4, 3), (2, 4, 4, 0), (2, 0, 4, 3), (2, 4, 0, 3))
    )
    def test_empty_input(self, mode, shape):
        pool = in_mode(mode, lambda x: vjp(lambda x: dp.max_pool2d(x, 3, 1, "SAME"), x, None))
        self.assertEqual([result.shape for result in pool(tf.zeros(shape))], [shape, shape])

    @parameterized.product(mode=ALL_MODES, sides=((5, 0), (0, 5), (0, 0)), channels=(1, 3, 40))
    def test_empty_input_with_padding(self, mode, sides, channels):
        x, padding = tf.zeros([2, *sides, channels]), [[0, 0], [1, 1], [1, 1], [0, 0]]
        shape = [2, sides[0] + 1, sides[1] + 1, channels]
        for pool, value in ((dp.max_pool2d, -INF), (dp.avg_pool2d, 0.0)):
            run = in_mode(mode, lambda x, pool=pool: vjp(lambda x: pool(x, 2, 1, padding), x, None))
            y, gradient = run(x)
            assert_identical(y, tf.fill(shape, value))
            self.assertEqual(gradient.shape, x.shape)

    @parameterized.product(mode=ALL_MODES, ksize=(15, 2**31 - 1, 2**63 - 1))
    def test_huge_window(self, mode, ksize):
        pool = in_mode(mode, lambda x: vjp(lambda x: dp.max_pool2d(x, ksize, 1, "SAME"), x, None))
        y, gradient = pool(X)
        assert_identical(y, tf.broadcast_to(tf.reduce_max(X, [1, 2], keepdims=True), X.shape))
        assert_identical(gradient, 56 * tf.cast(y == X, tf.float32))

    def test_huge_stride_and_dilation(self):
        assert_identical(dp.max_pool2d(X, 1, 2**63 - 1, "SAME"), X[:, :1, :1])
        y, gradient = vjp(lambda x: dp.max_pool2d(x, 3, 1, "SAME", dilations=2**61), X, None)
        assert_identical(y, X)
        assert_identical(gradient, tf.ones_like(X))

    def test_float16_gradient_sums_in_float32(self):
        x = tf.zeros([1, 64, 64, 1], tf.float16)
        _, gradient = vjp(lambda x: dp.max_pool2d(x, 127, 1, "SAME"), x, None)
        self.assertEqual(float(gradient[0, 0, 0, 0]), 4096)
