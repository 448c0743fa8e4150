"""`load`: recognises a dataset by its structure, and hands it to its reader."""

import gc
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from vqadata.files import PathLike, visible_files
from vqadata.limits import MAX_TEXT_LENGTH
from vqadata.readers import cocoqa, jsontext, official, parquet, samplefile, table, vqa
from vqadata.readers.records import collect
from vqadata.readers.source import Source
from vqadata.sample import Sample, list_ids, repeated


class Samples(list[Sample]):
    """A list of samples. `files` holds the paths it was read from, for `refuse_overwrite`."""

    def __init__(self, samples: Iterable[Sample], files: Iterable[Path]) -> None:
        super().__init__(samples)
        self.files = tuple(files)


def _first_record(source: Source, records: Iterable[msgspec.Raw]) -> dict[str, object]:
    for first in records:
        if bytes(first).startswith(b"{"):
            return collect(source.path, [("record 1", first)], dict)[0]
        break
    return {}


def _read_list(
    source: Source, content: bytes, records: list[msgspec.Raw], key: str
) -> list[Sample]:
    """Records that are the whole file (`key` is empty), or lie under one of its keys."""
    first = _first_record(source, records)
    if not source.columns:
        if "qa_pairs" in first:
            return official.read_visual7w(source, records)
        if "qas" in first:
            return official.read_visual_genome(source, records)
        if {"sent", "img_id"} <= first.keys():
            return official.read_lxmert(source, records)
        if {"question", "image_index"} <= first.keys():
            return official.read_clevr(source, records)
        vizwiz = "answerable" in first or str(first.get("image")).startswith("VizWiz_")
        if vizwiz and "image" in first and not {"image_id", "answer"} & first.keys():
            return official.read_vizwiz(source, records)
        if {"question_id", "answers"} <= first.keys() and "question" not in first:
            return vqa.read_annotations(source)
        if key in ("", "questions") and vqa.holds_questions(source, first.keys(), content):
            records.clear()
            return vqa.read_questions(source, source.path, content)
    return table.RowReader(source).read(source.path, jsontext.numbered(records))


def _read_json(source: Source, content: bytes) -> list[Sample]:
    top = jsontext.outline(content, source.path)
    if top is None:
        return table.RowReader(source).read(source.path, jsontext.lines(content))
    if isinstance(top, list):
        return _read_list(source, content, top, "")
    for key in ("questions", "data", "images", "annotations"):
        if key in top and bytes(memoryview(top[key])[:1]) == b"[":
            return _read_list(
                source, content, msgspec.json.decode(top[key], type=list[msgspec.Raw]), key
            )
    if "imageId" in _first_record(source, top.values()):
        if content.count(b'"imageId"') != len(top):
            jsontext.refuse_repeated_keys(content, source.path)
        return official.read_gqa(source, top)
    return table.RowReader(source).read(source.path, [("line 1", content)])


def _read_folder(source: Source) -> list[Sample]:
    if cocoqa.split_folders(source.path):
        return cocoqa.read_cocoqa(source)
    for pattern in ("samples.jsonl*", "*questions*.json*", "*.jsonl*", "*.[ct]sv", "*.xlsx"):
        if files := visible_files(source.path, pattern):
            if len(files) > 1:
                names = list_ids([file.name for file in files])
                raise ValueError(f"{source.path} holds several datasets; name one of {names}")
            source.path = files[0]
            return _read(source)
    if shards := parquet.find_shards(source.path):
        return parquet.read_parquet(source, shards)
    raise ValueError(f"{source.path}: no dataset was found in this folder; name its file")


def _read(source: Source) -> list[Sample]:
    path = source.path
    if path.is_dir():
        return _read_folder(source)
    if path.is_file():  # a pipe can be read only once
        if path.name.removesuffix(".gz") in cocoqa.FILES and cocoqa.split_folders(path.parent):
            return cocoqa.read_cocoqa(source)
        with path.open("rb") as file:
            if file.read(4) == b"PAR1":
                return parquet.read_parquet(source, [path])
        if (samples := samplefile.read_clean(source)) is not None:
            return samples
    content = source.read(path)
    return (_read_json if jsontext.is_json(content) else table.read_csv)(source, content)


def _check(source: Source, samples: list[Sample]) -> None:
    ids = [sample.question_id for sample in samples]
    if twice := repeated(ids):
        first = ids.index(twice[0])
        second = ids.index(twice[0], first + 1)
        hint = "; choose one split with --split" * (samples[first].split != samples[second].split)
        raise ValueError(
            f"{source.path}: duplicate question_id {list_ids(twice)} "
            f"(first in records {first + 1} and {second + 1}){hint}"
        )
    if long := [s.question_id for s in samples if len(s.question) > MAX_TEXT_LENGTH]:
        raise ValueError(
            f"{source.path}: questions of more than {MAX_TEXT_LENGTH:,} characters: "
            f"{list_ids(long)}"
        )
    if source.annotations and source.annotations not in source.files:
        raise ValueError(f"{source.path} is not a VQA questions file, so it takes no annotations")
    if source.images and not any(s.image and Path(s.image).exists() for s in samples):
        raise ValueError(f"{source.images} holds none of the images of {source.path}")


def load(
    path: PathLike,
    *,
    annotations: PathLike | None = None,
    images: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    split: str | None = None,
    with_images: bool = True,
) -> Samples:
    """Reads a dataset in any supported format, in the file's order.

    Args:
        path: a file, gzipped or not, or a folder that holds one dataset.
        annotations: VQA's annotations file, if it is not in its official place.
        images: the folder of images, if it is not in its official place.
        columns: for a table, our field to its column, as in {"question": "prompt"}.
        split: keeps only this split of a source that holds several.
        with_images: False neither looks for images nor unpacks embedded ones; scoring needs none.

    Raises:
        ValueError: for bad input, naming the file, the record and the cause.
    """
    source = Source(
        Path(path),
        Path(annotations) if annotations else None,
        Path(images) if images else None,
        columns or {},
        split,
        with_images or bool(images),
    )
    if source.images and not source.images.is_dir():
        raise ValueError(f"{images} is not a folder of images")
    collecting = gc.isenabled()
    gc.disable()  # records hold no cycles, and the collector would walk them again and again
    try:
        samples = _read(source)
    finally:
        if collecting:
            gc.enable()
    if source.split is not None:
        present = sorted({sample.split or "(none)" for sample in samples})
        if split not in present:
            raise ValueError(f"{path} has no split {split!r}; it has {list_ids(present)}")
        samples = [sample for sample in samples if sample.split == split]
    _check(source, samples)
    return Samples(samples, source.files)
