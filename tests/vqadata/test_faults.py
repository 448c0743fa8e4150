"""Kills, a full disk, two runs at once, the limits, and names that try to leave a folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import vqadata
from tests.faults import contents, disk_full_after, nested, workbook
from tests.vqadata.files import mutant, picture, sample, write
from vqadata import command
from vqadata.limits import MAX_NESTING, MAX_TEXT_LENGTH
from vqadata.shapes import Priors, write_world

LABELLED = [sample(n, str(n % 9)) for n in range(90)]
FOLDER_COMMANDS = [
    "shapes --images 9 --out out",
    "split-priors s.jsonl --out out",
    "convert s.jsonl --to vqa --out out",
    "convert s.jsonl --to huggingface --out out",
]


@pytest.fixture
def dataset(run, request):
    if "huggingface" in request.node.name:
        pytest.importorskip("pyarrow")
    vqadata.save(LABELLED, "s.jsonl")


@pytest.mark.parametrize("line", FOLDER_COMMANDS)
def test_a_second_run_on_a_folder_is_refused(run, dataset, line):
    with vqadata.claim_folder("out") as out:
        assert "another run is writing to" in run(line, status=1)
        assert not contents(out)
    run(line)


@pytest.mark.parametrize("line", [*FOLDER_COMMANDS, "convert s.jsonl --out out/s.jsonl"])
def test_a_full_disk_is_named_and_changes_nothing(run, dataset, tmp_path, line):
    run(line)
    before = contents(tmp_path)
    with disk_full_after(1000):
        error = run(line, status=1)
    assert "out" in error.split(":")[1]
    assert "too large" in error
    assert contents(tmp_path) == before


def test_a_killed_world_frees_its_folder_and_leaves_nothing_after_a_rerun(tmp_path):
    stall = "lambda _: (print(flush=True), input())"
    code = f"from vqadata.shapes import write_world; write_world('out', progress={stall})"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as first:
        first.stdout.readline()
        with pytest.raises(ValueError, match="another run"):
            write_world(tmp_path / "out", images=2)
        first.kill()
    for name in ("out", "fresh"):
        write_world(tmp_path / name, images=2)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_split_stopped_between_two_files_leaves_no_mixture(tmp_path, monkeypatch, renames):
    def split(seed, folder):
        vqadata.save_splits(vqadata.split_priors(LABELLED, seed), tmp_path / folder)
        return contents(tmp_path / folder).items()

    old, new, replace = split(0, "out"), split(1, "new"), Path.replace
    left = iter(range(renames))

    def stop_midway(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", stop_midway)
    with pytest.raises(KeyboardInterrupt):
        split(1, "out")
    found = contents(tmp_path / "out").items()
    assert found <= old or found <= new


def test_an_earlier_splits_unlabelled_file_goes_with_it(run, dataset):
    vqadata.save([*LABELLED, sample("x", [])], "some.jsonl")
    run("split-priors some.jsonl --out out")
    assert len(vqadata.load("out/unlabelled.jsonl")) == 1
    run("split-priors s.jsonl --out out")
    assert not Path("out/unlabelled.jsonl").exists()


def test_an_unlabelled_file_of_no_split_stays(run, dataset):
    mine = write(Path("out/unlabelled.jsonl"), "mine")
    run("split-priors s.jsonl --out out")
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("other", [{"seed": 1}, {"size": 64}, {"priors": Priors(0.1)}])
def test_a_world_never_takes_the_place_of_another(tmp_path, other):
    write_world(tmp_path, images=2)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="another seed, size or priors"):
        write_world(tmp_path, images=2, **other)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("effect", "own", "other"), [("keeps", "2", "5"), ("changes", "5", "two")])
def test_mutants_of_other_data_with_the_same_ids_are_refused(effect, own, other):
    parents = [sample(n, "2") for n in range(40)]

    def mutants(strangers):
        return [mutant(n, "add", effect, other if n < strangers else own) for n in range(40)]

    assert len(vqadata.with_mutants(parents, mutants(1))) == 80
    with pytest.raises(ValueError, match="made from other data with the same ids: 8"):
        vqadata.with_mutants(parents, mutants(8))


@pytest.mark.parametrize("form", ["sample file", "table", "list"])
def test_the_limit_on_nesting(tmp_path, form):
    def load(levels):
        record = nested(levels)
        if form == "sample file":
            record = '{"question_id": "1", "image_id": "1", "answers": [], ' + record[1:]
        return vqadata.load(
            write(tmp_path / "a.jsonl", f"[{record}]" if form == "list" else record)
        )

    assert vqadata.save(load(MAX_NESTING), tmp_path / "b.jsonl") == 1
    for levels in (MAX_NESTING + 1, 100_000):
        with pytest.raises(ValueError, match=r"a\.jsonl.*nested more than 100 levels"):
            load(levels)


def test_deep_results_are_refused(tmp_path):
    with pytest.raises(ValueError, match="nested more than"):
        vqadata.load_results(write(tmp_path / "a.json", f"[{nested(100_000)}]"))


@pytest.mark.parametrize(
    ("name", "form"), [("a.csv", "question\n%s"), ("a.json", '{"query":"%s"}')]
)
def test_the_limit_on_text(tmp_path, name, form):
    assert vqadata.load(write(tmp_path / name, form % ("a" * MAX_TEXT_LENGTH)))
    with pytest.raises(ValueError, match="more than 100,000 characters"):
        vqadata.load(write(tmp_path / name, form % ("a" * (MAX_TEXT_LENGTH + 1))))


def test_the_limit_on_images(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    large = sample(1, "a", image=picture(tmp_path / "a.png"))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2)
    with pytest.raises(ValueError, match=r"a\.png is too large"):
        vqadata.save_huggingface([large], tmp_path / "out")


@pytest.mark.parametrize("to", ["samples", "vqa", "lxmert", "huggingface"])
def test_no_name_in_a_dataset_leads_out_of_the_output(run, tmp_path, to):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    content = Path(picture(tmp_path / "a.png")).read_bytes()
    names = ["../../escaped", str(tmp_path / "escaped"), "..\\..\\escaped", "..", "a/b"]
    keys = ("question_id", "image_id", "split", "question")
    rows = [dict.fromkeys(keys, n) | {"image": {"bytes": content, "path": n}} for n in names]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "in.parquet")
    before = contents(tmp_path)
    run(f"convert in.parquet --to {to} --out a/b/out/result")
    written = contents(tmp_path).keys() - before.keys()
    assert written
    assert all(path.is_relative_to("a/b/out") for path in written)


def test_a_workbook_is_read_from_its_one_table(tmp_path):
    table = [["Round 2"], [], ["ID", "Question", "Answer"], [7, "How many, in all?", 2]]
    sheets = {"About": [["Collected in May"]], "Old": table, "Data": table}
    (read,) = vqadata.load(write(tmp_path / "a.xlsx", workbook(sheets, hidden=["Old"])))
    assert (read.question_id, read.question, read.answers) == ("7", "How many, in all?", ["2"])
    assert vqadata.load_results(tmp_path / "a.xlsx") == {"7": "2"}
    with pytest.raises(ValueError, match="the sheets Old, Data each hold a table"):
        vqadata.load(write(tmp_path / "a.xlsx", workbook(sheets)))
    with pytest.raises(ValueError, match="was rounded"):
        vqadata.load(write(tmp_path / "a.xlsx", workbook({"a": [table[2], [10**17 // 7, "Why?"]]})))


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 1, "out of memory"),
        (ModuleNotFoundError(name="onnx"), 1, "this needs onnx, which is not installed"),
    ],
)
def test_a_fault_is_one_line(monkeypatch, capsys, fault, status, message):
    app = command.create_app("")

    @app.command()
    def fail():
        raise fault

    monkeypatch.setattr(sys, "argv", ["fail"])
    with pytest.raises(SystemExit) as stop:
        command.run(app)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == status
    assert line.startswith(f"error: {message}")


def test_a_closed_pipe_is_one_line_and_the_file_is_written(dataset):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "vqadata", "stats", "s.jsonl", "--json", "stats.json"]
    result = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.stderr == "error: a pipe was closed before all the output was written\n"
    assert json.loads(Path("stats.json").read_text())["summaries"]
