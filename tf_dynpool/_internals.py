"""The private names in TensorFlow and Keras that this package uses.

They are the imports from `tensorflow.python`, the Python attributes and node attributes whose names
start with an underscore, and the names that TensorFlow gives to the functions it creates. Other
modules do use undocumented attributes that have no underscore, such as a traced graph's
`outer_graph` and `control_outputs`.

If a Python name does not exist, the import still succeeds. The name is listed in `missing`, under
the feature that needs it, and that feature is disabled. Other strings here, such as the names of
node attributes, are not checked at run time. Only the tests notice if one is outdated.
"""

import collections
import contextlib
import functools
import inspect
import operator
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

missing: dict[str, list[str]] = collections.defaultdict(list)


def _find(feature: str, path: str, package: str = "tensorflow.python") -> Any:
    try:
        return pkgutil.resolve_name(f"{package}.{path}")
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


# TensorFlow calls each hook in this list on every graph that it has traced.
trace_hooks = _for_rewriting(f"{_FUNCTIONS}.transform:FUNC_GRAPH_TRANSFORMS")
stop_recording = _for_rewriting("eager.record:stop_recording")
try_to_evaluate = _for_rewriting("framework.tensor_util:try_evaluate_constant")
copy_handle_data = _for_rewriting("ops.handle_data_util:copy_handle_data")
is_in_xla = _for_rewriting("ops.control_flow_util:GraphOrParentsInXlaContext")
_enclosing_xla_context = _for_rewriting("ops.control_flow_util:GetContainingXLAContext")
tracing_for_xla = _for_rewriting(f"{_FUNCTIONS}.polymorphic_function:OptionalXlaContext")
AutomaticControlDependencies = _for_rewriting(
    "framework.auto_control_deps:AutomaticControlDependencies"
)
xla_pad, xla_dynamic_slice, xla_dynamic_update_slice = (
    _find("rewriting", f"gen_xla_ops:xla_{name}", "tensorflow.compiler.tf2xla.ops")
    for name in ("pad", "dynamic_slice", "dynamic_update_slice")
)
# TensorFlow calls this on each finished graph, to create the function that the runtime executes.
define_function = _for_rewriting(f"{_FUNCTIONS}.atomic_function:from_func_graph")

FuncGraph = _for_rewriting("framework.func_graph:FuncGraph")
_graph = FuncGraph("example") if FuncGraph else tf.Graph()
is_branch_or_body = _getter("rewriting", _graph, "is_control_flow_graph")
output_names = _getter("rewriting", _graph, "_output_names")
functions_of = _getter("rewriting", _graph, "_functions")
add_function = _for_rewriting("framework.ops:Graph._add_function_recursive")
create_op = _for_rewriting("framework.func_graph:FuncGraph._create_op_internal")
_attr_scope = _for_rewriting("framework.ops:Graph._attr_scope")
_context_of_graph = _for_rewriting("framework.ops:Graph._get_control_flow_context")
_set_context = _for_rewriting("framework.ops:Graph._set_control_flow_context")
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
_context_of_op = _for_rewriting("framework.ops:Operation._get_control_flow_context")
update_input = _for_rewriting("framework.ops:Operation._update_input")
add_control_inputs = _for_rewriting("framework.ops:Operation._add_control_inputs")
remove_control_inputs = _for_rewriting("framework.ops:Operation._remove_all_control_inputs")
set_attr = _for_rewriting("framework.ops:Operation._set_attr")
clear_attr = _for_rewriting("framework.ops:Operation._clear_attr")
set_function_attr = _for_rewriting("framework.ops:Operation._set_func_attr")
set_functions_attr = _for_rewriting("framework.ops:Operation._set_func_list_attr")
_handle_data = _for_rewriting("ops.handle_data_util:get_handle_data")
_read_only_inputs = _for_rewriting(
    "framework.auto_control_deps_utils:get_read_only_resource_input_indices_graph"
)


class FunctionOfOneReplica(type(tf.function(lambda: None))):  # type: ignore[misc]
    """A `tf.function` that `MirroredStrategy.run` calls once in each replica."""

    def _clone(self, python_function: Any) -> Any:
        """Returns a plain `tf.function` that calls this function in each replica.

        The strategy clones a `tf.function` and traces all replicas into the clone. A real clone of
        this function could run on only one device.
        """

        def run(*args: Any, **kwargs: Any) -> Any:
            # Pass the bound method. The strategy would clone a `tf.function` again.
            return tf.distribute.get_strategy().run(self.__call__, args, kwargs)

        return tf.function(run, autograph=False, reduce_retracing=True)


_FunctionCache = _find(
    "rewriting", "function_cache:FunctionCache", "tensorflow.core.function.polymorphism"
)


class _ExactCache(_FunctionCache or object):  # type: ignore[misc]
    __slots__ = ()

    def lookup(self, wanted: Any, context: Any = None) -> Any:
        def shapes(function_type: Any) -> list[Any]:
            return [getattr(spec, "shape", None) for spec in function_type.flat_inputs]

        found = super().lookup(wanted, context)
        return found if found and shapes(found.function_type) == shapes(wanted) else None


def trace_exactly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Like `function.get_concrete_function`, but never reuses a trace with fewer known sizes."""
    with function._lock:
        cache, before = function._function_cache, type(function._function_cache)
        cache.__class__ = _ExactCache
        try:
            return function.get_concrete_function(*args, **kwargs)
        finally:
            cache.__class__ = before


def is_generated_by_autograph(filename: str) -> bool:
    return "__autograph_generated" in filename


_mapped_stack = _for_rewriting("util.tf_stack:extract_stack")
_tensor_shape = _for_rewriting("framework:tensor_shape")


def replace_unknown_sizes(
    as_seen_by: Callable[[str, Sequence[int | None]], Sequence[Any]], kind: type[Any]
) -> None:
    """Patches `tf.TensorShape` so that `as_seen_by` decides what its unknown sizes read as.

    When code in `module` reads a shape that contains a None, it gets `as_seen_by(module, sizes)`.
    These sizes may include instances of `kind`, which turn back into None in a new shape.
    """

    def seen(shape: Any) -> Any:
        if not isinstance(shape, tf.TensorShape) or None not in (shape._dims or ()):
            return None
        frame: Any = sys._getframe(2)
        # Skip AutoGraph's frames, and Keras's int_shape, which only passes the sizes on.
        while ".autograph." in (module := frame.f_globals.get("__name__", "")) or (
            frame.f_code.co_name == "int_shape" and "keras" in module
        ):
            frame = frame.f_back
        sizes = as_seen_by(module, shape._dims)
        return sizes if any(isinstance(size, kind) for size in sizes) else None

    def wrap(name: str, read: Callable[..., Any]) -> None:
        given = getattr(tf.TensorShape, name)
        method = getattr(given, "fget", given)

        @functools.wraps(method)
        def wrapped(shape: Any, *key: Any) -> Any:
            result = method(shape, *key)
            sizes = None if isinstance(result, tf.TensorShape) else seen(shape)
            return result if sizes is None else read(sizes, *key)

        setattr(tf.TensorShape, name, wrapped if method is given else property(wrapped))

    are_equal = tf.TensorShape.__eq__

    def compare(shape: Any, other: Any) -> Any:
        sizes = seen(shape) or seen(other)
        if sizes and isinstance(other, tf.TensorShape | tuple | list):
            other = tf.TensorShape(other)
            if None not in (shape.rank, other.rank) and shape.is_compatible_with(other):
                # The answer depends on an unknown size, so this counts as using it.
                operator.index(next(size for size in sizes if isinstance(size, kind)))
        return are_equal(shape, other)

    def is_compatible(sizes: Sequence[Any], other: Any) -> bool:
        theirs = tf.TensorShape(other)._dims
        if theirs is None or len(theirs) != len(sizes):
            return theirs is None
        pairs = [(a, b) for a, b in zip(sizes, theirs, strict=True) if None not in (a, b)]
        # Compare the known sizes first, since one mismatch decides the answer. Comparing an unknown
        # size counts as using it.
        return all(a == b for a, b in sorted(pairs, key=lambda pair: isinstance(pair[0], kind)))

    wrap("__getitem__", operator.getitem)
    wrap("__iter__", iter)
    wrap("as_list", list)
    wrap("num_elements", lambda sizes: next(size for size in sizes if isinstance(size, kind)))
    dimension = tf.compat.v1.Dimension
    wrap("dims", lambda sizes: [n if isinstance(n, kind) else dimension(n) for n in sizes])
    wrap("is_compatible_with", is_compatible)
    tf.TensorShape.__eq__ = compare
    as_dimension = _tensor_shape.as_dimension
    _tensor_shape.as_dimension = lambda size: as_dimension(None if isinstance(size, kind) else size)


def is_in_vectorized_map() -> bool:
    """Whether the body of a `tf.vectorized_map` is being traced. Only a name scope shows this."""
    return "/loop_body" in f"/{tf.get_current_name_scope()}"


def line_outside(packages: Sequence[str]) -> tuple[str, int]:
    """The file and line of the innermost frame outside `packages`, as written before AutoGraph."""
    folders = tuple(
        os.path.dirname(sys.modules[name].__file__ or "") + os.sep
        for name in packages
        if name in sys.modules
    )
    frame = next(f for f in reversed(_mapped_stack()) if not f.filename.startswith(folders))
    return frame.filename, frame.lineno


def written_variables(graph: tf.Graph) -> list[int]:
    """The indices of the graph's inputs that are fixed-shape variables which it may write to."""
    read_only = set(_read_only_inputs(graph))
    return [
        index
        for index, x in enumerate(graph.inputs)
        if x.dtype == tf.resource and index not in read_only
        for data in _handle_data(x).shape_and_type[:1]
        if tf.TensorShape(data.shape).is_fully_defined()
    ]


def read_variable(handle: tf.Tensor) -> tf.Tensor:
    dtype = _handle_data(handle).shape_and_type[0].dtype
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.as_dtype(dtype))


def replace_define_function(define: Callable[..., Any]) -> None:
    pkgutil.resolve_name(f"tensorflow.python.{_FUNCTIONS}.atomic_function").from_func_graph = define


def disguise(function: Any, model: Any) -> None:
    """Makes `function` look like `model` to Python. The runtime keeps its real definition."""
    function._cached_graph, function._function_type = model._cached_graph, model._function_type
    function._call_options = model._call_options


MUST_COMPILE = "_XlaMustCompile"
# The function attributes that a copy of a function must keep.
FUNCTION_ATTRS = (MUST_COMPILE, "_noinline")
# Node attributes that must not be copied to another graph. They name other ops, or hold information
# that is valid only in their own graph.
ATTRS_OF_ONE_GRAPH = ("_class", "_output_shapes", "_gradient_op_type")
# A graph that contains an XLA cluster has one of these ops.
CLUSTER_OPS = ("XlaClusterOutput", "TPUReplicateMetadata")
# XLA compiles each node that has one of these attributes, in the cluster that the value names.
_COMPILED_CLUSTER_ATTRS = ("_tpu_replicate", "_xla_compile_id", "_xla_compile_device_type")
_OUTSIDE_COMPILATION_ATTR = "_xla_outside_compilation"
_CLUSTER_ATTRS = frozenset(
    {
        *_COMPILED_CLUSTER_ATTRS,
        *(_OUTSIDE_COMPILATION_ATTR, "_xla_map_outside_compilation", "_replication_info"),
        *("_XlaCompile", "_XlaScope", "_XlaSeparateCompiledGradients", "_XlaInternalScope"),
    }
)


def cluster_attrs(op: tf.Operation) -> dict[str, Any]:
    """The attributes of `op` that decide which other nodes it is compiled with."""
    return {name: value for name, value in op.node_def.attr.items() if name in _CLUSTER_ATTRS}


def attrs_for_clone(op: tf.Operation) -> dict[str, Any]:
    """The attributes of `op`, except its output shapes and those that `placing_like` sets."""
    left_out = _CLUSTER_ATTRS | {"_class", "_output_shapes"}
    return {name: value for name, value in op.node_def.attr.items() if name not in left_out}


@contextlib.contextmanager
def placing_like(op: tf.Operation, is_colocated: bool) -> Iterator[None]:
    """Gives new ops the cluster and control-flow context of `op`, and optionally its colocation."""
    graph, attrs = op.graph, cluster_attrs(op)
    if is_colocated:
        attrs["_class"] = tf.compat.v1.AttrValue(list={"s": op.colocation_groups()})
    before = _context_of_graph(graph)
    _set_context(graph, _context_of_op(op))
    try:
        with _attr_scope(graph, attrs):
            yield
    finally:
        _set_context(graph, before)


def is_compiled_call(op: tf.Operation) -> bool:
    return bool(op.node_def.attr[MUST_COMPILE].b)


def is_in_compiled_cluster(op: tf.Operation) -> bool:
    attrs = op.node_def.attr
    is_member = any(name in attrs for name in _COMPILED_CLUSTER_ATTRS)
    return is_member and _OUTSIDE_COMPILATION_ATTR not in attrs


def is_compiled(op: tf.Operation) -> bool:
    """Whether XLA compiles `op`, or the function that it calls, judging by the node alone."""
    attrs = op.node_def.attr
    return _OUTSIDE_COMPILATION_ATTR not in attrs and (
        is_compiled_call(op)
        or is_in_compiled_cluster(op)
        or _enclosing_xla_context(_context_of_op(op)) is not None
    )


def has_gradient_override(op: tf.Operation) -> bool:
    return own_gradient(op) is not None or "_gradient_op_type" in op.node_def.attr


def is_any_gradient(name: str) -> bool:
    """Whether a graph of this name is the gradient of a function, a branch or a loop."""
    return bool(re.search(r"__backward|_grad_\d", name))


def is_from_backprop(op: tf.Operation) -> bool:
    return bool(re.search(r"(^|/)gradient(_tape|s)(_\d+)?/", op.name))


def is_dataset_function(graph: tf.Graph) -> bool:
    return bool(graph.name.startswith("Dataset_"))


def is_dataset_function_of(graph: tf.Graph, function: object) -> bool:
    """Whether tf.data is tracing an object of `function`'s class directly, with no wrapper."""
    name = getattr(graph, "name", "")
    return name.startswith("Dataset_") and name.endswith(f".{type(function).__name__}")


def role_of_branch(graph: tf.Graph) -> str:
    """The name of a branch or a loop's body, without the parts that change when it is copied."""
    return re.sub(r"__inference_|_rewritten|_\d+", "", graph.name)


def function_being_traced() -> Any:
    """An object shared by all traces of the current `tf.function`, or None. Use in a trace hook."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "_create_concrete_function":
        frame = frame.f_back
    variables: Mapping[str, Any] = frame.f_locals if frame else {}
    return getattr(variables.get("tracing_options"), "function_captures", None)


def set_flag_attr(op: tf.Operation, name: str, value: bool) -> None:
    set_attr(op, name, tf.compat.v1.AttrValue(b=value))


def set_gradient(op: tf.Operation, gradient: Any) -> None:
    op._gradient_function = gradient


def forget_called_graphs(op: tf.Operation, branches: int) -> None:
    """Clears the graphs that a branch or loop op caches for building its gradient."""
    names = ["_true_graph", "_false_graph", "_body_graph", "_cond_graph"]
    for name in names + [f"_branch_graph_{i}" for i in range(branches)]:
        if getattr(op, name, None) is not None:
            setattr(op, name, None)


_call_context = _getter("layers", keras.layers.Layer, "_get_call_context")
_all_layers = _getter("layers", keras.layers.Layer, "_flatten_layers")


def outermost_layer(layer: Any) -> Any:
    """The layer or model that the user called. Valid only while `layer` runs inside that call."""
    return _call_context(layer)().entry_layer


def all_layers(model: Any) -> list[Any]:
    """The model itself and its layers at any depth."""
    return list(_all_layers(model)())


def can_be_trained(model: Any) -> bool:
    """Whether the model has trainable weights, including those of frozen layers."""
    return any(layer._trainable_variables for layer in all_layers(model))


def allow_python_arguments(layer: Any) -> None:
    layer._allow_non_tensor_positional_args = True


def is_keras_2_input(value: Any) -> bool:
    """Whether `value` is a symbolic tensor of a functional model of `tf_keras`."""
    return type(value).__module__ == "tf_keras.src.engine.keras_tensor"


def is_in_keras_2_call() -> bool:
    """Whether a layer or a model of `tf_keras` is running in this thread."""
    module = sys.modules.get("tf_keras.src.engine.base_layer_utils")
    return module is not None and bool(module.call_context().in_call)
