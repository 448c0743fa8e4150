"""The file formats: JSON, JSON Lines, CSV, workbooks, Parquet, text and .npy, gzipped or not."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domaingap.inputs import workbook
from domaingap.inputs.images import image_files
from domaingap.inputs.records import TOO_DEEP, Fields, Record, any_named

_HEADER_SEARCH_LINES = 30
_LIKELY_HEADERS = 4 * 4  # four lines, each under four delimiters
_JSON_VALUE_START = re.compile(r"\S")
_JSON_RECORDS_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_QUOTED_TSV_CELL = re.compile(r'(?:^|\t)"(?:[^\t]*|(?:[^\n"]|"")*+)"(?:\t|$)', re.MULTILINE)
_LONGEST_CELL = 2**31 - 1  # a cell may hold an image in base64


def format_of(path: Path) -> str:
    """The lower-case suffix that names the format, `.gz` aside."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def with_shards(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with a folder that has Parquet files and no images replaced by those files."""
    return [*dict.fromkeys(each for path in paths for each in _shards(path) or [path])]


def _shards(path: Path) -> list[Path]:
    if not path.is_dir() or next(image_files(path), None):
        return []
    shards = sorted(path.rglob("*.parquet"))
    return [s for s in shards if not any(p.startswith(".") for p in s.relative_to(path).parts)]


def read_records(path: Path, fields: Fields) -> Iterator[Record]:
    """The records of a file in any format that holds text."""
    suffix = format_of(path)
    with _errors_naming(path):
        if suffix == ".parquet":
            yield from _parquet(path, fields)
        elif suffix in workbook.SUFFIXES:
            yield from _workbook(path, fields)
        elif suffix in _TEXT_READERS:
            yield from _TEXT_READERS[suffix](_text(path), fields)
        else:
            known = ", ".join(
                [*filter(None, _TEXT_READERS), *workbook.SUFFIXES, ".parquet", ".npy"]
            )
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
        raise ValueError(f"{path}: {TOO_DEEP}") from None
    except TokenError, SyntaxError:  # from numpy, which parses the header as Python
        raise ValueError(f"{path}: the array's header is damaged") from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _bytes(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if _is_gzipped(path) else path.read_bytes()


def _text(path: Path) -> str:
    with (gzip.open if _is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as stream:
        text: str = stream.read()
    if "\0" in text:
        raise ValueError("not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    if not text or text.isspace():
        raise ValueError("the file is empty")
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
    cells = re.split(r"[,;\t|]", lines[0])
    cells += "\t".join(line for line in lines[:_HEADER_SEARCH_LINES] if "\t" in line).split("\t")
    if any_named(cells, fields.texts):
        return _table(text, fields)
    return (Record(line, None, None) for line in lines)


def _workbook(path: Path, fields: Fields) -> Iterator[Record]:
    """The one sheet that has the column."""
    sheets = workbook.sheets_as_csv(_bytes(path))
    tables = [
        name
        for name, text in sheets.items()
        if any(any_named(cells, fields.texts) for _, _, cells in _early_rows(text))
    ]
    if len(tables) > 1:
        raise ValueError(f"the sheets {', '.join(tables)} each hold a table; keep one")
    return _table(
        sheets[tables[0]] if tables else max(sheets.values(), key=len, default=""), fields
    )


def _table(text: str, fields: Fields) -> Iterator[Record]:
    skipped, delimiter, header = _find_header(text, fields)
    lines = islice(io.StringIO(text), skipped, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=len(header) > 1, strict=True)
    if delimiter == "\t" and not _QUOTED_TSV_CELL.search(text):
        rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)  # plain TSV has no quoting
    short_rows, row = 0, header
    try:
        for row in rows:
            if row == header or not any(map(str.strip, row)):
                continue
            if len(header) == 1:
                row = [delimiter.join(row)]
            if any(map(str.strip, row[len(header) :])):
                raise csv.Error(f"more cells than the header; quote text that holds {delimiter!r}")
            short_rows += len(row) < len(header)
            cells = [*map(str.strip, row), *[""] * len(header)]
            yield from fields.records(dict(zip(header, cells, strict=False)))
        # Some programs leave out a row's last empty cells, but then seldom in the last row alone.
        if short_rows == 1 and any(row) and len(row) < len(header) and not text.endswith("\n"):
            raise csv.Error("the file ends inside a row; it is truncated")
    except csv.Error as error:
        raise ValueError(f"line {skipped + rows.line_num}: {error}") from error


def _early_rows(text: str) -> list[tuple[int, str, list[str]]]:
    """Each line that could be the header, cut at each delimiter: its number, that and its cells."""
    csv.field_size_limit(_LONGEST_CELL)
    return [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(islice(io.StringIO(text), _HEADER_SEARCH_LINES), 1)
        for delimiter in ",;\t|"
    ]


def _find_header(text: str, fields: Fields) -> tuple[int, str, list[str]]:
    """The widest early row that names the text field."""
    rows = _early_rows(text)
    for name in (*fields.texts, "image"):
        headers = [row for row in rows if any_named(row[2], [name])]
        if headers:
            number, delimiter, header = max(headers, key=lambda row: len(row[2]))
            if header.count(name) > 1:
                raise ValueError(f"line {number}: two columns are named {name!r}")
            return number, delimiter, header
    filled = ([cell for cell in cells if cell.strip()] for _, _, cells in rows[:_LIKELY_HEADERS])
    widest = [cell[:40] for cell in max(filled, key=len, default=[])[:12]]
    raise ValueError(f"no column {fields.texts[0]!r} among {widest}; name another with --field")


def _parquet(path: Path, fields: Fields) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            "Parquet needs the extra [parquet]: pip install './packages/domaingap[parquet]'"
        ) from None
    source = io.BytesIO(_bytes(path)) if _is_gzipped(path) else path
    try:
        with pyarrow.parquet.ParquetFile(source) as file:
            text, groups, image = fields.layout(tuple(file.schema_arrow.names))
            # Without a text column, the field may lie inside a nested one.
            columns = list({*filter(None, [text, image, *groups])}) if text else None
            for batch in file.iter_batches(batch_size=256, columns=columns):
                yield from fields.records(batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is truncated or damaged ({error})") from None


_TEXT_READERS = {
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".csv": _table,
    ".tsv": _table,
    ".txt": _lines,
    "": _lines,
}
