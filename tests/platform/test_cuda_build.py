"""Choosing whether to build CUDA kernels, and what a library with or without them holds."""

import contextlib
import ctypes
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import derivative, drawn, lowering
from support.op_table import BOUND, ENTRIES
from support.processes import run_python
from tensorflow.python.framework import kernels, op_def_registry

import tf_dynpool as dp
from build_support import find_cuda, find_driver
from build_support.find_driver import Driver
from tf_dynpool import _loader, _self_check
from tf_dynpool._ops.table import OPS, OUTPUT_SHAPE

pytestmark = pytest.mark.cpu_only

HAS_CUDA = dp.build_info()["cuda"] is not None
NVCC = """#!/bin/sh
case $1 in
  --version) echo "Cuda compilation tools, release {version}, V{version}.1";;
  --list-gpu-code) echo {codes};;
  --dryrun) echo '#$ TOP={root}' >&2;;
  -ccbin) case $2 in {accepted}) ;; *) echo "error: unsupported GNU version!" >&2; exit 1;; esac;;
esac
"""
CODES = {
    "11.8": "sm_70",
    "12.4": "sm_60 sm_70 sm_75 sm_80 sm_86 sm_90",
    "13.0": "sm_75 sm_80 sm_90 sm_100 sm_120",
}


@contextlib.contextmanager
def machine(version=None, driver=None, place="bin", accepted="*", **environ):
    """With c++, g++-12, and an nvcc of that version that works with the `accepted` ones."""
    with tempfile.TemporaryDirectory() as folder:
        nvcc = Path(folder, place, "nvcc")
        files = [Path(folder, "bin", name) for name in ("c++", "g++-12")]
        files += [nvcc, nvcc.parents[1] / "lib/libcudart_static.a"] if version else []
        facts = {"codes": CODES.get(version), "root": nvcc.parents[1], "accepted": accepted}
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(NVCC.format(version=version, **facts))
            path.chmod(0o755)
        which = shutil.which
        with (
            mock.patch.dict(os.environ, {"PATH": f"{folder}/bin", **environ}, clear=True),
            mock.patch.object(
                shutil, "which", lambda name: None if "/usr/" in name else which(name)
            ),
            mock.patch.object(sys, "path", [folder]),
            mock.patch.object(find_driver, "find", return_value=driver and Driver(*driver)),
        ):
            yield


def choose(version, tensorflow_has_cuda=True, **options):
    """What the build says, then the host compiler or the obstacle."""
    with machine(version, **options), contextlib.redirect_stdout(io.StringIO()) as printed:
        choice = find_cuda.choose(tensorflow_has_cuda)
    assert (choice.toolkit is None) == ("without" in printed.getvalue())
    last = choice.toolkit.host_compiler if choice.toolkit else choice.obstacle
    return f"{printed.getvalue().strip()} <{last}>"


def xla_finds_handler(name, platform):
    """Calls xla::ffi::FindHandler, which takes two string_views and gives a StatusOr."""

    class StatusOr(ctypes.Structure):
        _fields_ = (("status", ctypes.c_uint64), ("value", ctypes.c_uint64 * 32))

    library = ctypes.CDLL(dp.build_info()["library"])
    find = library["_ZN3xla3ffi11FindHandlerESt17basic_string_viewIcSt11char_traitsIcEES4_"]
    find.argtypes, find.restype = [ctypes.c_size_t, ctypes.c_char_p] * 2, StatusOr
    is_ok = 1
    return find(len(name), name, len(platform), platform).status == is_ok


class ChoiceTest(parameterized.TestCase):
    @parameterized.parameters(
        ("12.4", True, {}, "CUDA 12.4 kernels: sm_70 sm_80 sm_90 PTX"),
        ("13.0", True, {}, "CUDA 13.0 kernels: sm_75 sm_80 sm_90 sm_100 sm_120 PTX"),
        ("12.4", True, {"driver": ((12, 2), (86, 75, 86))}, ": sm_75 sm_86 PTX"),
        ("12.4", True, {"driver": ((13, 0), (120, 61))}, ": sm_90 PTX"),
        ("13.0", True, {"driver": ((13, 1), (89,)), "place": "nvidia/cu13/bin"}, ": sm_80 PTX"),
        ("13.0", True, {"driver": ((12, 9), (80,))}, "without .* the driver knows 12.* <nvcc>"),
        ("13.0", True, {"driver": ((13, 0), (70,))}, "without .* dropped .* 7.0.* <nvcc>"),
        ("12.4", True, {"driver": ((12, 9), (61,))}, "without .* this GPU has 6.1.* <gpu>"),
        ("12.4", True, {"accepted": "g++-12"}, r"PTX. <g\+\+-12>"),
        ("12.4", True, {"accepted": "none"}, "without .* unsupported GNU version.* <>"),
        ("13.0", True, {"accepted": "none", "driver": ((13, 0), (80,))}, "without .* <nvcc>"),
        (None, True, {"driver": ((12, 9), (80,))}, "without .* Found none of .* <nvcc>"),
        ("12.4", True, {"driver": ((12, 2), (75,)), "TF_DYNPOOL_CUDA_ARCHS": "80"}, ": sm_80 PTX"),
        ("12.4", True, {"TF_DYNPOOL_CUDA_ARCHS": "9.0, 86"}, ": sm_86 sm_90 PTX"),
        ("12.4", True, {"TF_DYNPOOL_CUDA": "Skip"}, "without CUDA kernels. TF_DYNPOOL_CUDA is"),
        ("12.4", False, {}, "without CUDA kernels. This TensorFlow has no CUDA"),
        ("11.8", True, {}, "without CUDA kernels. .* not from CUDA 12"),
        (None, True, {}, "without CUDA kernels. Found none of .*Set NVCC"),
    )
    def test_says_what_it_builds(self, version, tensorflow_has_cuda, environ, message):
        self.assertRegex(choose(version, tensorflow_has_cuda, **environ), message)

    @parameterized.parameters(
        (None, True, {"TF_DYNPOOL_CUDA": "require"}, "is require, but: Found none"),
        ("12.4", False, {"TF_DYNPOOL_CUDA": "require"}, "is require, but: This TensorFlow"),
        ("12.4", True, {"TF_DYNPOOL_CUDA": "yes"}, '"yes". Set it to auto, require or skip'),
        ("12.4", True, {"TF_DYNPOOL_CUDA_ARCHS": "60"}, r'"60". Set it to some of \[70, '),
    )
    def test_refuses(self, version, tensorflow_has_cuda, environ, message):
        with self.assertRaisesRegex(RuntimeError, message):
            choose(version, tensorflow_has_cuda, **environ)

    @parameterized.parameters(
        (None, ((13, 2), (75,)), {}, "13.3"),
        (None, ((14, 0), (90,)), {}, "13.6"),
        ("11.8", ((13, 0), (90,)), {}, "13.1"),
        ("12.4", ((13, 0), (90,)), {"accepted": "none"}, "13.1"),
        (None, None, {"TF_DYNPOOL_CUDA": "require"}, "13.1"),
        (None, None, {}, None),
        (None, ((12, 9), (90,)), {}, None),
        (None, ((13, 0), (70,)), {}, None),
        ("12.4", ((13, 0), (90,)), {}, None),
        (None, ((13, 0), (90,)), {"TF_DYNPOOL_CUDA": "skip"}, None),
        (None, ((13, 0), (90,)), {"NVCC": "mine"}, None),
    )
    def test_fetches_an_nvcc_that_suits(self, version, driver, options, before):
        with machine(version, driver, **options):
            wanted = find_cuda.build_requirements()
        self.assertEqual(wanted, [f"cuda-toolkit[nvcc,cudart]>=13,<{before}"] * bool(before))


class LibraryTest(parameterized.TestCase):
    def test_reports_the_cuda_that_it_holds(self):
        info = dp.build_info()
        holds_kernels = ".nv_fatbin" in subprocess.check_output(
            ["readelf", "-S", info["library"]], text=True
        )
        self.assertRegex(str(info["cuda"]), r"^\d+\.\d+$" if holds_kernels else "None")
        self.assertRegex(
            str(info["cuda_architectures"]), r"^(sm_\d+ )+PTX$" if holds_kernels else "None"
        )
        self.assertNotEqual(
            os.environ.get("TF_DYNPOOL_CUDA"), "skip" if holds_kernels else "require"
        )

    @parameterized.parameters((op,) for op in (*OPS.values(), OUTPUT_SHAPE))
    def test_gpu_kernel_keeps_all_but_data_and_boxes_on_the_host(self, op):
        registered = kernels.get_registered_kernels_for_op(op.name).kernel
        on_host = [set(k.host_memory_arg) for k in registered if k.device_type == "GPU"]
        definition = op_def_registry.get(op.name)
        expected = {argument.name for argument in definition.input_arg} - set(op.data)
        expected -= {"boxes", "box_indices"}
        expected |= set() if op.data else {"output_shape"}
        self.assertEqual(on_host, [expected] * HAS_CUDA)

    @parameterized.parameters(("Host", True), ("CUDA", HAS_CUDA), ("ROCM", False))
    def test_xla_has_the_handler(self, platform, expected):
        self.assertEqual(xla_finds_handler(b"tf_dynpool", platform.encode()), expected)

    def test_cuda_runtime_is_linked_in_and_private(self):
        """Any CUDA symbol that the loader sees would bind to a stub of TensorFlow's."""
        library = dp.build_info()["library"]
        dynamic = subprocess.check_output(["nm", "-D", library], text=True)
        self.assertEqual(re.findall(r" _*cu(?:da)?[A-Z]\w*", dynamic), [])
        self.assertNotIn("libcuda", subprocess.check_output(["readelf", "-d", library], text=True))
        own = subprocess.check_output(["nm", "--defined-only", library], text=True)
        self.assertEqual(" t cudaLaunchKernel\n" in own, HAS_CUDA)

    @parameterized.named_parameters((entry.name, entry) for entry in ENTRIES)
    def test_lowering_for_a_gpu(self, op):
        if not tf.test.is_built_with_cuda():
            self.skipTest("tensorflow-cpu cannot lower anything for a GPU.")

        def custom_calls(mode):
            step = derivative(lambda x: op.call(x, drawn(2), size_bound=BOUND), 2)
            compiled = tf.function(step, jit_compile=True, autograph=False)
            with lowering(mode):
                ir = compiled.experimental_get_compiler_ir(tf.TensorSpec(op.shape))
                text = ir(stage="hlo", platform_name="GPU")
            pattern = r', u8\[\d+\]\S* custom-call.*"tf_dynpool".*op = "\w+Dynamic(\w*)".* known = '
            return set(re.findall(pattern, text))

        # Without CUDA kernels, a GPU gets the portable lowering.
        # A warp is its own second derivative.
        suffixes = {"", "Grad", "" if re.match("warp|grid", op.name) else "GradGrad"}
        self.assertEqual(custom_calls("compiled"), suffixes if HAS_CUDA else set())
        self.assertEmpty(custom_calls("portable"))

    @parameterized.parameters(
        ({}, 1), ({"TF_DYNPOOL_CUDA": "skip"}, 0), ({"CUDA_VISIBLE_DEVICES": ""}, 0)
    )
    def test_a_build_without_cuda_warns_beside_a_gpu(self, environ, count):
        with (
            mock.patch.dict(os.environ, environ, clear=True),
            mock.patch.object(_loader, "_DRIVER_FILES", [__file__]),
            mock.patch.object(tf.test, "is_built_with_cuda", return_value=True),
            mock.patch("warnings.warn") as warn,
        ):
            _loader._warn_of_an_unused_gpu()
        self.assertEqual(warn.call_count, count)

    @parameterized.parameters(
        (None, 13, r"add them:\s+TF_DYNPOOL_CUDA=require \S+ -m pip install"),
        (None, 12, "conda create .* cuda-version=12.* && NVCC=.* -m pip install"),
        ("nvcc", 13, "conda create .* gxx="),
        ("gpu", 13, "capability 7.0, which this GPU lacks.$"),
    )
    def test_that_warning_has_the_command(self, obstacle, driver, advice):
        with (
            mock.patch.object(_loader, "_call", return_value=obstacle),
            mock.patch.object(_loader, "_cuda_of_the_driver", return_value=driver),
        ):
            self.assertRegex(_loader._way_to_cuda(), advice)


class SelfCheckTest(parameterized.TestCase):
    def test_prints_the_build_and_each_device(self):
        printed = run_python("import runpy; runpy.run_module('tf_dynpool', run_name='__main__')")
        self.assertIn(f"cuda: {dp.build_info()['cuda']}\n", printed)
        self.assertIn("/device:CPU:0, compiled: all ops agree", printed)

    def test_runs_every_op(self):
        traced = tf.function(lambda: _self_check._results("CPU:0", False), autograph=False)
        types = {node.type for node in traced.get_concrete_function().graph.get_operations()}
        self.assertContainsSubset([*OPS, OUTPUT_SHAPE.name], types)

    def test_has_maxima_of_both_signs(self):
        for dtype in ("float16", "float32"):
            share = (_self_check._expected()[f"max_pool2d in {dtype}"].numpy() < 0).mean()
            self.assertBetween(share, 0.25, 0.75)

    def test_reports_a_wrong_result(self):
        name = "avg_pool2d in float32, gradient"
        spoiled = _self_check._expected() | {name: _self_check._expected()[name] + 1e-3}
        with mock.patch.object(_self_check, "_expected", return_value=spoiled):
            (problem,) = _self_check.problems("CPU:0", compiled=False)
        self.assertRegex(problem, f"{name} is off by 0.00")
