"""Which files the JSON and the report may be written to."""

import os
from collections.abc import Sequence
from pathlib import Path

from domaingap.inputs import workbook
from domaingap.inputs.files import format_of, read_records
from domaingap.inputs.images import IMAGE_SUFFIXES
from domaingap.inputs.records import Fields

_OWN_STARTS = (b'{\n  "datasets": [', b"<!doctype html>")


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], field: str) -> None:
    """Refuse, before any long work, what would destroy data or could not be written."""
    if len({*outputs}) < len(outputs):
        raise ValueError(f"the JSON and the report need different files, got {outputs[0]} twice")
    for path in outputs:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            raise ValueError(f"{path} names an image; the outputs are JSON and HTML")
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input, and would be overwritten")
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file")
        # As in `domaingap --json data/*`, where the option swallows the first dataset.
        if path.exists() and _holds_a_dataset(path, field):
            raise ValueError(
                f"{path} holds a dataset, and would be overwritten; name another output"
            )
        folder = next(parent for parent in path.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"cannot write {path}: {folder} is not a writable folder")


def _holds_a_dataset(path: Path, field: str) -> bool:
    with path.open("rb") as stream:
        if stream.read(64).lstrip().startswith(_OWN_STARTS):
            return False
    if format_of(path) in (".npy", ".parquet", *workbook.SUFFIXES):
        return True
    try:
        return any(record.text for record in read_records(path, Fields(field, None)))
    except ValueError:
        return False
