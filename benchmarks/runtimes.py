"""Makes a job of a function for TensorFlow or PyTorch, or of a node for ONNX Runtime."""

import os
from collections.abc import Callable
from typing import Any

from workloads import Array, Job


def tensorflow_job(
    forward: Callable[[Any, Any], Any], x: Any, geometry: Any, grad: Any, compiled: bool
) -> Job:
    import tensorflow as tf

    def step(x: Any, grad: Any, geometry: Any) -> list[Any]:
        if grad is None:
            return list(tf.nest.flatten(forward(x, geometry)))
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, *others = tf.nest.flatten(forward(x, geometry))
        return [y, tape.gradient(y, x, grad), *others]

    function = tf.function(step, jit_compile=compiled, autograph=False)
    arguments = (x, None if grad is None else tf.constant(grad), geometry)
    # A view of each result waits for it, and unlike .numpy() copies nothing.
    return Job(lambda: [result._numpy() for result in function(*arguments)])


def channels_last(array: Any) -> Any:
    """A PyTorch tensor on the same memory."""
    import torch

    return torch.from_numpy(array).movedim(-1, 1)


def pytorch_job(forward: Callable[[Any], Any], x: Any, grad: Array | None) -> Job:
    import torch

    upstream = None if grad is None else channels_last(grad)
    x.requires_grad_(grad is not None)

    def run() -> list[Any]:
        y = forward(x)
        return [y] if upstream is None else [y, *torch.autograd.grad(y, x, upstream)]

    return Job(run, lambda tensor: tensor.detach().movedim(1, -1).numpy())


def onnx_job(node: Any, images: Array, **constants: Any) -> Job:
    """The node takes `images` as "x", in its own NCHW layout, and gives "y"."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    images = images.transpose(0, 3, 1, 2).copy()
    graph = helper.make_graph(
        [node],
        "workload",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, images.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return Job(lambda: session.run(None, {"x": images}), lambda y: y.transpose(0, 2, 3, 1))
