"""`add`: what is copied, where it lands, and when the answer is certain."""

import pytest
from PIL import Image

from tests.mutagen.pictures import BLUE, coco, count, index, paint, run, thing

DOGS = [thing("dog", 20, 20), thing("dog", 100, 30)]
LARGE_DOG = thing("dog", 20, 20, size=(50, 50))


def donors(folder, things):
    Image.fromarray(paint(things)).save(folder / "donor.png")
    return index(folder, coco(things)).donors({"1": folder / "donor.png"})


@pytest.mark.parametrize("question", ["How many dogs are there?", "How many red dogs are there?"])
def test_a_count_rises_and_nothing_is_hidden(tmp_path, question):
    things = [*DOGS, thing("bottle", 150, 40, BLUE)]
    for seed in range(5):
        (mutant,), (sham,), _ = run(tmp_path, "add", things, question, "2", seed=seed)
        assert (mutant.answers, sham.answers) == (["3"], ["2"])
        assert count(mutant.pixels) == pytest.approx(2700, abs=120)
        assert count(mutant.pixels, BLUE) == 900
        assert count(sham.pixels) == 1800
        assert count(sham.pixels, BLUE) > 1600


@pytest.mark.parametrize(
    ("question", "old", "new"), [("Is there a dog?", "no", "yes"), ("How many dogs?", "0", "1")]
)
def test_an_absent_category_comes_from_another_image(tmp_path, question, old, new):
    (mutant,), _, _ = run(tmp_path, "add", [], question, old, donors=donors(tmp_path, [LARGE_DOG]))
    assert mutant.answers == [new]
    assert count(mutant.pixels) == pytest.approx(2500, abs=200)


def test_donors_are_whole_and_unhidden(tmp_path):
    cut_off, tiny = thing("dog", 0, 140), thing("dog", 200, 20, size=(5, 5))
    found = donors(tmp_path, [LARGE_DOG, DOGS[1], cut_off, tiny, thing("cat", 110, 40)])
    assert {name: [each.instance.id for each in found[name]] for name in found} == {"dog": [1]}


def test_a_corrupt_donor_is_passed_over(tmp_path):
    found = donors(tmp_path, [LARGE_DOG])
    (tmp_path / "donor.png").write_bytes(b"broken")
    assert "no whole instance" in run(tmp_path, "add", [], "Is there a dog?", "no", donors=found)[2]


@pytest.mark.parametrize(
    ("things", "question", "answer", "cause"),
    [
        (DOGS, "How many dogs are there?", "3", "count differs"),
        (DOGS, "Is there a dog?", "no", "count differs"),
        (DOGS, "How many dogs are on the sofa?", "2", "might not fit"),
        (DOGS, "How many red dogs are there?", "1", "might not fit"),
        ([], "Is there a black dog?", "no", "might not fit"),
        ([thing("dog", 0, 50)], "How many dogs?", "1", "no whole instance"),
        ([thing("dog", 50, 50, (185, 175, 155))], "How many dogs?", "1", "no whole instance"),
        ([thing("dog", 9, 9, size=(220, 160))], "How many dogs?", "1", "no whole instance"),
    ],
)
def test_uncertain_answers_are_skipped(tmp_path, things, question, answer, cause):
    changes, keeps, why = run(tmp_path, "add", things, question, answer)
    assert not changes + keeps
    assert cause in why
