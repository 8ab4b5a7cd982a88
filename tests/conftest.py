"""Runs each class of tests once more for each device beyond the first CPU.

Only our ops move to that device. Stock's stay on the CPU, where api.md's promises refer to them.
The processes that a test on the CPU starts see no GPU.
"""

import gc
import os
import re
import unittest
from pathlib import Path
from unittest import mock

import pytest
import stand_in
import tensorflow as tf

# Test processes share a GPU.
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
_MAPPINGS = [0]
# Each is a marker and an option. A run without an option has the tests that are in no group.
GROUPS = {
    "long": "tests that take minutes or gigabytes",
    "emulated": "tests on emulated hardware",
    "slow": "tests that CI runs, but that take too long for every change",
}


def pytest_addoption(parser):
    parser.addoption("--second-cpu", action="store_true", help="add a logical CPU as a device")
    for group, description in GROUPS.items():
        parser.addoption(f"--{group}", action="store_true", help=f"run only the {description}")


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_only: does not depend on the device, or is about CPUs")
    config.addinivalue_line("markers", "gpu_only: is left out where there is none")
    for group, description in GROUPS.items():
        config.addinivalue_line("markers", f"{group}: {description}")
    if config.getoption("--second-cpu"):
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with tf.device("CPU:0"):
        return (yield)


def pytest_pycollect_makeitem(collector, name, obj):
    is_test_class = isinstance(obj, type) and issubclass(obj, unittest.TestCase)
    if not is_test_class or hasattr(obj, "device"):
        return None
    classes = {name: "CPU:0"}
    for device in tf.config.list_logical_devices():
        if (short := device.name.removeprefix("/device:")) != "CPU:0":
            classes[f"{name}_{short.replace(':', '_')}"] = short
    collected = []
    for class_name, device in classes.items():
        placed = type(obj)(class_name, (obj,), {"device": device, "__module__": obj.__module__})
        setattr(collector.obj, class_name, placed)
        hook = collector.ihook.pytest_pycollect_makeitem
        collected.append(hook(collector=collector, name=class_name, obj=placed))
    return collected


def group_of(item):
    """A test joins a group by its marker, or by matching its module's LONG_CASES or SLOW_CASES."""
    if item.name.endswith("_repeat"):
        return "long"
    for group in GROUPS:
        pattern = getattr(item.module, f"{group.upper()}_CASES", "^$")
        if item.get_closest_marker(group) or re.search(pattern, item.name):
            return group
    return None


def pytest_collection_modifyitems(config, items):
    chosen = [group for group in GROUPS if config.getoption(f"--{group}")] or [None]
    items[:] = [
        item
        for item in items
        if (item.cls.device == "CPU:0" or not item.get_closest_marker("cpu_only"))
        and ("GPU" in item.cls.device or not item.get_closest_marker("gpu_only"))
        and group_of(item) in chosen
    ]
    # Or else each full collection of garbage walks all of TensorFlow's modules.
    gc.freeze()


def pytest_sessionfinish(session):
    """XLA never unmaps its code, and a process dies when it has more mappings than Linux allows."""
    count = len(Path("/proc/self/maps").read_text().splitlines())
    getattr(session.config, "workeroutput", {})["mappings"] = count
    _MAPPINGS.append(count)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    _MAPPINGS.append(getattr(node, "workeroutput", {}).get("mappings", 0))


def pytest_terminal_summary(terminalreporter):
    limit = Path("/proc/sys/vm/max_map_count").read_text().strip()
    terminalreporter.line(f"The most memory mappings in a process: {max(_MAPPINGS)} of {limit}")


@pytest.fixture(autouse=True)
def place_our_ops(request):
    import support

    device = request.cls.device
    with (
        tf.device("CPU:0"),
        mock.patch.dict(os.environ, {"CUDA_VISIBLE_DEVICES": ""} if "CPU" in device else {}),
        support.placing_our_ops(device),
    ):
        yield
    stand_in.assert_no_fault()
