"""Ops that work on each element, or each pixel, by itself."""

from collections.abc import Sequence

import tensorflow as tf

from tf_dynpool._rewrite import flow
from tf_dynpool._rewrite.buffers import at_bound, buffer, dims, join, join_alike, with_static_shape
from tf_dynpool._rewrite.flow import Kept, Outcome, Unproven, rule, shape_of
from tf_dynpool._rewrite.sizes import Shape, Size, is_bounded

_UNARY = (
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cast", "Ceil", "Cos", "Cosh"),
    *("Elu", "Erf", "Erfc", "Erfinv", "Exp", "Expm1", "Floor", "Invert", "IsFinite"),
    *("IsInf", "IsNan", "LeakyRelu", "Lgamma", "Log", "Log1p", "LogicalNot", "Neg", "Reciprocal"),
    *("Relu", "Relu6", "Rint", "Round", "Rsqrt", "Selu", "Sigmoid", "Sign", "Sin", "Sinh"),
    *("Softplus", "Softsign", "Sqrt", "Square", "Tan", "Tanh"),
    *("CheckNumerics", "PreventGradient", "Snapshot", "StopGradient"),
)
_BROADCASTING = (
    *(
        "Add",
        "AddV2",
        "Atan2",
        "BitwiseAnd",
        "BitwiseOr",
        "BitwiseXor",
        "Div",
        "DivNoNan",
        "Mod",
        "Equal",
    ),
    *("FloorDiv", "FloorMod", "Greater", "GreaterEqual", "LeftShift", "Less", "LessEqual"),
    *("LogicalAnd", "LogicalOr", "Maximum", "Minimum", "Mul", "MulNoNan", "NotEqual", "Pow"),
    *("RealDiv", "RightShift", "SelectV2", "SquaredDifference", "Sub", "TruncateDiv"),
    *("TruncateMod", "Xdivy", "Xlog1py", "Xlogy"),
)
_OF_ONE_SHAPE = (
    *("EluGrad", "LeakyReluGrad", "ReciprocalGrad", "Relu6Grad", "ReluGrad", "RsqrtGrad"),
    *("SeluGrad", "SigmoidGrad", "SoftplusGrad", "SoftsignGrad", "SqrtGrad", "TanhGrad"),
)
# Padding does these no harm, but their XLA kernels lose the sizes or refuse them.
_PER_PIXEL = (
    *("AdjustHue", "AdjustSaturation", "Bucketize", "HSVToRGB", "RGBToHSV", "LRN", "LRNGrad"),
    *("ClipByValue", "FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxArgsGradient"),
    *("FakeQuantWithMinMaxVars", "MatrixBandPart", "Cross", "Digamma"),
)


@rule(*_UNARY)
def _unary(op: tf.Operation) -> Outcome:
    return Kept(flow.current().shape(op.inputs[0]))


@rule("Identity", "IdentityN", "ZerosLike", "OptionalFromValue", "OptionalGetValue")
def _identity(op: tf.Operation) -> Outcome:
    return Kept(*(flow.current().facts(x) for x in op.inputs))


def broadcast(shapes: Sequence[Shape]) -> list[Size]:
    """Of shapes that were joined, so that bounded axes meet only their like, or a 1."""
    result: list[Size] = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        known: list[Size] = [size for size in sizes if isinstance(size, int)]
        if len(set(sizes)) > 1 and not known:
            known = [flow.current().symbols.of("broadcast", *sizes)]
        result.append([*known, *sizes, 1][0])
    return result


@rule(*_BROADCASTING)
def _broadcasting(op: tf.Operation) -> Outcome:
    inputs = join_alike(op.inputs, broadcasts=True)
    shape = broadcast([shape_of(x) for x in inputs])
    if flow.current().trace.needs_fences and (x := _may_be_folded_away(op, inputs)) is not None:
        sizes = [n if isinstance(n, int) else dims(x)[i] for i, n in enumerate(shape, -len(shape))]
        return at_bound(op, [buffer(each, 1) for each in inputs], sizes)
    flow.current().set_inputs(op, inputs)
    return Kept(shape)


def _may_be_folded_away(op: tf.Operation, inputs: Sequence[tf.Tensor]) -> tf.Tensor | None:
    """The one input with a bounded size, if XLA:GPU may lose that, as in `x * 0` or `x % 2`."""
    if op.type != "Pow" and inputs[-1].dtype.is_floating:
        return None
    sized = {x.ref(): x for x in inputs if not all(isinstance(n, int) for n in shape_of(x))}
    x, *others = [*sized.values()] or [None]
    return x if x is not None and not others and flow.current().facts(x).is_bounded else None


@rule("AddN", *_OF_ONE_SHAPE)
def _of_one_shape(op: tf.Operation) -> Outcome:
    if op.outputs[0].dtype == tf.variant:
        return Kept(max(map(flow.current().facts, op.inputs), key=lambda facts: facts.is_bounded))
    flow.current().set_inputs(op, join_alike(op.inputs))
    return Kept(shape_of(op.inputs[0]))


@rule("Select")
def _select(op: tf.Operation) -> Outcome:
    inputs = join(op.inputs, [range(len(shape_of(x))) for x in op.inputs])
    return at_bound(op, [buffer(x) for x in inputs], dims(inputs[1]))


@rule("BiasAdd")
def _bias_add(op: tf.Operation) -> Outcome:
    x, bias = op.inputs
    axis = 1 if op.get_attr("data_format") == b"NCHW" else len(shape_of(x)) - 1
    flow.current().set_inputs(op, join([x, bias], [range(len(shape_of(x))), [axis]]))
    return Kept(shape_of(op.inputs[0]))


@rule(*_PER_PIXEL)
def _per_pixel(op: tf.Operation) -> Outcome:
    inputs = join_alike(op.inputs)
    return at_bound(op, [buffer(x) for x in inputs], dims(inputs[0]))


@rule("Bitcast")
def _bitcast(op: tf.Operation) -> Outcome:
    (x,), (result,) = op.inputs, op.outputs
    if x.dtype.size != result.dtype.size:
        raise Unproven("to a type of another width")
    return at_bound(op, [buffer(x)], dims(x))


@rule("EnsureShape")
def _ensure_shape(op: tf.Operation) -> Outcome:
    (x,), shape = op.inputs, tf.TensorShape(op.get_attr("shape"))
    if shape.rank is None:
        return tf.identity(x)
    is_settled = not any(n is not None and n != s for n, s in zip(shape, shape_of(x), strict=True))
    return tf.identity(x) if is_settled else with_static_shape(x, shape)


@rule("AdjustContrastv2")
def _contrast(op: tf.Operation) -> Outcome:
    x, factor = op.inputs
    if not any(map(is_bounded, shape_of(x)[-3:-1])):
        return at_bound(op, [buffer(x), factor], dims(x))
    mean = tf.reduce_mean(x, [-3, -2], keepdims=True)
    return (x - mean) * tf.cast(factor, x.dtype) + mean


@rule("Assert", "NoOp")
def _no_results(op: tf.Operation) -> Outcome:
    return None
