"""Parquet as Hugging Face lays it out: shards named by split, embedded images, class labels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from vqadata.files import visible_files
from vqadata.readers.records import Record
from vqadata.readers.source import Source
from vqadata.readers.table import RowReader
from vqadata.sample import Sample

_SHARD = re.compile(r"(?P<split>.+)-\d{5}-of-(?P<total>\d{5})")
_SPLITS = ("train", "val", "validation", "test", "testdev")
_ROWS_AT_ONCE = 256


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            "Parquet needs the extra [parquet]: pip install './packages/vqadata[parquet]'"
        ) from None
    return pyarrow


def _split_of(shard: Path) -> str | None:
    if match := _SHARD.match(shard.name):
        return match["split"]
    return next((name for name in (shard.stem, shard.parent.name) if name in _SPLITS), None)


def find_shards(folder: Path) -> list[Path]:
    """The Parquet files in a folder and two levels below it."""
    patterns = ("*.parquet", "*/*.parquet", "*/*/*.parquet")
    return [path for pattern in patterns for path in visible_files(folder, pattern)]


def _refuse_gaps(shards: list[Path]) -> None:
    series: dict[tuple[Path, str, int], int] = {}
    for shard in shards:
        if match := _SHARD.match(shard.name):
            key = shard.parent, match["split"], int(match["total"])
            series[key] = series.get(key, 0) + 1
    for (folder, split, total), count in series.items():
        if count < total:
            raise ValueError(f"{folder}: only {count} of the {total} shards of {split} are here")


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names behind each column that Hugging Face stores as class numbers."""
    described = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b"{}"))
    return {
        column: feature["names"]
        for column, feature in described.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def _rows(shard: Path, reader: RowReader) -> Iterator[tuple[str, Record]]:
    pyarrow = import_pyarrow()
    try:
        with pyarrow.parquet.ParquetFile(shard) as file:
            classes = _class_names(file.schema_arrow)
            columns = reader.needed_columns(file.schema_arrow.names)
            batches = file.iter_batches(_ROWS_AT_ONCE, columns=columns)
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                for column, names in classes.items():
                    known = row.get(column) in range(len(names))  # -1 means unlabelled
                    row[column] = names[row[column]] if known else None
                yield f"row {number}", row
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise ValueError(f"{shard}: the Parquet file is truncated or damaged ({error})") from None
    except ValueError as error:
        raise ValueError(f"{shard}: {error}") from None


def read_parquet(source: Source, shards: list[Path]) -> list[Sample]:
    named = [shard for shard in shards if source.split and _split_of(shard) == source.split]
    shards = named or shards
    if source.path.is_dir():
        _refuse_gaps(shards)
    source.files += shards
    reader = RowReader(source)
    samples = [
        s for path in shards for s in reader.read(path, _rows(path, reader), _split_of(path))
    ]
    if named and all(sample.split != source.split for sample in samples):
        source.split = None  # the shards' names chose it, and their split column means another
    return samples
