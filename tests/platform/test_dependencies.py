"""Dependencies point one way, and private names stay in one module."""

import ast
import graphlib
import re

import pytest
from absl.testing import parameterized
from support.processes import ROOT

pytestmark = pytest.mark.cpu_only

# From the bottom up. A file may use its own entry, and any in an earlier row.
CC_LAYERS = (
    ["core/base"],
    ["core/call"],
    ["core/geometry"],
    ["core/cpu/tiling", "core/cuda"],
    ["core/cpu/simd"],
    [f"core/cpu/{name}" for name in ("max", "sum", "bilinear", "copy", "crop", "warp")],
    ["core/cpu"],
    ["host"],
    ["ffi"],
    ["tensorflow"],
)
PYTHON_LAYERS = (
    ["_loader", "_internals"],
    ["_ops", "_steering", "raw_ops"],
    ["_stock", "_rewrite"],
    ["_api"],
    ["layers"],
    ["__init__"],
    ["_self_check"],
    ["__main__"],
)
PYTHON_FILES = sorted(ROOT.glob("tf_dynpool/**/*.py"))


def may_use(layers, user, used):
    def place(path):
        entries = [(entry, row) for row, names in enumerate(layers) for entry in names]
        matching = [pair for pair in entries if f"{path}/".startswith(f"{pair[0]}/")]
        return max(matching, key=lambda pair: len(pair[0]))

    return place(user) == place(used) or place(used)[1] < place(user)[1]


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


class DependencyTest(parameterized.TestCase):
    def test_the_rule(self):
        self.assertTrue(may_use(CC_LAYERS, "core/cpu/run.cc", "core/cpu/max/engine.h"))
        self.assertFalse(may_use(CC_LAYERS, "core/cpu/max/scatter.cc", "core/cpu/run.h"))
        self.assertFalse(may_use(PYTHON_LAYERS, "_stock/taps", "_rewrite/hooks"))

    def test_includes_point_one_way(self):
        includes = [
            (str(path.relative_to(ROOT / "cc")), header)
            for path in ROOT.glob("cc/**/*.*")
            for header in re.findall(r'#include [<"](.*)[>"]', path.read_text())
        ]
        self.assertNotEmpty(includes)
        for user, header in includes:
            if header.startswith("cc/"):
                self.assertTrue(may_use(CC_LAYERS, user, header[3:]), (user, header))
                self.assertFalse(user.startswith("core/cuda") and "core/cpu" in header, user)
            elif re.match("tensorflow/|xla/|tsl/|absl/", header):
                allowed = (
                    ("tensorflow/", "ffi/") if header.startswith("xla/ffi/api") else "tensorflow/"
                )
                self.assertStartsWith(user, allowed)

    def test_imports_point_one_way(self):
        modules = {name for row in PYTHON_LAYERS for name in row}
        self.assertNotEmpty(PYTHON_FILES)
        for path in PYTHON_FILES:
            user = str(path.relative_to(ROOT / "tf_dynpool").with_suffix(""))
            for name in imports_of(ast.parse(path.read_text())):
                package, used, *_ = [*name.split("."), "__init__"]
                if package == "tf_dynpool":
                    used = used if used in modules else "__init__"
                    self.assertTrue(may_use(PYTHON_LAYERS, user, used), (user, name))

    def test_the_rewriter_has_no_import_cycle(self):
        modules = {
            ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
            for path in ROOT.glob("tf_dynpool/_rewrite/**/*.py")
        }
        needs = {
            module: {
                name if name in modules else name.rpartition(".")[0]
                for name in imports_of(ast.parse(path.read_text()))
            }
            for module, path in modules.items()
        }
        self.assertIn("tf_dynpool._rewrite.repairs.hook", needs["tf_dynpool._rewrite.hooks"])
        graphlib.TopologicalSorter(needs).prepare()

    def test_only_one_module_uses_private_names(self):
        trees = {
            path.name + f" in {path.parent.name}": ast.parse(path.read_text())
            for path in PYTHON_FILES
        }
        nodes = [(file, node) for file, tree in trees.items() for node in ast.walk(tree)]
        own = {node.name for _, node in nodes if isinstance(node, ast.FunctionDef)} | {"_replace"}
        users = {
            file
            for file, node in nodes
            if isinstance(node, ast.Attribute)
            and re.match("_[a-zA-Z]|__internal__", node.attr)
            and node.attr not in own
            and ast.unparse(node.value) != "self"
        }
        users |= {
            file
            for file, tree in trees.items()
            if any(re.match(r"(tensorflow|keras)\.", name) for name in imports_of(tree))
        }
        self.assertEqual(users, {"_internals.py in tf_dynpool"})

    def test_only_one_module_has_private_names_as_strings(self):
        users = set()
        for path in PYTHON_FILES:
            text = path.read_text()
            own = set(re.findall(r"class (\w+)", text))
            if set(re.findall(r'"(_(?!dynpool)\w*[a-zA-Z])"', text)) - own:
                users.add(path.name)
        self.assertEqual(users, {"_internals.py"})
