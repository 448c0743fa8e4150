"""Mutants of one sample, in memory."""

from __future__ import annotations  # else `inspect.signature` needs the names imported for types

import io
import json
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from vqa_mutagen.engine import Mutant, apply
from vqa_mutagen.images.instances import ImageInstances, Instances, Source
from vqa_mutagen.kinds import KINDS, QUESTION_KINDS, resolve
from vqa_mutagen.protocol import Mutation, Pixels, Scene, Skip
from vqadata import Sample

if TYPE_CHECKING:
    from PIL.Image import Image
    from pycocotools.coco import COCO

    ImageLike = str | os.PathLike[str] | bytes | Image | Pixels

_last_indexed: tuple[Mapping[str, Any], Instances] | None = None


def mutate(
    sample: Sample | Mapping[str, Any],
    image: ImageLike | None = None,
    instances: Instances | ImageInstances | Source | COCO | None = None,
    seed: int = 0,
    *,
    kinds: Iterable[str | Mutation] | None = None,
) -> Iterator[Mutant]:
    """Yields the sample's mutants. Nothing is written, and the arguments are left as they are.

    Args:
        sample: a `Sample`, or a dictionary with the keys of a sample file's line.
        image: a path, a file's bytes, a Pillow image, or a uint8 array or tensor of shape
            (height, width, 3), at the size that was annotated. By default, the sample's own.
        instances: the annotations of a dataset (an `Instances`, a COCO file's path, its
            dictionary or pycocotools' `COCO`) or of this image. Without them, only the question
            is mutated. A dictionary is indexed once, and later changes to it are not seen.
        kinds: names from `KINDS`, or mutations. By default, all that the arguments allow.
    """
    if not isinstance(sample, Sample):
        sample, own = _from_row(sample)
        image = own if image is None else image
    source = sample.image if image is None else image
    known = _annotations(instances, sample)
    if kinds is None:
        kinds = KINDS if known else QUESTION_KINDS
    scene = Scene(partial(_decode_as_annotated, source, known), known)
    outcomes = apply(resolve(kinds), sample, scene, operator.index(seed))
    return (outcome for _, outcome in outcomes if isinstance(outcome, Mutant))


def _from_row(row: Mapping[str, Any]) -> tuple[Sample, Any]:
    """The sample, and its image, which a Hugging Face dataset holds in place of a path."""
    if not isinstance(row, Mapping):
        raise ValueError(f"a sample must be a vqadata.Sample or a dictionary; got {type(row)}")
    fields = {key: row[key] for key in Sample.__struct_fields__ if row.get(key) is not None}
    fields |= {key: str(fields[key]) for key in ("question_id", "image_id") if key in fields}
    for key in ("meta", "scores", "program", "mutation"):
        if isinstance(fields.get(key), str):  # as the Hugging Face export holds them
            fields[key] = json.loads(fields[key])
    image = fields.pop("image", None)
    if isinstance(image, str | os.PathLike):
        fields["image"] = os.fspath(image)
    try:
        return msgspec.convert(fields, Sample), image
    except msgspec.ValidationError as error:
        raise ValueError(f"the dictionary is not a sample: {error}") from None


def _annotations(given: object, sample: Sample) -> ImageInstances | None:
    global _last_indexed
    if isinstance(given, ImageInstances | None):
        return given
    given = getattr(given, "dataset", given)
    if isinstance(given, str | os.PathLike):
        given = _index(os.path.realpath(given), os.path.getmtime(given))  # noqa: PTH204
    elif isinstance(given, Mapping):
        if (last := _last_indexed) is None or last[0] is not given:
            last = _last_indexed = given, Instances(given)
        given = last[1]
    if not isinstance(given, Instances):
        raise ValueError(
            "instances must be an Instances, a COCO file's path, its whole dictionary or "
            f"pycocotools' COCO, which name the categories; got {type(given)}"
        )
    return given.get(sample.image_id, sample.image)


@lru_cache(maxsize=2)
def _index(path: str, modified: float) -> Instances:
    return Instances(path)


def _decode_as_annotated(image: ImageLike | None, known: ImageInstances | None) -> Pixels:
    """A loader that resizes first would otherwise get no image mutant at all, and no word why."""
    pixels = decode(image)
    height, width = pixels.shape[:2]
    decoded = not isinstance(image, str | os.PathLike | bytes)
    if decoded and known and (width, height) != (known.width, known.height):
        raise ValueError(
            f"the image is {width}x{height} and its annotations are {known.width}x{known.height}; "
            "mutate before resizing or cropping"
        )
    return pixels


def decode(image: ImageLike | None) -> Pixels:
    """RGB pixels from a file or its bytes, a Pillow image, or a grey, RGB or RGBA array."""
    import numpy as np
    from PIL import Image

    from vqa_mutagen.images.files import as_rgb, read_image

    if image is None:
        raise Skip("the sample names no image file")
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    if isinstance(image, bytes):
        return read_image(io.BytesIO(image))
    if not isinstance(image, Image.Image):
        array = np.asarray(image)
        shaped = array.size and array.ndim >= 2 and array.shape[2:] in ((), (3,), (4,))
        if array.dtype != np.uint8 or not shaped:
            raise ValueError(
                f"an image must be uint8, (height, width, 3); got {array.dtype}, {array.shape}"
            )
        image = Image.fromarray(array)
    return as_rgb(image)
