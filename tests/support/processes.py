"""Runs programs in processes that have imported TensorFlow and done nothing else."""

import functools
import multiprocessing
import os
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]

# A fork takes no time, and importing TensorFlow anew takes longer than most of the programs.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tensorflow"])
_START = """
import os, sys
assert "tf_dynpool" not in sys.modules
os.environ.clear()
os.environ.update(environ)
for number in 1, 2:
    os.dup2(os.open(f"{folder}/{number}", os.O_WRONLY | os.O_CREAT), number)
sys.path[:0] = search
exec(compile(program, "<program>", "exec"), {"__name__": "__main__"})
"""


def run_python(program, *, search=(), **environ):
    """Gives what `program` printed. It looks for modules in the folders of `search` first."""
    with tempfile.TemporaryDirectory() as folder:
        names = {"program": textwrap.dedent(program), "search": list(search), "folder": folder}
        names["environ"] = os.environ | environ
        process = _FORKS.Process(target=exec, args=(_START, names))
        process.start()
        process.join(900)
        process.kill()
        printed, errors = (Path(folder, number).read_text() for number in "12")
    assert process.exitcode == 0, f"{printed[-4000:]}\n{errors[:4000]}\n{errors[-4000:]}"
    return printed


def run_script(path, *arguments, **environ):
    """The same for a file of the project."""
    script = ROOT / path
    program = f"""
        import runpy, sys
        sys.argv[1:] = {list(map(str, arguments))!r}
        runpy.run_path({str(script)!r}, run_name="__main__")
    """
    return run_python(program, search=[str(script.parent)], **environ)


def in_its_own_process(test):
    """For a long test that takes much memory or compiled code, which is never given back."""

    @functools.wraps(test)
    def run(*arguments):
        if "IN_ITS_OWN_PROCESS" in os.environ:
            return test(*arguments)
        name = f"{ROOT}/{os.environ['PYTEST_CURRENT_TEST'].removesuffix(' (call)')}"
        program = f"import pytest, sys; sys.exit(pytest.main(['--long', {name!r}]))"
        assert " 1 passed" in run_python(program, IN_ITS_OWN_PROCESS="1")

    return run


def count_compilations(program, folder, **environ):
    """Runs `program`, and counts what XLA compiles."""
    run_python(program, XLA_FLAGS=f"--xla_dump_to={folder}", **environ)
    return len(list(Path(folder).glob("*before_optimizations.txt")))
