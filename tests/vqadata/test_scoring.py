import json
import random

import numpy as np
import pytest

import vqadata
from tests.vqadata.files import DISPUTED, gqa_record, mutant, sample, write
from tests.vqadata.reference import official_accuracy


def accuracy(answers, prediction, metric=None, **fields):
    return vqadata.score([sample(1, answers, **fields)], {"1": prediction}, metric).overall


def test_equals_the_rules_written_out_on_awkward_text():
    generator = random.Random(0)
    pieces = ["two", "2", "The", "a", "dont", "t-shirt", " - ", "1,000", "3.5", ".", "?", "\t", " "]
    samples, predictions = [], {}
    for key in range(3000):
        pool = ["".join(generator.choices(pieces, k=generator.randint(1, 3))) for _ in range(4)]
        answers = generator.choices(pool[: generator.randint(1, 4)], k=generator.randint(4, 11))
        samples.append(sample(key, answers))
        predictions[str(key)] = generator.choice(pool) + generator.choice(["", "", ".", " "])
    expected = {
        s.question_id: official_accuracy(s.answers, predictions[s.question_id]) for s in samples
    }
    assert vqadata.score(samples, predictions).per_question == pytest.approx(expected)


@pytest.mark.parametrize("name", ["results_one_annotator", "results_one_annotator_sentence_case"])
def test_equals_the_official_evaluator(data, name):
    folder = data / "vqa_accuracy"
    official = json.loads((folder / f"{name}.official_accuracy.json").read_text())
    report = vqadata.score(vqadata.load(folder), vqadata.load_results(folder / f"{name}.json"))
    assert {k: round(100 * v, 2) for k, v in report.per_question.items()} == official["perQuestion"]
    assert report.per_question_type == official["perQuestionType"]
    assert report.per_answer_type == official["perAnswerType"]
    assert report.overall == official["overall"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("vqa", [0, 100, 100, 90]),
        ("vqa-legacy", [100, 0, 100, 90]),
        ("vqa-normalized", [100, 100, 100, 90]),
        ("vizwiz", [100, 0, 0, 90]),
        ("soft", [0, 0, 0, 90]),
        ("exact", [100, 100, 100, 100]),
        ("strict", [0, 100, 100, 100]),
    ],
)
def test_where_the_variants_disagree(metric, expected):
    cases = [
        (["yes"] * 10, "Yes."),
        (["t-shirt"] * 10, "t-shirt"),
        (["t-shirt"] * 9 + ["top"], "t-shirt"),
        (DISPUTED, "dark red"),
    ]
    assert [accuracy(*case, metric) for case in cases] == expected


def test_each_sample_follows_its_own_number_of_answers():
    samples = [sample(1, "Two."), sample(2, DISPUTED), sample(3, ["up"] * 2), sample(4, [])]
    report = vqadata.score(samples, {"1": "2", "2": "pink", "3": "up"})
    assert report.per_question == {"1": 1, "2": 0.3, "3": 1}
    assert (report.metric, report.questions, report.not_scored) == ("vqa", 3, 1)
    assert accuracy("A", "") == accuracy([], "cup", scores={}) == 0
    assert accuracy("rug", "mat", scores={"rug": 1.0, "mat": 0.6}) == 60


def test_counts_answers_lost_only_to_case_or_punctuation():
    samples = [sample(key, [answer] * 10) for key, answer in enumerate(["yes", "yes", "2", "no"])]
    report = vqadata.score(samples, dict(enumerate(["Yes.", "No.", "two", "no"])))
    assert (report.overall, report.lost_to_case_or_punctuation) == (25, 1)


def test_gqa_survives_conversion(tmp_path):
    records = [gqa_record("girl"), gqa_record("no", "verify"), gqa_record("boy", balanced=False)]
    vqadata.save(
        vqadata.load(write(tmp_path / "g.json", dict(enumerate(records)))), tmp_path / "s.jsonl"
    )
    report = vqadata.score(vqadata.load(tmp_path / "s.jsonl"), {"0": "Girl", "1": "no", "2": "boy"})
    assert (report.metric, report.overall, report.not_scored) == ("gqa", 50, 1)
    assert report.per_structure == {"binary": 100, "open": 0}


def test_vizwiz_is_scored_by_its_own_rule():
    assert accuracy(["tea"] * 10, "Tea", image_id="VizWiz_val_1.jpg") == 100


def test_mismatched_predictions_are_listed():
    samples = [sample(key, "cup") for key in (1, 2)]
    with pytest.raises(ValueError, match="1 missing: 2; 1 extra: 7; 1 duplicate: 1"):
        vqadata.score(samples, {"1": "a", 1: "a", "7": "a"})
    with pytest.raises(ValueError, match="duplicate question_id"):
        vqadata.score(samples + samples, {"1": "a", "2": "a"})
    with pytest.raises(ValueError, match="no labelled questions"):
        vqadata.score([sample(1, [])], {"1": "a"})


def test_the_interval_resamples_whole_images():
    right = np.random.default_rng(0).random(400) < 0.5
    samples = [sample(n, "yes", image_id=str(n // 9)) for n in range(3600)]
    predictions = {str(n): "yes" if right[n // 9] else "no" for n in range(3600)}
    low, high = vqadata.score(samples, predictions).interval
    assert high - low == pytest.approx(2 * 196 * right.std() / 400**0.5, rel=0.12)
    assert vqadata.score(samples[::-1], predictions).interval == (low, high)


def test_pairing_finds_a_gain_that_the_intervals_hide():
    samples = [sample(n, "yes") for n in range(1000)]
    first, second = ({n: "yes" if n < right else "no" for n in range(1000)} for right in (500, 515))
    result = vqadata.compare(samples, first, second)
    assert (result.difference, result.better, result.worse) == (1.5, 15, 0)
    assert 0 < result.interval[0] < 1.5 < result.interval[1]
    assert result.p_value < 0.01
    assert vqadata.score(samples, first).interval[1] > result.second
    assert vqadata.compare(samples, first, first).p_value == 1


def test_mutants():
    samples = [sample(1, "yes"), sample(2, "yes")]
    mutants = [
        mutant(1, "negate", "changes", "no"),
        mutant(2, "negate", "changes", "no"),
        mutant(1, "remove", "keeps", "yes"),
        mutant(1, "mask", "category", "color"),
    ]
    answers = ["yes", "yes", "no", "Yes.", "no", "color"]
    predictions = {s.question_id: a for s, a in zip(samples + mutants, answers, strict=True)}
    report = vqadata.score(samples, predictions, mutants=mutants)
    assert (report.overall, report.questions) == (100, 2)
    together, negate = report.mutants.overall, report.mutants.per_kind["negate"]
    assert (together.count, together.both_right, together.changed_wrongly) == (3, 33.33, 100)
    assert (negate.accuracy, negate.failed_to_change, negate.changed_wrongly) == (50, 50, None)
    assert report.mutants.category["mask"].accuracy == 100
    assert vqadata.score(samples + mutants, predictions) == report

    alone = vqadata.score(mutants, {m.question_id: predictions[m.question_id] for m in mutants})
    assert (alone.overall, alone.mutants.overall.both_right) == (33.33, None)
    with pytest.raises(ValueError, match="parent is not in the data: 2-negate"):
        vqadata.score(samples[:1], predictions, mutants=mutants)


@pytest.mark.parametrize("column", ["pred_answer", "model_output", "Generated Text", "preds"])
def test_the_truth_beside_a_prediction_is_not_scored(tmp_path, column):
    record = {"question_id": 1, "answer": "cup", column: "mug", "pred_score": 0.4}
    for content in ([record], record, {"model": "m", "results": [record]}):
        assert vqadata.load_results(write(tmp_path / "r.json", content)) == {"1": "mug"}


def test_two_columns_that_may_be_the_prediction(tmp_path):
    record = {"question_id": 1, "answer": "cup"}
    path = write(tmp_path / "r.json", [record | {"gt_answer": "mug"}])
    assert vqadata.load_results(path) == {"1": "cup"}
    with pytest.raises(ValueError, match="answer and llava_answer could each be"):
        vqadata.load_results(write(path, [record | {"llava_answer": "mug"}]))
