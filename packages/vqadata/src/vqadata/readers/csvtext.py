"""Rows of a workbook, or of CSV as spreadsheets save it: any separator, a title, empty rows."""

import csv
import io
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from vqadata.files import as_text
from vqadata.readers import workbook
from vqadata.readers.records import Record
from vqadata.sample import list_ids, repeated

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_WHOLE_NUMBER = re.compile(r"(?:\d+(?:\.0)?)?")


def plain_name(column: str) -> str:
    """A column's name without case or spacing, so that "Question ID" is "questionid"."""
    return re.sub(r"[\W_]+", "", column.lower())


def _find_header(text: str, known: Collection[str]) -> tuple[int, str] | None:
    """The line and the separator of the first row that has the most known names."""
    best, found = 0, None
    for number, line in enumerate(islice(io.StringIO(text[: 1 << 20], newline=""), _TITLE_LINES)):
        for separator in _SEPARATORS:
            count = len({plain_name(cell) for cell in line.split(separator)} & set(known))
            if count > best:
                best, found = count, (number, separator)
    return found


def _restore_integers(records: list[Record], column: str) -> None:
    """Undoes the "2.0" that pandas writes in a column of integers with gaps."""
    if all(_WHOLE_NUMBER.fullmatch(record[column]) for record in records):
        for record in records:
            record[column] = record[column].removesuffix(".0")


def _table_text(content: bytes, path: Path, known: Collection[str]) -> str:
    """A CSV file's text, or that of a workbook's one sheet with known columns."""
    if not content.startswith(workbook.SIGNATURES):
        return as_text(content, path)
    sheets = workbook.sheets_as_csv(content, path)
    tables = [name for name, text in sheets.items() if _find_header(text, known)]
    if len(tables) > 1:
        raise ValueError(f"{path}: the sheets {list_ids(tables)} each hold a table; keep one")
    return sheets[tables[0]] if tables else "".join(sheets.values())


def csv_rows(content: bytes, path: Path, known: Collection[str]) -> list[tuple[str, Record]]:
    """Each row under the header's names, after its place. `known` holds expected plain names."""
    text = _table_text(content, path, known)
    if not text.strip():
        raise ValueError(f"{path}: the file is empty")
    found = _find_header(text, known)
    if found is None:
        raise ValueError(
            f"{path}: not a known format: it is not JSON or Parquet, nor a table with a header "
            f"that names a known column (it starts {text[:60]!r})"
        )
    skipped, separator = found
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [name.strip() for name in next(reader)]
        if twice := repeated([name.lower() for name in header if name]):
            raise ValueError(f"{path}: the header repeats the column {list_ids(twice)}")
        width = max(at for at, name in enumerate(header, 1) if name)
        rows = []
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header:
                continue
            place = f"line {skipped + reader.line_num}"
            if len(cells) < width or any(cells[len(header) :]):
                raise ValueError(
                    f"{path}, {place}: {len(cells)} cells under a header of {len(header)}; the "
                    f"row is truncated, or a cell holds {separator!r} without quotes"
                )
            rows.append((place, {k: cell for k, cell in zip(header, cells, strict=False) if k}))
    except csv.Error as error:
        raise ValueError(f"{path}, line {skipped + reader.line_num}: bad CSV: {error}") from None
    for name in filter(None, header):
        _restore_integers([record for _, record in rows], name)
    return rows
