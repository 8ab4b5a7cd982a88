"""What leaves a repaired function: its results, and the tensors that a later gradient takes.

XLA loses the size of a bounded result that equals another, and then reads garbage or aborts. So
each gets its size by a computation of its own, which XLA cannot merge with the others. On a GPU
it also mistakes their layout, which a fence prevents.
"""

import functools
import itertools
from typing import Any

import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._loader import ops
from tf_dynpool._rewrite.flow import Flow
from tf_dynpool._rewrite.sizes import BEYOND_ANY_SIZE


class Results:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._numbers = itertools.count(BEYOND_ANY_SIZE + len(flow.graph.get_operations()))
        self._for_gradients: dict[int, tf.Tensor] = {}

    def separate(self) -> None:
        outputs = self._flow.graph.outputs
        bounded = [index for index, x in enumerate(outputs) if self._is_bounded(x)]
        for index in bounded:
            outputs[index] = self._leaving(outputs[index], is_first=index == bounded[0])

    def for_another_graph(self, tensor: tf.Tensor, graph: tf.Graph) -> tf.Tensor:
        # A tf.custom_gradient may hold a tensor that was replaced, and would bring its op back.
        tensor = self._flow.replacement(tensor)
        if not _internals.is_gradient_of_function(graph):
            return tensor
        if id(tensor) not in self._for_gradients:
            if self._is_bounded(tensor):
                self._for_gradients[id(tensor)] = self._leaving(tensor, is_first=False)
            elif self._is_list_of_a_bounded_loop(tensor) and _would_leave_xla(tensor, graph):
                self._for_gradients[id(tensor)] = self._refused(tensor)
        return self._for_gradients.get(id(tensor), tensor)

    def _is_list_of_a_bounded_loop(self, tensor: tf.Tensor) -> bool:
        is_list = tensor.dtype == tf.variant and tensor.op.type.endswith("While")
        return is_list and any(self._flow.known(x).is_bounded for x in tensor.op.outputs)

    def _refused(self, tensor: tf.Tensor) -> tf.Tensor:
        """No list can leave XLA, and with a bounded one it may abort before it says so."""
        message = (
            "A gradient cannot be taken around a compiled function that has a loop over tensors "
            "bounded by size_bound. Put the GradientTape inside the compiled function."
        )
        with self._flow.graph.as_default(), self._flow.beside(tensor.op):
            result = ops.bounded_refusal(tensor, message)
        _internals.copy_handle_data(tensor, result)
        return result

    def _is_bounded(self, tensor: tf.Tensor) -> bool:
        facts = self._flow.known(tensor)
        return facts.is_bounded and facts.shape is not None and tensor.dtype != tf.variant

    def _leaving(self, tensor: tf.Tensor, is_first: bool) -> tf.Tensor:
        start, result = [0] * len(self._flow.known(tensor).shape or ()), tensor
        with self._flow.graph.as_default(), self._flow.beside(tensor.op):
            if not is_first:
                shape = tf.raw_ops.Shape(input=tensor)
                own = tf.minimum(shape, next(self._numbers))
                result = ops.bounded_window(tensor, own, ops.bounded_capacity(shape, []), start)
            result = ops.bounded_fence(result, is_result=True)
        result.set_shape(tensor.shape)
        return result


def _would_leave_xla(tensor: tf.Tensor, backward: tf.Graph) -> bool:
    if not backward.outer_graph.building_function:
        return True
    return _internals.was_traced_for_xla(tensor.op) and not _internals.is_in_xla(backward)


def finish(flow: Flow) -> None:
    """For a function that XLA may compile by itself."""
    _watch_captures()
    flow.graph.repaired_results = Results(flow)
    flow.graph.repaired_results.separate()


@functools.cache
def _watch_captures() -> None:
    """A gradient's graph takes each tensor of the forward one this way, and no hook sees it."""
    capture = _internals.FuncGraph.capture

    def capture_repaired(graph: tf.Graph, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if tf.is_symbolic_tensor(tensor) and tensor.graph is not graph:
            results = getattr(tensor.graph, "repaired_results", None)
            tensor = results.for_another_graph(tensor, graph) if results else tensor
        return capture(graph, tensor, *args, **kwargs)

    _internals.FuncGraph.capture = capture_repaired
