"""The code in the docs and the docstrings runs, and their links lead somewhere."""

import doctest
import re
from importlib.util import find_spec

import keras
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support.processes import ROOT, run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only


PAGES = sorted(
    str(page.relative_to(ROOT)) for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
)
PEERS = {"torch", "onnx", "onnxruntime", "tf2onnx", "ai_edge_litert", "cv2"}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


class DocsTest(parameterized.TestCase):
    @parameterized.parameters(
        *(name for name in dp.__all__ if name not in ("layers", "raw_ops", "BoundedShapeWarning")),
        *dp.layers.__all__,
    )
    def test_docstring_example(self, name):
        documented = getattr(dp, name, None) or getattr(dp.layers, name)
        (example,) = doctest.DocTestFinder(recurse=False).find(
            documented, globs={"tf": tf, "keras": keras, "dp": dp}
        )
        result = doctest.DocTestRunner().run(example)
        self.assertGreater(result.attempted, 0)
        self.assertEqual(result.failed, 0)

    @parameterized.parameters(page for page in PAGES if "```python" in (ROOT / page).read_text())
    def test_samples_in_the_docs(self, page):
        program = "\n".join(
            re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        )
        imported = re.findall(r"^(?:import|from) (\w+)", program, re.MULTILINE)
        if not all(map(find_spec, PEERS.intersection(imported))):
            self.skipTest('pip install ".[peers]"')
        self.assertEndsWith(run_python(f"{program}\nprint('done')"), "done\n")

    @parameterized.parameters(PAGES)
    def test_links(self, page):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(ROOT / page)):
            target = (ROOT / page).parent / path if path else ROOT / page
            self.assertTrue(target.exists(), path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                self.assertIn(anchor, anchors, path)
