"""Seeded properties of the readers: what is written is read back, and damage is named."""

import csv
import io
import json
from random import Random

import pytest

import vqadata
from tests.faults import awkward_text, damage, workbook
from tests.vqadata.files import gqa_record, sample, vqa_records, write

HEADER = ["question_id", "image_id", "question", "answers"]


def random_samples(rng):
    def one(key):
        answers = [awkward_text(rng) for _ in range(rng.choice([1, 2, 10]))]
        return sample(key, answers, awkward_text(rng), str(rng.randrange(5)))

    return [one(key) for key in rng.sample(range(10**12), rng.randint(1, 12))]


def rows(samples):
    return [
        HEADER,
        *([s.question_id, s.image_id, s.question, json.dumps(s.answers)] for s in samples),
    ]


def records(samples):
    return [{key: getattr(each, key) for key in HEADER} for each in samples]


def as_samples(samples, folder, rng):
    path = folder / rng.choice(["s.jsonl", "s.jsonl.gz"])
    vqadata.save(samples, path)
    return path


def as_json(samples, folder, rng):
    text = json.dumps(records(samples), indent=rng.choice([None, 1]), ensure_ascii=False)
    return write(folder / "s.json", rng.choice(["", "\ufeff"]) + text)


def as_csv(samples, folder, rng):
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows(rows(samples))
    return write(folder / "s.csv", rng.choice(["", "\ufeff", "Round 2\r\n\r\n"]) + text.getvalue())


def as_workbook(samples, folder, rng):
    return write(folder / "s.xlsx", workbook({"data": rows(samples)}))


def as_vqa(samples, folder, rng):
    return rng.choice(vqadata.save_vqa(samples, folder))


def as_parquet(samples, folder, rng):
    pytest.importorskip("pyarrow")
    return vqadata.save_huggingface(samples, folder)[0]


WRITERS = [as_samples, as_json, as_csv, as_workbook, as_vqa, as_parquet]
QUESTION = {"qa_id": 1, "question": "Who?", "answer": "Me.", "multiple_choices": ["A.", "B."]}
STEP = {"function": "scene", "inputs": [], "value_inputs": ["red"]}
OFFICIAL = {
    "gqa": {"01": gqa_record("boy"), "02": gqa_record("girl")},
    "clevr": {"questions": [{"image_index": 0, "question": "Any?", "program": [STEP]}]},
    "vizwiz": [{"image": "VizWiz_1.jpg", "question": "What?", "answers": [{"answer": "a"}]}],
    "visual7w": {"images": [{"image_id": 1, "split": "val", "qa_pairs": [QUESTION]}]},
    "genome": [{"id": 1, "qas": [QUESTION]}],
    "lxmert": [{"img_id": "1", "question_id": 1, "sent": "Why?", "label": {"fun": 0.9}}],
    "vqa": {"data_type": "mscoco", "data_subtype": "val2014", "questions": vqa_records()[0]},
    "table": [{"question": "Why?", "answers": "a|b", "image": "a.jpg", "scores": {"a": 1}}],
}


def reads_or_names(read, path):
    try:
        read(path)
    except ValueError as error:
        assert str(path.parent) in str(error)


def with_one_value_replaced(value, rng):
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.15:
        return rng.choice([None, True, -1, 1.5, 10**30, "", "x", [], [[]], [None], {}, {"a": {}}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = with_one_value_replaced(value[key], rng)
    return changed


@pytest.mark.parametrize("writer", WRITERS)
def test_what_is_written_is_read_back(tmp_path, writer):
    for seed in range(40):
        samples = random_samples(rng := Random(seed))
        assert records(vqadata.load(writer(samples, tmp_path, rng))) == records(samples), seed


@pytest.mark.parametrize("writer", WRITERS)
def test_a_damaged_file_is_read_or_named(tmp_path, writer):
    for seed in range(120):
        path = writer(random_samples(rng := Random(seed)), tmp_path, rng)
        reads_or_names(vqadata.load, write(path, damage(path.read_bytes(), rng)))


@pytest.mark.parametrize("writer", [as_json, as_workbook, as_vqa, as_parquet])
def test_a_truncated_document_is_never_a_smaller_dataset(tmp_path, writer):
    for seed in range(30):
        path = writer(random_samples(rng := Random(seed)), tmp_path, rng)
        content = path.read_bytes().rstrip()
        with pytest.raises(ValueError, match=path.name):
            vqadata.load(write(path, content[: rng.randrange(len(content))]))


@pytest.mark.parametrize("layout", OFFICIAL)
def test_a_value_of_the_wrong_type_is_read_or_named(tmp_path, layout):
    assert vqadata.load(write(tmp_path / "data.json", OFFICIAL[layout]))
    for seed in range(150):
        changed = with_one_value_replaced(OFFICIAL[layout], Random(seed))
        reads_or_names(vqadata.load, write(tmp_path / "data.json", json.dumps(changed)))


@pytest.mark.parametrize("results", [[{"question_id": 1, "answer": "a"}], {"1": "a", "2": "b"}])
def test_damaged_results_are_read_or_named(tmp_path, results):
    for seed in range(100):
        rng = Random(seed)
        changed = json.dumps(with_one_value_replaced(results, rng))
        for content in (changed, damage(json.dumps(results).encode(), rng)):
            reads_or_names(vqadata.load_results, write(tmp_path / "results.json", content))
