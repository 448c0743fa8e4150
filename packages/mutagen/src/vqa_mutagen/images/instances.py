"""Instance annotations in COCO's format, indexed by image."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from vqa_mutagen.questions.objects import Vocabulary

_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?0*(\d+)(?:\.\w+)?")


class Instance(msgspec.Struct, frozen=True):
    """One annotated object, or a crowd of them. `bbox` is x, y, width, height."""

    id: int
    category: str
    bbox: tuple[float, float, float, float]
    area: float
    crowd: bool
    segmentation: list[list[float]] | dict[str, Any]


@dataclass(frozen=True, slots=True)
class ImageInstances:
    """What is annotated in one image. `licence` is the name and address of its licence, or ""."""

    file_name: str
    width: int
    height: int
    licence: str
    objects: tuple[Instance, ...]
    vocabulary: Vocabulary

    def of(self, categories: frozenset[str] | set[str]) -> list[Instance]:
        """The instances of these categories, crowds included."""
        return [instance for instance in self.objects if instance.category in categories]


@dataclass(frozen=True, slots=True)
class Donor:
    """An instance in another image, which a mutation may copy."""

    image: Path
    width: int
    height: int
    instance: Instance


class _Image(msgspec.Struct):
    id: int | str
    width: int
    height: int
    file_name: str = ""
    license: int | None = None


class _Annotation(msgspec.Struct, gc=False):
    id: int
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float = 0.0
    iscrowd: int | bool = 0
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")  # most of the file: parsed when it is needed


class _Category(msgspec.Struct):
    id: int
    name: str
    supercategory: str | None = None


class _Licence(msgspec.Struct):
    id: int
    name: str = ""
    url: str = ""


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    licenses: list[_Licence] = []


def image_key(image_id: int | str) -> str:
    """One key for 9, "000000000009.jpg" and "COCO_train2014_000000000009"."""
    match = _COCO_NAME.fullmatch(str(image_id))
    return match[1] if match else str(image_id)


class Instances:
    """The annotations of one or more COCO files, such as train2014's and val2014's."""

    def __init__(self, *paths: str | PathLike[str]) -> None:
        self._images: dict[str, tuple[_Image, str, dict[int, str]]] = {}
        self._annotations: dict[str, list[_Annotation]] = defaultdict(list)
        categories: dict[str, str] = {}
        for path in paths:
            try:
                data = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
                file = msgspec.json.decode(data, type=_File)
            except msgspec.DecodeError as error:
                raise ValueError(f"{path} is not a COCO instances file: {error}") from None
            names = {category.id: category.name for category in file.categories}
            licences = {each.id: f"{each.name} {each.url}".strip() for each in file.licenses}
            categories |= {each.name: each.supercategory or "" for each in file.categories}
            for image in file.images:
                self._images[image_key(image.id)] = (image, licences.get(image.license or 0, ""), names)
            for annotation in file.annotations:
                if annotation.category_id not in names:
                    raise ValueError(f"{path}: annotation {annotation.id} has an unlisted category")
                self._annotations[image_key(annotation.image_id)].append(annotation)
        self.vocabulary = Vocabulary(categories)

    def get(self, image_id: int | str) -> ImageInstances | None:
        """One image's annotations, or None if the files do not list it."""
        key = image_key(image_id)
        if key not in self._images:
            return None
        image, licence, names = self._images[key]
        objects = tuple(
            Instance(
                each.id,
                names[each.category_id],
                each.bbox,
                each.area or each.bbox[2] * each.bbox[3],
                bool(each.iscrowd),
                msgspec.json.decode(each.segmentation) or [],
            )
            for each in self._annotations.get(key, ())
        )
        return ImageInstances(
            image.file_name, image.width, image.height, licence, objects, self.vocabulary
        )

    def donors(self, images: Mapping[str, Path]) -> dict[str, list[Donor]]:
        """A few instances of each category to copy, from these images (paths by image id)."""
        found: dict[str, list[Donor]] = defaultdict(list)
        for image_id, path in images.items():
            if scene := self.get(image_id):
                for instance in scene.objects:
                    if not instance.crowd and len(found[instance.category]) < 4:
                        donor = Donor(path, scene.width, scene.height, instance)
                        found[instance.category].append(donor)
        return dict(found)
