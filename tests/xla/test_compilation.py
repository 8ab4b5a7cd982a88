"""How often XLA compiles, in any order of imports and from many threads."""

import tempfile

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import LOWERINGS, assert_refused, drawn, in_mode, lowering, vjp
from support.processes import count_compilations, run_python

import tf_dynpool as dp

# The second is the portable lowering.
LONG_CASES = "(test_compilations|of_every_kind)1"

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


@pytest.mark.cpu_only
class ProcessTest(parameterized.TestCase):
    @parameterized.parameters(*LOWERINGS)
    def test_compilations(self, mode):
        expected = {
            'dp.max_pool2d(x, k, 2, "SAME", dilations=k)': 1,
            "dp.resize(x, [4, 4], valid_size=[[k, k]])": 1,
            'dp.max_pool2d(x, k, 1, "VALID")': 6,
            "dp.resize(x, [k, 4])": 6,
            'dp.max_pool2d(x, k, 1, "VALID", size_bound=8)': 1,
            'dp.avg_pool2d(x, 2, k, "SAME", size_bound=8)': 1,
            'dp.max_pool2d(x, 2, 1, "VALID", dilations=k, size_bound=8)': 1,
            "dp.max_pool2d(x, 7, 1, [[0, 0], [k, 0], [0, k], [0, 0]], size_bound=8)": 1,
            "dp.adaptive_avg_pool(x, k, size_bound=8)": 1,
            "dp.resize(x, [k, 4], size_bound=8)": 1,
            "dp.resize(x, scale=k / 3, size_bound=16)": 1,
            "dp.resize(dp.resize(x, [k, k], size_bound=8), scale=1.5)": 1,
        }
        program = f"""
            import glob, os, tensorflow as tf, tf_dynpool as dp
            pattern = os.environ["XLA_FLAGS"].partition("=")[2] + "/*before_optimizations.txt"
            for call in {list(expected)}:
                before = len(glob.glob(pattern))
                gradient = eval(f"lambda x, k: tf.gradients({{call}} ** 2, x)")
                step = tf.function(gradient, jit_compile=True, autograph=False)
                for k in (1, 2, 3, 2, 1, 4, 5, 6):
                    step(tf.ones([1, 8, 8, 2]), tf.constant(k))
                print(len(glob.glob(pattern)) - before)
        """
        with tempfile.TemporaryDirectory() as folder, lowering(mode):
            counts = run_python(program, XLA_FLAGS=f"--xla_dump_to={folder}").split()
        self.assertEqual(dict(zip(expected, map(int, counts), strict=True)), expected)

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

    def test_auto_clustering_changes_no_result(self):
        program = f"""
    import tempfile, tensorflow as tf, tf_dynpool as dp
    tf.config.optimizer.set_jit(True)
    {NETWORK}
    draw = lambda k: tf.random.uniform([], k, k + 1, tf.int32)
    drawn = tf.function(lambda x, k: step(x, draw(k)))
    print(*{{check(f, k) for f in (tf.function(step), drawn) for k in (2, 2, 2, 3, 3, 3)}})

    def hazard(x, k, bound):
        resize = lambda: tf.tanh(dp.resize(x * 2, [draw(k)] * 2, size_bound=bound) + 1)
        y = resize() + tf.cond(k > 0, resize, resize) + tf.function(resize)()
        return tf.image.resize(tf.nn.avg_pool2d(y, 3, 1, "SAME") * 3, [5, 5]) - 1

    for bound in (None, 16):
        module = tf.Module()
        module.f = tf.function(lambda k: hazard(x, k, bound), [tf.TensorSpec([], tf.int32)])
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        for k in tf.constant([7, 7, 7, 7, 9, 9, 9, 9]):
            for function in (module.f, loaded.f):
                np.testing.assert_allclose(function(k), hazard(x, k, None), atol=1e-5)
        """
        with tempfile.TemporaryDirectory() as folder:
            clusters = count_compilations(program, folder, TF_XLA_FLAGS="--tf_xla_cpu_global_jit")
        self.assertGreater(clusters, 0)


class CompilationTest(parameterized.TestCase):
    @parameterized.product(
        mode=LOWERINGS,
        function=(lambda x, k: dp.resize(x, scale=k), lambda x, k: dp.max_pool2d(x, 2, k, "SAME")),
    )
    def test_shape_from_a_random_number(self, mode, function):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "Pass size_bound"):
            in_mode(mode, lambda x, k: function(x, drawn(k)))(X, tf.constant(2))

    def test_bound_is_checked_even_if_only_the_gradient_is_used(self):
        def step(x, n):
            return vjp(lambda x: dp.resize(x, [n, n], size_bound=16), x, None)[1]

        compiled = in_mode("compiled", step)
        assert_refused("compiled", "exceeds size_bound", lambda: compiled(X, tf.constant(5000)))

    @parameterized.parameters(*LOWERINGS)
    def test_known_axes_stay_static(self, mode):
        def step(x, n):
            y = dp.resize(x, [drawn(n), 4], size_bound=9)
            z = dp.resize(y, [5, 6])
            self.assertEqual((y.shape[2], z.shape), (4, [3, 5, 6, 4]))
            # Neither of these compiles on a bounded axis.
            return tf.roll(y, 1, 2), tf.einsum("bhwc,bhwd->cd", z, z)

        n = tf.constant(7)
        for actual, expected in zip(in_mode(mode, step)(X, n), step(X, n), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)

    @parameterized.parameters(*LOWERINGS)
    def test_run_time_geometry_of_every_kind(self, mode):
        def step(x, n):
            k = drawn(n)
            padding = [[0, 0], [k - 1, 0], [1, k - 1], [0, 0]]
            functions = (
                lambda x: dp.max_pool2d(x, k + 1, k, padding, dilations=[1, k], size_bound=12),
                lambda x: dp.avg_pool2d(x, 3, k, "SAME", count_include_pad=True, size_bound=12),
                lambda x: dp.resize(x, scale=[0.7, k / 3], size_bound=[8, 11]),
                lambda x: dp.resize(x, [4 * k, 9], preserve_aspect_ratio=True, size_bound=12),
            )
            results = [vjp(lambda x: tf.sin(function(x)), x, None) for function in functions]
            argmax = dp.max_pool_with_argmax(x, k, k, "VALID", size_bound=12).argmax
            return results, argmax, dp.pool_output_shape(tf.shape(x), k, 2, "VALID")

        compiled = in_mode(mode, step)
        for n in tf.range(1, 4):
            for pair in zip(*map(tf.nest.flatten, (compiled(X, n), step(X, n))), strict=True):
                np.testing.assert_allclose(*pair, atol=1e-5, strict=True)
