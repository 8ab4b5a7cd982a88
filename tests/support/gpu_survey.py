"""Holds cases of the survey, compiled for a GPU, to eager mode on the CPU."""

import re

import stand_in
import tensorflow as tf

import support

# The stand-in has no cuDNN, and what XLA generates in its place is wrong for these even on static
# shapes. It is the gradient to the weights of a convolution in groups.
BEYOND_THE_STAND_IN = r"convolution\(.*batch_group_count"
# Eager mode gathers from a variable on its GPU, by a kernel of TensorFlow's.
WITHOUT_REFERENCE = {"gather_from_a_table"}


def check(chosen):
    """For names, or a slice of all. Prints each name before it starts."""
    support.device = "GPU:0"
    with tf.device("CPU:0"), support.variables_on_device():
        # Importing them makes tensors.
        from support import stock_cases, survey

        for name in list(stock_cases.RIGHT)[chosen] if isinstance(chosen, slice) else chosen:
            print(name, flush=True)
            _check(
                survey, stock_cases.RIGHT[name], stand_in.IS_ATTACHED and name in WITHOUT_REFERENCE
            )


def _check(survey, function, only_runs):
    step = survey.step(function)
    sizes = [tf.constant(size) for size in survey.SIZES]
    expected = [step(survey.X, size) for size in sizes]
    if stand_in.IS_ATTACHED:
        # Eager mode updates a variable on its GPU, which no result shows.
        stand_in.take_notes()
    compiled = tf.function(step, jit_compile=True, autograph=False)
    with tf.device("GPU:0"):
        actual = [compiled(survey.X, size) for size in sizes]
        stand_in.assert_no_fault()
        # This launches a kernel, to learn its device.
        program = compiled.experimental_get_compiler_ir(survey.X, sizes[0])("hlo")
    if only_runs:
        return
    for size, results, eager in zip(sizes, actual, expected, strict=True):
        if stand_in.IS_ATTACHED and re.search(BEYOND_THE_STAND_IN, program):
            kept = len(survey.forward(function, survey.X, size)) + 1
            results, eager = results[:kept], eager[:kept]
        survey.assert_same(results, eager)
