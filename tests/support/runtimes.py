"""Exports calls inside stock_ops(), runs them in each runtime, and compares them with our ops."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np
import pytest
import tensorflow as tf

import tf_dynpool as dp

# Each file takes a fixed time to convert, but the time for a large one grows faster than its size.
_CALLS_PER_FILE = 4


class RefusedError(Exception):
    """The converter raised, so it wrote no file."""


@dataclasses.dataclass
class Call:
    """`function(*data, *geometry)`. The geometry is exported as constants, or as inputs."""

    name: str
    function: Callable
    data: tuple
    geometry: tuple = ()
    # For a float result, relative to its largest value. An integer may be `levels` off.
    tolerance: float = 1e-5
    levels: int = 0


@dataclasses.dataclass(frozen=True)
class Form:
    """What the export knows."""

    sizes: bool
    geometry: bool

    def inputs(self, call):
        """Each array that is fed, with the shape that it is traced for."""
        data = [(x, x.shape if self.sizes else [None] * x.ndim) for x in call.data]
        geometry = [] if self.geometry else map(np.asarray, call.geometry)
        return data + [(value, value.shape) for value in geometry]

    def apply(self, call, inputs):
        constants = [np.asarray(value).tolist() for value in call.geometry] * self.geometry
        return tf.nest.flatten(call.function(*inputs, *constants))


FORMS = {
    "static": Form(sizes=True, geometry=True),
    "unknown_sizes": Form(sizes=False, geometry=True),
    "tensor_geometry": Form(sizes=True, geometry=False),
    "dynamic": Form(sizes=False, geometry=False),
}


def _tensorflow(function, specs):
    return lambda feeds: function(*feeds.values())


def _litert(function, specs):
    interpreter = pytest.importorskip("ai_edge_litert.interpreter")
    traced = [function.get_concrete_function(*specs)]
    try:
        content = tf.lite.TFLiteConverter.from_concrete_functions(traced, tf.Module()).convert()
    except Exception as error:
        if type(error).__name__ != "ConverterError":
            raise
        raise RefusedError(str(error)[:400]) from None
    runner = interpreter.Interpreter(model_content=content).get_signature_runner()
    return lambda feeds: runner(**feeds)


def _onnx(function, specs):
    tf2onnx, onnxruntime = map(pytest.importorskip, ("tf2onnx", "onnxruntime"))
    model, _ = tf2onnx.convert.from_function(function, specs)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    used, names = ([x.name for x in xs] for xs in (session.get_inputs(), session.get_outputs()))
    return lambda feeds: dict(
        zip(names, session.run(None, {name: feeds[name] for name in used}), strict=True)
    )


RUNTIMES = {"tensorflow": _tensorflow, "litert": _litert, "onnx": _onnx}


def _run(runtime, calls, form):
    """The results of each call, from one file. Its bfloat16 values enter and leave as float32."""
    inputs = {
        f"x{i}_{j}": pair
        for i, call in enumerate(calls)
        for j, pair in enumerate(form.inputs(call))
    }
    feeds = {name: _fed(x) for name, (x, _) in inputs.items()}
    specs = [tf.TensorSpec(shape, feeds[name].dtype, name) for name, (_, shape) in inputs.items()]

    def all_calls(*args):
        rest = (tf.cast(arg, x.dtype) for arg, (x, _) in zip(args, inputs.values(), strict=True))
        return {
            f"y{i}_{j}": tf.cast(y, tf.float32) if y.dtype == tf.bfloat16 else y
            for i, call in enumerate(calls)
            for j, y in enumerate(form.apply(call, [next(rest) for _ in form.inputs(call)]))
        }

    with dp.stock_ops():
        results = RUNTIMES[runtime](tf.function(all_calls, specs, autograph=False), specs)(feeds)
    return [
        [np.asarray(results[name]) for name in sorted(results) if name.startswith(f"y{i}_")]
        for i in range(len(calls))
    ]


def _fed(x):
    return x.astype(np.float32) if x.dtype == tf.bfloat16.as_numpy_dtype else x


def _assert_same(call, actual, expected):
    last_bit = {tf.float16: 2**-10, tf.bfloat16: 2**-7}.get(expected.dtype, 0)
    expected = _fed(np.asarray(expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), actual.shape
    if expected.dtype.kind == "f":
        largest = float(np.max(np.abs(expected), initial=0, where=np.isfinite(expected)))
        np.testing.assert_allclose(actual, expected, last_bit, call.tolerance * largest)
    else:
        distance = np.max(np.abs(actual.astype(object) - expected.astype(object)), initial=0)
        assert distance <= call.levels, f"It is {distance} off."


def faults(runtime, calls, form):
    """By name, what went wrong with each call. Calls share a file until one of them spoils it."""
    try:
        results = _run(runtime, calls, form)
    except Exception as error:
        if len(calls) == 1:
            return {calls[0].name: error}
        half = len(calls) // 2
        return faults(runtime, calls[:half], form) | faults(runtime, calls[half:], form) or {
            "all calls together": error
        }
    found = {}
    for call, actual in zip(calls, results, strict=True):
        expected = form.apply(call, [tf.constant(x) for x, _ in form.inputs(call)])
        try:
            for pair in zip(actual, expected, strict=True):
                _assert_same(call, *pair)
        except AssertionError as error:
            found[call.name] = error
    return found


def assert_exports(runtime, calls, form):
    assert calls
    found = {}
    for first in range(0, len(calls), _CALLS_PER_FILE):
        found |= faults(runtime, calls[first : first + _CALLS_PER_FILE], form)
    assert not found, "\n".join(f"{name}: {error!r:.500}" for name, error in found.items())


def each_export(*more, quick=()):
    """Each runtime with each form. All but the `quick` ones run with --long."""
    for runtime, form, *rest in itertools.product(RUNTIMES, FORMS, *more):
        name = "_".join([runtime, form, *(getattr(item, "name", str(item)) for item in rest)])
        yield name if name in quick else f"{name}_repeat", runtime, FORMS[form], *rest
