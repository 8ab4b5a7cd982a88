"""The op library, with the folders and flags of build_support/compiler.py."""

load("@facts//:facts.bzl", "ADAPTERS", "COMMON_FLAGS", "CORE", "CORE_FLAGS", "CUDA_DEFINES", "INSTRUCTION_SETS", "KERNELS", "LIBRARY", "LINK_FLAGS", "NVCC_COMMAND")

def _quoted(flags):
    return ["'{}'".format(flag) for flag in flags]

def _objects(name, sources, flags, deps = []):
    native.cc_library(
        name = name,
        srcs = sources,
        copts = _quoted(COMMON_FLAGS + flags),
        linkstatic = True,
        deps = [":headers"] + deps,
        alwayslink = True,
    )
    return name

def core():
    """Gives its libraries in the order in which they must be linked."""
    return [_objects("core", native.glob(CORE, exclude = [KERNELS]), CORE_FLAGS)] + [
        _objects(name, native.glob([KERNELS]), CORE_FLAGS + flags + ["-DDYNPOOL_ISA=" + name])
        for name, flags in INSTRUCTION_SETS.items()
    ]

def _cuda():
    kernels = native.glob(["cc/core/cuda/**/*.cu"])
    for source in kernels:
        native.genrule(
            name = source + "_object",
            srcs = [source] + native.glob(["cc/core/**/*.h"]),
            outs = [source + ".pic.o"],
            cmd = " ".join(_quoted(NVCC_COMMAND)) + " -c $(location {}) -o $@".format(source),
        )
    objects = [source + ".pic.o" for source in kernels]
    return _objects("cuda", native.glob(["cc/core/cuda/*.cc"]) + objects, CORE_FLAGS)

def _adapters(name, patterns):
    sources = [source for pattern in patterns for source in native.glob([pattern])]
    native.cc_library(name = name + "_sources", textual_hdrs = sources[:-1])
    includes = ["-include" + source for source in sources[:-1]]
    return _objects(name, sources[-1:], includes, [name + "_sources", "@facts//:tensorflow_headers"])

def op_library(name, core):
    """The shared library, at its place in the Python package.

    Args:
      name: An alias for it.
      core: What core() gave.
    """
    adapters = [_adapters("adapters", ADAPTERS), _objects("build_facts", ["cc/build_facts.cc"], CUDA_DEFINES)]
    native.cc_binary(
        name = LIBRARY,
        linkopts = LINK_FLAGS,
        linkshared = True,
        deps = adapters + ([_cuda()] if NVCC_COMMAND else []) + core,
    )
    native.alias(name = name, actual = LIBRARY)

def core_check(name, core, **attrs):
    """The CPU core against the plain reference. Also declares `:cases`, which draws the calls.

    Args:
      name: Of the test.
      core: What core() gave.
      **attrs: For cc_test.
    """
    cases = ["tests/core/random_case.cc", "tests/core/reference_unpool.cc", "tests/core/reference_warps.cc"]
    native.cc_library(
        name = "cases",
        srcs = cases,
        hdrs = native.glob(["tests/core/*.h"]),
        copts = COMMON_FLAGS,
        linkstatic = True,
        deps = [":headers"],
    )
    native.cc_test(
        name = name,
        srcs = native.glob(["tests/core/*.cc"], exclude = cases + ["tests/core/fuzz.cc"]),
        copts = COMMON_FLAGS,
        linkopts = ["-pthread"],
        deps = [":cases"] + core,
        **attrs
    )

def emulated_check(name, core, **attrs):
    """The CUDA kernels' source on the host, against the CPU kernels.

    Args:
      name: Of the test.
      core: What core() gave.
      **attrs: For cc_test.
    """
    kernels = native.glob(["cc/core/cuda/**/*.cu"])
    for source in kernels:
        native.genrule(name = source + "_as_cc", srcs = [source], outs = [source + ".cc"], cmd = "cp $< $@")
    native.cc_library(
        name = "emulator",
        hdrs = native.glob(["tests/cuda/**/*.h"]),
    )
    native.cc_test(
        name = name,
        srcs = [source + ".cc" for source in kernels] + native.glob(
            ["cc/core/cuda/*.cc", "tests/cuda/**/*.cc"],
            exclude = ["tests/cuda/gpu_backend.cc", "tests/cuda/probe.cc", "tests/cuda/steps.cc"],
        ),
        copts = COMMON_FLAGS + ["-Wno-unknown-pragmas", "-includetests/cuda/emulated_launch.h"],
        deps = [":emulator", ":cases"] + core,
        **attrs
    )
