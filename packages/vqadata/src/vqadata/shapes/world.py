"""Generates the world's examples, and writes them as a dataset."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vqadata.files import PathLike, claim_folder
from vqadata.sample import Sample
from vqadata.samplefile import save
from vqadata.shapes.questions import random_questions
from vqadata.shapes.render import render
from vqadata.shapes.scenes import MAX_OBJECTS, SHAPES, Priors, random_scene

MIN_SIZE, MAX_SIZE = 48, 512
MAX_QUESTIONS = 50
FORMAT_VERSION = 1

_DEFAULT_PRIORS = Priors()
_OUTPUTS = ("samples.jsonl", "instances.json", "images", "scenes.json")
_SIGNATURE = b'{"info":{"description":"vqadata shapes world"'
_LICENSE = {
    "id": 1,
    "name": "No known copyright restrictions",
    "url": "http://flickr.com/commons/usage/",
}


class Example(NamedTuple):
    """One image: RGB pixels, its CLEVR scene, its COCO annotations and its questions."""

    pixels: NDArray[np.uint8]
    scene: dict[str, Any]
    annotations: list[dict[str, Any]]
    samples: list[Sample]


def make_example(
    index: int,
    *,
    seed: int = 0,
    questions: int = 8,
    size: int = 96,
    priors: Priors = _DEFAULT_PRIORS,
) -> Example:
    """Image `index` of a world, in memory. It does not depend on any other image."""
    _check_settings(questions, size)
    rng = Random(f"{seed}/{index}")
    scene = {
        "split": "train",
        "image_index": index,
        "image_filename": _file_name(index),
        **random_scene(rng, priors, size),
    }
    pixels, labels = render(scene, rng, size)
    annotations = []
    for number, thing in enumerate(scene["objects"]):
        thing["annotation_id"] = index * MAX_OBJECTS + number + 1
        annotations.append(
            {
                "id": thing["annotation_id"],
                "image_id": index,
                "category_id": SHAPES.index(thing["shape"]) + 1,
                "iscrowd": 0,
                **_coco_mask(labels == number),
            }
        )
    samples = [
        Sample(
            str(index * 1000 + number),
            str(index),
            asked.text,
            [asked.answer],
            meta={"family": asked.family},
            program=asked.program,
        )
        for number, asked in enumerate(random_questions(scene, rng, priors, questions, size))
    ]
    return Example(pixels, scene, annotations, samples)


def _check_settings(questions: int, size: int) -> None:
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise ValueError(f"size must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {size}")
    if not 1 <= questions <= MAX_QUESTIONS:
        raise ValueError(f"an image has from 1 to {MAX_QUESTIONS} questions, not {questions}")


def _file_name(index: int) -> str:
    return f"shapes_{index:06d}.png"


def _coco_mask(mask: NDArray[np.bool_]) -> dict[str, Any]:
    """Run lengths go down the columns and begin with background, as does the image's corner."""
    flat = mask.ravel(order="F")
    edges = [0, *(np.flatnonzero(flat[1:] != flat[:-1]) + 1).tolist(), flat.size]
    counts = [end - start for start, end in itertools.pairwise(edges)]
    rows = np.flatnonzero(mask.any(axis=1)).tolist()
    left, right = edges[1] // len(mask), (edges[-2] - 1) // len(mask)
    return {
        "segmentation": {"size": list(mask.shape), "counts": counts},
        "area": sum(counts[1::2]),
        "bbox": [left, rows[0], right - left + 1, rows[-1] - rows[0] + 1],
    }


def write_world(
    out: PathLike,
    *,
    images: int = 1000,
    seed: int = 0,
    questions: int = 8,
    size: int = 96,
    priors: Priors = _DEFAULT_PRIORS,
    progress: Callable[[int], object] | None = None,
) -> int:
    """Writes samples.jsonl, instances.json (COCO), scenes.json (CLEVR) and images/ under `out`.

    Returns the number of questions. An earlier world in `out` with the same seed, priors and size
    is replaced once the new one is complete; any other files of those names are refused.
    `progress(1)` is called after each image.
    """
    if images < 1:
        raise ValueError(f"a world needs at least one image, not {images}")
    out = Path(out).absolute()
    _check_settings(questions, size)
    info = {
        "description": "vqadata shapes world",
        "version": FORMAT_VERSION,
        "seed": seed,
        "priors": priors,
    }

    def examples() -> Iterator[Example]:
        for index in range(images):
            yield make_example(index, seed=seed, questions=questions, size=size, priors=priors)
            if progress:
                progress(1)

    with claim_folder(out), _stage(out) as stage:
        _refuse_other_files(out)
        _refuse_other_world(out, info, size)
        total = save(_write_examples(stage, examples(), info), stage / "samples.jsonl")
        # The samples leave first and arrive last, so they never stand beside another world's files.
        for name in _OUTPUTS:
            if (out / name).exists():
                (out / name).rename(stage / f"old-{name}")
        for name in reversed(_OUTPUTS):
            (stage / name).rename(out / name)
    return total


@contextmanager
def _stage(out: Path) -> Iterator[Path]:
    """An empty hidden folder, in place of the one that a killed run left."""
    stage = out / ".partial-world"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage)


def _refuse_other_world(out: Path, info: dict[str, Any], size: int) -> None:
    """Splits and mutants of the old world would lead to the new one's images, which share names."""
    first = out / "images" / _file_name(0)
    if not first.exists():
        return
    header = msgspec.json.encode({"info": info}).removesuffix(b"}")
    with (out / "scenes.json").open("rb") as scenes, Image.open(first) as image:
        if scenes.read(len(header)) != header or image.width != size:
            raise ValueError(
                f"{out} holds a world with another seed, size or priors; "
                "choose another folder, or delete that one"
            )


def _refuse_other_files(out: Path) -> None:
    taken = [name for name in _OUTPUTS if (out / name).exists()]
    if "scenes.json" in taken:
        with (out / "scenes.json").open("rb") as file:
            ours = file.read(len(_SIGNATURE)) == _SIGNATURE
        if ours and all(path.match("shapes_*.png") for path in (out / "images").glob("*")):
            return
    if taken:
        raise ValueError(
            f"{out} already holds {', '.join(taken)}, and not from a shapes world alone; "
            "choose another folder"
        )


def _write_examples(
    folder: Path, examples: Iterator[Example], info: dict[str, Any]
) -> Iterator[Sample]:
    """Streams everything but the samples into `folder`, and yields those."""
    (folder / "images").mkdir()
    categories = [
        {"id": number, "name": shape, "supercategory": "shape"}
        for number, shape in enumerate(SHAPES, 1)
    ]
    with (
        (folder / "scenes.json").open("wb") as scenes,
        (folder / "instances.json").open("wb") as instances,
    ):
        _open_list(scenes, {"info": info}, "scenes")
        header = {"info": info, "licenses": [_LICENSE], "categories": categories}
        _open_list(instances, header, "annotations")
        for index, example in enumerate(examples):
            path = folder / "images" / _file_name(index)
            Image.fromarray(example.pixels).save(path, compress_level=1)
            _append(scenes, [example.scene], first=index == 0)
            _append(instances, example.annotations, first=index == 0)
            image = str(path)
            yield from (msgspec.structs.replace(sample, image=image) for sample in example.samples)
        scenes.write(b"]}\n")
        instances.write(b'],"images":[')
        size = {"width": len(example.pixels), "height": len(example.pixels)}
        for number in range(index + 1):
            record = {"id": number, "file_name": _file_name(number), **size, "license": 1}
            _append(instances, [record], first=number == 0)
        instances.write(b"]}\n")


def _open_list(file: BinaryIO, header: dict[str, Any], key: str) -> None:
    file.write(msgspec.json.encode({**header, key: []}).removesuffix(b"]}"))


def _append(file: BinaryIO, records: list[dict[str, Any]], *, first: bool) -> None:
    file.write((b"\n" if first else b",\n") + msgspec.json.encode(records)[1:-1])
