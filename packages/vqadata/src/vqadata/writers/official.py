"""The official VQA files, and the lists that LXMERT and MUTANT read."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from vqadata.files import PathLike, atomic_write, write_together
from vqadata.sample import Sample, by_id, integer_id, integer_ids, soft_scores
from vqadata.samplefile import image_rebaser

_ANNOTATORS = 10
_COCO_SPLITS = ("train2014", "val2014", "test2015")


def _write_records(
    path: Path,
    records: Iterable[Mapping[str, Any]],
    header: Mapping[str, Any] | None = None,
    key: str = "",
) -> None:
    """Streams a JSON list, bare or under `key` after a header. Keys set to None are left out."""
    with path.open("wb") as file:
        file.write(msgspec.json.encode({**header, key: []})[:-2] if header else b"[")
        for position, record in enumerate(records):
            present = {name: value for name, value in record.items() if value is not None}
            file.write((b",\n" if position else b"\n") + msgspec.json.encode(present))
        file.write(b"\n]}\n" if header else b"\n]\n")


def _annotation(sample: Sample) -> dict[str, Any]:
    meta, single = sample.meta or {}, len(sample.answers) == 1
    # The official formula scores a lone answer 0, and ten equal ones 1.
    answers = sample.answers * _ANNOTATORS if single else sample.answers
    confidences = str(meta.get("answer_confidence", "")).split()
    if len(confidences) != len(answers):
        confidences = ["yes"] * len(answers)
    best = meta.get("multiple_choice_answer")
    if best not in answers:
        best = Counter(answers).most_common(1)[0][0] if answers else None
    return {
        "question_id": integer_id(sample.question_id),
        "image_id": integer_id(sample.image_id),
        "question_type": sample.question_type,
        "answer_type": sample.answer_type,
        "multiple_choice_answer": best,
        "answers": [
            {"answer": answer, "answer_confidence": confidences[at], "answer_id": at + 1}
            for at, answer in enumerate(answers)
        ],
        "repeated": single or None,
        "scores": sample.scores,
    }


def save_vqa(samples: Iterable[Sample], folder: PathLike) -> list[Path]:
    """Writes questions.json and annotations.json in VQA's layout, and returns their paths.

    Ids take their `integer_id`, and a single answer is given ten times. Unlabelled data gets no
    annotations. Added keys, which VQA's tools ignore, carry images, mutations and soft labels.
    """
    samples = list(samples)
    question_ids = integer_ids(by_id(samples))
    image_ids = integer_ids(sample.image_id for sample in samples)
    questions, annotations = Path(folder, "questions.json"), Path(folder, "annotations.json")
    labelled = any(sample.labelled for sample in samples)
    if not labelled and annotations.exists():
        raise ValueError(f"{annotations} belongs to other questions; choose another folder")
    rebase, splits = image_rebaser(questions), {sample.split for sample in samples}
    header = {
        "info": {"description": "Exported by vqadata."},
        "task_type": "Multiple-Choice" if all(s.choices for s in samples) else "Open-Ended",
        "data_type": (samples[0].meta or {}).get("data_type", "mscoco") if samples else "mscoco",
        "data_subtype": splits.pop() if len(splits) == 1 else None,
        "license": {},
    }
    records = (
        {
            "question_id": question_ids[sample.question_id],
            "image_id": image_ids[sample.image_id],
            "question": sample.question,
            "multiple_choices": sample.choices,
            "coco_split": (sample.meta or {}).get("coco_split"),
            "image": sample.image and rebase(sample.image),
            "parent_id": sample.parent_id and integer_id(sample.parent_id),
            "mutation": sample.mutation,
        }
        for sample in samples
    )
    files: dict[Path, Iterable[Mapping[str, Any]]] = {questions: records}
    if labelled:
        files[annotations] = map(_annotation, samples)
    write = partial(_write_records, header=header)
    write_together({path: partial(write, records=files[path], key=path.stem) for path in files})
    return list(files)


def _feature_key(sample: Sample) -> str:
    """The image's name in LXMERT's feature files: COCO's 2014 stem where it is known."""
    if sample.image_id.isdecimal():
        meta, number = sample.meta or {}, f"{sample.image_id:0>12}"
        if named := re.search(rf"COCO_[a-z]+\d{{4}}_{number}(?=\.\w+$)", sample.image or ""):
            return named[0]
        split = meta.get("coco_split") or (sample.split or "").replace("test-dev", "test")
        if split in _COCO_SPLITS and "data_type" not in meta:
            return f"COCO_{split}_{number}"
    return sample.image_id


def _lxmert_fields(sample: Sample) -> dict[str, Any]:
    # LXMERT's GQA lists hold ids as text, leading zeros included.
    is_gqa = "isBalanced" in (sample.meta or {}) and sample.parent_id is None
    label = {sample.answers[0]: 1.0} if is_gqa and sample.answers else soft_scores(sample)
    return {
        "question_id": sample.question_id if is_gqa else integer_id(sample.question_id),
        "img_id": _feature_key(sample),
        "sent": sample.question,
        "label": label if sample.labelled else None,
    }


def save_lxmert(samples: Iterable[Sample], path: PathLike) -> None:
    """Writes the JSON list that LXMERT and MUTANT read, with soft scores as labels.

    A mutant whose parent is among the samples gets MUTANT's pair keys: `orig_question_id`,
    `orig_img_id`, `orig_sent` and `orig_label`. Without its parent it gets the first alone.
    """
    index = by_id(list(samples))
    integer_ids(index)
    rebase = image_rebaser(path)

    def records() -> Iterator[dict[str, Any]]:
        for sample in index.values():
            record = _lxmert_fields(sample) | {
                "question_type": sample.question_type,
                "answer_type": sample.answer_type,
                "image": sample.image and rebase(sample.image),
                "mutation": sample.mutation,
            }
            if sample.parent_id in index:
                parent = _lxmert_fields(index[sample.parent_id])
                record |= {f"orig_{key}": value for key, value in parent.items()}
            elif sample.parent_id:
                record["orig_question_id"] = integer_id(sample.parent_id)
            yield record

    with atomic_write(path) as temporary:
        _write_records(temporary, records())
