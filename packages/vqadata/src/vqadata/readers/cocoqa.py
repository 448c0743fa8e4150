"""COCO-QA (Ren et al., 2015): four line-aligned text files for each split."""

from pathlib import Path

from vqadata.files import as_text
from vqadata.readers.source import COCO_FOLDERS, ImageIndex, Source
from vqadata.sample import Sample

FILES = ("questions.txt", "img_ids.txt", "answers.txt", "types.txt")
_TYPES = {"0": "object", "1": "number", "2": "color", "3": "location"}


def _file(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def split_folders(folder: Path) -> list[Path]:
    """The folder itself if it is one split, or else the splits in it."""
    candidates = [folder] if _file(folder, FILES[0]) else [folder / "train", folder / "test"]
    return [split for split in candidates if _file(split, FILES[0])]


def _read_split(source: Source, folder: Path, images: ImageIndex) -> list[Sample]:
    columns = {}
    for name in FILES:
        if path := _file(folder, name):
            lines = as_text(source.read(path), path).replace("\r", "\n").split("\n")
            columns[name] = list(filter(None, map(str.strip, lines)))
            if len(columns[name]) != len(columns[FILES[0]]):
                raise ValueError(
                    f"{path} has {len(columns[name])} lines and {FILES[0]} has "
                    f"{len(columns[FILES[0]])}; one is truncated or has an empty record"
                )
    questions, image_ids, answers, types = map(columns.get, FILES)
    if questions is None or image_ids is None:
        raise ValueError(f"{folder}: COCO-QA needs {FILES[1]} beside {FILES[0]}")
    split = folder.resolve().name
    return [
        Sample(
            f"{split}-{line}",
            image_id,
            question,
            [answers[line]] if answers else [],
            images.find(f"{image_id:0>12}"),
            _TYPES.get(types[line], types[line]) if types else "",
            split=split,
        )
        for line, (question, image_id) in enumerate(zip(questions, image_ids, strict=True))
    ]


def read_cocoqa(source: Source) -> list[Sample]:
    """One split, or both. An id is the split and the line, counted from 0."""
    images = ImageIndex(source, COCO_FOLDERS)
    folders = split_folders(source.folder)
    return [sample for folder in folders for sample in _read_split(source, folder, images)]
