"""Our ops in code that names stock's."""

import contextlib
from collections.abc import Iterator

from tf_dynpool._ops import scopes
from tf_dynpool._rewrite.hook import require_rewriting


@contextlib.contextmanager
def fast_ops() -> Iterator[None]:
    """In what this thread traces within it, stock pools, resizes and crops become ours.

    >>> with dp.fast_ops():
    ...     pool = tf.function(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"))
    ...     graph = pool.get_concrete_function(tf.TensorSpec([1, 4, 4, 1])).graph
    >>> [op.type for op in graph.get_operations() if "Pool" in op.type]
    ['MaxPoolDynamic']

    That covers their gradients, `tf.function`, Keras's `fit` and `predict`, `tf.data` maps, and the
    functions that these call. It is also a decorator, as `@dp.fast_ops()`. Eager calls, and
    functions that were traced before and are called directly, do not change. See docs/wrapping.md.
    """
    require_rewriting("fast_ops")
    with scopes.wanting(scopes.Wanted.OURS):
        yield
