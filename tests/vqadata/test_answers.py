import pytest

import vqadata
from tests.vqadata.files import DISPUTED, sample


@pytest.mark.parametrize(
    ("answer", "normalised"),
    [
        ("The Two dogs.", "2 dogs"),
        ("1,000 t-shirts", "1000 tshirts"),
        ("red, white-blue", "red white blue"),
        ("red - white-blue", "red whiteblue"),
        ("3.5", "3.5"),
        ("u.s.a.", "usa"),
        ("2:50 pm", "2:50 pm"),
        ("None", "0"),
        ("couldnt've", "couldn't've"),
        ("Im", "im"),
        ("." * 33, "."),
    ],
)
def test_normalisation(answer, normalised):
    assert vqadata.normalize_answer(answer) == normalised


@pytest.mark.parametrize(
    ("question", "answers", "types"),
    [
        ("How many  people are in it?", ["three"], ("how many people are in", "number")),
        ("Is there another?", ["Yes."], ("is there", "yes/no")),
        ("Is it day or night?", [], ("is it", "other")),
        ("Does it fly?", [], ("none of the above", "yes/no")),
        ("What's on top?", ["none"], ("none of the above", "other")),
    ],
)
def test_types_are_derived(question, answers, types):
    derived = sample(1, answers, question)
    assert (derived.question_type, derived.answer_type) == types


def test_derived_types_agree_with_the_official_ones(data):
    samples = vqadata.load(data / "questions/vqa2.jsonl")
    assert len(vqadata.QUESTION_TYPES) == 65
    assert sum(vqadata.question_type(s.question) != s.question_type for s in samples) <= 2
    assert sum(vqadata.answer_type(s.question, s.answers) != s.answer_type for s in samples) < 50


def test_soft_scores():
    assert vqadata.soft_scores(sample(1, DISPUTED)) == {"red": 1, "dark red": 0.9, "pink": 0.3}
    assert vqadata.soft_scores(sample(1, "Two.")) == {"2": 1}
    assert vqadata.soft_scores(sample(1, [])) == {}


FIRST = [sample(n, answer) for n, answer in enumerate(["two", "two", "cup", "pot"])]
SECOND = [sample(n, answer) for n, answer in enumerate(["Two.", "Pot.", "Jar.", "Jar.", []])]


def test_vocabularies_normalise_first():
    assert vqadata.build_vocabulary(FIRST) == ["2", "cup", "pot"]
    assert vqadata.build_vocabulary(FIRST, min_count=2) == ["2"]
    shared = vqadata.shared_vocabulary([FIRST, SECOND], 2)
    assert shared == ["2", "jar"]
    assert [vqadata.coverage(part, shared) for part in (FIRST, SECOND)] == [0.5, 0.75]


def test_priors_and_shift():
    assert vqadata.answer_priors(FIRST) == {"what is on the": {"2": 0.5, "cup": 0.25, "pot": 0.25}}
    shift = vqadata.answer_shift(FIRST, SECOND)
    assert (shift.distance, shift.prior_distance, shift.overlap) == (0.5, 0.5, 0.5)
    assert (shift.first_covered, shift.second_covered) == (0.75, 0.5)
    assert vqadata.answer_shift(FIRST, FIRST).distance == 0
