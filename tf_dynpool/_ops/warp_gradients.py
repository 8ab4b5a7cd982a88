"""Gradients of every order, for the warps.

The three ops of a warp are all derivatives of `sum(images * weights * samples)`, where `samples`
has the shape of the output and the weights depend on the sample positions. The forward op is the
derivative with respect to the samples, `Grad` with respect to the images, and `PositionGrad` with
respect to the positions. Each op can use a derivative of any order in place of the weights (see
`x_order`), so the gradients of these ops are the same three ops again.
"""

import dataclasses
from typing import Any

import tensorflow as tf

from tf_dynpool._ops import nodes, tensors
from tf_dynpool._ops.gradients import Gradients, is_wanted
from tf_dynpool._ops.table import Op

_ORDERS = ("x_order", "y_order", "z_order")
# Equals kFarthestEntry in warp_sampler.h.
_FARTHEST_ENTRY = 2.0**96


@dataclasses.dataclass(frozen=True)
class _Sum:
    forward: Op
    images: tf.Tensor
    # None for the forward op, which has no such input.
    samples: tf.Tensor | None
    positions: tf.Tensor
    # A list that holds the fill value, or is empty if the op takes none.
    fill: list[tf.Tensor]
    attrs: dict[str, Any]

    @property
    def is_first(self) -> bool:
        return bool(tf.compat.as_str(self.attrs.get("data_format", "NHWC")) == "NCHW")

    def to_images(self) -> tf.Tensor:
        grad = self.forward.sibling("Grad")(self.images, self.samples, self.positions, **self.attrs)
        return tf.cast(grad, self.images.dtype)

    def to_samples(self) -> tf.Tensor:
        arguments = self.attrs | {"dtype": self.positions.dtype}
        if "size" in self.forward.geometry:
            size = tf.shape(self.samples)[1 + self.is_first :][:2]
            arguments |= {"size": size, "size_bound": []}
        return nodes.emit(self.forward, [self.images, self.positions, *self.fill], arguments)

    def to_positions(self) -> tf.Tensor:
        """Returns the gradient with respect to each sample's position."""
        data = tf.cast(self.images, self.positions.dtype), self.samples, self.positions, *self.fill
        return self.forward.sibling("PositionGrad")(*data, **self.attrs)

    def moved_along(self, axis: int, distances: tf.Tensor) -> "_Sum":
        """Returns the first-order change of the sum if positions move by `distances` on `axis`."""
        attrs = self.attrs | {_ORDERS[axis]: self.attrs.get(_ORDERS[axis], 0) + 1}
        return dataclasses.replace(self, samples=self.samples * distances, attrs=attrs)


def to_data(op: Op, node: tf.Operation, grad: tf.Tensor) -> Gradients:
    data = dict(zip(op.data, node.inputs, strict=False))
    place = 1 + op.is_gradient
    attrs = op.arguments_of(node.inputs, node.get_attr, op.sibling("Grad").attrs)
    attrs.pop("size", None)
    fill = [data["fill_value"]] if "fill_value" in data else []
    own = _Sum(op.sibling(), node.inputs[0], data.get("grad"), node.inputs[place], fill, attrs)

    # The node's result, weighted by `grad`, adds up to one or more sums of the same form: `parts`.
    # `scales` has the factor by which each part's samples were multiplied, or None.
    scales: list[Any] = [None]
    if op.role == "forward":
        parts = [dataclasses.replace(own, samples=tf.cast(grad, own.positions.dtype))]
    elif op.role == "grad":
        channels = tf.shape(grad)[1 if own.is_first else -1]
        zeros = [tf.zeros([channels], tf.float64)] if "transforms" in data else []
        parts = [dataclasses.replace(own, images=grad, fill=zeros)]
    else:
        distances = tf.unstack(grad, attrs.get("spatial_rank", 2), -1)
        scales = [tf.expand_dims(x, 1 if own.is_first else -1) for x in distances]
        parts = [own.moved_along(axis, scale) for axis, scale in enumerate(scales)]

    results: Gradients = [None] * (place + 1)
    if op.role != "grad" and is_wanted(node, 0):
        results[0] = tf.add_n([part.to_images() for part in parts])
    if op.is_gradient and is_wanted(node, 1):
        pairs = ((part.to_samples(), scale) for part, scale in zip(parts, scales, strict=True))
        results[1] = tf.add_n([x if scale is None else x * scale for x, scale in pairs])
    if is_wanted(node, place):
        slopes = tf.add_n([part.to_positions() for part in parts])
        results[place] = _to_matrices(slopes, own.positions) if "transforms" in data else slopes
    return results


def _to_matrices(slopes: tf.Tensor, matrices: tf.Tensor) -> tf.Tensor:
    """Turns the gradients of the pixels' sample positions into the gradient of the matrices.

    `slopes` is zero for an output pixel that has no valid position.
    """
    slopes, matrices = tf.ensure_shape(slopes, [None] * 4), tf.ensure_shape(matrices, [None, 3, 3])
    matrices = tf.where(tf.math.is_finite(matrices), matrices, tf.zeros([], matrices.dtype))
    entries = tf.clip_by_value(matrices, -_FARTHEST_ENTRY, _FARTHEST_ENTRY)[..., None, None]
    _, height, width, _ = tensors.extents(slopes)
    y, x = (tf.cast(tf.range(count), slopes.dtype) for count in (height, width))
    along, down, depth = (
        entries[:, row, 0] * x + (entries[:, row, 1] * y[:, None] + entries[:, row, 2])
        for row in range(3)
    )
    to_along, to_down = (tf.math.divide_no_nan(part, depth) for part in tf.unstack(slopes, 2, -1))
    to_depth = -tf.math.divide_no_nan(to_along * along + to_down * down, depth)
    rows = []
    for part in (to_along, to_down, to_depth):
        columns, lines = tf.reduce_sum(part, 1), tf.reduce_sum(part, 2)
        rows.append(tf.stack([tf.reduce_sum(s, 1) for s in (columns * x, lines * y, lines)], 1))
    return tf.stack(rows, 1)
