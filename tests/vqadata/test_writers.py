import json

import pytest

import vqadata
from tests.vqadata.files import DISPUTED, mutant, picture, sample, write, write_vqa


@pytest.mark.parametrize("name", ["s.jsonl", "s.jsonl.gz", "s.txt"])
def test_sample_file_round_trip(tmp_path, name):
    samples = [
        sample(1, DISPUTED, "Qu'est-ce\u2028que c'est ?", image=picture(tmp_path / "in/a.png")),
        sample(2, "cup", scores={"cup": 0.6}, choices=["cup", "pot"], meta={"a": {"b": None}}),
        mutant(1, "negate", "changes", "no"),
    ]
    assert vqadata.save(iter(samples), tmp_path / "out" / name) == 3
    assert vqadata.load(tmp_path / "out" / name) == samples


def test_image_paths_are_relative_even_through_a_link(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/er")
    vqadata.save([sample(1, "a", image=picture(tmp_path / "a.png"))], tmp_path / "link/s.jsonl")
    assert json.loads((tmp_path / "link/s.jsonl").read_text())["image"] == "../../a.png"


def test_a_failed_write_changes_nothing(tmp_path):
    def failing():
        yield sample(1, "a")
        raise ValueError("no more")

    first, second = write(tmp_path / "a.jsonl", "old"), write(tmp_path / "b.jsonl", "old")
    with pytest.raises(ValueError, match="no more"):
        vqadata.save_all({first: [sample(1, "a")], second: failing()})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_integer_ids_are_stable():
    assert vqadata.integer_id("139897004") == 139897004
    assert vqadata.integer_id("v2-25006") == 6947531454788246
    assert vqadata.integer_id("007") != vqadata.integer_id("7")


def test_official_files_round_trip(tmp_path):
    questions, annotations = write_vqa(tmp_path / "in")
    samples = vqadata.load(questions)
    written = vqadata.save_vqa(samples, tmp_path / "out")
    assert vqadata.load(tmp_path / "out") == samples
    records = [json.loads(path.read_text())["annotations"] for path in (written[1], annotations)]
    assert records[0] == records[1][::-1]


def test_official_export_of_mutants(tmp_path):
    samples = [
        sample("p", "yes", image=picture(tmp_path / "a.png")),
        mutant("p", "negate", "changes", "no"),
    ]
    _, annotations = vqadata.save_vqa(samples, tmp_path / "out")
    assert len(json.loads(annotations.read_text())["annotations"][1]["answers"]) == 10
    parent, child = vqadata.load(tmp_path / "out")
    assert (parent.image, child.answers) == (samples[0].image, ["no"])
    assert (child.parent_id, child.mutation) == (parent.question_id, samples[1].mutation)
    # Results made from the export score against the file it came from.
    results = {int(parent.question_id): "yes", int(child.question_id): "no"}
    assert vqadata.score(samples, results).mutants.overall.both_right == 100
    with pytest.raises(ValueError, match="belongs to other questions"):
        vqadata.save_vqa([sample(1, [])], tmp_path / "out")


def test_lxmert_export_pairs_a_mutant_with_its_parent(tmp_path):
    samples = [*vqadata.load(write_vqa(tmp_path)[0]), mutant(9000, "recolor", "changes", "blue")]
    vqadata.save_lxmert(samples, tmp_path / "l.json")
    parent, _, child = json.loads((tmp_path / "l.json").read_text())
    assert parent["label"] == {"red": 1, "dark red": 0.9, "pink": 0.3}
    assert (parent["img_id"], child["label"]) == ("COCO_val2014_000000000009", {"blue": 1})
    for key in ("question_id", "img_id", "sent", "label"):
        assert child[f"orig_{key}"] == parent[key]


@pytest.mark.parametrize(
    ("server", "key", "record"),
    [
        (None, "a-1", {"question_id": "a-1", "answer": "cup"}),
        ("vqa", "12", {"question_id": 12, "answer": "cup"}),
        ("gqa", "012", {"questionId": "012", "prediction": "cup"}),
        ("vizwiz", "VizWiz_test_1", {"image": "VizWiz_test_1.jpg", "answer": "cup"}),
    ],
)
def test_submissions(tmp_path, server, key, record):
    path = tmp_path / "r.json"
    vqadata.save_results({key: "cup"}, path, server)
    assert json.loads(path.read_text()) == [record]
    assert vqadata.load_results(path) == {key: "cup"}
    with pytest.raises(ValueError, match="1 missing: 99"):
        vqadata.save_results({key: "cup"}, path, server, [sample(key, []), sample(99, [])])


@pytest.mark.parametrize(
    "text",
    [
        '{"1": "cup", "2": 3}',
        '{"question_id": 1, "text": "cup"}\n\n{"question_id": "2", "text": "3"}\n',
        "Question ID;Answer;Prediction\n1;pot;cup\n2;4;3\n",
    ],
)
def test_other_results_files(tmp_path, text):
    assert vqadata.load_results(write(tmp_path / "r", text)) == {"1": "cup", "2": "3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"1": "a", "1": "b"}', "duplicate question id 1"),
        ('[{"question_id": 1, "answer": "a"}, {"question_id": "1", "answer": "a"}]', "ids: 1"),
        ('[{"question_id": 1, "answer": null}]', "record 1: the answer to 1 must be text"),
        ('[{"id": 1, "text": "a", "answer": "b"}]', "could each be the prediction"),
    ],
)
def test_bad_results_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        vqadata.load_results(write(tmp_path / "r.json", text))


def test_mutants_are_placed_after_their_parents():
    mutants = [mutant(key, "mask", "keeps", "a") for key in (2, 1)]
    joined = vqadata.with_mutants([sample(1, "a"), sample(2, "a")], mutants)
    assert [s.question_id for s in joined] == ["1", "1-mask-keeps", "2", "2-mask-keeps"]
