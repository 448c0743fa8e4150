"""Colour naming, `invert` and `recolor`."""

import numpy as np
import pytest
from PIL import ImageColor

from tests.mutagen.pictures import BLUE, GREEN, RED, count, inside, paint, run, thing
from vqa_mutagen.images.colors import name_color

CAR = thing("car", 50, 50)
ASK = "What color is the car?"


@pytest.mark.parametrize(
    ("css", "name"),
    [
        *((name, name) for name in ("red", "yellow", "green", "cyan", "blue", "gray", "black")),
        ("darkorange", "orange"),
        ("saddlebrown", "brown"),
        ("hotpink", "pink"),
        ("darkviolet", "purple"),
        ("navy", "blue"),
        ("snow", "white"),
        *((name, None) for name in ("teal", "olive", "magenta", "darkgray", "tan")),
    ],
)
def test_names(css, name):
    assert name_color(np.full((4, 4, 3), ImageColor.getrgb(css), np.uint8)) == name


def test_two_colours_have_no_one_name():
    assert name_color(np.array([RED] * 6 + [BLUE] * 4, np.uint8)) is None


@pytest.mark.parametrize(
    ("color", "old", "new"),
    [(RED, "red", "cyan"), (BLUE, "blue", "yellow"), ((9, 9, 9), "black", "white")],
)
def test_inversion_touches_only_the_subject(tmp_path, color, old, new):
    things = [thing("car", 50, 50, color), thing("dog", 150, 50, color)]
    (mutant,), _, _ = run(tmp_path, "invert", things, ASK, old)
    expected = paint(things)
    expected[50:80, 50:80] = 255 - expected[50:80, 50:80]
    assert mutant.answers == [new]
    assert np.array_equal(mutant.pixels, expected)


@pytest.mark.parametrize(
    ("color", "old", "cause"),
    [((140, 140, 140), "grey", "unchanged"), (GREEN, "green", "no clear name")],
)
def test_inversions_without_a_new_name(tmp_path, color, old, cause):
    changes, _, why = run(tmp_path, "invert", [thing("car", 50, 50, color)], ASK, old)
    assert not changes
    assert cause in why


@pytest.mark.parametrize(("color", "old"), [(RED, "red"), ((245, 245, 245), "white")])
def test_recolouring_keeps_the_shading_and_the_rest(tmp_path, color, old):
    things, answers = [thing("car", 50, 50, color), thing("dog", 150, 50, color)], set()
    for seed in range(25):
        (mutant,), _, _ = run(tmp_path, "recolor", things, ASK, old, seed=seed)
        car = inside(mutant.pixels, CAR)
        assert [name_color(car)] == mutant.answers
        assert car[:, 0].max() < car[:, 15].max() < car[:, -1].max()
        assert np.array_equal(mutant.pixels[:, 90:], paint(things)[:, 90:])
        answers.update(mutant.answers)
    assert len(answers) >= 6
    assert old not in answers


def test_of_several_instances_those_of_the_answers_colour_change(tmp_path):
    things = [thing("car", 150, 50, BLUE), CAR]
    (mutant,), _, _ = run(tmp_path, "recolor", things, "What color is the parked car?", "red")
    assert (mutant.mutation["instances"], count(mutant.pixels)) == ([2], 0)


def test_a_claimed_colour_is_taken_away_or_given(tmp_path):
    (mutant,), _, _ = run(tmp_path, "recolor", [CAR], "Is the car red?", "yes")
    assert (mutant.answers, count(mutant.pixels)) == (["no"], 0)
    (mutant,), _, _ = run(tmp_path, "recolor", [CAR], "Is the car green?", "no")
    assert (mutant.answers, name_color(inside(mutant.pixels, CAR))) == (["yes"], "green")


def test_one_of_two_colours_changes(tmp_path):
    pixels = paint([CAR, thing("car", 50, 50, (250, 250, 250), size=(30, 15))])
    (mutant,), _, _ = run(tmp_path, "recolor", [CAR], ASK, "white and red", pixels=pixels)
    assert mutant.answers == [f"white and {name_color(mutant.pixels[65:80, 50:80])}"]
    assert np.array_equal(mutant.pixels[:65], pixels[:65])
    assert not run(tmp_path, "invert", [CAR], ASK, "white and red", pixels=pixels)[0]


def test_clothes_change_on_their_wearer_alone(tmp_path):
    things = [thing("person", 50, 50, BLUE, size=(30, 90)), thing("car", 150, 50)]
    pixels, question = paint([*things, CAR]), "What color is the man's shirt?"
    (mutant,), _, _ = run(tmp_path, "recolor", things, question, "red", pixels=pixels)
    assert [name_color(inside(mutant.pixels, CAR))] == mutant.answers
    assert np.array_equal(mutant.pixels[80:], pixels[80:])
    assert count(mutant.pixels) == 900


def test_an_unannotated_subject_is_found_by_its_hue(tmp_path):
    pixels = paint([CAR, thing("dog", 150, 50, GREEN)])
    (mutant,), _, _ = run(tmp_path, "recolor", [], "What color is the door?", "red", pixels=pixels)
    assert [name_color(inside(mutant.pixels, CAR))] == mutant.answers
    assert np.array_equal(mutant.pixels[:, 90:], pixels[:, 90:])


@pytest.mark.parametrize("kind", ["invert", "recolor"])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (ASK, "blue"),
        (ASK, "blue green"),
        (ASK, ["red"] * 6 + ["orange"] * 4),
        ("What color is the car next to the red door?", "red"),
        ("What color should the car be?", "red"),
        ("Is the car red or blue?", "red"),
        ("Is the dog in the car red?", "yes"),
        ("What color is the car's roof?", "white"),
    ],
)
def test_uncertain_answers_are_skipped(tmp_path, kind, question, answer):
    changes, keeps, why = run(tmp_path, kind, [CAR], question, answer)
    assert not changes + keeps
    assert why
