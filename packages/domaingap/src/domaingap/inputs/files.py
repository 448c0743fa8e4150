"""The file formats: JSON, JSON Lines, CSV, Parquet, lines of text and .npy, gzipped or not."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domaingap.inputs.records import Fields, Record, canonical

_HEADER_SEARCH_LINES = 30
_JSON_VALUE_START = re.compile(r"\S")
_JSON_RECORDS_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_LONGEST_CELL = 2**31 - 1  # a cell may hold an image in base64


def format_of(path: Path) -> str:
    """The lower-case suffix that names the format, `.gz` aside."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(path: Path, fields: Fields) -> Iterator[Record]:
    """The records of a file in any format that holds text."""
    suffix = format_of(path)
    with _errors_naming(path):
        if suffix == ".parquet":
            yield from _parquet(path, fields)
        elif suffix in _TEXT_READERS:
            yield from _TEXT_READERS[suffix](_text(path), fields)
        else:
            known = ", ".join([*filter(None, _TEXT_READERS), ".parquet", ".npy"])
            raise ValueError(f"expected a folder of images or a file ending in {known}")


def read_array(path: Path) -> NDArray[Any]:
    """The (rows, columns) array in a .npy file, memory-mapped unless it is gzipped."""
    with _errors_naming(path):
        if _is_gzipped(path):
            with gzip.open(path) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
        else:
            array = np.lib.format.open_memmap(path, mode="r")
        if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
            raise ValueError(f"expected rows of numbers, got {array.dtype} of shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8 ({error})") from error
    except RecursionError:
        raise ValueError(f"{path}: JSON nested more than about 900 levels deep") from None
    except TokenError:  # from numpy, which parses the header as Python
        raise ValueError(f"{path}: the array's header is damaged") from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _text(path: Path) -> str:
    with (gzip.open if _is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as stream:
        text: str = stream.read()
    if "\0" in text:
        raise ValueError("not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    return text


def _json(text: str, fields: Fields) -> Iterator[Record]:
    """One JSON value after another, which covers JSON Lines under either suffix."""
    decoder, position = json.JSONDecoder(), 0
    while start := _JSON_VALUE_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise ValueError(f"invalid JSON: {error}") from error
        yield from fields.records(value)


def _lines(text: str, fields: Fields) -> Iterator[Record]:
    """One text a line, unless these are records in a file whose name does not say so."""
    if _JSON_RECORDS_START.match(text):
        return _json(text, fields)
    lines = [line for line in text.split("\n") if line.strip()]
    # A sentence may hold a comma, so below the first line only tabs mark a header.
    cells = re.split(r"[,;\t|]", lines[0]) if lines else []
    cells += "\t".join(line for line in lines[:_HEADER_SEARCH_LINES] if "\t" in line).split("\t")
    if canonical(fields.text) in map(canonical, cells):
        return _table(text, fields)
    return (Record(line, None, None) for line in lines)


def _table(text: str, fields: Fields) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_CELL)
    skipped, delimiter, header = _find_header(text, fields)
    lines = islice(io.StringIO(text), skipped, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=len(header) > 1, strict=True)
    if delimiter == "\t" and not re.search(r'(?:^|\t)"[^\t]*"(?:\t|$)', text, re.MULTILINE):
        rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)  # plain TSV has no quoting
    try:
        for row in rows:
            if row == header or not any(map(str.strip, row)):
                continue
            if len(header) == 1:
                row = [delimiter.join(row)]
            if any(map(str.strip, row[len(header) :])):
                raise csv.Error(f"more cells than the header; quote text that holds {delimiter!r}")
            cells = [*map(str.strip, row), *[""] * len(header)]
            yield from fields.records(dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise ValueError(f"line {skipped + rows.line_num}: {error}") from error


def _find_header(text: str, fields: Fields) -> tuple[int, str, list[str]]:
    """The widest early row that names the text field: its line number, delimiter and cells."""
    rows = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(islice(io.StringIO(text), _HEADER_SEARCH_LINES), 1)
        for delimiter in ",;\t|"
    ]
    for name in (fields.text, "image"):
        headers = [row for row in rows if canonical(name) in map(canonical, row[2])]
        if headers:
            number, delimiter, header = max(headers, key=lambda row: len(row[2]))
            if header.count(fields.text) > 1:
                raise ValueError(f"line {number}: two columns are named {fields.text!r}")
            return number, delimiter, header
    first = max((cells for _, _, cells in rows[:4]), key=len, default=[])
    raise ValueError(f"no column {fields.text!r} among {first[:12]}; name another with --field")


def _parquet(path: Path, fields: Fields) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            "Parquet needs the extra [parquet]: pip install './packages/domaingap[parquet]'"
        ) from None
    source = io.BytesIO(gzip.decompress(path.read_bytes())) if _is_gzipped(path) else path
    with pyarrow.parquet.ParquetFile(source) as file:
        text, groups, image = fields.layout(tuple(file.schema_arrow.names))
        # Without a text column, the field may lie inside a nested one.
        columns = list({*filter(None, [text, image, *groups])}) if text else None
        for batch in file.iter_batches(batch_size=256, columns=columns):
            yield from fields.records(batch.to_pylist())


_TEXT_READERS = {
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".csv": _table,
    ".tsv": _table,
    ".txt": _lines,
    "": _lines,
}
