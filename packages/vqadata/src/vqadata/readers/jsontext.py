"""Decoding JSON, with errors that name the file, the record and the cause."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from vqadata.files import as_text
from vqadata.limits import TOO_DEEP
from vqadata.sample import list_ids, repeated

Outline = dict[str, msgspec.Raw] | list[msgspec.Raw]

_FAILURES = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_START = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[][{"]|$))')
_ID = re.compile(rb'"(question_id|questionId|qa_id|question_index|imageId|image)":\s*"?([\w.-]+)')


def is_json(content: bytes) -> bool:
    return bool(_START.match(content))


def _explain(error: Exception, content: bytes, path: Path) -> ValueError:
    if isinstance(error, UnicodeDecodeError):
        as_text(content, path)
    if isinstance(error, RecursionError):
        return ValueError(f"{path}: {TOO_DEEP}")
    if isinstance(error, msgspec.ValidationError):
        return ValueError(f"{path}: {error}")
    offset = re.search(r"\(byte (\d+)\)", str(error))
    end = int(offset[1]) if offset else len(content)
    line = content.count(b"\n", 0, end) + 1
    ids = _ID.findall(content, max(0, end - 100_000), end)
    near = f", after {b' '.join(ids[-1]).decode()}" if ids else ""
    found = f", at {content[end : end + 20].decode(errors='replace')!r}" if offset else ""
    return ValueError(f"{path}, line {line}{near}: {error}{found}")


def decode[T](content: bytes, schema: type[T], path: Path) -> T:
    """One JSON document of a known shape."""
    try:
        return msgspec.json.decode(content, type=schema)
    except _FAILURES as error:
        raise _explain(error, content, path) from None


def outline(content: bytes, path: Path) -> Outline | None:
    """A document's top level, with its values left unparsed; None for JSON Lines."""
    try:
        top: Outline = msgspec.json.decode(content, type=Outline)
    except _FAILURES as error:
        if "trailing characters" in str(error):
            return None
        raise _explain(error, content, path) from None
    return top


def lines(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each line that is not blank, after its place in the file."""
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip():
            yield f"line {number}", line


def numbered[T](records: list[T]) -> Iterator[tuple[str, T]]:
    """Each record, after its place in the file."""
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def refuse_repeated_keys(content: bytes, path: Path) -> None:
    """Raises if the top-level object has a key twice; decoders keep the last without a word."""
    pairs: list[tuple[str, Any]] = json.loads(content, object_pairs_hook=list)
    if twice := repeated([key for key, _ in pairs]):
        raise ValueError(f"{path}: duplicate question id {list_ids(twice)}")
