"""COCO files, masks and image files, as they really come."""

import gzip
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from tests.mutagen.pictures import HEIGHT, WIDTH, coco, floor, index, run, thing
from vqa_mutagen.images.files import encode_image, read_image
from vqa_mutagen.images.instances import Instance, Instances
from vqa_mutagen.images.masks import Box, rasterise
from vqa_mutagen.protocol import Skip

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
FRAME = Box(0, 0, WIDTH, HEIGHT)
SQUARE = [10, 10, 40, 10, 40, 40, 10, 40]


def drawn(segmentation):
    region = rasterise(Instance(1, "dog", (0, 0, 1, 1), 1, False, segmentation), FRAME)
    return None if region is None else region.within(FRAME)


def reference(parts, height=HEIGHT, width=WIDTH):
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(parts, height, width))) > 0


@pytest.mark.parametrize(
    "parts",
    [
        [SQUARE],
        [SQUARE, [100.3, 50.7, 150.2, 60.1, 120.9, 99.5]],
        [[200, 150, 300, 150, 300, 260, 200, 260]],
        [[-20, -20, 30, -20, 30, 30, -20, 30]],
    ],
)
def test_polygons_match_pycocotools(parts):
    assert np.array_equal(drawn(parts), reference(parts))


def test_degenerate_parts_are_left_out():
    assert np.array_equal(drawn([[1, 1, 90, 90], [], [*SQUARE, 7]]), reference([SQUARE]))


def test_a_far_vertex_costs_no_more_than_a_near_one():
    assert drawn([[0, 0, 1e15, 0, 0, 1e15]]).all()


def test_both_run_length_forms():
    mask = reference([SQUARE, [100, 5, 230, 60, 120, 170]])
    packed = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    assert np.array_equal(drawn({**packed, "counts": packed["counts"].decode()}), mask)
    flat = mask.ravel(order="F")
    counts = np.diff([0, *np.flatnonzero(flat[1:] != flat[:-1]) + 1, flat.size]).tolist()
    assert np.array_equal(drawn({"size": [HEIGHT, WIDTH], "counts": counts}), mask)
    assert np.array_equal(drawn({"size": ["180", "240"], "counts": [*map(str, counts)]}), mask)


@pytest.mark.parametrize(
    "segmentation",
    [
        [],
        [[]],
        [[5, 5, 5, 5, 5, 5]],
        [[500, 500, 600, 500, 600, 600]],
        [["a"] * 6],
        SQUARE,
        {"size": [HEIGHT, WIDTH], "counts": [5, 10**12]},
        {"size": [HEIGHT, WIDTH], "counts": [HEIGHT * WIDTH]},
        {"size": [3, 3], "counts": [4, 5]},
        {"size": [HEIGHT, WIDTH], "counts": "52"},
        {"size": [HEIGHT, WIDTH], "counts": "o" * 99},
        {"counts": []},
    ],
)
def test_empty_and_invalid_masks(segmentation):
    assert drawn(segmentation) is None


def test_real_masks_match_pycocotools(data):
    instances = Instances(data / "coco/instances.json")
    for record in json.loads((data / "coco/instances.json").read_bytes())["images"][::4]:
        height, width = record["height"], record["width"]
        frame = Box(0, 0, width, height)
        for instance in instances.get(record["id"]).objects:
            if instance.crowd:
                runs = coco_mask.frPyObjects(instance.segmentation, height, width)
                expected = coco_mask.decode(runs) > 0
            else:
                expected = reference(instance.segmentation, height, width)
            region = rasterise(instance, frame)
            mask = region.within(frame) if region else np.zeros_like(expected)
            # Moving a polygon to its crop can tip a vertex that lies on a rounding boundary.
            assert (mask != expected).sum() <= 6 + 0.01 * expected.sum()


@pytest.mark.parametrize(
    "name",
    [1, "1", "000000000001.jpg", "COCO_train2014_000000000001", "COCO_val2014_000000000001.jpg"],
)
def test_2014_and_2017_names(tmp_path, name):
    assert len(index(tmp_path, coco([thing("dog", 5, 5)])).get(name).objects) == 1


def test_bom_gzip_and_ids_as_strings(tmp_path):
    document = coco([thing("dog", 5, 5)])
    clean = index(tmp_path, document).get(1).objects
    document["annotations"][0] |= {"id": "1", "image_id": "1", "category_id": "0"}
    (tmp_path / "other.gz").write_bytes(gzip.compress(json.dumps(document).encode("utf-8-sig")))
    assert Instances(tmp_path / "other.gz").get(1).objects == clean


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"images": []}, "not a COCO instances file"),
        (coco([thing("dog", 5, 5, category_id=99)]), "unlisted category"),
        (coco([], images=(1, 1)), "listed a second time"),
    ],
)
def test_bad_files(tmp_path, document, cause):
    with pytest.raises(ValueError, match=cause):
        index(tmp_path, document)


def test_greyscale_missing_and_corrupt_files(tmp_path):
    Image.fromarray(floor()).convert("L").save(tmp_path / "grey.jpg")
    assert read_image(tmp_path / "grey.jpg").shape == (HEIGHT, WIDTH, 3)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "grey.jpg").read_bytes()[:3000])
    with pytest.raises(Skip, match="corrupt"):
        read_image(tmp_path / "cut.jpg")
    with pytest.raises(Skip, match="missing"):
        read_image(tmp_path / "absent.jpg")


@pytest.mark.parametrize(("suffix", "error"), [(".png", 0), (".jpg", 3)])
def test_encoding_keeps_the_channel_order(tmp_path, suffix, error):
    (tmp_path / "picture").write_bytes(encode_image(floor(), suffix))
    assert np.abs(read_image(tmp_path / "picture") - floor().astype(int)).mean() <= error


def test_an_image_of_another_size_is_skipped(tmp_path):
    dog = [thing("dog", 50, 50)]
    changes, keeps, why = run(
        tmp_path, "remove", dog, "Is there a dog?", "yes", pixels=floor()[:99]
    )
    assert not changes + keeps
    assert "size differs" in why
