"""Builds the graph that XLA compiles in place of the user's graph.

See `repairs/__init__.py` for the terms used here.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._rewrite.graphs import Library, needed_by
from tf_dynpool._rewrite.repairs import checks, rules  # noqa: F401  (importing `rules` fills RULES)
from tf_dynpool._rewrite.repairs.context import Context, Settings
from tf_dynpool._rewrite.repairs.table import RULES
from tf_dynpool._rewrite.sizes.symbols import Origin, is_bounded
from tf_dynpool._rewrite.sizes.values import Value

COMPILED = {_internals.MUST_COMPILE: tf.compat.v1.AttrValue(b=True)}


@contextlib.contextmanager
def building(name: str, source: tf.Graph, for_xla: bool = False) -> Iterator[tf.Graph]:
    """Yields a new graph with the inputs of `source`, and afterwards drops its unused ops."""
    graph = _internals.FuncGraph(name)
    with graph.as_default(), _internals.stop_recording():
        with _internals.AutomaticControlDependencies() as dependencies:
            for x in source.inputs:
                graph.inputs.append(tf.compat.v1.placeholder(x.dtype, x.shape, x.op.name))
                _internals.copy_handle_data(x, graph.inputs[-1])
            with _internals.tracing_for_xla(for_xla):
                yield graph
            graph.outputs[:] = map(tf.identity, graph.outputs)
        must_run = {*graph.control_outputs, *dependencies.ops_which_must_run}
        graph.control_outputs[:] = sorted(must_run, key=lambda op: op.name)
    needed = set(needed_by([*graph.control_outputs, *(x.op for x in graph.outputs)]))
    kept = [op for op in graph.get_operations() if op in needed]
    graph.get_operations = lambda: kept


class Outcome(NamedTuple):
    context: Context
    results: list[Value]
    # Whether the results are valid, and the failure if they are not. Empty if there are no checks.
    verdict: tuple[tf.Tensor, ...]


def run(source: tf.Graph, arguments: Sequence[Value], settings: Settings) -> Outcome:
    """Builds the repaired body of `source`. If a check fails, variables keep their old values."""
    handles = {index: arguments[index].buffer for index in _internals.written_variables(source)}
    context = Context(RULES, Library(source), settings._replace(defers_failure=bool(handles)))
    before = {index: _internals.read_variable(handle) for index, handle in handles.items()}
    results = context.call(source, arguments)
    if not context.checks:
        return Outcome(context, results, ())
    is_valid, failure = checks.summarize(context, context.checks)
    # The code keeps running after a failed check, and may have stored meaningless numbers.
    for index, handle in handles.items():
        kept = tf.where(is_valid, _internals.read_variable(handle), before[index])
        tf.raw_ops.AssignVariableOp(resource=handle, value=kept)
    return Outcome(context, results, (is_valid, failure))


class Body(NamedTuple):
    graph: tf.Graph
    # Whether XLA compiles `graph` itself. If not, `graph` calls a compiled function, and raises for
    # a failed check after that call.
    is_for_xla: bool


def repaired(name: str, source: tf.Graph, settings: Settings) -> Body:
    with building(f"{source.name}_repaired", source, for_xla=True) as graph:
        arguments = [Value(x, origin=Origin.ARGUMENTS) for x in graph.inputs]
        context, results, verdict = run(source, arguments, settings)
        is_deferred = bool(verdict) and context.settings.defers_failure
        may_go_on = ops.bounded_raise(*verdict, context.messages, is_deferred) if verdict else None
        graph.outputs += (_leaving(context, x, may_go_on, i) for i, x in enumerate(results))
        if is_deferred:
            # A device that cannot raise has spoiled the results instead (see `_leaving`), so the
            # caller does not raise either.
            graph.outputs += [verdict[0] | tf.logical_not(may_go_on), verdict[1]]
    if not is_deferred:
        return Body(graph, is_for_xla=True)
    compiled = _internals.define_function(f"{name}_compiled", graph, COMPILED)
    with building(f"{source.name}_checked", source) as outer:
        *outputs, is_valid, failure = call(compiled, outer.inputs).outputs
        with raising(context, [is_valid, failure]):
            outer.outputs += map(tf.identity, outputs)
    return Body(outer, is_for_xla=False)


@contextlib.contextmanager
def raising(context: Context, verdict: Sequence[tf.Tensor]) -> Iterator[None]:
    """Raises for a failed check, in the caller of the compiled function.

    Ops created inside the `with` block run only after the verdict has been checked.
    """
    graph = tf.compat.v1.get_default_graph()
    if verdict:
        graph.control_outputs.append(ops.bounded_raise(*verdict, context.messages, False).op)
    with tf.control_dependencies(graph.control_outputs):
        yield


def _leaving(context: Context, value: Value, may_go_on: tf.Tensor | None, number: int) -> tf.Tensor:
    """Returns a result as XLA hands it to the caller. Only here does an axis become dynamic.

    If a check failed and the device cannot raise, the result is *spoiled*: floats become NaN and
    integers become 0.
    """
    buffer = value.buffer
    if may_go_on is not None and (value.dtype.is_floating or value.dtype.is_integer):
        spoiled = context.filler(math.nan if value.dtype.is_floating else 0, value.dtype)
        buffer = tf.where(may_go_on, buffer, spoiled)
    if not value.is_bounded:
        return buffer
    sizes = []
    for size, extent in zip(value.sizes, value.extents, strict=True):
        true, whole = (context.scalar(n, tf.int32) for n in (size, extent))
        if is_bounded(size):
            # A spoiled result takes the size of its whole buffer, so that its NaNs are visible.
            true = true if may_go_on is None else tf.where(may_go_on, true, whole)
            # XLA loses a result's size if it equals that of another result, so compute each one
            # differently.
            true = tf.minimum(true, tf.int32.max - number)
        sizes.append(true)
    cut = ops.bounded_window(buffer, sizes, context.vector(value.extents), [0] * value.rank)
    return ops.bounded_fence(cut, is_result=True)


def call(function: Any, arguments: Sequence[tf.Tensor]) -> tf.Operation:
    function.call_flat(*arguments)
    operations = tf.compat.v1.get_default_graph().get_operations()
    return next(op for op in reversed(operations) if op.type.endswith("PartitionedCall"))
