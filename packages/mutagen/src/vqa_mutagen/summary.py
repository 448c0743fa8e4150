"""What a run made, what it skipped, and how it moved the answer priors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import msgspec

from vqadata import Sample, most_common_answer

EFFECTS = ("changes", "keeps", "category")
_ANSWERS_KEPT = 10
Priors = dict[str, dict[str, float]]
Table = tuple[str, list[str], list[list[str]]]


class Summary(msgspec.Struct, frozen=True):
    """The counts of one run, as summary.json holds them.

    Attributes:
        excluded: questions left out for their image's licence.
        kinds: mutants, by kind and then effect.
        skips: attempts given up, by kind and then reason.
        question_types: "questions" and their "mutants", by the original's type.
        priors_before, priors_after: for each question type, the shares of its ten commonest
            answers; first in the originals, then with the mutants that have an exact answer.
    """

    questions: int
    excluded: int
    mutants: int
    kinds: dict[str, dict[str, int]]
    skips: dict[str, dict[str, int]]
    question_types: dict[str, dict[str, int]]
    priors_before: Priors
    priors_after: Priors

    def headline(self) -> str:
        """The run in a sentence or two."""
        made = f"{self.mutants:,} mutants of {self.questions:,} questions."
        left_out = f" {self.excluded:,} more were left out for their image's licence."
        return made + left_out if self.excluded else made

    def tables(self, brief: bool = False) -> list[Table]:
        """A title, a header and rows for each table. `brief` keeps only the commonest rows."""
        kinds = [
            [kind, *(f"{n:,}" for n in counts.values())] for kind, counts in self.kinds.items()
        ]
        skips = [
            [kind, reason, f"{count:,}"]
            for kind, reasons in self.skips.items()
            for reason, count in islice(reasons.items(), 3 if brief else None)
        ]
        types = [
            [
                name,
                *(f"{n:,}" for n in counts.values()),
                _commonest(self.priors_before.get(name, {})),
                _commonest(self.priors_after.get(name, {})),
            ]
            for name, counts in islice(self.question_types.items(), 10 if brief else None)
        ]
        return [
            ("Mutants", ["kind", *EFFECTS], kinds),
            ("Skipped", ["kind", "reason", "count"], skips),
            ("Question types", ["type", "questions", "mutants", "answers before", "after"], types),
        ]


class ShiftSummary(msgspec.Struct, frozen=True):
    """The counts of one run of a shift, as summary.json holds them.

    Attributes:
        shifted: questions that have a new text or a new image.
        unchanged: questions that were written as they were. The rest were left out.
        skips: the questions that were not shifted, by reason.
    """

    kind: str
    questions: int
    shifted: int
    unchanged: int
    skips: dict[str, int]

    def headline(self) -> str:
        """The run in a sentence."""
        parts = [f"{self.shifted:,} of {self.questions:,} questions were shifted by {self.kind}"]
        if self.unchanged:
            parts.append(f"{self.unchanged:,} were kept as they were")
        if left_out := self.questions - self.shifted - self.unchanged:
            parts.append(f"{left_out:,} were left out")
        return "; ".join(parts) + "."

    def tables(self, brief: bool = False) -> list[Table]:
        """The reasons, if there are any. `brief` keeps only the commonest."""
        rows = [[reason, f"{count:,}"] for reason, count in self.skips.items()]
        return [("Not shifted", ["reason", "count"], rows[: 10 if brief else None])] if rows else []


def _commonest(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{answer} {share:.0%}" for answer, share in list(shares.items())[:2])


def _priors(counts: Mapping[str, Counter[str]]) -> Priors:
    return {
        name: {answer: n / answers.total() for answer, n in answers.most_common(_ANSWERS_KEPT)}
        for name, answers in counts.items()
    }


class Tally:
    """Counts mutants as they pass, so that none need be kept."""

    def __init__(self, originals: Sequence[Sample], kinds: Sequence[str], excluded: int) -> None:
        self._excluded = excluded
        self._questions = Counter(sample.question_type for sample in originals)
        self._mutants: Counter[str] = Counter()
        self._kinds = {kind: dict.fromkeys(EFFECTS, 0) for kind in kinds}
        self._skips: dict[str, Counter[str]] = {kind: Counter() for kind in kinds}
        self._answers: dict[str, Counter[str]] = defaultdict(Counter)
        for sample in originals:
            self._count_answer(sample)
        self._before = _priors(self._answers)

    def _count_answer(self, sample: Sample) -> None:
        if sample.answers:
            self._answers[sample.question_type][most_common_answer(sample.answers)] += 1

    def count(self, parent: Sample, mutant: Sample) -> None:
        """Adds one mutant."""
        mutation = mutant.mutation or {}
        self._kinds[mutation["kind"]][mutation["effect"]] += 1
        self._mutants[parent.question_type] += 1
        if mutation["effect"] != "category":
            self._count_answer(mutant)

    def count_skips(self, skips: Iterable[tuple[str, str, int]]) -> None:
        """Adds skips, each a kind, a reason and a count."""
        for kind, reason, count in skips:
            self._skips[kind][reason] += count

    def summary(self) -> Summary:
        """The counts so far, the largest first."""
        return Summary(
            questions=self._questions.total(),
            excluded=self._excluded,
            mutants=self._mutants.total(),
            kinds=self._kinds,
            skips={kind: dict(reasons.most_common()) for kind, reasons in self._skips.items()},
            question_types={
                name: {"questions": count, "mutants": self._mutants[name]}
                for name, count in self._questions.most_common()
            },
            priors_before=self._before,
            priors_after=_priors(self._answers),
        )
