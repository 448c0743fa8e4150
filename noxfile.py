"""Each package is built from its sdist and tested with only its declared dependencies."""

import shutil
from pathlib import Path

import nox

nox.options.sessions = [
    "lint",
    "domaingap",
    "vqadata",
    "mutagen",
    "vqamodels",
    "cuda_on_host",
    "pipeline",
    "types",
]

ROOT = Path(__file__).parent
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
EXTRAS = {"domaingap": "[embed,parquet]", "vqadata": "[parquet]", "mutagen": "[lama,parquet]"}
# Each takes minutes. The training study takes much longer, and runs only when it is named.
BENCHMARKS = [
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
    "training_cost",
    "paper_configs",
]

_wheels: dict[str, Path] = {}


def install(session: nox.Session, *requirements: str) -> None:
    session.install("--no-compile", "--constraint", "constraints.txt", *requirements)


def wheel(session: nox.Session, package: str) -> Path:
    """Built once a run. Warnings and CUDA register spills fail the build."""
    if package not in _wheels:
        out = ROOT / ".nox" / "dist" / package
        shutil.rmtree(out, ignore_errors=True)
        install(session, "build")
        command = ["python", "-m", "build", "--outdir", out, f"packages/{package}"]
        session.run(*command, env={"SKBUILD_CMAKE_DEFINE": "TILES_STRICT=ON"}, silent=True)
        _wheels[package] = next(out.glob("*.whl"))
    return _wheels[package]


def with_extras(session: nox.Session, *packages: str) -> list[str]:
    return [f"{wheel(session, package)}{EXTRAS.get(package, '')}" for package in packages]


def test(session: nox.Session, folder: str, *options: str) -> None:
    install(session, "pytest")
    session.run("pytest", "-q", f"tests/{folder}", *options, *session.posargs)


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


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on every package's source."""
    install(session, "mypy", *with_extras(session, *PACKAGES))
    session.run("mypy", *(f"packages/{package}/src" for package in PACKAGES))


@nox.session
def domaingap(session: nox.Session) -> None:
    """Alone, without torch; then with its extras."""
    install(session, str(wheel(session, "domaingap")))
    test(session, "domaingap")
    install(session, *with_extras(session, "domaingap"))
    test(session, "domaingap", "--ignore=tests/domaingap/test_two_sample.py")  # needs no extra


@nox.session
def vqadata(session: nox.Session) -> None:
    """Alone."""
    install(session, *with_extras(session, "vqadata"))
    test(session, "vqadata")


@nox.session
def mutagen(session: nox.Session) -> None:
    """With vqadata. The tests make a small inpainting model with onnx."""
    install(session, str(wheel(session, "vqadata")), *with_extras(session, "mutagen"), "onnx")
    test(session, "mutagen")


@nox.session
def vqamodels(session: nox.Session) -> None:
    """With vqadata."""
    install(session, str(wheel(session, "vqadata")), *with_extras(session, "vqamodels"))
    test(session, "vqamodels")


@nox.session
def pipeline(session: nox.Session) -> None:
    """All the packages together."""
    install(session, *with_extras(session, *PACKAGES))
    test(session, "pipeline")


@nox.session
def cuda_on_host(session: nox.Session) -> None:
    """The CUDA sources on the host, under AddressSanitizer."""
    test(session, "cuda")


@nox.session(python=False)
def gpu(session: nox.Session) -> None:
    """Build offline with the `python3` on PATH, then test, sanitize and time the CUDA kernels."""
    session.run("python3", "tools/gpu.py")


@nox.session
def demo(session: nox.Session) -> None:
    """Measure the gaps between the example datasets, and write out/gap-report.html."""
    install(session, "./packages/domaingap")
    (ROOT / "out").mkdir(exist_ok=True)
    examples = sorted(path.relative_to(ROOT) for path in ROOT.glob("examples/questions/*"))
    session.run("domaingap", *examples, "--html", "out/gap-report.html")


@nox.session
def bench(session: nox.Session) -> None:
    """Every benchmark, or one with its arguments: `nox -s bench -- mmd_tables pair`."""
    peers = "geomloss", "matplotlib", "scikit-learn", "scipy"
    install(session, *with_extras(session, *PACKAGES), *peers)
    install(session, "--no-deps", "torchdrift")  # its MMD needs only torch
    for name, *arguments in [session.posargs] if session.posargs else [[n] for n in BENCHMARKS]:
        session.run("python", "-m", f"benchmarks.{name}", *arguments)
