import json
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

import vqadata
from tests.vqamodels.toy import configure
from vqadata import Sample
from vqamodels.text import encode_questions, word_tokenizer
from vqamodels.training.dataset import TYPES, exposure_type
from vqamodels.training.sampler import PairSampler, prefetch
from vqamodels.training.setup import set_up
from vqamodels.training.splits import load_splits
from vqamodels.vocabulary import Vocabulary

PARENTS = np.array([-1, -1, -1, -1, -1, -1, 0, 0, 1])


def test_an_epoch_has_every_mutant_beside_its_parent_and_every_other_sample():
    sampler = PairSampler(PARENTS, batch_size=2, seed=0)
    couples = [tuple(rows) for rows in sampler.batches(range(sampler.steps_per_epoch))]
    assert {(0, 6), (0, 7), (1, 8)} < set(couples)
    assert sorted(np.ravel(couples)) == [0, 0, 1, 2, 3, 4, 5, 6, 7, 8]


def test_ranks_share_whole_pairs_and_a_late_start_sees_the_same_batches():
    sampler = PairSampler(PARENTS, batch_size=8, seed=0)
    whole = list(sampler.batches(range(9)))
    np.testing.assert_array_equal(list(sampler.batches(range(4, 9))), whole[4:])
    for rank in (0, 1):
        for part, rows in zip(sampler.batches(range(9), rank, 2), whole, strict=True):
            np.testing.assert_array_equal(part.reshape(-1, 2), rows.reshape(2, -1, 2)[rank])


@pytest.mark.parametrize("workers", [0, 3])
def test_prefetching_keeps_the_order(workers):
    assert list(prefetch(str, range(7), workers)) == list("0123456")


def test_words_ignore_case_and_the_mask_is_one_token():
    tokenizer = word_tokenizer(["Is the dog's bed red?", "Is the [MASK] red?"], max_tokens=5)
    rows = encode_questions(tokenizer, ["IS THE [MASK], cat", "", "is the red red red red"])
    assert [tokenizer.id_to_token(i) for i in rows[0]] == ["[CLS]", "is", "the", "[MASK]", "[UNK]"]
    assert (rows >= 0).sum(1).tolist() == [5, 1, 5]


def test_a_category_label_is_not_the_answer_of_the_same_spelling():
    real = Sample("1", "1", "What is this?", ["Fruit"])
    label = replace(real, question_id="2", parent_id="1", mutation={"effect": "category"})
    vocabulary = Vocabulary.build([real, label], min_count=1)
    assert vocabulary.labels == ["fruit", "fruit"]
    assert vocabulary.targets([real, label]) == [{0: 1.0}, {1: 1.0}]
    assert len(set(vocabulary.descriptions)) == 2


def test_mutants_answers_join_a_given_or_a_frequent_vocabulary(toy, tmp_path):
    (tmp_path / "answers.json").write_text(json.dumps(["Two", "red"]))
    given = set_up(configure(toy, tmp_path, data={"answers": str(tmp_path / "answers.json")}))
    assert given.train.vocabulary.answers[:2] == ["2", "red"]
    frequent = set_up(configure(toy, tmp_path, data={"min_answer_count": 10}))
    assert set(frequent.train.vocabulary.answers) == {"yes", "no", "cyan"}
    assert "cyan" in given.train.vocabulary.answers


def test_masks_and_priors_come_from_the_training_answers(toy, tmp_path):
    data = set_up(configure(toy, tmp_path)).train
    labels = np.array(data.vocabulary.labels)
    allowed = dict(zip(TYPES, (set(labels[row]) for row in data.type_masks().numpy()), strict=True))
    assert allowed["yes/no"] == {"yes", "no"}
    assert allowed["color"] == {"red", "green", "blue", "cyan", "color"}
    prior = data.priors()[data.question_type_names.index("what color is the")]
    assert prior[data.vocabulary.answers.index("cyan")] == pytest.approx(4 / 40)


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Is the color red?", "no", "yes/no"),
        ("How many colors are there?", "3", "number"),
        ("What fruit is this?", "orange", "other"),
        ("What is the colour of the cat?", "orange", "color"),
    ],
)
def test_the_four_types(question, answer, expected):
    assert TYPES[exposure_type(Sample("1", "1", question, [answer]))] == expected


def test_rebalancing_evens_out_the_answers_of_each_question_type(toy, tmp_path):
    data = set_up(configure(toy, tmp_path, data={"mutants": [], "rebalance": True})).train
    samples = vqadata.load(toy / "train.jsonl")
    sampler = PairSampler(data.parents, 6000, 0, data.balancing_weights())
    drawn = Counter(samples[row].answers[0] for row in next(sampler.batches(range(1))))
    expected = {"yes": 1500, "no": 1500, "red": 1000, "green": 1000, "blue": 1000}
    assert drawn == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parent_id": "290"}, "parent '290' of the training mutant .* is in validation"),
        ({"parent_id": "from-test"}, "is not a training sample"),
        ({"question_id": "00"}, "occurs twice"),
        ({"answers": []}, "has no answer"),
    ],
)
def test_leaking_or_broken_mutants_are_refused(toy, tmp_path, change, message):
    vqadata.save([replace(vqadata.load(toy / "mutants.jsonl")[0], **change)], tmp_path / "m.jsonl")
    with pytest.raises(ValueError, match=message):
        load_splits(configure(toy, tmp_path, data={"mutants": [str(tmp_path / "m.jsonl")]}).data)


def test_validating_on_training_samples_is_refused(toy, tmp_path):
    with pytest.raises(ValueError, match="in both training and validation"):
        load_splits(configure(toy, tmp_path, data={"val": str(toy / "train.jsonl")}).data)


def test_a_file_of_several_splits_is_not_trained_on_whole(toy, tmp_path):
    first, *rest = vqadata.load(toy / "train.jsonl")
    vqadata.save([replace(first, split="test"), *rest], tmp_path / "all.jsonl")
    config = configure(toy, tmp_path, data={"train": str(tmp_path / "all.jsonl"), "val": None})
    with pytest.raises(ValueError, match="includes a test split"):
        load_splits(config.data)


def test_a_holdout_takes_whole_images_and_their_mutants_out_of_training(toy, tmp_path):
    train, val = load_splits(configure(toy, tmp_path, data={"val": None, "holdout": 0.5}).data)
    assert len(val) == 24
    assert not {sample.image_id for sample in val} & {sample.image_id for sample in train}
    parents = {sample.parent_id for sample in train} - {None}
    assert parents
    assert not parents & {sample.question_id for sample in val}


def test_kinds_choose_among_the_mutants(toy, tmp_path):
    train, _ = load_splits(configure(toy, tmp_path, data={"kinds": ["invert"]}).data)
    assert Counter(s.mutation and s.mutation["kind"] for s in train) == {None: 48, "invert": 4}
    with pytest.raises(ValueError, match="no mutant is of kind 'negat'"):
        load_splits(configure(toy, tmp_path, data={"kinds": ["negat"]}).data)
