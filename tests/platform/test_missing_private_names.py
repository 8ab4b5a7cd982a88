"""What happens when a private name of TensorFlow's is gone."""

import pytest
from absl.testing import parameterized
from support.processes import run_python

from tf_dynpool import _internals

pytestmark = pytest.mark.cpu_only

WITHOUT_ANY = """
    import pkgutil, warnings
    from unittest import mock
    import tensorflow as tf

    with mock.patch.object(pkgutil, "resolve_name", side_effect=AttributeError):
        import tf_dynpool as dp

    x = tf.reshape(tf.range(32.0), [2, 1, 4, 4, 1])
    pool = lambda x: dp.max_pool2d(x, 2, 2, "VALID")
    print(pool(x[0]).numpy().ravel(), tf.vectorized_map(pool, x).numpy().ravel())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tf.function(pool)(x[0])
        try:
            tf.function(lambda n: dp.resize(x, [n, n], size_bound=8), autograph=False)(3)
        except RuntimeError as error:
            print(error)
        with dp.stock_ops():
            print(pool(x[0]).shape)
    for warning in caught:
        if "lacks" in str(warning.message):
            print(warning.category.__name__, warning.message)
"""


class InternalsTest(parameterized.TestCase):
    def test_this_tensorflow_has_them_all(self):
        self.assertEmpty([name for names in _internals.missing.values() for name in names])

    def test_features_stand_down(self):
        pools, bounded, exported, export = run_python(WITHOUT_ANY).splitlines()
        self.assertEqual(pools, "[ 5.  7. 13. 15.] [ 5.  7. 13. 15. 21. 23. 29. 31.]")
        self.assertEqual(exported, "(1, 2, 2, 1)")
        self.assertRegex(bounded, "`size_bound` cannot rewrite graphs.*TRANSFORMS")
        self.assertRegex(export, r"UserWarning .*_add_function.*stock_ops\(\) cannot tell")
