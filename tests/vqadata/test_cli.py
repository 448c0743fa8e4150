import json
import subprocess
import sys

import pytest

import vqadata
from tests.vqadata.files import mutant, picture, sample, write, write_vqa


def test_convert_score_compare_and_submit(run, tmp_path):
    write_vqa(tmp_path / "vqa")
    write(tmp_path / "a.json", {"9000": "pink", "9001": "No."})
    write(tmp_path / "b.json", {"9000": "red", "9001": "no"})
    assert "2 questions" in run("convert vqa --out s.jsonl")
    printed = run("score s.jsonl a.json --json report.json")
    assert "official VQA accuracy" in printed
    assert "case or punctuation: 1" in printed
    assert json.loads((tmp_path / "report.json").read_text())["overall"] == 15
    assert "difference: +85.00" in run("compare s.jsonl a.json b.json")
    run("submission s.jsonl b.json --server vqa --out upload.json")
    assert json.loads((tmp_path / "upload.json").read_text())[0]["question_id"] == 9000


def test_sentences_get_a_hint(run, tmp_path):
    vqadata.save([sample(1, "cup")], "s.jsonl")
    for answer, hinted in [("a cup", False), ("It is a cup.", True)]:
        write(tmp_path / "a.json", {"1": answer})
        assert ("--metric generative" in run("score s.jsonl a.json")) == hinted


def test_mutants_with_their_own_results_file(run, tmp_path):
    vqadata.save([sample(1, "yes")], "s.jsonl")
    vqadata.save([mutant(1, "negate", "changes", "no")], "m.jsonl")
    write(tmp_path / "a.json", {"1": "yes"})
    write(tmp_path / "b.json", {"1-negate-changes": "yes"})
    assert "negate" in run("score s.jsonl a.json b.json --mutants m.jsonl --json r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["mutants"]["overall"]["failed_to_change"] == 100
    run("convert s.jsonl --mutants m.jsonl --to lxmert --out pairs.json")
    assert vqadata.load("pairs.json")[1].parent_id == "1"


def test_a_world_is_split_and_described(run, tmp_path):
    run("shapes --out world --images 40 --usual-color cube=green")
    assert "test.jsonl" in run("split-priors world --out cp")
    assert "answer shift" in run("stats cp/train.jsonl cp/test.jsonl --json stats.json")
    assert json.loads((tmp_path / "stats.json").read_text())["shift"]["prior_distance"] == 1
    assert "coverage" in run("vocab cp/train.jsonl cp/test.jsonl --size 3 --out answers.json")
    assert len(json.loads((tmp_path / "answers.json").read_text())) == 3


@pytest.mark.parametrize(
    "line",
    [
        "convert . --out v2_mscoco_val2014_annotations.json",
        "score . r.json --json r.json",
        "convert out --to vqa --out out",
        "split-priors out/train.jsonl --out out",
        "convert . --out val2014/COCO_val2014_000000000009.jpg",
        "convert . --mutants made --out made/mutants.jsonl",
        "score . r.json m.json --mutants made --json made/mutants.jsonl",
    ],
)
def test_inputs_are_never_overwritten(run, tmp_path, line):
    write_vqa(tmp_path)
    write(tmp_path / "r.json", {"9000": "red", "9001": "no"})
    samples = [sample(n, str(n)) for n in range(9)]
    vqadata.save(samples, "out/train.jsonl")
    vqadata.save_vqa(samples, "out")
    vqadata.save([mutant(9001, "negate", "changes", "yes")], "made/mutants.jsonl")
    vqadata.save(samples, "made/originals.jsonl")
    picture(tmp_path / "val2014/COCO_val2014_000000000009.jpg")
    write(tmp_path / "m.json", {"9001-negate-changes": "yes"})
    assert "is an input" in run(line, status=1)


def test_text_from_a_dataset_stays_text(run):
    vqadata.save([sample(1, "cup", question_type="[bold]\x1b[2J{0}")], "s.jsonl")
    assert r"[bold]\x1b[2J{0}" in run("stats s.jsonl")


def test_an_error_is_one_line(tmp_path):
    command = [sys.executable, "-m", "vqadata", "stats", "absent.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == "error: absent.json: No such file or directory\n"


def test_splits_exported_to_one_hugging_face_folder_are_all_kept(run):
    pytest.importorskip("pyarrow")
    for key, name in enumerate(["train", "test"]):
        vqadata.save([sample(key, name, split="train2014")], f"{name}.jsonl")
        run(f"convert {name}.jsonl --to huggingface --out hub")
    assert len(vqadata.load("hub")) == 2
    assert "test 100%" in run("stats hub --split test")


def test_a_sample_file_cannot_take_another_format_s_name(run, tmp_path):
    vqadata.save([sample(1, "cup")], "s.jsonl")
    assert "JSON Lines" in run("convert s.jsonl --out s.csv", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["s.jsonl"]


def test_vocab_names_the_dataset_without_answers(run):
    vqadata.save([sample(1, "cup")], "a.jsonl")
    vqadata.save([sample(1, [])], "b.jsonl")
    assert "b.jsonl has no answers" in run("vocab a.jsonl b.jsonl", status=1)
