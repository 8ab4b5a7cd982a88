"""What the tests share: modes, data, comparisons and fresh processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import tensorflow as tf

FLOATS = (tf.float16, tf.bfloat16, tf.float32, tf.float64)
STOCK_INTEGERS = (tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16)
INTEGERS = (*STOCK_INTEGERS, tf.uint32, tf.uint64)
MODES = ("eager", "graph", "compiled")
EPSILON = {tf.float16: 2.0**-10, tf.bfloat16: 2.0**-7, tf.float32: 2.0**-23, tf.float64: 2.0**-52}


def in_mode(mode, function):
    if mode == "eager":
        return function
    return tf.function(function, jit_compile=mode == "compiled", autograph=False)


def image(values, height, width, dtype=tf.float32):
    return tf.cast(tf.reshape(values, [1, height, width, 1]), dtype)


def random_data(rng, shape, dtype, style="spread"):
    """`style` is "spread", "ties", or "special", which adds NaN, infinities and zeros."""
    numpy_type = dtype.as_numpy_dtype
    if style == "spread" and dtype.is_floating:
        return rng.standard_normal(shape).astype(numpy_type)
    if style == "spread":
        return rng.integers(dtype.min, dtype.max, shape, numpy_type, endpoint=True)
    if style == "ties":
        values = [1, 2, 3]
    elif dtype.is_floating:
        values = [np.nan] * 4 + [-np.nan, -np.inf, -np.inf, -0.0, 0.0, -1.5, np.inf]
    else:
        values = [dtype.min] * 4 + [dtype.min + 1, 0, dtype.max - 1, dtype.max]
    # Some arrays get only the lowest few, so that whole windows hold nothing else.
    values = np.array(values[: rng.integers(2, len(values) + 1) + 1], numpy_type)
    return values[rng.integers(len(values), size=shape)]


def vjp(function, x, grad):
    """The result of `function(x)`, and the gradient to `x` when that gets `grad`."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y, tape.gradient(y, x, grad)


def assert_identical(actual, expected, message=""):
    """The same dtype, shape and bits, except that one NaN is as good as another."""
    actual, expected = (a.numpy() if tf.is_tensor(a) else np.asarray(a) for a in (actual, expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    if not np.issubdtype(actual.dtype, np.integer):
        actual, expected = (
            np.where(a != a, np.array(np.nan, a.dtype), a).view(f"u{a.itemsize}")
            for a in (actual, expected)
        )

    np.testing.assert_array_equal(actual, expected, message)


def assert_within_rounding(actual, expected, magnitude, sum_dtype=tf.float32, message=""):
    """`magnitude` is the sum of the absolute values of each element's terms."""
    assert actual.shape == expected.shape, message
    error = np.abs(actual.numpy().astype(np.float64) - expected)
    stored = EPSILON[actual.dtype] * np.abs(expected) + 2.0**-24 * (actual.dtype == tf.float16)
    np.testing.assert_array_less(
        error, stored + 8 * EPSILON[sum_dtype] * magnitude + 1e-300, message
    )


def run_python(program, *, cwd=None, **environ):
    """Runs `program` in a fresh process, and gives what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        env={**os.environ, **environ},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def count_compilations(program, folder):
    """Runs `program` in a fresh process, and counts what XLA compiles."""
    run_python(program, XLA_FLAGS=f"--xla_dump_to={folder}")
    return len(list(Path(folder).glob("*before_optimizations.txt")))
