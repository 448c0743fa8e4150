"""Our sample file, and the image paths that every writer rebases."""

import gzip
import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from vqadata import embedded
from vqadata.files import PathLike, write_together
from vqadata.sample import Sample


def image_rebaser(output: PathLike) -> Callable[[str], str]:
    """A function from an image's path to the one that the file `output` should hold."""
    folder = Path(output).parent.resolve()
    unpacked = str(embedded.cache_folder())

    @lru_cache(maxsize=1024)
    def prefix(parent: str) -> str:
        relative = Path(os.path.relpath(Path(parent).resolve(), folder)).as_posix()
        return "" if relative == "." else f"{relative}/"

    def rebase(image: str) -> str:
        if "://" in image:
            return image
        if image.startswith(unpacked):
            image = embedded.keep(image, folder / "images")
        parent, name = os.path.split(image)
        return prefix(parent) + name

    return rebase


def write_samples(samples: Iterable[Sample], path: PathLike, temporary: Path) -> int:
    """Fills `temporary` with what `path` should hold, and returns the number of samples."""
    if Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise ValueError(f"a sample file is JSON Lines, so {path} is the wrong name; use .jsonl")
    rebase, encode = image_rebaser(path), msgspec.json.Encoder().encode
    count, compressed = 0, Path(path).suffix == ".gz"
    with (
        temporary.open("wb", buffering=1 << 18) as plain,
        gzip.GzipFile("", "wb", 6, plain, mtime=0) if compressed else plain as file,
    ):
        for sample in samples:
            if sample.image:
                sample = msgspec.structs.replace(sample, image=rebase(sample.image))
            file.write(encode(sample) + b"\n")
            count += 1
    return count


def save(samples: Iterable[Sample], path: PathLike) -> int:
    """Streams samples to a sample file, atomically, and returns their number.

    Image paths are written relative to the file. A name that ends in .gz is compressed.
    """
    return save_all({path: samples})


def save_all[Name: PathLike](files: Mapping[Name, Iterable[Sample]]) -> int:
    """`save` for files that belong together, such as splits: none changes until all are written."""
    counts = []

    def write(path: Name, temporary: Path) -> None:
        counts.append(write_samples(files[path], path, temporary))

    write_together({Path(path): partial(write, path) for path in files})
    return sum(counts)
