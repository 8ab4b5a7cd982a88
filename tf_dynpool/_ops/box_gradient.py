"""The gradient of `crop_and_resize` with respect to its boxes, at every order."""

from typing import Any

import tensorflow as tf

from tf_dynpool._ops.table import OPS


def to_boxes(images: tf.Tensor, crops: tf.Tensor, arguments: dict[str, Any]) -> tf.Tensor:
    """Returns the gradient of `sum(images * weights * crops)` with respect to the boxes.

    The forward op and both of its gradient ops are derivatives of that sum. The flags `row_slopes`
    and `col_slopes` replace an axis's weights by their derivatives with respect to the sample's
    position. The weights are piecewise linear, so a second derivative along the same axis is zero.
    As in TensorFlow's built-in op, the method "nearest" uses the gradient of "bilinear".
    """
    real = tf.float64 if crops.dtype == tf.float64 else tf.float32
    images = images if images.dtype.is_floating else tf.cast(images, real)
    crops = tf.cast(crops, real)
    arguments = arguments | {"method": "bilinear"}
    first = 2 if tf.compat.as_str(arguments.get("data_format", "NHWC")) == "NCHW" else 1

    starts, ends = [], []
    for axis, flag in enumerate(("row_slopes", "col_slopes"), first):
        if arguments.get(flag):
            starts.append(tf.zeros_like(arguments["boxes"][:, 0], real))
            ends.append(starts[-1])
            continue
        slopes = OPS["CropAndResizeDynamicGradGrad"](images, crops, **arguments | {flag: True})
        moves = tf.reduce_sum(slopes * crops, [other for other in (1, 2, 3) if other != axis])
        moves *= tf.cast(tf.shape(images)[axis] - 1, real)
        # `share` is how far along its box each sample lies. A single sample is in the middle.
        count = tf.shape(moves)[1]
        is_lone = tf.cast(tf.equal(count, 1), count.dtype)
        share = tf.cast(tf.range(count) + is_lone, real) / tf.cast(count - 1 + 2 * is_lone, real)
        starts.append(tf.reduce_sum(moves * (1 - share), 1))
        ends.append(tf.reduce_sum(moves * share, 1))
    return tf.cast(tf.stack(starts + ends, 1), tf.float32)
