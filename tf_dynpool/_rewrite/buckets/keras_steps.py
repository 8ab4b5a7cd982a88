"""Makes the functions that a Keras model's `fit`, `evaluate` and `predict` call for each batch."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_dynpool import _internals
from tf_dynpool._rewrite.buckets.keras_shapes import likely_shapes
from tf_dynpool._rewrite.buckets.marking import marked
from tf_dynpool._rewrite.buckets.replicas import compiling_each_replica
from tf_dynpool._rewrite.buckets.traces import Traces, specs_in
from tf_dynpool._rewrite.repairs import refusal

KINDS = ("train", "test", "predict")


def make_function(model: Any, kind: str, growth: float, force: bool = False) -> Any:
    """Replaces a model's `make_train_function`, `make_test_function` or `make_predict_function`."""
    attribute, name = f"{kind}_function", f"{model.name}.{kind}_step"
    if getattr(model, attribute) is not None and not force:
        return getattr(model, attribute)
    if model.run_eagerly:
        return _keras_function(model, kind, run_eagerly=True)
    if layers := list(filter(_cannot_compile, _internals.all_layers(model))):
        refusal.warn_of_no_compilation(name, layers[0])
        return _keras_function(model, kind, run_eagerly=False)
    # For eager mode, Keras makes a plain Python function, which we can trace as we like.
    plain = _keras_function(model, kind, run_eagerly=True)
    step = _Step(model, plain, growth, name)

    def run_batches(iterator: Iterator[Any]) -> Any:
        # If no batch is left, `next` raises StopIteration, which ends Keras's epoch.
        logs = step(next(iterator))
        for batch in itertools.islice(iterator, model.steps_per_execution - 1):
            logs = step(batch)
        return logs

    def predict_batches(batches: Sequence[Any]) -> Any:
        return keras.tree.map_structure(_joined, *map(step, batches))

    setattr(model, attribute, predict_batches if kind == "predict" else run_batches)
    return getattr(model, attribute)


def _cannot_compile(layer: Any) -> bool:
    # Bidirectional drops the `use_cudnn` that its layer was created with. Users must set that
    # attribute afterwards, so check it as well as `supports_jit`.
    return not layer.supports_jit and getattr(layer, "use_cudnn", None) is not False


def _keras_function(model: Any, kind: str, run_eagerly: bool) -> Any:
    before, model.run_eagerly = model.run_eagerly, run_eagerly
    try:
        getattr(type(model), f"make_{kind}_function")(model, force=True)
    finally:
        model.run_eagerly = before
    return getattr(model, f"{kind}_function")


def _joined(*parts: Any) -> Any:
    return parts[0] if len(parts) == 1 else tf.concat(parts, 0)


class _Step:
    """Runs Keras's step on one batch. The trace takes the batch as one shard for each replica."""

    def __init__(self, model: Any, plain: Callable[..., Any], growth: float, name: str) -> None:
        self._model, self._plain = model, plain
        is_replicated = model.distribute_strategy.num_replicas_in_sync > 1
        run = (compiling_each_replica if is_replicated else marked)(self._run, growth, name)
        self._function = tf.function(run, autograph=False)
        self._traces = Traces(name, self._trace)

    def __call__(self, batch: Any) -> Any:
        if tf.config.functions_run_eagerly():
            return self._plain([batch])
        # In a dataset, Keras has an empty Optional for an input that is None.
        batch = tf.nest.map_structure(
            lambda x: None if isinstance(x, tf.experimental.Optional) else x, batch
        )
        shards = self._model.distribute_strategy.experimental_local_results(batch)
        if not self._model.built:
            # Build the model with exact shapes. Its layers record the shapes that they are built
            # for, and some need every size.
            tf.function(self._run, autograph=False).get_concrete_function(shards)
        # With several outputs, Keras weights each loss by the static batch size, so that size must
        # stay known.
        keeps_batch = isinstance(batch, tuple | list) and len(specs_in(shards[0][1:2])) > 1
        return self._traces.find([shards], {}, lambda: self._guess(shards), keeps_batch)(shards)

    def _trace(self, shards: Sequence[Any]) -> Any:
        if self._function.experimental_get_tracing_count() == 0:
            # Only the first trace of a `tf.function` may create variables. A trace for a wrong
            # guess may have failed and used that up, so start with a new function.
            self._function = tf.function(self._function.python_function, autograph=False)
        return _internals.trace_exactly(self._function, shards)

    def _run(self, shards: Sequence[Any]) -> Any:
        if len(shards) == 1:
            return self._plain([shards[0]])
        distribute = self._model.distribute_strategy.experimental_distribute_values_from_function
        return self._plain([distribute(lambda replica: shards[replica.replica_id_in_sync_group])])

    def _guess(self, shards: Sequence[Any]) -> list[tf.TensorShape]:
        shapes = []
        for shard in shards:
            x, *targets = shard if isinstance(shard, tuple | list) else [shard]
            shapes += likely_shapes(self._model, specs_in(x), specs_in(targets))
        return shapes
