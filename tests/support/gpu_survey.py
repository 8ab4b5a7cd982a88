"""Holds cases of the survey, compiled for a GPU, to eager mode on the CPU."""

import re

import stand_in
import tensorflow as tf

import support

# Importing it makes tensors.
with tf.device("CPU:0"):
    from support import survey

# The stand-in has no cuDNN, and what XLA generates in its place is wrong for these even on static
# shapes. It is the gradient to the weights of a convolution in groups.
BEYOND_THE_STAND_IN = r"convolution\(.*batch_group_count"
# Eager mode runs these where their weights are, so they are held to a static size on the GPU.
TIED_TO_THEIR_WEIGHTS = "gather_from_a_table|grouped"


def check(chosen):
    """For names, or a slice of all. Prints each name before it starts."""
    support.device = "GPU:0"
    with tf.device("CPU:0"), support.variables_on_device():
        from support.stock_cases import RIGHT

        for name in list(RIGHT)[chosen] if isinstance(chosen, slice) else chosen:
            print(name, flush=True)
            _check(RIGHT[name], bool(re.search(TIED_TO_THEIR_WEIGHTS, name)))


def _at_a_static_size(step, size):
    compiled = tf.function(lambda x: step(x, size), jit_compile=True, autograph=False)
    # Tracing makes the weights.
    traced = compiled.get_concrete_function(survey.X)
    with tf.device("GPU:0"):
        return traced(survey.X)


def _check(function, is_tied):
    step = survey.step(function)
    sizes = [tf.constant(size) for size in survey.SIZES]
    expected = [_at_a_static_size(step, n) if is_tied else step(survey.X, n) for n in survey.SIZES]
    if stand_in.IS_ATTACHED:
        # Eager mode updates a variable on its GPU, which no result shows.
        stand_in.take_notes()
    compiled = tf.function(step, jit_compile=True, autograph=False)
    with tf.device("GPU:0"):
        actual = [compiled(survey.X, size) for size in sizes]
        stand_in.assert_no_fault()
        # This launches a kernel, to learn its device.
        program = compiled.experimental_get_compiler_ir(survey.X, sizes[0])("hlo")
    # The results come first, then the gradient to the input.
    kept = None
    if stand_in.IS_ATTACHED and re.search(BEYOND_THE_STAND_IN, program):
        traced = tf.function(lambda: survey.forward(function, survey.X, sizes[0]), autograph=False)
        kept = len(traced.get_concrete_function().outputs) + 1
    for results, eager in zip(actual, expected, strict=True):
        survey.assert_same(results[:kept], eager[:kept])
