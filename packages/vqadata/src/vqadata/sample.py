"""The record that every dataset is read into, and what follows from one record alone."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from vqadata import taxonomy
from vqadata.answers import agreement, normalize_answer

_CONTRADICTIONS = 0.05  # a few may come from labels that were corrected after mutating
_HASHED_IDS = 1 << 52  # hashed ids lie in [2**52, 2**53): above official ones, exact as doubles


class Sample(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One question about one image. `msgspec.structs.replace` makes a changed copy.

    Attributes:
        answers: the human answers as the source spells them: ten, one, or none when unlabelled.
        image: an absolute path in memory, or None. A sample file holds it relative to itself;
            `load` resolves it and `save` rebases it. The file need not exist.
        question_type, answer_type: derived on construction when left empty.
        scores: soft labels, answer to score, from a source that has no human answers; `answers`
            then holds the best one. They outrank a single answer, so drop them when relabelling.
        choices: the options of a multiple-choice question, the right one among them.
        program: steps in CLEVR's schema, each {"function", "inputs", "value_inputs"}.
        parent_id: for a mutant, the `question_id` it was made from.
        mutation: for a mutant, a plain dict with "kind" (such as "negate"), "effect" ("changes",
            "keeps" or "category") and any further JSON values that say what was edited.
        meta: whatever else the source had.
    """

    question_id: str
    image_id: str
    question: str
    answers: list[str]
    image: str | None = None
    question_type: str = ""
    answer_type: str = ""
    split: str | None = None
    meta: dict[str, Any] | None = None
    scores: dict[str, float] | None = None
    choices: list[str] | None = None
    program: list[dict[str, Any]] | None = None
    parent_id: str | None = None
    mutation: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not self.question_type:
            force_setattr(self, "question_type", taxonomy.question_type(self.question))
        if not self.answer_type:
            force_setattr(self, "answer_type", taxonomy.answer_type(self.question, self.answers))

    @property
    def labelled(self) -> bool:
        """Whether a prediction can be scored. Empty `scores` count: every answer is then wrong."""
        return bool(self.answers) or self.scores is not None


def soft_scores(sample: Sample) -> dict[str, float]:
    """The training target: each normalised answer, and what predicting it would score.

    Ten answers give 0.3, 0.6, 0.9 or 1, a single answer gives 1, and no label gives {}.
    """
    total = len(sample.answers)
    if sample.scores is not None and total <= 1:
        scores: dict[str, float] = {}
        for answer, value in sample.scores.items():
            answer = normalize_answer(answer)
            scores[answer] = max(value, scores.get(answer, 0.0))
        return scores
    counts = Counter(map(normalize_answer, sample.answers))
    return {answer: agreement(count, total) for answer, count in counts.items()}


def integer_id(identifier: str) -> int:
    """An id's form in formats that need integers: itself if it is one, or else a stable hash."""
    if identifier.isdecimal() and len(identifier) <= 18 and str(int(identifier)) == identifier:
        return int(identifier)
    digest = hashlib.blake2b(identifier.encode(), digest_size=8).digest()
    return _HASHED_IDS + int.from_bytes(digest, "big") % _HASHED_IDS


def integer_ids(identifiers: Iterable[str]) -> dict[str, int]:
    """`integer_id` of each id, checked to be one to one."""
    numbers = {identifier: integer_id(identifier) for identifier in identifiers}
    if shared := repeated([str(number) for number in numbers.values()]):
        raise ValueError(f"different ids have the same integer form: {list_ids(shared)}")
    return numbers


def repeated(identifiers: Sequence[str]) -> list[str]:
    """The ids that occur more than once."""
    if len(set(identifiers)) == len(identifiers):
        return []
    return [identifier for identifier, count in Counter(identifiers).items() if count > 1]


def list_ids(identifiers: Sequence[str]) -> str:
    """The first ten ids, for a message."""
    rest = len(identifiers) - 10
    return ", ".join(identifiers[:10]) + (f" and {rest:,} more" if rest > 0 else "")


def by_id(samples: Sequence[Sample]) -> dict[str, Sample]:
    """The samples under their ids, which must be distinct."""
    index = {sample.question_id: sample for sample in samples}
    if len(index) < len(samples):
        twice = repeated([sample.question_id for sample in samples])
        raise ValueError(f"duplicate question_id among the samples: {list_ids(twice)}")
    return index


def _contradicts(mutant: Sample, parent: Sample) -> bool:
    effect = (mutant.mutation or {}).get("effect")
    if effect not in ("keeps", "changes") or not (mutant.answers and parent.answers):
        return False
    own, parents = ({*map(normalize_answer, sample.answers)} for sample in (mutant, parent))
    return own.isdisjoint(parents) if effect == "keeps" else own == parents


def with_mutants(samples: Iterable[Sample], mutants: Iterable[Sample]) -> list[Sample]:
    """Each sample followed by its mutants. Ids must be distinct, and every parent present.

    Datasets share ids, so mutants whose answers contradict these parents' are refused too.
    """
    mutants = list(mutants)
    joined = [*samples, *mutants]
    index = by_id(joined)
    if orphans := [mutant.question_id for mutant in mutants if mutant.parent_id not in index]:
        raise ValueError(f"mutants whose parent is not in the data: {list_ids(orphans)}")
    strangers = [m.question_id for m in mutants if _contradicts(m, index[str(m.parent_id)])]
    if len(strangers) > _CONTRADICTIONS * len(mutants):
        raise ValueError(
            f"the mutants were made from other data with the same ids: {len(strangers):,} of them "
            f"do not keep or change their parent's answer as they say: {list_ids(strangers)}"
        )
    place = {key: at for at, key in enumerate(index)}
    return sorted(joined, key=lambda s: place.get(s.parent_id or "", place[s.question_id]))
