"""The private names of TensorFlow's and Keras's that we use.

One that is gone does not fail the import. It is listed in `missing`, under the feature that needs
it, and that feature stands down.
"""

import collections
import operator
import pkgutil
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

missing: dict[str, list[str]] = collections.defaultdict(list)


def _find(feature: str, path: str) -> Any:
    try:
        return pkgutil.resolve_name(f"tensorflow.python.{path}")
    except (ImportError, AttributeError):
        missing[feature].append(path.partition(":")[2])
        return None


def _getter(feature: str, example: object, name: str) -> Callable[[Any], Any]:
    if not hasattr(example, name):
        missing[feature].append(name)
    return operator.attrgetter(name)


EagerTensor = _find("shortcut", "framework.ops:EagerTensor")
eager_context = _find("shortcut", "eager.context:context")
execute_eagerly = _find("shortcut", "pywrap_tfe:TFE_Py_FastPathExecute")
EXECUTION_ERRORS = (
    _find("shortcut", "eager.core:_NotOkStatusException"),
    _find("shortcut", "eager.core:_FallbackException"),
)

register_vectorization = _find("vectorization", "ops.parallel_for.pfor:RegisterPFor")
wrap_vectorized = _find("vectorization", "ops.parallel_for.pfor:wrap")
NotVectorizable = _find("vectorization", "ops.parallel_for.pfor:ConversionNotImplementedError")

_FUNCTIONS = "eager.polymorphic_function"
_add_function = _find("export", "framework.ops:Graph._add_function")
for _feature in ("export", "rewriting"):
    _find(_feature, f"{_FUNCTIONS}.atomic_function:AtomicFunction.cached_definition")
definition_of = operator.attrgetter("cached_definition")


def watch_added_functions(watch: Callable[[Any], None]) -> None:
    def add_watched(graph: tf.Graph, function: Any) -> None:
        watch(function)
        _add_function(graph, function)

    tf.Graph._add_function = add_watched


def _for_rewriting(path: str) -> Any:
    return _find("rewriting", path)


# Each is called on every graph that has been traced.
trace_hooks = _for_rewriting(f"{_FUNCTIONS}.transform:FUNC_GRAPH_TRANSFORMS")
stop_recording = _for_rewriting("eager.record:stop_recording")
try_to_evaluate = _for_rewriting("framework.tensor_util:try_evaluate_constant")
copy_handle_data = _for_rewriting("ops.handle_data_util:copy_handle_data")
is_in_xla = _for_rewriting("ops.control_flow_util:GraphOrParentsInXlaContext")
shape_tuple = _for_rewriting("framework.ops:SymbolicTensor._shape_tuple")

FuncGraph = _for_rewriting("framework.func_graph:FuncGraph")
_graph = FuncGraph("example") if FuncGraph else tf.Graph()
is_branch_or_body = _getter("rewriting", _graph, "is_control_flow_graph")
output_names = _getter("rewriting", _graph, "_output_names")
functions_of = _getter("rewriting", _graph, "_functions")
add_function = _for_rewriting("framework.ops:Graph._add_function_recursive")
create_op = _for_rewriting("framework.func_graph:FuncGraph._create_op_internal")
graph_of_definition = _for_rewriting("framework.function_def_to_graph:function_def_to_graph")
function_of_graph = _for_rewriting(
    f"{_FUNCTIONS}.concrete_function:ConcreteFunction.from_func_graph"
)
gradient_of_function = _for_rewriting(
    f"{_FUNCTIONS}.concrete_function:ConcreteFunction._get_gradient_function"
)

with tf.Graph().as_default():
    _op = tf.no_op()
is_stateful = _getter("rewriting", _op, "_is_stateful")
own_gradient = _getter("rewriting", _op, "_gradient_function")
any_gradient = _for_rewriting("framework.ops:get_gradient_function")
update_input = _for_rewriting("framework.ops:Operation._update_input")
add_control_inputs = _for_rewriting("framework.ops:Operation._add_control_inputs")
remove_control_inputs = _for_rewriting("framework.ops:Operation._remove_all_control_inputs")
_set_attr = _for_rewriting("framework.ops:Operation._set_attr")
set_function_attr = _for_rewriting("framework.ops:Operation._set_func_attr")
set_functions_attr = _for_rewriting("framework.ops:Operation._set_func_list_attr")
set_shapes_attr = _for_rewriting("framework.ops:Operation._set_shape_list_attr")


def was_traced_for_xla(loop: tf.Operation) -> bool:
    return "_lower_using_switch_merge" not in loop.node_def.attr


def set_flag_attr(op: tf.Operation, name: str, value: bool) -> None:
    _set_attr(op, name, tf.compat.v1.AttrValue(b=value))


def set_gradient(op: tf.Operation, gradient: Any) -> None:
    op._gradient_function = gradient


def forget_called_graphs(op: tf.Operation, branches: int) -> None:
    """A branch or a loop keeps the graphs that it was made from, for its gradient."""
    names = ["_true_graph", "_false_graph", "_body_graph", "_cond_graph"]
    for name in names + [f"_branch_graph_{i}" for i in range(branches)]:
        if getattr(op, name, None) is not None:
            setattr(op, name, None)


_call_context = _getter("layers", keras.layers.Layer, "_get_call_context")
_all_layers = _getter("layers", keras.layers.Layer, "_flatten_layers")


def outermost_layer(layer: Any) -> Any:
    """The layer or model that the user called, while `layer` runs within it."""
    return _call_context(layer)().entry_layer


def can_be_trained(model: Any) -> bool:
    """Whether it has trainable weights, also if they are frozen for now."""
    return any(layer._trainable_variables for layer in _all_layers(model)())


def allow_python_arguments(layer: Any) -> None:
    layer._allow_non_tensor_positional_args = True
