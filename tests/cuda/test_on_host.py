"""The .cu sources, run on the host under AddressSanitizer against float64 references."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

HOST = Path(__file__).parent / "host"
CSRC = Path(__file__).parents[2] / "csrc"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    compiler = os.environ.get("CXX", "g++")

    def build(source):
        flags = ["-std=c++20", "-O1", "-U_FORTIFY_SOURCE", "-DTILES_KEPT_WEIGHTS=10000"]
        flags += [f"-I{HOST}", f"-I{CSRC}", *([] if source.stem == "fibers" else SANITIZE)]
        out = folder / f"{source.stem}.o"
        subprocess.run([compiler, *flags, "-x", "c++", "-c", source, "-o", out], check=True)
        return out

    kernels = [CSRC / "cuda" / f"{name}.cu" for name in ("mmd_sums", "mmd_loss", "nce_loss")]
    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(build, [*HOST.glob("*.cpp"), *kernels]))
    subprocess.run([compiler, *SANITIZE, *objects, "-o", folder / "cases"], check=True)
    return folder / "cases"


def error(program, *arguments):
    # The fibers' stacks are not ones that the sanitizer can swap for its own, or scan for leaks.
    options = {"ASAN_OPTIONS": "detect_stack_use_after_return=0:detect_leaks=0"}
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | options)
    assert done.returncode == 0, done.stderr
    forwards, backwards = map(float, done.stdout.split())
    assert forwards == backwards, "the result depends on the order in which threads run"
    return forwards


@pytest.mark.parametrize(
    ("n", "m", "depth"), [(2, 3, 1), (64, 64, 32), (65, 129, 33), (63, 0, 31), (150, 0, 70)]
)
def test_mmd_sums(program, n, m, depth):
    assert error(program, "mmd_sums", n, m, depth) < 3e-7


@pytest.mark.parametrize(
    ("batch", "n", "m", "width", "biased"),
    [(1, 2, 2, 1, 0), (1, 32, 32, 32, 1), (3, 31, 40, 33, 0), (1, 70, 65, 67, 1)],
)
def test_mmd_loss(program, batch, n, m, width, biased):
    assert error(program, "mmd_loss", batch, n, m, width, biased, 0) < 5e-6


def test_mmd_loss_of_far_clusters(program):
    assert error(program, "mmd_loss", 1, 40, 30, 9, 0, 300) < 1e-3


@pytest.mark.parametrize(
    ("batch", "count", "width", "soft", "sharpness"),
    [
        (2, 2, 3, 0, 1),
        (64, 64, 32, 1, 1),
        (33, 65, 31, 0, 100),
        (70, 333, 67, 1, 10),
        (131, 40, 99, 0, 1),
    ],
)
def test_nce_loss(program, batch, count, width, soft, sharpness):
    assert (
        error(program, "nce_loss", batch, count, width, soft, sharpness) < 2e-6 + 3e-7 * sharpness
    )
