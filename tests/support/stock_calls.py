"""Draws calls of stock's raw ops with any attributes, and holds fast_ops() to their results."""

import collections
from typing import NamedTuple

import numpy as np
import tensorflow as tf

import tf_dynpool as dp

RAW = tf.raw_ops
FLOATS = [tf.float32] * 6 + [tf.float64, tf.float16, tf.bfloat16]
NUMBERS = [*FLOATS, tf.int32, tf.uint8]
KERNELS = ["triangle", "keyscubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic", "box"]


class Call(NamedTuple):
    function: object
    inputs: list
    # What was drawn, for the message of a failure.
    attrs: object
    # Relative to the largest result.
    tolerance: float = 1e-5


class Draw:
    def __init__(self, seed, has_onednn):
        self.rng, self.has_onednn = np.random.default_rng(seed), has_onednn

    def one(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return bool(self.rng.random() < share)

    def sizes(self, count, most, least=1):
        return self.rng.integers(least, most + 1, count).tolist()

    def images(self, rank, dtype, most=8):
        """With many ties. An axis may be empty, except where oneDNN would abort."""
        shape = [self.one(1, 2), *self.sizes(rank, most), self.one(1, 2, 4)]
        if not self.has_onednn and self.chance(0.06):
            shape[self.rng.integers(len(shape))] = 0
        return tf.cast(self.rng.integers(0, 6, shape), dtype)

    def windows(self, rank, may_be_explicit=False):
        ksize = [1, *self.sizes(rank, self.one(2, 3, 7)), 1]
        strides = [1, *self.sizes(rank, self.one(2, 5)), 1]
        attrs = {"ksize": ksize, "strides": strides, "padding": self.one("SAME", "VALID")}
        if self.chance(0.08):
            ksize[1:] = [1] * rank + [self.one(1, 2)]
            strides[1:] = [*self.sizes(rank, self.one(1, 2)), self.one(1, 2, 2)]
        elif may_be_explicit and self.chance(0.3):
            pads = [self.sizes(2, size - self.chance(0.9), 0) for size in ksize[1:-1]]
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads[0], *pads[1], 0, 0]}
        return attrs

    def other_windows(self, attrs):
        """As a rule with the same size of result, so that stock accepts them."""
        rank = len(attrs["ksize"]) - 2
        if attrs["padding"] == "SAME":
            return attrs | {"ksize": [1, *self.sizes(rank, 4), 1]}
        return attrs | {"strides": [1, *(n + self.one(0, 1) for n in attrs["strides"][1:-1]), 1]}

    def sampling(self):
        corners, centers = self.one((False, True), (False, True), (True, False), (False, False))
        return {"align_corners": corners, "half_pixel_centers": centers}


def weights(like):
    """Small whole numbers, whose sums are exact in every dtype."""
    return tf.cast(tf.reshape(tf.range(tf.size(like)) % 5, tf.shape(like)), like.dtype)


def max_pool(draw):
    name = draw.one("MaxPool", "MaxPool", "MaxPool3D", "MaxPoolV2")
    rank = 3 if "3D" in name else 2
    attrs = draw.windows(rank, name == "MaxPool")
    # oneDNN reads out of bounds if it follows the winners of other windows.
    may_differ = not draw.has_onednn and draw.chance(0.3)
    others = draw.other_windows(attrs) if may_differ else attrs
    sign, order, tensors = draw.one(1, 1, 1, -1), draw.one(0, 1, 1, 2), draw.one("no", "one", "all")
    prefix, suffix = name.removesuffix("V2"), "V2" * name.endswith("V2")

    def function(x, ksize):
        def given(windows):
            if not suffix or windows is not attrs or tensors == "no":
                return windows
            known = attrs["ksize"]
            return attrs | {"ksize": ksize if tensors == "all" else [1, ksize[1], *known[2:]]}

        y = getattr(RAW, name)(input=x if sign > 0 else 5 - x, **given(attrs))
        if order == 0:
            return y
        windows = {k: v for k, v in given(others).items() if order == 1 or k != "explicit_paddings"}
        gradient = getattr(RAW, prefix + "Grad" * order + suffix)
        grad = weights(y if order == 1 else x)
        result = gradient(orig_input=x, orig_output=y, grad=grad, **windows)
        # Stock leaves the gradient of an empty result uninitialized. And unless `grad` is still
        # in use, its second derivative may write over that before reading it.
        return y, tf.where(tf.size(y) > 0, result, tf.zeros_like(result)), grad

    x = draw.images(rank, draw.one(*NUMBERS))
    return Call(function, [x, tf.constant(attrs["ksize"])], (name, attrs, others, sign, order))


def pool_with_argmax(draw):
    attrs = draw.windows(2) | {"include_batch_in_index": draw.chance(0.5)}
    others = draw.one(attrs, attrs, draw.other_windows(attrs))
    x = draw.images(2, draw.one(*NUMBERS))
    # Stock does not survive an index that lies outside the example which it takes it for.
    if x.shape[0] == 1 and draw.chance(0.3):
        others = others | {"include_batch_in_index": not attrs["include_batch_in_index"]}

    def function(x):
        y, argmax = RAW.MaxPoolWithArgmax(input=x, **attrs)
        grad = RAW.MaxPoolGradWithArgmax(input=x, grad=weights(y), argmax=argmax, **others)
        return y, argmax, grad

    return Call(function, [x], (attrs, others))


def average(draw):
    name, rank = draw.one(("AvgPool", 2), ("AvgPool", 2), ("AvgPool3D", 3))
    attrs = draw.windows(rank)
    if draw.chance(0.3):
        attrs |= {"ksize": [1, *draw.sizes(rank, 7, 5), 1], "padding": "SAME"}
    x = draw.images(rank, draw.one(*FLOATS), 6)
    # If the gradient is empty, stock does not check its shape.
    is_empty = 0 in x.shape or (
        attrs["padding"] == "VALID" and any(np.less(x.shape, attrs["ksize"]))
    )
    others = attrs if is_empty else draw.one(attrs, attrs, draw.other_windows(attrs))

    def function(x):
        y = getattr(RAW, name)(**{"value" if rank == 2 else "input": x}, **attrs)
        gradient = getattr(RAW, f"{name}Grad")
        return y, gradient(orig_input_shape=tf.shape(x), grad=weights(y), **others)

    return Call(function, [x], (name, attrs, others))


def resize(draw):
    method = draw.one("Bilinear", "NearestNeighbor", "Bicubic", "Area")
    attrs = {"align_corners": draw.chance(0.5)} if method == "Area" else draw.sampling()
    others = draw.one(attrs, draw.sampling())
    size, is_constant = draw.sizes(2, 12), draw.chance(0.5)

    def function(x, given):
        y = getattr(RAW, f"Resize{method}")(images=x, size=size if is_constant else given, **attrs)
        if method == "Area" or (x.dtype.is_integer and method != "NearestNeighbor"):
            return y
        like = {"size": tf.shape(x)[1:3]} if "Nearest" in method else {"original_image": x}
        return y, getattr(RAW, f"Resize{method}Grad")(grads=weights(y), **like, **others)

    inputs = [draw.images(2, draw.one(*NUMBERS), draw.one(2, 8)), tf.constant(size)]
    tolerance = 2e-3 if method == "Bicubic" else 1e-5
    return Call(function, inputs, (method, attrs, others, size), tolerance)


def scale_and_translate(draw):
    attrs = {"kernel_type": draw.one(*KERNELS), "antialias": draw.chance(0.5)}
    others = draw.one(attrs, attrs, attrs | {"kernel_type": draw.one(*KERNELS)})
    scaled, is_constant = draw.sizes(2, 9), draw.chance(0.5)
    size, grad_size = (draw.one(scaled, scaled, draw.sizes(2, 9)) for _ in range(2))
    translation = draw.one(*[[0.0, 0.0]] * 5, [0.0, 1.5])

    def function(x, given, grad):
        new = tf.constant(scaled) if is_constant else given
        scale = tf.cast(new, tf.float32) / tf.cast(tf.shape(x)[1:3], tf.float32)
        moves = {"scale": scale, "translation": translation}
        y = RAW.ScaleAndTranslate(images=x, size=new if size is scaled else size, **moves, **attrs)
        return y, RAW.ScaleAndTranslateGrad(grads=grad, original_image=x, **moves, **others)

    x = draw.images(2, tf.float32)
    inputs = [x, tf.constant(scaled), weights(tf.zeros([x.shape[0], *grad_size, x.shape[3]]))]
    return Call(function, inputs, (attrs, others, scaled, size, translation))


def crop(draw):
    methods = [draw.one("bilinear", "bilinear", "nearest") for _ in range(2)]
    size, fill, count = draw.sizes(2, 30), draw.one(0.0, -7.5), draw.one(0, 3, 20, 20)
    x = draw.images(2, draw.one(*NUMBERS), 12)
    # Many end on an edge of the image, where stock may lose a row.
    boxes = np.clip(draw.rng.uniform(-0.6, 1.6, [count, 4]), *draw.one((0, 1), (0, 1), (-1, 2)))

    def function(x, boxes, indices):
        given = {"boxes": boxes, "box_ind": indices}
        y = RAW.CropAndResize(
            image=x, crop_size=size, method=methods[0], extrapolation_value=fill, **given
        )
        given["grads"] = weights(y)
        dtype = tf.float64 if x.dtype == tf.float64 else tf.float32
        to_image = RAW.CropAndResizeGradImage(
            image_size=tf.shape(x), T=dtype, method=methods[1], **given
        )
        return y, to_image, RAW.CropAndResizeGradBoxes(image=x, **given)

    indices = tf.constant(draw.sizes(count, max(x.shape[0] - 1, 0), 0), tf.int32)
    return Call(function, [x, tf.constant(boxes, tf.float32), indices], (methods, size, fill))


KINDS = [max_pool, max_pool, pool_with_argmax, average, resize, scale_and_translate, crop]


def trace(function, call, shapes):
    specs = [tf.TensorSpec(s, x.dtype) for s, x in zip(shapes, call.inputs, strict=True)]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def run(call, shapes):
    """The static shapes of the results, and the results."""
    traced = trace(call.function, call, shapes)
    return tf.nest.flatten(traced.output_shapes), tf.nest.flatten(traced(*call.inputs))


def run_under_a_tape(call, shapes):
    """The same for the forward op, with the gradients that are taken once it is swapped."""
    traced = trace(lambda *inputs: tf.nest.flatten(call.function(*inputs))[0], call, shapes)
    floats = [x for x in call.inputs[:2] if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        y = traced(*call.inputs)
    grads = tape.gradient(y, floats, weights(y)) if floats and tf.size(y) > 0 else []
    return [traced.output_shapes], [y, *(grad for grad in grads if grad is not None)]


def assert_same(actual, expected, call):
    for ours, stock in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (stock.dtype, stock.shape), (ours, stock)
        # Stock adds 16-bit floats up in 16 bits.
        rounding = {tf.float16: 2**-7, tf.bfloat16: 2**-4}.get(stock.dtype, 0)
        ours, stock = (np.asarray(x, np.float64) for x in (ours, stock))
        scale = np.abs(np.nan_to_num(stock)).max(initial=1)
        np.testing.assert_allclose(ours, stock, 0, scale * max(call.tolerance, rounding))


def compare(seeds, has_onednn):
    """Gives how many ops of each type were swapped, and how many kept."""
    swapped, kept = collections.Counter(), collections.Counter()
    for seed in seeds:
        draw = Draw(seed, has_onednn)
        call = KINDS[seed % len(KINDS)](draw)
        known = draw.one(1, 1, 0.5, 0, 0)
        shapes = [
            [n if x.shape.rank < 3 or draw.chance(known) else None for n in x.shape]
            for x in call.inputs
        ]
        if draw.chance(0.05):
            shapes[0] = None
        mode = draw.one(run, run, run, run_under_a_tape)
        try:
            static, expected = mode(call, shapes)
        except (LookupError, TypeError, ValueError, tf.errors.OpError):
            # Stock refuses the call, so it has no numbers to keep.
            continue
        try:
            with dp.fast_ops() as report:
                our_static, actual = mode(call, shapes)
            assert_same(actual, expected, call)
            assert all(a.is_subtype_of(b) for a, b in zip(our_static, static, strict=True))
        except Exception as error:
            inputs = [(x.shape, x.dtype.name) for x in call.inputs]
            raise AssertionError(f"seed {seed}: {call.attrs} on {inputs} as {shapes}") from error
        swapped += report.swapped
        kept += report.kept
    return swapped, kept
