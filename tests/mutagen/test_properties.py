"""What holds for every mutant and paraphrase, on seeded scrambles of questions and masks."""

from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from vqa_mutagen import KINDS, Instances, mutate, paraphrase_dataset
from vqadata import load, normalize_answer
from vqadata.shapes import SHAPES, make_example

WORDS = [
    "not",
    "no",
    "isn't",
    "or",
    "'s",
    "[MASK]",
    "İ",
    "ß",
    "赤",
    "?",
    ",",
    "\n",
    "\0",
    "",
    "2",
    "\\1",
]


def scrambled(text, random):
    words = text.split()
    for _ in range(random.randrange(4)):
        start = random.randrange(len(words) + 1)
        words[start : start + random.randrange(3)] = random.choices(
            WORDS + words, k=random.randrange(3)
        )
    return random.choice([str, str, str.upper, str.lower])(" ".join(words))


def distorted(annotation, random):
    """As it was, or with a polygon that may be thin, crossed, or partly or wholly outside."""
    if random.random() < 0.6:
        return annotation
    centre, reach = random.uniform(-20, 116), random.choice([0, 1, 10, 200])
    polygon = [centre + random.uniform(-reach, reach) for _ in range(2 * random.randrange(6))]
    box = annotation["bbox"] if random.random() < 0.5 else [centre, centre, reach, reach]
    return annotation | {"segmentation": [polygon], "bbox": box}


@pytest.mark.parametrize("seed", range(3))
def test_mutants_are_distinct_repeatable_and_labelled_as_they_say(seed):
    random, kinds = Random(seed), set()
    for index in range(12):
        example = make_example(index, seed=seed)
        instances = Instances(
            {
                "images": [{"id": index, "width": 96, "height": 96}],
                "annotations": [distorted(each, random) for each in example.annotations],
                "categories": [{"id": i, "name": name} for i, name in enumerate(SHAPES, 1)],
            }
        )
        pixels = example.pixels.copy()
        for sample in example.samples:
            parent = replace(sample, question=scrambled(sample.question, random))
            mutants, again = (list(mutate(parent, pixels, instances, seed)) for _ in range(2))
            assert len({mutant.question_id for mutant in mutants}) == len(mutants)
            for mutant, twin in zip(mutants, again, strict=True):
                kinds.add(mutant.mutation["kind"])
                assert replace(mutant, pixels=None) == replace(twin, pixels=None)
                assert np.array_equal(mutant.pixels, twin.pixels)
                assert mutant.parent_id == parent.question_id
                same = normalize_answer(mutant.answers[0]) == normalize_answer(parent.answers[0])
                assert same == (mutant.mutation["effect"] == "keeps")
                if mutant.pixels is None:
                    assert mutant.question != parent.question
                else:
                    assert (mutant.pixels.shape, mutant.pixels.dtype) == (pixels.shape, np.uint8)
                    assert mutant.image_id != parent.image_id
                    assert (mutant.pixels != pixels).any()
        assert (pixels == example.pixels).all()
    assert len(kinds) >= len(KINDS) - 2


def test_a_paraphrase_keeps_every_id_and_answer_and_counts_each_question_once(tmp_path):
    random = Random(0)
    given = [sample for index in range(40) for sample in make_example(index).samples]
    given = [replace(each, question=scrambled(each.question, random)) for each in given]
    random.shuffle(given)
    summary = paraphrase_dataset(given, tmp_path, workers=1)
    pairs = list(zip(given, load(tmp_path / "samples.jsonl"), strict=True))
    for before, after in pairs:
        for field in ("question_id", "image_id", "answers", "program", "parent_id"):
            assert getattr(before, field) == getattr(after, field)
    assert 0 < summary.shifted == sum(before.question != after.question for before, after in pairs)
    assert 0 < summary.unchanged == sum(summary.skips.values()) == len(given) - summary.shifted
