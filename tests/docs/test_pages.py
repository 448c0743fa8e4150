"""Every example in the documentation runs, and every link leads somewhere."""

import re
import shutil
from subprocess import CalledProcessError

import pytest

from tests.docs import runner
from tests.docs.pages import EXAMPLE_FILES, PAGES, ROOT, Block, anchors, blocks, links

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def environment():
    with runner.shell_environment() as variables:
        yield variables


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every page runs at this one path, since a run's folder records where its data was."""
    return tmp_path_factory.mktemp("page")


def start_afresh(folder):
    shutil.rmtree(folder)
    for name in ("examples", "configs"):
        shutil.copytree(ROOT / name, folder / name)


@pytest.fixture(scope="module")
def example_files(folder, environment, tmp_path_factory):
    start_afresh(folder)
    runner.run(blocks(EXAMPLE_FILES), folder, environment)
    return shutil.copytree(folder, tmp_path_factory.mktemp("saved") / "files")


@each_page
def test_the_examples_run(page, folder, environment, request):
    linked = page == EXAMPLE_FILES or any(path == EXAMPLE_FILES for path, _ in links(page))
    saved = request.getfixturevalue("example_files") if linked else None
    start_afresh(folder)
    if saved:
        shutil.copytree(saved, folder, dirs_exist_ok=True)
    if page != EXAMPLE_FILES:
        runner.run(blocks(page), folder, environment)


@each_page
def test_what_a_page_points_to_exists(page):
    benchmarks = re.findall(r"-m benchmarks\.(\w+)", page.read_text(encoding="utf-8"))
    targets = links(page) + [(ROOT / f"benchmarks/{name}.py", "") for name in benchmarks]
    missing = [
        f"{path}#{anchor}"
        for path, anchor in targets
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not missing


@pytest.mark.parametrize(
    ("language", "text", "error"),
    [
        ("sh", "pip install nothing\nvqadata stats missing.jsonl | cat\ntrue", CalledProcessError),
        ("python", "vqadata.load", NameError),
    ],
)
def test_a_wrong_example_fails(language, text, error, tmp_path, environment):
    with pytest.raises(error):
        runner.run([Block("here", language, text, None)], tmp_path, environment)
