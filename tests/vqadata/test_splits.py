import random

import pytest

import vqadata
from tests.vqadata.files import mutant, sample


def dataset():
    generator = random.Random(0)
    questions = ["What is it?", "What are they?", "Which one?", "Who is it?", "What is this?"]
    answers = [f"thing{n}" for n in range(12)]
    return [sample(n, generator.choice(answers), generator.choice(questions)) for n in range(900)]


def groups(samples):
    return {(s.question_type, s.answers[0]) for s in samples}


def test_whole_groups_move_and_their_concepts_stay():
    samples = dataset()
    train, val, test = vqadata.split_priors(samples).values()
    assert sorted(train + val + test, key=lambda s: int(s.question_id)) == samples
    assert len(test) == pytest.approx(300, abs=15)
    assert len(val) == pytest.approx(60, abs=3)
    assert not groups(test) & groups(train + val)
    assert vqadata.coverage(test, vqadata.build_vocabulary(train)) == 1


def test_the_seed_alone_decides():
    samples = dataset()
    parts = vqadata.split_priors(samples, 3)
    assert {k: v[::-1] for k, v in vqadata.split_priors(samples[::-1], 3).items()} == parts
    assert vqadata.split_priors(samples, 4) != parts


def test_mutants_stay_with_their_parents_and_nothing_is_dropped():
    mutants = [mutant(n, "mask", "changes", "other") for n in range(900)]
    parts = vqadata.split_priors([*mutants, *dataset(), sample("blank", [])])
    assert [s.question_id for s in parts.pop("unlabelled")] == ["blank"]
    for part in parts.values():
        half = len(part) // 2
        assert [s.parent_id for s in part[:half]] == [s.question_id for s in part[half:]]
    with pytest.raises(ValueError, match="has no original"):
        vqadata.split_priors(mutants)


def test_one_group_cannot_be_split():
    with pytest.raises(ValueError, match="no priors can be changed"):
        vqadata.split_priors([sample(n, "yes") for n in range(9)])


def test_real_priors_fail_on_test(data):
    samples = vqadata.load(data / "questions/large/vqa2_60k.jsonl.gz")
    for seed in range(3):
        train, *held_out = vqadata.split_priors(samples, seed).values()
        val, test = (
            vqadata.score(p, vqadata.prior_predictions(train, p)).overall for p in held_out
        )
        assert val - test >= 20
