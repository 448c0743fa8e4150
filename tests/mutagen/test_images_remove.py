"""`remove`, its shams and its two inpainters."""

import numpy as np
import pytest

from tests.mutagen.pictures import BLUE, GREEN, count, floor, inside, paint, run, thing
from vqa_mutagen.images import texture
from vqa_mutagen.images.masks import Box, Region
from vqa_mutagen.images.remove import Remove

DOGS = [thing("dog", 20, 20), thing("dog", 100, 30), thing("dog", 180, 120)]


def test_a_count_falls_by_the_number_removed(tmp_path):
    answers = set()
    for seed in range(12):
        (mutant,), _, _ = run(tmp_path, "remove", DOGS, "How many dogs are there?", "3", seed=seed)
        left = int(mutant.answers[0])
        assert count(mutant.pixels) == 900 * left
        assert len(mutant.mutation["removed"]) == 3 - left
        answers.add(left)
    assert answers == {0, 1, 2}


def test_each_change_has_a_sham_of_the_same_size(tmp_path):
    (real,), (sham,), _ = run(tmp_path, "remove", DOGS, "How many dogs are there?", "3")
    assert (sham.answers, sham.mutation["sham"]) == (["3"], True)
    assert count(sham.pixels) == 2700
    edited = [(each.pixels != paint(DOGS)).any(axis=2).sum() for each in (real, sham)]
    assert edited[1] == pytest.approx(edited[0], rel=0.1)


def test_yes_becomes_no_only_when_all_go(tmp_path):
    (gone,), keeps, _ = run(tmp_path, "remove", DOGS, "Is there a dog?", "yes")
    assert (gone.answers, count(gone.pixels)) == (["no"], 0)
    (partial,) = [mutant for mutant in keeps if mutant.mutation["removed"]]
    assert partial.answers == ["yes"]
    assert 0 < count(partial.pixels) < 2700


def test_a_description_that_only_some_fit_needs_all_gone(tmp_path):
    (mutant,), _, _ = run(tmp_path, "remove", DOGS, "How many dogs are sitting?", "2")
    assert (mutant.answers, count(mutant.pixels)) == (["0"], 0)


def test_an_irrelevant_object_goes_and_the_answers_stay(tmp_path):
    things, answers = [DOGS[0], thing("bottle", 150, 90, BLUE)], ["red"] * 6 + ["pink"] * 4
    changes, (mutant,), _ = run(tmp_path, "remove", things, "What color is the dog?", answers)
    assert not changes
    assert (mutant.answers, count(mutant.pixels), count(mutant.pixels, BLUE)) == (answers, 900, 0)


@pytest.mark.parametrize(
    ("question", "answer"),
    [("What is on the floor?", "bottles"), ("How many containers are there?", "2")],
)
def test_what_the_answer_may_rest_on_stays(tmp_path, question, answer):
    bottles = [thing("bottle", 20, 20, size=(20, 20)), thing("bottle", 150, 90)]
    assert run(tmp_path, "remove", bottles, question, answer)[:2] == ([], [])


@pytest.mark.parametrize(
    ("things", "question", "answer", "cause"),
    [
        (DOGS, "How many dogs are there?", "4", "count differs"),
        (DOGS, "How many dogs are there?", ["3"] * 6 + ["2"] * 4, "disagree"),
        ([thing("dog", 9, 9, iscrowd=1)], "How many dogs are there?", "1", "crowd"),
        ([thing("dog", 9, 9, segmentation=[])], "Is there a dog?", "yes", "invalid mask"),
        ([thing("dog", 9, 9, size=(200, 150))], "Is there a dog?", "yes", "most of the image"),
        ([thing("car", 9, 9), thing("truck", 99, 9)], "Is there a car?", "yes", "look-alike"),
        ([], "Is there a dog?", "yes", "not annotated"),
        (DOGS, "Is there a dog behind the small dog?", "yes", "one instance by another"),
    ],
)
def test_uncertain_answers_are_skipped(tmp_path, things, question, answer, cause):
    changes, _, why = run(tmp_path, "remove", things, question, answer)
    assert not changes
    assert cause in why


def test_a_sliver_beside_a_hole_is_never_left_alone(tmp_path):
    things = [thing("dog", 20, 20, size=(50, 50)), thing("dog", 71, 20, size=(12, 50))]
    for seed in range(8):
        (mutant,), _, _ = run(tmp_path, "remove", things, "How many dogs?", "2", seed=seed)
        assert 2 in mutant.mutation["removed"]


def test_the_hole_hides_the_outline_and_spares_a_neighbour(tmp_path):
    triangle = thing("dog", 60, 60, size=(40, 40), segmentation=[[60, 60, 100, 60, 60, 100]])
    things = [triangle, thing("cat", 90, 90, BLUE)]
    (mutant,), _, _ = run(tmp_path, "remove", things, "Is there a dog?", "yes")
    assert count(mutant.pixels) == 0  # painted over its whole box, and annotated on half of it
    assert np.array_equal(inside(mutant.pixels, things[1]), inside(paint(things), things[1]))


def test_what_is_worn_goes_along_and_a_table_is_continued(tmp_path):
    table = thing("dining table", 10, 10, GREEN, size=(150, 150))
    things = [table, thing("person", 60, 60), thing("tie", 70, 70, BLUE, size=(6, 12))]
    (mutant,), _, _ = run(tmp_path, "remove", things, "Is there a person?", "yes")
    assert mutant.mutation["removed"] == [2, 3]
    assert count(inside(mutant.pixels, things[1]), GREEN) == 900


def filled(pixels, box, avoid=False):
    pixels = pixels.copy()
    pixels[box.slices] = 255
    texture.fill(pixels, Region.filling(box), lambda area: np.full(area.bbox[:1:-1], avoid))
    return pixels[box.slices]


def test_a_large_hole_gets_texture_and_continues_a_horizon():
    pixels = floor()
    pixels[:90] -= 80
    result = filled(pixels, Box(70, 40, 170, 140))[..., 0]
    assert result[:40].mean() == pytest.approx(90, abs=6)
    assert result[60:].mean() == pytest.approx(170, abs=6)
    assert np.diff(result[60:].astype(int)).std() > 0.7 * np.diff(pixels[99:, :, 0] * 1.0).std()


@pytest.mark.parametrize(
    "box", [Box(0, 0, 1, 1), Box(0, 0, 240, 30), Box(200, 100, 240, 180), Box(3, 3, 237, 177)]
)
def test_holes_at_borders_and_with_no_room_for_patches(box):
    assert np.median(filled(floor(), box)[..., 0]) == pytest.approx(170, abs=60)


def test_a_hole_with_nothing_to_copy_takes_the_colour_around_it():
    assert np.median(filled(floor(), Box(50, 50, 90, 90), True)[..., 0]) == pytest.approx(
        170, abs=9
    )


def lama_file(folder, side, gain, channels=3):
    """A model in LaMa's convention that paints holes blue."""
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        lama (float[batch, 1, {side}] mask, float[batch, {channels}, {side}] image)
            => (float[batch, 3, {side}] output) {{
            blue = Constant <value = float[1, 3, 1, 1] {{0, 0, 1}}> ()
            gain = Constant <value = float {{{gain}}}> ()
            paint = Mul(mask, blue)
            sum = Add(image, paint)
            output = Mul(sum, gain)
        }}""")
    onnx.save(model, folder / "lama.onnx")
    return str(folder / "lama.onnx")


@pytest.mark.parametrize(("side", "gain"), [("512, 512", 255), ("height, width", 1)])
def test_a_learned_inpainter_fills_the_hole_and_its_sham(tmp_path, side, gain):
    remove = Remove(lama_file(tmp_path, side, gain))
    (real,), (sham,), _ = run(tmp_path, remove, DOGS[:1], "Is there a dog?", "yes")
    assert (inside(real.pixels, DOGS[0]) == (0, 0, 255)).all()
    for mutant in (real, sham):
        changed = (mutant.pixels != paint(DOGS[:1])).any(axis=2)
        assert changed.sum() == np.prod(mutant.mutation["holes"][0][2:])


def test_a_hub_name(tmp_path, monkeypatch):
    asked, path = [], lama_file(tmp_path, "64, 64", 255)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name: asked.append(name) or path)
    Remove("owner/lama")
    Remove("owner/lama/small/other.onnx")
    assert asked == [("owner/lama", "lama_fp32.onnx"), ("owner/lama", "small/other.onnx")]


def test_bad_inpainters(tmp_path):
    with pytest.raises(ValueError, match="must take an image"):
        Remove(lama_file(tmp_path, "64, 64", 1, channels=1))
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(ValueError, match="not an ONNX model"):
        Remove(str(tmp_path / "text.onnx"))
    with pytest.raises(ValueError, match="neither a file nor a hub name"):
        Remove(str(tmp_path / "absent.onnx"))


@pytest.mark.parametrize(
    ("category", "question", "answer"),
    [
        ("person", "How many people live in this flat?", "2"),
        ("person", "How many people is the cake for?", "2"),
        ("person", "How many people does the van seat?", "2"),
        ("dog", "How many dogs are identical?", "2"),
        ("dog", "Is a dog a pet?", "yes"),
        ("bottle", "Is a bottle needed?", "yes"),
        ("car", "How many cars does that train pull?", "2"),
    ],
)
def test_a_count_that_agrees_by_chance_is_not_lowered(tmp_path, category, question, answer):
    things = [thing(category, 20, 20), thing(category, 150, 100)]
    assert run(tmp_path, "remove", things, f"Is there a {category}?", "yes")[0]
    assert run(tmp_path, "remove", things, question, answer)[0] == []
