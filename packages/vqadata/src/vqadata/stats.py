"""Answer priors, and how far those of two datasets lie apart. Shares run from 0 to 1."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from vqadata.sample import Sample
from vqadata.vocabulary import answer_counts


class Summary(msgspec.Struct, frozen=True):
    """One dataset. Types and answers are listed commonest first."""

    questions: int
    labelled: int
    images: int
    answer_types: dict[str, int]
    question_types: dict[str, int]
    priors: dict[str, dict[str, float]]


class Shift(msgspec.Struct, frozen=True):
    """The answers of two datasets. A distance is total variation: 0 if equal, 1 if disjoint.

    Attributes:
        distance: between the two distributions of answers.
        prior_distance: the mean of `per_question_type`, by questions; None if no type is shared.
        shared_answers: how many distinct answers both have.
        overlap: `shared_answers` over the distinct answers that either has.
        first_covered, second_covered: the share of its questions whose answer the other has too.
    """

    distance: float
    prior_distance: float | None
    shared_answers: int
    overlap: float
    first_covered: float
    second_covered: float
    per_question_type: dict[str, float]


def _counts_by_type(samples: Iterable[Sample]) -> dict[str, Counter[str]]:
    groups = defaultdict(list)
    for sample in samples:
        if sample.answers:
            groups[sample.question_type].append(sample)
    commonest = sorted(groups, key=lambda name: -len(groups[name]))
    return {name: answer_counts(groups[name]) for name in commonest}


def _shares(counts: Counter[str]) -> dict[str, float]:
    total = counts.total()
    return {answer: count / total for answer, count in counts.most_common()}


def _distance(first: Counter[str], second: Counter[str]) -> float:
    a, b = first.total(), second.total()
    common = sum(min(count * b, second[answer] * a) for answer, count in first.items())
    return 1 - common / (a * b)


def _pooled(by_type: Mapping[str, Counter[str]]) -> Counter[str]:
    pooled: Counter[str] = Counter()
    for counts in by_type.values():
        pooled.update(counts)
    return pooled


def answer_priors(samples: Iterable[Sample]) -> dict[str, dict[str, float]]:
    """For each question type, each answer's share of its questions; commonest first in both."""
    return {name: _shares(counts) for name, counts in _counts_by_type(samples).items()}


def prior_predictions(train: Iterable[Sample], samples: Iterable[Sample]) -> dict[str, str]:
    """The blind baseline: for each sample, the commonest training answer of its question type."""
    usual = {name: next(iter(shares)) for name, shares in answer_priors(train).items()}
    return {sample.question_id: usual.get(sample.question_type, "") for sample in samples}


def summarize(samples: Sequence[Sample]) -> Summary:
    """A dataset's size, types and priors."""
    return Summary(
        questions=len(samples),
        labelled=sum(sample.labelled for sample in samples),
        images=len({sample.image_id for sample in samples}),
        answer_types=dict(Counter(sample.answer_type for sample in samples).most_common()),
        question_types=dict(Counter(sample.question_type for sample in samples).most_common()),
        priors=answer_priors(samples),
    )


def answer_shift(first: Iterable[Sample], second: Iterable[Sample]) -> Shift:
    """How the answers of two labelled datasets differ, overall and within each question type."""
    types_a, types_b = _counts_by_type(first), _counts_by_type(second)
    if not types_a or not types_b:
        raise ValueError("both datasets need answers for these to be compared")
    a, b = _pooled(types_a), _pooled(types_b)
    shared = a.keys() & b.keys()
    distances = {
        name: _distance(types_a[name], types_b[name]) for name in types_a if name in types_b
    }
    weights = {name: types_a[name].total() + types_b[name].total() for name in distances}
    weighted = sum(distances[name] * weight for name, weight in weights.items())
    return Shift(
        distance=_distance(a, b),
        prior_distance=weighted / sum(weights.values()) if weights else None,
        shared_answers=len(shared),
        overlap=len(shared) / len(a.keys() | b.keys()),
        first_covered=sum(a[answer] for answer in shared) / a.total(),
        second_covered=sum(b[answer] for answer in shared) / b.total(),
        per_question_type=distances,
    )
