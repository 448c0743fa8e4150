"""Small painted photographs with COCO annotations, for the tests of image mutations."""

import json

import numpy as np

from vqa_mutagen.engine import apply
from vqa_mutagen.images.instances import Instances
from vqa_mutagen.kinds import resolve
from vqa_mutagen.protocol import Scene, Skip
from vqadata import Sample

HEIGHT, WIDTH = 180, 240
CATEGORIES = ("dog", "cat", "car", "truck", "person", "tie", "bottle", "dining table")
RED, BLUE, GREEN = (210, 30, 30), (30, 60, 210), (40, 160, 50)


def floor():
    """Sand-coloured noise."""
    noise = np.random.default_rng(0).normal(0, 12, (HEIGHT, WIDTH, 1))
    return (np.array([170, 160, 140]) + noise).astype(np.uint8)


def thing(category, x, y, color=RED, size=(30, 30), **fields):
    """A shaded rectangle's annotation."""
    right, bottom = x + size[0], y + size[1]
    outline = [x, y, right, y, right, bottom, x, bottom]
    return {
        "category_id": CATEGORIES.index(category),
        "image_id": 1,
        "bbox": [x, y, *size],
        "area": size[0] * size[1],
        "segmentation": [outline],
        "color": color,
        **fields,
    }


def coco(things, images=(1,)):
    return {
        "images": [{"id": number, "width": WIDTH, "height": HEIGHT} for number in images],
        "annotations": [{"id": number, **each} for number, each in enumerate(things, 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CATEGORIES)],
    }


def paint(things):
    pixels = floor()
    for each in things:
        x, y, width, height = each["bbox"]
        patch = pixels[y : y + height, x : x + width]
        patch[:] = np.linspace(0.8, 1, patch.shape[1])[:, None] * each["color"]
    return pixels


def inside(pixels, each):
    x, y, width, height = each["bbox"]
    return pixels[y : y + height, x : x + width]


def count(pixels, color=RED):
    """How many pixels are near a thing's colour."""
    return int((np.abs(pixels - 0.9 * np.array(color)).max(axis=-1) < 45).sum())


def index(folder, document):
    (folder / "instances.json").write_text(json.dumps(document))
    return Instances(folder / "instances.json")


def run(folder, kind, things, question, answer, *, seed=0, pixels=None, donors=None):
    """The mutants that change the answer, those that keep it, and the reasons for skipping."""
    pixels = paint(things) if pixels is None else pixels
    scene = Scene(lambda: pixels, index(folder, coco(things)).get(1), donors)
    sample = Sample("1", "1", question, [answer] if isinstance(answer, str) else answer)
    changes, keeps, reasons = [], [], []
    for _, outcome in apply(resolve([kind]), sample, scene, seed):
        if isinstance(outcome, Skip):
            reasons.append(str(outcome))
        else:
            (changes if outcome.mutation["effect"] == "changes" else keeps).append(outcome)
    return changes, keeps, " | ".join(reasons)
