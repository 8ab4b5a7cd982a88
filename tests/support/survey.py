"""Runs a use of stock ops after `size_bound`, forward and backward, to compare it with eager."""

import re

import numpy as np
import tensorflow as tf

import tf_dynpool as dp

X = tf.random.stateless_normal([2, 13, 13, 4], [1, 1])
BOUND = 12
SIZES = ([5, 8], [6, 7], [11, 5], [12, 12])


def bounded(x, size):
    """With NaN in the padding, which shows if an op reads it."""
    y = dp.resize(x, size, size_bound=BOUND)
    height, width = tf.shape(y)[1], tf.shape(y)[2]
    is_inside = (tf.range(height) < height)[:, None] & (tf.range(width) < width)
    return y + tf.where(is_inside, 0.0, np.nan)[:, :, None]


def forward(function, x, size):
    return tf.nest.flatten(function(bounded(x, size)))


def gradients(tape, results, x):
    with tape:
        floats = [tf.cast(y, tf.float32) for y in results if y.dtype.is_floating]
        loss = sum((tf.reduce_sum(tf.sin(y + 1)) for y in floats), tf.reduce_mean(x))
    weights = [weight for weight in tape.watched_variables() if weight.dtype.is_floating]
    grads = tape.gradient(loss, [x, *weights], unconnected_gradients="zero")
    return list(map(tf.convert_to_tensor, grads))


def step(function, wrap=lambda forward: forward):
    """The results of `function`, then the gradients to the input and to its weights."""
    wrapped = wrap(lambda x, size: forward(function, x, size))

    def run(x, size):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = wrapped(x, size)
        return results + gradients(tape, results, x)

    return run


def assert_static(hlo):
    """An axis is dynamic only where its size is set on a result, and where that is returned."""
    way_out = {"set-dimension-size", "reshape", "tuple"}
    for line in hlo.splitlines():
        if "<=" in line.partition("metadata=")[0] and (
            found := re.search(r" = .*? ([a-z-]+)\(", line)
        ):
            assert found[1] in way_out, line
            assert found[1] == "set-dimension-size" or "XLA_Retvals" in line, line


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for index, (ours, eager) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (eager.shape, eager.dtype), (
            index,
            ours.shape,
            eager.shape,
        )
        ours, eager = (np.asarray(values, np.float64) for values in (ours, eager))
        scale = max(np.abs(eager).max(initial=0), 1)
        np.testing.assert_allclose(ours, eager, 0, 1e-4 * scale, False, f"result {index}")
