"""Instance annotations in COCO's format, indexed by image."""

import bisect
import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import msgspec

from vqa_mutagen.questions.objects import Vocabulary
from vqadata.files import read_bytes

Source = str | PathLike[str] | Mapping[str, Any]

_DONORS = 6  # for each category
_DONOR_SHARE = 0.06  # of its image, ideally
_FLOCK = 4  # of one category, past which each is recognised only by its company
_CLUTTERED = 30  # instances in an image, past which none is likely to be unhidden
_NUMBERED = re.compile(r"^\D*0*(\d+)$")
_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?0*(\d+)(?:\.\w+)?")


class Instance(msgspec.Struct, frozen=True):
    """One annotated object, or a crowd of them. `bbox` is x, y, width, height."""

    id: int
    category: str
    bbox: tuple[float, float, float, float]
    area: float
    crowd: bool
    segmentation: list[list[float]] | dict[str, Any]

    def __hash__(self) -> int:
        return hash((self.id, self.bbox))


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
    width: Annotated[int, msgspec.Meta(gt=0)]
    height: Annotated[int, msgspec.Meta(gt=0)]
    file_name: str | None = None
    license: int | str | None = None


class _Annotation(msgspec.Struct, gc=False):
    id: int
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    stated_area: float | None = msgspec.field(name="area", default=None)
    iscrowd: int | bool | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")  # most of the file: parsed when it is needed

    @property
    def area(self) -> float:
        return self.stated_area or self.bbox[2] * self.bbox[3]


class _Category(msgspec.Struct):
    id: int
    name: str
    supercategory: str | None = None


class _Licence(msgspec.Struct):
    id: int | str
    name: str | None = None
    url: str | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]
    licenses: list[_Licence] | None = None


def image_key(image_id: int | str) -> str:
    """One key for 9, "000000000009.jpg" and "COCO_train2014_000000000009"."""
    match = _COCO_NAME.fullmatch(str(image_id))
    return match[1] if match else str(image_id)


def _name_key(path: str | PathLike[str]) -> str:
    """The key of a file's name. Folders may be separated by either kind of slash."""
    name = str(path).replace("\\", "/").rpartition("/")[2]
    return image_key(name.rpartition(".")[0] or name)


def _plain(value: Any) -> Any:
    """What pycocotools leaves in a dictionary, as JSON: bytes in an RLE, and numpy's numbers."""
    return value.decode() if isinstance(value, bytes) else value.tolist()


def _read(source: Source, name: str) -> _File:
    if isinstance(source, Mapping):
        content = json.dumps(source, default=_plain).encode()
    else:
        content = read_bytes(Path(source))
    try:
        return msgspec.json.decode(content, type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{name} is not a COCO instances file: {error}") from None


def _instance(annotation: _Annotation, names: Mapping[int, str]) -> Instance:
    return Instance(
        annotation.id,
        names[annotation.category_id],
        annotation.bbox,
        annotation.area,
        bool(annotation.iscrowd),
        msgspec.json.decode(annotation.segmentation) or [],
    )


def _flaws(annotation: _Annotation, image: _Image, others: list[_Annotation]) -> float:
    """How far an instance is from a whole, unhidden object of a size that is easy to see."""
    x, y, width, height = annotation.bbox
    share = annotation.area / (image.width * image.height)
    if annotation.iscrowd or share < _DONOR_SHARE / 3:
        return math.inf
    if min(x, y, image.width - x - width, image.height - y - height) < 1:
        return math.inf
    if sum(other.category_id == annotation.category_id for other in others) > _FLOCK:
        return math.inf
    hidden = 0.0
    for other in others:
        u, v, across, down = other.bbox
        if other is not annotation and other.area < 4 * annotation.area:
            shared = min(x + width, u + across) - max(x, u), min(y + height, v + down) - max(y, v)
            hidden += max(shared[0], 0) * max(shared[1], 0) / annotation.area
    if hidden > 0.1:
        return math.inf
    # An outline with many points has limbs and corners to be recognised by.
    detail = math.log(len(annotation.segmentation))
    return abs(math.log(share / _DONOR_SHARE)) + 10 * hidden - detail


class Instances:
    """The annotations of one or more COCO files, such as train2014's and val2014's.

    Each is given as a path, or as the dictionary that the file holds.
    """

    def __init__(self, *sources: Source) -> None:
        self._by_name: dict[str, str | None] = {}  # None for a name that several images share
        self._images: dict[str, tuple[_Image, str, dict[int, str]]] = {}
        self._annotations: dict[str, list[_Annotation]] = defaultdict(list)
        categories: dict[str, str] = {}
        for source in sources:
            path = "the dictionary" if isinstance(source, Mapping) else str(source)
            file = _read(source, path)
            names = {category.id: category.name for category in file.categories}
            licences = {
                str(each.id): " ".join(filter(None, (each.name, each.url)))
                for each in file.licenses or ()
            }
            categories |= {each.name: each.supercategory or "" for each in file.categories}
            keys = {}
            for image in file.images:
                key = keys[image.id] = image_key(image.id)
                if key in self._images:  # its instances would be counted twice
                    raise ValueError(f"{path}: image {image.id} is listed a second time")
                self._images[key] = (image, licences.get(str(image.license), ""), names)
                if image.file_name:
                    name = _name_key(image.file_name)
                    self._by_name[name] = None if name in self._by_name else key
            for annotation in file.annotations:
                if annotation.category_id not in names:
                    raise ValueError(f"{path}: annotation {annotation.id} has an unlisted category")
                key = keys.get(annotation.image_id) or image_key(annotation.image_id)
                self._annotations[key].append(annotation)
        self.vocabulary = Vocabulary(categories)

    def _find(self, image_id: int | str, path: str | PathLike[str] | None) -> str | None:
        """A file's name outranks an id, since labelling tools number the images anew."""
        key, name = image_key(image_id), _name_key(path or str(image_id))
        if named := self._by_name.get(name):
            return named
        if key not in self._images:
            return None
        listed = _name_key(self._images[key][0].file_name or key)
        named_by_id = key in (listed, _NUMBERED.sub(r"\1", listed))
        return key if not path or named_by_id or listed == name else None

    def get(
        self, image_id: int | str, path: str | PathLike[str] | None = None
    ) -> ImageInstances | None:
        """The annotations of the image with this id and file, or None if it is not listed."""
        if (key := self._find(image_id, path)) is None:
            return None
        image, licence, names = self._images[key]
        objects = tuple(_instance(each, names) for each in self._annotations.get(key, ()))
        return ImageInstances(
            image.file_name or "", image.width, image.height, licence, objects, self.vocabulary
        )

    def donors(self, images: Mapping[str, Path]) -> dict[str, list[Donor]]:
        """The best few instances of each category to copy, from these images (paths by id)."""
        best: dict[str, list[tuple[float, Donor]]] = defaultdict(list)
        for image_id, path in images.items():
            key = self._find(image_id, path)
            if key is None or len(annotations := self._annotations.get(key, [])) > _CLUTTERED:
                continue
            image, _, names = self._images[key]
            for annotation in annotations:
                kept = best[names[annotation.category_id]]
                flaws = _flaws(annotation, image, annotations)
                if flaws < (kept[-1][0] if len(kept) == _DONORS else math.inf):
                    donor = Donor(path, image.width, image.height, _instance(annotation, names))
                    bisect.insort(kept, (flaws, donor), key=lambda entry: entry[0])
                    del kept[_DONORS:]
        return {name: [donor for _, donor in kept] for name, kept in best.items() if kept}
