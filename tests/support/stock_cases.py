"""Uses of stock ops and Keras layers on a tensor of shape [2, height, width, 4].

Its height and width are bounded, and at least 5. tests/support/survey.py holds each to eager mode.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import tf_dynpool as dp
from support import drawn, vjp

_RNG = np.random.default_rng(0)
KERNEL = tf.constant(_RNG.standard_normal([3, 3, 4, 4]) / 6, tf.float32)
MATRIX = KERNEL[0, 0]
ROW = MATRIX[0]
BORDER = [[0, 0], [1, 2], [2, 1], [0, 0]]
V1 = tf.compat.v1
CALLS = tf.Variable(0, trainable=False, dtype=tf.int64)


def built(layer, given=lambda x: x, **options):
    """The layer makes its weights at the first call, which is eager."""
    return lambda x: layer(given(x), **options)


def tokens(x):
    return tf.reshape(x, [2, -1, 4])


def rows(x):
    return tf.reduce_mean(x, 2)


def volume(x):
    return tf.stack([x, x * x, -x], 1)


def squares(x):
    """[2, height, height]"""
    return tf.matmul(rows(x), rows(x * x), transpose_b=True)


def height(x):
    return tf.shape(x)[1]


def width(x):
    return tf.shape(x)[2]


def labels(x):
    return tf.argmax(x, 3, tf.int32)


def positive(x):
    return tf.sigmoid(x) * 0.8 + 0.1


def rgb(x):
    return positive(x[..., :3])


def other_bound(x):
    """The same size in a larger buffer."""
    return dp.resize(tf.reverse(x, [3]), tf.shape(x)[1:3], size_bound=15)


def each_of(module, names, given=lambda x: x):
    """Many ops in one case, since each case is a compilation."""
    return lambda x: [getattr(module, name)(given(x)) for name in names.split()]


def each_pair(module, names, given=lambda x: x):
    def apply(x):
        a, b = given(x), given(other_bound(x))
        return [getattr(module, name)(a, b) for name in names.split()]

    return apply


def integers(x):
    return labels(x) + 1


def padded_to(multiple, mode="CONSTANT"):
    return lambda x: tf.pad(
        x, [[0, 0], [0, -height(x) % multiple], [0, -width(x) % multiple], [0, 0]], mode
    )


def windows(x):
    """As in a Swin transformer."""
    x = padded_to(4)(x)
    h, w = height(x) // 4, width(x) // 4
    parts = tf.transpose(tf.reshape(x, [2, h, 4, w, 4, 4]), [0, 1, 3, 2, 4, 5])
    parts = tf.nn.softmax(tf.reshape(parts, [-1, 16, 4]), 1)
    parts = tf.transpose(tf.reshape(parts, [-1, h, w, 4, 4, 4]), [0, 1, 3, 2, 4, 5])
    return tf.reshape(parts, [2, h * 4, w * 4, -1])


def grid(x):
    return tf.stack(tf.meshgrid(tf.range(height(x)), tf.range(width(x)), indexing="ij"), -1)


def fused_norm(**options):
    return lambda x: V1.nn.fused_batch_norm(x, ROW, ROW * 2, ROW, positive(ROW), **options)


def with_weights(function, shape):
    weights = tf.Variable(_RNG.standard_normal(shape) / 3, dtype=tf.float32)
    return lambda x: function(x, weights)


def second_order(function):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(function(x))
        return tape.gradient(y, x)

    return gradient


def declared(x):
    y = dp.resize(x, [drawn(3), drawn(4)], size_bound=12) * 2
    y.set_shape([2, 3, 4, 4])
    return tf.reshape(y, [2, 48])


def array_of_two(x):
    return tf.TensorArray(tf.float32, 2).write(0, x).write(1, x * x)


def written_and_read(x):
    array = array_of_two(x)
    return array.stack(), array.read(1)


def two_sizes_in_an_array(x):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, x).write(1, x[:, 1:])
    return array.read(0)


def attention(**options):
    layer = layers.MultiHeadAttention(2, 4)
    return lambda x: layer(tokens(x), tokens(x), **options)


def merged(layer):
    return lambda x: layer([x, other_bound(x)])


ELEMENTWISE = {
    "trigonometry": each_of(tf.math, "sin cos tan asin acos atan", positive),
    "hyperbolic": each_of(tf.math, "sinh cosh tanh asinh atanh", positive),
    "complex": each_of(
        tf.math, "real imag angle abs", lambda x: tf.math.conj(tf.complex(x, x + 2))
    ),
    "argmax_of_a_mask": lambda x: [tf.argmax(x > 0, 1), tf.argmin(x > 0, 2)],
    "square_of_a_size": lambda x: [tf.ones([height(x) ** 2]), tf.ones([tf.square(width(x))])],
    "acosh": lambda x: tf.acosh(positive(x) + 1),
    "exponentials": each_of(tf.math, "exp expm1 log log1p sigmoid log_sigmoid softplus", positive),
    "powers": each_of(tf.math, "sqrt rsqrt square reciprocal negative abs sign", positive),
    "special": each_of(tf.math, "erf erfc erfinv lgamma", positive),
    "rounding": each_of(tf.math, "floor ceil round rint"),
    "classification": each_of(tf.math, "is_finite is_inf is_nan"),
    "activations": each_of(tf.nn, "relu relu6 leaky_relu elu selu softsign gelu silu crelu"),
    "keras_activations": each_of(keras.activations, "hard_sigmoid hard_silu mish celu glu"),
    "passing_on": lambda x: [
        tf.stop_gradient(x) * x,
        tf.debugging.check_numerics(x, "x"),
        tf.stop_gradient(tf.raw_ops.Snapshot(input=x)),
        *tf.identity_n([x, -x]),
    ],
    "arithmetic": each_pair(tf.math, "add subtract multiply divide pow atan2", positive),
    "extremes": each_pair(tf.math, "maximum minimum squared_difference"),
    "safe_arithmetic": each_pair(
        tf.math, "divide_no_nan multiply_no_nan xdivy xlogy xlog1py", positive
    ),
    "comparisons": each_pair(tf.math, "less less_equal greater greater_equal equal not_equal"),
    "logic": each_pair(tf.math, "logical_and logical_or logical_xor", lambda x: x > 0),
    "integer_division": each_pair(tf, "truncatediv truncatemod", integers),
    "floor_division": each_pair(tf.math, "floordiv floormod", integers),
    "bits": each_pair(
        tf.bitwise, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", integers
    ),
    "inverted_bits": lambda x: tf.bitwise.invert(labels(x)),
    "bitcast": lambda x: tf.bitcast(labels(x), tf.uint32),
    "add_n": lambda x: tf.add_n([x, other_bound(x), x * x]),
    "chained_constants": lambda x: [(x + 1) + 2, x * 2 * 3 / 4, 1 - (x - 1), tf.maximum(x, 0) * 0],
    "special_constants": lambda x: [
        *(positive(x) ** power for power in (0, 1, 2, 3, -1, 0.5)),
        *(x - x, x + 0, x / 1, 1 / positive(x), tf.minimum(tf.maximum(x, -1), 1)),
    ],
    "integer_constants": lambda x: [
        *(labels(x) // 2, labels(x) % 2, labels(x) * 0, tf.truncatediv(labels(x), 2)),
        *(tf.cast(labels(x), tf.uint8) >= 0, tf.equal(labels(x), labels(x)), (x > 0) & False),
    ],
    "old_division": lambda x: [
        tf.raw_ops.Div(x=x, y=positive(x)),
        tf.raw_ops.Mod(x=labels(x), y=2),
    ],
    "digamma": lambda x: tf.stop_gradient(tf.math.digamma(positive(x))),
    "cross": lambda x: tf.linalg.cross(x[..., :3], x[..., 1:]),
    "set_shape": declared,
    "old_add": lambda x: tf.raw_ops.Add(x=x, y=other_bound(x)),
    "where": lambda x: tf.where(other_bound(x) > 0, x, ROW),
    "old_where": lambda x: V1.where(other_bound(x) > 0, x, x * x),
    "clip": lambda x: tf.clip_by_value(x, -0.5, 0.5),
    "raw_clip": lambda x: tf.raw_ops.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.5),
    "clip_by_norm": lambda x: tf.clip_by_norm(x, 2.0),
    "bias": with_weights(tf.nn.bias_add, [4]),
    "rows_times_columns": lambda x: x[:, :, :1] * tf.reduce_mean(x, 1, keepdims=True),
    "squeeze_and_excite": lambda x: x * tf.sigmoid(tf.reduce_mean(x, [1, 2], keepdims=True)),
    "bounded_one_broadcasts": lambda x: x * dp.resize(x, [drawn(1), width(x)], size_bound=12),
    "meets_a_static_size": lambda x: dp.resize(x, [drawn(3), 2], size_bound=7) * KERNEL[0, :, :2],
    "ensure_shape": lambda x: tf.ensure_shape(
        dp.resize(x, [drawn(3), width(x)], size_bound=12), [2, 3, None, 4]
    ),
    "half": lambda x: tf.cast(tf.round(tf.cast(x, tf.float16)) * 2, tf.float32),
    "double": lambda x: tf.reverse(tf.cast(x, tf.float64), [1]) ** 2,
    "fake_quantization": lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1, 1, 4),
    "bucketize": lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[-0.5, 0.5]),
    "assertion": lambda x: [tf.debugging.assert_less(height(x), 99), x][1],
}

REDUCTIONS = {
    "searchsorted": lambda x: tf.searchsorted(tf.sort(x[..., 0]), x[..., 1]),
    "searchsorted_to_the_end": lambda x: tf.searchsorted(
        tf.sort(x[..., 0]), tf.where(x[..., 1] > 0, float("inf"), x[..., 1]), "right"
    ),
    **{
        f"reduce_{name}": lambda x, name=name: [
            getattr(tf.math, f"reduce_{name}")(x / 4 + 1, axes) for axes in ([1, 2], 2, -1)
        ]
        for name in ("sum", "mean", "max", "min", "prod", "variance", "logsumexp")
    },
    "euclidean_norm": lambda x: tf.norm(x, axis=1),
    "mean_of_all": tf.reduce_mean,
    "all_and_any": lambda x: [tf.reduce_all(x > -1, 1), tf.reduce_any(x > 1, 2)],
    "count": lambda x: tf.math.count_nonzero(x > 0, [1, 2]),
    "argmax": lambda x: [tf.argmax(x, 1), tf.argmin(x, 2), tf.argmax(tokens(x), 1)],
    "moments": lambda x: tf.nn.moments(x, [0, 1, 2]),
    "l2": lambda x: [tf.nn.l2_loss(x / 8), tf.math.l2_normalize(x, 1)],
    "softmax_over_channels": tf.nn.softmax,
    "softmax_over_pixels": lambda x: tf.nn.softmax(tokens(x), 1),
    "log_softmax_over_columns": lambda x: tf.nn.log_softmax(x, 2),
    "cumsum": lambda x: [tf.cumsum(x, 1), tf.cumsum(x, 2, reverse=True)],
    "cumsum_exclusive": lambda x: [tf.cumsum(x, 1, True), tf.cumsum(x, 2, True, True)],
    "cumprod_exclusive": lambda x: tf.math.cumprod(positive(x), 1, True, True),
    "cumulative_logsumexp": lambda x: tf.math.cumulative_logsumexp(x, 1, reverse=True),
    "top_k": lambda x: tf.math.top_k(tf.reshape(x, [2, -1]), 3),
    "top_k_of_channels": lambda x: tf.math.top_k(x, 2),
    "top_quarter": lambda x: tf.math.top_k(tf.reshape(x, [-1]), tf.size(x) // 4),
    "sort": lambda x: tf.sort(rows(x), 1),
    "sort_descending": lambda x: tf.sort(tf.reshape(x, [-1]), direction="DESCENDING"),
    "median": lambda x: keras.ops.median(x, 1),
    "argsort": lambda x: tf.argsort(x, 2),
    "sort_integers": lambda x: tf.sort(labels(x), 1),
    "in_top_k": lambda x: tf.math.in_top_k(
        tf.reshape(labels(-x * x), [-1]), tf.reshape(x, [-1, 4]), 2
    ),
}

PRODUCTS = {
    "matmul": lambda x: tf.matmul(tf.reshape(x, [-1, 4]), MATRIX),
    "gram": lambda x: tf.matmul(tokens(x), tokens(other_bound(x)), transpose_a=True) / 50,
    "broadcast_matmul": with_weights(tf.matmul, [4, 3]),
    "matmul_broadcasts_rows": lambda x: tf.matmul(x, x[:, :1], transpose_b=True),
    "einsum": with_weights(lambda x, w: tf.einsum("bhwc,cd->bhwd", x, w), [4, 3]),
    "einsum_ellipsis": with_weights(lambda x, w: tf.einsum("...c,cd->...d", x, w), [4, 3]),
    "einsum_broadcasts": lambda x: tf.einsum("...wc,...vc->...wv", x, other_bound(x)),
    "einsum_contracts": lambda x: tf.einsum("bhwc,bhwd->bcd", x, other_bound(x)) / 50,
    "einsum_of_one": lambda x: tf.einsum("bhwc->wb", x),
    "tensordot": with_weights(lambda x, w: tf.tensordot(x, w, 1), [4, 3]),
    "matvec": lambda x: tf.linalg.matvec(x, ROW),
    "band_part": lambda x: tf.linalg.band_part(squares(x), 1, 0),
    "diag": lambda x: tf.linalg.diag(rows(x)[..., 0]),
    "diag_part": lambda x: tf.linalg.diag_part(tf.transpose(x, [0, 3, 1, 2])),
    "set_diag": lambda x: tf.stop_gradient(tf.linalg.set_diag(squares(x), rows(x)[..., 0])),
    "trace": lambda x: tf.linalg.trace(squares(x)),
    "eye": lambda x: tf.eye(height(x)) * squares(x),
}

SHAPES = {
    "flatten": lambda x: tf.reshape(x, [-1]),
    "tokens_and_back": lambda x: tf.reshape(tokens(x) * 2, tf.shape(x)),
    "tokens_and_inferred_channels": lambda x: tf.reshape(tokens(x), [2, height(x), width(x), -1]),
    "sides_swapped": lambda x: tf.reshape(x, [2, width(x), height(x), 4]),
    "channels_into_columns": lambda x: tf.reshape(x, [2, height(x), -1, 2]),
    "groups_of_channels": lambda x: tf.reshape(x, [2, height(x), width(x), 2, 2]),
    "int64_shape": lambda x: tf.reshape(tokens(x), tf.shape(x, tf.int64)),
    "windows": windows,
    "transpose": lambda x: tf.transpose(x, [0, 3, 2, 1]),
    "expand_and_squeeze": lambda x: tf.squeeze(tf.expand_dims(x, 2) * 2, 2),
    "stack": lambda x: tf.stack([x, other_bound(x)], 2),
    "unstack": lambda x: tf.unstack(x, axis=3),
    "concat_channels": lambda x: tf.concat([x, other_bound(x)], -1),
    "concat_batch": lambda x: tf.concat([x, x * x], 0),
    "concat_rows": lambda x: tf.concat([x, x * x, other_bound(x)], 1),
    "concat_after_static": lambda x: tf.concat([tf.reduce_mean(x, 1, keepdims=True), x], 1),
    "concat_many": lambda x: tf.concat([rows(x) * n for n in range(17)], 2),
    "split_channels": lambda x: tf.split(x, 2, 3),
    "split_rows": lambda x: tf.split(tf.concat([x, -x * x], 1), 2, 1),
    "split_unevenly": lambda x: tf.split(x, [2, -1, width(x) // 3], 2),
    "tile": lambda x: tf.tile(x, [1, 2, 3, 1]),
    "tile_to_a_size": lambda x: tf.tile(tf.reduce_mean(x, 1, keepdims=True), [1, width(x), 1, 2]),
    "repeat": lambda x: tf.repeat(x, 2, 1),
    "broadcast_to": lambda x: tf.broadcast_to(x[:1, :, :1], [3, height(x), width(x) * 2, 4]),
    "broadcast_to_another_bound": lambda x: tf.broadcast_to(x, tf.shape(other_bound(x))),
    "depth_to_space": lambda x: tf.nn.depth_to_space(x, 2),
    "space_to_depth": lambda x: tf.nn.space_to_depth(padded_to(2)(x), 2),
    "space_to_batch": lambda x: tf.space_to_batch(padded_to(2)(x), [2, 2], [[2, 0], [1, 1]]),
    "batch_to_space": lambda x: tf.batch_to_space(x, [2, 1], [[1, 0], [0, 2]]),
    "broadcast_shape": lambda x: tf.ones(
        tf.broadcast_dynamic_shape(tf.shape(x[:, :1]), tf.shape(x))
    ),
    "split_shape": lambda x: tf.reshape(x, tf.concat([tf.split(tf.shape(x), 2)[0], [-1]], 0)),
    "shape_and_size": lambda x: [tf.shape(x), tf.size(x), tf.rank(x), *tf.shape_n([x, rows(x)])],
    "ones_and_zeros_like": lambda x: [tf.ones_like(x), tf.zeros_like(x)],
    "fill": lambda x: tf.fill([height(x) % 4 + 1, 13 - width(x)], x[0, 0, 0, 0]),
    "range": lambda x: [tf.range(height(x)), tf.range(width(x), 1, -2), tf.range(2, height(x))],
    "float_range": lambda x: tf.range(0.5, tf.cast(height(x), tf.float32), 0.75),
    "linspace": lambda x: tf.linspace(-1.0, 1.0, width(x))[:, None] * x,
    "meshgrid": grid,
    "sequence_mask": lambda x: tf.sequence_mask([2, 4], height(x)),
    "one_hot": lambda x: tf.one_hot(labels(x), 4) * x,
    "one_hot_of_bounded_depth": lambda x: tf.one_hot([1, 4], width(x), axis=0),
    "random_shapes": lambda x: [
        tf.random.uniform(tf.shape(x)) < 2,
        tf.random.uniform(tf.shape(x), 3, 4, tf.int32),
        tf.random.normal([height(x)]) * 0,
        tf.random.truncated_normal([height(x) % 3]) * 0,
        tf.random.stateless_uniform(tf.shape(x), [1, 2]) < 2,
        tf.random.stateless_uniform([width(x)], [1, 2], 3, 4, tf.int32),
        tf.random.stateless_normal(tf.shape(x), [1, 2]) * 0,
        tf.random.stateless_truncated_normal(tf.shape(x), [1, 2]) * 0,
    ],
}

SLICES = {
    "last_channel": lambda x: x[..., -1],
    "last_row": lambda x: x[:, -1],
    "last_columns": lambda x: x[..., -2:, :],
    "first_rows": lambda x: x[:, :7],
    "inner": lambda x: x[:, 1:-1, 2:-1],
    "beyond_the_end": lambda x: x[:, 6:99, -9:],
    "new_axes": lambda x: x[None, 0, :, None, 1:],
    "every_other_row": lambda x: x[:, ::2],
    "stepped": lambda x: x[:, 1::3, -4::2],
    "backward": lambda x: x[:, ::-1, -2:0:-2],
    "lower_half": lambda x: x[:, height(x) // 2 :],
    "middle_row": lambda x: x[:, height(x) // 2],
    "random_limits": lambda x: x[:, drawn(1) : drawn(4), : -drawn(2) : 2],
    "static_cut_to_a_size": with_weights(lambda x, w: x + w[: height(x), : width(x)], [12, 12, 4]),
    "crop_to_a_multiple": lambda x: x[:, : height(x) // 4 * 4, : width(x) - width(x) % 4],
    "slice": lambda x: tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, 2]),
    "slice_from_run_time_row": lambda x: tf.slice(x, [0, height(x) // 2, 0, 0], [-1, 2, -1, -1]),
    "slice_of_run_time_size": lambda x: tf.slice(x, [0, 1, 0, 0], [-1, drawn(3), width(x) - 1, 4]),
    "slice_from_random_channel": lambda x: tf.slice(x, [0, 0, 0, drawn(1)], [-1, -1, -1, 2]),
    "reverse": lambda x: tf.reverse(x, [1, 2]),
    "last_row_by_reversing": lambda x: tf.reverse(x, [1])[:, 0],
    "reverse_sequence": lambda x: tf.reverse_sequence(x, [3, height(x)], 1, 0),
    "roll": lambda x: tf.roll(x, [2, -3], [1, 2]),
    "roll_by_half": lambda x: tf.roll(x, width(x) // 2, -2),
    "pad": lambda x: tf.pad(x, BORDER),
    "pad_with_a_value": lambda x: tf.pad(x, BORDER, constant_values=2.0),
    "pad_to_a_multiple": padded_to(8),
    "pad_by_rounding_up": lambda x: tf.pad(
        rows(x),
        [[0, 0], [0, tf.cast(tf.math.ceil(height(x) / 8), tf.int32) * 8 - height(x)], [0, 0]],
    ),
    "pad_around_the_centre": lambda x: tf.pad(
        rows(x), [[0, 0], [(14 - height(x)) // 2, (15 - height(x)) // 2], [0, 0]], constant_values=3
    ),
    "reflect": lambda x: tf.pad(x, BORDER, "REFLECT"),
    "symmetric": lambda x: tf.pad(x, BORDER, "SYMMETRIC"),
    "reflect_to_a_multiple": padded_to(4, "REFLECT"),
    "reflect_static_axis": lambda x: tf.pad(x, [[0, 0], [0, 0], [0, 0], [1, 1]], "REFLECT"),
}

INDEXING = {
    "gather_rows": lambda x: tf.gather(x, tf.range(height(x)) // 2, axis=1),
    "gather_from_run_time_row": lambda x: tf.gather(x, height(x) // 2 + tf.range(2), axis=1),
    "gather_channels": lambda x: tf.gather(x, [3, 0, 0], axis=-1),
    "gather_examples": lambda x: tf.gather(x, [1, 1, 0]),
    "gather_by_label": lambda x: tf.gather(x, labels(x), batch_dims=3),
    "gather_per_example": lambda x: tf.gather(tokens(x), [[1, 7], [20, 3]], batch_dims=1),
    "gather_from_a_table": with_weights(lambda x, w: tf.gather(w, labels(x)) * x, [4, 4]),
    "gather_nd": lambda x: tf.gather_nd(tf.transpose(x, [1, 2, 0, 3]), grid(x) // 2),
    "gather_nd_per_example": lambda x: tf.gather_nd(x, tf.stack([grid(x) // 2] * 2), batch_dims=1),
    "scatter_nd": lambda x: tf.scatter_nd(grid(x) // 2, x[0], tf.shape(x)[1:]),
    "scatter_nd_to_fixed_size": lambda x: tf.scatter_nd(labels(x)[..., None], x, [4, 4]),
    "scatter_update": lambda x: tf.tensor_scatter_nd_update(x[0], grid(x)[0], x[1, -1]),
    "scatter_others": lambda x: [
        getattr(tf, f"tensor_scatter_nd_{name}")(x[0], grid(x)[:, 1], x[1, :, 0])
        for name in ("add", "sub", "min", "max")
    ],
    "segment_sum": lambda x: tf.math.unsorted_segment_sum(x, labels(x), 4),
    "segment_mean": lambda x: tf.math.unsorted_segment_mean(x, labels(x), 4),
    "segment_extremes": lambda x: [
        tf.math.unsorted_segment_max(x[0], tf.range(height(x)) // 2, (height(x) + 1) // 2),
        tf.math.unsorted_segment_min(x[0], tf.range(height(x)) % 2, 2),
    ],
    "boolean_mask": lambda x: x[x > 0],
    "boolean_mask_of_pixels": lambda x: tf.boolean_mask(x, labels(x) != 2),
    "boolean_mask_of_rows": lambda x: tf.boolean_mask(x, x[0, :, 0, 0] > 0, axis=1),
    "empty_mask": lambda x: tf.reduce_sum(x[x > 99]) + x,
    "coordinates": lambda x: tf.where(x > 0),
    "gather_at_coordinates": lambda x: tf.gather_nd(x, tf.where(labels(x) == 1)),
    "take_along_axis": lambda x: keras.ops.take_along_axis(x, labels(x)[..., None], 3),
}

CONVOLUTIONS = {
    "conv_pointwise": built(layers.Conv2D(3, 1)),
    "conv_pointwise_strided": built(layers.Conv2D(3, 1, 2, "same")),
    "conv_same": built(layers.Conv2D(4, 3, 1, "same", activation="gelu")),
    "conv_same_strided": built(layers.Conv2D(4, 7, 2, "same")),
    "conv_same_even": built(layers.Conv2D(4, (4, 2), (3, 4), "same")),
    "conv_valid_strided": built(layers.Conv2D(4, 3, 2)),
    "conv_grouped": built(layers.Conv2D(4, 3, 2, "same", groups=2)),
    "conv_dilated": built(layers.Conv2D(4, 3, padding="same", dilation_rate=2)),
    "conv_dilated_valid": built(layers.Conv2D(4, 2, dilation_rate=(3, 2))),
    "conv_dilated_widely": built(layers.Conv2D(4, 3, padding="same", dilation_rate=6)),
    "conv_explicit_padding": with_weights(lambda x, w: tf.nn.conv2d(x, w, 2, BORDER), [3, 3, 4, 2]),
    "conv_transposed": built(layers.Conv2DTranspose(4, 3, 2, "same")),
    "conv_transposed_valid": built(layers.Conv2DTranspose(4, 4, 3)),
    "conv_transposed_to_a_shape": lambda x: tf.nn.conv2d_transpose(
        x[:, ::2, ::2], KERNEL, tf.shape(x), 2
    ),
    "conv_1d": built(layers.Conv1D(3, 3, 2, "same"), rows),
    "conv_1d_causal": built(layers.Conv1D(3, 3, padding="causal", dilation_rate=2), rows),
    "conv_1d_transposed": built(layers.Conv1DTranspose(3, 3, 2, "same"), rows),
    "conv_3d": built(layers.Conv3D(2, 3, 2, "same"), volume),
    "conv_3d_transposed": built(layers.Conv3DTranspose(2, 2, 2), volume),
    "conv_over_a_bounded_batch": built(layers.Conv1D(3, 3, dilation_rate=2), lambda x: x[0]),
    "atrous": lambda x: tf.nn.atrous_conv2d(x, KERNEL, 2, "SAME"),
    "depthwise": built(layers.DepthwiseConv2D(3, 1, "same")),
    "depthwise_strided": built(layers.DepthwiseConv2D(5, 2, "same", depth_multiplier=2)),
    "depthwise_valid": built(layers.DepthwiseConv2D(3, 2)),
    "depthwise_dilated": built(layers.DepthwiseConv2D(3, padding="same", dilation_rate=3)),
    "depthwise_1d": built(layers.DepthwiseConv1D(3, 2, "same"), rows),
    "separable": built(layers.SeparableConv2D(4, 3, padding="same")),
    "separable_dilated": built(layers.SeparableConv2D(4, 3, padding="same", dilation_rate=2)),
    "conv_second_order": second_order(lambda x: tf.nn.conv2d(x, KERNEL, 2, "SAME")),
    "patches": lambda x: tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1] * 4, "SAME"),
    "keras_patches": lambda x: keras.ops.image.extract_patches(x, 2),
}

POOLS_AND_RESIZES = {
    "max_pool_same": built(layers.MaxPooling2D(3, 2, "same")),
    "max_pool_valid": built(layers.MaxPooling2D(2)),
    "max_pool_explicit": lambda x: tf.nn.max_pool2d(x, 3, 2, BORDER),
    "max_pool_1d": built(layers.MaxPooling1D(3, 2, "same"), rows),
    "max_pool_3d": built(layers.MaxPooling3D(3, 2, "same"), volume),
    "max_pool_v2": lambda x: tf.raw_ops.MaxPoolV2(
        input=x, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME"
    ),
    "max_pool_with_argmax": lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"),
    "max_pool_second_order": second_order(lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME")),
    "dilated_pool": lambda x: tf.nn.pool(x, [2, 2], "MAX", dilations=[2, 2]),
    "average_same": built(layers.AveragePooling2D(3, 1, "same")),
    "average_same_strided": built(layers.AveragePooling2D(3, 2, "same")),
    "average_valid_strided": built(layers.AveragePooling2D(2)),
    "average_1d": built(layers.AveragePooling1D(3, 2, "same"), rows),
    "average_3d": built(layers.AveragePooling3D(3, 2, "same"), volume),
    "average_second_order": second_order(lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME")),
    "global_pools": lambda x: [layers.GlobalAveragePooling2D()(x), layers.GlobalMaxPooling2D()(x)],
    **{
        f"resize_{method}": lambda x, method=method: tf.image.resize(x, [7, 4], method)
        for method in ("bilinear", "nearest", "lanczos3", "gaussian", "mitchellcubic")
    },
    "resize_area": lambda x: tf.stop_gradient(tf.image.resize(x, [7, 4], "area")),
    "projective_transform": lambda x: tf.raw_ops.ImageProjectiveTransformV3(
        images=x,
        transforms=[[0.9, 0.2, -1.3, -0.3, 1.1, 0.6, 0.01, -0.02]],
        output_shape=[width(x), height(x) + 1],
        fill_value=0.5,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    ),
    "old_projective_transform": lambda x: (
        tf.raw_ops.ImageProjectiveTransformV2(
            images=tf.stop_gradient(x),
            transforms=[[0.9, 0.2, -1.3, -0.3, 1.1, 0.6, 0, 0]] * 2,
            output_shape=[5, 4],
            interpolation="NEAREST",
        )
        > 0
    ),
    "stitch": lambda x: tf.dynamic_stitch(
        [2 * tf.range(height(x)), 2 * tf.range(height(x) - 1) + 1], [x[0], x[1, 1:]]
    ),
    "our_grid_sample": lambda x: dp.grid_sample(x, tf.transpose(x, [0, 2, 1, 3])[..., :2] / 3),
    "our_warp": lambda x: dp.warp(x, tf.eye(3) + tf.reduce_mean(x) / 20, method="bicubic"),
    "crop_and_resize": lambda x: tf.image.crop_and_resize(
        x, [[0.13, 0.07, 0.81, 0.94]] + 0.01 * tf.reduce_mean(x), [1], [3, 4]
    ),
    "resize_antialiased": lambda x: tf.image.resize(x, [3, 4], antialias=True),
    "resize_bicubic_antialiased": lambda x: tf.image.resize(x, [3, 9], "bicubic", antialias=True),
    "resize_bicubic": lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2, "bicubic"),
    "resize_lanczos_to_a_shape": lambda x: tf.image.resize(x, tf.shape(x)[1:3] // 2, "lanczos5"),
    "resize_to_a_shape": lambda x: tf.image.resize(x[:, ::2, ::3], tf.shape(x)[1:3]) + x,
    "resize_static_to_a_shape": with_weights(
        lambda x, w: x + tf.image.resize(w, tf.shape(x)[1:3]), [1, 3, 3, 4]
    ),
    "resize_by_a_float": lambda x: tf.image.resize(
        x, tf.cast(tf.cast(tf.shape(x)[1:3], tf.float32) * 0.7, tf.int32), "nearest"
    ),
    "resize_within": lambda x: tf.image.resize(x, [9, 9], preserve_aspect_ratio=True),
    "resize_with_pad": lambda x: tf.image.resize_with_pad(x, 9, 9),
    "resize_labels": lambda x: tf.image.resize(labels(x)[..., None], [4, 9], "nearest"),
    **{
        f"old_resize_{name}": lambda x, name=name: [
            getattr(V1.image, f"resize_{name}")(x, tf.shape(x)[1:3] * 2 - 1, align_corners=align)
            for align in (False, True)
        ]
        for name in ("bilinear", "nearest_neighbor", "bicubic")
    },
    "keras_resizing": built(layers.Resizing(7, 7)),
    "upsampling": built(layers.UpSampling2D()),
    "upsampling_bilinear": built(layers.UpSampling2D((2, 3), interpolation="bilinear")),
    "upsampling_1d": built(layers.UpSampling1D(3), rows),
    "upsampling_3d": built(layers.UpSampling3D(), volume),
    "ours_to_a_shape": lambda x: dp.resize(dp.max_pool2d(x, 2, 2, "VALID"), tf.shape(x)[1:3]) + x,
    "ours_to_a_remainder": lambda x: dp.resize(x, [height(x) % 4 + 1, 16 - width(x)]),
    "ours_by_a_ratio": lambda x: dp.resize(x, scale=[height(x) / 10, 1.0]),
    "ours_adaptive": lambda x: dp.adaptive_avg_pool(x, tf.shape(x)[1:3] // 2),
    "ours_with_a_window_from_the_shape": lambda x: dp.max_pool2d(x, height(x) // 3, 1, "VALID"),
    "our_output_shape": lambda x: tf.ones(dp.pool_output_shape(tf.shape(x), 3, 2, "VALID")),
    "ours_cropped_to_a_ratio": built(dp.layers.Resizing(4, 6, crop_to_aspect_ratio=True)),
    "ours_padded_to_a_ratio": built(dp.layers.Resizing(4, 6, pad_to_aspect_ratio=True)),
}

IMAGES = {
    "flip": tf.image.flip_left_right,
    "rot90": tf.image.rot90,
    "sobel": tf.image.sobel_edges,
    "image_gradients": tf.image.image_gradients,
    "total_variation": lambda x: tf.image.total_variation(x) / 100,
    "standardization": tf.image.per_image_standardization,
    "contrast": lambda x: tf.stop_gradient(tf.image.adjust_contrast(x, 2.0)),
    "brightness_and_gamma": lambda x: tf.image.adjust_gamma(
        tf.image.adjust_brightness(rgb(x), 0.1), 2
    ),
    "hue": lambda x: tf.stop_gradient(tf.image.adjust_hue(rgb(x), 0.2)),
    "saturation": lambda x: tf.stop_gradient(tf.image.adjust_saturation(rgb(x), 0.5)),
    "hsv": lambda x: [tf.image.rgb_to_hsv(rgb(x)), tf.stop_gradient(tf.image.hsv_to_rgb(rgb(x)))],
    "grayscale": lambda x: tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(rgb(x))),
    "yuv": lambda x: tf.image.rgb_to_yuv(rgb(x)),
    "central_crop": lambda x: tf.image.central_crop(x, 0.5),
    "crop_to_a_box": lambda x: tf.image.crop_to_bounding_box(x, 1, 2, 3, width(x) - 2),
    "pad_to_a_box": lambda x: tf.image.pad_to_bounding_box(x, 1, 2, 14, 15),
    "crop_or_pad": lambda x: tf.image.resize_with_crop_or_pad(x, 7, 7),
    "psnr": lambda x: tf.image.psnr(rgb(x), rgb(other_bound(x)), 1.0),
    "ssim": lambda x: tf.image.ssim(rgb(x), rgb(other_bound(x)), 1.0, filter_size=3),
    "local_response_norm": lambda x: tf.nn.local_response_normalization(x, 1),
    "fused_batch_norm": fused_norm(exponential_avg_factor=0.3),
    "fused_batch_norm_at_inference": lambda x: fused_norm(is_training=False)(x)[0],
}

LAYERS = {
    "dense": built(layers.Dense(3)),
    "einsum_dense": built(layers.EinsumDense("...c,cd->...d", 3, bias_axes="d")),
    "embedding": built(layers.Embedding(4, 3), labels),
    "attention": attention(),
    "causal_attention": attention(use_causal_mask=True),
    "dot_attention": lambda x: layers.Attention()([rows(x), tokens(x)]),
    "dot_product_attention": lambda x: keras.ops.dot_product_attention(x, x * x, -x),
    "batch_norm": built(layers.BatchNormalization(), training=True),
    "batch_norm_at_inference": built(layers.BatchNormalization()),
    "layer_norm": built(layers.LayerNormalization()),
    "group_norm": built(layers.GroupNormalization(2)),
    "instance_norm": built(layers.GroupNormalization(-1)),
    "unit_norm": built(layers.UnitNormalization(1)),
    "rms_norm": built(layers.RMSNormalization()),
    "prelu": built(layers.PReLU("ones", shared_axes=[1, 2])),
    "rescaling": built(layers.Rescaling(0.5, 1)),
    "normalization": built(layers.Normalization(mean=1.0, variance=2.0)),
    "zero_padding": built(layers.ZeroPadding2D()),
    "cropping": built(layers.Cropping2D(((1, 0), (1, 2)))),
    "center_crop": built(layers.CenterCrop(3, 3)),
    "flatten_layer": built(layers.Flatten()),
    "reshape_layer": built(layers.Reshape((-1, 2))),
    "permute": built(layers.Permute((2, 3, 1))),
    "add_layer": merged(layers.Add()),
    "multiply_layer": merged(layers.Multiply()),
    "concatenate_layer": merged(layers.Concatenate()),
    "maximum_layer": merged(layers.Maximum()),
    "dropout": built(layers.Dropout(1e-7), training=True),
    "spatial_dropout": built(layers.SpatialDropout2D(1e-7), training=True),
    "gaussian_noise": built(layers.GaussianNoise(1e-7), training=True),
    "time_distributed": built(layers.TimeDistributed(layers.Conv2D(2, 3)), volume),
    "lstm": built(layers.LSTM(3, use_cudnn=False, return_sequences=True), rows),
    "bidirectional_gru": built(layers.Bidirectional(layers.GRU(3, use_cudnn=False)), rows),
}

LOSSES = {
    "sparse_cross_entropy": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels(-x), x),
    "cross_entropy": lambda x: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(-x), x),
    "cross_entropy_over_pixels": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(
        [3, 9], tf.reshape(x, [2, -1])
    ),
    "sigmoid_cross_entropy": lambda x: tf.nn.sigmoid_cross_entropy_with_logits(positive(-x), x),
    "ignored_label": lambda x: keras.losses.SparseCategoricalCrossentropy(True, ignore_class=2)(
        labels(other_bound(x)), x
    ),
    "weighted_loss": lambda x: keras.losses.MeanSquaredError()(
        other_bound(x), x, positive(x[..., 0])
    ),
    **{
        f"loss_{name}": lambda x, name=name: getattr(keras.losses, name)()(
            tf.nn.softmax(other_bound(x)), tf.nn.softmax(x)
        )
        for name in (
            *("CategoricalCrossentropy", "BinaryFocalCrossentropy", "Dice", "Huber"),
            *("KLDivergence", "CosineSimilarity"),
        )
    },
    "accuracy": lambda x: keras.metrics.sparse_categorical_accuracy(labels(x * x), x),
    "confusion_matrix": lambda x: tf.math.confusion_matrix(
        tf.reshape(labels(x), [-1]), tf.reshape(labels(x * x), [-1]), 4
    ),
}


@tf.function(input_signature=[tf.TensorSpec([2, None, None, 4])], autograph=False)
def gradient_of_a_branch(x):
    """Traced outside XLA, its branches hand on their intermediate results in optionals."""

    def either(x):
        return tf.cond(height(x) > 5, lambda: tf.sin(x * x) * x, lambda: tf.cos(x[:, ::-1]))

    return vjp(either, x, None)[1]


CONTROL_FLOW = {
    "gradient_traced_earlier": lambda x: gradient_of_a_branch(tf.stop_gradient(x)),
    "array_gather": lambda x: tf.stop_gradient(array_of_two(x).gather([1, 1, 0])),
    "array_concat": lambda x: tf.stop_gradient(array_of_two(x).concat()),
    "array_of_two_sizes": two_sizes_in_an_array,
    "nested_function": tf.function(lambda x: tf.nn.silu(tf.nn.avg_pool2d(x, 3, 2, "SAME")[:, -2:])),
    "recomputed": tf.recompute_grad(lambda x: tf.nn.avg_pool2d(tf.sin(x), 3, 2, "SAME")),
    "branch": lambda x: tf.cond(height(x) > 5, lambda: x[:, ::-1] * x, lambda: tf.roll(x, 1, 2)),
    "branches_of_other_sizes": lambda x: tf.cond(
        height(x) > 5, lambda: tf.nn.conv2d(x, KERNEL, 2, "SAME"), lambda: tf.sin(x[:, 1:])
    ),
    "size_in_a_branch": lambda x: (
        lambda n: tf.switch_case(n % 2, [lambda: tf.ones([n % 4]), lambda: tf.zeros([n])])
    )(height(x)),
    "loop": lambda x: tf.while_loop(
        lambda y: True, lambda y: [tf.tanh(y) * x], [x], maximum_iterations=3
    )[0],
    "loop_with_a_convolution": lambda x: tf.while_loop(
        lambda y: True,
        lambda y: [tf.tanh(tf.nn.conv2d(y, KERNEL, 1, "SAME"))],
        [x],
        maximum_iterations=2,
    )[0],
    "map_over_examples": lambda x: tf.map_fn(lambda image: tf.sin(image[::-1]), x),
    "map_over_rows": lambda x: tf.map_fn(tf.sin, tf.transpose(x, [1, 0, 2, 3])),
    "scan_over_rows": lambda x: tf.scan(lambda a, row: tf.tanh(a + row), rows(x)[0], ROW),
    "tensor_array": written_and_read,
    "size_from_a_function": lambda x: tf.ones([tf.function(lambda x: -height(x) % 8)(x)]),
    "vectorized_map": lambda x: tf.vectorized_map(lambda image: tf.sin(image[1:]), x),
}


def with_state(x):
    """Calls, branches and loops are other ops if they change a variable."""

    def flipped(x):
        CALLS.assign_add(1)
        return tf.sin(x[:, ::-1])

    x = tf.cond(height(x) > 5, lambda: flipped(x), lambda: x * x)
    x = tf.switch_case(height(x) % 2, [lambda: flipped(x), lambda: -x])
    x = tf.while_loop(lambda y: True, lambda y: [flipped(y)], [x], maximum_iterations=2)[0]
    return tf.function(flipped)(x)


RARE = {
    "with_state": with_state,
    "other_matmuls": lambda x: [
        tf.raw_ops.BatchMatMul(x=x, y=other_bound(x), adj_y=True),
        tf.raw_ops.BatchMatMulV3(x=x, y=MATRIX, Tout=x.dtype),
    ],
    "without_gradients": lambda x: [
        tf.stop_gradient(y)
        for y in (
            tf.raw_ops.Empty(shape=tf.shape(x), dtype=x.dtype, init=True),
            tf.raw_ops.PreventGradient(input=x),
            tf.raw_ops.EuclideanNorm(input=x, axis=[1, 2]),
            tf.raw_ops.Rank(input=x),
            tf.raw_ops.EluGrad(gradients=other_bound(x), outputs=x),
            tf.raw_ops.SeluGrad(gradients=other_bound(x), outputs=x),
            tf.quantization.fake_quant_with_min_max_vars(x, -1.0, 2.0, 4),
            tf.math.unsorted_segment_prod(x[0], tf.range(height(x)) % 2, 2),
        )
    ],
    "max_pool_3d_second_order": second_order(lambda x: tf.nn.max_pool3d(x[None], 2, 2, "SAME")),
    "max_pool_v2_second_order": second_order(POOLS_AND_RESIZES["max_pool_v2"]),
    "product_second_order": second_order(lambda x: x * x),
}


def boxes(x):
    """[pixels, 4], with the corners in any order."""
    return positive(tokens(x)[0])


def scores(x):
    return positive(tokens(x)[1, :, 0])


def without_gradient(function, inputs, *arguments, **options):
    """Stock has no gradient through the scores and boxes that a suppression gives back."""
    results = function(*map(tf.stop_gradient, inputs), *arguments, **options)
    return list(map(tf.stop_gradient, results)) if isinstance(results, tuple) else results


def suppressed(suppress, *arguments, **options):
    return lambda x: without_gradient(suppress, (boxes(x), scores(x)), *arguments, **options)


def by_class(x, *limits, classes=3, **options):
    corners = tf.stack([tokens(x) * (0.5 + 0.1 * n) for n in range(classes)], 2)
    given = corners, positive(tokens(x)[..., :3])
    return without_gradient(tf.image.combined_non_max_suppression, given, *limits, **options)


def signal(x):
    return tf.reshape(x, [2, -1])


def parts(z):
    return tf.math.real(z), tf.math.imag(z)


TABLE = tf.Variable(MATRIX, trainable=False)


def scattered(x):
    """Each update starts from the same values. Rows that repeat would leave the order open."""
    x, results = tf.stop_gradient(x), []
    ids, updates = labels(x)[0], positive(x[0])
    distinct = tf.range(height(x) // 4)
    for name in ("add", "sub", "min", "max", "mul", "div", "update"):
        TABLE.assign(MATRIX)
        pair = (
            (updates, ids)
            if name in "add sub min max"
            else (updates[: height(x) // 4, 0], distinct)
        )
        getattr(TABLE, f"scatter_{name}")(tf.IndexedSlices(*pair))
        results.append(TABLE.read_value())
    TABLE.scatter_nd_add(ids[..., None], updates)
    TABLE.scatter_nd_sub(tf.stack([ids, labels(x)[1]], -1), updates[..., 0])
    TABLE.scatter_nd_update(distinct[:, None], updates[: height(x) // 4, 1])
    return [*results, TABLE.read_value()]


def ctc(x):
    targets = tf.maximum(labels(x)[:, 0, : height(x) // 2 - 1], 1)
    lengths = tf.fill([2], tf.shape(targets)[1]), tf.stack([height(x), height(x) - 1])
    return tf.nn.ctc_loss(targets, rows(x), *lengths, logits_time_major=False, blank_index=0)


DETECTION_TEXT_AND_AUDIO = {
    "nms": lambda x: tf.gather(boxes(x), suppressed(tf.image.non_max_suppression, 40, 0.2)(x)),
    "nms_of_none": suppressed(tf.image.non_max_suppression, 5, 0.5, 2.0),
    "nms_of_static_boxes": lambda x: [
        tf.gather(rows(x), tf.image.non_max_suppression(MATRIX[:n], ROW[:n], height(x)), axis=1)
        for n in (0, 4)
    ],
    "nms_with_ties": lambda x: tf.image.non_max_suppression(
        tf.round(boxes(x) * 4), tf.round(scores(x) * 3), width(x) * 4, 0.5
    ),
    "soft_nms": suppressed(tf.image.non_max_suppression_with_scores, 30, 0.5, 0.4, 0.3),
    "nms_op_with_padding": suppressed(
        lambda boxes, scores: tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=200,
            iou_threshold=0.1,
            score_threshold=0.3,
            pad_to_max_output_size=True,
        )
    ),
    "nms_padded": suppressed(tf.image.non_max_suppression_padded, 10, 0.3, 0.4, True, tile_size=32),
    "nms_padded_then_cut": suppressed(tf.image.non_max_suppression_padded, 10, 0.3, tile_size=64),
    "nms_by_class": lambda x: by_class(x, 5, 12, 0.3, 0.75),
    "nms_by_class_of_shared_boxes": lambda x: [
        by_class(x, 4, 20, classes=1, pad_per_class=pads, clip_boxes=pads) for pads in (False, True)
    ],
    "sparse_updates": scattered,
    "sorted_segments": lambda x: [
        getattr(tf.math, f"segment_{name}")(positive(x[0]), tf.range(height(x)) // 3 * 2)
        for name in ("sum", "mean", "min", "max", "prod")
    ],
    "frames": lambda x: [tf.signal.frame(signal(x), 12, 8, pads) for pads in (False, True)],
    "frames_of_an_inner_axis": lambda x: tf.signal.frame(x, 7, 2, axis=1),
    "stft": lambda x: parts(tf.signal.stft(signal(x), 12, 5)),
    "stft_and_back": lambda x: tf.signal.inverse_stft(
        tf.signal.stft(signal(x), 16, 4, pad_end=True), 16, 4
    ),
    "mfcc": lambda x: tf.signal.mfccs_from_log_mel_spectrograms(
        tf.math.log(tf.abs(tf.signal.stft(signal(x), 16, 8)) + 1)
    ),
    "fft_of_a_fixed_length": lambda x: [
        *parts(tf.signal.ifft(tf.signal.fft(tf.complex(x, x * x)) ** 2)),
        *parts(tf.signal.rfft(tf.stop_gradient(x[..., 0]), [8])),
    ],
    "fft_of_fixed_planes": lambda x: [
        *parts(
            tf.signal.ifft2d(
                tf.signal.fft2d(tf.complex(x, x * x)[..., None] * np.complex64([1, 2j])) * 2
            )
        ),
        tf.signal.irfft2d(tf.signal.rfft2d(tf.stop_gradient(x), [4, 4]), [4, 4]),
    ],
    "ctc": ctc,
}

RIGHT = {
    **ELEMENTWISE,
    **REDUCTIONS,
    **PRODUCTS,
    **SHAPES,
    **SLICES,
    **INDEXING,
    **CONVOLUTIONS,
    **POOLS_AND_RESIZES,
    **IMAGES,
    **LAYERS,
    **LOSSES,
    **CONTROL_FLOW,
    **RARE,
    **DETECTION_TEXT_AND_AUDIO,
}

# Older versions refuse an unknown size for it while tracing.
if tuple(map(int, keras.__version__.split(".")[:2])) < (3, 13):
    del RIGHT["center_crop"]

# Each with the op that its warning names.
REFUSED = {
    "unique": (lambda x: tf.unique(tf.reshape(labels(x), [-1]))[0], "Unique"),
    "fft": (lambda x: tf.abs(tf.signal.rfft(x[..., 0])), "RFFT"),
    "inverse": (lambda x: tf.linalg.inv(squares(x)), "MatrixInverse"),
    "dilation": (
        lambda x: tf.nn.dilation2d(x, KERNEL[..., 0], [1] * 4, "SAME", "NHWC", [1] * 4),
        "Dilation2D",
    ),
    "bincount": (lambda x: tf.math.bincount(labels(x)), "Bincount"),
    "shuffle": (lambda x: tf.random.shuffle(x), "RandomShuffle"),
    "upper_diagonal": (lambda x: tf.linalg.diag_part(squares(x), k=1), "MatrixDiagPartV3 with `k`"),
    "set_diag_gradient": (lambda x: tf.linalg.set_diag(squares(x), rows(x)[..., 0]), "Fill"),
    "squeeze_all": (lambda x: tf.squeeze(x[:1]), "Squeeze without `axis`"),
    "run_time_step": (lambda x: x[:, :: drawn(2)], "StridedSlice with an axis or a step"),
    "bounded_channels": (
        lambda x: tf.nn.conv2d(
            tf.transpose(x, [0, 1, 3, 2]), tf.ones([1, 1, width(x), 2]), 1, "SAME"
        ),
        "Conv2D with bounded channels",
    ),
    "unlimited_size": (lambda x: tf.ones([height(x) + labels(x)[0, 0, 0]]), "no upper bound"),
}
