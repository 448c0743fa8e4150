"""Image mutation against a plain pycocotools and `cv2.inpaint` loop that makes the same edits.

Our time covers the whole run: reading the questions, choosing and checking each edit, the images,
mutants.jsonl and the report. The loop is handed the finished list of edits, decodes each image
once, and writes only images.
"""

import contextlib
import io
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed
from pycocotools.coco import COCO

import vqa_mutagen
import vqadata
from benchmarks.harness import duration, peak_megabytes, print_table, race, require_data
from vqadata import shapes

IMAGE_KINDS = ("remove", "add", "invert", "recolor")


def ours(data, instances, folder, kinds=("remove",), workers=1):
    out = Path(tempfile.mkdtemp(dir=folder))
    vqa_mutagen.mutate_dataset(data, out, instances=instances, kinds=kinds, workers=workers)
    return out


def edits_made(data, out):
    """For each source image, the details of every distinct picture made from it."""
    parents = {sample.question_id: sample for sample in vqadata.load(data)}
    edits = defaultdict(dict)
    for mutant in vqadata.load(out / "mutants.jsonl"):
        parent = parents[mutant.parent_id]
        key = int(parent.image_id), parent.image
        edits[key][Path(mutant.image).name] = mutant.mutation
    return list(edits.items())


def plain_loop(edits, instances, out, outlines):
    """With `outlines`, it inpaints only the dilated masks: less work, and a telltale shape."""
    cv2.setNumThreads(1)
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(instances)
    for (image_id, path), pictures in edits:
        image = cv2.imread(path)
        for name, edit in pictures.items():
            hole = np.zeros(image.shape[:2], np.uint8)
            if outlines and edit["removed"]:
                for annotation in coco.loadAnns(edit["removed"]):
                    hole |= coco.annToMask(annotation)
                hole = cv2.dilate(hole, np.ones((5, 5), np.uint8))
            else:
                for x, y, width, height in edit["holes"]:
                    hole[y : y + height, x : x + width] = 1
                for annotation in coco.imgToAnns[image_id]:
                    if _spared(annotation, edit):
                        hole[coco.annToMask(annotation) > 0] = 0
            cv2.imwrite(str(out / name), cv2.inpaint(image, hole, 3, cv2.INPAINT_TELEA))


def _spared(annotation, edit):
    """Whether it reaches into a hole, and is neither removed nor the table under what is."""
    x, y, width, height = annotation["bbox"]
    shares = [
        max(min(x + width, u + w) - max(x, u), 0) * max(min(y + height, v + h) - max(y, v), 0)
        for u, v, w, h in edit["holes"]
    ]
    hole = sum(w * h for _, _, w, h in edit["holes"])
    beneath = sum(shares) > 0.9 * hole and annotation["area"] > 2 * hole
    return any(shares) and not beneath and annotation["id"] not in edit["removed"]


def peer(edits, instances, folder, workers, outlines=False):
    out = Path(tempfile.mkdtemp(dir=folder))
    loop = delayed(plain_loop)
    # With our runner's settings, joblib keeps one started pool for all the contenders.
    parallel = Parallel(workers, max_nbytes=None)
    parallel(loop(edits[i::workers], instances, out, outlines) for i in range(workers))


def compare(name, data, instances, folder, workers):
    edits = edits_made(data, ours(data, instances, folder, workers=workers))
    plain = partial(peer, edits, instances, folder, workers)
    contenders = {
        "ours": partial(ours, data, instances, folder, workers=workers),
        "same": plain,
        "outlines": partial(plain, outlines=True),
    }
    times = race(contenders, warm_up=False)
    others = (
        f"{duration(times[k])} ({times[k] / times['ours']:.1f}×)" for k in ("same", "outlines")
    )
    return name, workers, sum(len(made) for _, made in edits), duration(times["ours"]), *others


def prepare(world):
    files = world / "samples.jsonl", world / "instances.json", world.parent
    return partial(ours, *files, kinds=IMAGE_KINDS)


def main():
    cv2.setNumThreads(1)
    coco = require_data() / "coco"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        files = coco / "questions.jsonl", coco / "instances.json"
        print_table(
            ("Data", "Cores", "Pictures", "Ours", "Plain loop", "Plain loop, outlines only"),
            (compare("COCO sample", *files, folder, workers) for workers in (1, 2)),
        )
        rows = []
        for images in (60, 600):
            shapes.write_world(folder / "world", images=images, size=256, questions=2)
            rows.append((images, f"{peak_megabytes(prepare, folder / 'world'):.0f} MB"))
        print_table(("Shapes images of 256×256", "Peak memory, all image kinds"), rows)


if __name__ == "__main__":
    main()
