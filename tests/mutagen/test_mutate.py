from dataclasses import dataclass
from random import Random

import numpy as np
import pytest
from PIL import Image

import vqadata
from benchmarks.mutate_labels import check_labels
from tests.mutagen.cases import holding, sample
from vqa_mutagen import KINDS, Edit, EditedImage, mutate
from vqa_mutagen.engine import agreed_answer
from vqa_mutagen.kinds import QUESTION_KINDS


@dataclass(frozen=True)
class Mirror:
    kind = "mirror"

    def __call__(self, case):
        yield Edit("keeps", image=EditedImage("mirror", lambda: case.scene.pixels[:, ::-1]))


def test_labels_are_right_on_the_shapes_world(tmp_path):
    verdicts = check_labels(tmp_path, images=80, seed=11)
    for kind in KINDS:
        right = [mutant.answers == [truth] for mutant, truth in verdicts[kind]]
        assert len(right) > 30, kind
        assert np.mean(right) >= 0.99, kind


def test_a_mutant_drops_what_no_longer_holds():
    stale = {"scores": {"yes": 1.0}, "choices": ["yes", "no"], "meta": {"full": "Yes, it is."}}
    parent = sample("Is it wet?", ["yes"], image="/a.jpg", program=[{}], split="train", **stale)
    (mutant,) = mutate(parent, kinds=["negate"])
    assert (mutant.scores, mutant.choices, mutant.meta, mutant.program) == (None,) * 4
    assert (mutant.parent_id, mutant.image_id, mutant.image) == ("7", "1", "/a.jpg")
    assert (mutant.split, mutant.pixels) == ("train", None)
    assert vqadata.soft_scores(mutant) == {"no": 1}
    assert list(mutate(mutant)) == []


@pytest.mark.parametrize(
    ("answers", "scores", "agreed"),
    [
        (["Two"] * 5 + ["2"] * 4 + ["3"], None, "2"),
        (["yes"] * 8 + ["no"] * 2, None, None),
        (["yes", "no"], None, None),
        (["yes"], {"yes": 1, "no": 0.3}, "yes"),
        (["yes"], {"yes": 1, "no": 0.6}, None),
    ],
)
def test_an_answer_is_certain_when_nine_in_ten_agree(answers, scores, agreed):
    assert agreed_answer(sample("?", answers, scores=scores)) == agreed


def test_a_users_mutation_takes_an_image_in_any_form(tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    for image in (pixels, Image.fromarray(pixels), tmp_path / "a.png"):
        (mutant,) = mutate(sample("Is it wet?"), image, kinds=[Mirror()])
        np.testing.assert_array_equal(mutant.pixels, pixels[:, ::-1])
        assert mutant.image_id != "1"
        assert mutant.mutation == {"kind": "mirror", "effect": "keeps"}


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="uint8"):
        list(mutate(sample("Is it wet?"), np.zeros((3, 8, 8)), kinds=[Mirror()]))
    with pytest.raises(ValueError, match="instances must be"):
        mutate(sample("Is it wet?"), instances=[{"category_id": 1}])
    with pytest.raises(ValueError, match="unknown kind 'flip'"):
        mutate(sample("Is it wet?"), kinds=["flip"])


def test_word_salad_breaks_no_rule():
    words = """is are there the this a any all both of and on in to left same as man 's dog hot
        does have look like not color what how many picture wearing open big one , ? ' İ 7 that
        shown either playing number can taken than more""".split()  # noqa: SIM905
    random, scene, made = Random(0), holding("person", "dog"), 0
    for _ in range(8000):
        opening = random.choice(["", "Is", "Are", "Does", "How many", "What color is", "Has"])
        text = " ".join([opening, *random.choices(words, k=random.randrange(7))])
        parent = sample(text, random.choice(["yes", "no", "2"]))
        for mutant in mutate(parent, instances=scene, kinds=QUESTION_KINDS):
            assert mutant.question != text
            made += 1
    assert made > 1000
