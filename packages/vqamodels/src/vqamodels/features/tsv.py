"""The two public layouts of precomputed region features, told apart by their column count."""

import base64
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vqadata.files import PathLike
from vqamodels.features.store import ExtractorInfo, StoreWriter, id_key
from vqamodels.progress import progress_bar
from vqamodels.ranks import own_share

# Columns of (width, height). Bottom-up: id, width, height, count, boxes, features.
# LXMERT: id, height, width, four columns of labels, count, boxes, features.
_SIZE_COLUMNS = {6: (1, 2), 10: (2, 1)}
_HEADER_NAMES = ("image_id", "img_id")


def is_feature_tsv(path: Path) -> bool:
    """Whether a file is a TSV of features, and not a table of questions."""
    if ".tsv" not in path.name.lower():
        return False
    with path.open("rb") as stream:
        return b"question" not in stream.read(1024).lower()


def import_tsv(path: PathLike, out: PathLike, *, name: str) -> int:
    """Adds a bottom-up-attention or LXMERT TSV file to the store `out`; returns the images added.

    `name` identifies the extractor that made the file: give the same one to other files of that
    extractor, and to your own run of it on mutant images. Rows are keyed by their image id.
    """
    added = 0
    with (
        StoreWriter(out, ExtractorInfo(name, "imported")) as writer,
        progress_bar() as bar,
        bar.open(Path(path), "rb", description="importing") as stream,
    ):
        for number, line in own_share(enumerate(stream, 1)):
            try:
                text = line.decode("utf-8-sig").strip()
                fields = [field.strip(' "') for field in text.split("\t")]
                if fields == [""] or fields[0].lower() in _HEADER_NAMES:
                    continue
                key, (features, boxes) = id_key(fields[0]), _parse_row(fields)
                if key not in writer:
                    writer.add(key, features, boxes)
                    added += 1
                elif writer.contradicts(key, features):
                    raise ValueError(
                        f"{out} has other features for this id; give each dataset its own store"
                    )
            except ValueError as error:
                image_id = line[:60].split(b"\t")[0].decode(errors="replace")
                raise ValueError(f"{path}, row {number} (image {image_id!r}): {error}") from None
        if not stream.tell():
            raise ValueError(f"{path} is empty")
    return added


def _parse_row(fields: list[str]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    if len(fields) not in _SIZE_COLUMNS:
        raise ValueError(f"{len(fields)} tab-separated columns, not 6 (bottom-up) or 10 (LXMERT)")
    width, height = (int(fields[column]) for column in _SIZE_COLUMNS[len(fields)])
    count = int(fields[-3])
    if min(width, height, count) < 1:
        raise ValueError("the width, the height and the number of boxes must be positive")
    boxes = _parse_array(fields[-2], "boxes", count)
    if boxes.shape[1] != 4:
        raise ValueError(f"{boxes.size} box coordinates for {count} boxes")
    scale = np.array([width, height, width, height], np.float32)
    return _parse_array(fields[-1], "features", count), boxes / scale


def _parse_array(field: str, column: str, rows: int) -> NDArray[np.float32]:
    try:
        content = base64.b64decode(field, validate=True)
    except ValueError as error:
        raise ValueError(f"the {column} are not valid base64 ({error})") from None
    if len(content) % (4 * rows):
        raise ValueError(f"the {column} are cut short: {len(content)} bytes for {rows} boxes")
    return np.frombuffer(content, "<f4").reshape(rows, -1)
