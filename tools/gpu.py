"""Builds, tests, sanitizes and times the CUDA kernels on this machine's GPU, with no network.

It needs nvcc, CMake, ninja and compute-sanitizer on PATH, and torch, numpy, pytest, pybind11 and
scikit-build-core in this Python. That may be as old as 3.12, since a GPU machine's image is often
fixed. Logs go to out/gpu, or to the folder given as the argument.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
LOGS = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "out" / "gpu").resolve()
PACKAGES = "domaingap", "vqamodels"
DEADLINE = time.monotonic() + 8 * 60 - 15

PYTHON = [sys.executable, "-m"]
# The kernels' tests need none of the packages' other dependencies, so their conftests are left out.
PYTEST = [
    *PYTHON,
    *("pytest", "-q", "-m", "gpu", "--noconftest", "-p", "tests.conftest"),
    "tests/domaingap/test_engine.py",
    "tests/domaingap/test_torch_mmd2.py",
    "tests/vqamodels/test_nce.py",
]
SANITIZED = ["-k", "(values_and_gradients and portable and not shape2) or tables_of_the_cpu"]


def step(name, command, **environment):
    """Runs a command into its log, prints one line, and says whether it passed."""
    paths = os.pathsep.join(str(BUILD / package) for package in PACKAGES)
    log, start = LOGS / f"{name}.log", time.monotonic()
    with log.open("w") as stream:
        try:
            code = subprocess.run(
                command,
                cwd=ROOT,
                env=os.environ | {"PYTHONPATH": paths} | environment,
                stdout=stream,
                stderr=subprocess.STDOUT,
                timeout=max(DEADLINE - start, 1),
            ).returncode
            outcome = "FAILED" if code else "ok"
        except subprocess.TimeoutExpired:
            outcome = "OUT OF TIME"
        except FileNotFoundError:
            outcome = f"NO {command[0]}"
    last = (log.read_text().strip().splitlines() or [""])[-1]
    print(f"{name:18} {outcome:12} {time.monotonic() - start:4.0f} s  {last[:90]}", flush=True)
    return outcome == "ok"


def build(package):
    options = "--no-index", "--no-deps", "--no-build-isolation", "--upgrade"
    command = [
        *PYTHON,
        "pip",
        "install",
        "--ignore-requires-python",
        *options,
        "--target",
        BUILD / package,
        f"./packages/{package}",
    ]
    return step(f"build-{package}", command, SKBUILD_CMAKE_DEFINE="TILES_CUDA=ON")


def check(tool):
    if tool == "tests":
        return step(tool, PYTEST)
    sanitizer = [
        "compute-sanitizer",
        "--tool",
        tool,
        "--error-exitcode",
        "1",
        "--kernel-name",
        "kns=tiles",
    ]
    # Without torch's cache every tensor is its own allocation, so an overrun is seen.
    return step(tool, [*sanitizer, *PYTEST, *SANITIZED], PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def main():
    LOGS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        if not all(pool.map(build, PACKAGES)):
            return False
        if not step(
            "device", [sys.executable, "-c", "import torch; print(torch.cuda.get_device_name())"]
        ):
            return False
        passed = all(list(pool.map(check, ("tests", "memcheck", "racecheck", "synccheck"))))
    timed = step("timings", [*PYTHON, "benchmarks.losses", "cuda"])
    print(
        *(row for row in (LOGS / "timings.log").read_text().splitlines() if row[:1] == "|"),
        sep="\n",
    )
    return passed and timed


if __name__ == "__main__":
    sys.exit(0 if main() else f"see the logs in {LOGS}")
