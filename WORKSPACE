workspace(name = "tf_dynpool")

load("//build_support/bazel:repositories.bzl", "native_rules", "toolchain_facts")

native_rules()

toolchain_facts(name = "facts")

register_toolchains("@facts//:python_toolchain")
