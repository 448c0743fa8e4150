"""From one loosely typed record to a `Sample`: the step that the readers share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from sys import intern
from typing import Any

import msgspec

from vqadata.limits import MAX_NESTING, TOO_DEEP, refuse_deep
from vqadata.sample import Sample

Record = dict[str, Any]

FIELDS = frozenset(Sample.__struct_fields__)
_decode = msgspec.json.Decoder(Record).decode


def _decode_record(content: bytes | msgspec.Raw) -> Record:
    record = _decode(content)
    text = bytes(content)
    if text.count(b"{") + text.count(b"[") > MAX_NESTING:  # far quicker than the walk
        refuse_deep(record)
    return record


def as_string(value: object, name: str) -> str:
    """An id or an answer, which a file may hold as a number, as a string."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and value == value:
        return str(value).removesuffix(".0")
    raise ValueError(f"{name} must be text or a number, not {value!r:.60}")


def to_sample(record: Record) -> Sample:
    """A sample from a record with the sample file's keys. Other keys go to `meta`."""
    fields: Record = {}
    extra: Record = {}
    for key, value in record.items():
        if value is not None:
            (fields if key in FIELDS else extra)[key] = value
    for key in ("question_id", "image_id", "parent_id", "question_type", "split"):
        if key in fields:
            fields[key] = as_string(fields[key], key).strip()
    for key in ("question_id", "image_id"):
        if not fields.get(key):
            raise ValueError(f"{key} is missing or empty")
    answers = fields.get("answers", [])
    if isinstance(answers, dict):  # Hugging Face turns a list of records into a record of lists
        answers = answers["answer"]
    if not isinstance(answers, list):
        answers = [answers]
    if answers and isinstance(answers[0], dict):
        if all("answer_confidence" in answer for answer in answers):
            extra["answer_confidence"] = " ".join([a["answer_confidence"] for a in answers])
        answers = [answer["answer"] for answer in answers]
    if not answers and isinstance(scores := fields.get("scores"), dict) and scores:
        answers = [max(scores, key=scores.__getitem__)]
    try:
        fields["answers"] = list(map(intern, answers))
    except TypeError:
        fields["answers"] = [as_string(answer, "an answer") for answer in answers]
    if "choices" in fields and isinstance(fields["choices"], list):
        fields["choices"] = [as_string(choice, "a choice") for choice in fields["choices"]]
    if extra:
        fields["meta"] = {**extra, **fields.get("meta", {})}
    return msgspec.convert(fields, Sample)


def collect[T](
    path: Path,
    records: Iterable[tuple[str, Record | bytes | msgspec.Raw]],
    convert: Callable[[Record], T],
) -> list[T]:
    """Converts each record, decoding it first if it is JSON. An error names its place."""
    converted = []
    for place, record in records:
        try:
            fields = record if isinstance(record, dict) else _decode_record(record)
            converted.append(convert(fields))
        except KeyError as error:
            raise ValueError(f"{path}, {place}: the key {error} is missing") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path}, {place}: the text is not UTF-8; save it as UTF-8") from None
        except RecursionError:
            raise ValueError(f"{path}, {place}: {TOO_DEEP}") from None
        except (ValueError, TypeError, AttributeError, msgspec.DecodeError) as error:
            raise ValueError(f"{path}, {place}: {error}") from None
    return converted
