"""Samples, images and annotations in the forms that loaders and labelling tools give them."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from pycocotools.coco import COCO

from tests.mutagen.cases import sample
from tests.mutagen.pictures import HEIGHT, WIDTH, coco, paint, thing
from vqa_mutagen import Instances, mutate, mutate_dataset

DOGS = [thing("dog", 20, 20), thing("dog", 150, 100)]
ASKED = sample("How many dogs?", "2")


def made(*arguments):
    return [
        (m.question_id, m.pixels is not None and m.pixels.tobytes()) for m in mutate(*arguments)
    ]


@pytest.fixture
def expected():
    mutants = made(ASKED, paint(DOGS), Instances(coco(DOGS)))
    assert any(pixels for _, pixels in mutants)
    return mutants


def test_annotations_may_be_a_path_a_dictionary_or_a_coco_object(tmp_path, expected):
    path = tmp_path / "instances.json"
    path.write_text(json.dumps(coco(DOGS)))
    for instances in (path, coco(DOGS), COCO(path)):
        assert made(ASKED, paint(DOGS), instances) == expected
    assert made(ASKED, paint(DOGS), coco(DOGS[:1])) != expected


def test_a_dictionary_may_hold_what_pycocotools_returns():
    (rle,) = mask.frPyObjects(DOGS[0]["segmentation"], HEIGHT, WIDTH)
    dog = thing("dog", 20, 20, segmentation=rle, area=mask.area(rle), bbox=mask.toBbox(rle))
    (instance,) = Instances(coco([dog])).get(1).objects
    assert (instance.segmentation["counts"], instance.area) == (rle["counts"].decode(), 900)


def test_a_sample_may_be_a_row_and_an_image_its_bytes(expected):
    row = {"question_id": 7, "image_id": 1, "question": ASKED.question, "answers": ["2"] * 10}
    picture, file = Image.fromarray(paint(DOGS)), io.BytesIO()
    picture.save(file, "png")
    assert made(row, file.getvalue(), coco(DOGS), np.int64(0)) == expected
    assert (
        made(row | {"image": picture, "scores": None, "meta": "{}", "index": 3}, None, coco(DOGS))
        == expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("How many dogs?",), "a sample must be"),
        (({"question": "How many dogs?"},), "question_id"),
        ((ASKED, paint(DOGS)[::2, ::2], coco(DOGS)), "before resizing"),
        ((ASKED, [1, 2], coco(DOGS)), "uint8"),
        ((ASKED, None, {"annotations": []}), "images"),
    ],
)
def test_what_cannot_be_used_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        made(*arguments)


@pytest.mark.parametrize("licences", [None, [{"id": 0, "name": None, "url": None}]])
def test_optional_fields_may_be_null(licences, expected):
    document = coco([dog | {"area": None, "iscrowd": None} for dog in DOGS])
    document["licenses"] = licences
    document["images"][0] |= {"license": "", "file_name": None}
    assert made(ASKED, paint(DOGS), document) == expected


def test_renumbered_annotations_follow_the_file_name(tmp_path):
    Image.fromarray(paint(DOGS)).save(tmp_path / "yard.png")
    cats = [thing("cat", 90, 60), thing("dog", 90, 130), thing("dog", 180, 20)]
    document = coco([dog | {"image_id": 2} for dog in DOGS] + cats, images=(1, 2))
    document["images"][0]["file_name"] = "porch.png"
    document["images"][1]["file_name"] = "JPEGImages\\yard.jpg"
    (tmp_path / "instances.json").write_text(json.dumps(document))
    asked = sample("How many dogs?", "2", image=str(tmp_path / "yard.png"))
    mutate_dataset([asked], tmp_path / "out", instances=tmp_path / "instances.json", kinds="remove")
    lines = (tmp_path / "out/mutants.jsonl").read_text().splitlines()
    removed = {number for line in lines for number in json.loads(line)["mutation"]["removed"]}
    assert removed in ({1}, {2}, {1, 2})
    assert Instances(document).get("1", "street.png") is None
