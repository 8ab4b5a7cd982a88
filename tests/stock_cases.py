"""Stock ops and Keras layers, by what XLA makes of them on a bounded height and width.

Each takes a tensor of shape [2, height, width, 4].
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from support import drawn

keras.utils.set_random_seed(0)
_RNG = np.random.default_rng(0)
KERNEL = tf.constant(_RNG.standard_normal([3, 3, 4, 4]) / 6, tf.float32)
MATRIX = KERNEL[0, 0]
BORDER = [[0, 0], [1, 2], [2, 1], [0, 0]]


def built(layer, **options):
    layer(tf.ones([2, 12, 12, 4]), **options)
    return lambda x: layer(x, **options)


def tokens(x):
    return tf.reshape(x, [2, -1, 4])


def height(x):
    return tf.shape(x)[1]


_ATTENTION = layers.MultiHeadAttention(2, 4)
_ATTENTION(tf.ones([2, 5, 4]), tf.ones([2, 5, 4]))

RIGHT = {
    "conv_same": built(layers.Conv2D(4, 3, 1, "same", activation="gelu")),
    "conv_same_strided": built(layers.Conv2D(4, 7, 2, "same", activation="relu")),
    "conv_valid_strided": built(layers.Conv2D(4, 3, 2)),
    "conv_transposed": built(layers.Conv2DTranspose(4, 3, 2, "same")),
    "conv_3d": lambda x: tf.nn.conv3d(x[None], KERNEL[None], [1] * 5, "SAME"),
    "depthwise": lambda x: tf.nn.depthwise_conv2d(x, KERNEL[..., :1], [1, 2, 2, 1], "SAME"),
    "dense": built(layers.Dense(3)),
    "attention": lambda x: _ATTENTION(tokens(x), tokens(x)),
    "batch_norm": built(layers.BatchNormalization(), training=True),
    "layer_norm": built(layers.LayerNormalization()),
    "group_norm": built(layers.GroupNormalization(2)),
    "max_pool_same": built(layers.MaxPooling2D(3, 2, "same")),
    "max_pool_valid": built(layers.MaxPooling2D(2)),
    "max_pool_3d": lambda x: tf.nn.max_pool3d(x[None], [1, 3, 3], 1, "SAME"),
    "average_valid_unstrided": lambda x: tf.nn.avg_pool2d(x, 3, 1, "VALID"),
    "average_over_static_axes": lambda x: tf.nn.avg_pool3d(x[None], [2, 1, 1], 1, "SAME"),
    "global_average": built(layers.GlobalAveragePooling2D()),
    "global_max": built(layers.GlobalMaxPooling2D()),
    "squeeze_and_excite": lambda x: x * tf.sigmoid(tf.reduce_mean(x, [1, 2], keepdims=True)),
    "upsampling": built(layers.UpSampling2D()),
    "depth_to_space": lambda x: tf.nn.depth_to_space(x, 2),
    "zero_padding": built(layers.ZeroPadding2D()),
    "cropping": built(layers.Cropping2D(1)),
    "flatten": built(layers.Flatten()),
    "transpose": lambda x: tf.transpose(x, [0, 3, 2, 1]),
    "flip": tf.image.flip_left_right,
    "concat_channels": lambda x: tf.concat([x, x * x], -1),
    "concat_after_static": lambda x: tf.concat([tf.reduce_mean(x, 1, keepdims=True), x], 1),
    "split_channels": lambda x: tf.split(x, 2, 3)[1],
    "last_channel": lambda x: x[..., -1],
    "last_row_by_reversing": lambda x: tf.reverse(x, [1])[:, 0],
    "gather_rows": lambda x: tf.gather(x, tf.range(height(x)) // 2, axis=1),
    "gather_from_run_time_row": lambda x: tf.gather(x, height(x) // 2 + tf.range(2), axis=1),
    "softmax_over_pixels": lambda x: tf.nn.softmax(tokens(x), 1),
    "cumsum": lambda x: tf.cumsum(x, 1, reverse=True),
    "standardization": tf.image.per_image_standardization,
    "total_variation": lambda x: tf.image.total_variation(x) / 100,
    "cross_entropy": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(x, 3), x),
}

WRONG_FORWARD = {
    "resize_bilinear": built(layers.Resizing(7, 7)),
    "resize_nearest": lambda x: tf.image.resize(x, [7, 7], "nearest"),
    "average_same": built(layers.AveragePooling2D(3, 1, "same")),
    "average_3d_same": lambda x: tf.nn.avg_pool3d(x[None], [1, 3, 3], 1, "SAME"),
    "reflect": lambda x: tf.pad(x, BORDER, "REFLECT"),
    "symmetric": lambda x: tf.pad(x, BORDER, "SYMMETRIC"),
    "sobel": tf.image.sobel_edges,
    "contrast": lambda x: tf.image.adjust_contrast(x, 2.0),
    "last_row": lambda x: x[:, -1],
    "last_columns": lambda x: x[..., -2:, :],
    "slice_from_run_time_row": lambda x: tf.slice(x, [0, height(x) // 2, 0, 0], [-1, 2, -1, -1]),
    "slice_from_random_channel": lambda x: tf.slice(x, [0, 0, 0, drawn(1)], [-1, -1, -1, 2]),
    "diagonal": lambda x: tf.linalg.diag_part(tf.transpose(x, [0, 3, 1, 2])),
}

WRONG_GRADIENT = {
    "average_valid_strided": built(layers.AveragePooling2D(2)),
    "max_pool_3d_same_strided": lambda x: tf.nn.max_pool3d(x[None], [1, 3, 3], [1, 2, 2], "SAME"),
    "concat_rows": lambda x: tf.concat([x, x * x], 1),
    "lower_half": lambda x: x[:, height(x) // 2 :],
    "center_crop": built(layers.CenterCrop(3, 3)),
}

FAILS_FORWARD = {
    "resize_bicubic": lambda x: tf.image.resize(x, [7, 7], "bicubic"),
    "upsampling_bilinear": built(layers.UpSampling2D(interpolation="bilinear")),
    "keras_conv_dilated": built(layers.Conv2D(4, 3, padding="same", dilation_rate=2)),
    "conv_explicit_padding": lambda x: tf.nn.conv2d(x, KERNEL, 1, BORDER),
    "einsum": lambda x: tf.einsum("bhwc,cd->bhwd", x, MATRIX),
    "broadcast_matmul": lambda x: x @ MATRIX,
    "every_other_row": lambda x: x[:, ::2],
    "roll": lambda x: tf.roll(x, 2, 1),
    "patches": lambda x: tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "VALID"),
}

FAILS_GRADIENT = {
    "keras_depthwise": built(layers.DepthwiseConv2D(3, 1, "same")),
    "keras_separable": built(layers.SeparableConv2D(4, 3, padding="same")),
    "conv_grouped": built(layers.Conv2D(4, 3, 1, "same", groups=2)),
    "top_k": lambda x: tf.math.top_k(tf.reshape(x, [2, -1]), 3)[0],
}


def _is_before(module, version):
    return tuple(map(int, module.__version__.split(".")[:2])) < version


# Older versions give an error for these.
FAILS_IN_THIS_VERSION = {}
if _is_before(tf, (2, 22)):
    FAILS_IN_THIS_VERSION |= {name: RIGHT.pop(name) for name in ("cumsum", "depth_to_space")}
if _is_before(keras, (3, 13)):
    FAILS_IN_THIS_VERSION["dense"] = RIGHT.pop("dense")
    # It refuses an unknown size while tracing.
    del WRONG_GRADIENT["center_crop"]
