"""The JSON layouts of GQA, CLEVR, VizWiz, Visual7W, Visual Genome and LXMERT/MUTANT.

Each reader renames a record's keys to ours; what it leaves goes to `meta`.
"""

from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import PurePosixPath

import msgspec

from vqadata.readers.jsontext import decode, numbered
from vqadata.readers.records import Record, as_string, collect, to_sample
from vqadata.readers.source import COCO_FOLDERS, ImageIndex, Source
from vqadata.sample import Sample

_GENOME_FOLDERS = ("VG_100K", "VG_100K_2")


def _split_in_name(source: Source) -> str | None:
    words = source.path.name.lower().replace(".", "_").split("_")
    splits = ("train", "val", "testdev", "test", "challenge", "submission")
    return next((word for word in words if word in splits), None)


def _rename(record: Record, **ours: str) -> Record:
    record.update({new: record.pop(old) for new, old in ours.items() if old in record})
    return record


def read_gqa(source: Source, questions: dict[str, msgspec.Raw]) -> list[Sample]:
    """GQA (Hudson and Manning, 2019): an object keyed by question id."""
    images, split, ids = ImageIndex(source), _split_in_name(source), iter(questions)

    def convert(record: Record) -> Sample:
        _rename(record, image_id="imageId", answers="answer")
        record.update(
            question_id=next(ids),
            image=images.find(str(record["image_id"])),
            question_type=(record.get("types") or {}).get("detailed"),
            split=split,
        )
        return to_sample(record)

    return collect(source.path, ((f"question {k}", v) for k, v in questions.items()), convert)


def read_clevr(source: Source, questions: list[msgspec.Raw]) -> list[Sample]:
    """CLEVR (Johnson et al., 2017), from the release or from its question generator."""
    images, positions = ImageIndex(source, ("train", "val", "test")), iter(range(len(questions)))

    @cache  # programs repeat a few thousand steps, so sharing them saves most of the memory
    def step(function: str, inputs: tuple[int, ...], values: tuple[str, ...]) -> Record:
        return {"function": function, "inputs": list(inputs), "value_inputs": list(values)}

    def convert(record: Record) -> Sample:
        record.setdefault("question_index", next(positions))
        record["question_index"] = record.get("question_id", record["question_index"])
        _rename(record, question_id="question_index", image_id="image_index", answers="answer")
        record["image"] = images.find(PurePosixPath(record.get("image_filename", "")).stem)
        if steps := record.get("program"):
            record["program"] = [
                step(
                    each.get("type") or each["function"],
                    tuple(each["inputs"]),
                    tuple(each.get("value_inputs") or each.get("side_inputs", ())),
                )
                for each in steps
            ]
        return to_sample(record)

    return collect(source.path, numbered(questions), convert)


def read_vizwiz(source: Source, records: list[msgspec.Raw]) -> list[Sample]:
    """VizWiz (Gurari et al., 2018). It has no ids, so the image's name serves as one."""
    images, split = ImageIndex(source, ("train", "val", "test")), _split_in_name(source)

    def convert(record: Record) -> Sample:
        stem = PurePosixPath(record["image"]).stem
        record.setdefault("question_id", stem)
        record.update(image_id=record["image"], image=images.find(stem), split=split)
        return to_sample(record)

    return collect(source.path, numbered(records), convert)


def _read_by_image(
    source: Source, entries: list[msgspec.Raw], pairs: str, finish: Callable[[Record, Record], None]
) -> list[Sample]:
    """Entries for images, each with a list of question-answer pairs under the key `pairs`."""

    def convert(entry: Record) -> list[Sample]:
        for pair in entry[pairs]:
            _rename(pair, question_id="qa_id", answers="answer", question_type="type")
            pair.setdefault("image_id", entry.get("image_id", entry.get("id")))
            finish(pair, entry)
        return list(map(to_sample, entry[pairs]))

    return list(chain.from_iterable(collect(source.path, numbered(entries), convert)))


def read_visual7w(source: Source, entries: list[msgspec.Raw]) -> list[Sample]:
    """Visual7W (Zhu et al., 2016). In its pointing file, answers and choices are box ids."""
    images = ImageIndex(source)

    def finish(pair: Record, entry: Record) -> None:
        pair.update(image=images.find(f"v7w_{pair['image_id']}"), split=entry.get("split"))
        if wrong := pair.pop("multiple_choices", None):
            # Sorted, so that an option's position does not give the answer away.
            options = [*wrong, pair["answers"]] if "answers" in pair else wrong
            pair["choices"] = sorted(as_string(option, "a choice") for option in options)

    return _read_by_image(source, entries, "qa_pairs", finish)


def read_visual_genome(source: Source, entries: list[msgspec.Raw]) -> list[Sample]:
    """Visual Genome (Krishna et al., 2017), with COCO ids if image_data.json lies beside it."""
    folders = [*_GENOME_FOLDERS, "images2/VG_100K_2"]
    images, catalogue = ImageIndex(source, folders), source.folder / "image_data.json"
    rows = decode(source.read(catalogue), list[Record], catalogue) if catalogue.is_file() else []
    coco_ids = {str(row.get("image_id", row.get("id"))): row.get("coco_id") for row in rows}

    def finish(pair: Record, _: Record) -> None:
        image_id = str(pair["image_id"])
        pair.update(image=images.find(image_id), coco_id=coco_ids.get(image_id))

    return _read_by_image(source, entries, "qas", finish)


def read_lxmert(source: Source, records: list[msgspec.Raw]) -> list[Sample]:
    """LXMERT's lists (Tan and Bansal, 2019), and MUTANT's, whose pairs add `orig_*` keys."""
    images = ImageIndex(source, COCO_FOLDERS)

    def convert(record: Record) -> Sample:
        _rename(record, image_id="img_id", question="sent", scores="label")
        if str(record.get("orig_question_id")) != str(record["question_id"]):
            _rename(record, parent_id="orig_question_id")
        if not isinstance(record.get("mutation", {}), dict):
            _rename(record, source_mutation="mutation")
        written = record.get("image")
        record["image"] = (
            source.image_path(written) if written else images.find(str(record["image_id"]))
        )
        return to_sample(record)

    return collect(source.path, numbered(records), convert)
