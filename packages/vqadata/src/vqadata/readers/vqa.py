"""VQA v1, v2 and Abstract (Antol et al., 2015; Goyal et al., 2017), and VQA-CP's bare lists.

These are the largest files in common use, so they are decoded straight into typed records.
"""

import re
from collections.abc import Set
from pathlib import Path
from sys import intern
from typing import Any

import msgspec

from vqadata.limits import refuse_deep
from vqadata.readers.jsontext import decode
from vqadata.readers.source import COCO_FOLDERS, ImageIndex, Source
from vqadata.sample import Sample, list_ids, repeated


class _Question(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    question: str
    multiple_choices: list[str] | None = None
    coco_split: str | None = None
    # The rest is written by `save_vqa`.
    image: str | None = None
    parent_id: int | str | None = None
    mutation: dict[str, Any] | None = None


class _OnlyQuestion(_Question, forbid_unknown_fields=True):
    pass


class _OnlyQuestions(msgspec.Struct):
    questions: list[_OnlyQuestion]


class _Answer(msgspec.Struct, gc=False):
    answer: str
    answer_confidence: str = ""


class _Annotation(msgspec.Struct, gc=False):
    question_id: int | str
    answers: list[_Answer | str]
    image_id: int | str | None = None
    question_type: str = ""
    answer_type: str = ""
    multiple_choice_answer: str | None = None
    answer_confidence: str = ""
    # The rest is written by `save_vqa`.
    repeated: bool = False
    scores: dict[str, float] | None = None

    def __post_init__(self) -> None:
        # Runs as each record is decoded, so millions of answer records never exist together.
        answers: list[Any] = self.answers[:1] if self.repeated else self.answers
        if answers and type(answers[0]) is str:
            return
        try:
            self.answers = [intern(answer.answer) for answer in answers]
        except AttributeError:
            raise ValueError("answers mixes records and text") from None
        self.answer_confidence = intern(" ".join([a.answer_confidence for a in answers]).strip())


class _Questions(msgspec.Struct):
    questions: list[_Question]
    data_type: str = "mscoco"
    data_subtype: str | None = None


class _Annotations(msgspec.Struct):
    annotations: list[_Annotation]


def holds_questions(source: Source, first: Set[str], content: bytes) -> bool:
    """Whether a list, whose first record has these keys, is VQA's questions and not a table."""
    if not {"question_id", "image_id", "question"} <= first:
        return False
    if source.annotations or _partner(source.path, "questions", "annotations"):
        return True
    if not first <= {*_Question.__struct_fields__}:
        return False
    try:  # a table's later rows may have columns, such as answers, that its first lacks
        msgspec.json.decode(content, type=list[_OnlyQuestion] | _OnlyQuestions)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return False
    return True


def _partner(path: Path, own: str, other: str) -> Path | None:
    """The questions of an annotations file or the reverse, beside it or in the sibling folder."""

    def name(file: Path) -> str:
        return re.sub(r"openended_|multiplechoice_|\.gz$", "", file.name.lower())

    wanted = other.join(name(path).rsplit(own, 1))
    above = path.parent.resolve().parent
    for folder in (path.parent, above / other.title(), above / other):
        if folder.is_dir() and own in name(path):
            # In reverse, so that OpenEnded comes before MultipleChoice.
            for file in sorted(folder.iterdir(), reverse=True):
                if name(file) == wanted:
                    return file
    return None


def _read_annotations(source: Source, path: Path) -> dict[str, _Annotation]:
    content = source.read(path)
    if re.match(rb"\s*\[", content):
        records = decode(content, list[_Annotation], path)
    else:
        records = decode(content, _Annotations, path).annotations
    del content
    annotations = {str(record.question_id): record for record in records}
    if len(annotations) < len(records):
        twice = repeated([str(record.question_id) for record in records])
        raise ValueError(f"{path}: duplicate question_id {list_ids(twice)}")
    return annotations


def _image_finder(source: Source, header: _Questions) -> tuple[ImageIndex, str, str]:
    """The images, with the dataset's and the split's part of their names."""
    split = (header.data_subtype or "train2014").replace("test-dev", "test")
    if header.data_type.startswith("abstract"):
        return ImageIndex(source, [f"scene_img_abstract_v002_{split}"]), "abstract_v002", split
    return ImageIndex(source, COCO_FOLDERS), "COCO", split


def read_questions(source: Source, path: Path, content: bytes) -> list[Sample]:
    """A questions file, joined with its annotations if there are any."""
    if re.match(rb"\s*\[", content):
        named = re.search(r"_(train|test)_", path.name)
        header = _Questions(decode(content, list[_Question], path), "mscoco", named and named[1])
    else:
        header = decode(content, _Questions, path)
    labels = source.annotations or _partner(path, "questions", "annotations")
    annotations = _read_annotations(source, labels) if labels else {}
    ids = [str(question.question_id) for question in header.questions]
    if labels and annotations.keys() != (known := set(ids)):
        if orphans := [key for key in annotations if key not in known]:
            cause = f"annotation without its question in {path}: question_id {list_ids(orphans)}"
        else:
            missing = [key for key in ids if key not in annotations]
            cause = f"no annotation for these questions of {path}: {list_ids(missing)}"
        raise ValueError(f"{labels}: {cause}")

    index, dataset, folder = _image_finder(source, header)
    images: dict[int | str, tuple[str, str | None]] = {}
    samples = []
    for key, question in zip(ids, header.questions, strict=True):
        if question.image_id not in images:
            text = str(question.image_id)
            stem = f"{dataset}_{question.coco_split or folder}_{text:0>12}"
            images[question.image_id] = text, index.find(stem)
        image_id, image = images[question.image_id]
        label = annotations.get(key) or _Annotation(key, [])
        if label.image_id != question.image_id and str(label.image_id) not in (image_id, "None"):
            raise ValueError(
                f"{labels}: question_id {key} has image_id {label.image_id}, "
                f"but {image_id} in {path}"
            )
        if question.mutation:
            refuse_deep(question.mutation)
        meta = {}
        if label.multiple_choice_answer is not None:
            meta["multiple_choice_answer"] = intern(label.multiple_choice_answer)
        if label.answer_confidence:
            meta["answer_confidence"] = label.answer_confidence
        if question.coco_split:
            meta["coco_split"] = intern(question.coco_split)
        if dataset != "COCO":
            meta["data_type"] = header.data_type
        samples.append(
            Sample(
                key,
                image_id,
                question.question,
                label.answers,  # type: ignore[arg-type]  # all text after __post_init__
                source.image_path(question.image) if question.image else image,
                intern(label.question_type),
                intern(label.answer_type),
                header.data_subtype,
                meta or None,
                label.scores,
                question.multiple_choices,
                None,
                None if question.parent_id is None else str(question.parent_id),
                question.mutation,
            )
        )
    return samples


def read_annotations(source: Source) -> list[Sample]:
    """An annotations file, joined with the questions that lie beside it."""
    questions = _partner(source.path, "annotations", "questions")
    if questions is None:
        raise ValueError(
            f"{source.path} holds annotations, and their questions were not found; "
            "give the questions file, and this one as --annotations"
        )
    source.annotations = source.path
    return read_questions(source, questions, source.read(questions))
