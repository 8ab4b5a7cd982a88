"""A stand-in for NVIDIA's driver, on which real TensorFlow runs our GPU code.

See docs/maintainers/cuda.md.
"""

import ctypes
import os

IS_ATTACHED = "STAND_IN" in os.environ


def take_notes():
    """What has happened on the GPUs since the last call: our ops, copies to the host, faults."""
    take = ctypes.CDLL("libcuda.so.1").stand_in_take_notes
    take.restype = ctypes.c_char_p
    return take().decode().splitlines()


def assert_no_fault():
    faults = IS_ATTACHED and {note for note in take_notes() if note.startswith("fault")}
    assert not faults, faults
