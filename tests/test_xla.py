"""Compilation: how often, in which order of import, from many threads, on bounded shapes."""

import tempfile

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical, count_compilations, image, in_mode, run_python, vjp

import tf_dynpool as dp

X = tf.random.stateless_normal([3, 12, 11, 4], [3, 3])

NETWORK = """
    import numpy as np
    x = tf.random.stateless_normal([2, 96, 96, 16], [0, 0])

    def step(x, k, pool=dp.max_pool2d, resize=dp.resize):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = resize(pool(x, k, 1, "SAME") + pool(-x, k, 1, "SAME"), [40 * k, 100])
        return y, tape.gradient(y, x)

    def check(function, k):
        y, gradient = function(x, tf.constant(k))
        expected = step(x, k, tf.nn.max_pool2d, tf.image.resize)
        np.testing.assert_array_equal(y, expected[0])
        np.testing.assert_allclose(gradient, expected[1], atol=1e-4)
        return "ok"
"""


class CompilationTest(parameterized.TestCase):
    @parameterized.parameters(
        ('dp.max_pool2d(x, k, 2, "SAME", dilations=k)', 1),
        ("dp.resize(x, [4, 4], valid_size=[[k, k]])", 1),
        ('dp.max_pool2d(x, k, 1, "VALID")', 3),
        ("dp.resize(x, [k, 4])", 3),
    )
    def test_compilations(self, call, expected):
        program = f"""
            import tensorflow as tf, tf_dynpool as dp
            step = tf.function(lambda x, k: tf.gradients({call}, x), jit_compile=True)
            for k in (1, 2, 3, 2, 1):
                step(tf.ones([1, 8, 8, 2]), tf.constant(k))
        """
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(count_compilations(program, folder), expected)

    @parameterized.parameters(
        "pass", "tf.ones(2) + 1", "tf.function(lambda x: x + 1, jit_compile=True)(tf.ones(2))"
    )
    def test_import_after(self, earlier):
        program = f"""
    import tensorflow as tf
    {earlier}
    import tf_dynpool as dp
    {NETWORK}
    print(check(tf.function(step, jit_compile=True), 3))
        """
        self.assertEqual(run_python(program).strip(), "ok")

    def test_many_python_threads(self):
        program = f"""
    import concurrent.futures, tensorflow as tf, tf_dynpool as dp
    {NETWORK}
    functions = [step, tf.function(step), *[tf.function(step, jit_compile=True)] * 3]
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        print(*set(pool.map(check, functions * 32, [2, 3] * 80)))
        """
        self.assertEqual(run_python(program).strip(), "ok")

    def test_auto_clustering(self):
        program = f"""
    import tensorflow as tf, tf_dynpool as dp
    tf.config.optimizer.set_jit(True)
    {NETWORK}
    drawn = tf.function(lambda x, k: step(x, tf.random.uniform([], k, k + 1, tf.int32)))
    print(*{{check(f, k) for f in (tf.function(step), drawn) for k in (2, 2, 2, 3, 3, 3)}})
        """
        self.assertEqual(run_python(program, TF_XLA_FLAGS="--tf_xla_cpu_global_jit").strip(), "ok")

    @parameterized.parameters(
        lambda x, k: dp.resize(x, [k, 4]),
        lambda x, k: dp.resize(x, scale=k),
        lambda x, k: dp.max_pool2d(x, k, 1, "VALID"),
        lambda x, k: dp.max_pool2d(x, 2, k, "SAME"),
    )
    def test_shape_from_a_random_number(self, function):
        compiled = in_mode("compiled", lambda x: function(x, tf.random.uniform([], 1, 4, tf.int32)))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "size_bound"):
            compiled(X)

    def test_size_bound_of_the_raw_ops(self):
        none = tf.zeros([0], tf.int32)

        def resize(x, size):
            return dp.raw_ops.ResizeBilinearDynamic(
                images=x,
                size=[size, 7],
                valid_size=none,
                scale=[],
                xla_constants=[],
                size_bound=[9, 7],
            )

        def pool(x, ksize):
            return dp.raw_ops.MaxPoolDynamic(
                input=x,
                ksize=ksize,
                strides=1,
                dilations=1,
                explicit_paddings=none,
                xla_constants=[],
                padding="VALID",
                size_bound=[9, 7],
            )

        def step(x, size):
            drawn = tf.random.uniform([], size, size + 1, tf.int32)
            return vjp(lambda x: tf.square(pool(resize(x, drawn), drawn // 3 + 1)), x, None)

        compiled = in_mode("compiled", step)
        for size in tf.range(1, 10):
            tf.nest.map_structure(assert_identical, compiled(X, size), step(X, size))
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "exceeds size_bound"):
            compiled(X, tf.constant(10))


class BoundedInputTest(parameterized.TestCase):
    """A crop by a computed length has a bounded shape, with stale data in its padding."""

    def test_resize_reads_the_true_size(self):
        @tf.function(jit_compile=True)
        def crop_and_resize(row):
            length = tf.size(tf.where(tf.reshape(row, [-1]) < 4))
            return dp.resize(row[:, :, :length], [1, 4])

        assert_identical(crop_and_resize(image(range(8), 1, 8)), image(range(4), 1, 4))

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
