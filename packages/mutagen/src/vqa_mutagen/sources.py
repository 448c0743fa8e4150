"""Reads the samples, finds their image files, and reads what the licences allow."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

import vqadata
from vqa_mutagen.images.instances import image_key
from vqadata import Sample

PathLike = str | os.PathLike[str]
Licence = Literal["any", "alterable", "commercial"]
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_OPEN = re.compile(
    r"creativecommons\.org/|^attribution|\bcc[- ]?(by|0)\b|public ?domain"
    r"|no known copyright|government work"
)
_NO_DERIVATIVES = re.compile(r"no[- ]?deriv|\bnd\b")
_NON_COMMERCIAL = re.compile(r"non[- ]?commercial|\bnc\b")


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def read_samples(
    data: PathLike | Iterable[Sample],
    images: PathLike | Sequence[PathLike],
    outputs: Sequence[Path],
) -> list[Sample]:
    """A run's samples, with their images located. No output may be one of the data's files."""
    loaded = vqadata.load(data) if isinstance(data, str | os.PathLike) else data
    vqadata.refuse_overwrite(outputs, getattr(loaded, "files", ()))
    samples = locate_images(list(loaded), as_paths(images))
    if not samples:
        raise ValueError(f"{'the data' if loaded is data else data} has no questions")
    if len({sample.question_id for sample in samples}) < len(samples):
        raise ValueError("two samples have the same question_id")
    return samples


def image_files(samples: Iterable[Sample], output: Path) -> dict[str, Path]:
    """The existing file of each image id. None may lie in `output`, the folder of new images."""
    named: dict[str, str] = {}
    for sample in samples:
        if sample.image and named.setdefault(sample.image_id, sample.image) != sample.image:
            raise ValueError(f"image_id {sample.image_id!r} names two different files")
    files = {key: Path(path) for key, path in named.items() if os.path.isfile(path)}  # noqa: PTH113
    vqadata.refuse_overwrite([output], {path.parent for path in files.values()})
    return files


def permits(licence: str, wanted: Licence) -> bool:
    """Whether a licence's name and address allow the use. An unknown licence allows nothing."""
    text = licence.lower()
    alterable = bool(_OPEN.search(text)) and not _NO_DERIVATIVES.search(text)
    if wanted == "commercial":
        return alterable and not _NON_COMMERCIAL.search(text)
    return alterable or wanted == "any"


def _by_key(paths: Iterable[Path]) -> dict[str, str | None]:
    """Image files by id. An id that two different files share gives None."""
    found: dict[str, str | None] = {}
    for path in paths:
        if path.suffix.lower() in SUFFIXES:
            key = image_key(path.stem)
            other = found.setdefault(key, str(path))
            if other and other != str(path) and not path.samefile(other):
                found[key] = None
    return found


def locate_images(samples: Sequence[Sample], folders: Sequence[Path]) -> list[Sample]:
    """The samples, with a file for each image that has none, wherever one can be found.

    COCO's 2014 and 2017 names match each other. Files are sought beside the path that a sample
    gives, then in `folders` and their subfolders.
    """
    for folder in folders:
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder of images")
    given = _by_key(
        path
        for folder in folders
        for pattern in ("*", "*/*")
        for path in folder.resolve().glob(pattern)
    )
    beside = cache(lambda folder: _by_key(folder.glob("*")))

    @cache
    def find(image_id: str, image: str | None) -> str | None:
        if image is None:
            return given.get(image_key(image_id)) if given else None
        if os.path.exists(image):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return image
        key = image_key(Path(image).stem)
        return beside(Path(image).parent).get(key) or given.get(key) or image

    found = ((sample, find(sample.image_id, sample.image)) for sample in samples)
    return [s if image == s.image else replace(s, image=image) for s, image in found]
