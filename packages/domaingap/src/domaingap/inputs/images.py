"""Finding, sampling and opening images."""

import hashlib
import heapq
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from domaingap.inputs.names import printable

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"}
    | {".ppm", ".pgm", ".heic"}
)
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
# Models resize the shorter side, so a thin strip would grow to gigabytes.
_MAX_ASPECT = 16


class Picture:
    """An image file or the bytes of one. `digest` identifies its content."""

    def __init__(self, name: str, source: Path | bytes, digest: bytes) -> None:
        self.name, self.source, self.digest = printable(name), source, digest
        self.group: str | None = None

    def __repr__(self) -> str:
        return f"Picture({self.name!r})"

    def open(self) -> Image.Image:
        """The image as a viewer shows it: upright, RGB, on white. Raises ValueError if broken."""
        source = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        try:
            with Image.open(source, formats=_FORMATS) as image:
                ImageOps.exif_transpose(image, in_place=True)
                return _rgb(image)
        except UnidentifiedImageError:
            raise ValueError("not an image in a known format") from None
        except Exception as error:  # Pillow's decoders raise many types on damaged files
            raise ValueError(str(error)) from error


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):  # PGM has 16 at most
        raise ValueError("it has 32-bit pixels, whose range is unknown")
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    longest = _MAX_ASPECT * min(image.size)
    if max(image.size) > longest:
        image = ImageOps.fit(image, (min(image.width, longest), min(image.height, longest)))
    return image.convert("RGB")


def file_name(path: str) -> str:
    """The last part of a path that was written on any system."""
    return path.replace("\\", "/").rpartition("/")[2]


def _location(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - `resolve` asks the disk about every part


class ImagePool:
    """The images of one dataset, from which a seeded sample of distinct ones is drawn.

    Each has a rank, a hash of its name, and the sample is the lowest ranks. So only sampled
    files are read, and a folder that grows keeps most of its sample, and of its cached work.
    """

    def __init__(self, limit: int, seed: int) -> None:
        self.limit = limit
        self.seed = seed
        self.files: dict[str, tuple[bytes, Path]] = {}
        self.names_in_folders: set[str] = set()
        self.groups: dict[str | bytes, str] = {}  # by digest, location or bare file name
        self.embedded: dict[bytes, tuple[bytes, Picture]] = {}
        self.embedded_digests: set[bytes] = set()

    def __len__(self) -> int:
        return len(self.files) + len(self.embedded_digests)

    def _rank(self, identity: bytes) -> bytes:
        return hashlib.sha256(b"%d/" % self.seed + identity).digest()

    def add_file(self, folder: Path, name: str) -> None:
        path = folder / name
        self.files.setdefault(_location(path), (self._rank(os.fsencode(name)), path))

    def add_folder(self, folder: Path) -> None:
        names = list(image_files(folder))
        if not names:
            raise ValueError(f"{folder}: no images in this folder; name text files one by one")
        for name in names:
            self.add_file(folder, name)
            self.names_in_folders.add(name.rpartition("/")[2])

    def add_bytes(self, name: str, content: bytes, digest: bytes) -> None:
        if digest in self.embedded_digests:
            return
        self.embedded_digests.add(digest)
        self.embedded[digest] = (self._rank(digest), Picture(name, content, digest))
        if len(self.embedded) > 1.25 * self.limit:  # a Parquet file may not fit in memory
            kept = heapq.nsmallest(self.limit, self.embedded.items(), key=lambda item: item[1][0])
            self.embedded = dict(kept)

    def set_group(self, folder: Path, image: str | bytes, group: str) -> None:
        """Put an image, given by its digest or as a record in `folder` names it, in a group."""
        keys: list[str | bytes] = (
            [image] if isinstance(image, bytes) else [_location(folder / image), file_name(image)]
        )
        for key in keys:
            self.groups.setdefault(key, group)

    def _group_of(self, picture: Picture) -> str | None:
        if isinstance(picture.source, bytes):
            return self.groups.get(picture.digest)
        return self.groups.get(_location(picture.source)) or self.groups.get(picture.source.name)

    def sample(self, skipped: dict[str, str], advance: Callable[[int], None]) -> list[Picture]:
        """Up to `limit` images of distinct content. Files that fail are added to `skipped`."""
        candidates: list[tuple[bytes, Path | Picture]] = [*self.files.values()]
        candidates += self.embedded.values()
        chosen: dict[bytes, Picture] = {}
        for _, candidate in sorted(candidates, key=lambda pair: pair[0]):
            if len(chosen) == self.limit:
                break
            try:
                picture = candidate if isinstance(candidate, Picture) else _identify(candidate)
            except OSError as error:
                skipped[str(candidate)] = error.strerror or str(error)
                continue
            picture.group = self._group_of(picture)
            chosen.setdefault(picture.digest, picture)
            advance(1)
        return list(chosen.values())


def image_files(folder: Path) -> Iterator[str]:
    """The path from `folder` of every image below it, except hidden files and folders."""
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inner = Path(parent).relative_to(folder)
        for name in names:
            if name[0] != "." and name[name.rfind(".") :].lower() in IMAGE_SUFFIXES:
                yield (inner / name).as_posix()


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it cannot read, and say nothing."""
    raise error


def _identify(path: Path) -> Picture:
    if not path.is_file():
        raise OSError("no such file")
    with path.open("rb") as stream:
        return Picture(str(path), path, hashlib.file_digest(stream, "sha256").digest())
