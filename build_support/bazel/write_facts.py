"""Fills Bazel's repository `@facts`, in the folder that is its argument."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from build_support import compiler, find_cuda, find_tensorflow

BUILD = """
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

py_runtime(name = "runtime", interpreter_path = "{python}", python_version = "PY3")
py_runtime_pair(name = "runtimes", py3_runtime = ":runtime")
toolchain(
    name = "python_toolchain",
    toolchain = ":runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
cc_library(
    name = "tensorflow_headers",
    hdrs = glob(["include_*/**"], exclude = ["**/* *"]),
    includes = {includes},
    defines = {defines},
    visibility = ["//visibility:public"],
)
"""


def main(folder: Path) -> None:
    tensorflow = find_tensorflow.build_flags()
    choice = find_cuda.choose(tensorflow.has_cuda)
    toolkit = choice.toolkit
    # Bazel admits only headers that lie within a repository.
    first, *others = (Path(flag[8:]) for flag in tensorflow.compile if flag.startswith("-isystem"))
    (folder / "include_0").symlink_to(first)
    includes = ["include_0", *(f"include_0/{other.relative_to(first)}" for other in others)]
    defines = [flag[2:] for flag in tensorflow.compile if flag.startswith("-D")]
    facts = {
        "COMMON_FLAGS": compiler.COMMON_FLAGS,
        "CORE": compiler.CORE,
        "KERNELS": compiler.KERNELS,
        "CORE_FLAGS": compiler.CORE_FLAGS,
        "INSTRUCTION_SETS": compiler.INSTRUCTION_SETS,
        "LIBRARY": f"tf_dynpool/libtf_dynpool.tf{find_tensorflow.locate().minor_version}.so",
        # After TensorFlow's libraries, each call of CUDA would bind to a stub of theirs.
        "LINK_FLAGS": [*(toolkit.link_flags if toolkit else []), *tensorflow.link],
        "NVCC_COMMAND": toolkit.command if toolkit else [],
        "ADAPTERS": compiler.adapters(bool(toolkit)),
        "CUDA_DEFINES": choice.defines,
    }
    (folder / "facts.bzl").write_text("".join(f"{k} = {v!r}\n" for k, v in facts.items()))
    (folder / "BUILD").write_text(
        BUILD.format(python=sys.executable, includes=includes, defines=defines)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
