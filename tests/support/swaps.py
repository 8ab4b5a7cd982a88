"""What the tests of fast_ops() share: an input, and a look at the ops of a traced function."""

import re

import numpy as np
import tensorflow as tf

X = tf.random.stateless_uniform([2, 12, 10, 3], [1, 2])
SPEC = tf.TensorSpec([None, None, None, 3])
V1 = tf.compat.v1.image
STOCK = re.compile(r"(MaxPool|AvgPool|Resize|ScaleAndTranslate|CropAndResize)(?!.*Dynamic)")


def types_in(graph):
    """Of the ops in `graph`, and in all the functions that it calls."""
    definition = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    functions = {f.signature.name: f for f in definition.library.function}
    # The definition of a traced graph also has the ops that are no part of its function.
    own = definition.node if graph is definition else [op.node_def for op in graph.get_operations()]
    waiting, found = list(own), set()
    while waiting:
        node = waiting.pop()
        # Such an op runs only for inputs on which ours would differ.
        found.add("Fallback" if "_dynpool_is_fallback" in node.attr else node.op)
        for attr in node.attr.values():
            for called in (attr.func, *attr.list.func):
                waiting += functions.pop(called.name).node_def if called.name in functions else []
    return found


def stock_in(graph):
    return set(filter(STOCK.match, types_in(graph)))


def traced(function, spec=SPEC, **options):
    return tf.function(function, **options).get_concrete_function(spec)


def pool(x):
    return tf.nn.max_pool2d(x, 2, 2, "VALID")


def assert_close(actual, expected, atol=1e-5):
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, e, 0, atol * max(np.abs(e).max(), 1), strict=True)
