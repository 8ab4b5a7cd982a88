"""Finds nvcc, and decides whether and for which GPUs the CUDA kernels are built."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from build_support import find_compiler, find_driver

# The default on a machine without a GPU. Code for a major version runs on its later minor ones.
# The kernels need 7.0.
ARCHITECTURES = (70, 75, 80, 90, 100, 120)
WHEEL_ARCHITECTURES = (70, 80, 90, 100, 120)
OLDEST_NVCC = (12, 0)
# PyPI has no nvcc before the first, which needs a GPU of 7.5. The last is the newest that we tried.
OLDEST_ON_PYPI, NEWEST_ON_PYPI = (13, 0), (13, 5)


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    version: str
    host_compiler: str
    architectures: tuple[int, ...]
    # The folder that holds `include`, and the static runtime library.
    root: Path
    runtime: Path

    @property
    def command(self) -> list[str]:
        # One PTX serves all architectures, and is kept for those that come later.
        virtual = f"compute_{self.architectures[0]}"
        code = ",".join([*(f"sm_{number}" for number in self.architectures), virtual])
        return [
            *(str(self.nvcc), "-ccbin", self.host_compiler, "-std=c++17", "-O2", "-DNDEBUG", "-I."),
            # A fused multiply-add rounds differently from stock TensorFlow.
            *("--fmad=false", "--expt-relaxed-constexpr", "-Wno-deprecated-gpu-targets"),
            f"-gencode=arch={virtual},code=[{code}]",
            "-Xfatbin=-compress-all",
            "-Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-Wall,-Wextra",
            *(["-Werror=all-warnings"] if "-Werror" in find_compiler.flags_in("CXXFLAGS") else []),
            *find_compiler.flags_in("NVCCFLAGS"),
        ]

    @property
    def targets(self) -> str:
        return " ".join(f"sm_{number}" for number in self.architectures) + " PTX"

    @property
    def link_flags(self) -> list[str]:
        """The static runtime opens the driver at the first launch, so loading needs none."""
        return [str(self.runtime), "-Wl,--exclude-libs,ALL", "-ldl", "-lrt", "-pthread"]


@dataclass(frozen=True)
class Choice:
    toolkit: Toolkit | None
    # Why there is none, if another try would not help: "nvcc" if PyPI's does not suit the machine,
    # or "gpu" if none does. pip hides what a build prints, so the import tells the user.
    obstacle: str = ""

    @property
    def defines(self) -> list[str]:
        """For cc/build_facts.cc."""
        facts = {
            "VERSION": self.toolkit.version if self.toolkit else "",
            "ARCHITECTURES": self.toolkit.targets if self.toolkit else "",
            "OBSTACLE": self.obstacle,
        }
        return [f'-DDYNPOOL_CUDA_{name}="{value}"' for name, value in facts.items()]


class UnavailableError(RuntimeError):
    """The CUDA kernels cannot be built here."""

    def __init__(self, reason: str, obstacle: str = "") -> None:
        super().__init__(reason)
        self.obstacle = obstacle


def choose(tensorflow_has_cuda: bool) -> Choice:
    """The toolkit that TF_DYNPOOL_CUDA asks for, if any. Prints what it chose and why."""
    try:
        if _setting() == "skip":
            raise UnavailableError("TF_DYNPOOL_CUDA is skip.")
        if not tensorflow_has_cuda:
            raise UnavailableError('This TensorFlow has no CUDA. Install "tensorflow[and-cuda]".')
        toolkit = locate()
    except UnavailableError as reason:
        if _setting() == "require":
            raise RuntimeError(f"TF_DYNPOOL_CUDA is require, but: {reason}") from None
        print(f"tf_dynpool: building without CUDA kernels. {reason}", flush=True)
        return Choice(None, reason.obstacle)
    print(f"tf_dynpool: building CUDA {toolkit.version} kernels: {toolkit.targets}.", flush=True)
    return Choice(toolkit)


def build_requirements() -> list[str]:
    """An nvcc from PyPI, if that suits the driver and the machine has none that works."""
    if _setting() == "skip" or os.environ.get("NVCC"):
        return []
    driver = find_driver.find()
    if not (_suits_pypi(driver) if driver else _setting() == "require"):
        return []
    try:
        locate()
    except UnavailableError:
        major, minor = min(driver.cuda, NEWEST_ON_PYPI) if driver else OLDEST_ON_PYPI
        return [f"cuda-toolkit[nvcc,cudart]>={OLDEST_ON_PYPI[0]},<{major}.{minor + 1}"]
    return []


def locate() -> Toolkit:
    """The first nvcc that suits the driver, the GPUs and some C++ compiler."""
    driver = find_driver.find()
    if driver and max(driver.gpus) < ARCHITECTURES[0] and not _chosen_architectures():
        raise UnavailableError(
            f"The kernels need compute capability 7.0, and this GPU has {max(driver.gpus) / 10}. "
            "Set TF_DYNPOOL_CUDA=skip.",
            "gpu",
        )
    if chosen := os.environ.get("NVCC"):
        places = [chosen]
    else:
        homes = [os.environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
        places = [*(f"{home}/bin/nvcc" for home in homes), "nvcc", "/usr/local/cuda/bin/nvcc"]
    from_pypi = [] if chosen else [f"{folder}/nvidia/cu13/bin/nvcc" for folder in sys.path]
    reasons = []
    for path in dict.fromkeys(filter(None, map(shutil.which, places + from_pypi))):
        try:
            return _toolkit_of(Path(path).absolute(), driver)
        except UnavailableError as reason:
            reasons.append(f"{path} {reason}")
    raise UnavailableError(
        " ".join(reasons or [f"Found none of {', '.join(places)}."])
        + " Set NVCC to a CUDA compiler that suits; docs/gpu.md says where to get one.",
        "nvcc" if driver and (reasons or not _suits_pypi(driver)) else "",
    )


def _setting() -> str:
    setting = os.environ.get("TF_DYNPOOL_CUDA") or "auto"
    if setting.lower() not in ("auto", "require", "skip"):
        raise RuntimeError(f'TF_DYNPOOL_CUDA is "{setting}". Set it to auto, require or skip.')
    return setting.lower()


def _chosen_architectures() -> str:
    return os.environ.get("TF_DYNPOOL_CUDA_ARCHS", "")


def _suits_pypi(driver: find_driver.Driver) -> bool:
    return driver.cuda >= OLDEST_ON_PYPI and max(driver.gpus) >= 75


def _toolkit_of(nvcc: Path, driver: find_driver.Driver | None) -> Toolkit:
    found = re.search(r"release (\d+)\.(\d+)", _ask(nvcc, "--version"))
    if not found or (int(found[1]), int(found[2])) < OLDEST_NVCC:
        raise UnavailableError("is not from CUDA 12 or later.")
    # Architectures that are chosen may be another machine's.
    if driver and int(found[1]) > driver.cuda[0] and not _chosen_architectures():
        raise UnavailableError(f"is from CUDA {found[1]}, but the driver knows {driver.cuda[0]}.")
    architectures = _architectures(nvcc, driver)
    # nvcc may be a link or a wrapper, so ask it where its toolkit is.
    settings = _ask(nvcc, "--dryrun", "-c", "-x", "cu", os.devnull)
    top = Path(re.findall(r"#\$ TOP=(.*)", settings)[-1]) if "#$ TOP=" in settings else nvcc.parent
    patterns = ("lib64", "lib", "lib/*-linux-gnu", "targets/*/lib")
    for root in (top.resolve(), nvcc.parents[1]):
        for runtime in (path for p in patterns for path in root.glob(f"{p}/libcudart_static.a")):
            version, host = f"{found[1]}.{found[2]}", _host_compiler(nvcc)
            return Toolkit(nvcc, version, host, architectures, runtime.parents[1], runtime)
    raise UnavailableError("has no libcudart_static.a, CUDA's runtime library.")


def _host_compiler(nvcc: Path) -> str:
    """nvcc refuses a compiler that is newer than itself, so an older one may have to serve."""
    own = find_compiler.command()[0]
    others = [str(nvcc.with_name("g++")), *(f"g++-{version}" for version in range(15, 8, -1))]
    root = Path(__file__).resolve().parents[1]
    probe = [
        *("-std=c++17", "--expt-relaxed-constexpr", f"-I{root}", "--cuda", "-o", os.devnull),
        *(f"{root}/cc/core/cuda/tile_shape.cu", *find_compiler.flags_in("NVCCFLAGS")),
    ]
    complaints = []
    for compiler in filter(shutil.which, [own, *others]):
        done = subprocess.run([nvcc, "-ccbin", compiler, *probe], capture_output=True, text=True)
        if done.returncode == 0:
            return compiler
        complaints += re.findall(r"(?:error|fatal)\W+(.*)", done.stderr)
    raise UnavailableError(f"does not work with {own}: {''.join(complaints[:1])}")


def _architectures(nvcc: Path, driver: find_driver.Driver | None) -> tuple[int, ...]:
    known = {int(number) for number in re.findall(r"sm_(\d+)", _ask(nvcc, "--list-gpu-code"))}
    usable = sorted(number for number in known if number >= ARCHITECTURES[0])
    if setting := _chosen_architectures():
        names = re.split(r"[\s,;]+", setting.replace(".", "").strip())
        if not all(name.isdigit() and int(name) in usable for name in names):
            raise RuntimeError(
                f'TF_DYNPOOL_CUDA_ARCHS is "{setting}". Set it to some of {usable}, such as '
                '"80,90". For an older GPU than 7.0, unset it and set TF_DYNPOOL_CUDA=skip.'
            )
        return tuple(sorted(set(map(int, names))))
    if driver is None:
        chosen = [number for number in ARCHITECTURES if number in usable]
        return tuple(number for number in chosen if number != 75 or 70 not in chosen)
    # A GPU that is newer than nvcc takes the PTX of the newest that it knows.
    present = {max(n for n in usable if n <= gpu) for gpu in driver.gpus if gpu >= usable[0]}
    if not present:
        raise UnavailableError(f"has dropped compute capability {max(driver.gpus) / 10}.")
    return tuple(sorted(present))


def _ask(program: Path, *arguments: str) -> str:
    answer = subprocess.run([program, *arguments], capture_output=True, text=True)
    return answer.stdout + answer.stderr
