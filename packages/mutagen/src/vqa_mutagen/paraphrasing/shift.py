"""Paraphrases of questions, of samples in memory, and of a dataset in a folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

import vqadata
from vqa_mutagen.paraphrasing.guard import MAX_LENGTH, NOT_REWORDED, TOO_LONG, check_paraphrase
from vqa_mutagen.paraphrasing.rules import Rules
from vqa_mutagen.protocol import Skip
from vqa_mutagen.runner import Batch, Progress
from vqa_mutagen.shifts import shift_dataset, shifted
from vqa_mutagen.sources import PathLike
from vqa_mutagen.summary import ShiftSummary
from vqadata import Sample

# For each question, the rewrites on offer, the best first.
Rewriter = Callable[[Sequence[str]], Sequence[Iterable[str]]]


class Rewording(NamedTuple):
    """The new question. If there is a `refusal`, which says why, it is the original."""

    question: str
    refusal: str | None = None


def _rewriter(model: PathLike | Rewriter | None, seed: int) -> Rewriter:
    if not isinstance(model, str | os.PathLike):
        return model or Rules(seed)
    from vqa_mutagen.paraphrasing.seq2seq import Seq2Seq

    return Seq2Seq(model)


def _first_accepted(question: str, offers: Iterable[str]) -> Rewording:
    reason = NOT_REWORDED
    for offer in [offers] if isinstance(offers, str) else offers:
        if (refusal := check_paraphrase(question, offer)) is None:
            return Rewording(" ".join(offer.split()))
        if reason == NOT_REWORDED:
            reason = refusal
    return Rewording(question, reason)


def reword(
    questions: Iterable[str], *, model: PathLike | Rewriter | None = None, seed: int = 0
) -> list[Rewording]:
    """For each question, the first rewrite that the guard accepts. Repeats are rewritten once.

    Args:
        model: a sequence-to-sequence model's hub name or folder, or any `Rewriter`.
            By default the rules, which need no weights.
        seed: chooses among the rules' wordings.
    """
    if isinstance(questions, str):
        raise ValueError("questions must be a list of strings, not one string")
    questions = list(questions)
    distinct = [question for question in dict.fromkeys(questions) if len(question) <= MAX_LENGTH]
    offers = _rewriter(model, seed)(distinct) if distinct else []
    if len(offers) != len(distinct):
        raise ValueError(f"the rewriter answered {len(offers)} of {len(distinct)} questions")
    found = {q: _first_accepted(q, offered) for q, offered in zip(distinct, offers, strict=True)}
    return [found.get(question) or Rewording(question, TOO_LONG) for question in questions]


@dataclass(frozen=True, repr=False)
class _Paraphrase:
    """The shift's job. If `retypes`, the question types are prefixes and follow the new words."""

    kind: ClassVar[str] = "paraphrase"
    edits_pixels: ClassVar[bool] = False
    questions_a_batch: ClassVar[int] = 1024

    rewriter: Rewriter
    retypes: bool
    _known: dict[str, Rewording] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"paraphrase by {getattr(self.rewriter, '__qualname__', None) or self.rewriter!r}"

    def __call__(self, batch: Batch, folder: Path) -> Iterator[Sample | Skip]:
        for sample, refusal in self.apply([sample for group in batch for sample in group]):
            if refusal:
                yield Skip(refusal)
            yield sample

    def apply(self, samples: Sequence[Sample]) -> Iterator[tuple[Sample, str | None]]:
        """Each sample as it now is, and the reason if it is unchanged."""
        new = [sample.question for sample in samples if sample.question not in self._known]
        self._known.update(zip(new, reword(new, model=self.rewriter), strict=True))
        model = getattr(self.rewriter, "__name__", None) or str(self.rewriter)
        for sample in samples:
            question, refusal = self._known[sample.question]
            if not refusal:
                old_type = sample.question_type
                details = {"original": sample.question, "question_type": old_type, "model": model}
                new_type = vqadata.question_type(question) if self.retypes else old_type
                sample = shifted(
                    sample, self.kind, details, question=question, question_type=new_type
                )
            yield sample, refusal


def _job(samples: Sequence[Sample], model: PathLike | Rewriter | None, seed: int) -> _Paraphrase:
    prefixes = {sample.question_type for sample in samples} <= set(vqadata.QUESTION_TYPES)
    return _Paraphrase(_rewriter(model, seed), retypes=prefixes)


def paraphrase(
    samples: Iterable[Sample], *, model: PathLike | Rewriter | None = None, seed: int = 0
) -> list[Sample]:
    """The samples with their questions reworded, and the originals in `meta["paraphrase"]`.

    A sample for which the guard accepts no rewrite comes back as it is. See `reword`.
    """
    samples = list(samples)
    return [sample for sample, _ in _job(samples, model, seed).apply(samples)]


def paraphrase_dataset(
    data: PathLike | Iterable[Sample],
    out: PathLike,
    *,
    model: PathLike | Rewriter | None = None,
    images: PathLike | Sequence[PathLike] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> ShiftSummary:
    """Writes `paraphrase`'s samples.jsonl, summary.json and report.html under `out`.

    Called again after an interruption, it goes on where it stopped.

    Args:
        data: anything that `vqadata.load` reads, or samples.
        images: folders in which to look for the images that the samples do not lead to.
        workers: processes for the rules; all cores by default. A model runs in this process.
        progress: called with the number of questions done, and their total.
    """
    loaded = vqadata.load(data) if isinstance(data, str | os.PathLike) else data
    samples = loaded if isinstance(loaded, list) else list(loaded)  # `Samples` know their files
    job = _job(samples, model, seed)
    workers = workers if model is None else 1
    return shift_dataset(job, samples, out, images=images, workers=workers, progress=progress)
