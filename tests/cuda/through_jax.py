"""Runs random calls through XLA and the FFI handler, with JAX standing in for TensorFlow."""

import ast
import ctypes
import math

import jax
import jax.numpy as jnp
import numpy as np

# In the order of the core's DType.
DTYPES = [jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64] + [
    np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
]


def _array(dtype, shape, address):
    dtype = np.dtype(DTYPES[dtype])
    data = ctypes.string_at(address, math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape)


def _compiled(case):
    dtype, capacity = case["result"]
    results = [
        jax.ShapeDtypeStruct(capacity, DTYPES[dtype]),
        jax.ShapeDtypeStruct([len(capacity) + 1], np.int32),
        jax.ShapeDtypeStruct([case["scratch"]], np.uint8),
    ]
    attrs = {name: np.array(case[name], np.int64) for name in ("shape", "options", "known")}
    call = jax.ffi.ffi_call("tf_dynpool", results)
    return jax.jit(lambda *operands: call(*operands, op=case["op"], **attrs)[:2])


def check(library, seeds):
    """Gives a message for each call that went wrong."""
    jax.config.update("jax_enable_x64", True)
    probe = ctypes.CDLL(str(library))
    probe.describe_case.restype = probe.judge_case.restype = ctypes.c_char_p
    probe.judge_case.argtypes = [ctypes.c_uint64, ctypes.c_char_p, ctypes.c_char_p]
    handler = jax.ffi.pycapsule(probe.tf_dynpool_cuda_handler)
    jax.ffi.register_ffi_target("tf_dynpool", handler, platform="CUDA")
    for seed in seeds:
        case = ast.literal_eval(probe.describe_case(ctypes.c_uint64(seed)).decode())
        operands = [_array(*operand) for operand in case["operands"]]
        results = _compiled(case)(*operands, np.array(case["extents"], np.int64))
        if problem := probe.judge_case(seed, *(np.asarray(r).tobytes() for r in results)):
            yield f"Seed {seed}: {problem.decode()}"
