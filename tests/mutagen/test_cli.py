import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import vqadata
from vqa_mutagen.cli import app
from vqadata.shapes import write_world


def command(*arguments, cwd):
    start = [sys.executable, "-c", "from vqa_mutagen.cli import main; main()"]
    return subprocess.run([*start, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_world(folder, images=5)
    return folder


def test_mutate_and_export(world, tmp_path):
    options = ("--instances", world / "instances.json", "--kinds", "negate, remove")
    done = command("mutate", world / "samples.jsonl", "--out", "run", *options, cwd=tmp_path)
    mutants = vqadata.load(tmp_path / "run" / "mutants.jsonl")
    assert {mutant.mutation["kind"] for mutant in mutants} == {"negate", "remove"}
    assert f"{len(mutants)} mutants of 40 questions" in done.stdout
    assert "answers before" in done.stdout
    command("export", "run", "--format", "mutant", "--out", "all.json", cwd=tmp_path)
    assert len(json.loads((tmp_path / "all.json").read_text())) == 40 + len(mutants)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl"], "absent.jsonl"),
        (["samples.jsonl", "--kinds", "flip"], "unknown kind 'flip'"),
        (["samples.jsonl", "--kinds", "remove"], "--instances"),
        (["samples.jsonl", "--licence", "alterable"], "--instances"),
        (["samples.jsonl", "--instances", "scenes.json"], "not a COCO instances file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(world, tmp_path, arguments, message):
    done = command("mutate", *arguments, "--out", tmp_path / "out", cwd=world)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_command_starts_without_heavy_imports():
    code = "import sys, vqa_mutagen.cli; print({'cv2', 'jinja2', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("option", [["--workers", "0"], ["--seed", "-1"]])
def test_a_number_out_of_range_prints_the_usage(option):
    result = CliRunner().invoke(app, ["mutate", "samples.jsonl", "--out", "out", *option])
    assert result.exit_code == 2
    assert option[0] in result.output
