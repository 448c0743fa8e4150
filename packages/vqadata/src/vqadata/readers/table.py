"""One row a question: our sample file, and a user's own JSON, CSV or Parquet."""

import ast
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from vqadata import embedded
from vqadata.limits import refuse_deep
from vqadata.readers.csvtext import csv_rows, plain_name
from vqadata.readers.records import FIELDS, Record, collect, to_sample
from vqadata.readers.source import COCO_FOLDERS, ImageIndex, Source
from vqadata.sample import Sample

# The plain names that each field goes by, best first.
_NAMES = {
    **{field: (plain_name(field),) for field in Sample.__struct_fields__},
    "question_id": ("questionid", "qid", "qaid", "id"),
    "image_id": ("imageid", "imgid"),
    "question": ("question", "questiontext", "query"),
    "answers": (
        *("answers", "directanswers", "gtanswers"),
        *("answer", "multiplechoiceanswer", "gtanswer", "groundtruth", "label"),
    ),
    "image": ("image", "imagepath", "imagefile", "imagefilename", "imagename", "filename", "img"),
    "choices": ("choices", "multiplechoices", "options"),
}
_NUMBERED_ANSWER = re.compile(r"answer\d+")
_ANNOTATORS = 10
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_ONLY_QUOTED = re.compile(rf"(?:[][, \r\n]|{_QUOTED.pattern})*+")
_LISTING_COMMA = re.compile(r",(?!\d{3}\b)")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")


def _match_columns(names: tuple[str, ...], chosen: Mapping[str, str]) -> dict[str, str]:
    """Our field for each column that has one."""
    plain = {plain_name(name): name for name in reversed(names)}
    matched = {}
    for field, column in chosen.items():
        if plain_name(column) not in plain:
            raise ValueError(f"no column {column!r} for {field}; there are {', '.join(names)}")
        matched[plain.pop(plain_name(column))] = field
    for field, aliases in _NAMES.items():
        alias = next((alias for alias in aliases if alias in plain), None)
        if alias and field not in chosen:
            matched[plain.pop(alias)] = field
    if "question" not in matched.values():
        raise ValueError(
            f"no question among the columns {', '.join(names):.200}; if this is a dataset, "
            "name its column with --column question=NAME"
        )
    return matched


def _list_in_cell(cell: str) -> list[Any]:
    """A list written as JSON, as Python or numpy print one, or with | or ; between its items."""
    if not (cell.startswith("[") and cell.endswith("]")):
        items = [item.strip() for item in cell.split("|" if "|" in cell else ";")]
        if len(items) == 1 and _LISTING_COMMA.search(cell):
            raise ValueError(f"{cell!r:.60} may be one value or several; separate them with |")
        return list(filter(None, items))
    try:
        return msgspec.json.decode(cell, type=list)
    except msgspec.DecodeError:
        try:
            # Python would warn of a backslash that escapes nothing, and keep it.
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                if "{" not in cell and _ONLY_QUOTED.fullmatch(cell):
                    return [ast.literal_eval(item) for item in _QUOTED.findall(cell)]
                return list(ast.literal_eval(re.sub(r"\}\s+\{", "}, {", cell)))
        except SyntaxError, ValueError, MemoryError:
            raise ValueError(f"cannot read {cell!r:.60} as a list; write it as JSON") from None


class RowReader:
    """Turns rows into samples. Rows without ids are numbered from 0, through all their shards."""

    def __init__(self, source: Source) -> None:
        if unknown := sorted(source.columns.keys() - FIELDS):
            raise ValueError(f"{unknown[0]!r} is not a field; choose from {', '.join(_NAMES)}")
        self._source = source
        self._layout = cache(self._lay_out)
        self._image_path = cache(source.image_path)
        self._index = cache(lambda: ImageIndex(source, COCO_FOLDERS))
        self._has_ids = False
        self._rows_read: dict[str | None, int] = {}

    def _lay_out(self, names: tuple[str, ...]) -> tuple[list[str], list[str], bool]:
        """Each column's new name, the numbered answer columns, and whether answers is a list."""
        matched = _match_columns(names, self._source.columns)
        spare = [name for name in names if name not in matched]
        numbered = [name for name in spare if _NUMBERED_ANSWER.fullmatch(plain_name(name))]
        column = next((name for name in matched if matched[name] == "answers"), "")
        plural = plain_name(column).endswith("s")
        if plural or "answers" in self._source.columns:
            numbered = []
        elif len(numbered) >= _ANNOTATORS:  # they outrank the one answer that sums them up
            matched.pop(column, None)
        elif numbered and column:
            raise ValueError(
                f"both {column} and {numbered[0]} may hold answers; remove the first, or choose it "
                f"with --column answers={column}"
            )
        keys = [matched.get(name, f"source_{name}" if name in FIELDS else name) for name in names]
        return keys, numbered, plural

    def needed_columns(self, names: list[str]) -> list[str]:
        """All but a column of images that are neither wanted nor the only source of their ids."""
        keys = self._layout(tuple(names))[0]
        if self._source.with_images or "image_id" not in keys or "image" in self._source.columns:
            return names
        return [name for name, key in zip(names, keys, strict=True) if key != "image"]

    def _place_image(self, record: Record) -> None:
        image = record.get("image")
        if isinstance(image, dict):
            image = image.get("bytes") or image.get("path")
        if isinstance(image, bytes):
            record["image"] = embedded.unpack(image) if self._source.with_images else None
            if record.get("image_id") is None:
                record["image_id"] = embedded.content_id(image)
        elif image:
            record["image"] = self._image_path(image)
            record.setdefault("image_id", image)
        else:
            record.setdefault("image_id", record["question_id"])
            stem, record["image"] = str(record["image_id"]), None
            if self._source.images:
                record["image"] = self._index().find(stem) or self._index().find(f"{stem:0>12}")

    def _convert(self, row: Record, split: str | None) -> Sample:
        keys, numbered, plural = self._layout(tuple(row))
        record = {key: value for key, value in zip(keys, row.values(), strict=True) if value != ""}
        position = self._rows_read[split] = self._rows_read.get(split, -1) + 1
        self._has_ids |= "question_id" in keys
        if not self._has_ids:
            record["question_id"] = f"{split}-{position}" if split else position
        for key in ("question_id", "image_id"):
            if _ROUNDED_ID.fullmatch(str(record.get(key))):
                raise ValueError(f"{key} {record[key]} was rounded; format the column as text")
        if record.get("split") is None:
            record["split"] = split
        if numbered:
            cells = [record.pop(name, None) for name in numbered]
            record["answers"] = [cell for cell in cells if cell is not None]
        for key in ("answers", "choices"):
            cell = record.get(key)
            if isinstance(cell, str) and (plural or key == "choices" or cell[:2] in ("['", '["')):
                record[key] = _list_in_cell(cell)
        for key in ("scores", "meta", "program", "mutation"):
            cell = record.get(key)
            if isinstance(cell, str) and cell.startswith(("{", "[")):
                record[key] = msgspec.json.decode(cell)
                refuse_deep(record[key])
            elif isinstance(cell, str | int | float):  # the user's own column of that name
                record[f"source_{key}"] = record.pop(key)
        if isinstance(record.get("scores"), dict):  # Arrow gives every row the others' keys
            record["scores"] = {k: v for k, v in record["scores"].items() if v is not None}
        self._place_image(record)
        return to_sample(record)

    def read(
        self,
        path: Path,
        rows: Iterable[tuple[str, Record | bytes | msgspec.Raw]],
        split: str | None = None,
    ) -> list[Sample]:
        return collect(path, rows, lambda row: self._convert(row, split))


def read_csv(source: Source, content: bytes) -> list[Sample]:
    known = {*map(plain_name, source.columns.values())}.union(*_NAMES.values())
    return RowReader(source).read(source.path, csv_rows(content, source.path, known))
