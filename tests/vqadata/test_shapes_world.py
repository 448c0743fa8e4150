"""Scenes, pixels, masks, priors and the files of a world."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqadata
from tests.faults import contents
from vqadata.shapes import COLORS, SHAPES, Priors, execute, make_example, write_world


def decode(annotation):
    counts, size = annotation["segmentation"]["counts"], annotation["segmentation"]["size"]
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order="F")


def answers(priors, keep):
    samples = (s for i in range(250) for s in make_example(i, priors=priors, size=48).samples)
    counts = Counter(sample.answers[0] for sample in samples if keep(sample))
    return {answer: count / counts.total() for answer, count in counts.items()}


def test_the_files_agree_with_each_other(tmp_path):
    assert write_world(tmp_path, images=20, seed=1) == 160
    assert {path.name for path in tmp_path.iterdir()} == {
        ".lock",
        "samples.jsonl",
        "instances.json",
        "scenes.json",
        "images",
    }
    scenes = json.loads((tmp_path / "scenes.json").read_bytes())["scenes"]
    coco = json.loads((tmp_path / "instances.json").read_bytes())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert {a["id"]: (a["image_id"], names[a["category_id"]]) for a in coco["annotations"]} == {
        thing["annotation_id"]: (scene["image_index"], thing["shape"])
        for scene in scenes
        for thing in scene["objects"]
    }
    for sample in vqadata.load(tmp_path / "samples.jsonl"):
        index = int(sample.image_id)
        assert [execute(sample.program, scenes[index])] == sample.answers
        assert Path(sample.image) == tmp_path / "images" / coco["images"][index]["file_name"]
        with Image.open(sample.image) as image:
            assert np.array_equal(image, make_example(index, seed=1).pixels)


@pytest.mark.parametrize("size", [48, 96, 131])
def test_masks_cover_their_objects(size):
    palette = np.array(list(COLORS.values()))
    touching = 0
    for index in range(60):
        pixels, scene, annotations, _ = make_example(index, size=size)
        masks = [decode(annotation) for annotation in annotations]
        assert np.sum(masks, axis=0).max() == 1
        for thing, annotation, mask in zip(scene["objects"], annotations, masks, strict=True):
            rows, columns = np.nonzero(mask)
            box = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            assert annotation["bbox"] == box
            assert annotation["area"] == mask.sum() > thing["pixel_radius"] ** 2
            unshaded = np.median(pixels[mask], axis=0) / 0.87
            assert list(COLORS)[np.abs(palette - unshaded).sum(axis=1).argmin()] == thing["color"]
            touching += (np.roll(mask, 1, axis=0) & np.any(masks, axis=0) & ~mask).any()
    assert touching > 0


def test_relationships_follow_clevrs_definition():
    scene = make_example(4).scene
    places = np.array([thing["3d_coords"] for thing in scene["objects"]])
    for relation, lists in scene["relationships"].items():
        along = places @ scene["directions"][relation]
        assert lists == [np.flatnonzero(along > own).tolist() for own in along]


def test_the_seed_decides_everything(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        write_world(tmp_path / name, images=4, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_priors_steer_the_answers():
    priors = Priors(0.8, dict.fromkeys(SHAPES, "purple"), count=3, yes_no="no")
    assert answers(priors, lambda s: s.meta["family"] == "color")["purple"] > 0.7
    assert answers(priors, lambda s: s.answer_type == "number")["3"] > 0.6
    assert answers(priors, lambda s: s.answer_type == "yes/no")["no"] > 0.8


def test_without_priors_answers_are_spread():
    assert max(answers(Priors(0), lambda s: s.meta["family"] == "color").values()) < 0.17
    assert 0.43 < answers(Priors(0), lambda s: s.answer_type == "yes/no")["no"] < 0.57


def test_every_family_is_asked():
    families = {s.meta["family"] for i in range(30) for s in make_example(i).samples}
    assert families >= {"count", "existence", "color", "shape", "comparison", "spatial"}


def test_a_new_world_replaces_an_old_one_whole(tmp_path):
    write_world(tmp_path / "fresh", images=2, seed=1)
    write_world(tmp_path / "reused", images=5, seed=1)
    write_world(tmp_path / "reused", images=2, seed=1)
    assert contents(tmp_path / "reused") == contents(tmp_path / "fresh")


def test_an_interrupted_run_leaves_the_old_world(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    write_world(tmp_path, images=2)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_world(tmp_path, images=3, progress=interrupt)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("beside_a_world", [False, True])
def test_a_users_files_are_never_replaced(tmp_path, beside_a_world):
    if beside_a_world:
        write_world(tmp_path, images=1)
    (tmp_path / "images").mkdir(exist_ok=True)
    (tmp_path / "images/holiday.jpg").write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="already holds"):
        write_world(tmp_path, images=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("option", [{"images": 0}, {"size": 10}, {"size": 9999}, {"questions": 0}])
def test_bad_options(tmp_path, option):
    with pytest.raises(ValueError, match=f"not {next(iter(option.values()))}"):
        write_world(tmp_path, **option)
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    "option",
    [{"strength": 2}, {"count": 7}, {"yes_no": "maybe"}, {"colors": {"cube": "mauve"}}],
)
def test_bad_priors(option):
    with pytest.raises(ValueError, match=r"must be|unknown"):
        Priors(**option)
