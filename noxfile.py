"""Each package is built from its sdist and tested with only its declared dependencies."""

import os
import re
import shutil
from pathlib import Path

import nox

# The longest come first, so that `--parallel 2` keeps both cores busy to the end.
nox.options.sessions = [
    "lint",
    "installs",
    "docs",
    "vqamodels",
    "domaingap",
    "mutagen",
    "adapt",
    "types",
    "pipeline",
    "vqadata",
    "cuda_on_host",
]
nox.options.allow_parallel = True
nox.options.default_venv_backend = "uv"
# Installing compiles nothing here, so without bytecode every process would compile torch again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The hub's HTTP client overflows on a timeout of more than 2**31 milliseconds.
if timeout := os.environ.get("HF_HUB_ETAG_TIMEOUT"):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(timeout), 2**31 // 1000))

ROOT = Path(__file__).parent
DIST = ROOT / ".nox" / "dist"
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
EXTRAS = {
    "adapt": "[vqa]",
    "domaingap": "[embed,parquet]",
    "mutagen": "[lama,neural,parquet]",
    "vqadata": "[parquet]",
}
OLDEST_TORCH = "2.10"
# Each takes minutes. The training studies take much longer, and run only when they are named.
BENCHMARKS = [
    "every_feature",
    "mmd_tables",
    "mmd_statistics",
    "mmd_accuracy",
    "losses",
    "embedding",
    "paper_gaps",
    "vqadata_speed",
    "shapes_world",
    "mutate_text",
    "mutate_images",
    "mutate_labels",
    "restyle_speed",
    "restyle_answers",
    "restyle_gap",
    "paraphrase_speed",
    "paraphrase_quality",
    "training_cost",
    "paper_configs",
    "families_speed",
    "tbd_speed",
    "adaptation_cost",
    "adapted_step",
    "office_caltech",
    "full_scale",
    "paper_steps",
]


def install(
    session: nox.Session, *requirements: str, pins: Path = ROOT / "constraints.txt"
) -> None:
    session.install("--no-sources", "--constraints", str(pins), *requirements)


def built(*packages: str) -> list[str]:
    """The sessions that build these packages."""
    return [f"wheel({package})" for package in packages]


def wheels(*packages: str) -> list[str]:
    return [str(next((DIST / package).glob("*.whl"))) for package in packages]


def with_extras(*packages: str) -> list[str]:
    return [wheels(package)[0] + EXTRAS.get(package, "") for package in packages]


def test(session: nox.Session, *arguments: str) -> None:
    session.run("pytest", "-q", *arguments, *session.posargs)


@nox.session
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def wheel(session: nox.Session, package: str) -> None:
    """An sdist, and a wheel from it. Warnings and CUDA register spills fail the build."""
    shutil.rmtree(DIST / package, ignore_errors=True)
    install(session, "build[uv]")
    command = [
        "python",
        "-m",
        "build",
        "--installer=uv",
        "--outdir",
        DIST / package,
        f"packages/{package}",
    ]
    session.run(*command, env={"SKBUILD_CMAKE_DEFINE": "TILES_STRICT=ON"}, silent=True)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all Python, clang-format on all C++ and CUDA."""
    install(session, "ruff", "clang-format")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    sources = [
        path.relative_to(ROOT)
        for folder in ("csrc", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
    ]
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)


@nox.session(requires=built(*PACKAGES))
def types(session: nox.Session) -> None:
    """Strict mypy on every package's source."""
    install(session, "mypy", *with_extras(*PACKAGES))
    session.run("mypy", *(f"packages/{package}/src" for package in PACKAGES))


@nox.session(requires=built("domaingap"))
def domaingap(session: nox.Session) -> None:
    """Alone, without torch; then with its extras."""
    install(session, "pytest", *wheels("domaingap"))
    test(session, "tests/domaingap")
    install(session, *with_extras("domaingap"))
    test(session, "tests/domaingap", "--ignore=tests/domaingap/test_two_sample.py")  # needs none


@nox.session(requires=built("vqadata"))
def vqadata(session: nox.Session) -> None:
    """Alone."""
    install(session, "pytest", *with_extras("vqadata"))
    test(session, "tests/vqadata")


@nox.session(requires=built("vqadata", "mutagen"))
def mutagen(session: nox.Session) -> None:
    """With vqadata. The tests make a small inpainting model with onnx."""
    install(session, "pytest", "onnx", *wheels("vqadata"), *with_extras("mutagen"))
    test(session, "tests/mutagen")


@nox.session(requires=built("vqadata", "vqamodels"))
def vqamodels(session: nox.Session) -> None:
    """With vqadata."""
    install(session, "pytest", *wheels("vqadata"), *with_extras("vqamodels"))
    test(session, "tests/vqamodels")


@nox.session(requires=built("domaingap", "vqadata", "vqamodels", "adapt"))
def adapt(session: nox.Session) -> None:
    """The losses with only torch and domaingap; then the VQA side, with the extra [vqa]."""
    install(session, "pytest", *wheels("domaingap", "adapt"))
    test(session, "tests/adapt")
    install(session, *wheels("vqadata", "vqamodels"), *with_extras("adapt"))
    test(session, "tests/adapt/vqa")


@nox.session(requires=built(*PACKAGES))
def pipeline(session: nox.Session) -> None:
    """All the packages together."""
    install(session, "pytest", *with_extras(*PACKAGES))
    test(session, "tests/pipeline")


@nox.session(requires=built(*PACKAGES))
def docs(session: nox.Session) -> None:
    """The examples and links of the READMEs and docs/; of one page, `nox -s docs -- -k scoring`."""
    install(session, "pytest", "markdown-it-py", *with_extras(*PACKAGES))
    test(session, "tests/docs")


@nox.session(requires=built(*PACKAGES))
def installs(session: nox.Session) -> None:
    """The READMEs' install commands, outside the checkout, from wheels and from a git URL."""
    install(session, "pytest", "uv")
    session.env["ROBUST_VQA_WHEELS"] = str(DIST)
    test(session, "tests/installs")


@nox.session(requires=built(*PACKAGES))
def oldest_torch(session: nox.Session) -> None:
    """The same wheels with the oldest torch they allow."""
    text, pins = (ROOT / "constraints.txt").read_text(), Path(session.create_tmp(), "pins.txt")
    pins.write_text(re.sub(r"(?m)^torch==.*", f"torch=={OLDEST_TORCH}.*", text))
    install(session, "pytest", "onnx", *with_extras(*PACKAGES), pins=pins)
    test(session, *(f"tests/{package}" for package in PACKAGES if package != "vqadata"))


@nox.session
def cuda_on_host(session: nox.Session) -> None:
    """The CUDA sources on the host, under AddressSanitizer."""
    install(session, "pytest")
    test(session, "tests/cuda")


@nox.session(python=False)
def gpu(session: nox.Session) -> None:
    """Build offline with the `python3` on PATH, then test, sanitize and time the CUDA kernels."""
    session.run("python3", "tools/gpu.py")


@nox.session
def demo(session: nox.Session) -> None:
    """The whole story on a small world, as one page that links the reports."""
    extras = {"adapt": "[vqa]", "domaingap": "[embed]"}
    session.env["SKBUILD_CMAKE_DEFINE"] = "TILES_CUDA=OFF"  # the demo does not wait for nvcc
    install(session, *(f"./packages/{package}{extras.get(package, '')}" for package in PACKAGES))
    session.run("python", "examples/demo.py", *session.posargs)


@nox.session(requires=built(*PACKAGES), allow_parallel=False)
def bench(session: nox.Session) -> None:
    """Every benchmark, or one with its arguments: `nox -s bench -- mmd_tables pair`."""
    peers = "geomloss", "pandas", "scikit-learn", "scipy", "skada", "skorch"
    install(session, *with_extras(*PACKAGES), *peers)
    install(session, "--no-deps", "torchdrift")  # its MMD needs only torch
    for name, *arguments in [session.posargs] if session.posargs else [[n] for n in BENCHMARKS]:
        session.run("python", "-m", f"benchmarks.{name}", *arguments)
