"""Calls every raw op with arguments that often disagree: raw_calls.py SEED MODE=COUNT...

Each call gives the reference's answer, or an error if the reference has none. The process caps its
own memory and the time of each call, and names each seed first, so that an abort can be traced.
"""

import collections
import contextlib
import math
import random
import resource
import signal
import sys

import numpy as np
import tensorflow as tf

import tf_dynpool as dp
from support import drawn, lowering, reference
from support.raw_reference import Invalid, RawCall, RawUnpool, RawWarp, require
from tf_dynpool._ops.nodes import shape_inputs
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE

MEMORY_CAP, SECONDS_PER_CALL = 6 << 30, 30
# `static` shows all to the shape function, `graph` nothing. `bounded` hides sizes from XLA.
MODES = ("eager", "static", "graph", "compiled", "bounded", "portable")
ALL_OPS = [*OPS.values(), OUTPUT_SHAPE]
EXTREMES = (0, -1, -(2**31), -(2**63), 2**16, 2**31 - 1, 2**31, 2**32 + 2, 2**62, 2**63 - 1)
# XLA cannot compile every valid call whose sizes it does not know.
BOUND_ERRORS = (
    "Pass size_bound",
    "Give that axis a static size",
    "Pass its entries as a list",
    "The output's bound",
)
SCALES = (0.0, -1.0, math.nan, math.inf, 1e-300, 1e9, 1e300)
EDGES = (math.nan, math.inf, -math.inf, -1.0, 0.0, 99.0)


class Draw(random.Random):
    """A plausible call, with a few faults."""

    def call(self, op):
        self.fault_rate = self.choice((0, 0.03, 0.1, 0.2))
        arguments = {name: self.attribute(name) for name in op.attrs}
        if op.family in ("crop", "warp"):
            arguments |= {
                n: self.choice(op.choices(n)) for n in ("method", "fill_mode") if n in arguments
            }
        if op.family == "unpool":
            return self.unpooling(op), arguments
        if op.family == "warp":
            return self.warp(op, arguments)
        self.rank = arguments.get("spatial_rank", 2)
        if "spatial_rank" in arguments and self.is_faulty(0.2):
            arguments["spatial_rank"] = self.choice(EXTREMES)
        self.is_first = arguments["data_format"] == "NCHW"
        batch = [2] * self.choice((0, 1, 2) if "size" in op.geometry else (1,))
        extents = self.some(1, 7)
        shape = self.shape(self.in_layout(batch, extents, self.choice((1, 2, 6, 18))))
        arguments |= self.geometry(op, arguments, batch, extents)
        if "size_bound" in arguments:
            arguments["size_bound"] = self.vector(self.some(6, 30) * self.randint(0, 1))
        if not op.data:
            return [], arguments | {"input_shape": self.tensor(shape)}
        output = shape
        with contextlib.suppress(Invalid):
            output = RawCall(op.name, shape, arguments).output_shape
        others = [*[shape] * (len(op.data) - 2), output][: len(op.data) - 1]
        return [shape, *map(self.shape, others)], arguments

    def warp(self, op, arguments):
        arguments |= {name: 0 for name in arguments if name.endswith("_order")}
        self.rank = self.choice((2, 3)) if "grid" in op.data else 2
        if "spatial_rank" in arguments:
            arguments["spatial_rank"] = (
                self.choice((1, *EXTREMES)) if self.is_faulty() else self.rank
            )
        self.is_first = arguments["data_format"] == "NCHW"
        size, channels = self.some(1, 5), self.choice((1, 3, 6))
        by_name = {
            "grad": self.in_layout([2], size, channels),
            "grid": [2, *size, self.rank],
            "transforms": [2, 3, 3],
            "fill_value": [channels],
        }
        if "size" in op.geometry:
            arguments["size"] = self.tensor(size)
            arguments["size_bound"] = self.vector(self.some(4, 9) * self.randint(0, 1))
        images = self.in_layout([2], self.some(1, 7), channels)
        return [self.shape(by_name.get(name, images)) for name in op.data], arguments

    def unpooling(self, op):
        self.rank = self.randint(0, 3)
        pooled, unpooled = ([2, *self.some(1, 4)] for _ in range(2))
        return [self.shape(pooled) for _ in op.data[1:]] + [self.shape(unpooled)]

    def is_faulty(self, weight=1):
        return self.random() < self.fault_rate * weight

    def some(self, low, high):
        return [self.randint(low, high) for _ in range(self.rank)]

    def in_layout(self, batch, spatial, channel):
        return [*batch, channel, *spatial] if self.is_first else [*batch, *spatial, channel]

    def attribute(self, name):
        choices = {
            "data_format": ("NHWC", "NCHW"),
            "padding": ("SAME", "VALID", "EXPLICIT"),
            "spatial_rank": (1, 2, 3),
            "method": reference.METHODS,
            "dtype": (np.float32,),
            "output_dtype": (np.int32, np.int64),
        }
        return self.choice(choices.get(name, (False, False, False, True)))

    def vector(self, values):
        values = [self.choice(EXTREMES) if self.is_faulty(2 / len(values)) else v for v in values]
        if self.is_faulty(0.3):
            return (values * 12 or [1] * 12)[: self.choice((0, 1, 2, 3, 5, 11, 20))]
        return values

    def shape(self, extents):
        extents = list(extents)
        if extents and self.is_faulty(2):
            extents[self.randrange(len(extents))] = self.choice((0, 0, 1, 9))
        if self.is_faulty(0.4):
            extents = (extents + [1] * 20)[: self.choice((0, 1, 2, 3, 4, 5, 6, 17))]
        # Only an empty tensor can have an extreme axis.
        if 0 in extents and self.is_faulty(5):
            extents[self.randrange(len(extents))] *= self.choice((2**20, 2**28, 2**31, 2**48))
        return tuple(extents)

    def tensor(self, values):
        array = np.array(self.vector(values), np.int64)
        if self.is_faulty(0.3):
            array = self.choice((array[None], array[:, None], array[:0, None], array.sum()))
        fits = np.array_equal(array, array.astype(np.int32))
        return np.asarray(array, np.int32 if fits and self.randint(0, 1) else np.int64)

    def geometry(self, op, attributes, batch, extents):
        if "ksize" in op.geometry:
            return self.windows(attributes["padding"] == "EXPLICIT")
        if "boxes" in op.geometry:
            return self.crops(op, batch, extents)
        valid_size = self.tensor([])
        if self.random() < 0.25 or self.is_faulty():
            shape = self.shape([*batch, self.rank])
            rows = [self.randint(1, min(extents)) for _ in range(math.prod(shape))]
            rows = np.resize(self.vector(rows), math.prod(shape)).astype(np.int64)
            valid_size = rows.reshape(shape)
        size = self.tensor(self.some(1, 12))
        if "output_size" in op.geometry:
            return {"output_size": size, "valid_size": valid_size}
        if "box" in op.geometry:
            box = self.boxes(self.choice((batch, [])), (0, 0.4), (0.6, 1))
            return {"size": size, "valid_size": valid_size, "box": box}
        if "fill_value" in op.geometry:
            return {"size": size, "valid_size": valid_size, "fill_value": self.scalar(-2.5)}
        factors = [self.choice(SCALES if self.is_faulty(2) else (0.3, 1, 1.5, 2)) for _ in range(4)]
        forms = [[], [], [factors[0]], [factors[: self.rank]], factors[: self.rank]]
        scale = self.choice([factors, [factors], [[]], [[factors]]] if self.is_faulty() else forms)
        return {
            "size": self.tensor([]) if scale and not self.is_faulty() else size,
            "valid_size": valid_size,
            "scale": [np.array(part, np.float64) for part in scale],
        }

    def scalar(self, value):
        return np.full(self.choice(([0], [1], [2, 1])) if self.is_faulty() else [], value)

    def boxes(self, batch, starts, ends):
        table = np.zeros([min(extent, 9) for extent in self.shape([*batch, 4])], np.float32)
        for i in range(table.size):
            edge = self.uniform(*(starts if i % 4 < 2 else ends))
            table.flat[i] = self.choice(EDGES) if self.is_faulty(2 / table.size) else edge
        return table

    def crops(self, op, batch, extents):
        count, is_roi = self.choice((0, 1, 2, 5)), "sampling_ratio" in op.geometry
        span = np.multiply((-0.3, 1.3), max(extents) if is_roi else 1)
        return {
            "boxes": self.boxes([count], span, span),
            "box_indices": self.tensor([self.randrange(batch[0]) for _ in range(count)]),
            op.geometry[2]: self.tensor(self.some(1, 12)),
            op.geometry[3]: self.scalar(self.choice((-1, 0, 2)) if is_roi else -2.5),
        }

    def windows(self, is_explicit):
        across = self.choice((1,) * 9 + (2,))

        def per_axis(high, channel):
            spatial = self.some(1, high if across == 1 else 1)
            forms = (self.in_layout([1], spatial, channel), spatial, spatial[:1])
            return self.tensor(self.choice(forms[: 3 if across == 1 else 1]))

        pairs = self.in_layout([(0, 0)], zip(self.some(0, 1), self.some(0, 1), strict=True), (0, 0))
        return {
            "ksize": per_axis(4, across),
            "strides": per_axis(3, across),
            "dilations": per_axis(2, 1),
            "explicit_paddings": self.tensor([p for pair in pairs for p in pair] * is_explicit),
        }


def bounded(tensor, axis):
    """The same values, with a size that XLA knows only a bound of."""
    padded = tf.pad(
        tensor, [[0, 2 * (i == axis)] for i in range(tensor.shape.rank)], constant_values=99
    )
    return padded[(*[slice(None)] * axis, slice(drawn(tensor.shape[axis])))]


def run(op, data, arguments, mode, draw):
    inputs = dict(zip(op.data, data, strict=True))
    inputs |= {n: v for n, v in arguments.items() if n in (*op.geometry, "input_shape")}
    hides_sizes = mode == "bounded" or (mode == "portable" and draw.random() < 0.5)
    flat = tf.nest.flatten(inputs)
    axes = [
        draw.randrange(x.ndim)
        if hides_sizes and x.ndim and x.size and draw.random() < 0.3
        else None
        for x in flat
    ]

    def call(*tensors):
        tensors = [t if a is None else bounded(t, a) for t, a in zip(tensors, axes, strict=True)]
        given = arguments | tf.nest.pack_sequence_as(inputs, tensors)
        if "size_bound" in given:
            given["xla_constants"] = [] if hides_sizes else shape_inputs(given)
        return getattr(dp.raw_ops, op.name)(**given)

    if mode == "eager":
        return call(*flat).numpy()
    if mode == "static":
        traced = tf.function(lambda: call(*flat), autograph=False).get_concrete_function()
        assert traced.output_shapes.is_compatible_with(traced().shape)
        return traced().numpy()
    specs = [tf.TensorSpec(x.shape if hides_sizes else None, x.dtype) for x in flat]
    with lowering(mode):
        function = tf.function(call, specs, jit_compile=mode != "graph", autograph=False)
        return function(*flat).numpy()


def expected_shape(op, shapes, arguments):
    """With the call, or two Nones if that is invalid."""
    try:
        if op.family in ("warp", "unpool"):
            call = (RawWarp if op.family == "warp" else RawUnpool)(op, shapes, arguments)
            return call, call.result_shape
        if op.data:
            call = RawCall(op.name, shapes[0], arguments)
            return call, call.result_shape(shapes)
        shape = arguments["input_shape"]
        require(shape.ndim == 1 and (shape >= 0).all())
        return RawCall(op.name, shape.tolist(), arguments), shape.shape
    except Invalid:
        return None, None


def check(seed, mode):
    op, draw = ALL_OPS[seed % len(ALL_OPS)], Draw(f"{mode} {seed}")
    while True:
        shapes, arguments = draw.call(op)
        call, shape = expected_shape(op, shapes, arguments)
        # A result is either small or beyond the cap, and each input can be made.
        elements = math.prod(shape or ())
        is_small = all(math.prod(s) < 10**4 and math.prod(filter(None, s)) < 2**60 for s in shapes)
        if is_small and not 10**4 < elements < MEMORY_CAP / 4:
            break
    print(
        seed, op.name, mode, shapes, repr(arguments).replace("\n", ""), file=sys.stderr, flush=True
    )
    rng = np.random.default_rng(seed)
    data = [np.float32(rng.integers(1, 6, math.prod(shape))).reshape(shape) for shape in shapes]
    if op.family == "warp":
        by_name = dict(zip(op.data, data, strict=True))
        data = [x.astype(np.float64) if name == "fill_value" else x for name, x in by_name.items()]
        positions = data[1 + op.is_gradient]
        positions[...] = rng.uniform(-1.2, 1.2, positions.shape)
        if positions.shape[1:] == (3, 3):
            positions[:, 2] = [0.01, 0.02, 1]
    if op.family == "unpool":
        place, limit = op.data.index("argmax"), call.limit if call else 5
        data[place] = rng.integers(-1, limit + draw.is_faulty(4), shapes[place])
        call = None if np.any(data[place] >= limit) else call
    try:
        actual = run(op, data, arguments, mode, draw)
    except tf.errors.ResourceExhaustedError:
        assert elements > 10**4 or mode in ("bounded", "portable")
        return "refused"
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        asks_for_bounds = any(map(str(error).__contains__, BOUND_ERRORS))
        assert call is None or (asks_for_bounds and mode in ("bounded", "portable")), error
        return "refused"
    if call is None:
        assert mode == "portable", "It did not raise."
        assert np.all(np.isnan(actual) if actual.dtype == np.float32 else actual == 0), actual
        return "refused"
    expected = call.result(data) if op.data else np.array(call.output_shape)
    assert actual.shape == expected.shape, actual.shape
    if actual.size:
        np.testing.assert_allclose(
            actual, expected, rtol=1e-5, atol=1e-4 * actual.dtype.kind.count("f")
        )
    return "answered"


def main(first, *counts):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    tf.get_logger().setLevel("ERROR")
    for mode, count in (entry.split("=") for entry in counts):
        assert mode in MODES, MODES
        outcomes = collections.Counter()
        for seed in range(int(first), int(first) + int(count)):
            signal.alarm(SECONDS_PER_CALL)
            outcomes[check(seed, mode)] += 1
        print(f"{mode}: {outcomes['answered']} answered, {outcomes['refused']} refused")
    signal.alarm(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
