"""The repositories that the build needs. None of them is downloaded."""

def _toolchain_facts(context):
    python = context.os.environ.get("PYTHON") or context.which("python3")
    script = context.path(Label("//build_support/bazel:write_facts.py"))
    for name in ("compiler", "find_compiler", "find_cuda", "find_driver", "find_tensorflow"):
        context.watch(script.dirname.dirname.get_child(name + ".py"))
    done = context.execute([python, script, context.path(".")], quiet = False)
    if done.return_code != 0:
        fail("Set PYTHON to an interpreter that has TensorFlow.\n" + done.stderr)

# Asks pip's build for its flags, its TensorFlow and its CUDA, so that both build alike.
toolchain_facts = repository_rule(
    _toolchain_facts,
    environ = [
        "CUDA_HOME",
        "CUDA_PATH",
        "NVCC",
        "NVCCFLAGS",
        "PATH",
        "PYTHON",
        "TF_DYNPOOL_CUDA",
        "TF_DYNPOOL_CUDA_ARCHS",
    ],
    configure = True,
)

def _forwarders(context):
    context.file("WORKSPACE")
    for path, names in context.attr.files.items():
        context.file(context.path(path).dirname.get_child("BUILD"))
        template = "def {0}(**attrs):\n    if hasattr(native, '{0}'):\n        getattr(native, '{0}')(**attrs)\n"
        context.file(path, "".join([template.format(name) for name in names]))

_forwarding_repository = repository_rule(_forwarders, attrs = {"files": attr.string_list_dict()})

def native_rules():
    """Bazel 7 would fetch these only for rules that it has built in, or that we never build."""
    _forwarding_repository(name = "bazel_skylib", files = {"bzl_library.bzl": ["bzl_library"]})
    _forwarding_repository(
        name = "rules_cc",
        files = {"cc/defs.bzl": ["cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite"]},
    )
    _forwarding_repository(
        name = "rules_python",
        files = {"python/defs.bzl": ["py_binary", "py_library", "py_runtime", "py_test"]},
    )
