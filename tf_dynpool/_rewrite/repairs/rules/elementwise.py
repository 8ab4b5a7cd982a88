"""Rules for ops that treat each element or pixel separately. The padding may hold anything.

See `repairs/__init__.py` for the terms used here.
"""

import functools

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import is_channels_first
from tf_dynpool._rewrite.repairs.buffers import (
    at_bound,
    broadcast_together,
    filled,
    join,
    join_leading,
)
from tf_dynpool._rewrite.repairs.context import Context
from tf_dynpool._rewrite.repairs.rules import lists
from tf_dynpool._rewrite.repairs.table import rule
from tf_dynpool._rewrite.sizes.symbols import is_bounded
from tf_dynpool._rewrite.sizes.values import Item, TensorList, Unproven, Value


def elementwise(names: str) -> None:
    """Registers elementwise ops whose inputs broadcast."""

    @rule(*names.split())
    def _broadcasting(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
        return at_bound(context, op, *broadcast_together(context, inputs))


def per_pixel(names: str) -> None:
    """Registers ops that may read along the last axis, with inputs of one shape or scalars."""

    @rule(*names.split())
    def _of_one_shape(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
        inputs = join_leading(context, inputs)
        buffers = [filled(context, x, 0, range(x.rank)[-1:]) for x in inputs]
        return at_bound(context, op, buffers, inputs[0].sizes)


elementwise("Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Elu Erf Erfc Erfinv")
elementwise("Exp Expm1 Floor Invert IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p LogicalNot Neg")
elementwise("Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign")
elementwise("Sqrt Square Tan Tanh OnesLike Bucketize ClipByValue FakeQuantWithMinMaxArgs")
elementwise("FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars")
elementwise("Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan Mod FloorDiv FloorMod")
elementwise("Equal Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum")
elementwise("Minimum Mul MulNoNan NotEqual Pow RealDiv RightShift SelectV2 SquaredDifference Sub")
elementwise("TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Angle Complex ComplexAbs Conj Imag Real")
per_pixel("AdjustHue AdjustSaturation HSVToRGB RGBToHSV LRN MatrixBandPart Cross")


@rule(
    *("EluGrad", "LeakyReluGrad", "ReciprocalGrad", "Relu6Grad", "ReluGrad", "RsqrtGrad", "Select"),
    *("SeluGrad", "SigmoidGrad", "SoftplusGrad", "SoftsignGrad", "SqrtGrad", "TanhGrad", "LRNGrad"),
)
def _without_broadcast(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    inputs = join_leading(context, inputs)
    if op.type == "LRNGrad" and is_bounded(inputs[0].sizes[-1]):
        raise Unproven("with bounded channels")
    return at_bound(context, op, inputs, inputs[-1].sizes)


@rule("Cast")
def _cast(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    (x,), dtype = inputs, op.outputs[0].dtype
    if x.dtype == tf.bool and dtype.is_floating:
        # XLA would turn a product with this cast into a select, so NaN times 0 would be 0.
        return Value(tf.where(x.buffer, *(context.filler(n, dtype) for n in (1, 0))), x.sizes)
    return at_bound(context, op, inputs, x.sizes)


@rule("Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", always=True)
@rule("CheckNumerics")
def _identity(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    """Drops the op. A repaired function is never differentiated, and XLA ignores CheckNumerics."""
    return inputs


@rule("Assert", "NoOp", always=True)
def _nothing(context: Context, op: tf.Operation, inputs: list[Item]) -> list[Item]:
    """Drops the op, as XLA does."""
    return []


@rule("ZerosLike")
def _zeros_like(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    (x,) = inputs
    if isinstance(x, Value):
        return Value(tf.zeros_like(x.buffer), x.sizes, padding=0)
    return x and x._replace(stacks=[*map(tf.zeros_like, x.stacks)])


@rule("AddN")
def _add_all(context: Context, op: tf.Operation, inputs: list[Item]) -> Item:
    if any(isinstance(x, TensorList) for x in inputs):
        return functools.reduce(functools.partial(lists.add, context), inputs)
    terms = join_leading(context, [x for x in inputs if x is not None])
    return Value(tf.add_n([x.buffer for x in terms]), terms[0].sizes) if terms else None


@rule("BiasAdd")
def _bias_add(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    rank = inputs[0].rank
    x, bias = join(context, inputs, [range(rank), [1 if is_channels_first(op) else rank - 1]])
    return at_bound(context, op, [x, bias], x.sizes)


@rule("Bitcast")
def _bitcast(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    if op.inputs[0].dtype.size != op.outputs[0].dtype.size:
        raise Unproven("to a type of another width")
    return at_bound(context, op, inputs, inputs[0].sizes)


@rule("EnsureShape", always=True)
def _ensure_shape(context: Context, op: tf.Operation, inputs: list[Value]) -> Item:
    (x,), shape = inputs, tf.TensorShape(op.get_attr("shape"))
    if not x.is_bounded:
        return (
            x
            if x.entries is not None and shape.is_compatible_with(x.sizes)
            else context.keep(op, inputs)
        )
    pairs = zip(shape.with_rank(x.rank), x.sizes, strict=True)
    return context.with_sizes(x, [size if known is None else known for known, size in pairs])


@rule("AdjustContrastv2")
def _contrast(context: Context, op: tf.Operation, inputs: list[Value]) -> list[Value]:
    def adjust(x: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
        mean = tf.reduce_mean(x, [-3, -2], keepdims=True)
        return (x - mean) * tf.cast(factor, x.dtype) + mean

    return context.expand(adjust, *inputs)
