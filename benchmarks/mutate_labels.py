"""How often mutants' labels are right on the shapes world, where every answer can be worked out.

The mutations get the images, the questions' text and the COCO file. The judge gets the scenes too:
it applies the edit to the scene, checks against the pixels that this is what happened, and runs the
mutant's text through the world's parser and executor. Text that does not parse counts as wrong.
"""

import argparse
import colorsys
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

import vqa_mutagen
import vqadata
from benchmarks.harness import print_table
from vqadata import shapes

# The hue, in degrees, at which each name ends.
HUES = {
    "red": 14,
    "orange": 42,
    "yellow": 72,
    "green": 162,
    "cyan": 198,
    "blue": 255,
    "purple": 315,
    "pink": 345,
}
CHANGED = 12  # a difference in some channel above this is an edit


def color_name(pixels):
    """The name of the median of some RGB pixels. It shares nothing with the mutations' naming."""
    hue, saturation, value = colorsys.rgb_to_hsv(*np.median(pixels, axis=0) / 255)
    if saturation < 0.25 or value < 0.2:
        return "black" if value < 0.28 else "gray" if value < 0.7 else "white"
    return next((name for name, end in HUES.items() if hue * 360 < end), "red")


def _mask(annotation):
    counts, size = annotation["segmentation"]["counts"], annotation["segmentation"]["size"]
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order="F")


class Judge:
    """Knows the true answers of a world written by `vqadata.shapes.write_world`."""

    def __init__(self, world):
        self.scenes = json.loads((world / "scenes.json").read_text())["scenes"]
        self.things = {t["annotation_id"]: t for scene in self.scenes for t in scene["objects"]}
        annotations = json.loads((world / "instances.json").read_text())["annotations"]
        self.annotations = {annotation["id"]: annotation for annotation in annotations}

    def answer(self, parent, mutant):
        """The true answer, or why there is none."""
        scene = self.scenes[int(parent.image_id)]
        try:
            if mutant.image != parent.image:
                scene = self._edited(scene, parent, mutant)
            return shapes.answer(mutant.question, scene)
        except ValueError as error:
            return f"({error})"

    def _edited(self, scene, parent, mutant):
        before, after = (np.asarray(Image.open(each.image), int) for each in (parent, mutant))
        changed = np.abs(after - before).max(axis=2) > CHANGED
        edit, objects = mutant.mutation, []
        for thing in scene["objects"]:
            key = thing["annotation_id"]
            mask = _mask(self.annotations[key])
            if key in edit.get("removed", ()):
                if not changed[mask].any():
                    raise ValueError("a removed object is still there")
            elif edit["kind"] in ("invert", "recolor") and changed[mask].mean() > 0.5:
                objects.append(thing | {"color": color_name(after[mask])})
            elif changed[mask].mean() > 0.5:
                raise ValueError("the edit destroyed another object")
            else:
                objects.append(thing)
        if "source" in edit:
            x, y, width, height = map(round, edit["bbox"])
            if not changed[y : y + height, x : x + width].any():
                raise ValueError("nothing was pasted")
            centre = [x + width / 2, y + height / 2, 0]
            objects.append(self.things[edit["source"]] | {"pixel_coords": centre})
        return shapes.scene_of(objects)


def check_labels(folder, images, seed=0, workers=1):
    """For each kind, every mutant with an exact label and the true answer to it."""
    world, out = folder / "world", folder / "mutants"
    shapes.write_world(world, images=images, seed=seed)
    samples = [replace(s, program=None, meta=None) for s in vqadata.load(world / "samples.jsonl")]
    vqa_mutagen.mutate_dataset(
        samples, out, instances=world / "instances.json", seed=seed, workers=workers
    )
    judge, parents = Judge(world), {sample.question_id: sample for sample in samples}
    verdicts = defaultdict(list)
    for mutant in vqadata.load(out / "mutants.jsonl"):
        if mutant.mutation["effect"] != "category":
            truth = judge.answer(parents[mutant.parent_id], mutant)
            verdicts[mutant.mutation["kind"]].append((mutant, truth))
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = check_labels(Path(folder), options.images, options.seed)
    rows = []
    for kind in vqa_mutagen.KINDS:
        pairs = verdicts[kind]
        wrong = [(mutant, truth) for mutant, truth in pairs if mutant.answers != [truth]]
        changes = sum(mutant.mutation["effect"] == "changes" for mutant, _ in pairs)
        share = f"{1 - len(wrong) / len(pairs):.2%}" if pairs else "-"
        rows.append((kind, len(pairs), changes, len(wrong), share))
        for mutant, truth in wrong[:5]:
            print(f"{mutant.question} labelled {mutant.answers[0]}, is {truth}: {mutant.mutation}")
    print_table(("kind", "mutants", "with a new answer", "wrong", "right"), rows)


if __name__ == "__main__":
    main()
