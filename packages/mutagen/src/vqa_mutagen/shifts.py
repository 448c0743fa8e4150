"""Shifts: a copy of a dataset with other images or other words, and the same ids and answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol

from msgspec.structs import replace

import vqadata
from vqa_mutagen.gallery import Gallery
from vqa_mutagen.protocol import Skip
from vqa_mutagen.runner import (
    IMAGES,
    REPORT,
    SUMMARY,
    Batch,
    Progress,
    Result,
    Runner,
    cut,
    fingerprint,
    write_summary,
)
from vqa_mutagen.sources import PathLike, image_files, read_samples
from vqa_mutagen.summary import ShiftSummary
from vqadata import Sample

SAMPLES = "samples.jsonl"


class Shift(Protocol):
    """One shift's job. Its `repr` stands for its settings: only an equal run is resumed."""

    kind: ClassVar[str]
    edits_pixels: ClassVar[bool]
    questions_a_batch: ClassVar[int]

    def __call__(self, batch: Batch, folder: Path) -> Iterable[Sample | Skip]:
        """The samples to write, and a `Skip` for each question that was not shifted.

        A question that is not given back is left out. New images go in `folder`.
        """


def shifted(sample: Sample, kind: str, details: Mapping[str, Any], **changes: Any) -> Sample:
    """The sample with some fields changed, and what was done to it in `meta[kind]`."""
    return replace(sample, meta={**(sample.meta or {}), kind: dict(details)}, **changes)


def shift_dataset(
    shift: Shift,
    data: PathLike | Iterable[Sample],
    out: PathLike,
    *,
    images: PathLike | Sequence[PathLike] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> ShiftSummary:
    """Writes samples.jsonl, in the data's order, with summary.json and report.html under `out`."""
    out = Path(out).resolve()
    outputs = [out / name for name in (SAMPLES, REPORT, SUMMARY)]
    samples = read_samples(data, images, outputs)
    if shift.edits_pixels and not image_files(samples, out / IMAGES):
        raise ValueError("no sample leads to an image file; give the folder of images (--images)")
    runner = Runner(out, outputs, fingerprint(shift, samples))
    with runner.run(
        lambda batch: partial(_outcomes, shift, batch, out / IMAGES),
        cut(samples, shift.edits_pixels, shift.questions_a_batch),
        workers,
        progress,
    ) as results:
        summary = _publish(results, out, samples, shift.kind)
    if not summary.shifted + summary.unchanged:
        raise ValueError(f"every question was left out: {next(iter(summary.skips))}")
    return summary


def _outcomes(shift: Shift, batch: Batch, folder: Path) -> Iterator[tuple[str, Sample | Skip]]:
    return ((shift.kind, outcome) for outcome in shift(batch, folder))


def _publish(
    results: Iterable[Result], out: Path, samples: list[Sample], kind: str
) -> ShiftSummary:
    made: dict[str, Sample] = {}
    skips: Counter[str] = Counter()
    for result in results:
        made.update((sample.question_id, sample) for sample in result.samples)
        skips.update({reason: count for _, reason, count in result.skips})
    pairs = [(each, made[each.question_id]) for each in samples if each.question_id in made]
    gallery, changed = Gallery(), 0
    for before, after in pairs:
        if (before.question, before.image_id) != (after.question, after.image_id):
            gallery.offer(before, after, {"kind": kind, **(after.meta or {})[kind]})
            changed += 1
    reasons = dict(skips.most_common())
    summary = ShiftSummary(kind, len(samples), changed, len(pairs) - changed, reasons)
    if pairs:
        vqadata.save((after for _, after in pairs), out / SAMPLES)
        gallery.write(out / REPORT, kind.title(), summary)
        write_summary(summary, out)
    return summary
