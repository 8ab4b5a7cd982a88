"""Finds the C++ compiler, and the flags that the user has for it."""

import os
import shlex
import shutil
import sys


def require_linux() -> None:
    if sys.platform != "linux":
        sys.exit(
            f"tf_dynpool builds and runs only on Linux, and this system is {sys.platform}. "
            "On Windows, install it inside WSL 2. On macOS, use a Linux container."
        )


def flags_in(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def command() -> list[str]:
    found = (
        flags_in("CXX") or [name for name in ("c++", "g++", "clang++") if shutil.which(name)][:1]
    )
    if not found or not shutil.which(found[0]):
        raise RuntimeError("tf_dynpool needs a C++17 compiler. Install g++, or set CXX to one.")
    return found
