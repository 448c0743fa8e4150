"""The sample file: JSON Lines, one sample a line."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from vqadata.files import PathLike, atomic_write, read_bytes
from vqadata.sample import Sample


def load(path: PathLike) -> list[Sample]:
    folder = Path(path).parent.resolve()
    samples = []
    for row in msgspec.json.Decoder().decode_lines(read_bytes(Path(path))):
        row["question_id"], row["image_id"] = str(row["question_id"]), str(row["image_id"])
        if row.get("image"):
            row["image"] = os.path.normpath(folder / row["image"])
        samples.append(msgspec.convert(row, Sample))
    return samples


def save(samples: Iterable[Sample], path: PathLike) -> int:
    folder = Path(path).parent.resolve()
    count = 0
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        for sample in samples:
            if sample.image:
                sample = msgspec.structs.replace(
                    sample, image=os.path.relpath(sample.image, folder)
                )
            file.write(msgspec.json.encode(sample) + b"\n")
            count += 1
    return count
