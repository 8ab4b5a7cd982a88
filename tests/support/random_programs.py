"""Draws programs of stock ops, and holds each to eager mode through `bucketed`.

    PYTHONPATH=tests python -m support.random_programs FIRST_SEED COUNT

Every step takes two matrices and gives one. Stock XLA is not always eager's equal, as with NaN in a
maximum. So where a program differs from eager mode, it must give what stock XLA gives at a static
size, with its branches and loops unrolled, or what an uncompiled graph gives. The latter has zeros
for a gradient that eager mode leaves out, which matters beside an infinity.
"""

import collections
import sys
import warnings

import numpy as np
import tensorflow as tf

import tf_dynpool as dp

BOUND = 7
SPECIAL = [np.nan, np.inf, -np.inf, tf.float32.min, 1e30, -1e20]
KERNEL = np.float32([[[0.5], [-1]], [[0.25], [2]], [[1], [-0.75]]]).reshape(3, 2, 1, 1)
WEIGHTS = KERNEL[:, :, 0, 0].T
REFUSALS = (tf.errors.OpError, ValueError)


def rows(x):
    return tf.shape(x)[0]


def columns(x):
    return tf.shape(x)[1]


def floats(x):
    return tf.cast(x, tf.float32)


def as_image(function):
    return lambda x, y: function(x[None, :, :, None])[0, :, :, 0]


# In eager mode it gives an empty input back as it is, so its user reshapes the result.
strided = as_image(lambda x: tf.nn.conv2d(x, KERNEL, 2, "SAME"))


def sortable(x):
    """Eager mode has no order for NaN, and XLA goes by its sign, which is an accident."""
    return tf.where(tf.math.is_nan(x), 9.0, x)


def mapped(x, y):
    """Without any row, eager mode would lose the columns, and the path of the gradient."""
    sums = tf.map_fn(lambda row: tf.cumsum(row) * 0.5, x)
    return tf.concat([tf.reshape(sums, tf.shape(x)), x[:0]], 0)


def total(x, axis=None):
    return tf.reduce_sum(x, axis, keepdims=True)


# These keep the shape of `x`, as a loop's body must for stock XLA.
KEEPING = {
    "tanh": lambda x, y: tf.tanh(x),
    "plus_one": lambda x, y: x + 1,
    # Its product is exact. XLA fuses others into a sum in some kernels only, and stock then loses
    # the gradient of a later minimum, which it finds by equality.
    "centred": lambda x, y: x - 0.5 * tf.reduce_mean(x, 0),
    "scaled_by_the_other": lambda x, y: x * tf.tanh(total(y)),
    "minus_row_maximum": lambda x, y: x - tf.reduce_max(x, 1, keepdims=True),
    "softmax": lambda x, y: tf.nn.softmax(x),
    "masked_softmax": lambda x, y: tf.nn.softmax(tf.where(x > 0, x, tf.float32.min)),
    "log_softmax_of_columns": lambda x, y: tf.nn.log_softmax(x, 0),
    "cumsum": lambda x, y: tf.cumsum(x, 0),
    "cumsum_backward": lambda x, y: tf.cumsum(x, 1, exclusive=True, reverse=True),
    "reversed": lambda x, y: x[::-1],
    "flipped": lambda x, y: tf.reverse(x, [0, 1]),
    "rolled": lambda x, y: tf.roll(x, rows(y) - 2, 1),
    "positions": lambda x, y: x * floats(tf.range(columns(x))),
    "divided_by_a_size": lambda x, y: x / floats(tf.size(y) + 1),
    "gathered": lambda x, y: tf.gather(x, tf.range(rows(x)) // 2),
    "lower_triangle": lambda x, y: x * floats(tf.sequence_mask(tf.range(rows(x)), columns(x))),
    "swapped_sides": lambda x, y: tf.reshape(tf.transpose(x), tf.shape(x)),
    "convolved": as_image(lambda x: tf.nn.conv2d(x, KERNEL, 1, "SAME")),
    # Without the factor, stock overflows on the lowest float, and our pool does not.
    "averaged": as_image(lambda x: 4 * tf.nn.avg_pool2d(x / 4, 2, 1, "SAME")),
    "mapped": mapped,
}
CHANGING = {
    "transposed": lambda x, y: tf.transpose(x),
    "plus_the_other": lambda x, y: x + y,
    "times_a_row": lambda x, y: x * y[:1],
    "outer": lambda x, y: total(x, 1) * total(y, 0),
    "larger": lambda x, y: tf.where(x[:, :1] > 0, total(y, 0), x[:, -1:]),
    "gram": lambda x, y: tf.matmul(x, x, transpose_b=True),
    "product": lambda x, y: tf.einsum("ij,kj->ik", x, y),
    "column_sums": lambda x, y: total(x, 0),
    "row_means": lambda x, y: tf.reduce_mean(x, 1, keepdims=True),
    "row_minima": lambda x, y: tf.reduce_min(x, 1, keepdims=True),
    "first_rows": lambda x, y: x[:3],
    "without_the_first": lambda x, y: x[1:],
    "last_columns": lambda x, y: x[:, -2:],
    "every_other": lambda x, y: x[::2, ::-2],
    "lower_half": lambda x, y: x[rows(x) // 2 :],
    "cut_to_the_other": lambda x, y: x[: rows(y), columns(y) % 3 :],
    "last_row": lambda x, y: x[-1][None],
    "slice": lambda x, y: tf.slice(x, [rows(x) // 3, 0], [rows(x) // 2, -1]),
    "padded": lambda x, y: tf.pad(x, [[1, 0], [0, 2]], constant_values=3),
    "padded_to_a_multiple": lambda x, y: tf.pad(x, [[-rows(x) % 3, 0], [0, -columns(x) % 2]]),
    "mirrored": lambda x, y: tf.pad(x, [[1, 1], [0, 1]], "SYMMETRIC"),
    "stacked": lambda x, y: tf.concat([x, -x[1:], total(x, 0)], 0),
    "side_by_side": lambda x, y: tf.concat([x, y], 1),
    "tiled": lambda x, y: tf.tile(x[:4], [2, rows(y) % 2 + 1]),
    "flattened": lambda x, y: tf.reshape(x[:4, :4], [1, -1]),
    "in_pairs": lambda x, y: tf.reshape(tf.concat([x[:3], x[:3]], 1), [-1, 2]),
    "filled": lambda x, y: tf.fill([rows(x) % 4, BOUND + 1 - columns(y) % 8], total(x)[0, 0]),
    "broadcast": lambda x, y: tf.broadcast_to(x[:1], [rows(y), columns(x)]),
    "positive_rows": lambda x, y: tf.boolean_mask(x, total(x, 1)[:, 0] > 0),
    "coordinates": lambda x, y: floats(tf.where(x[:3, :3] > 0)) + total(x),
    "largest": lambda x, y: tf.math.top_k(sortable(x), columns(x) // 2).values,
    "sorted": lambda x, y: tf.sort(sortable(x), 0),
    "one_hot": lambda x, y: tf.one_hot(tf.argmax(x, 1), columns(x)) * x,
    "segments": lambda x, y: tf.math.unsorted_segment_sum(x, tf.range(rows(x)) % 2, 2),
    "spaced": lambda x, y: tf.linspace(total(x, 0)[0], total(y)[0] + total(x, 0)[0], 3),
    "strided": lambda x, y: tf.reshape(strided(x, y), (tf.shape(x) + 1) // 2),
    "dense": lambda x, y: tf.reduce_sum(tf.tensordot(tf.stack([x, -x / 2], 2), WEIGHTS, 1) ** 2, 2),
    "pooled": as_image(lambda x: 4 * tf.nn.avg_pool2d(x / 4, 2, 2, "VALID")),
    "resized": lambda x, y: as_image(lambda x: tf.image.resize(x, tf.shape(y) + 1))(x, y),
}
CONDITIONS = {
    "more_rows": lambda x, y: rows(x) > rows(y),
    "odd_size": lambda x, y: tf.size(x) % 2 == 1,
    "positive_sum": lambda x, y: total(y)[0, 0] > 0,
}


class Traced:
    """Branches and loops as people write them."""

    def branch(self, condition, first, second):
        return tf.cond(condition, first, second)

    def repeat(self, count, step, x, shape):
        def body(i, z):
            return i + 1, tf.ensure_shape(step(i, z), shape)

        shapes = tf.TensorShape([]), shape
        return tf.while_loop(lambda i, _: i < count, body, (0, x), shapes, maximum_iterations=2)[1]


class Unrolled:
    """Notes the choices of an eager run, and makes the same ones in the next trace."""

    def __init__(self):
        self.choices = []

    def _choose(self, tensor):
        if not tf.executing_eagerly():
            return self.choices.pop(0)
        self.choices.append(int(tensor))
        return self.choices[-1]

    def branch(self, condition, first, second):
        return first() if self._choose(condition) else second()

    def repeat(self, count, step, x, shape):
        for i in range(self._choose(count)):
            x = step(i, x)
        return x


def draw_steps(rng, count, keeps_shape=False, depth=0):
    """Gives a function of `x`, `y` and one of those two classes, and its description."""
    steps = [draw_step(rng, keeps_shape, depth) for _ in range(count)]

    def run(x, y, flow):
        for step, _ in steps:
            x = step(x, y, flow)
        return x

    return run, ", ".join(name for _, name in steps)


def draw_step(rng, keeps_shape, depth):
    def pick(table):
        name = list(table)[rng.integers(len(table))]
        return lambda x, y, flow=None: table[name](x, y), name

    kind = rng.random() if depth < 2 else 1
    if kind < 0.1:
        (first, a), (second, b) = (draw_steps(rng, 1, keeps_shape, depth + 1) for _ in range(2))
        condition, name = pick(CONDITIONS)

        def branch(x, y, flow):
            ways = lambda: first(x, y, flow), lambda: second(x, y, flow)
            return flow.branch(condition(x, y), *ways)

        return branch, f"if {name} ({a}) else ({b})"
    if kind < 0.2:
        body, name = draw_steps(rng, rng.integers(1, 3), True, depth + 1)
        shrinks = not keeps_shape and rng.random() < 0.3

        def loop(x, y, flow):
            def step(i, z):
                return body(z, y[i:], flow)[1:] if shrinks else body(z, y, flow)

            shape = tf.TensorShape([None, None]) if shrinks else x.shape
            return flow.repeat(rows(y) % 3, step, x, shape)

        return loop, f"loop{' and shrink' * shrinks} ({name})"
    if kind < 0.25 and not keeps_shape:
        return lambda x, y, flow: y * tf.tanh(total(x)), "the other"
    return pick(KEEPING if keeps_shape or rng.random() < 0.4 else CHANGING)


def with_gradients(program, flow):
    def run(pair, other):
        # Zero over zero puts NaN into the padding, which shows if an op reads it.
        x, y = pair[0] / pair[1], other[0] / other[1]
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            z = program(x, y, flow)
        weights = tf.sin(floats(tf.range(rows(z)))[:, None] + 3 * floats(tf.range(columns(z))) + 1)
        grads = tape.gradient(z, [x, y], weights, unconnected_gradients="zero")
        return [z, *map(tf.convert_to_tensor, grads)]

    return run


def draw_inputs(rng):
    """Pairs of arguments in one bucket. Their shapes are often equal, or broadcast."""
    for turn in range(6):
        shape = rng.choice([0, 1, 1, 2, 3, 4, 5, 6, BOUND, BOUND] if turn else [3, 4, 5], 2)
        other = np.choose(rng.choice(3, 2, p=[0.7, 0.2, 0.1]), [shape, 1, rng.integers(BOUND + 1)])
        arrays = [np.float32(rng.standard_normal(size)) for size in (shape, other)]
        if turn >= 4 and arrays[0].size:
            arrays[0].flat[rng.integers(arrays[0].size)] = rng.choice(SPECIAL)
        yield [tf.constant(np.stack([array, np.ones_like(array)])) for array in arrays]


def attempt(function, arguments):
    try:
        return [result.numpy() for result in function(*arguments)]
    except REFUSALS:
        return None


def agrees(actual, *references, slacks=(0, 0, 0)):
    """Whether each element is that of some reference."""
    for index, (ours, slack) in enumerate(zip(actual, slacks, strict=False)):
        is_right = np.zeros(ours.shape, bool)
        candidates = [r[index] for r in references if r and r[index].shape == ours.shape]
        for theirs in candidates:
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            is_right |= np.isclose(ours, theirs, 0, 2e-4 * float(scale) + slack, equal_nan=True)
        if not (candidates and is_right.all()):
            return False
    return True


def rounding_errors(program, arguments, expected, rng):
    """How far each result moves with the last bits of the input, as when large values cancel."""
    errors = [0.0] * len(expected)
    for _ in range(12):
        nearby = [x * np.float32(1 + 3e-7 * rng.standard_normal(x.shape)) for x in arguments]
        results = attempt(with_gradients(program, Unrolled()), nearby) or expected
        for index, (a, b) in enumerate(zip(results, expected, strict=True)):
            moves = np.abs(np.float64(a) - b) if a.shape == b.shape else np.zeros(0)
            errors[index] = moves[np.isfinite(moves)].max(initial=errors[index])
    return [4 * error for error in errors]


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


def in_buckets(function):
    specs = [tf.TensorSpec([2, None, None])] * 2
    return dp.bucketed(tf.autograph.experimental.do_not_convert(function), specs, growth=BOUND)


def check(seed):
    """Gives "right", "wrong", or "fails" if it raises or falls back where stock XLA runs it."""
    rng = np.random.default_rng(seed)
    program, description = draw_steps(rng, rng.integers(3, 9))
    written = with_gradients(program, Traced())
    ours, verdict = in_buckets(written), "right"
    with warnings.catch_warnings(record=True) as fallbacks:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", dp.BoundedShapeWarning)
        for arguments in list(draw_inputs(rng)):
            unrolled = with_gradients(program, Unrolled())
            expected, actual = attempt(unrolled, arguments), attempt(ours, arguments)
            if actual is None or fallbacks:
                if expected is not None and attempt(compiled(written), arguments) is not None:
                    verdict = "fails"
            elif not agrees(actual, expected):
                is_right = expected is not None and agrees(
                    actual,
                    expected,
                    attempt(compiled(unrolled), arguments),
                    attempt(tf.function(written, autograph=False), arguments),
                    slacks=rounding_errors(program, arguments, expected, rng),
                )
                if not is_right:
                    return "wrong", f"{description} on {[tuple(x.shape[1:]) for x in arguments]}"
    return verdict, description


def check_all(seeds):
    """Prints each program that is not right, and then the counts."""
    counts = collections.Counter()
    for seed in seeds:
        print(seed, file=sys.stderr, flush=True)
        verdict, description = check(seed)
        counts[verdict] += 1
        if verdict != "right":
            print(f"{seed} {verdict}: {description}", flush=True)
    print(*(counts[verdict] for verdict in ("right", "fails", "wrong")))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    check_all(range(first, first + count))
