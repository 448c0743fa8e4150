"""What a reader is given, and how it finds images in their official places."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vqadata.files import read_bytes

COCO_FOLDERS = ("train2014", "val2014", "test2015", "train2017", "val2017", "test2017")

_IMAGE_ROOTS = ("images", "Images", "Images/mscoco", "Images/abstract_v002", "mscoco", "coco")
_IMAGE_SUFFIXES = frozenset({"jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff"})
_COCO_PREFIX = re.compile(r"^COCO_[a-z]+\d{4}_")


@dataclass
class Source:
    """The arguments of one `load`, and the files it has opened."""

    path: Path
    annotations: Path | None = None
    images: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    split: str | None = None
    with_images: bool = True
    files: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.folder = (self.path if self.path.is_dir() else self.path.parent).resolve()
        self._image_root = str(self.images.resolve() if self.images else self.folder)

    def read(self, path: Path) -> bytes:
        self.files.append(path)
        return read_bytes(path)

    def image_path(self, written: str) -> str:
        """The absolute form of a path that the data gives."""
        joined = os.path.join(self._image_root, written.replace("\\", "/"))  # noqa: PTH118
        return written if "://" in written else os.path.normpath(joined)


class ImageIndex:
    """The images in a dataset's official folders, by file name without its suffix.

    One listing of each folder replaces a look-up for each question, finds images that were
    converted to another format, and keeps a name in the data from pointing outside the folders.
    """

    def __init__(self, source: Source, subfolders: Iterable[str] = ()) -> None:
        if not source.with_images:
            bases = roots = list[Path]()
        elif source.images:
            bases = roots = [source.images.resolve()]
        else:
            bases = [source.folder, source.folder.parent]
            roots = [base / root for base in bases for root in _IMAGE_ROOTS]
        nested = [root / name for name in subfolders for root in [*bases, *roots]]
        self._paths: dict[str, str] = {}
        for folder in dict.fromkeys([*nested, *roots]):
            for entry in os.scandir(folder) if folder.is_dir() else ():
                stem, _, suffix = entry.name.rpartition(".")
                if suffix.lower() in _IMAGE_SUFFIXES:
                    self._paths.setdefault(stem, entry.path)
                    self._paths.setdefault(_COCO_PREFIX.sub("", stem), entry.path)

    def find(self, stem: str) -> str | None:
        """The image's path. COCO's 2014 and 2017 names stand in for each other."""
        if not self._paths:
            return None
        return self._paths.get(stem) or self._paths.get(_COCO_PREFIX.sub("", stem))
