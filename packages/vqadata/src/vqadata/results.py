"""Results files: a model's answers by question id, and the evaluation servers' formats."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from vqadata.files import PathLike, atomic_write, read_bytes
from vqadata.readers import jsontext
from vqadata.readers.csvtext import csv_rows, plain_name
from vqadata.readers.records import Record, as_string, collect
from vqadata.sample import Sample, integer_id, integer_ids, list_ids, repeated

SERVERS = ("vqa", "gqa", "vizwiz")

_ID_NAMES = ("questionid", "qid", "id", "image")
_ANSWER_NAMES = ("answer", "response", "output", "text", "completion")
# Beside a column with one of these names, `answer` holds the truth.
_PREDICTION = re.compile(
    r"pred(?:s|ictions?|icted)?|generat(?:ed|ion)"
    r"|(?:pred|predicted|generated|gen|model|llm|vlm)(?:ans|answers?|label|output|response|text)"
    r"|modelpred(?:iction)?|answerpred(?:iction|icted)?"
)
_TRUTH = re.compile(r"gt|ground|gold|true|correct|ref|expected|target|full|multiplechoice")


class _Result(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    question_id: int | str
    answer: str


@cache
def _columns(names: tuple[str, ...]) -> tuple[str, str]:
    plain = {plain_name(name): name for name in names}
    key = next((plain[name] for name in _ID_NAMES if name in plain), None)
    answers = [name for name in names if _PREDICTION.fullmatch(plain_name(name))]
    answers = answers or [
        plain[name]
        for name in plain
        if name in _ANSWER_NAMES or (name.endswith("answer") and not _TRUTH.match(name))
    ]
    if key is None or not answers:
        raise ValueError(f"a result needs question_id and answer; found {', '.join(names):.200}")
    if len(answers) > 1:
        raise ValueError(f"{' and '.join(answers)} could each be the prediction; keep one")
    return key, answers[0]


def _pair(record: Record) -> tuple[str, str]:
    key, answer = _columns(tuple(record))
    identifier = as_string(record[key], key).strip()
    if plain_name(key) == "image":
        identifier = PurePosixPath(identifier).stem
    return identifier, as_string(record[answer], f"the answer to {identifier}")


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    content = read_bytes(path)
    try:
        official = msgspec.json.decode(content, type=list[_Result])
        return [(str(result.question_id), result.answer) for result in official]
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        pass
    if not jsontext.is_json(content):
        return collect(path, csv_rows(content, path, _ID_NAMES + _ANSWER_NAMES), _pair)
    top = jsontext.outline(content, path)
    if top is None:
        return collect(path, jsontext.lines(content), _pair)
    if isinstance(top, list):
        return collect(path, jsontext.numbered(top), _pair)
    if any(plain_name(key) in _ID_NAMES for key in top):
        return collect(path, [("line 1", content)], _pair)
    answers = jsontext.decode(content, dict[str, Any], path)
    lists = [value for value in answers.values() if isinstance(value, list)]
    if len(lists) == 1 and all(isinstance(record, dict) for record in lists[0]):
        return collect(path, jsontext.numbered(lists[0]), _pair)
    jsontext.refuse_repeated_keys(content, path)
    records = ((f"id {key}", {"id": key, "answer": value}) for key, value in answers.items())
    return collect(path, records, _pair)


def load_results(*paths: PathLike) -> dict[str, str]:
    """The answers in one or more results files, by question id. An id may occur only once.

    A file is a server's JSON list, JSON Lines or CSV of such records, or an object of id to answer.
    """
    pairs = [pair for path in paths for pair in _read_pairs(Path(path))]
    predictions = dict(pairs)
    if len(predictions) < len(pairs):
        twice = repeated([key for key, _ in pairs])
        files = ", ".join(map(str, paths))
        raise ValueError(
            f"{files}: duplicate predictions for {len(twice):,} ids: {list_ids(twice)}"
        )
    return predictions


def align(predictions: Mapping[Any, Any], ids: list[str], spare: Iterable[str] = ()) -> list[str]:
    """The answer to each of `ids`. Ids in `spare` may have one too; any other is an error.

    A key may be an id's integer form, as in results made from exported files.
    """
    if len(predictions) == len(ids):
        answers = list(map(predictions.get, ids))
        if set(map(type, answers)) == {str}:
            return answers  # type: ignore[return-value]
    known = {*ids, *spare}
    keys = list(map(str, predictions))
    if not known.issuperset(keys):
        aliases = {str(integer_id(key)): key for key in known}
        aliases |= {key.lstrip("0"): key for key in known if key.startswith("0")}
        keys = [key if key in known else aliases.get(key, key) for key in keys]
    given = dict(zip(keys, predictions.values(), strict=True))
    faults = {
        "missing": [key for key in ids if key not in given],
        "extra": [key for key in given if key not in known],
        "duplicate": repeated(keys),
    }
    if found := [f"{len(v):,} {fault}: {list_ids(v)}" for fault, v in faults.items() if v]:
        raise ValueError(f"the predictions do not match the questions; {'; '.join(found)}")
    return [as_string(given[key], f"the answer to {key}") for key in ids]


def save_results(
    predictions: Mapping[str, str],
    path: PathLike,
    server: str | None = None,
    samples: Iterable[Sample] | None = None,
) -> None:
    """Writes a results file, or a submission to one of `SERVERS`.

    With `samples`, the predictions must answer exactly those questions, as the servers demand.
    """
    images = {sample.question_id: sample.image_id for sample in samples or ()}
    if samples is not None:
        predictions = dict(zip(images, align(predictions, list(images)), strict=True))
    pairs = predictions.items()
    records: list[Record]
    if server is None:
        records = [{"question_id": key, "answer": answer} for key, answer in pairs]
    elif server == "vqa":
        numbers = integer_ids(predictions)
        records = [{"question_id": numbers[key], "answer": answer} for key, answer in pairs]
    elif server == "gqa":
        records = [{"questionId": key, "prediction": answer} for key, answer in pairs]
    elif server == "vizwiz":
        records = [
            {"image": PurePosixPath(images.get(key, key)).stem + ".jpg", "answer": answer}
            for key, answer in pairs
        ]
    else:
        raise ValueError(f"unknown server {server!r}; choose from {', '.join(SERVERS)}")
    with atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(records) + b"\n")
