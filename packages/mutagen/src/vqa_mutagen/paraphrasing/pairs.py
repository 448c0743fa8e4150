"""Pairs of questions that mean the same, from Quora's layout or a file of two columns."""

import csv
import io
from pathlib import Path

from vqadata.files import PathLike, as_text, read_bytes
from vqadata.readers.csvtext import plain_name

_SEPARATORS = "\t,;|"
_HEAD = 50
_COLUMNS = ("question1", "question2")
_LABELS = ("isduplicate", "label")
_SAME = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_Rows = list[tuple[int, list[str]]]


def _rows(text: str, separator: str, quoted: bool = True) -> _Rows:
    """The rows that are not empty, each after its line number."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows = ((reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _table(text: str, path: Path) -> _Rows:
    head = [line for line in text[: 1 << 16].splitlines()[:_HEAD] if line.strip()]
    # Questions hold commas and semicolons, but not in every line, and hardly ever tabs.
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in head))
    if 2 * sum("\t" in line.strip() for line in head) >= len(head):
        separator = "\t"
    try:
        try:
            return _rows(text, separator)
        except csv.Error:
            if separator != "\t":
                raise
            return _rows(text, separator, quoted=False)  # as in GLUE's copy of Quora
    except csv.Error as error:
        raise ValueError(f"{path}: bad CSV: {error}") from None


def _quora(rows: _Rows, names: list[str], path: Path) -> list[tuple[str, str]]:
    label = next((name for name in _LABELS if name in names), None)
    width = max(at for at, name in enumerate(names, 1) if name)
    pairs = []
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise ValueError(f"{path}, line {line}: {len(cells)} cells under a header of {width}")
        row = dict(zip(names, cells, strict=False))
        if plain_name(row["question1"]) == "question1":  # files joined with their headers
            continue
        same = _SAME.get(row[label].lower()) if label else True
        if same is None:
            raise ValueError(f"{path}, line {line}: the label is neither 0 nor 1")
        if same:
            pairs.append((row["question1"], row["question2"]))
    return pairs


def _two_columns(rows: _Rows, path: Path) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for line, cells in rows:
        filled = list(filter(None, cells))
        title = len(filled) == 1
        header = len(filled) == 2 and all(
            len(cell.split()) < 3 and "?" not in cell for cell in filled
        )
        if not pairs and (title or header):
            continue
        if len(filled) != 2:
            raise ValueError(
                f"{path}, line {line}: {len(filled)} cells; expected two questions, or a header "
                "with question1, question2 and is_duplicate"
            )
        pairs.append((filled[0], filled[1]))
    return pairs


def read_pairs(path: PathLike) -> list[tuple[str, str]]:
    """The file's pairs, less those that it marks as not duplicates or that lack a question."""
    path = Path(path)
    rows = _table(as_text(read_bytes(path), path), path)
    for at, (_, cells) in enumerate(rows[:_HEAD]):
        names = list(map(plain_name, cells))
        if set(_COLUMNS) <= set(names):
            pairs = _quora(rows[at + 1 :], names, path)
            break
    else:
        pairs = _two_columns(rows, path)
    if not (whole := [pair for pair in pairs if all(pair)]):
        raise ValueError(f"{path}: no pair of questions that mean the same")
    return whole
