"""Outside the checkout, each README's command installs packages that do their jobs.

There are two environments, with torch and without, and both also hold PyPI's `mutagen`. Our
packages are removed after each command; their dependencies stay, since those take the time.
"""

import functools
import itertools
import os
import shlex
import shutil
import subprocess
import venv

import pytest

from tests.installs.jobs import AUDIO_JOB, job
from tests.installs.readmes import ROOT, Package, commands

WHEELS = os.environ.get("ROBUST_VQA_WHEELS")
pytestmark = pytest.mark.skipif(not WHEELS, reason="`nox -s installs` builds the wheels first")


def own(readme):
    """Each of a package's commands, with the package as that command names it."""
    folder = readme.parent.name
    return [(next(p for p in c if p.folder == folder), c) for c in commands(readme)]


def label(value):
    packages = [value] if isinstance(value, Package) else value
    return "+".join(package.folder + package.extras for package in packages)


OWN = [own(readme) for readme in sorted(ROOT.glob("packages/*/README.md"))]
FIRST = [cases[0] for cases in OWN]
# The root's commands name their package last.
ROOTS = [(command[-1], command) for command in commands(ROOT / "README.md")]
EVERY = dict.fromkeys(itertools.chain(*OWN, ROOTS))


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a script in a new folder, in the environment with torch or the one without."""
    home = tmp_path_factory.mktemp("environments")
    variables = {
        **os.environ,
        "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
        "PIP_COMPILE": "0",
        # The wheels have the CUDA kernels wherever nvcc is. This is the build that others get.
        "SKBUILD_CMAKE_DEFINE": "TILES_CUDA=OFF",
    }
    variables.pop("PYTHONPATH", None)

    def run(script, environment):
        path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
        folder, bash = tmp_path_factory.mktemp("work"), ["bash", "-exc", script]
        subprocess.run(bash, cwd=folder, env={**variables, "PATH": path}, check=True)

    @functools.cache
    def environment(torch):
        folder = home / ("with-torch" if torch else "without-torch")
        venv.create(folder, symlinks=True, with_pip=True)
        run("pip install -q mutagen", folder)
        if torch:  # linked from uv's cache, where pip would unpack gigabytes
            pins = shlex.quote(variables["PIP_CONSTRAINT"])
            run(
                f"uv pip install -q --python {shlex.quote(str(folder))} --constraints {pins} torch",
                folder,
            )
        return folder

    yield lambda script, torch: run(script, environment(torch))
    shutil.rmtree(home)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository of the working tree. With a commit in the URL, pip builds a package once."""
    folder = tmp_path_factory.mktemp("repository")

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()

    git("init", "-q")
    git(f"--work-tree={ROOT}", "add", ROOT / "packages", ROOT / "csrc")
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    commit = git(*author, "commit-tree", "--no-gpg-sign", "-m", "Working tree", git("write-tree"))
    git("update-ref", "HEAD", commit)
    return f"file://localhost{folder}@{commit}"


def check(shell, package, command, requirements):
    """Installs by the command, and has the package that it is for do its job."""
    torch = any(each.needs_torch for each in command)
    try:
        shell(f"pip install -q {shlex.join(requirements)}\npip check", torch)
        shell(job(package) + AUDIO_JOB, torch)
        if not torch:
            shell(
                "python -c 'import importlib.util as u; assert not u.find_spec(\"torch\")'", torch
            )
    finally:
        shell(f"pip uninstall -qy {' '.join(each.name for each in command)}", torch)
    shell(AUDIO_JOB, torch)


@pytest.mark.parametrize(("package", "command"), list(EVERY), ids=label)
def test_from_wheels(package, command, shell):
    check(shell, package, command, [each.wheel(WHEELS) for each in command])


@pytest.mark.parametrize(("package", "command"), FIRST, ids=label)
def test_from_a_git_url(package, command, shell, url):
    check(shell, package, command, [each.git(url) for each in command])
