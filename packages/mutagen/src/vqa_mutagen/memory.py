"""Mutants of one sample, in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from vqa_mutagen.engine import Mutant, apply
from vqa_mutagen.images.instances import ImageInstances, Instances
from vqa_mutagen.kinds import KINDS, QUESTION_KINDS, resolve
from vqa_mutagen.protocol import Mutation, Pixels, Scene, Skip
from vqadata import Sample

if TYPE_CHECKING:
    from PIL.Image import Image

    ImageLike = str | os.PathLike[str] | Image | Pixels


def mutate(
    sample: Sample,
    image: ImageLike | None = None,
    instances: Instances | ImageInstances | str | os.PathLike[str] | None = None,
    seed: int = 0,
    *,
    kinds: Iterable[str | Mutation] | None = None,
) -> Iterator[Mutant]:
    """Yields the sample's mutants. Nothing is written, and the arguments are left as they are.

    Args:
        image: a path, a Pillow image or a uint8 array; by default the file `sample.image`.
        instances: the annotations of a dataset (an `Instances`, or a COCO file's path) or of this
            image. Without them, only the question is mutated.
        kinds: names from `KINDS`, or mutations. By default, all that the arguments allow.
    """
    if isinstance(instances, str | os.PathLike):
        instances = _index(os.path.realpath(instances), os.path.getmtime(instances))  # noqa: PTH204
    if isinstance(instances, Instances):
        instances = instances.get(sample.image_id)
    if not isinstance(instances, ImageInstances | None):
        raise ValueError(
            f"instances must be Instances(path), or that COCO file's path; got {type(instances)}"
        )
    if kinds is None:
        kinds = KINDS if instances else QUESTION_KINDS
    scene = Scene(partial(decode, sample.image if image is None else image), instances)
    outcomes = apply(resolve(kinds), sample, scene, seed)
    return (outcome for _, outcome in outcomes if isinstance(outcome, Mutant))


@lru_cache(maxsize=2)
def _index(path: str, modified: float) -> Instances:
    return Instances(path)


def decode(image: ImageLike | None) -> Pixels:
    """RGB pixels from a file, a Pillow image, or a grey, RGB or RGBA array."""
    import numpy as np
    from PIL import Image

    from vqa_mutagen.images.files import read_image

    if image is None:
        raise Skip("the sample names no image file")
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
            raise ValueError(
                f"an image must be uint8, (height, width, 3); got {image.dtype}, {image.shape}"
            )
        image = Image.fromarray(image)
    return np.asarray(image.convert("RGB"))
