"""The classes that a model chooses between."""

from collections.abc import Sequence

import msgspec

from vqadata import Sample, build_vocabulary, soft_scores


def is_category(sample: Sample) -> bool:
    """Whether the sample's answer is only a broad label, such as "color"."""
    return sample.mutation is not None and sample.mutation.get("effect") == "category"


class Vocabulary(msgspec.Struct, frozen=True):
    """Real answers, then category labels: the label "fruit" is never the answer "fruit"."""

    answers: list[str]
    categories: list[str]

    @classmethod
    def build(
        cls, samples: Sequence[Sample], min_count: int, given: Sequence[str] = ()
    ) -> Vocabulary:
        """The originals' answers seen `min_count` times (or those `given`), and all mutants'."""
        originals = [sample for sample in samples if sample.parent_id is None]
        mutants = [sample for sample in samples if sample.parent_id is not None]
        # A mutant that keeps its parent's rare answer should not smuggle it in.
        exact = [
            m for m in mutants if (m.mutation or {}).get("effect") not in ("category", "keeps")
        ]
        answers = list(given) or build_vocabulary(originals, min_count=min_count)
        if not answers:
            raise ValueError(f"no training answer occurs {min_count} times; lower min_answer_count")
        labels = {label for m in mutants if is_category(m) for label in soft_scores(m)}
        return cls(list(dict.fromkeys([*answers, *build_vocabulary(exact)])), sorted(labels))

    def __len__(self) -> int:
        return len(self.answers) + len(self.categories)

    @property
    def labels(self) -> list[str]:
        """What is written as the prediction, for each class."""
        return self.answers + self.categories

    @property
    def descriptions(self) -> list[str]:
        """What is embedded, for each class. A label's differs from that of the same answer."""
        return self.answers + [f"unknown {label}" for label in self.categories]

    def targets(self, samples: Sequence[Sample]) -> list[dict[int, float]]:
        """Each sample's soft scores by class. Answers outside the vocabulary are left out."""
        answers = {answer: i for i, answer in enumerate(self.answers)}
        categories = {label: i for i, label in enumerate(self.categories, len(self.answers))}
        targets = []
        for sample in samples:
            classes = categories if is_category(sample) else answers
            scores = soft_scores(sample)
            targets.append({classes[a]: score for a, score in scores.items() if a in classes})
        return targets
