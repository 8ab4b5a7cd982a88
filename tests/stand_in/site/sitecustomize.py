"""Attaches each Python process to the stand-in, before it imports anything else."""

import ctypes
import os
import sys
import tempfile
import traceback
from importlib.machinery import PathFinder


class EmulatedPackage:
    """Finds the copy of tf_dynpool that has emulated kernels, whatever else is on the path."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        folder = os.environ["STAND_IN"]
        return PathFinder.find_spec(name, [folder]) if name == "tf_dynpool" else None


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def find_entry(name):
    try:
        from stand_in import xla_kernels

        return xla_kernels.find_entry(name.decode())
    except Exception:
        traceback.print_exc()
        return None


sys.meta_path.insert(0, EmulatedPackage)
ctypes.CDLL("libcuda.so.1").stand_in_set_finder(find_entry)
os.environ["XLA_FLAGS"] += f" --xla_dump_to={tempfile.mkdtemp(dir=os.environ['STAND_IN_DUMPS'])}"
