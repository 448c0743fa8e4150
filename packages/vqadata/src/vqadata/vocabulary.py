"""Answer vocabularies. A question counts once, for its commonest answer, normalised."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain

from vqadata.answers import most_common_answer, normalize_answer
from vqadata.sample import Sample


def answer_counts(samples: Iterable[Sample]) -> Counter[str]:
    """How many questions have each answer."""
    return Counter(most_common_answer(sample.answers) for sample in samples if sample.answers)


def build_vocabulary(
    samples: Iterable[Sample], size: int | None = None, min_count: int = 1
) -> list[str]:
    """The `size` commonest answers that `min_count` questions have; ties go alphabetically."""
    if size is not None and size < 1:
        raise ValueError(f"a vocabulary's size must be at least 1, not {size}")
    counts = answer_counts(samples)
    frequent = (answer for answer, count in counts.items() if answer and count >= min_count)
    return sorted(frequent, key=lambda answer: (-counts[answer], answer))[:size]


def shared_vocabulary(datasets: Iterable[Iterable[Sample]], size: int = 1000) -> list[str]:
    """The commonest answers of several datasets pooled, as in Zhang et al. (2021)."""
    return build_vocabulary(chain.from_iterable(datasets), size)


def coverage(samples: Iterable[Sample], vocabulary: Collection[str]) -> float:
    """The share of labelled questions, from 0 to 1, whose answer is in the vocabulary."""
    counts = answer_counts(samples)
    if not counts:
        raise ValueError("there are no labelled questions to cover")
    known = {*vocabulary, *map(normalize_answer, vocabulary)}
    return sum(counts[answer] for answer in known) / counts.total()
